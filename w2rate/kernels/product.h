/* A small matrix product, for operands that fit in cache. */

/* A tile of the result stays in registers: as many as the instruction set can spare. */
enum { TILE_VECTORS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

INLINE void multiply_tile(float *out, Strided left, const float *right, int depth, ptrdiff_t width,
                          int vectors) {
    vec sums[TILE_ROWS][TILE_VECTORS] = {0};
    for (int k = 0; k < depth; k++, left.at += left.across, right += width) {
        vec row[TILE_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) row[j] = load(right + j * LANES);
        UNROLL for (int i = 0; i < TILE_ROWS; i++)
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] += left.at[i * left.down] * row[j];
    }
    UNROLL for (int i = 0; i < TILE_ROWS; i++)
        UNROLL for (int j = 0; j < vectors; j++) store(out + i * width + j * LANES, sums[i][j]);
}

static void multiply(float *out, Strided left, const float *right, int height, int depth,
                     ptrdiff_t width) {
#define TILE(vectors) multiply_tile(out + i * width + j, rows, right + j, depth, width, vectors)
    for (int j = 0; j < width; j += TILE_VECTORS * LANES) {
        int vectors = (width - j) / LANES;
        for (int i = 0; i < height; i += TILE_ROWS) {
            Strided rows = {left.at + i * left.down, left.down, left.across};
            if (vectors >= TILE_VECTORS) TILE(TILE_VECTORS);
            else if (vectors == 1) TILE(1);
            else if (vectors == 2) TILE(2);
            else TILE(TILE_VECTORS - 1);
        }
    }
#undef TILE
}
