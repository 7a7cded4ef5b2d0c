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

static void score_candidates(const Scanner *model, Candidates *candidates, const float *context,
                             const int *later, int count) {
    ptrdiff_t width = scan_width(model->size);
    int last = candidates->count - 1, fetched = 0;
    for (int start = 0; start <= last; start += LANES) {
        vec parts[LANES];
        for (int k = 0; k < LANES; k++) {
            int at = start + k < last ? start + k : last;
            const float *row = target_of(model, candidates->items[at]);
            if (fetched < count) prefetch_for_later(target_of(model, later[fetched++]), width);
            vec sum = {0};
            for (int j = 0; j < width; j += LANES) sum += load(context + j) * load(row + j);
            parts[k] = sum;
        }
        store(candidates->logits + start, totals(parts));
    }
}

static void score_habits(float *logits, float *features, const Own *own, const float *fades,
                         const float *shared, const float *habits) {
    for (int start = 0; start < own->count; start += LANES) {
        int count = own->count - start < LANES ? own->count - start : LANES;
        vec parts[LANES] = {0};
        for (int k = start; k < start + count; k++) {
            const float *row = habits + ROW_FLOATS * (ptrdiff_t)own->items[k];
            UNROLL for (int j = 0; j < ROW_FLOATS; j += LANES) {
                vec counts = load(own->counts + k * ROW_FLOATS + j);
                vec logs = log_positive(1 + counts * load(fades + j));
                store(features + k * ROW_FLOATS + j, logs);
                parts[k - start] += logs * (load(shared + j) + load(row + j));
            }
        }
        store(logits + start, load(logits + start) + totals(parts));
    }
}

/* It rounds the errors to grains, as softmax.h does. */
static float soften(Candidates *candidates, float grains, float luck) {
    int count = candidates->count, room = padded(count), picked = 0;
    float *errors = candidates->errors, top;
    for (int k = count; k < room; k++) candidates->logits[k] = -1e30f;
    exponentiate(errors, candidates->logits, 1, room, &top);
    vec sums = {0};
    for (int k = 0; k < room; k += LANES) {
        store(errors + k, load(errors + k) * load(candidates->weights + k));
        sums += load(errors + k);
    }
    float sum = total(sums), grain = 1 / grains;
    for (int k = 0; k < room && grains; k += LANES)
        store(errors + k, grains * (load(candidates->wanted + k) - load(errors + k) / sum));
    /* The errors' running sum stays above -1, and a cast rounds positive numbers down. */
    int64_t level = 2 * grains;
    double reached = level + (double)luck;
    for (int k = 0; k < count && grains; k++) {
        int64_t next = reached += errors[k];
        candidates->picks[picked] = k;
        errors[picked] = grain * (next - level);
        picked += next != level;
        level = next;
    }
    candidates->picked = picked;
    return top + __builtin_logf(sum);
}
