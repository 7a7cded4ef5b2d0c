/* The forward mode's softmax: sampled in training, and whole for queries.
 *
 * A block of positions shares one pool of tokens, so scoring is a matrix product. Logits are laid
 * out as (slot of the pool, position): a lane is a position, and no sum runs across lanes. A slot
 * stands for `weights[slot]` tokens, which makes the weighted sum of exp(logit) an unbiased
 * estimate of the sum over all tokens but the wanted one.
 *
 * Most errors are tiny, yet each would cost as much as a large one. So a softmax's errors are
 * rounded to whole grains: their running sum, from a random start, is rounded down. That keeps the
 * expectation of each and the sum of all, and leaves at most `grains` tokens to step down. It adds
 * under 1 / grains to the variance that the wanted token, itself one draw, gives the gradient.
 */

enum { GROUPS = BLOCK / LANES }; /* of lanes, in a block */

/* `value` in the lanes whose bit is set, and 0 in the rest. */
INLINE vec in_lanes(uint64_t bits, vec value) {
    ivec powers;
    UNROLL for (int k = 0; k < LANES; k++) powers[k] = 1 << k;
    return (vec)(((powers & (int)bits) != 0) & (ivec)value);
}

INLINE float *target_of(const Scanner *model, ptrdiff_t token) {
    return model->targets + scan_width(model->size) * token;
}

INLINE void prefetch_target(const Scanner *model, ptrdiff_t token) {
    prefetch_for_later(target_of(model, token), scan_width(model->size));
    prefetch_for_later(model->sums + ROW_FLOATS * token, 1);
}

/* Make the contexts, both ways up. */
INLINE void make_contexts(const Scanner *model, const Block *block) {
    int size = model->size;
    ptrdiff_t width = scan_width(size);
    for (int t = 0; t < block->count; t++) {
        const float *state = block->states + t * width, *mask = block->masks[t];
        float *context = block->contexts + t * width;
        if (t < 2 * TILE_ROWS) prefetch_target(model, block->drawn[t]);
        for (int j = 0; j < width; j += LANES)
            store(context + j, model->scale * load(mask + j) * load(state + j));
        context[size] = 1;
    }
    for (int j = 0; j < size; j++)
        UNROLL for (int t = 0; t < BLOCK; t++)
            block->turned[j * BLOCK + t] = block->contexts[t * width + j];
}

/* The logits of TILE_ROWS slots, at `vectors` groups of positions from the group `first`. */
INLINE void score_tile(const Scanner *model, const Block *block, vec *tops, int slot, int first,
                       int vectors) {
    const float *rows[TILE_ROWS], *turned = block->turned + first * LANES;
    vec sums[TILE_ROWS][TILE_VECTORS], repeat = splat(model->repeat[0]);
    UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        rows[i] = target_of(model, block->drawn[slot + i]);
        UNROLL for (int j = 0; j < vectors; j++)
            sums[i][j] = rows[i][model->size] +
                         in_lanes(block->repeats[slot + i] >> (first + j) * LANES, repeat);
    }
    for (int k = 0; k < model->size; k++, turned += BLOCK)
        UNROLL for (int i = 0; i < TILE_ROWS; i++)
            UNROLL for (int j = 0; j < vectors; j++)
                sums[i][j] += rows[i][k] * load(turned + j * LANES);
    UNROLL for (int i = 0; i < TILE_ROWS; i++)
        UNROLL for (int j = 0; j < vectors; j++) {
            store(block->logits + (slot + i) * BLOCK + (first + j) * LANES, sums[i][j]);
            if (slot + i < block->slots) tops[first + j] = larger(tops[first + j], sums[i][j]);
        }
}

/* Score the pool, and each wanted token into `own`. `tops` gets each position's greatest logit. */
INLINE void score_block(const Scanner *model, const Block *block, float *own, vec *tops) {
    enum { WHOLE = GROUPS / TILE_VECTORS * TILE_VECTORS };
    ptrdiff_t width = scan_width(model->size);
    for (int g = 0; g < GROUPS; g++) tops[g] = splat(-1e30f);
    for (int slot = 0; slot < block->slots; slot += TILE_ROWS) {
        for (int k = slot + 2 * TILE_ROWS; k < slot + 3 * TILE_ROWS && k < block->slots; k++)
            prefetch_target(model, block->drawn[k]);
        int t = slot / TILE_ROWS;
        if (t < block->count) prefetch_target(model, block->wanted[t]);
        for (int g = 0; g < WHOLE; g += TILE_VECTORS)
            score_tile(model, block, tops, slot, g, TILE_VECTORS);
        if (GROUPS % TILE_VECTORS) score_tile(model, block, tops, slot, WHOLE, GROUPS - WHOLE);
    }
    for (int t = 0; t < block->count; t++) {
        const float *row = target_of(model, block->wanted[t]);
        const float *context = block->contexts + t * width;
        vec dot = {0};
        for (int j = 0; j < width; j += LANES) dot += load(context + j) * load(row + j);
        own[t] = total(dot) + (block->wanted_repeats >> t & 1) * model->repeat[0];
        /* A wanted token that is also in the pool counts once. */
        if (block->wanted_slots[t] >= 0) block->logits[block->wanted_slots[t] * BLOCK + t] = -1e30f;
    }
}

/* For LANES positions from `first`, turn the pool's logits into their errors, mark those that are
 * not 0, and turn the wanted tokens' (`own`) into theirs. Returns the loss. */
INLINE float soften_lanes(const Block *block, float *own, int first, vec top) {
    float *logits = block->logits + first;
    vec wanted = load(own + first), sum = {0};
    top = larger(top, wanted);
    for (int k = 0; k < block->slots; k++) {
        sum += block->weights[k] * exp_negative(load(logits + k * BLOCK) - top);
        store(logits + k * BLOCK, sum);
    }
    sum += exp_negative(wanted - top);
    vec scored = in_lanes(block->scored >> first, splat(1)), luck = load(block->luck + first);
    vec factor = block->grains * scored / sum, grain = splat(1 / block->grains);
    ivec level = {0};
    for (int start = 0; start < block->slots; start += 32) {
        uvec bits = {0}, bit = bits + 1;
        for (int k = start; k < start + 32 && k < block->slots; k++, bit += bit) {
            ivec next = __builtin_convertvector(luck + factor * load(logits + k * BLOCK), ivec);
            store(logits + k * BLOCK, grain * __builtin_convertvector(level - next, vec));
            bits |= (uvec)(level != next) & bit;
            level = next;
        }
        __builtin_memcpy(block->slot_bits + start / 32 * BLOCK + first, &bits, sizeof bits);
    }
    store(own + first, grain * __builtin_convertvector(level, vec));
    float loss = 0;
    for (int t = 0; t < LANES; t++)
        if (scored[t]) loss += __builtin_logf(sum[t]) + top[t] - wanted[t];
    return loss;
}

/* Write a state's gradient, and mark its position in its slots. Returns the repeat bias's. */
INLINE float gradient_of_state(const Scanner *model, const Block *block, int t, float miss) {
    ptrdiff_t width = scan_width(model->size);
    float *gradient = block->gradients + t * width;
    float of_repeat = (block->wanted_repeats >> t & 1) * miss;
    int count = 1;
    block->rows[0] = target_of(model, block->wanted[t]);
    block->amounts[0] = miss;
    for (int start = 0; start < block->slots; start += 64) {
        const uint32_t *halves = block->slot_bits + start / 32 * BLOCK + t;
        for (uint64_t bits = halves[0] | (uint64_t)halves[BLOCK] << 32; bits; bits &= bits - 1) {
            int k = start + __builtin_ctzll(bits);
            float error = block->logits[k * BLOCK + t];
            block->rows[count] = target_of(model, block->drawn[k]);
            block->amounts[count++] = error;
            block->position_bits[k] |= (uint64_t)1 << t;
            of_repeat += (int)(block->repeats[k] >> t & 1) * error;
        }
    }
    gather(gradient, block->rows, block->amounts, count, width);
    for (int j = 0; j < width; j += LANES)
        store(gradient + j, model->scale * load(block->masks[t] + j) * load(gradient + j));
    gradient[model->size] = 0; /* the bias faces a constant */
    return of_repeat;
}

/* Write the direction of each slot that has an error, and return how many have. */
INLINE int direct_slots(const Scanner *model, const Block *block) {
    ptrdiff_t width = scan_width(model->size);
    int stepped = 0;
    for (int k = 0; k < block->slots; k++) {
        int count = 0;
        for (uint64_t bits = block->position_bits[k]; bits; bits &= bits - 1) {
            int t = __builtin_ctzll(bits);
            block->rows[count] = block->contexts + t * width;
            block->amounts[count++] = block->logits[k * BLOCK + t];
        }
        if (!count) continue;
        block->position_bits[k] = 0;
        gather(block->directions + stepped * width, block->rows, block->amounts, count, width);
        block->stepped[stepped++] = block->drawn[k];
    }
    return stepped;
}

/* Step a target along amount * direction. It is stored with its share of the push added, so that
 * scoring reads one row; whatever moves the push must then move the target too. */
INLINE void step_target(const Scanner *model, ptrdiff_t token, const float *direction,
                        float amount) {
    int size = model->size;
    ptrdiff_t width = scan_width(size);
    float *row = model->targets + token * width, *sums = model->sums + token * ROW_FLOATS;
    float *keep = model->chains + 2 * width * token, *push = keep + width;
    float tie = token >= FIRST_WORD ? model->tie : 0;
    vec squares = {0};
    for (int j = 0; j < width; j += LANES) squares += load(direction + j) * load(direction + j);
    squares *= amount * amount;
    float step = amount * adagrad(sums + TARGET_SUM, squares, model->target_rate, size);
    for (int j = 0; j < width; j += LANES)
        store(row + j, load(row + j) + step * load(direction + j));
    if (!tie) return;
    step = amount * tie * adagrad(sums + PUSH_SUM, tie * tie * squares, model->push_rate, size);
    for (int j = 0; j < size; j += LANES) {
        vec old = load(push + j), change = step * load(direction + j) * first_lanes(size - j);
        vec pushed = clipped(old + change, load(keep + j));
        store(push + j, pushed);
        store(row + j, load(row + j) + tie * (pushed - old));
    }
}

static void step_targets(const Scanner *model, const int *tokens, const float *directions,
                         int count) {
    ptrdiff_t width = scan_width(model->size);
    for (int k = 0; k < count; k++) {
        if (k + 3 < count) {
            ptrdiff_t later = tokens[k + 3];
            prefetch_row(target_of(model, later), width);
            prefetch_item(model->sums + ROW_FLOATS * later);
            if (model->tie) prefetch_row(model->chains + 2 * width * later, 2 * width);
        }
        step_target(model, tokens[k], directions + k * width, 1);
    }
}

static float learn_block(const Scanner *model, const Block *block) {
    ptrdiff_t width = scan_width(model->size);
    float own[BLOCK] = {0}, loss = 0, of_repeat = 0;
    vec tops[GROUPS];
    make_contexts(model, block);
    score_block(model, block, own, tops);
    for (int t = 0; t < block->count; t += LANES)
        loss += soften_lanes(block, own, t, tops[t / LANES]);
    for (int t = 0; t < block->count; t++) {
        of_repeat += gradient_of_state(model, block, t, own[t]);
        int slot = block->wanted_slots[t];
        if (slot < 0 || !own[t]) continue;
        /* So that its row takes a single step. */
        block->logits[slot * BLOCK + t] = own[t];
        block->position_bits[slot] |= (uint64_t)1 << t;
        own[t] = 0;
    }
    step_targets(model, block->stepped, block->directions, direct_slots(model, block));
    for (int t = 0; t < block->count; t++)
        if (own[t]) step_target(model, block->wanted[t], block->contexts + t * width, own[t]);
    model->repeat[1] += of_repeat * of_repeat;
    model->repeat[0] += model->repeat_rate * of_repeat / __builtin_sqrtf(model->repeat[1]);
    return loss;
}

static double exponentiate(float *out, const float *logits, float sharpness, ptrdiff_t count,
                           float *greatest) {
    enum { RUN = 1024 }; /* float32 sums of more terms than this would drift */
    vec tops = splat(-1e30f);
    for (ptrdiff_t j = 0; j < count; j += LANES) tops = larger(tops, load(logits + j));
    float top = tops[0];
    for (int k = 1; k < LANES; k++) top = tops[k] > top ? tops[k] : top;
    double sum = 0;
    for (ptrdiff_t start = 0; start < count; start += RUN) {
        vec sums = {0};
        for (ptrdiff_t j = start; j < count && j < start + RUN; j += LANES) {
            vec term = exp_negative(sharpness * (load(logits + j) - top));
            store(out + j, term);
            sums += term;
        }
        sum += total(sums);
    }
    *greatest = top;
    return sum;
}
