/* The kernels of quantised tables. Part of kernels.h. */

/* What the rows of a quantised table have in common: see files/quantised.py. */
typedef struct {
    int bits, squares;
    ptrdiff_t stored, run_count;
    const int32_t *runs; /* each run of stored columns: its start in a row, in the codes; length */
    const float *centres, *steps;
} Coding;

/* `dots` takes so many rows at a time, and reads up to so many bytes past the last of them. */
enum { DOT_ROWS = 16, DOT_BYTES = 64 };

/* A float for each code of up to three planes, each rounded up to DOT_BYTES. */
static inline ptrdiff_t dot_scratch(const Coding *coding) {
    return 3 * (coding->stored + 8 * DOT_BYTES);
}

typedef struct {
    /* Write the stored columns of a quantised row. `scratch` has a byte for each, and 7 more. */
    void (*widen)(float *out, const Coding *coding, const uint8_t *codes, float scale,
                  uint8_t *scratch);
    /* out[i] = the sum of row i's codes times `weights`, which has a float for each and then
     * dot_scratch more. `count` is rounded up to DOT_ROWS. */
    void (*dots)(float *out, const Coding *coding, const uint8_t *codes, ptrdiff_t row_bytes,
                 ptrdiff_t count, float *weights);
} CodingKernels;
