/* Dot products of one vector with many rows. */

static void dots(float *out, const float *vector, float *const *rows, int count, int size) {
    for (int k = 0; k < count; k++) {
        vec sum = {0};
        for (int j = 0; j < size; j += LANES) sum += load(vector + j) * load(rows[k] + j);
        out[k] = total(sum);
    }
}
