/* The kernels of quantised tables. Part of kernels.h. */

/* What the rows of a quantised table have in common: see files/quantised.py. */
typedef struct {
    int bits, squares;
    ptrdiff_t stored, run_count;
    const int32_t *runs; /* each run of stored columns: its start in a row, in the codes; length */
    const float *centres, *steps;
} Coding;

typedef struct {
    /* Write the stored columns of a quantised row. `scratch` has a byte for each, and 7 more. */
    void (*widen)(float *out, const Coding *coding, const uint8_t *codes, float scale,
                  uint8_t *scratch);
} CodingKernels;
