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
#include "eight.h"

INLINE vec larger(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec positive_part(vec a) { return (vec)_mm256_max_epi32((__m256i)a, (__m256i){0}); }
INLINE int any_above(vec a, vec b) { return _mm256_movemask_ps((vec)(a > b)); }

INLINE float total(vec a) {
    __m128 half = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

INLINE vec totals(const vec parts[LANES]) { return narrow_totals(parts); }

#define TABLE avx2_kernels
#define NAME "avx2"
#include "table.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
