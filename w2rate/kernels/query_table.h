/* Compile the kernels of queries.h. */
#include "dots.h"

static const QueryKernels query_kernels = {
    .dots = dots,
};
