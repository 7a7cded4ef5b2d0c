/* GloVe's weighted least squares, by AdaGrad. */

/* 1 / sqrt(x) for x >= 1, to a relative 5e-6: halve the exponent, then take two Newton steps. */
INLINE vec inverse_root(vec x) {
    vec root = (vec)(0x5F3759DF - ((ivec)x >> 1)), half = 0.5f * x;
    root *= 1.5f - half * root * root;
    return root * (1.5f - half * root * root);
}

/* As in Stanford's program, the sums are of squared steps, and lag one step behind. */
INLINE void descend(float *row, float *squares, vec value, vec step) {
    vec sum = load(squares);
    store(row, value - step * inverse_root(sum));
    store(squares, sum + step * step);
}

static float fit_pair(float *word, float *context, const float *rates, float goal, float weight,
                      int width) {
    vec dot = {0};
    for (int j = 0; j < width; j += LANES) dot += load(word + j) * load(context + j);
    float error = total(dot) - goal, slope = weight * error;
    for (int j = 0; j < width; j += LANES) {
        vec left = load(word + j), right = load(context + j);
        descend(word + j, word + width + j, left, slope * (load(rates + j) * right));
        descend(context + j, context + width + j, right, slope * (load(rates + width + j) * left));
    }
    return 0.5f * slope * error;
}
