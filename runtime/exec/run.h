/* Carries out gk_run: it cuts a job's lanes into batches and those into tiles, runs each tile over its bars,
 * and collects the result. runner.h has a map of the files.
 *
 * A small run is nearly all planning. So if a run was one small tile, the job keeps its plan and leaves that
 * tile open, and the same job on the same table then only starts the tile again. */
#pragma once

#include "runtime/exec/result.h"

/* Fills in a zeroed result. The caller frees it, even on failure. */
void gk_run_job(gk_task *task, gk_job *job, gk_table *const *data, size_t count, gk_result *result);

/* Closes the tile that the job has kept, if any. */
void gk_forget_run(gk_job *job);
