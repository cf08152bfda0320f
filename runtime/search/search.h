/* Carries out a job with a search, a holdout or shuffles, as several ordinary runs:
 *
 *   1. the search, on the bars before the holdout, which gives only the winners' parameters;
 *   2. the winners alone, on those bars, for their rows, series and trades;
 *   3. the winners alone, on the holdout;
 *   4. the search again, on each shuffle, which gives only its best score.
 *
 * A sweep that has a holdout or shuffles but no --search does the first two in one run. With the option
 * "shuffle", only those two are done, on that shuffle. */
#pragma once

#include "runtime/evolve/evolution.h"
#include "runtime/exec/run.h"

/* Fills in a zeroed result, which the caller frees even on failure. Gives the job that made its rows. */
const gk_job *gk_run_search(gk_task *task, gk_job *job, gk_table *const *data, size_t count,
                            gk_result *result);

/* gk_job.progress points to this while a search runs. */
typedef struct gk_search_progress {
    const gk_evolution *evolution; /* the first, which finds the winners */
    uint64_t identity;             /* a hash of the job and the data */
} gk_search_progress;

/* The job of the first of those runs, for a caller that only plans it. */
const gk_job *gk_plan_search(gk_task *task, const gk_job *job, gk_table *const *data, size_t count);

/* ---- subrun.c ---- */

/* One ordinary run of a copy of a job. It has a task of its own, whose memory lasts until gk_free_subrun. */
typedef struct {
    gk_task task;
    gk_job job;
    gk_program program; /* a copy, for gk_limit_to_line */
    gk_table *const *data;
    size_t count;
    gk_result *result; /* gk_execute_subrun makes one, unless it is set */
} gk_subrun;

/* The copy keeps nothing but its rows. The caller may change it further, and then runs it. */
gk_subrun *gk_init_subrun(gk_subrun *sub, const gk_job *job, gk_table *const *data, size_t count);
void gk_limit_to_line(gk_subrun *sub, gk_line *line);
gk_fault gk_execute_subrun(gk_subrun *sub);
void gk_free_subrun(gk_subrun *sub);

/* ---- refusals.c ---- */

void gk_refuse_search(gk_task *task, const gk_job *job, gk_table *const *data, size_t count);

/* ---- shuffle.c ---- */

/* Copies of the tables, in the task's memory, with the bars that the job runs over in the order of a shuffle.
 * They have been adjusted if the job has --adjust. */
gk_table **gk_shuffle_bars(gk_task *task, const gk_job *job, gk_table *const *data, size_t count,
                           size_t shuffle);

/* ---- saved.c ---- */

uint64_t gk_identify_search(gk_task *task, const gk_job *job, gk_table *const *data, size_t count);

/* Gives the bytes of a saved search, in the task's memory. */
const void *gk_save_search(gk_task *task, const gk_search_progress *progress, size_t *size);

/* An evolution's `resume`, for a job that has a saved search. */
void gk_resume_evolution(gk_task *task, gk_evolution *evolution, void *job);
