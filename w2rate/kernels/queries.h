/* The kernels that search many rows. Part of kernels.h. */

/* A sketch holds each row, less a centre, as `step * (code - 7.5)` with codes of 4 bits.
 *
 * SKETCH_ROWS rows make a block, so that each row has a lane and no sum runs across lanes. A block
 * is a run of lines of a word for each row: the steps, the errors, and then a line for each 8
 * columns. A word's byte k holds column k in its low bits and column k + 4 in its high ones.
 *
 * A row's error is at least the length of what its codes miss, and at least the length of what
 * they hold over SKETCH_RATIO. */
enum { SKETCH_ROWS = 16, SKETCH_HEAD = 2, SKETCH_RATIO = 12 };

/* A query, rounded to `unit * levels`. A row's product with it is at most
 * `base + step * unit * (levels . codes - middle) + error * reach`. */
typedef struct {
    const int8_t *levels;
    const int16_t *pairs; /* the same, in the order 0 2 4 6 1 3 5 7 in each line */
    int lines;
    float base, unit, middle, reach;
} Probe;

typedef struct {
    /* out[k] = vector . rows[k] */
    void (*dots)(float *out, const float *vector, float *const *rows, int count, int size);
    /* Write a row's words, from `words` on. `row` and `centre` are padded with zeros, and `codes`
     * is scratch of that many bytes. */
    void (*sketch_row)(uint32_t *words, const float *row, const float *centre, int size,
                       uint8_t *codes);
    /* For each row of these blocks, a number that its product with the query cannot exceed. */
    void (*ceilings)(float *out, const uint32_t *blocks, ptrdiff_t count, const Probe *probe);
} QueryKernels;
