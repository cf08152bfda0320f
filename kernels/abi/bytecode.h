/* The instructions and launch arguments that are given to the CPU, a GPU interpreter or generated code. */
#pragma once

#include "kernels/abi/base.h"

typedef enum {
#define GK_PURE(id, ...) GK_OP_##id,
#define GK_WINDOW(id, ...) GK_OP_##id,
#define GK_OTHER(id, ...) GK_OP_##id,
#include "kernels/abi/ops.def"
    GK_OP_COUNT
} gk_op;

/* The flags of an operation in ops.def. */
enum {
    GK_COMMUTES = 1 << 0,  /* a and b can be swapped */
    GK_LOGIC = 1 << 1,     /* gives 1 or 0 */
    GK_VARIES = 1 << 2,    /* changes from bar to bar, even if its operands do not */
    GK_UNIFORM = 1 << 3,   /* the same in every lane */
    GK_STATE = 1 << 4,     /* has to run on every bar, in order */
    GK_EFFECT = 1 << 5,    /* gives no value */
    GK_CONTROL = 1 << 6,   /* only steers the interpreter */
    GK_GRAPH = 1 << 7,     /* exists only in the compiler's graph */
    GK_NO_INDEX = 1 << 8,  /* a GK_OTHER that has no `index` */
    GK_COMMON = 1 << 9,    /* the thread interpreter computes all of these, rather than branch to one */
    GK_BRANCHES = 1 << 10, /* short, but its GPU code has a branch */
    GK_BULKY = 1 << 11     /* too long to inline in a GPU interpreter */
};

#define gk_is_across(op) ((op) >= GK_OP_XSUM && (op) <= GK_OP_XAT)

/* An f32 operation rounds its operands to f32 first. Only a series can have bits: row r of it is a 32-bit
 * word for each value, whose bit k is the truth on the bar `first` + 32 r + k. */
typedef enum { GK_TYPE_F64, GK_TYPE_F32, GK_TYPE_BITS } gk_type;

/* byte: 0    1      2     4   6   8   10         12
 *       op   type   dst   a   b   c   modifier   index
 *                                 number (8 bytes, in a CONST)
 *
 * dst, a, b and c are slots, the bytecode's registers. A value that only the next instruction reads goes in
 * slot 0, which an interpreter need not write to memory. A value that is only tested, never computed with, is
 * a truth. Truths never use slot 0, so they are marked with `single_use` instead. */
typedef struct {
    uint8_t op, type;
    uint16_t dst, a, b;
    union {
        struct {
            uint16_t c;
            union {
                uint16_t modifier;     /* whichever of the following the operation has */
                uint16_t single_use;   /* a truth: 1 if only the next instruction reads it */
                uint16_t wanted_truth; /* SKIP: what follows is run if a has this truth in any lane */
                uint16_t in_when;      /* a window: 1 if it stands in a `when` block */
                uint16_t variables;    /* ACCOUNT: its variables are in this many slots, from 1 on */
                uint16_t ring_bits;    /* KEEP and RECALL: the ring has 2^ring_bits rows */
            };
            uint32_t index;
        };
        double number;
    };
} gk_insn;

enum { GK_MOST_AHEAD = 4000 }; /* how many bars ahead a load can read */

enum { GK_NO_SLOT = 0xffff, GK_MAX_SLOTS = GK_NO_SLOT };

/* A row for each of the bars first..end-1. A row has `pitch` values: one for each lane or parameter tuple. */
typedef struct {
    void *values;
    int32_t first, end;
    uint32_t pitch, type;
} gk_series;

/* Neighbouring lanes that run the same routine together. */
typedef struct {
    uint32_t first, count, routine;
} gk_lane_range;

/* How a kernel reports to the host. Both fields start with every bit set, and only go down. A FAIL reports
 * bar << 32 | its index, and a bin that overflows reports GK_OVERFLOW | its offset in `wholes`. */
typedef struct {
    uint64_t fault;      /* the lowest report, which is the earliest FAIL if there is one */
    uint64_t only_whole; /* 0 once a bin has been given a fraction */
} gk_fault_status;

enum { GK_ORIGINS = 48, GK_PRICES = 4, GK_MOST_OPTIONS = 20 };

/* What the native account reads, other than its variables. */
typedef struct {
    gk_series prices[GK_PRICES];      /* the open, high, low and close */
    const double *origins[GK_PRICES]; /* their bar 0; the first is NULL unless all lanes read the same f64 */
    int32_t tuple_cell; /* has the lane's place in a row of prices; -1 if all lanes read the same */
    double options[GK_MOST_OPTIONS];
} gk_account_args;

/* For a routine with operations across symbols; see kernels/ops/across.h. A lane range then has whole
 * teams. */
typedef struct {
    uint32_t size;   /* of a team; 0 for any other routine */
    uint32_t blocks; /* on a GPU, block i takes the work items i, i + blocks and so on */
    double *memory;  /* has so many doubles for each block */
    uint64_t doubles;
} gk_teams;

#define GK_OVERFLOW ((uint64_t)1 << 63)

/* A launch runs bars begin..end-1, cut into chunks of `chunk` bars. A work item is one lane range over one
 * chunk: item i has range i % range_count and chunk i / range_count. A routine with state gets one chunk. */
typedef struct {
    double *cells, *memory; /* the lanes' state, and their rings and windows; both are [row][lane] */
    const gk_series *series;
    const gk_lane_range *ranges;
    uint32_t pitch, range_count, items;
    int32_t begin, end, chunk;
    uint32_t across_bars;      /* threads take neighbouring bars rather than lanes, as there are few lanes */
    const double *entries_f64; /* of all the lookups, end to end */
    const float *entries_f32;
    uint64_t *wholes, *fractions; /* of the bins, both [lane][bin_pitch]; see bins.h */
    uint64_t bin_pitch;
    gk_fault_status *status;
    /* For each of the first series, the address that its bar 0 would have. A GPU holds these in its constant
     * memory, so generated code needs no registers for them. */
    uint64_t origins[GK_ORIGINS];
    gk_account_args account;
    gk_teams teams;
} gk_launch_args;

/* Computes a window for all the bars of a launch at once. `input` and `output` are the numbers of series. A
 * lane finds its window's length in `length_cell`, and its position in a row of input[i] in input_cell[i]. */
typedef struct {
    uint32_t op, type, lanes, longest;
    uint32_t input[2], input_cell[2], length_cell;
    uint32_t output;
    int64_t plane; /* the distance, in values, from the output to each of its scratch copies */
} gk_window_pass;

/* On each bar, a histogram adds a run: `weight` goes to `count` bins, first, first + step and so on. */
enum { GK_RUN_FIRST, GK_RUN_STEP, GK_RUN_COUNT, GK_RUN_WEIGHT, GK_RUN_FIELDS };

typedef struct {
    uint32_t series[GK_RUN_FIELDS]; /* the series that has each field, plus 1; 0 if `number` has it */
    double number[GK_RUN_FIELDS];
    uint32_t first_bin, bins, lanes;
    uint32_t clears; /* the bins are uninitialized, and each tile overwrites its own; needs `words` = 1 */
    uint32_t width, words; /* the bins in a tile (see histogram.h), and the 32-bit words of each: 1 or 4 */
} gk_histogram;

/* The top-k filter passes those of `count` lanes from `first` in which sign * (cell `key`) >= least, or all
 * of them if `least` is NaN. It copies out `cells` cells of each, from `first_cell` on. */
typedef struct {
    uint32_t first, count, key;
    uint32_t first_cell, cells;
    double sign, least;
} gk_top_filter;
