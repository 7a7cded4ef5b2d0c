/* One core's peak float32 rate with BYTES-wide vectors, and its time to update a random row.
 * peak.py builds and runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

typedef float vec __attribute__((vector_size(BYTES)));
enum { CHAINS = 12, ROW = 112 * 4 / BYTES, ROWS = 200000, AHEAD = 4 };

static double now(void) { return (double)clock() / CLOCKS_PER_SEC; }

int main(int count, char **arguments) {
    (void)arguments;
    const long rounds = 30000000, visits = 2000000;
    vec sums[CHAINS], factor = (vec){0} + 0.5f * count;
    for (int k = 0; k < CHAINS; k++) sums[k] = factor + (float)k;
    double start = now();
    for (long i = 0; i < rounds; i++) {
#pragma GCC unroll 12
        for (int k = 0; k < CHAINS; k++) sums[k] = sums[k] * factor + factor;
    }
    double flops = 2.0 * rounds * CHAINS * (BYTES / 4) / (now() - start);
    for (int k = 1; k < CHAINS; k++) sums[0] += sums[k];

    size_t bytes = sizeof(vec) * ROW * ROWS;
    vec *table = aligned_alloc(1 << 21, bytes), *waiting[AHEAD] = {table, table, table, table};
    madvise(table, bytes, MADV_HUGEPAGE);
    memset(table, 0, bytes);
    unsigned random = 1;
    start = now();
    for (long i = 0; i < visits; i++) {
        vec *row = waiting[i % AHEAD];
        random = random * 1664525 + 1013904223;
        vec *next = waiting[i % AHEAD] = table + (size_t)((random >> 8) % ROWS) * ROW;
        for (int j = 0; j < ROW; j += 64 / BYTES) __builtin_prefetch(next + j);
        for (int j = 0; j < ROW; j++) row[j] += sums[0];
    }
    printf("%g %g %g\n", flops, (now() - start) / visits, table[0][0]);
}
