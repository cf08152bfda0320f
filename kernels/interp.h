/* The two GPU interpreters, as the host sees them.
 *
 * The team interpreter gives a warp one routine and each thread several lanes, so that the cost of decoding
 * an instruction is spread over hundreds of lanes. The solo interpreter gives each thread a routine of its
 * own. */
#ifndef GK_INTERP_H
#define GK_INTERP_H

#include "bytecode.h"

enum {
    GK_WARP = 32,
    GK_VECTOR = 16, /* bytes that a thread moves to or from shared memory at once */
    GK_HOT = 3,     /* slots that the team interpreter keeps in registers */
    GK_QUICK = 10,  /* the highest cost of an operation that has handlers of its own */
    GK_SOLO_BLOCK = 128
};

/* Where the team interpreter has a value. The accumulator holds the last result. A row has a value for each
 * of the warp's lanes, and a scalar one for each thread; both are in shared memory. */
enum { GK_IN_ROW, GK_IN_SCALAR, GK_IN_ACCUMULATOR, GK_IN_HOT, GK_PLACES = GK_IN_HOT + GK_HOT };

/* A word is a fetch, an operation and a store in one dispatch:
 *
 *     accumulator = `from`;  accumulator = handler(accumulator, the value at `b`);  `to` = accumulator
 *
 * `from` and `to` are 0 for none, 1 + i for hot slot i, or else a row's offset plus GK_FIRST_ROW. Offsets
 * count vectors. The first four fields are read in one load, a word ahead. */
typedef struct __attribute__((aligned(8))) {
    uint16_t handler, from;
    uint16_t b, to; /* b is an offset; the handler says which place it is in */
    uint16_t c;     /* likewise */
    uint32_t index; /* the immediate, or the word to jump to */
} gk_word;

enum { GK_FIRST_ROW = 1 + GK_HOT };

/* The first handlers come in runs, with one for each place of b. */
#define GK_H_PURE(op, backward)                                                                              \
    ((2 * (op) + (backward)) * GK_PLACES) /* op(accumulator, b) or op(b, accumulator) */
#define GK_H_SELECT(no) (GK_H_PURE(GK_OP_CONST, 0) + (no)*GK_PLACES) /* accumulator ? b : c */

enum {
    GK_H_LOAD_PAST = GK_H_SELECT(GK_PLACES),
    GK_H_LOAD = GK_H_LOAD_PAST + GK_PLACES,
    GK_H_STORE,
    GK_H_CELL,
    GK_H_SAVE,
    GK_H_COLUMN, /* across bars, where these two differ from one of a thread's values to the next */
    GK_H_BAR,
    GK_H_SCALAR_COLUMN, /* these four set the scalar at b */
    GK_H_SCALAR_NARROW_COLUMN,
    GK_H_SCALAR_BAR,
    GK_H_SCALAR_CONST,
    GK_H_NARROW, /* rounds the accumulator to f32 */
    GK_H_STEP,   /* instruction `index` by gk_step, a lane at a time */
    GK_H_SKIP_UNLESS_FALSE,
    GK_H_SKIP_UNLESS_TRUE,
    GK_H_JUMP,
    GK_H_NEXT,
    GK_H_END
};

typedef enum {
    GK_TEAM_LARGE, /* 4 vectors a thread: 16 lanes of f32 or 8 of f64 */
    GK_TEAM_SMALL, /* 1 vector */
    GK_SOLO,
    GK_SOLO_GLOBAL /* with its slots in global memory, for a routine of any size */
} gk_interpreter;

#define GK_TEAM_VECTORS(kind) ((kind) == GK_TEAM_LARGE ? 4 : 1)

/* A strip's `routine` is the place where that starts among the words, or for a solo interpreter the code. */
typedef struct {
    gk_interpreter kind;
    uint32_t narrow; /* slots are f32 */
    const gk_insn *code;
    const gk_word *words;
    uint32_t shared_bytes; /* of a block */
    uint32_t slots;        /* the most of any routine */
    void *spill;           /* [slot][thread], for GK_SOLO_GLOBAL */
    uint32_t spill_threads;
} gk_interp_launch;

#endif
