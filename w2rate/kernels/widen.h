/* Rows of a quantised table, as floats or times a vector. files/quantised.py describes the table. */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef uint8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));

/* Put a plane of the codes in its place among their bits. Returns the next plane. In widening, a
 * loop's last vector overlaps the one before it, so that nothing is read past a row's end. */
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

/* Dot products unpack nothing. They load a plane as 32-bit words, and mask out one field of every
 * word at a time, where it lies. The weights are put in that order, and scaled to suit. */
typedef unsigned unaligned_uvec __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

/* A word's last field is shifted down instead, as it holds the sign. */
#define FIELD(words, shift, bits) \
    (shift + bits == 32 ? (words) >> shift : (words) & ((1u << bits) - 1) << shift)

INLINE float *order_weights(float *out, const float *weights, ptrdiff_t count, int bits,
                            int plane_bits) {
    if (!(bits & plane_bits)) return out;
    ptrdiff_t size = (count * plane_bits + 7) / 8;
    float worth = 1 << (bits & (plane_bits - 1));
    for (ptrdiff_t start = 0; start < size; start += 4 * LANES)
        for (int shift = 0; shift < 32; shift += plane_bits) {
            float scale = shift + plane_bits == 32 ? worth : worth / (1u << shift);
            for (int lane = 0; lane < LANES; lane++) {
                ptrdiff_t byte = start + 4 * lane + shift / 8;
                ptrdiff_t code = shift % 8 / plane_bits * size + byte;
                *out++ = byte < size && code < count ? scale * weights[code] : 0;
            }
        }
    return out;
}

/* Add a plane of four rows to their sums, and move `codes` and `weights` on to the next plane. */
INLINE void dot_plane(vec sums[4], const uint8_t **codes, const float **weights,
                      ptrdiff_t row_bytes, const Coding *coding, int plane_bits) {
    if (!(coding->bits & plane_bits)) return;
    ptrdiff_t size = (coding->stored * plane_bits + 7) >> 3;
    for (ptrdiff_t start = 0; start < size; start += 4 * LANES) {
        uvec words[4];
        UNROLL for (int k = 0; k < 4; k++)
            words[k] = *(const unaligned_uvec *)(*codes + k * row_bytes + start);
        UNROLL for (int shift = 0; shift < 32; shift += plane_bits, *weights += LANES)
            UNROLL for (int k = 0; k < 4; k++) {
                ivec field = (ivec)FIELD(words[k], shift, plane_bits);
                sums[k] += __builtin_convertvector(field, vec) * load(*weights);
            }
    }
    *codes += size;
}
#undef FIELD

static void dot_codes(float *out, const Coding *coding, const uint8_t *codes, ptrdiff_t row_bytes,
                      ptrdiff_t count, float *weights) {
    float *ordered = weights + coding->stored, *end = ordered;
    UNROLL for (int plane_bits = 8; plane_bits; plane_bits /= 2)
        end = order_weights(end, weights, coding->stored, coding->bits, plane_bits);
    for (ptrdiff_t first = 0; first < count; first += LANES) {
        vec parts[LANES];
        for (int k = 0; k < LANES; k += 4) {
            const uint8_t *plane = codes + (first + k) * row_bytes;
            const float *next = ordered;
            vec sums[4] = {0};
            dot_plane(sums, &plane, &next, row_bytes, coding, 8);
            dot_plane(sums, &plane, &next, row_bytes, coding, 4);
            dot_plane(sums, &plane, &next, row_bytes, coding, 2);
            dot_plane(sums, &plane, &next, row_bytes, coding, 1);
            UNROLL for (int j = 0; j < 4; j++) parts[k + j] = sums[j];
        }
        store(out + first, totals(parts));
    }
}

static const CodingKernels coding_kernels = {
    .widen = widen,
    .dots = dot_codes,
};
