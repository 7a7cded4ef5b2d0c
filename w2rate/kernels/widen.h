/* A row of a quantised table as floats. files/quantised.py describes the table.
 *
 * A loop's last vector overlaps the one before it, so that nothing is read past a row's end. */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef uint8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));

/* Put a plane of the codes in its place among their bits. Returns the next plane. */
INLINE const uint8_t *unpack_plane(uint8_t *out, const uint8_t *plane, ptrdiff_t count, int bits,
                                   int plane_bits) {
    if (!(bits & plane_bits)) return plane;
    ptrdiff_t size = (count * plane_bits + 7) / 8, last = size - (ptrdiff_t)sizeof(bytes);
    int up = bits & (plane_bits - 1);
    uint8_t mask = (1 << plane_bits) - 1, kept = bits < 2 * plane_bits ? 0 : 255;
    UNROLL for (int down = 0; down < 8; down += plane_bits, out += size) {
        if (last < 0)
            for (int j = 0; j < size; j++)
                out[j] = (out[j] & kept) | (plane[j] >> down & mask) << up;
        else
            for (ptrdiff_t j = 0; j < size; j += sizeof(bytes)) {
                ptrdiff_t at = j < last ? j : last;
                bytes field = *(const bytes *)(plane + at) >> down & mask;
                *(bytes *)(out + at) = (*(bytes *)(out + at) & kept) | field << up;
            }
    }
    return plane + size;
}

INLINE void unpack(uint8_t *out, const uint8_t *codes, ptrdiff_t count, int bits) {
    codes = unpack_plane(out, codes, count, bits, 4);
    codes = unpack_plane(out, codes, count, bits, 2);
    unpack_plane(out, codes, count, bits, 1);
}

INLINE vec load_codes(const uint8_t *codes) {
    ivec wide;
#if LANES == 4 && defined(__SSE2__) /* which cannot widen bytes in one step */
    int four;
    __builtin_memcpy(&four, codes, 4);
    __m128i zero = _mm_setzero_si128();
    wide = (ivec)_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(four), zero), zero);
#else
    /* GCC makes one instruction of this loop, but many of __builtin_convertvector. */
    UNROLL for (int k = 0; k < LANES; k++) wide[k] = codes[k];
#endif
    return __builtin_convertvector(wide, vec);
}

INLINE void widen_runs(float *out, const Coding *coding, const uint8_t *codes, float scale,
                       int squares) {
#define VALUE(code, step, centre) \
    (squares ? code * code * scale * (step) : (code - middle) * scale * (step) + (centre))
    float middle = 0.5f * ((1 << coding->bits) - 1);
    for (const int32_t *run = coding->runs; run < coding->runs + 3 * coding->run_count; run += 3) {
        const float *centres = coding->centres + run[0], *steps = coding->steps + run[0];
        const uint8_t *own = codes + run[1];
        float *values = out + run[0];
        int size = run[2], last = size - LANES;
        if (last < 0)
            for (int j = 0; j < size; j++) values[j] = VALUE((float)own[j], steps[j], centres[j]);
        else
            for (int j = 0; j < size; j += LANES) {
                int at = j < last ? j : last;
                vec code = load_codes(own + at);
                store(values + at, VALUE(code, load(steps + at), load(centres + at)));
            }
    }
#undef VALUE
}

static void widen(float *out, const Coding *coding, const uint8_t *codes, float scale,
                  uint8_t *scratch) {
    /* The common sizes get constant shifts. */
    if (coding->bits == 4) unpack(scratch, codes, coding->stored, 4);
    else if (coding->bits == 6) unpack(scratch, codes, coding->stored, 6);
    else if (coding->bits < 8) unpack(scratch, codes, coding->stored, coding->bits);
    if (coding->bits < 8) codes = scratch;
    if (coding->squares) widen_runs(out, coding, codes, scale, 1);
    else widen_runs(out, coding, codes, scale, 0);
}

static const CodingKernels coding_kernels = {
    .widen = widen,
};
