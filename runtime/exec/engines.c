/* Chooses a run's mode, opens its engines, and falls back on another mode where they fail. */
#include "runtime/exec/runner.h"

#include <stdio.h>

gk_worker *gk_turn_to(gk_runner *run, size_t index)
{
    gk_worker *w = &run->workers[run->at_work = index];
    if (run->worker_count > 1) w->engine.call.resume(&w->engine);
    return w;
}

void gk_release_engines(gk_runner *run)
{
    for (gk_worker *w = run->workers; w < run->workers + run->worker_count; w++) {
        if (w->engine.call.release) w->engine.call.release(&w->engine);
        w->engine.allocated = 0;
    }
}

bool gk_uses_device_memory(const gk_runner *run)
{
    bool uses = run->job->series_on_device;
    for (size_t i = 0; i < run->symbols; i++) uses |= run->data[i]->on_device != NULL;
    return uses;
}

void gk_open_engines(gk_task *task, void *runner)
{
    gk_runner *run = runner;
    const gk_engine blank = {task, run->lanes.ctx, run->workers->engine.mode, run->lanes.threads,
                             .figures = run->collector.result->figures};
    run->worker_count = blank.mode == GK_CPU ? 1 : gk_list_gpus(run->job->gpus).count;
    for (size_t i = 0; i < run->worker_count; i++) run->workers[i].engine = blank;
    if (run->worker_count > 1 && gk_uses_device_memory(run))
        gk_fail(task, GK_FAULT_USAGE,
                "device memory lies on one GPU, so --device has to name that one alone");
    for (run->at_work = 0; run->at_work < run->worker_count; run->at_work++)
        gk_open_engine(&run->workers[run->at_work].engine, run->job, run->at_work);
}

/* Calls work(task, run). If one of several GPUs fails, the message says which. */
static gk_fault try_on_engines(gk_runner *run, void (*work)(gk_task *, void *))
{
    gk_task *task = run->lanes.task;
    const gk_fault fault = gk_try(task, work, run);
    if (fault != GK_FAULT_MACHINE || run->worker_count == 1 || run->at_work >= run->worker_count)
        return fault;
    char cause[sizeof task->message];
    memcpy(cause, task->message, sizeof cause);
    snprintf(task->message, sizeof task->message, "on GPU %d: %.2000s",
             gk_list_gpus(run->job->gpus).at[run->at_work], cause);
    return fault;
}

void gk_choose_engines(gk_runner *run)
{
    gk_task *task = run->lanes.task;
    const gk_mode named = (gk_mode)run->job->mode;
    gk_engine *engine = &run->workers->engine;
    double seconds[GK_AUTO], since = gk_now();
    const char *reason = NULL; /* why the fastest did not open */
    if (named == GK_CPU && gk_uses_device_memory(run))
        gk_fail(task, GK_FAULT_USAGE, "the cpu mode cannot reach device memory; use auto, interp or jit");
    gk_estimate(&run->batch,
                (double)(run->end - run->batch.first) / (double)(run->batch.end - run->batch.first), seconds);
    if (gk_uses_device_memory(run)) seconds[GK_CPU] = INFINITY;
    for (;;) {
        gk_mode mode = GK_CPU;
        for (gk_mode other = GK_INTERP; other < GK_AUTO; other++)
            if (seconds[other] < seconds[mode]) mode = other;
        engine->mode = mode = named == GK_AUTO ? mode : named;
        gk_fault fault = try_on_engines(run, gk_open_engines);
        if (!fault) break;
        seconds[mode] = INFINITY;
        bool others = isfinite(fmin(seconds[GK_CPU], fmin(seconds[GK_INTERP], seconds[GK_JIT])));
        if (named != GK_AUTO || mode == GK_CPU || !others || fault != GK_FAULT_MACHINE)
            gk_fail(task, fault, "%s", task->message);
        if (!reason)
            reason = gk_format(task, "the %s mode cannot start: %s", gk_mode_names[mode], task->message);
    }
    if (reason && !run->rerunning && gk_count_gpus()) /* a machine without a GPU needs no telling */
        gk_notify(engine->ctx, "warning: running in the %s mode, since %s", gk_mode_names[engine->mode],
                  reason);
    if (!run->rerunning) memcpy(&engine->figures[GK_ESTIMATE_CPU], seconds, sizeof seconds);
    gk_charge(engine, GK_SECONDS_INIT, &since);
}

/* Where a GPU mode that `auto` chose has failed, this takes the fastest of the modes that need less. */
static bool step_down(gk_runner *run)
{
    gk_engine *engine = &run->workers->engine;
    const double *seconds = &engine->figures[GK_ESTIMATE_CPU];
    gk_mode next = engine->mode == GK_JIT && seconds[GK_INTERP] < seconds[GK_CPU] ? GK_INTERP : GK_CPU;
    if (run->job->mode != GK_AUTO || engine->mode == GK_CPU || isinf(seconds[next])) return false;
    gk_notify(engine->ctx, "warning: carrying on in the %s mode, since the %s mode failed: %s",
              gk_mode_names[next], gk_mode_names[engine->mode], engine->task->message);
    gk_release_engines(run);
    engine->call = (gk_engine_calls){0};
    engine->mode = next;
    return true;
}

void gk_run_on_engines(gk_runner *run, void (*work)(gk_task *, void *))
{
    gk_task *task = run->lanes.task;
    const double done = run->done;
    for (gk_fault fault; (fault = try_on_engines(run, work));)
        if (fault != GK_FAULT_MACHINE || run->done > done || !step_down(run))
            gk_fail(task, fault, "%s", task->message);
}

void gk_name_engines(gk_runner *run)
{
    gk_result *result = run->collector.result;
    const char *names = run->workers->engine.device;
    for (size_t i = 1; i < run->worker_count; i++)
        names = gk_format(run->lanes.task, "%s + %s", names, run->workers[i].engine.device);
    result->mode = run->workers->engine.mode;
    result->device = gk_copy_text(run->lanes.task, &result->lanes->arena, names);
}
