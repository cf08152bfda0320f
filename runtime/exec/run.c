/* See run.h. */
#include "runtime/exec/run.h"

#include "runtime/exec/runner.h"

#include <stdlib.h>

static void run_again(gk_task *task, void *runner)
{
    gk_runner *run = runner;
    gk_engine *engine = &run->workers->engine;
    const size_t allocated = engine->allocated, lanes = run->workers->tile.count;
    engine->figures = run->collector.result->figures;
    for (int i = GK_REGISTERS; i <= GK_ESTIMATE_JIT; i++)
        engine->figures[i] = i == GK_CACHE_MISSES ? 0 : run->figures[i];
    run->lanes.task = task;
    run->done = 0;
    gk_warn_of_symbol(run->job, run->lanes.symbols);
    gk_start_result(&run->collector, lanes);
    gk_start_series(&run->collector, &run->batch, engine, run->end);
    if (gk_uses_device_memory(run)) engine->call.follow_stream(engine, run->job->cuda_stream);
    gk_run_round(run, 1);
    gk_name_engines(run);
    gk_finish_run(run, lanes, run->lanes.outputs);
    /* Any memory that the engine has added is listed in this task's arena, which does not last. */
    run->kept = engine->allocated == allocated;
}

static bool can_run_again(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    gk_runner *run = job->kept;
    const size_t in_use = offsetof(gk_job, values) + job->params.count * sizeof *job->values;
    // NOLINTBEGIN(bugprone-suspicious-memory-comparison): they were copied byte for byte
    if (!run || count != 1 || data[0] != run->lanes.symbols->table ||
        memcmp(&run->job_then, job, in_use) != 0 || memcmp(&run->table_then, data[0], sizeof *data[0]) != 0)
        return false;
    // NOLINTEND(bugprone-suspicious-memory-comparison)
    run->workers->engine.task = task;
    return run->workers->engine.call.resume(&run->workers->engine);
}

void gk_run_job(gk_task *task, gk_job *job, gk_table *const *data, size_t count, gk_result *result)
{
    const bool again = can_run_again(task, job, data, count);
    if (!again) gk_forget_run(job);
    gk_runner *run = again ? job->kept : gk_new_handle(task, sizeof *run);
    job->kept = run;
    run->job = job;
    run->data = data;
    run->symbols = count;
    run->collector = (gk_collector){.result = result, .lanes = &run->lanes};
    result->device = "nothing";
    gk_fault fault = gk_try(task, again ? run_again : gk_plan_and_run, run);
    if (fault || !run->kept) gk_forget_run(job);
    if (fault) gk_fail(task, fault, "%s", task->message);
    if (again || !job->kept) return;
    gk_arena_adopt(&run->arena, &task->arena);
    memcpy(&run->job_then, job, sizeof *job);
    memcpy(&run->table_then, data[0], sizeof *data[0]);
    memcpy(run->figures, result->figures, sizeof run->figures);
}

void gk_forget_run(gk_job *job)
{
    if (!job->kept) return;
    gk_release_engines(job->kept);
    gk_arena_free(&job->kept->arena);
    gk_arena_free(&job->kept->next_arena);
    free(job->kept);
    job->kept = NULL;
}
