/* What depends on the CPU at run time. */
#include "kernels.h"

extern const Kernels portable_kernels;

#ifdef __x86_64__
#include <xmmintrin.h>

extern const Kernels avx2_kernels, avx512_kernels;

const Kernels *supported_kernels(int index) {
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                 __builtin_cpu_supports("avx512vnni");
    if (index == 0) return &portable_kernels;
    if (index == 1 && avx2) return &avx2_kernels;
    if (index == 2 && avx2 && avx512) return &avx512_kernels;
    return NULL;
}

enum { FLUSH_TO_ZERO = 0x8000, SUBNORMALS_ARE_ZERO = 0x0040 };

unsigned flush_subnormals(void) {
    unsigned saved = _mm_getcsr();
    _mm_setcsr(saved | FLUSH_TO_ZERO | SUBNORMALS_ARE_ZERO);
    return saved;
}

void restore_subnormals(unsigned saved) { _mm_setcsr(saved); }

#else

const Kernels *supported_kernels(int index) { return index == 0 ? &portable_kernels : NULL; }
unsigned flush_subnormals(void) { return 0; }
void restore_subnormals(unsigned saved) { (void)saved; }

#endif
