/* The GPU's interpreters, as the host sees them.
 *
 * The warp interpreter runs one routine on a whole warp, with several lanes in each thread, so that hundreds
 * of lanes share the cost of decoding an instruction. The strategy interpreter runs a routine that has a
 * native account, with one lane in each thread. The instructions of these two are words, which warp_words.c
 * and strategy_words.c make from bytecode. The thread interpreter runs bytecode, and each of its threads can
 * have a different routine. */
#pragma once

#include "kernels/abi/bytecode.h"

enum {
    GK_WARP = 32,
    GK_VECTOR = 16, /* bytes that a thread moves to or from shared memory at once */
    GK_GRAIN = 4,   /* offsets in shared memory are in units of this many bytes */
    GK_SPARE = 128, /* bytes at offset 0 that take writes which nobody needs */
    GK_THREAD_BLOCK = 128
};

/* Where the warp interpreter keeps a value. A, P and Q are registers: the accumulator, and two for the
 * busiest slots. A row and a scalar are in shared memory. A row has a value for each lane of the warp, and a
 * scalar has one value for all of them. */
typedef enum { GK_IN_A, GK_IN_P, GK_IN_Q, GK_IN_ROW, GK_IN_SCALAR, GK_OPERAND_KINDS } gk_operand_kind;

/* An action is what a handler does: an operation of ops.def, or one of these, which handlers.def explains. */
enum {
    GK_OP_NUMBER = GK_OP_COUNT,
    GK_OP_TO_F32,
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
#include "kernels/interp/handlers.def"
    GK_H_END,
    /* Unless the cases of a switch reach both ends of its type, nvcc adds a range check to every dispatch. */
    GK_H_JUMP = 0xff
};

/* One instruction of the warp interpreter. Its handler implies the kinds of its operands, so `a`, `b` and
 * `mask` are only the offsets of those that are in shared memory.
 *
 * - A link names another word: its handler in the low byte, and above that its byte offset in the routine.
 *   Having the handler in the link lets the jump to it overlap with the load of its word.
 * - A mask has a bit for each of a thread's values. With GK_INVERTED set in its offset, it reads as negated.
 * - A feed refreshes the scalar at its `a` on every bar, with the value of series `index` rounded to the type
 *   `b`, or with the bar's number if `b` is GK_FEED_BAR.
 *
 * A routine starts with a header word, whose `a` counts the feeds that follow it and whose `next` links to
 * the first real instruction. */
typedef struct __attribute__((aligned(16))) {
    uint16_t a, b;
    uint16_t mask;
    uint16_t to;    /* the row in which to store the accumulator afterwards, or 0 */
    uint32_t next;  /* the link to the next word */
    uint32_t index; /* the immediate, or the link that a jump takes */
} gk_word;

enum { GK_INVERTED = 1, GK_IS_SCALAR = 1, GK_FEED_BAR = 2, GK_MOST_FEEDS = GK_WARP };

/* One instruction of the strategy interpreter. Its operands are rows, and each lane also has a register of 32
 * truths. The word's condition is met where the truths that it cares about are as it wants.
 *
 * A word that COMPUTES gives a * b + c. With the constant rows, that also adds, subtracts and copies, and
 * since the row of a depends on the condition, it also chooses. Either the product or the sum is always
 * exact, so the result has the same bits as the plain operation.
 *
 * A word that COMPARES sets a truth in the cases that its GK_IF_ flags name, and clears it in the others. It
 * may then test its condition, and jump to the word that has its number.
 *
 * The number of a word that IS_SLOW is an operation. That is a short pure one, with GK_OP_COUNT added if it
 * is in f32; or a LOAD of the series `want`; or END, which runs instruction `want` of the bytecode.
 *
 * A word that STOPS ends the words before the bars, those of a bar, or those after the bars. */
typedef struct __attribute__((aligned(16))) {
    uint32_t rows; /* a byte each: a where the condition is met, a elsewhere, b and the result */
    uint32_t does; /* a byte for the row of c or the truth to set, then the flags, and then the number */
    uint32_t care, want;
} gk_strategy_word;

enum { GK_BYTE_A, GK_BYTE_OTHER_A, GK_BYTE_B, GK_BYTE_RESULT };

enum {
    GK_COMPUTES = 1 << 8,
    GK_COMPARES = 1 << 9,
    GK_IF_LESS = 1 << 10,
    GK_IF_EQUAL = 1 << 11,
    GK_IF_GREATER = 1 << 12,
    GK_IF_MET = 1 << 13,
    GK_JUMPS_IF_MET = 1 << 14,
    GK_JUMPS_UNLESS_MET = 1 << 15,
    GK_IS_SLOW = 1 << 16,
    GK_STOPS = 1 << 17,
    GK_WORD_NUMBER = 18 /* the bit at which the number starts */
};

enum { GK_ROW_OF_0, GK_ROW_OF_1, GK_ROW_OF_MINUS_0, GK_ROW_OF_MINUS_1, GK_ROW_OF_BAR, GK_FIRST_VARIABLE_ROW };
#define GK_CONSTANT_OF_ROW(row) ((row) < GK_ROW_OF_MINUS_0 ? (double)(row) : -(double)((row) % 2))

/* A routine's first word. The words that follow name the series that each bar starts by reading: first those
 * of bits, which become the first truths, and then the feeds, each of which goes to the row `care`. In both,
 * `want` is the series, and `rows` the row that has the lane's tuple. */
typedef struct {
    uint32_t form; /* of the account */
    uint32_t bits, bits_row, feeds;
} gk_strategy_header;

enum { GK_MOST_BITS = 12, GK_STRATEGY_FEEDS = 4 };

typedef enum {
    GK_WARP_LARGE, /* 4 vectors a thread: 16 lanes of f32 or 8 of f64 */
    GK_WARP_SMALL, /* 2 vectors */
    GK_WARP_TINY,  /* 1 vector */
    /* 1 vector, and no P or Q. Only this kind has gk_execute, and so can run any instruction. Its atomic
     * operations make the assembler treat every dispatch as divergent, which would slow the other kinds. */
    GK_WARP_GENERAL,
    /* The later forms of the account need more registers, so these have its first form, its first three, and
     * all of them. */
    GK_STRATEGY_LIGHT,
    GK_STRATEGY_MEDIUM,
    GK_STRATEGY_FULL,
    GK_THREAD_SHARED, /* slots in shared memory */
    GK_THREAD_GLOBAL, /* slots in global memory: for very large routines, and those with bins or faults */
    GK_THREAD_TEAMS   /* for routines with operations across symbols; see team.cuh */
} gk_interpreter;

#define GK_WARP_VECTORS(kind) ((kind) == GK_WARP_LARGE ? 4 : (kind) == GK_WARP_SMALL ? 2 : 1)

#define GK_STRATEGY_FORMS(kind)                                                                              \
    ((kind) == GK_STRATEGY_LIGHT    ? 1U                                                                     \
     : (kind) == GK_STRATEGY_MEDIUM ? 3U                                                                     \
     : (kind) == GK_STRATEGY_FULL   ? ~0U                                                                    \
                                    : 0U)
#define GK_MOST_REGISTERS(kind)                                                                              \
    ((kind) >= GK_THREAD_SHARED                           ? 64                                               \
     : (kind) == GK_STRATEGY_LIGHT                        ? 80                                               \
     : (kind) == GK_WARP_LARGE || GK_STRATEGY_FORMS(kind) ? 128                                              \
                                                          : 96)

/* A lane range's `routine` is an index into the words, or into `code` for the thread interpreter. */
typedef struct {
    gk_interpreter kind;
    uint32_t is_f32; /* slots are f32 */
    const gk_insn *code;
    const gk_word *words;
    const gk_strategy_word *strategy_words;
    uint32_t shared_bytes; /* of a block */
    uint32_t slots;        /* the most of any routine */
    void *spill;           /* [slot][thread], for GK_THREAD_GLOBAL */
    uint32_t spill_threads;
} gk_interp_launch;
