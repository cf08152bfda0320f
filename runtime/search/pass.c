/* Runs a copy of a job on the side. See search.h. */
#include "runtime/search/search.h"

gk_pass *gk_start_pass(gk_pass *p, const gk_job *job, gk_table *const *data, size_t count)
{
    *p = (gk_pass){.job = *job, .data = data, .count = count};
    p->job.series = p->job.bins = p->job.equity = p->job.holdings = p->job.trades = p->job.segments = 0;
    p->job.on_series = NULL;
    p->job.series_on_device = false;
    p->job.kept = NULL;
    return p;
}

void gk_pass_one_line(gk_pass *p, gk_line *line)
{
    p->job.program = memcpy(&p->program, p->job.program, sizeof p->program);
    p->program.lines.at = line;
    p->program.lines.count = 1;
}

static void run_job(gk_task *task, void *arg)
{
    gk_pass *p = arg;
    if (!p->result) p->result = gk_new_handle(task, sizeof *p->result);
    gk_run_job(task, &p->job, p->data, p->count, p->result);
}

gk_fault gk_run_pass(gk_pass *p)
{
    const gk_fault fault = gk_try(&p->task, run_job, p);
    gk_forget_run(&p->job);
    return fault;
}

void gk_end_pass(gk_pass *p)
{
    gk_result_free(p->result);
    gk_arena_free(&p->task.arena);
    p->result = NULL;
}
