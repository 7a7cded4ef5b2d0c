/* The whole step of the default's chains, away from a sentence's edges. With every count fixed
 * it is straight-line code, in which the CPU overlaps one chain's waits with the other's work. */

static float step_bifop(const Rows *words, float *const walks[2], const Rows *outputs,
                        const float *signs, const Columns *columns) {
    enum { SIZE = BIFOP_SIZE, BACKWARD = (SIZE + 1) * SIZE };
    float *const *rows = words->rows;
    float *const matrices[2][2] = {{rows[0], rows[1]}, {rows[4] + BACKWARD, rows[3] + BACKWARD}};
    const float steps[2][2] = {{words->steps[0], words->steps[1]},
                               {words->steps[4], words->steps[3]}};
    float *walk[2] = {walks[0], walks[1]};
    Rows none = {0};
    Columns own = *columns;
    own.last = own.first + 2 * SIZE;
    own.soon = &none;

    UNROLL for (int side = 0; side < 2; side++)
        walk_forward(fop_step, own.context + own.first + side * SIZE, walk[side], matrices[side], 2,
                     SIZE);
    vec loss = score_group(outputs, signs, &own, 0, GROUP);
    UNROLL for (int side = 0; side < 2; side++)
        fop_learn(own.gradient + own.first + side * SIZE, walk[side], matrices[side], steps[side],
                  2, SIZE);
    return total(loss);
}
