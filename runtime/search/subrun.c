/* Runs a copy of a job on the side. See search.h. */
#include "runtime/search/search.h"

gk_subrun *gk_init_subrun(gk_subrun *sub, const gk_job *job, gk_table *const *data, size_t count)
{
    *sub = (gk_subrun){.job = *job, .data = data, .count = count};
    sub->job.series = sub->job.bins = sub->job.equity = sub->job.holdings = sub->job.trades =
        sub->job.segments = 0;
    sub->job.on_series = NULL;
    sub->job.series_on_device = false;
    sub->job.kept = NULL;
    return sub;
}

void gk_limit_to_line(gk_subrun *sub, gk_line *line)
{
    sub->job.program = memcpy(&sub->program, sub->job.program, sizeof sub->program);
    sub->program.lines.at = line;
    sub->program.lines.count = 1;
}

static void run_job(gk_task *task, void *arg)
{
    gk_subrun *sub = arg;
    if (!sub->result) sub->result = gk_new_handle(task, sizeof *sub->result);
    gk_run_job(task, &sub->job, sub->data, sub->count, sub->result);
}

gk_fault gk_execute_subrun(gk_subrun *sub)
{
    const gk_fault fault = gk_try(&sub->task, run_job, sub);
    gk_forget_run(&sub->job);
    return fault;
}

void gk_free_subrun(gk_subrun *sub)
{
    gk_result_free(sub->result);
    gk_arena_free(&sub->task.arena);
    sub->result = NULL;
}
