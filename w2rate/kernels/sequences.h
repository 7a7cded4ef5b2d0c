/* The kernels of sequences and events. Part of kernels.h. */

/* The tables have a row for each token, and rows of scan_width(size) floats. */
enum { BOUNDARY = 1, FIRST_WORD };       /* row 0 is any unknown token */
enum { KEEP_SUM, PUSH_SUM, TARGET_SUM, HABIT_SUM }; /* the columns of `sums` */
enum { BLOCK = 64, TILE_ROWS = 4 };

typedef struct {
    int size;
    float *chains;  /* keep, then push */
    float *targets; /* the bias is column `size` */
    float *sums;    /* AdaGrad's, in rows of ROW_FLOATS */
    float *repeat;  /* the bias of any token that the sequence has had lately, then its sum */
    float scale;    /* of a state, as targets see it */
    float tie;      /* a word's target is a vector of its own plus this much of its push */
    float keep_rate, push_rate, target_rate, repeat_rate;
} Scanner;

/* What a scan reads at one step: of one token, or of a basket and the time before it. */
typedef struct {
    const float *keep; /* the push is the next row */
    const float *mask; /* the push's dropout, or NULL */
} Step;

/* A user's own items. Each has ROW_FLOATS counts, which fade at different speeds. */
typedef struct {
    int count;
    int *items;
    float *counts;
} Own;

/* Up to BLOCK positions, and the pool that they share. Bit t of a mask is about position t. */
typedef struct {
    int count;
    const float *states;
    const float **masks; /* each state's dropout */
    float *gradients;    /* of the states, with room for BLOCK of them */
    const int *wanted;   /* the token that comes next */
    int *wanted_slots;   /* its place in the pool, or -1 */
    uint64_t scored, wanted_repeats;
    int slots;
    int *drawn;        /* distinct tokens */
    float *weights;    /* one over each one's chance of being drawn */
    uint64_t *repeats; /* where each would be a repeat */
    float grains;      /* in an error of 1: see softmax.h */
    float luck[BLOCK]; /* from 0 to 1: where each position's rounding starts */
    /* Scratch, with slots padded: BLOCK x width twice, slots x width, slots x BLOCK, the same in
     * bits, and for each slot a mask, a number, a pointer and a token. */
    float *contexts, *turned, *directions, *logits;
    uint32_t *slot_bits;
    uint64_t *position_bits;
    float *amounts, **rows;
    int *stepped;
} Block;

/* What one basket's softmax runs over. The arrays have room for `count`, padded. */
typedef struct {
    int count;
    int *items;
    float *weights; /* how many items each stands for */
    float *wanted;  /* its share of the basket */
    float *logits;
    int picked;    /* so many errors were not rounded to 0 */
    int *picks;    /* their places */
    float *errors; /* the ascent gradients of their logits */
} Candidates;

/* A network with one hidden layer, and a pass of `count` rows through it. `weights` is inputs x
 * hidden, then hidden x outputs, then the outputs' biases. `hidden` and `outputs` are padded. */
typedef struct {
    int inputs, hidden, outputs, count;
    float *weights;
    float *given, *answers; /* count x inputs, and count x outputs */
    const float **masks;    /* each row's dropout of the hidden layer */
    float *active, *back, *turned; /* scratch: count x hidden twice, and outputs x hidden */
} Pass;

/* One thread's Adam, over `count` weights, and its running mean of them. */
typedef struct {
    ptrdiff_t count;
    float *first, *second, *mean;
    float rate, shrink, share; /* `shrink` multiplies the weights; the mean moves by `share` */
} Adam;

/* Entry (i, k) of a matrix is at[i * down + k * across]. */
typedef struct {
    const float *at;
    ptrdiff_t down, across;
} Strided;

static inline int scan_width(int size) { return padded(size + 1); }

/* A number between 0 and 1, and far enough from both that no sum rounds it to either. */
static inline float luck(uint64_t bits) { return ((bits >> 52) + 0.5f) / 4096; }

typedef struct {
    /* out = left (height x depth) times right (depth x width). The width is padded, and the height
     * is rounded up to a multiple of TILE_ROWS, for which `left` and `out` must have room. */
    void (*multiply)(float *out, Strided left, const float *right, int height, int depth,
                     ptrdiff_t width);
    /* The step of each token. `masks` may be NULL. */
    void (*look_up)(const Scanner *model, Step *steps, const int *tokens,
                    const float *const *masks, int count);
    /* From the first of `states`, write the state after each step. */
    void (*scan)(float *states, const Step *steps, int count, int size);
    /* One step of the targets on a sampled softmax. Writes the ascent gradients of the states,
     * and returns the loss. */
    float (*learn_block)(const Scanner *model, const Block *block);
    /* To the gradient of the state after each step, add what it owes to the later steps. */
    void (*unscan)(float *gradients, const Step *steps, int count, int size);
    /* Step a token's keep and push, given the state before it and the gradient of that after. */
    void (*update)(const Scanner *model, int token, const float *gradient, const float *before,
                   const float *mask);
    /* Make a token's keep and push valid again after any change. */
    void (*project_chains)(float *keep, int size);
    /* out = exp(sharpness * (logits - the greatest of them)). Returns its sum. */
    double (*exponentiate)(float *out, const float *logits, float sharpness, ptrdiff_t count,
                           float *greatest);
    /* Step each token's target along its row of `directions`. */
    void (*step_targets)(const Scanner *model, const int *tokens, const float *directions,
                         int count);
    /* For each own item: features = log(1 + counts * fades), and its logit gains their dot product
     * with `shared` plus its row of `habits`. */
    void (*score_habits)(float *logits, float *features, const Own *own, const float *fades,
                         const float *shared, const float *habits);
    /* Write the candidates' logits, and meanwhile fetch the targets of `count` later ones. */
    void (*score_candidates)(const Scanner *model, Candidates *candidates, const float *context,
                             const int *later, int count);
    /* Replace positive numbers with their logarithms, to 1e-5. */
    void (*logarithms)(float *numbers, ptrdiff_t count);
    /* Returns the log of the softmax's denominator. With `grains`, it also picks the errors. */
    float (*soften)(Candidates *candidates, float grains, float luck);
    void (*answer)(const Pass *pass);
    /* With the gradient of the answers in their place, write that of the weights. It needs room
     * for TILE_ROWS more rows. */
    void (*propagate)(const Pass *pass, float *gradient);
    void (*step_adam)(float *weights, const float *gradient, const Adam *adam);
} SequenceKernels;
