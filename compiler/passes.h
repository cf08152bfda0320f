/* From a unit to code that a machine runs. In order:
 *
 *   gk_bind      fills in what a job fixes, finds the types, and optimizes
 *                (with gk_sink and gk_unroll, which take work out of loops)
 *   gk_gather    hands additions to bins over to a kernel that gathers them
 *   gk_share     cuts the graph into stages that pass series to one another
 *   gk_fix       (for lanes that pick buffers) makes parameters constants, and optimizes again
 *   gk_split     parts a stage into what runs before, on, and after the bars
 *   gk_schedule  orders a part, and finds the work that can be skipped
 *   gk_encode, gk_print_cuda
 *
 * `reach` gives, for each check among the unit's roots, its largest value in any lane. */
#ifndef GK_PASSES_H
#define GK_PASSES_H

#include "unit.h"

/* The program's tables, end to end: table i is entries first[i]..first[i + 1]-1. */
typedef struct {
    const double *entries;
    const uint32_t *first;
    uint32_t count; /* of entries */
} gk_tables;

/* Without `inputs`, the graph is for the survey, and has only its roots. */
typedef struct {
    bool f32, optimize;
    const double *settings;
    const gk_node *params;         /* a CONST or a CELL for each */
    const uint32_t *inputs;        /* a series for each */
    const gk_node *roots;          /* a STORE or a SAVE for each, or an END to leave it out */
    const uint32_t *setting_cells; /* as in gk_plan */
    const uint32_t *reach;
    gk_tables tables;
    const uint32_t *first_bin; /* of each of the bins; NULL to leave them out */
    uint32_t arrays, place;    /* the first series are arrays, in which this cell has the lane's place */
    double unrolled;           /* the cost that loops may come to when written out */
} gk_bindings;

gk_graph *gk_bind(gk_task *task, const gk_unit *unit, const gk_bindings *bindings);

gk_graph *gk_sink(const gk_graph *graph);

/* Unrolls innermost loops while the budget lasts. Gives NULL if there is none to unroll. */
gk_graph *gk_unroll(const gk_graph *graph, double *budget);

/* Cell i becomes values[i] for each bit i of `cells`. */
gk_graph *gk_fix(gk_task *task, const gk_graph *graph, uint64_t cells, const double *values);

/* A series holds a value per bar for each setting of a space: each distinct combination of some parameters.
 */
typedef struct {
    gk_type type;
    uint32_t space;
    uint32_t lead;   /* how many bars back it is read */
    uint32_t planes; /* 1, and its window's scratch */
    uint32_t pitch;  /* 0 if each tile has its own */
    bool in_array;   /* its values are found by their offsets */
} gk_shape;

/* Its lanes are the settings of its space. */
typedef struct {
    gk_graph *graph; /* of a window: saves the length */
    uint32_t space;
    bool is_window;
    gk_sweep sweep;
} gk_stage;

/* The cells of every stage start alike: the parameters that vary (the last is the place, in an array), the
 * results, then for each space the lane's setting in it. */
typedef struct {
    uint32_t params, results;
    const uint64_t *value_counts; /* of each parameter */
    double lanes, bars;
    double crowd; /* how many lanes fill the machine */
    bool fixes_pitches;
    const uint32_t *reach;
    uint32_t columns;         /* the first series, which are the data */
    GK_LIST(gk_shape) series; /* starts with the columns and the outs */
    GK_LIST(uint64_t) spaces; /* as sets of parameters; starts with all of them, then none */
    GK_LIST(gk_stage) stages; /* in the order in which they run; the last has the job's lanes and outputs */
    GK_LIST(gk_gathering) gatherings; /* which follow the last stage */
    uint32_t out_cell;                /* among the results: the lane's offset in the outs of an array */
    bool looks_ahead; /* at a computed series, so that the bars cannot be cut into stretches */

    /* A stream runs from any bar, and its columns start there. Some settings become known only on the way. */
    bool streamed;
    uint32_t rows;                            /* of lane memory, that are already taken */
    uint32_t setting_cells[GK_SETTING_COUNT]; /* 0 for a constant */
} gk_plan;

enum { GK_EVERY_LANE, GK_ONE_SETTING };

static inline uint32_t gk_setting_cell(const gk_plan *plan, size_t space)
{
    return plan->params + plan->results + (uint32_t)space;
}

/* At most how many settings a set of parameters has. */
double gk_count_settings(const gk_plan *plan, uint64_t params);
gk_graph *gk_gather(gk_plan *plan, gk_graph *graph);

/* Gives the site of a PAST that looks ahead at what it feeds itself, or -1 once the stages are made. */
int64_t gk_share(gk_plan *plan, gk_graph *graph);

/* Whether the node reads this bar of the data, which can then be read at any other. */
static inline bool gk_is_data(const gk_plan *plan, const gk_node *node)
{
    return (node->op == GK_OP_COLUMN || (node->op == GK_OP_LOAD && !node->arg[1])) &&
           node->index < plan->columns;
}

enum { GK_SETUP, GK_STEP, GK_FINISH, GK_PARTS };

/* Setup and finish run once. In the step, a PHI over bars lives in cell `index`. */
typedef struct {
    gk_graph *part[GK_PARTS];
    uint32_t cells, rows; /* of cells, and of lane memory */
} gk_parts;

gk_parts gk_split(const gk_plan *plan, const gk_graph *graph);

/* A KEEP, without type or operand, that can look `reach` bars back. Its rows are added to *rows. */
gk_node gk_new_ring(gk_task *task, uint32_t *rows, uint32_t reach);

/* What the KEEP `kept` stored `lag` bars ago. */
gk_value gk_recall(gk_graph *graph, gk_value kept, gk_value lag);

typedef struct {
    enum {
        GK_DO,    /* computes v */
        GK_MOVE,  /* sets the PHI v to `from` */
        GK_BARS,  /* opens the loop over bars */
        GK_IF,    /* opens what is needed only where the truth of v is `holds` */
        GK_LOOP,  /* opens the LOOP v */
        GK_WHILE, /* leaves the loop unless v holds */
        GK_END    /* ends what action `from` opened */
    } kind;
    gk_value v, from;
    bool holds;
} gk_action;

typedef struct {
    gk_graph *graph;
    GK_LIST(gk_action) actions;
} gk_order;

gk_order gk_schedule(const gk_graph *graph);

typedef struct {
    const gk_insn *code;
    uint32_t count, slots;
    bool narrow;    /* f32 slots will do */
    bool parallel;  /* its bars can run in any order */
    bool idle;      /* it does nothing */
    bool last_only; /* it only leaves results, for which the last bar is enough */
    double cost;    /* of a bar of a lane, in additions */
    const char *cuda;
} gk_routine;

/* Whether only the next instruction reads what this one gives. */
static inline bool gk_is_fleeting(gk_insn insn)
{
    return !insn.dst || ((gk_ops[insn.op].flags & GK_LOGIC) && insn.shift);
}

gk_routine gk_encode(const gk_order *order, const uint32_t *reach);

bool gk_has_op(const gk_routine *routine, gk_op op);

/* Fails unless a machine can run the routine within these bounds without checks of its own. */
void gk_verify(gk_task *task, const gk_routine *routine, size_t cells, size_t rows, size_t series);
void gk_print_bytecode(gk_task *task, gk_text *out, const gk_routine *routine);

/* The body of a function of (frame, lane, bar, end, stride), which is also C11. */
const char *gk_print_cuda(const gk_plan *plan, const gk_order *order, const gk_routine *routine);

enum { GK_JIT_BLOCK = 128, GK_FEW_LANES = 32 /* too few to fill a warp, or a row of the CPU */ };

/* A whole file, with the kernel gk_kernel: a strip with routine i runs routines[i]. */
const char *gk_print_module(gk_task *task, const gk_routine *routines, size_t count);

#endif
