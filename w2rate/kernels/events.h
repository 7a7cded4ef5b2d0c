/* What scoring a basket adds to the chains: its own candidates, and the user's habits. */

/* x = 2^n * (1 + f), so log(x) = n log(2) + log(1 + f). */
INLINE vec log_positive(vec x) {
    ivec bits = (ivec)x;
    vec power = __builtin_convertvector((bits >> 23) - 127, vec);
    return power * 0.69314718f + log_one_plus((vec)((bits & 0x7FFFFF) | 0x3F800000) - 1);
}

static void logarithms(float *numbers, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < count; j += LANES)
        store(numbers + j, log_positive(load(numbers + j)));
}

static void step_targets(const Scanner *model, float *gradient, const float *context,
                         const int *tokens, const float *errors, int count) {
    ptrdiff_t width = scan_width(model->size);
    for (int j = 0; j < width; j += LANES) {
        vec sum = {0};
        for (int k = 0; k < count; k++)
            sum += errors[k] * load(model->targets + width * tokens[k] + j);
        store(gradient + j, sum);
    }
    gradient[model->size] = 0; /* the bias faces a constant */
    for (int k = 0; k < count; k++) step_target(model, tokens[k], context, errors[k]);
}

static void score_habits(float *logits, float *features, const Own *own, const float *fades,
                         const float *shared, const float *habits) {
    for (int k = 0; k < own->count; k++) {
        const float *row = habits + ROW_FLOATS * (ptrdiff_t)own->items[k];
        vec sum = {0};
        for (int j = 0; j < ROW_FLOATS; j += LANES) {
            vec logs = log_positive(1 + load(own->counts + k * ROW_FLOATS + j) * load(fades + j));
            store(features + k * ROW_FLOATS + j, logs);
            sum += logs * (load(shared + j) + load(row + j));
        }
        logits[k] += total(sum);
    }
}

static void learn_habits(const Scanner *model, float *habits, float *gradient, const Own *own,
                         const float *features, const float *errors, float rate) {
    enum { PARTS = ROW_FLOATS / LANES };
    vec sums[PARTS] = {0};
    for (int k = 0; k < own->count; k++) {
        ptrdiff_t at = ROW_FLOATS * (ptrdiff_t)own->items[k];
        vec parts[PARTS], squares = {0};
        UNROLL for (int j = 0; j < PARTS; j++) {
            parts[j] = errors[k] * load(features + k * ROW_FLOATS + j * LANES);
            sums[j] += parts[j];
            squares += parts[j] * parts[j];
        }
        float step = adagrad(model->sums + at + HABIT_SUM, squares, rate, ROW_FLOATS);
        UNROLL for (int j = 0; j < PARTS; j++)
            store(habits + at + j * LANES, load(habits + at + j * LANES) + step * parts[j]);
    }
    UNROLL for (int j = 0; j < PARTS; j++) store(gradient + j * LANES, sums[j]);
}
