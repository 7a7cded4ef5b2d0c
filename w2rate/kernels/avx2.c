/* Eight lanes: AVX2 with FMA. */
#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define LANES 8
#include "vec.h"

INLINE vec larger(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE int any_above(vec a, vec b) { return _mm256_movemask_ps((vec)(a > b)); }

INLINE float total(vec a) {
    __m128 half = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

INLINE vec fold(vec a, vec b) {
    return _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xDD);
}

INLINE vec totals(const vec parts[LANES]) {
    vec low = fold(fold(parts[0], parts[1]), fold(parts[2], parts[3]));
    vec high = fold(fold(parts[4], parts[5]), fold(parts[6], parts[7]));
    return _mm256_blend_ps(low, high, 0xF0) + _mm256_permute2f128_ps(low, high, 0x21);
}

#define TABLE avx2_kernels
#define NAME "avx2"
#include "table.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
