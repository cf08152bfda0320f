/* The planner runs the compiler's passes for a batch: consecutive lanes whose symbols have the same columns,
 * and which can therefore share code. Most runs are one batch. */
#pragma once

#include "compiler/passes/saved_series.h"
#include "runtime/plan/templates.h"

/* A stage, compiled. The last stage can have many variants: one for each line of a population, or for each
 * choice of buffers that the parameters make. */
typedef struct {
    gk_routine part[GK_PARTS];
    uint32_t cells, rows;
    uint32_t lookback; /* of a last stage: how many bars of history its program reads */
    bool f64_results;  /* some result is f64 */
} gk_variant;

enum { GK_MAX_AXES = GK_MAX_PARAMS + GK_OPTION_COUNT };
enum { GK_BY_SYMBOL = GK_NO_PARAMS + 1 /* the subset of the columns, where symbols run side by side */ };

typedef struct {
    gk_lanes *lanes;
    uint64_t first, end;
    gk_mode mode;
    gk_saved_state *saved; /* of a stream, to be filled in; else NULL */

    const gk_symbol *symbol; /* the first */
    size_t symbols;          /* how many runs of lanes on one symbol there are */
    int32_t bars;            /* of the longest */
    bool side_by_side;       /* a tile may hold several symbols; or else each has tiles of its own */
    bool equal_lengths;      /* and those have to have the same bars */

    /* After the grid's axes come those that the batch needs of these. An option is one if it is a CELL. */
    uint32_t index_axis; /* the lane's offset in an ndarray, or its symbol's number in the tile */
    gk_node options[GK_OPTION_COUNT];
    uint64_t value_counts[GK_MAX_AXES];

    uint32_t *first_bin; /* of each of the bins among a lane's, and then their end */
    gk_plan plan;
    gk_graph *graph;     /* of a single program, after gk_bind */
    gk_stage last_stage; /* and after gk_partition */
    uint64_t group_by;   /* the axes for whose tuples the last stage is specialized, tile by tile */
    gk_variant *stages;  /* for each of the plan's, then the last; in a population, its average */

    GK_LIST(uint32_t) lines; /* of a population: those that the batch's lanes run */
    gk_templates templates;
    uint32_t hidden_axis; /* the first of the templates' */
    gk_variant *variants;
    size_t variant_count;
    uint32_t *variant_of_line;
    const char **errors; /* for each line: NULL, or why its results are NaN */
} gk_batch;

/* The batch that starts at lane `first`, and goes no further than `end`. */
gk_batch gk_next_batch(gk_lanes *lanes, uint64_t first, uint64_t end);

/* Compiles it, or does so again if that mode needs other code. */
void gk_plan_batch(gk_batch *batch, gk_mode mode);

static inline const gk_variant *gk_last_stage(const gk_batch *batch)
{
    return &batch->stages[batch->plan.stages.count];
}

/* Compiles the last stage for one tuple of the axes in `group_by`, into `keep`. */
gk_variant gk_specialize_stage(gk_task *task, gk_arena *keep, const gk_batch *batch, const double *axes);

/* Keeps one of each set of equal variants, with the longest first, and updates *count. Gives each one's new
 * index. */
uint32_t *gk_merge_variants(gk_task *task, gk_variant *variants, size_t *count);

/* The text of --emit `stage`. */
const char *gk_print_stage(const gk_batch *batch, const char *stage);

/* The steps that take a validated program to a variant. The second puts its code in `keep`. */
gk_stage gk_bind_program(gk_task *task, const gk_batch *batch, const gk_plan *plan, const gk_grid *grid);
gk_variant gk_compile_stage(gk_arena *keep, const gk_batch *batch, const gk_plan *plan, gk_stage stage);

/* How many bars of history the graph reads. One that looks ahead may read any bar. */
uint32_t gk_find_lookback(const gk_grid *grid, const gk_graph *graph);

/* The check of a center that is above 0 in some lane, or NULL. */
const gk_sink *gk_find_look_ahead(const gk_grid *grid);

/* ---- native.c ---- */

/* Whether the batch's strategies are likely to get a form. */
bool gk_may_use_account(const gk_batch *batch);

/* The first form that fits a program, or NULL if its account has to be compiled with it. */
const gk_account_form *gk_choose_account(const gk_batch *batch, const gk_grid *grid);

/* ---- lines.c ---- */

/* Lists the lines that a batch of a population runs, and finds their templates. */
void gk_find_lines(gk_batch *batch);

/* Compiles them. Gives a variant that stands for them all: with their average cost, and the memory of the
 * largest. */
gk_variant gk_plan_lines(gk_batch *batch);

/* ---- tile_size.c ---- */

/* How many lanes a tile should have at most. */
size_t gk_tile_lanes(const gk_batch *batch, const gk_engine *engine);

/* Whether the host can make the lanes of a tile while the engine runs the one before. */
bool gk_can_arrange_ahead(const gk_batch *batch, const gk_engine *engine);

/* How many lanes an engine takes that has a `share` of the speed, where all together take `round`. */
size_t gk_share_of_lanes(const gk_batch *batch, double share, double round);

/* Where the tile that starts at lane `first` ends. */
uint64_t gk_tile_end(const gk_batch *batch, uint64_t first, size_t most);

/* How many bars a time tile has, in a tile of `all` bars, with so many tuples of each subset, and `last` as
 * its last stage. */
int32_t gk_time_tile(const gk_batch *batch, const gk_engine *engine, int32_t all, const double *tuples,
                     const gk_variant *last);

/* ---- estimate.c ---- */

/* Writes the wall time that each mode would take for `repeats` batches like this one. */
void gk_estimate(const gk_batch *batch, double repeats, double *seconds);

/* Lets later estimates know that the cache holds this batch's code. */
void gk_remember_compiled(const gk_batch *batch);

/* A stage that carries state runs faster on the host than on a GPU if it has at most this many lanes. See
 * exec/host_stage.c. */
static inline double gk_host_lanes(gk_mode mode)
{
    return mode == GK_JIT ? 16 : mode == GK_INTERP ? 1024 : 0;
}

/* The share of a routine's cost that the CPU pays. Much of a portfolio's is the same for all its symbols. */
static inline double gk_cpu_share(const gk_routine *routine)
{
    return routine->team && !routine->parallel ? 0.25 : 1;
}
