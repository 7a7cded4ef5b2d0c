/* The CMOW baseline: a product of free square matrices, each flattened by rows into `size` floats.
 * A record is [the product so far]. */

INLINE int side_of(int size) { return (int)(__builtin_sqrt(size) + 0.5); }

INLINE void cmow_step(float *restrict next, const float *restrict record,
                      const float *restrict matrix, int size) {
    int side = side_of(size);
    for (int i = 0; i < size; i += side) {
        for (int j = 0; j < side; j++) next[i + j] = record[i] * matrix[j];
        for (int k = 1; k < side; k++)
            for (int j = 0; j < side; j++) next[i + j] += record[i + k] * matrix[k * side + j];
    }
}

/* With P the product before a word and G the gradient after it: G M' goes back, and M += P' G. */
INLINE void cmow_back(float *restrict earlier, float *restrict matrix, const float *restrict g,
                      const float *restrict product, float step, int size) {
    int side = side_of(size);
    for (int i = 0; i < size; i += side)
        for (int k = 0; k < side; k++) {
            float sum = 0;
            for (int j = 0; j < side; j++) sum += g[i + j] * matrix[k * side + j];
            earlier[i + k] = sum;
        }
    if (step == 0) return;
    for (int k = 0; k < side; k++)
        for (int i = 0; i < size; i += side)
            for (int j = 0; j < side; j++) matrix[k * side + j] += step * product[i + k] * g[i + j];
}

INLINE void cmow_learn(const float *g, float *walk, float *const *matrices, const float *steps,
                       int count, int size) {
    int width = padded(size), stride = RECORD_ROWS * width;
    float *scratch = walk + (ptrdiff_t)(count + 1) * stride;
    for (int k = count - 1; k >= 0; k--) {
        float *earlier = scratch + (k & 1) * width;
        cmow_back(earlier, matrices[k], g, walk + (ptrdiff_t)k * stride, steps[k], size);
        g = earlier;
    }
}
