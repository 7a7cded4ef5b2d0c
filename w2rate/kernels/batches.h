/* A chunk's samples, as the hot loop lists them for batch.h. Part of kernels.h. */

/* A batch is trained in sets, whose samples share their negatives. Of S sets, set n has samples n,
 * n + S and so on, which are far enough apart to have different contexts. */
enum { NEGATIVES = GROUP - 1, SET = NEGATIVES, BATCH = 8 * SET };

/* All places are among the kept words. */
typedef struct {
    int first, count;                /* the samples */
    int starts[BATCH], stops[BATCH]; /* each one's window, whose other words are its bag */
    int start, stop;                 /* all the windows */
    int is_damped;
    float dampings[BATCH]; /* what each sample's steps are multiplied by, on the bag's columns */
} Batch;

/* A list that goes by kept word has room for this many entries past the last sample, as the
 * kernel looks ahead. The first SET outputs there are rows that it may read. */
enum { LIST_SLACK = 4 * BATCH };
enum { BIFOP_SIZE = 16 };

typedef struct {
    Bag bag;
    Rows words, targets, negatives; /* by kept word; a set's negatives are side by side */
    int width;       /* of a context */
    float *contexts; /* BATCH of them, and one that stays zero */
    int reach;       /* of the widest window */
    /* Two rings of rows, each with a power of two that is over 2 * reach + 1. */
    float *sums, *differences;
    int ring;
    const float *origin, *rates; /* as in Columns */
    float *sink;
    float *zeros; /* a row, or a matrix that does nothing */

    /* If `places` is not NULL, the default's chains correct the bag's scores, from the columns
     * after its own: two words on each side, of BIFOP_SIZE states. */
    const int32_t *places; /* of each kept word among the tokens */
    const int32_t *tokens; /* all the words, with a boundary token between sentences */
    int boundary;
    Rows links;             /* by token, with the step of a word that is next to its target */
    const float *far_steps; /* and of a word beyond that */
} Samples;
