/* Rows in 4 bits a number, and bounds on their products with a query. queries.h has the layout. */

static void sketch_row(uint32_t *words, const float *row, const float *centre, int size,
                       uint8_t *codes) {
    vec peaks = splat(1e-12f), missed = {0}, held = {0};
    for (int j = 0; j < size; j += LANES) {
        vec value = load(row + j) - load(centre + j);
        peaks = larger(peaks, larger(value, -value));
    }
    float peak = 0;
    for (int k = 0; k < LANES; k++) peak = peaks[k] > peak ? peaks[k] : peak;
    float step = peak / 7.999f, inverse = 1 / step;
    for (int j = 0; j < size; j += LANES) {
        vec value = load(row + j) - load(centre + j), used = first_lanes(size - j);
        ivec code = __builtin_convertvector(value * inverse + 8, ivec) & 15;
        vec rounded = (__builtin_convertvector(code, vec) - 7.5f) * step * used;
        missed += (value - rounded) * (value - rounded);
        held += rounded * rounded;
        UNROLL for (int k = 0; k < LANES; k++) codes[j + k] = code[k];
    }
    float least = total(held) / (SKETCH_RATIO * SKETCH_RATIO), square = total(missed);
    float error = __builtin_sqrtf(square < least ? least : square);
    __builtin_memcpy(words, &step, 4);
    __builtin_memcpy(words + SKETCH_ROWS, &error, 4);
    for (int line = 0; 8 * line < size; line++) {
        uint32_t halves[2];
        __builtin_memcpy(halves, codes + 8 * line, 8);
        /* With few lanes, a line's last codes may be stale. The query is 0 there. */
        words[(SKETCH_HEAD + line) * SKETCH_ROWS] = halves[0] | halves[1] << 4;
    }
}

enum { BLOCK_VECTORS = SKETCH_ROWS / LANES, LINES_AT_ONCE = 4, WORDS_AHEAD = 512 };

typedef uint32_t words_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int16_t shorts __attribute__((vector_size(4 * LANES)));
typedef uint16_t ushorts __attribute__((vector_size(4 * LANES)));

INLINE ivec splat_word(const void *from) {
    int word;
    __builtin_memcpy(&word, from, 4);
    return word + (ivec){0};
}

/* Add the products of one line's codes to `sums`. Without VNNI each lane is two sums of 16 bits,
 * which have room for LINES_AT_ONCE lines. `widened` makes one number of them. */
#if LANES == 16
INLINE ivec add_line(ivec sums, uvec codes, const Probe *probe, int line) {
    __m512i low = (__m512i)(codes & 0x0F0F0F0F), high = (__m512i)(codes >> 4 & 0x0F0F0F0F);
    const int8_t *levels = probe->levels + 8 * line;
    __m512i half = _mm512_dpbusd_epi32((__m512i)sums, low, (__m512i)splat_word(levels));
    return (ivec)_mm512_dpbusd_epi32(half, high, (__m512i)splat_word(levels + 4));
}
INLINE ivec widened(ivec sums) { return sums; }
#else
INLINE ivec add_line(ivec sums, uvec codes, const Probe *probe, int line) {
    shorts sum = (shorts)sums;
#if LANES == 8
    __m256i low = (__m256i)(codes & 0x0F0F0F0F), high = (__m256i)(codes >> 4 & 0x0F0F0F0F);
    const int8_t *levels = probe->levels + 8 * line;
    sum += (shorts)_mm256_maddubs_epi16(low, (__m256i)splat_word(levels));
    sum += (shorts)_mm256_maddubs_epi16(high, (__m256i)splat_word(levels + 4));
#else
    UNROLL for (int k = 0; k < 4; k++)
        sum += (shorts)((ushorts)codes >> 4 * k & 15) *
               (shorts)splat_word(probe->pairs + 8 * line + 2 * k);
#endif
    return (ivec)sum;
}
INLINE ivec widened(ivec sums) { return ((ivec)((uvec)sums << 16) >> 16) + (sums >> 16); }
#endif

INLINE void add_lines(ivec *sums, const uint32_t *block, const Probe *probe, int first, int count) {
    ivec parts[BLOCK_VECTORS] = {0};
    UNROLL for (int k = 0; k < count; k++) {
        const uint32_t *words = block + (SKETCH_HEAD + first + k) * SKETCH_ROWS;
        __builtin_prefetch(words + WORDS_AHEAD);
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++)
            parts[v] = add_line(parts[v], *(const words_vec *)(words + v * LANES), probe, first + k);
    }
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] += widened(parts[v]);
}

static void ceilings(float *out, const uint32_t *blocks, ptrdiff_t count, const Probe *given) {
    const Probe probe = *given;
    for (; count--; blocks += (SKETCH_HEAD + probe.lines) * SKETCH_ROWS, out += SKETCH_ROWS) {
        ivec sums[BLOCK_VECTORS] = {0};
        int line = 0;
        __builtin_prefetch(blocks + WORDS_AHEAD);
        __builtin_prefetch(blocks + WORDS_AHEAD + SKETCH_ROWS);
        for (; line + LINES_AT_ONCE <= probe.lines; line += LINES_AT_ONCE)
            add_lines(sums, blocks, &probe, line, LINES_AT_ONCE);
        for (; line < probe.lines; line++) add_lines(sums, blocks, &probe, line, 1);
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            const float *steps = (const float *)blocks + v * LANES;
            vec product = (__builtin_convertvector(sums[v], vec) - probe.middle) * probe.unit;
            vec margin = probe.base + load(steps + SKETCH_ROWS) * probe.reach;
            store(out + v * LANES, load(steps) * product + margin);
        }
    }
}
