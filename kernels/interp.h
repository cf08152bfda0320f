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
    GK_GRAIN = 4,   /* bytes that an offset in shared memory counts */
    GK_SPARE = 128, /* bytes at offset 0, which anything may write */
    GK_SOLO_BLOCK = 128
};

/* Where the team interpreter has a value. The first three are registers: the accumulator, and two for the
 * busiest slots. In shared memory, a row has a value for each of the warp's lanes, and a scalar one for all.
 */
typedef enum { GK_IN_A, GK_IN_P, GK_IN_Q, GK_IN_ROW, GK_IN_SCALAR, GK_PLACES } gk_where;

/* What a handler does: an operation, or one of these. handlers.def explains them. */
enum {
    GK_OP_NUMBER = GK_OP_COUNT,
    GK_OP_NARROW,
    GK_OP_FEED,
    GK_OP_INDEX,
    GK_OP_GATHER,
    GK_OP_LOAD_PAST,
    GK_OP_SCATTER,
    GK_OP_STEP,
    GK_ACTIONS
};

#define GK_HANDLER_NAME(action, d, a, b) GK_H_##action##_##d##_##a##_##b

enum {
#define GK_HANDLER(action, d, a, b) GK_HANDLER_NAME(action, d, a, b),
#include "handlers.def"
    GK_H_END,
    /* nvcc checks the range of a switch, on every word, unless its cases reach both ends of the type. */
    GK_H_JUMP = 0xff
};

/* The operands of a handler, which knows their places; these are offsets, for those in shared memory. A link
 * has a word's handler in its low byte, and above that the word's place in the routine, in bytes. So the jump
 * to a handler and the load of its word overlap.
 *
 * A mask is a truth for each of a thread's values, a bit each. GK_INVERTED in its offset reads the opposite.
 *
 * A routine's first word only links to the next, and the `a` words after it are feeds. A feed keeps the
 * scalar at its `a` equal to this bar's value of series `index`, rounded to the type `b`; or with GK_FEED_BAR
 * for that, to the bar's number. */
typedef struct __attribute__((aligned(16))) {
    uint16_t a, b;
    uint16_t mask;
    uint16_t to;    /* a row that then gets the accumulator, or 0 */
    uint32_t next;  /* a link */
    uint32_t index; /* the immediate, or the link that a jump takes */
} gk_word;

enum { GK_INVERTED = 1, GK_IS_SCALAR = 1, GK_FEED_BAR = 2, GK_MOST_FEEDS = GK_WARP };

typedef enum {
    GK_TEAM_LARGE, /* 4 vectors a thread: 16 lanes of f32 or 8 of f64 */
    GK_TEAM_SMALL, /* 2 */
    GK_TEAM_TINY,  /* 1 */
    /* 1, and no P or Q. It alone has gk_step, whose atomic operations make the assembler take all dispatch
     * for divergent, and so slow it. */
    GK_TEAM_GENERAL,
    GK_SOLO,
    GK_SOLO_GLOBAL /* with its slots in global memory, for a routine of any size, or with bins or faults */
} gk_interpreter;

#define GK_TEAM_VECTORS(kind) ((kind) == GK_TEAM_LARGE ? 4 : (kind) == GK_TEAM_SMALL ? 2 : 1)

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
