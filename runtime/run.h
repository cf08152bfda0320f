/* Shared by the files that carry out gk_run:
 *
 *   run.c      takes the symbols in turn, and cuts their lanes into tiles
 *   inputs.c   matches the program's columns and the account's settings to one symbol's data
 *   outputs.c  decides which results and series are computed
 *   places.c   gives each place of an array its lanes
 *   plan.c     compiles the program's stages for that
 *   choose.c   picks a mode
 *   size.c     sizes the tiles
 *   arrange.c  orders a tile's lanes, and finds their settings and their variants of the program
 *   tile.c     runs one tile of lanes over the bars
 *   result.c   keeps what the tiles give
 *   series.c   keeps their series and trades, and bins.c their bins
 *   repeat.c   makes the last run again, where that takes just one launch
 *   segments.c gives the returns of consecutive parts of the bars */
#ifndef GK_RUN_H
#define GK_RUN_H

#include "lanes.h"
#include "trace.h"

enum { GK_MAX_BARS = INT32_MAX - 4096 };

/* What a pass over the lanes is to compute. Cells and series are numbered in this order. */
typedef struct {
    gk_names results; /* the first `metrics` are the account's */
    size_t metrics;
    size_t named, segments; /* the results after the first `named` are those of the segments */
    bool tally;             /* one more cell */
    size_t bins;            /* two more for each: how many they are, and their start */
    gk_names outs;
    bool equity;   /* the last of the outs is the account's */
    size_t trades; /* this many more series */
} gk_outputs;

/* A stage, compiled. */
typedef struct {
    gk_routine part[GK_PARTS];
    uint32_t cells, rows;
    const char *error; /* of a population's line, which then gives NaN */
    bool wide_results;
} gk_variant;

typedef struct {
    gk_task *task;
    gk_context *ctx;
    const gk_job *job;
    gk_table *const *data;
    size_t symbols, threads;
    gk_engine engine; /* has no calls until one is chosen */
    gk_result *result;
    bool quiet; /* in the second pass, for the series of the best lanes: the first gave results and notices */
    double lane_bars_done, lane_bars; /* for the progress callback */
    double unplaced;                  /* orders */
} gk_runner;

/* Consecutive lanes of one symbol, and the code that they run. */
typedef struct {
    gk_runner *run;
    gk_mode mode;
    const gk_outputs *outputs;
    gk_lanes *lanes;
    uint64_t first_lane, count;
    const int64_t *lines;     /* of a population, as indices from first_lane on; NULL for all in order */
    size_t symbol, first_row; /* in the result, of the first lane */

    const gk_table *table;   /* NULL when there is no data */
    int32_t first_bar, bars; /* bars before the first only warm up */
    double settings[GK_SETTING_COUNT];
    uint32_t *first_bin; /* of each of the bins among a lane's, and then their end */
    gk_graph *graph;
    gk_plan plan;
    gk_variant *stages;
    uint64_t group_by; /* the axes for which the last stage is compiled anew */
} gk_batch;

/* The distinct settings of a space within a tile. */
typedef struct {
    uint32_t count;
    uint32_t *of_lane; /* in the grid's order; NULL where each lane is its own setting */
    uint32_t *lane;    /* one that has each setting; NULL for the same reason */
} gk_space;

typedef struct {
    gk_batch *batch;
    uint64_t first; /* among the batch's lanes */
    uint32_t count;
    const double *params; /* [axis][count], in the grid's order */
    gk_space *spaces;     /* the `lane` of GK_EVERY_LANE is the order in which the lanes run */
    gk_variant *variants; /* of the last stage, and the lanes that run each */
    gk_strip *groups;
    size_t variant_count;
    const char **errors; /* of a population: for each lane, NULL or why its line is faulty */
} gk_tile;

static inline uint32_t gk_grid_lane(const gk_space *space, uint32_t setting)
{
    return space->lane ? space->lane[setting] : setting;
}

/* Adds the seconds since *since to a figure, and starts the clock again. */
void gk_charge(gk_runner *run, gk_figure figure, double *since);

/* Tells the result which mode and device are at work. */
void gk_name_engine(gk_runner *run);

/* ---- outputs.c ---- */

/* `ranked` is set to the result that --by names, or -1, and `sign` to -1 if the smallest is best. */
gk_outputs gk_choose_outputs(gk_task *task, const gk_job *job, int *ranked, double *sign);
gk_node *gk_route_outputs(gk_task *task, const gk_outputs *outputs, const gk_unit *unit, const gk_plan *plan);

/* ---- inputs.c ---- */

void gk_read_settings(gk_batch *batch);

/* From the times of two bars that are `steps` apart; the usual number unless that is above 0. */
double gk_bars_per_year(int64_t steps, int64_t first_time, int64_t last_time);
uint32_t *gk_route_inputs(gk_task *task, const gk_table *table, const gk_unit *unit);
bool gk_is_read_in_place(gk_column column); /* of the caller's device memory; or else it is copied */
gk_series gk_input_series(gk_batch *batch, uint32_t column);

/* ---- places.c ---- */

/* If the data is an array, multiplies the lanes by its places. */
void gk_find_places(const gk_runner *run, const gk_outputs *outputs, gk_lanes *lanes);

/* Writes params[cell][count] for the batch's lanes from `first` on. Tiles come in order. */
void gk_take_params(gk_batch *batch, uint64_t first, size_t count, double *params);

/* Where the batch's lane starts in an out, which has a copy of the array for each setting of the parameters.
 */
double gk_out_offset(const gk_batch *batch, uint64_t lane);

/* ---- plan.c ---- */

void gk_plan_batch(gk_batch *batch);
gk_variant gk_plan_stream(gk_batch *batch, gk_traces *traces);
gk_variant gk_compile_variant(gk_task *task, gk_arena *keep, const gk_batch *batch, const double *params);
gk_variant gk_compile_line(gk_task *task, gk_arena *keep, const gk_batch *batch, size_t line);

/* ---- arrange.c, tile.c, emit.c ---- */

void gk_arrange(gk_tile *tile);
void gk_run_tile(gk_tile *tile);
const char *gk_print_stage(const gk_batch *batch, const char *stage);

/* ---- tables.c ---- */

/* The first thing in the program that can fail while it runs, or NULL. */
const gk_span *gk_find_fallible(const gk_unit *unit);

/* Gives a frame the unit's tables, and a report if its lanes can fail. */
void gk_furnish_frame(gk_engine *engine, const gk_lanes *lanes, gk_frame *frame);

/* Fails if a loop has, and else gives the frame's report. */
gk_report gk_read_report(gk_engine *engine, const gk_unit *unit, const gk_frame *frame);

/* ---- repeat.c ---- */

/* After a tile's last bar. `series` is the plan's, and `frame` the last stage's. */
void gk_keep_run(const gk_tile *tile, const gk_series *series, const gk_frame *frame);
void gk_forget_run(gk_job *job);

/* Fills in the empty result, or gives false and leaves it empty. */
bool gk_repeat_run(gk_runner *run);

/* ---- segments.c ---- */

void gk_add_segment_results(gk_task *task, const gk_job *job, gk_outputs *outputs);

/* The result in whose cell the account saves its running total `name`, or -1. */
int gk_total_cell(const gk_outputs *outputs, const char *name);
void gk_check_segments(const gk_batch *batch);

/* Past the last segment, it is the end of the bars. */
int32_t gk_segment_start(const gk_batch *batch, size_t segment);

/* `frame` is the last stage's, finished at the end of `segment`, which is not the last. */
void gk_keep_totals(const gk_batch *batch, gk_frame frame, size_t segment);
void gk_finish_segments(gk_runner *run, const gk_outputs *outputs);

/* ---- size.c, choose.c ---- */

size_t gk_tile_lanes(const gk_batch *batch);
int32_t gk_tile_bars(const gk_tile *tile);

/* Estimates each mode's time for `repeats` batches like this one, and opens the job's mode or the best. */
void gk_choose_engine(gk_batch *batch, double repeats);

/* Opens the engine of the mode that is set in it. */
void gk_open_engine(gk_engine *engine, const gk_job *job);

/* Lets later estimates know that the cache holds this batch's code. */
void gk_remember_compiled(const gk_batch *batch);

#endif
