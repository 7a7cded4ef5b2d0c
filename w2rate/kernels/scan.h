/* The two-state chains of sequences and events: x <- keep * x + push, element by element.
 *
 * A chain with rates a (from state 0 to 1) and b (back) has keep = 1 - a - b and push = a - b,
 * where x = p1 - p0. So a, b >= 0 and a + b <= 1 are keep >= 0 and |push| <= 1 - keep.
 */

INLINE vec smaller(vec a, vec b) { return -larger(-a, -b); }

/* AdaGrad with one sum for a whole row: the step for a gradient of this squared length. */
INLINE float adagrad(float *sum, vec squares, float rate, int size) {
    float grown = *sum + total(squares) / size;
    *sum = grown;
    return rate / __builtin_sqrtf(grown);
}

/* The nearest push that is valid beside this keep. */
INLINE vec clipped(vec push, vec keep) { return smaller(larger(push, keep - 1), 1 - keep); }

/* Returns the push, which gives way to the keep. The shortest way back would take from both, and
 * the noise of a common token's push would then wear its long memories away. */
INLINE vec store_valid(float *keeps, float *pushes, vec keep, vec push) {
    keep = smaller(larger(keep, splat(0)), splat(1));
    push = clipped(push, keep);
    store(keeps, keep);
    store(pushes, push);
    return push;
}

static void project_chains(float *keep, int size) {
    float *push = keep + scan_width(size);
    for (int j = 0; j < size; j += LANES)
        store_valid(keep + j, push + j, load(keep + j), load(push + j));
}

static void look_up(const Scanner *model, Step *steps, const int *tokens,
                    const float *const *masks, int count) {
    ptrdiff_t width = scan_width(model->size);
    for (int t = 0; t < count; t++)
        steps[t] = (Step){model->chains + 2 * width * tokens[t], masks ? masks[t] : NULL};
}

static void scan(float *states, const Step *steps, int count, int size) {
    ptrdiff_t width = scan_width(size);
    for (int t = 0; t < count; t++, states += width) {
        const float *keep = steps[t].keep, *push = keep + width, *mask = steps[t].mask;
        if (t + 2 < count) prefetch_row(steps[t + 2].keep, 2 * width);
        for (int j = 0; j < width; j += LANES) {
            vec added = mask ? load(mask + j) * load(push + j) : load(push + j);
            store(states + width + j, load(keep + j) * load(states + j) + added);
        }
    }
}

static void unscan(float *gradients, const Step *steps, int count, int size) {
    ptrdiff_t width = scan_width(size);
    for (int t = count - 1; t > 0; t--) {
        float *after = gradients + t * width, *before = after - width;
        for (int j = 0; j < size; j += LANES)
            store(before + j, load(before + j) + load(after + j) * load(steps[t].keep + j));
    }
}

/* With e the gradient of the state after a token, its push gets e, and its keep e times the state
 * before it. */
static void update(const Scanner *model, int token, const float *gradient, const float *before,
                   const float *mask) {
    int size = model->size;
    ptrdiff_t width = scan_width(size);
    float *keep = model->chains + 2 * width * token, *push = keep + width;
    float *sums = model->sums + ROW_FLOATS * (ptrdiff_t)token;
    vec keep_squares = {0}, push_squares = {0};
    for (int j = 0; j < size; j += LANES) {
        vec e = load(gradient + j), of_keep = e * load(before + j), of_push = e * load(mask + j);
        keep_squares += of_keep * of_keep;
        push_squares += of_push * of_push;
    }
    /* The boundary's keep stays 0, so that a sequence owes nothing to the one before it. */
    float keep_rate = token == BOUNDARY ? 0 : model->keep_rate;
    float keep_step = adagrad(sums + KEEP_SUM, keep_squares, keep_rate, size);
    float push_step = adagrad(sums + PUSH_SUM, push_squares, model->push_rate, size);
    float *target = model->targets + width * token;
    float tie = token >= FIRST_WORD ? model->tie : 0;
    for (int j = 0; j < size; j += LANES) {
        vec e = load(gradient + j), old = load(push + j);
        vec kept = load(keep + j) + keep_step * e * load(before + j);
        vec pushed = old + push_step * e * load(mask + j);
        pushed = store_valid(keep + j, push + j, kept, pushed);
        if (tie) store(target + j, load(target + j) + tie * (pushed - old));
    }
}
