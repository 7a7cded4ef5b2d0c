/* Compile the kernels of queries.h. */
#include "dots.h"
#include "sketch.h"

static const QueryKernels query_kernels = {
    .dots = dots,
    .sketch_row = sketch_row,
    .ceilings = ceilings,
};
