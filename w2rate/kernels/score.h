/* Logistic regression of target rows on a context: negative sampling and hierarchical softmax. */

enum { GROUP_LANES = (GROUP + LANES - 1) / LANES * LANES };

/* A core can await only so many cache lines, and stalls at a prefetch past them. So the rows that
 * later samples need are asked for in two halves, with arithmetic between. */
INLINE void prefetch_half(const Columns *columns, int half) {
    Rows *soon = columns->soon;
    for (int k = half; k < soon->count; k += 2) prefetch_for_later(soon->rows[k], columns->width);
    if (half) soon->count = 0;
}

INLINE void prefetch_line(const float *row, int j) {
    if (LANES == ROW_FLOATS || j % ROW_FLOATS == 0) prefetch_for_later(row + j, 1);
}

/* exp(x) for x <= 0, to a relative 4e-6, as 2^n times a Taylor series for the fraction. */
INLINE vec exp_negative(vec x) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: adding it leaves round(t) in the low bits */
    vec t = larger(x * 1.44269504f, splat(-100));
    vec shifted = t + rounder;
    vec f = t - (shifted - rounder), f2 = f * f;
    vec series = (1 + f * 0.69314718f) + f2 * ((0.24022651f + f * 0.05550411f) +
                                               f2 * (0.00961813f + f * 0.00133336f));
    return series * (vec)(((uvec)shifted + 127) << 23);
}

/* log(1 + x) for x in [0, 1], to 1e-5: a least-squares polynomial, which needs no division. */
INLINE vec log_one_plus(vec x) {
    vec x2 = x * x;
    return x * ((0.99999171f - x * 0.49936987f) + x2 * ((0.32527817f - x * 0.21025110f) +
                                                      x2 * (0.10145365f - x * 0.02396132f)));
}

/* For margins m = sign * z: returns the loss -log sigmoid(m) and sets miss = sigmoid(-m).
 * No score is cut off, and a NaN reaches the loss, which is how divergence is seen. */
INLINE vec logistic(vec margin, vec *miss) {
    vec magnitude = (vec)((ivec)margin & 0x7FFFFFFF);
    vec odds = exp_negative(-magnitude);
    ivec right = margin > splat(0);
    *miss = (vec)((right & (ivec)odds) | (~right & (ivec)splat(1))) / (1 + odds);
    return log_one_plus(odds) + 0.5f * (magnitude - margin);
}

INLINE vec score_group(const Rows *outputs, const float *signs, const Columns *columns, int start,
                       int count) {
    float *const *rows = outputs->rows + start;
    const float *steps = outputs->steps + start, *context = columns->context;
    const float *origin = columns->origin, *rates = columns->rates, *from[GROUP];
    int first = columns->first, last = columns->last;
    float *logits = columns->logits + start, *gradient = columns->gradient;
    float *to[GROUP], errors[GROUP_LANES], moves[GROUP_LANES];
    vec dots[GROUP_LANES] = {0}, loss = {0};

    UNROLL for (int k = 0; k < count; k++) {
        from[k] = rows[k];
        to[k] = steps[k] > 0 ? rows[k] : columns->sink;
    }
    /* A pass over whole rows fetches three later ones as it goes, a line for each that it reads. */
    Rows *soon = columns->soon;
    const float *later[3];
    int whole = first == 0 && last == columns->width;
    UNROLL for (int k = 0; k < 3; k++)
        later[k] = whole && soon->count ? soon->rows[--soon->count] : context;

    for (int j = first; j < last; j += LANES) {
        prefetch_line(later[0], j);
        vec centred = load(context + j) + load(origin + j);
        UNROLL for (int k = 0; k < count; k++) dots[k] += centred * load(from[k] + j);
    }
    UNROLL for (int k = 0; k < count; k += LANES) {
        vec miss, sign = load(signs + start + k), logit = totals(dots + k);
        if (start + k == 0) prefetch_half(columns, 0);
        if (first) logit += load(logits + k);
        else store(logits + k, logit);
        loss += logistic(sign * logit, &miss) * first_lanes(count - k);
        store(errors + k, sign * miss);
        store(moves + k, sign * miss * load(steps + k));
    }
    for (int j = first; j < last; j += LANES) {
        prefetch_line(later[1], j);
        prefetch_line(later[2], j);
        vec change = (load(context + j) + load(origin + j)) * load(rates + j);
        vec sum = start ? load(gradient + j) : splat(0);
        UNROLL for (int k = 0; k < count; k++) {
            vec row = load(from[k] + j);
            sum += errors[k] * row;
            store(to[k] + j, row + moves[k] * change);
        }
        store(gradient + j, sum);
    }
    return loss;
}

static float score(const Rows *outputs, const float *signs, const Columns *columns) {
    vec loss = {0};
#define SCORE(n) score_group(outputs, signs, columns, k, n)
    for (int k = 0; k < outputs->count; k += GROUP) {
        switch (outputs->count - k) {
        case 1: loss += SCORE(1); break;
        case 2: loss += SCORE(2); break;
        case 3: loss += SCORE(3); break;
        case 4: loss += SCORE(4); break;
        case 5: loss += SCORE(5); break;
        default: loss += SCORE(GROUP);
        }
    }
#undef SCORE
    prefetch_half(columns, 1);
    return total(loss);
}
