/* The passes that take a module to scheduled code. In order:
 *
 *   gk_bind                fills in what a job decides, finds the types, and optimizes
 *                          (with gk_defer_past_loops and gk_unroll, which take work out of loops)
 *   gk_extract_histograms  hands additions to bins over to a kernel that adds them up in tiles
 *   gk_partition           cuts the graph into stages that pass series to one another
 *                          (after gk_gate_ranks, which spares the ranks that nothing reads;
 *                          and with gk_remove_delays, which frees a stage to run its bars in parallel)
 *   gk_specialize          makes the parameters that pick buffers constants, and optimizes again
 *   gk_split               splits a stage into a prologue, a body that runs on every bar, and an epilogue
 *   gk_schedule            orders one of those parts, and finds the work that a branch can skip
 *
 * Several passes take `maxima`. For each check among the module's sinks, such as that of a window's length,
 * it holds the largest value in any lane. That is how they know how much history to keep. */
#pragma once

#include "compiler/ir/module.h"

/* Where each of a module's lookups lies in one array of entries. */
typedef struct {
    uint32_t first, count;
} gk_lookup;

typedef struct {
    const double *entries;
    const gk_lookup *at;
} gk_lookups;

/* A form of the native account: one bar of the prelude's account for some of its features, which
 * compiler/native/account.c compiles during the build. It keeps variable i in slot i + 1 of the routine that
 * runs it. */
typedef struct {
    uint32_t number;
    uint64_t orders;      /* those that it can fill, as in a module */
    uint64_t written;     /* a bit for each variable that it changes */
    uint32_t fixed, read; /* a bit for each option that has to have its default, and for each that it reads */
    bool has_costs;       /* it adds up the fees and the turnover */
    uint32_t variable_count;
    const char *const *variables;
    double cost;
} gk_account_form;

/* What gk_bind fills in. Without `inputs`, the graph only validates parameters: the data reads as NaN. */
typedef struct {
    bool f32, optimize;
    const gk_node *params, *options; /* a CONST or a CELL for each */
    const uint32_t *inputs;          /* the series that each input reads */
    const gk_node *sinks;            /* a STORE or a SAVE for each, or an END to leave it out */
    const uint32_t *maxima;
    gk_lookups lookups;
    const uint32_t *first_bin; /* of each of the bins; NULL to leave them out */
    /* The first `indexed` series hold several symbols or positions, and this cell says which is the
     * lane's. */
    uint32_t indexed, index_cell;
    const gk_account_form *account; /* NULL, or the form whose variables are pinned */
    bool keeps_books;               /* the graph is to have the account's own work */
    bool branches_alone;            /* see GK_BRANCHES_ALONE */
    double bars;                    /* of the longest symbol; 0 if that is not known */
    double unrolled;                /* the cost that loops may come to when they are written out */
} gk_bindings;

gk_graph *gk_bind(gk_task *task, const gk_module *module, const gk_bindings *bindings);

/* Binds only `count` of the module's sinks, which need no data. It saves them in the cells from
 * `first_cell` on. */
gk_graph *gk_bind_sinks(gk_task *task, const gk_module *module, const gk_node *params, gk_lookups lookups,
                        const uint32_t *sinks, size_t count, size_t first_cell);

gk_graph *gk_defer_past_loops(const gk_graph *graph);

/* Unrolls innermost loops while the budget lasts. Gives NULL if there is none to unroll. */
gk_graph *gk_unroll(const gk_graph *graph, double *budget);

/* Replaces CELL i by the constant values[i], for each axis i in the set `axes`. */
gk_graph *gk_specialize(gk_task *task, const gk_graph *graph, uint64_t axes, const double *values);

/* The layout of a series. On each bar it has a value for each distinct tuple of a subset of the axes. */
typedef struct {
    gk_type type;
    uint32_t subset;
    uint32_t halo;   /* how many bars back it is read */
    uint32_t planes; /* 1, plus the scratch copies that its window needs */
    uint32_t pitch;  /* values in a row; 0 if each tile decides that */
    bool in_array;   /* it has an ndarray's shape, and a lane finds its values by their offset */
} gk_shape;

/* A stage has a lane for each distinct tuple of its subset. */
typedef struct {
    gk_graph *graph; /* that of a window pass only saves the length */
    const uint32_t *maxima;
    const gk_account_form *account; /* NULL, or the native account that a last stage runs */
    uint32_t subset;
    bool is_window;
    gk_window_pass window_pass;
    uint64_t identity[2];  /* a hash of what it computes, by which another program can find it */
    uint32_t first_series; /* of those that it stores */
} gk_stage;

/* What the stages of a run have in common. The cells of each start alike: the axes, then the results, then
 * for each subset the number of the lane's tuple in it. The stage's own state follows. */
typedef struct {
    gk_arena *arena; /* holds the lists below */
    uint32_t params, results;
    const uint64_t *value_counts; /* at most how many values each axis has */
    double lanes, bars;
    double reusers;          /* at most how many lanes can use one computation of a shared value */
    double saturation_lanes; /* how many lanes fill the machine */
    double serial_lanes;     /* the fewest lanes that gain by waiting for a shared stage that carries state */
    double host_lanes;       /* such a stage is always worth sharing if it has at most this many lanes */
    bool fixes_pitches;      /* generated code has the pitches of shared series as constants */
    bool loads_next_bar;     /* generated code loads the next bar's values while it runs this bar */
    bool packs_bits;         /* the mode can read a shared truth as a bit */
    bool population;         /* many programs add their stages to this one plan */
    uint64_t hidden,
        lengths; /* there, the axes of the templates' numbers; and those of them that have few values */
    const uint32_t *maxima;           /* of the program at hand */
    uint32_t columns;                 /* the first series, which are the data */
    GK_LIST(gk_shape) series;         /* the columns, the outputs, then those between stages */
    GK_LIST(uint64_t) subsets;        /* sets of axes; starts with all of them, then none */
    GK_LIST(gk_stage) stages;         /* those before the last, in the order in which they run */
    GK_LIST(gk_histogram) histograms; /* which follow the last stage */
    uint32_t out_cell;                /* the axis that has the lane's offset in the outs of an ndarray */
    bool looks_ahead;                 /* at a computed series, so all the bars have to be in one time tile */
    bool streamed; /* launches start at any bar, and the columns hold only the bars of one launch */
    uint32_t rows; /* of lane memory, that are taken before gk_split gives out more */
} gk_plan;

enum { GK_ALL_PARAMS, GK_NO_PARAMS };

static inline uint32_t gk_tuple_cell(const gk_plan *plan, size_t subset)
{
    return plan->params + plan->results + (uint32_t)subset;
}

/* Stage i of the plan, or for i = stages.count a stand-in for the last stage, which has every lane. */
static inline gk_stage gk_stage_at(const gk_plan *plan, size_t i)
{
    return i < plan->stages.count ? plan->stages.at[i] : (gk_stage){.subset = GK_ALL_PARAMS};
}

/* At most how many distinct tuples a set of axes has. */
double gk_count_tuples(const gk_plan *plan, uint64_t axes);
gk_graph *gk_extract_histograms(gk_plan *plan, gk_graph *graph);

gk_graph *gk_gate_ranks(const gk_graph *graph);

/* Gives a shared stage's graph without state, if all its state only delays values by a bar. */
gk_graph *gk_remove_delays(gk_plan *plan, gk_graph *graph);

/* Whether gk_partition could find anything in the graph for the lines of a population to share. */
bool gk_may_share(const gk_graph *graph);

/* Adds to the plan the stages that the graph needs and that it lacks, and gives the graph's last stage. */
gk_graph *gk_partition(gk_plan *plan, const gk_module *module, gk_graph *graph);

/* Whether the node reads this bar of the data, which can be read at any other bar just as well. */
static inline bool gk_is_data(const gk_plan *plan, const gk_node *node)
{
    return (node->op == GK_OP_COLUMN || (node->op == GK_OP_LOAD && !node->arg[1])) &&
           node->index < plan->columns;
}

enum { GK_PROLOGUE, GK_BODY, GK_EPILOGUE, GK_PARTS };

/* The prologue and the epilogue run once. In the body, a PHI over the bars lives in cell `index`. */
typedef struct {
    gk_graph *part[GK_PARTS];
    uint32_t cells, rows; /* how many cells and rows of lane memory a lane needs */
} gk_parts;

gk_parts gk_split(const gk_plan *plan, const gk_graph *graph);

/* A KEEP, without type or operand, that can look `lookback` bars back. Its rows are added to *rows. */
gk_node gk_new_ring(gk_task *task, uint32_t *rows, uint32_t lookback);

/* What the KEEP `kept` stored `lag` bars ago. */
gk_value gk_recall(gk_graph *graph, gk_value kept, gk_value lag);

/* Guesses how likely a block of this cost is to run. The long ones are the rare ones: they fill an order, or
 * look for the worst path through a bar. */
static inline double gk_branch_odds(double cost)
{
    return fmin(0.5, 60 / cost);
}

typedef struct {
    enum {
        GK_DO,    /* computes v */
        GK_MOVE,  /* sets the PHI v to `from` */
        GK_BARS,  /* opens the loop over bars */
        GK_IF,    /* opens a block that is needed only where the truth of v is `holds` */
        GK_LOOP,  /* opens the LOOP v */
        GK_WHILE, /* leaves the loop unless v holds */
        GK_END    /* ends the block that action `from` opened */
    } kind;
    gk_value v, from;
    bool holds;
    float per_bar; /* an IF or a LOOP: a guess of how often its block runs */
} gk_action;

typedef struct {
    gk_graph *graph;
    GK_LIST(gk_action) actions;
    uint32_t *pinned; /* for each value, 0, or the slot in which the native account expects that PHI */
} gk_order;

gk_order gk_schedule(const gk_graph *graph);
