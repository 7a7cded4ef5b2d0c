/* The default's chains, for a set of samples whose bags have been scored. */

enum { BIFOP_FLOATS = (BIFOP_SIZE + 1) * BIFOP_SIZE, SIDES = 2 * SET };

/* The matrices of SET samples from `first` that are unlikely to be in cache, and then zeros. */
INLINE int list_cold(const float *cold[3 * SIDES], const Samples *samples, int first) {
    const int32_t *places = samples->places + first, *tokens = samples->tokens;
    float *const *links = samples->links.rows;
    int count = 0, boundary = samples->boundary;
    for (int s = 0; s < SET; s++) {
        int at = places[s];
        /* A far word that is the near word of the sample beside this one is listed there. */
        int fresh[4] = {places[s - 1] != at - 1, 1, 1, places[s + 1] != at + 1};
        UNROLL for (int k = 0; k < 4; k++) {
            int place = at + k - 2 + (k >> 1);
            cold[count] = links[place] + (k >> 1) * BIFOP_FLOATS;
            count += fresh[k] & (tokens[place] >= CACHED_WORDS) & (tokens[place] != boundary);
        }
    }
    UNROLL for (int k = 0; k < SIDES; k++) cold[count + k] = samples->zeros;
    int ahead = places[SET] + 2 * BATCH;
    prefetch_item(places + 2 * BATCH);
    prefetch_item(tokens + ahead);
    prefetch_item(links + ahead);
    prefetch_item(links + ahead + 8);
    prefetch_item(samples->links.steps + ahead);
    prefetch_item(samples->far_steps + ahead);
    return count < SIDES ? count : SIDES;
}

/* A core can await only so many lines, so each of four loops asks for a part of a matrix. */
INLINE void fetch_part(const float *matrix, int part) {
    static const int lines[] = {0, 3, 6, 11, BIFOP_SIZE + 1};
    int start = lines[part] * BIFOP_SIZE;
    prefetch_for_later(matrix + start, lines[part + 1] * BIFOP_SIZE - start);
}

/* Correct the bags' `logits`, and return the loss. */
INLINE vec step_bifop(float *logits, const Set *set, const Samples *samples) {
    enum { SIZE = BIFOP_SIZE };
    static const float ones[SIZE] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    _Alignas(64) float middles[SIDES][SIZE], states[SIDES][SIZE], pulled[SIZE], errors[SET_LANES];
    float *far[SIDES], *near[SIDES], far_steps[SIDES], near_steps[SIDES];
    /* Which matrices learn is a coin toss, so they are listed, with no branch for each. */
    int far_learners[SIDES], near_learners[SIDES], far_count = 0, near_count = 0;
    int first = samples->width, last = first + 2 * SIZE;

    const float *cold[3 * SIDES];
    int cold_count = list_cold(cold, samples, set->later);
    for (int s = 0; s < set->live; s++) {
        int at = samples->places[set->first + s * set->stride];
        UNROLL for (int side = 0; side < 2; side++) {
            int c = 2 * s + side, way = 2 * side - 1;
            int inside = samples->tokens[at + way] != samples->boundary;
            float *const *links = samples->links.rows + at;
            float *beyond[2] = {samples->zeros, links[2 * way] + side * BIFOP_FLOATS};
            near[c] = links[way] + side * BIFOP_FLOATS;
            far[c] = beyond[inside];
            near_steps[c] = samples->links.steps[at + way];
            far_steps[c] = samples->far_steps[at + 2 * way];
            far_learners[far_count] = near_learners[near_count] = c;
            far_count += inside & (far_steps[c] > 0);
            near_count += near_steps[c] > 0;
        }
    }
    for (int c = 2 * set->live; c < SIDES; c++) far[c] = near[c] = samples->zeros;

    for (int c = 0; c < SIDES; c++) {
        fetch_part(cold[c], 0);
        UNROLL for (int j = 0; j < SIZE; j += NARROW)
            store_narrow(middles[c] + j, 1 + drift(far[c], j, SIZE));
    }
    for (int c = 0; c < SIDES; c++) {
        fetch_part(cold[c], 1);
        UNROLL for (int j = 0; j < SIZE; j += NARROW)
            store_narrow(states[c] + j,
                         load_narrow(middles[c] + j) - 1 + flow(near[c], middles[c], j, SIZE));
    }
    vec loss = score_set(errors, logits, set, states[0], 2 * SIZE, first, last);
    learn_set(states[0], 2 * SIZE, NULL, NULL, errors, set, samples->rates, first, last);

    for (int k = 0; k < far_count; k++) {
        int c = far_learners[k];
        fetch_part(cold[k], 2);
        pull(pulled, near[c], states[c], 1, SIZE);
        nudge(far[c], 0, NULL, far_steps[c], pulled, ones, 0, 0, NULL, NULL, SIZE);
    }
    for (int k = 0; k < near_count; k++) {
        int c = near_learners[k];
        fetch_part(cold[k], 3);
        nudge(near[c], 0, NULL, near_steps[c], states[c], middles[c], 0, 0, NULL, NULL, SIZE);
    }
    for (int k = far_count; k < cold_count; k++) fetch_part(cold[k], 2);
    for (int k = near_count; k < cold_count; k++) fetch_part(cold[k], 3);
    return loss;
}
