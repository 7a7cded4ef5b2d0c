/* Training a network with one hidden layer. */

static void answer(const Pass *pass) {
    ptrdiff_t hidden = pass->hidden, outputs = pass->outputs;
    const float *second = pass->weights + pass->inputs * hidden;
    const float *biases = second + hidden * outputs;
    multiply(pass->active, (Strided){pass->given, pass->inputs, 1}, pass->weights, pass->count,
             pass->inputs, hidden);
    for (int k = 0; k < pass->count; k++)
        for (int j = 0; j < hidden; j += LANES) {
            float *at = pass->active + k * hidden + j;
            store(at, larger(load(at), splat(0)) * load(pass->masks[k] + j));
        }
    multiply(pass->answers, (Strided){pass->active, hidden, 1}, second, pass->count, hidden,
             outputs);
    for (int k = 0; k < pass->count; k++)
        for (int j = 0; j < outputs; j += LANES) {
            float *at = pass->answers + k * outputs + j;
            store(at, load(at) + load(biases + j));
        }
}

static void propagate(const Pass *pass, float *gradient) {
    ptrdiff_t hidden = pass->hidden, outputs = pass->outputs, first = pass->inputs * hidden;
    for (int j = 0; j < outputs; j++)
        for (int k = 0; k < hidden; k++)
            pass->turned[j * hidden + k] = pass->weights[first + k * outputs + j];
    multiply(pass->back, (Strided){pass->answers, outputs, 1}, pass->turned, pass->count, outputs,
             hidden);
    for (int k = 0; k < pass->count; k++)
        for (int j = 0; j < hidden; j += LANES) {
            float *at = pass->back + k * hidden + j;
            ivec is_active = load(pass->active + k * hidden + j) > splat(0);
            store(at, (vec)(is_active & (ivec)load(at)) * load(pass->masks[k] + j));
        }
    multiply(gradient, (Strided){pass->given, 1, pass->inputs}, pass->back, pass->inputs,
             pass->count, hidden);
    multiply(gradient + first, (Strided){pass->active, 1, hidden}, pass->answers, hidden,
             pass->count, outputs);
    for (int j = 0; j < outputs; j += LANES) {
        vec sum = {0};
        for (int k = 0; k < pass->count; k++) sum += load(pass->answers + k * outputs + j);
        store(gradient + first + hidden * outputs + j, sum);
    }
}

static void step_adam(float *weights, const float *gradient, const Adam *adam) {
    for (ptrdiff_t j = 0; j < adam->count; j += LANES) {
        vec slope = load(gradient + j), mean = load(adam->mean + j);
        vec first = 0.9f * load(adam->first + j) + 0.1f * slope;
        vec second = 0.99f * load(adam->second + j) + 0.01f * slope * slope;
        vec step = adam->rate * first * inverse_root(second + 1e-8f);
        vec weight = adam->shrink * load(weights + j) - step;
        store(adam->first + j, first);
        store(adam->second + j, second);
        store(weights + j, weight);
        store(adam->mean + j, mean + adam->share * (weight - mean));
    }
}
