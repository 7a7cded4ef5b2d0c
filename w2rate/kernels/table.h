/* Compile all the arithmetic for the including file's instruction set. */
#include "cmow.h"
#include "glove.h"
#include "rates.h"
#include "rows.h"
#include "score.h"
#include "widen.h"

/* Each of these builds on those above it. */
#include "bag.h"
#include "set.h"
#include "bifop.h"
#include "batch.h"
#include "query_table.h"
#include "sequence_table.h"

/* With a constant size the loops unroll, so the common sizes get their own copies. */
#define SPECIALISE(name, common, other)                                                          \
    static void compose_##name(float *out, float *walk, float *const *matrices, int count,       \
                               int size) {                                                       \
        if (size == common) walk_forward(name##_step, out, walk, matrices, count, common);       \
        else if (size == other) walk_forward(name##_step, out, walk, matrices, count, other);    \
        else walk_forward(name##_step, out, walk, matrices, count, size);                        \
    }                                                                                            \
    static void learn_##name(const float *gradient, float *walk, float *const *matrices,         \
                             const float *steps, int count, int size) {                          \
        if (size == common) name##_learn(gradient, walk, matrices, steps, count, common);        \
        else if (size == other) name##_learn(gradient, walk, matrices, steps, count, other);     \
        else name##_learn(gradient, walk, matrices, steps, count, size);                         \
    }

static void tally(float *sums, float *fits, const float *walk, const float *start,
                  float *const *targets, int count, int size) {
    ptrdiff_t width = padded(size), stride = RECORD_ROWS * width;
    for (int j = 0; j < size; j += LANES) {
        vec origin = load(start + j), states = {0}, products = {0};
        for (int k = 0; k < count; k++) {
            vec product = (load(walk + k * stride + j) - origin) * load(targets[k] + j);
            states += load(walk + (k + 1) * stride + j) - origin;
            products += product;
            fits[k] += total(product);
        }
        store(sums + j, states);
        store(sums + width + j, products);
    }
}

SPECIALISE(fop, 16, 25)
SPECIALISE(sos, 25, 25)
SPECIALISE(fop_minus, 25, 25)
SPECIALISE(cmow, 25, 25)

static const Composition compositions[] = {
    {"fop", compose_fop, learn_fop, project_rates},
    {"sos", compose_sos, learn_sos, project_rates},
    {"fop_minus", compose_fop_minus, learn_fop_minus, project_rates},
    {"cmow", compose_cmow, learn_cmow, NULL},
    {NULL},
};

const Kernels TABLE = {
    .name = NAME,
    .gather = gather,
    .scatter = scatter,
    .spread = spread,
    .score = score,
    .step_bag = step_bag,
    .step_batch = step_batch,
    .tally = tally,
    .compositions = compositions,
    .fit_pair = fit_pair,
    .sequences = &sequence_kernels,
    .queries = &query_kernels,
    .coding = &coding_kernels,
};
