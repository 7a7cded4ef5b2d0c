/* Compile the kernels of sequences.h. Each file builds on those above it. */
#include "product.h"
#include "scan.h"
#include "softmax.h"
#include "events.h"
#include "network.h"

static const SequenceKernels sequence_kernels = {
    .multiply = multiply,
    .look_up = look_up,
    .scan = scan,
    .learn_block = learn_block,
    .unscan = unscan,
    .update = update,
    .project_chains = project_chains,
    .exponentiate = exponentiate,
    .step_targets = step_targets,
    .score_habits = score_habits,
    .score_candidates = score_candidates,
    .logarithms = logarithms,
    .soften = soften,
    .answer = answer,
    .propagate = propagate,
    .step_adam = step_adam,
};
