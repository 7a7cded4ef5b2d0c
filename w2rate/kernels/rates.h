/* Rate matrices and their compositions.
 *
 * A matrix A of d states is stored as d + 1 padded rows. Row i holds the rates into state i, with
 * 0 on the diagonal; row d holds each column's outflow, which is minus the true diagonal. Stored
 * by rows, the backward product, the update and the column sums are all lane-wise, and fit in one
 * pass with no scalar store.
 */

typedef void (*MatrixStep)(float *next, const float *record, const float *matrix, int size);

INLINE void walk_forward(MatrixStep step, float *out, float *walk, float *const *matrices, int count,
                         int size) {
    int stride = RECORD_ROWS * padded(size);
    for (int k = 0; k < count; k++, walk += stride) step(walk + stride, walk, matrices[k], size);
    for (int j = 0; j < size; j += LANES) store(out + j, load(walk + j));
}

/* Entries i to i + LANES of A x. */
INLINE vec flow(const float *matrix, const float *x, int i, int size) {
    ptrdiff_t width = padded(size);
    vec inflow[LANES] = {0};
    UNROLL for (int k = 0; k < LANES; k++) {
        if (i + k >= size) continue;
        const float *row = matrix + (i + k) * width;
        inflow[k] = load(row) * load(x);
        for (int j = LANES; j < size; j += LANES) inflow[k] += load(row + j) * load(x + j);
    }
    return totals(inflow) - load(matrix + size * width + i) * load(x + i);
}

/* Entries j to j + LANES of A' g. */
INLINE vec pull(const float *matrix, const float *g, int j, int size) {
    ptrdiff_t width = padded(size);
    const float *column = matrix + j;
    vec sum[4] = {-load(column + size * width) * load(g + j)};
    int i = 0;
    for (; i + 4 <= size; i += 4)
        UNROLL for (int k = 0; k < 4; k++) sum[k] += g[i + k] * load(column + (i + k) * width);
    for (; i < size; i++) sum[0] += g[i] * load(column + i * width);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* Store the outflows of LANES columns, first scaling down any column whose outflow is above 1. */
INLINE void limit_outflow(float *column, vec outflow, int size) {
    ptrdiff_t width = padded(size);
    if (any_above(outflow, splat(1))) {
        vec scale = 1 / larger(outflow, splat(1));
        for (int i = 0; i < size; i++) store(column + i * width, load(column + i * width) * scale);
        outflow = -larger(-outflow, splat(-1));
    }
    store(column + size * width, outflow);
}

/* Keep I + A stochastic: no negative rate, no outflow above 1. */
static void project_rates(float *matrix, int size) {
    ptrdiff_t width = padded(size);
    for (float *column = matrix; column < matrix + size; column += LANES) {
        vec outflows[2] = {0};
        for (int i = 0; i < size; i++) {
            vec rate = larger(load(column + i * width), splat(0));
            outflows[i & 1] += rate;
            store(column + i * width, rate);
        }
        limit_outflow(column, outflows[0] + outflows[1], size);
    }
}

/* Step columns j to j + LANES along the gradient g x' (plus h y' if `both`), project them, and
 * return those entries of A' g from before the step.
 *
 * Raising A_ij lowers A_jj as much, so the gradient of A_ij is (g_i - g_j) x_j, which is 0 on the
 * diagonal. The projection is that of project_rates, in the same pass. */
INLINE vec nudge(float *matrix, const float *g, vec x, int both, const float *h, vec y, int j,
                 int size) {
    ptrdiff_t width = padded(size);
    float *column = matrix + j;
    vec own_g = load(g + j), own_h = both ? load(h + j) : splat(0);
    vec pulled[2] = {0}, outflows[2] = {0};
    for (int pair = 0; pair < size; pair += 2) {
        UNROLL for (int k = 0; k < 2; k++) {
            int i = pair + k;
            if (i >= size) continue;
            vec rate = load(column + i * width), gain = g[i] - own_g;
            pulled[k] += gain * rate;
            rate += gain * x;
            if (both) rate += (h[i] - own_h) * y;
            rate = larger(rate, splat(0));
            outflows[k] += rate;
            store(column + i * width, rate);
        }
    }
    limit_outflow(column, outflows[0] + outflows[1], size);
    return pulled[0] + pulled[1];
}

/* fop: x <- (I + A) x. A record is [x]. */
INLINE void fop_step(float *next, const float *record, const float *matrix, int size) {
    UNROLL for (int i = 0; i < size; i += LANES)
        store(next + i, load(record + i) + flow(matrix, record, i, size));
}

/* Back through a product whose states are in row `row` of the records. With `less`, each matrix
 * also gets the gradient of -A 1. */
INLINE void product_learn(const float *gradient, float *walk, float *const *matrices,
                          const float *steps, int count, int size, int row, int less) {
    int width = padded(size), stride = RECORD_ROWS * width;
    float *scratch = walk + (ptrdiff_t)(count + 1) * stride;
    const float *g = gradient;
    for (int k = count - 1; k >= 0; k--) {
        const float *x = walk + (ptrdiff_t)k * stride + row * width;
        float *earlier = scratch + (k & 1) * width, step = steps[k];
        if (step > 0) {
            for (int j = 0; j < size; j += LANES)
                store(earlier + j, load(g + j) + nudge(matrices[k], g, step * load(x + j), less,
                                                       gradient, -step * load(walk + j), j, size));
        } else if (k > 0) {
            for (int j = 0; j < size; j += LANES)
                store(earlier + j, load(g + j) + pull(matrices[k], g, j, size));
        }
        g = earlier;
    }
}

INLINE void fop_learn(const float *gradient, float *walk, float *const *matrices,
                      const float *steps, int count, int size) {
    product_learn(gradient, walk, matrices, steps, count, size, 0, 0);
}

/* Entries i to i + LANES of A 1. */
INLINE vec drift(const float *matrix, int i, int size) {
    ptrdiff_t width = padded(size);
    vec inflow[LANES] = {0};
    UNROLL for (int k = 0; k < LANES; k++) {
        if (i + k >= size) continue;
        const float *row = matrix + (i + k) * width;
        inflow[k] = load(row);
        for (int j = LANES; j < size; j += LANES) inflow[k] += load(row + j);
    }
    return totals(inflow) - load(matrix + size * width + i);
}

/* fop_minus: the product without its first-order terms. A record is [x - sum of A 1, x]. */
INLINE void fop_minus_step(float *next, const float *record, const float *matrix, int size) {
    int width = padded(size);
    for (int i = 0; i < size; i += LANES) {
        vec moved = flow(matrix, record + width, i, size);
        store(next + i, load(record + i) + moved - drift(matrix, i, size));
        store(next + width + i, load(record + width + i) + moved);
    }
}

INLINE void fop_minus_learn(const float *gradient, float *walk, float *const *matrices,
                            const float *steps, int count, int size) {
    product_learn(gradient, walk, matrices, steps, count, size, 1, 1);
}

/* sos: with u = A 1 and s the fos state so far, x += A y where y = s + u / 2.
 * A record is [x, s, the last word's y]. */
INLINE void sos_step(float *next, const float *record, const float *matrix, int size) {
    int width = padded(size);
    float *y = next + 2 * width;
    UNROLL for (int i = 0; i < size; i += LANES) {
        vec u = drift(matrix, i, size), s = load(record + width + i);
        store(next + width + i, s + u);
        store(y + i, s + 0.5f * u);
    }
    UNROLL for (int i = 0; i < size; i += LANES)
        store(next + i, load(record + i) + flow(matrix, y, i, size));
}

/* A word's gradient is g y' + h 1', where h is half its own A' g plus that of all later words. */
INLINE void sos_learn(const float *g, float *walk, float *const *matrices, const float *steps,
                      int count, int size) {
    int width = padded(size), stride = RECORD_ROWS * width;
    float *later = walk + (ptrdiff_t)(count + 1) * stride, *h = later + width;
    for (int j = 0; j < size; j += LANES) store(later + j, splat(0));
    for (int k = count - 1; k >= 0; k--) {
        const float *y = walk + (ptrdiff_t)(k + 1) * stride + 2 * width;
        float step = steps[k];
        for (int j = 0; j < size; j += LANES) {
            vec own = pull(matrices[k], g, j, size);
            store(h + j, load(later + j) + 0.5f * own);
            store(later + j, load(later + j) + own);
        }
        if (step > 0)
            for (int j = 0; j < size; j += LANES)
                nudge(matrices[k], g, step * load(y + j), 1, h, step * load(walk + j), j, size);
    }
}
