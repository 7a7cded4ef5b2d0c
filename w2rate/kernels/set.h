/* Logistic regression on a set of samples that share their negatives: see batches.h. */

/* A set's logits are its targets', and then each sample's for the negatives. */
enum { SET_LOGITS = SET * GROUP, SET_LANES = 32, SET_ROWS = SET + NEGATIVES };
#define NEGATIVE_LOGIT(sample, k) (SET + (sample) * NEGATIVES + (k))

typedef struct {
    int first, stride; /* its samples */
    int live;          /* how many of them are in the batch; the rest learn nothing */
    float *rows[SET_ROWS], *to[SET_ROWS], steps[SET_ROWS]; /* the targets, then the negatives */
    /* The first of SET samples in the next batch. Each pass fetches one of their rows as it goes,
     * a line for each that it reads. */
    int later;
    float *const *later_targets, *const *later_negatives;
} Set;

INLINE void list_set(Set *set, const Batch *batch, const Samples *samples, int n, int sets) {
    int negatives = batch->first + n * NEGATIVES;
    set->first = batch->first + n;
    set->stride = sets;
    set->live = batch->count == BATCH ? SET : (batch->count - n + sets - 1) / sets;
    set->later = negatives + BATCH;
    set->later_targets = samples->targets.rows + set->later;
    set->later_negatives = samples->negatives.rows + set->later;
    UNROLL for (int k = 0; k < SET; k++) {
        set->rows[k] = samples->targets.rows[set->first + k * sets];
        set->steps[k] = samples->targets.steps[set->first + k * sets];
        set->rows[SET + k] = samples->negatives.rows[negatives + k];
        set->steps[SET + k] = samples->negatives.steps[negatives + k];
    }
    UNROLL for (int k = 0; k < SET_ROWS; k++)
        set->to[k] = set->steps[k] > 0 ? set->rows[k] : samples->sink;
    /* The lists are read in order, but too slowly for the CPU to notice. */
    int ahead = set->later + BATCH;
    const Rows *lists[] = {&samples->targets, &samples->negatives, &samples->words};
    UNROLL for (int k = 0; k < 3; k++) {
        prefetch_item(lists[k]->rows + ahead);
        prefetch_item(lists[k]->steps + ahead);
    }
}

/* Add a set's scores on some columns to `logits`. Returns the loss, and writes the errors. A
 * context starts at the first of these columns. */
INLINE vec score_set(float *errors, float *logits, const Set *set, const float *contexts,
                     ptrdiff_t stride, int first, int last) {
    static const float signs[SET_LANES] = {
        1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
        -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    static const float samples[SET_LANES] = {0, 1, 2, 3, 4, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2,
                                             2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5};
    vec dots[SET_LANES], loss = {0};
    dots[SET_LOGITS] = dots[SET_LOGITS + 1] = splat(0);
    UNROLL for (int s = 0; s < SET; s++) {
        const float *context = contexts + s * stride, *later = set->later_targets[s];
        vec own = {0}, others[NEGATIVES] = {0};
        for (ptrdiff_t j = first; j < last; j += LANES) {
            prefetch_line(later, j);
            vec x = load(context + j - first);
            own += x * load(set->rows[s] + j);
            UNROLL for (int k = 0; k < NEGATIVES; k++)
                others[k] += x * load(set->rows[SET + k] + j);
        }
        dots[s] = own;
        UNROLL for (int k = 0; k < NEGATIVES; k++) dots[NEGATIVE_LOGIT(s, k)] = others[k];
    }
    UNROLL for (int k = 0; k < SET_LANES; k += LANES) {
        vec miss, sign = load(signs + k), logit = totals(dots + k);
        ivec real = load(samples + k) < splat(set->live);
        if (first) logit += load(logits + k);
        else store(logits + k, logit);
        loss += (vec)((ivec)logistic(sign * logit, &miss) & real);
        store(errors + k, (vec)((ivec)(sign * miss) & real));
    }
    return loss;
}

/* Step a set's rows on some columns, and replace each context with its gradient. With a `mask`,
 * sums[s] gains the gradient's masked entries. */
INLINE void learn_set(float *contexts, ptrdiff_t stride, vec sums[SET], const float *mask,
                      const float *errors, const Set *set, const float *rates, int first,
                      int last) {
    float moves[SET];
    UNROLL for (int s = 0; s < SET; s++) moves[s] = errors[s] * set->steps[s];
    for (ptrdiff_t j = first; j < last; j += LANES) {
        /* Or the compiler holds all 30 errors as vectors, on the stack. */
        __asm__("" : "+r"(errors) : : "memory");
        vec negatives[NEGATIVES], changes[NEGATIVES] = {0}, rate = load(rates + j);
        UNROLL for (int k = 0; k < NEGATIVES; k++) negatives[k] = load(set->rows[SET + k] + j);
        UNROLL for (int s = 0; s < SET; s++) {
            prefetch_line(set->later_negatives[s], j);
            float *context = contexts + s * stride + j - first;
            vec x = load(context) * rate, target = load(set->rows[s] + j);
            vec gradient = errors[s] * target;
            store(set->to[s] + j, target + moves[s] * x);
            UNROLL for (int k = 0; k < NEGATIVES; k++) {
                gradient += errors[NEGATIVE_LOGIT(s, k)] * negatives[k];
                changes[k] += errors[NEGATIVE_LOGIT(s, k)] * x;
            }
            store(context, gradient);
            if (mask) sums[s] += gradient * load(mask + j);
        }
        /* Read again, as a negative may also be a target or another negative. */
        UNROLL for (int k = SET; k < SET_ROWS; k++)
            store(set->to[k] + j, load(set->rows[k] + j) + set->steps[k] * changes[k - SET]);
    }
}
