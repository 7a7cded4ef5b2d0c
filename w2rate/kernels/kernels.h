/* The arithmetic of training, as a table of functions with one copy per instruction set.
 *
 * Every row is padded with zeros to a multiple of ROW_FLOATS, so no kernel has a scalar tail.
 * Threads update shared rows without locks (Hogwild). That race is deliberate: a lost update is
 * a little more gradient noise, and no index or pointer is ever read from a shared row.
 */
#ifndef W2RATE_KERNELS_H
#define W2RATE_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum { ROW_FLOATS = 16 };

/* A walk is an array of records, each of RECORD_ROWS padded rows. Record k describes the first k
 * words and begins with their composition. The first two rows of record 0 hold the start state.
 * Learning uses the record after the last as scratch. */
enum { RECORD_ROWS = 3 };

/* A target and the usual five negatives share one pass over the context and one sigmoid. */
enum { GROUP = 6 };
enum { BIFOP_SIZE = 16 }; /* the default's */

/* Rows of a table, each with the step that this use of it takes. */
typedef struct {
    float **rows;
    float *steps;
    int count;
} Rows;

/* The columns of a target row that one stage of scoring covers. */
typedef struct {
    int first, last;
    float *context, *gradient;
    float *logits;       /* each row's score: written if first is 0, and otherwise added to */
    const float *origin; /* added to the context: centres the states, and holds the bias's 1 */
    const float *rates;  /* each column's learning rate */
    float *sink;         /* takes the writes of rows whose step is 0 */
    Rows *soon;          /* rows of later samples, to fetch while this one is scored */
    int width;           /* of a whole row */
} Columns;

/* The additive part of a model. */
typedef struct {
    int size, learns;
    const float *mask; /* 1 for each of its columns, and 0 for the padding */
    float centring;    /* this much of a gradient's sum is taken from each entry */
    const float *ones; /* as many as a bag has words, or a word has n-grams */
} Bag;

/* How a sequence of matrices becomes a vector. words/compositions.py has the rest of each. */
typedef struct {
    const char *name;
    void (*compose)(float *out, float *walk, float *const *matrices, int count, int size);
    /* Step each matrix along the gradient of the walk's result; a step of 0 writes nothing. */
    void (*learn)(const float *gradient, float *walk, float *const *matrices, const float *steps,
                  int count, int size);
    /* Make a matrix valid again after any change. NULL if all matrices are valid. */
    void (*project)(float *matrix, int size);
} Composition;

/* Sequences and events. Their tables have a row for each token, and rows of scan_width(size) floats. */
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
    /* Scratch of BLOCK x width twice, slots x width and slots x BLOCK, with slots padded. */
    float *contexts, *turned, *pool, *logits;
} Block;

/* Entry (i, k) of a matrix is at[i * down + k * across]. */
typedef struct {
    const float *at;
    ptrdiff_t down, across;
} Strided;

/* What the rows of a quantised table have in common: see files/quantised.py. */
typedef struct {
    int bits, squares;
    ptrdiff_t stored, run_count;
    const int32_t *runs; /* each run of stored columns: its start in a row, in the codes; length */
    const float *centres, *steps;
} Coding;

typedef struct {
    const char *name;
    /* out = the sum of weights[k] * rows[k] */
    void (*gather)(float *out, float *const *rows, const float *weights, int count, int size);
    /* rows[k] += steps[k] * change */
    void (*scatter)(float *const *rows, const float *steps, int count, const float *change,
                    int size);
    /* Step each of a bag's words along the gradient of their sum. */
    void (*spread)(const Rows *words, float *gradient, const Bag *bag);
    /* One logistic regression step of each row on the context, with labels `signs` (+1 or -1).
     * Writes the ascent gradient of the context and returns the loss. The signs, steps and
     * logits must have room for ROW_FLOATS entries past the last row. */
    float (*score)(const Rows *outputs, const float *signs, const Columns *columns);
    /* gather, score and spread in one, on columns that start at 0. It leaves the logits, but not
     * always the context or the gradient. */
    float (*step_bag)(const Rows *words, const Rows *outputs, const float *signs,
                      const Columns *columns, const Bag *bag);
    /* compose, score and learn in one, for `words` around a target: two on each side, of size
     * BIFOP_SIZE, with GROUP outputs. */
    float (*step_bifop)(const Rows *words, float *const walks[2], const Rows *outputs,
                        const float *signs, const Columns *columns);
    /* Over a walk, with x a state less `start`: sums[0] = the sum of x after each word, and
     * sums[1] = that of x before it times its target, whose total is also added to fits[k]. */
    void (*tally)(float *sums, float *fits, const float *walk, const float *start,
                  float *const *targets, int count, int size);
    const Composition *compositions; /* ends with one that has no name */
    /* One AdaGrad step on weight / 2 * (word . context - goal)^2, which it returns. Each row is
     * followed by its sums of squares. `rates` is a row for the word, then one for the context. */
    float (*fit_pair)(float *word, float *context, const float *rates, float goal, float weight,
                      int width);
    /* out[k] = vector . rows[k] */
    void (*dots)(float *out, const float *vector, float *const *rows, int count, int size);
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
    /* Step each token's target along errors[k] * context, and write the context's gradient. */
    void (*step_targets)(const Scanner *model, float *gradient, const float *context,
                         const int *tokens, const float *errors, int count);
    /* For each own item: features = log(1 + counts * fades), and its logit gains their dot product
     * with `shared` plus its row of `habits`. */
    void (*score_habits)(float *logits, float *features, const Own *own, const float *fades,
                         const float *shared, const float *habits);
    /* Step the own items' rows of `habits`, and write the gradient of the shared row. */
    void (*learn_habits)(const Scanner *model, float *habits, float *gradient, const Own *own,
                         const float *features, const float *errors, float rate);
    /* Replace positive numbers with their logarithms, to 1e-5. */
    void (*logarithms)(float *numbers, ptrdiff_t count);
    /* Write the stored columns of a quantised row. `scratch` has a byte for each, and 7 more. */
    void (*widen)(float *out, const Coding *coding, const uint8_t *codes, float scale,
                  uint8_t *scratch);
} Kernels;

/* The kernels that this CPU can run, slowest first; NULL past the last. */
const Kernels *supported_kernels(int index);

/* Subnormals are very slow on x86, and decaying states produce them. Both calls affect only the
 * calling thread. */
unsigned flush_subnormals(void);
void restore_subnormals(unsigned saved);

static inline int padded(int size) { return (size + ROW_FLOATS - 1) / ROW_FLOATS * ROW_FLOATS; }
static inline int scan_width(int size) { return padded(size + 1); }

/* A word's step when its pace is `own`: see Pace in recipes.py. Compilers turn the plain form
 * into a branch, which no predictor can learn. */
static inline float paced(float own, float least, float luck) {
    union { float number; int bits; } step = {own > least ? own : least};
    step.bits &= -(own > luck * least);
    return step.number;
}

static inline void prefetch_item(const void *item) {
    __builtin_prefetch(item);
    __asm__ volatile(""); /* or GCC deletes callers that only prefetch, as having no effect */
}

static inline void prefetch_row(const float *row, ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < size; i += ROW_FLOATS) prefetch_item(row + i);
}

/* For a later sample. It stops at the second cache, which can await more lines than the first. */
static inline void prefetch_for_later(const float *row, ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < size; i += ROW_FLOATS) __builtin_prefetch(row + i, 0, 2);
    __asm__ volatile("");
}

#endif
