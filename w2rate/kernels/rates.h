/* Rate matrices and their compositions.
 *
 * A matrix A of d states is stored as d + 1 padded rows. Row i holds the rates into state i, with
 * 0 on the diagonal; row d holds each column's outflow, which is minus the true diagonal. Stored
 * by rows, the backward product, the update and the column sums are all lane-wise, and fit in one
 * pass with no scalar store.
 */

typedef void (*MatrixStep)(float *next, const float *record, const float *matrix, int size);

INLINE void walk_forward(MatrixStep step, float *out, float *walk, float *const *matrices,
                         int count, int size) {
    int stride = RECORD_ROWS * padded(size);
    for (int k = 0; k < count; k++, walk += stride) step(walk + stride, walk, matrices[k], size);
    for (int j = 0; j < padded(size); j += NARROW) store_narrow(out + j, load_narrow(walk + j));
}

/* A step writes whole vectors, since learning leaves its scratch in later records' padding. */
#define EACH_NARROW(i) \
    UNROLL for (int i = 0; i < (size + LANES - 1) / LANES * LANES; i += NARROW)

/* Entries i to i + NARROW of A x, or of A 1. */
INLINE narrow flow_or_drift(const float *matrix, const float *x, int of_ones, int i, int size) {
#define TERM(row, j) (of_ones ? load_narrow(row + j) : load_narrow(row + j) * load_narrow(x + j))
    ptrdiff_t width = padded(size);
    narrow inflow[NARROW] = {0};
    UNROLL for (int k = 0; k < NARROW; k++) {
        if (i + k >= size) continue;
        const float *row = matrix + (i + k) * width;
        inflow[k] = TERM(row, 0);
        for (int j = NARROW; j < size; j += NARROW) inflow[k] += TERM(row, j);
    }
    return narrow_totals(inflow) - TERM(matrix + size * width, i);
#undef TERM
}

INLINE narrow flow(const float *matrix, const float *x, int i, int size) {
    return flow_or_drift(matrix, x, 0, i, size);
}

INLINE narrow drift(const float *matrix, int i, int size) {
    return flow_or_drift(matrix, NULL, 1, i, size);
}

/* A pass down the rows takes SPAN vectors of each, if it has so many, and so shares a broadcast. */
enum { SPAN = 2 };
#define EACH_SPANNED(v) UNROLL for (int v = 0; v < SPAN; v++) if (j + v * LANES < size)

/* out = A' g, plus g if `keeps`. */
INLINE void pull(float *out, const float *matrix, const float *g, int keeps, int size) {
    ptrdiff_t width = padded(size);
    for (int j = 0; j < size; j += SPAN * LANES) {
        const float *column = matrix + j;
        vec sums[SPAN][4] = {0};
        EACH_SPANNED(v) {
            vec outflow = load(column + size * width + v * LANES);
            sums[v][0] = ((float)keeps - outflow) * load(g + j + v * LANES);
        }
        for (int i = 0; i < size; i += 4)
            UNROLL for (int k = 0; k < 4; k++)
                if (i + k < size)
                    EACH_SPANNED(v)
                        sums[v][k] += g[i + k] * load(column + (i + k) * width + v * LANES);
        EACH_SPANNED(v)
            store(out + j + v * LANES, (sums[v][0] + sums[v][1]) + (sums[v][2] + sums[v][3]));
    }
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

/* Step a matrix along the gradient step * g x' + other_step * h y', and project it. If it `pulls`,
 * `earlier` gets g + A' g from before the step. Without `both`, there is no second term.
 *
 * Raising A_ij lowers A_jj as much, so the gradient of A_ij is (g_i - g_j) x_j, which is 0 on the
 * diagonal. The projection is that of project_rates, in the same pass. */
INLINE void nudge(float *matrix, int pulls, float *earlier, float step, const float *g,
                  const float *x, int both, float other_step, const float *h, const float *y,
                  int size) {
    ptrdiff_t width = padded(size);
    for (int j = 0; j < size; j += SPAN * LANES) {
        float *column = matrix + j;
        vec own_g[SPAN] = {0}, own_h[SPAN] = {0}, along[SPAN] = {0}, other[SPAN] = {0};
        vec pulled[SPAN][2] = {0}, outflows[SPAN][2] = {0};
        EACH_SPANNED(v) {
            own_g[v] = load(g + j + v * LANES);
            along[v] = step * load(x + j + v * LANES);
            if (both) own_h[v] = load(h + j + v * LANES);
            if (both) other[v] = other_step * load(y + j + v * LANES);
        }
        UNROLL for (int pair = 0; pair < size; pair += 2) {
            UNROLL for (int k = 0; k < 2; k++) {
                int i = pair + k;
                if (i >= size) continue;
                float g_i = g[i], h_i = both ? h[i] : 0;
                EACH_SPANNED(v) {
                    vec rate = load(column + i * width + v * LANES), gain = g_i - own_g[v];
                    if (pulls) pulled[v][k] += gain * rate;
                    rate += gain * along[v];
                    if (both) rate += (h_i - own_h[v]) * other[v];
                    rate = positive_part(rate);
                    outflows[v][k] += rate;
                    store(column + i * width + v * LANES, rate);
                }
            }
        }
        EACH_SPANNED(v) {
            if (pulls) store(earlier + j + v * LANES, own_g[v] + pulled[v][0] + pulled[v][1]);
            limit_outflow(column + v * LANES, outflows[v][0] + outflows[v][1], size);
        }
    }
}

/* fop: x <- (I + A) x. A record is [x]. */
INLINE void fop_step(float *next, const float *record, const float *matrix, int size) {
    EACH_NARROW(i)
        store_narrow(next + i, load_narrow(record + i) + flow(matrix, record, i, size));
}

/* Back through a product whose states are in row `row` of the records. With `less`, each matrix
 * also gets the gradient of -A 1. */
INLINE void product_learn(const float *gradient, float *walk, float *const *matrices,
                          const float *steps, int count, int size, int row, int less) {
    int width = padded(size), stride = RECORD_ROWS * width;
    float *scratch = walk + (ptrdiff_t)(count + 1) * stride;
    const float *g = gradient;
    for (int k = count - 1; k > 0; k--) {
        const float *x = walk + (ptrdiff_t)k * stride + row * width;
        float *earlier = scratch + (k & 1) * width, step = steps[k];
        if (step > 0) nudge(matrices[k], 1, earlier, step, g, x, less, -step, gradient, walk, size);
        else pull(earlier, matrices[k], g, 1, size);
        g = earlier;
    }
    if (count && steps[0] > 0)
        nudge(matrices[0], 0, NULL, steps[0], g, walk, less, -steps[0], gradient, walk, size);
}

INLINE void fop_learn(const float *gradient, float *walk, float *const *matrices,
                      const float *steps, int count, int size) {
    product_learn(gradient, walk, matrices, steps, count, size, 0, 0);
}

/* fop_minus: the product without its first-order terms. A record is [x - sum of A 1, x]. */
INLINE void fop_minus_step(float *next, const float *record, const float *matrix, int size) {
    int width = padded(size);
    EACH_NARROW(i) {
        narrow moved = flow(matrix, record + width, i, size);
        store_narrow(next + i, load_narrow(record + i) + moved - drift(matrix, i, size));
        store_narrow(next + width + i, load_narrow(record + width + i) + moved);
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
    EACH_NARROW(i) {
        narrow u = drift(matrix, i, size), s = load_narrow(record + width + i);
        store_narrow(next + width + i, s + u);
        store_narrow(y + i, s + 0.5f * u);
    }
    EACH_NARROW(i)
        store_narrow(next + i, load_narrow(record + i) + flow(matrix, y, i, size));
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
        if (k == 0 && step <= 0) break;
        pull(h, matrices[k], g, 0, size);
        for (int j = 0; j < size; j += LANES) {
            vec own = load(h + j);
            store(h + j, load(later + j) + 0.5f * own);
            store(later + j, load(later + j) + own);
        }
        if (step > 0) nudge(matrices[k], 0, NULL, step, g, y, 1, step, h, walk, size);
    }
}
