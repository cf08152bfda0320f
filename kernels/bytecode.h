/* What the host hands to a machine, be it the CPU, an interpreter kernel or generated code. */
#ifndef GK_BYTECODE_H
#define GK_BYTECODE_H

#include "base.h"

typedef enum {
#define GK_PURE(id, ...) GK_OP_##id,
#define GK_WINDOW(id, ...) GK_OP_##id,
#define GK_OTHER(id, ...) GK_OP_##id,
#include "ops.def"
    GK_OP_COUNT
} gk_op;

enum {
    GK_COMMUTES = 1 << 0,
    GK_LOGIC = 1 << 1,   /* gives 1 or 0 */
    GK_VARIES = 1 << 2,  /* from bar to bar, whatever its operands */
    GK_UNIFORM = 1 << 3, /* the same in every lane */
    GK_STATE = 1 << 4,   /* has to run on every bar, in order */
    GK_EFFECT = 1 << 5,  /* gives no value */
    GK_CONTROL = 1 << 6,
    GK_GRAPH = 1 << 7
};

/* An f32 operation rounds its operands first. */
typedef enum { GK_WIDE, GK_NARROW } gk_type;

/* byte: 0    1      2    4        10      12
 *       op   type   dst  a  b  c  shift   index
 *                              8
 *                              number           (CONST alone)
 *
 * Operands are slots. Slot 0 holds only what the next instruction alone reads, so a machine can keep it in
 * registers. Truths have slots of their own, and there a `shift` of 1 says the same. */
typedef struct {
    uint8_t op, type;
    uint16_t dst, a, b;
    union {
        struct {
            uint16_t c, shift;
            uint32_t index;
        };
        double number;
    };
} gk_insn;

enum { GK_MOST_AHEAD = 4000 }; /* bars that a load can look forward */

enum { GK_NO_SLOT = 0xffff, GK_MAX_SLOTS = GK_NO_SLOT };

/* Rows of `pitch` values, for bars first..end-1. */
typedef struct {
    void *values;
    int32_t first, end;
    uint32_t pitch, type;
} gk_series;

/* Neighbouring lanes that run the same routine together. */
typedef struct {
    uint32_t first, count, routine;
} gk_strip;

/* What the lanes tell the host. Both start with every bit set. */
typedef struct {
    uint64_t fault; /* the least of: a bar << 32 | a FAIL's index; GK_OVERFLOW | a bin among all the lanes' */
    uint64_t only_whole; /* 0 once a bin has been given a fraction */
} gk_report;

#define GK_OVERFLOW ((uint64_t)1 << 63)

/* One launch. Its units of work are the strips, each cut into chunks of bars: unit u is strip
 * u % strip_count and chunk u / strip_count. Routines that carry state get one chunk. */
typedef struct {
    double *cells, *memory; /* both [row][pitch], so that neighbouring lanes touch neighbouring words */
    const gk_series *series;
    const gk_strip *strips;
    uint32_t pitch, strip_count, units;
    int32_t begin, end, chunk;
    uint32_t across_bars; /* neighbouring threads take neighbouring bars; a strip is one lane, or in generated
                             code a few */
    const double *wide_entries; /* of all the tables, end to end */
    const float *narrow_entries;
    uint64_t *wholes, *fractions; /* of the bins, both [lane][bin_pitch]; see bins.h */
    uint64_t bin_pitch;
    gk_report *report;
} gk_frame;

/* A window over whole series, computed for every lane of a frame. Operands are named by cells. */
typedef struct {
    uint32_t op, type, lanes, longest;
    uint32_t input[2], input_cell[2], length_cell;
    uint32_t output;
    int64_t plane; /* the output is followed by scratch copies of itself, this many values apart */
} gk_sweep;

/* Adds a run to some bins on each bar: `weight` to the bins first, first + step and so on, `count` times.
 * Each of the four is the lane's value of a series, or a number. */
enum { GK_RUN_FIRST, GK_RUN_STEP, GK_RUN_COUNT, GK_RUN_WEIGHT, GK_RUN_FIELDS };

typedef struct {
    uint32_t series[GK_RUN_FIELDS]; /* plus 1 */
    double number[GK_RUN_FIELDS];
    uint32_t first_bin, bins, lanes;
    uint32_t
        clears; /* the bins hold nothing yet, so each tile, of 1 word, takes all the bars and sets its own */
    uint32_t width, words; /* the bins of a tile, and the 32-bit words that each has there: 1 or 4 */
} gk_gathering;

/* Asks for the lanes of a range in which sign * (cell `key`) is not below `least`; for all if that is NaN. */
typedef struct {
    uint32_t first, count, key;
    uint32_t first_cell, cells;
    double sign, least;
} gk_sieve;

#endif
