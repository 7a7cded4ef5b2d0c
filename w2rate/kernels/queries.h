/* The kernels that search many rows. Part of kernels.h. */

typedef struct {
    /* out[k] = vector . rows[k] */
    void (*dots)(float *out, const float *vector, float *const *rows, int count, int size);
} QueryKernels;
