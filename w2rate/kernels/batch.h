/* Negative sampling on a batch of neighbouring samples: see batches.h.
 *
 * Alone, a sample waits for its own sigmoid, and writes a dozen rows. In a batch, each word and
 * each negative is written once, and no sample waits for another. */

#define EACH_VECTOR(j) UNROLL for (ptrdiff_t j = 0; j < vectors * LANES; j += LANES)

/* Hides where a row came from, or the compiler keeps an address for each of its vectors. */
INLINE float *whole(const float *row) {
    __asm__("" : "+r"(row));
    return (float *)row;
}

/* A bag is the difference of two running sums of the words, less the target. */
INLINE void sum_bags(const Batch *batch, const Samples *samples, int at, int vectors) {
    float *const *rows = samples->words.rows;
    const float *origin = samples->origin + at;
    float *context = samples->contexts + at, *ring = samples->sums + at;
    ptrdiff_t width = samples->width;
    int last = samples->ring - 1, reach = samples->reach, word = batch->start, stop = batch->stop;
    vec sum[STRIP] = {0};
    EACH_VECTOR(j) store(ring + (word & last) * width + j, splat(0));
    for (int i = 0; i < batch->count; i++, context += width) {
        int target = batch->first + i;
        context = whole(context);
        origin = whole(origin);
        for (; word <= target + reach && word < stop; word++) {
            const float *row = whole(rows[word] + at);
            float *to = whole(ring + ((word + 1) & last) * width);
            EACH_VECTOR(j) store(to + j, sum[j / LANES] += load(row + j));
        }
        const float *before = whole(ring + (batch->starts[i] & last) * width);
        const float *own = whole(rows[target] + at);
        const float *after = whole(ring + (batch->stops[i] & last) * width);
        const float *later = whole(rows[target + BATCH + SET] + at);
        EACH_VECTOR(j) {
            prefetch_line(later, j);
            store(context + j,
                  (load(after + j) - load(before + j)) + (load(origin + j) - load(own + j)));
        }
    }
}

/* A gradient is added where its window starts and taken off where it stops, so that a running sum
 * is what a word owes to all its windows. The ring is left zero. */
INLINE void spread_bags(const Batch *batch, const Samples *samples, const float *shifts, int at,
                        int vectors) {
#define CENTRED(j) ((load(gradient + j) - shift) * masks[j / LANES])
    Rows words = samples->words;
    const float *gradients = samples->contexts + at;
    float *ring = samples->differences + at, *sink = samples->sink;
    ptrdiff_t width = samples->width;
    int last = samples->ring - 1, reach = samples->reach, word = batch->start;
    int first = batch->first, count = batch->count;
    vec sum[STRIP] = {0}, masks[STRIP];
    EACH_VECTOR(j) masks[j / LANES] = load(samples->bag.mask + at + j);
    for (int i = 0; i < count; i++) {
        const float *gradient = whole(gradients + i * width);
        float shift = shifts[i];
        float *start = whole(ring + (batch->starts[i] & last) * width);
        float *stop = whole(ring + (batch->stops[i] & last) * width);
        EACH_VECTOR(j) {
            vec centred = CENTRED(j);
            store(start + j, load(start + j) + centred);
            store(stop + j, load(stop + j) - centred);
        }
        for (int done = i + 1 < count ? first + i + 1 - reach : batch->stop; word < done; word++) {
            /* A word outside the batch has the gradient after the last, which stays zero. */
            int own = (unsigned)(word - first) < (unsigned)count ? word - first : BATCH;
            gradient = whole(gradients + own * width);
            shift = shifts[own];
            float step = words.steps[word], *difference = whole(ring + (word & last) * width);
            const float *from = whole(words.rows[word] + at);
            float *to = whole((step > 0 ? words.rows[word] : sink) + at);
            EACH_VECTOR(j) {
                sum[j / LANES] += load(difference + j);
                store(difference + j, splat(0));
                store(to + j, load(from + j) + step * (sum[j / LANES] - CENTRED(j)));
            }
        }
    }
    EACH_VECTOR(j) store(ring + (word & last) * width + j, splat(0));
#undef CENTRED
}

/* Multiply each sample's errors by its damping. */
INLINE void damp(float *errors, const Set *set, const Batch *batch) {
    for (int s = 0; s < set->live; s++) {
        float damping = batch->dampings[set->first - batch->first + s * set->stride];
        errors[s] *= damping;
        for (int k = 0; k < NEGATIVES; k++) errors[NEGATIVE_LOGIT(s, k)] *= damping;
    }
}

static float step_batch(const Batch *batch, const Samples *samples) {
    _Alignas(64) float shifts[BATCH + 1] = {0}, logits[SET_LANES], errors[SET_LANES];
    const Bag *bag = &samples->bag;
    int sets = (batch->count + SET - 1) / SET;
    ptrdiff_t width = samples->width, stride = sets * width;
    vec loss = {0};
    FOR_EACH_STRIP(bag->size, sum_bags, batch, samples)
    /* Past the words' last vector, there is at most the bias. */
    for (int j = (bag->size + LANES - 1) / LANES * LANES; j < width; j += LANES)
        for (int i = 0; i < batch->count; i++)
            store(samples->contexts + i * width + j, load(samples->origin + j));
    for (int n = 0; n < sets; n++) {
        Set set;
        list_set(&set, batch, samples, n, sets);
        float *contexts = samples->contexts + n * width;
        vec sums[SET] = {0}, set_loss = score_set(errors, logits, &set, contexts, stride, 0, width);
        if (batch->is_damped) damp(errors, &set, batch);
        learn_set(contexts, stride, sums, bag->mask, errors, &set, samples->rates, 0, width);
        UNROLL for (int s = 0; s < SET; s++) shifts[n + s * sets] = bag->centring * total(sums[s]);
        loss += samples->places ? step_bifop(logits, &set, samples) : set_loss;
    }
    FOR_EACH_STRIP(bag->size, spread_bags, batch, samples, shifts)
    return total(loss);
}
