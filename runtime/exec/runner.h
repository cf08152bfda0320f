/* The state of one run. Each of these files calls only those below it:
 *
 *     run.c          starts a run, or repeats the one that its job has kept
 *     batches.c      takes the lanes a batch at a time, and then the best of them again
 *     rounds.c       runs a batch in rounds, of a tile on each engine
 *     generations.c  runs a search in tiles that stay open
 *     engines.c      chooses the mode, and opens its engines */
#pragma once

#include "runtime/exec/result.h"

/* An engine, with the tile that is on it. A run has one for the CPU, or one for each of its GPUs. */
typedef struct {
    gk_engine engine;   /* has no task until one is chosen */
    gk_tile tile, next; /* `next` is its tile in the next round */
    size_t most_lanes;
    int32_t begin, end; /* the time tile that is running */
    size_t segment;
    double done, to_do; /* lanes x bars of the tile */
} gk_worker;

typedef struct gk_runner {
    gk_job *job;
    gk_table *const *data;
    size_t symbols;
    gk_collector collector;
    gk_lanes lanes;
    gk_batch batch;
    gk_worker workers[GK_MAX_GPUS];
    size_t worker_count;
    size_t at_work;          /* the index of the worker that was last called */
    uint64_t end;            /* of the lanes that are being run */
    const gk_symbol *warned; /* the last symbol that was warned of */
    struct place {
        const gk_symbol *symbol;
        size_t line;
    } reported;     /* the last faulty line */
    bool rerunning; /* the best lanes are running again for their series, and give no results or notices */
    double done, to_do; /* lanes x bars, for the progress callback */

    /* Of the next round, once that has been cut. */
    size_t next_count;
    gk_arena next_arena; /* of its tiles' lanes, if they were arranged while this round ran */

    /* Of a run that the job keeps. */
    bool kept;
    gk_arena arena;
    gk_job job_then;
    gk_table table_then;
    double figures[GK_FIGURES];
} gk_runner;

static inline void gk_report_run(const gk_runner *run)
{
    gk_report_progress(run->lanes.task, run->lanes.ctx, fmin(run->done / run->to_do, 1));
}

/* The end of a step of at most `most` bars from `begin`. */
static inline int32_t gk_bar_after(const gk_tile *tile, int32_t begin, int32_t most)
{
    return tile->bars - begin < most ? tile->bars : begin + most;
}

/* ---- batches.c ---- */

void gk_plan_and_run(gk_task *task, void *runner);

/* Completes the result once all its `lanes` have run. `all` includes the outputs for which the best lanes
 * are run again. */
void gk_finish_run(gk_runner *run, uint64_t lanes, gk_outputs all);

/* ---- rounds.c ---- */

/* Runs all the lanes of the batch. A run that is one small tile stays open, and sets `kept`. */
void gk_run_rounds(gk_task *task, void *runner);

/* Runs the open tiles of the first `count` workers, and keeps their results in the order of the lanes. */
void gk_run_round(gk_runner *run, size_t count);

/* ---- engines.c ---- */

/* Opens the job's mode, or for `auto` the fastest that opens. It takes the lanes that are left to be like
 * those of the batch. */
void gk_choose_engines(gk_runner *run);

/* Calls work(task, run). If a GPU mode that `auto` chose fails before a bar has run, nothing has been
 * collected, so it opens a mode that needs less and calls `work` again. */
void gk_run_on_engines(gk_runner *run, void (*work)(gk_task *, void *));

/* Opens an engine in the mode of the first worker's. A GPU mode gets one on each of the job's GPUs. */
void gk_open_engines(gk_task *task, void *runner);

/* Makes a worker's GPU the current one. */
gk_worker *gk_turn_to(gk_runner *run, size_t index);

/* Writes the mode and the devices to the result. */
void gk_name_engines(gk_runner *run);
void gk_release_engines(gk_runner *run);
bool gk_uses_device_memory(const gk_runner *run);
