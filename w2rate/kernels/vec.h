/* A vector of LANES floats, in the vector extension that GCC and Clang share. */
#include "kernels.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int ivec __attribute__((vector_size(4 * LANES)));
typedef unsigned uvec __attribute__((vector_size(4 * LANES)));
/* Rows of a mapped file need not be aligned, and aligned ones load no slower this way. */
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4)));

INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }
INLINE void store(float *to, vec value) { *(unaligned_vec *)to = value; }
INLINE vec splat(float value) { return value - (vec){0}; }

/* 1 in the first `count` lanes, and 0 in the rest. */
INLINE vec first_lanes(int count) {
    static const float ones_then_zeros[32] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    return load(ones_then_zeros + 16 - (count < 16 ? count : 16));
}

/* Each instruction set supplies these. */
INLINE vec larger(vec a, vec b);
INLINE vec positive_part(vec a); /* as integers, which spares the units that multiply */
INLINE int any_above(vec a, vec b);
INLINE float total(vec a);
/* Lane k of the result is the total of parts[k]. */
INLINE vec totals(const vec parts[LANES]);

/* Totals cost less in narrower vectors, where CPUs have more units to shuffle them. */
#define NARROW (LANES < 8 ? LANES : 8)
typedef float narrow __attribute__((vector_size(4 * NARROW)));
typedef float unaligned_narrow __attribute__((vector_size(4 * NARROW), aligned(4)));

INLINE narrow load_narrow(const float *from) { return *(const unaligned_narrow *)from; }
INLINE void store_narrow(float *to, narrow value) { *(unaligned_narrow *)to = value; }
INLINE narrow narrow_totals(const narrow parts[NARROW]);
