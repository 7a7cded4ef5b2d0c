/* Four lanes, which the compiler maps to SSE2, NEON or plain arithmetic. */
#define LANES 4
#include "vec.h"

#ifdef __SSE__
#include <xmmintrin.h>
/* GCC does not recognise the generic form as one instruction. */
INLINE vec larger(vec a, vec b) { return _mm_max_ps(a, b); }
#else
INLINE vec larger(vec a, vec b) {
    ivec first = a > b;
    return (vec)((first & (ivec)a) | (~first & (ivec)b));
}
#endif

INLINE vec positive_part(vec a) { return larger(a, splat(0)); }

INLINE int any_above(vec a, vec b) {
    ivec above = a > b;
    return above[0] | above[1] | above[2] | above[3];
}

INLINE float total(vec a) { return (a[0] + a[2]) + (a[1] + a[3]); }

INLINE vec fold(vec a, vec b) {
    return (vec){a[0], a[2], b[0], b[2]} + (vec){a[1], a[3], b[1], b[3]};
}

INLINE vec totals(const vec parts[LANES]) {
    return fold(fold(parts[0], parts[1]), fold(parts[2], parts[3]));
}

INLINE narrow narrow_totals(const narrow parts[NARROW]) { return totals(parts); }

#define TABLE portable_kernels
#define NAME "portable"
#include "table.h"
