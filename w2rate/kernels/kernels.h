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

static inline int padded(int size) { return (size + ROW_FLOATS - 1) / ROW_FLOATS * ROW_FLOATS; }

#include "coding.h"
#include "queries.h"
#include "sequences.h"

/* A walk is an array of records, each of RECORD_ROWS padded rows. Record k describes the first k
 * words and begins with their composition. The first two rows of record 0 hold the start state.
 * Learning uses the record after the last as scratch. */
enum { RECORD_ROWS = 3 };

/* A target and the usual five negatives share one pass over the context and one sigmoid. */
enum { GROUP = 6 };
/* The commonest words' matrices stay in cache, and prefetching them only takes time. */
enum { CACHED_WORDS = 64 };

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

#include "batches.h"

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
    /* One step on a batch, which also fetches the rows of the next. Returns the loss. */
    float (*step_batch)(const Batch *batch, const Samples *samples);
    /* Over a walk, with x a state less `start`: sums[0] = the sum of x after each word, and
     * sums[1] = that of x before it times its target, whose total is also added to fits[k]. */
    void (*tally)(float *sums, float *fits, const float *walk, const float *start,
                  float *const *targets, int count, int size);
    const Composition *compositions; /* ends with one that has no name */
    /* One AdaGrad step on weight / 2 * (word . context - goal)^2, which it returns. Each row is
     * followed by its sums of squares. `rates` is a row for the word, then one for the context. */
    float (*fit_pair)(float *word, float *context, const float *rates, float goal, float weight,
                      int width);
    const SequenceKernels *sequences;
    const QueryKernels *queries;
    const CodingKernels *coding;
} Kernels;

/* The kernels that this CPU can run, slowest first; NULL past the last. */
const Kernels *supported_kernels(int index);

/* Subnormals are very slow on x86, and decaying states produce them. Both calls affect only the
 * calling thread. */
unsigned flush_subnormals(void);
void restore_subnormals(unsigned saved);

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
