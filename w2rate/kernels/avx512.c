/* Sixteen lanes: AVX-512 with VNNI, as on Cascade Lake, Zen 4 and later. */
#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push( \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx2,fma"))), \
    apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx2,fma")
#endif

#define LANES 16
#include "vec.h"
#include "eight.h"

INLINE vec larger(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec positive_part(vec a) { return (vec)_mm512_max_epi32((__m512i)a, (__m512i){0}); }
INLINE int any_above(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
INLINE float total(vec a) { return _mm512_reduce_add_ps(a); }

INLINE vec fold(vec a, vec b) {
    return _mm512_shuffle_ps(a, b, 0x88) + _mm512_shuffle_ps(a, b, 0xDD);
}

INLINE vec fold_quarters(vec a, vec b) {
    return _mm512_shuffle_f32x4(a, b, 0x88) + _mm512_shuffle_f32x4(a, b, 0xDD);
}

INLINE vec fold_four(const vec *parts) {
    return fold(fold(parts[0], parts[1]), fold(parts[2], parts[3]));
}

INLINE vec totals(const vec parts[LANES]) {
    return fold_quarters(fold_quarters(fold_four(parts), fold_four(parts + 4)),
                         fold_quarters(fold_four(parts + 8), fold_four(parts + 12)));
}

#define TABLE avx512_kernels
#define NAME "avx512"
#include "table.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
