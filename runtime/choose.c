/* `auto`: estimates each mode's wall time, and takes the least. The rates are those of a Hopper card and a
 * Xeon core. They need only be roughly right, since near a tie either choice is good. */
#include "result.h"

#include "cache.h"
#include "gpu.h"

#include <string.h>

/* In seconds. An operation is one of cost 1, in one lane. */
static const struct {
    double operation; /* on the whole GPU, or on one thread */
    double in_turn;   /* of an operation that has to wait for the one before */
    double window;    /* a bar of one, on the whole GPU or on one thread */
    double lane;      /* a cell, to the GPU and back */
} rates[] = {
    [GK_CPU] = {1.6e-10, 4e-9, 8e-9, 0},
    [GK_INTERP] = {3e-13, 7e-8, 3e-11, 2e-9},
    [GK_JIT] = {6e-14, 4e-9, 3e-11, 2e-9},
};

#define CUDA_START 0.22
#define TRANSFER 1.2e-10 /* a byte */
#define CPU_BIN 2e-8     /* to gather it, and to pass it on */
#define NVRTC_START 0.22
#define NVRTC_ROUTINE 0.01
#define NVRTC_OPERATION 4e-4
#define LINE_COST 24 /* taken for each line of a population, none of which is compiled yet */

static double stage_seconds(const gk_batch *batch, size_t index, gk_mode mode)
{
    const gk_plan *plan = &batch->plan;
    const gk_stage *stage = &plan->stages.at[index];
    const gk_variant *code = &batch->stages[index];
    const gk_routine *step = &code->part[GK_STEP];
    double threads = mode == GK_CPU ? (double)batch->run->threads : 1, bars = batch->bars;
    double lanes = stage->space == GK_EVERY_LANE ? (double)batch->count
                                                 : gk_count_settings(plan, plan->spaces.at[stage->space]);
    if (stage->is_window) return lanes * bars * rates[mode].window * gk_ops[stage->sweep.op].width / threads;
    double cost = stage->graph ? step->cost : LINE_COST,
           each = rates[mode].operation * (step->narrow ? 0.6 : 1);
    if (mode == GK_INTERP) each *= fmax(step->slots / 16.0, 1); /* its slots crowd out other warps */
    if (batch->group_by && index + 1 == plan->stages.count)
        cost /= 4; /* the choices among buffers fold away */
    if (!stage->graph)
        each = mode == GK_CPU ? rates[mode].in_turn : 10 * each; /* no two lanes run together */
    double busy = lanes * cost * each / threads, in_turn = step->parallel ? 0 : cost * rates[mode].in_turn;
    return bars * (mode == GK_CPU ? busy + in_turn : fmax(busy, in_turn)) +
           lanes * (plan->params + plan->results) * rates[mode].lane;
}

static double count_bins(const gk_batch *batch)
{
    return batch->outputs->bins ? (double)batch->count * batch->first_bin[batch->outputs->bins] : 0;
}

static double transfer_seconds(const gk_batch *batch)
{
    double values = (double)batch->count * (double)(batch->outputs->outs.count + batch->outputs->trades);
    values += (double)batch->run->job->program->unit->inputs.count * fmax((double)batch->lanes->places, 1);
    return (values * batch->bars + count_bins(batch)) * sizeof(double) * TRANSFER;
}

static double compile_seconds(const gk_batch *batch)
{
    const gk_plan *plan = &batch->plan;
    double seconds = 0;
    for (size_t i = 0; i < plan->stages.count; i++)
        if (!plan->stages.at[i].is_window)
            seconds = fmax(seconds, NVRTC_OPERATION * batch->stages[i].part[GK_STEP].count);
    double variants = !batch->graph     ? (double)batch->count
                      : batch->group_by ? gk_count_settings(plan, batch->group_by) / 4
                                        : 0;
    return NVRTC_START + seconds + variants * NVRTC_ROUTINE / (double)batch->run->threads;
}

/* Stands for the batch's generated code, without generating it or starting CUDA. */
static gk_cache_key code_key(const gk_batch *batch)
{
    gk_cache_key key = gk_cache_mix((gk_cache_key){0}, GK_VERSION, sizeof GK_VERSION);
    GK_EACH_NODE (v, batch->graph) key = gk_cache_mix(key, gk_at(batch->graph, v), offsetof(gk_node, site));
    return gk_cache_mix(key, batch->lanes->value_counts, batch->plan.params * sizeof(uint64_t));
}

void gk_remember_compiled(const gk_batch *batch)
{
    size_t size;
    if (!batch->graph || batch->run->job->open_engine) return;
    if (!gk_cache_read(batch->run->task, code_key(batch), &size))
        gk_cache_write(batch->run->task, code_key(batch), "", 0);
}

static void estimate(const gk_batch *batch, double repeats, double *seconds)
{
    gk_runner *run = batch->run;
    size_t size;
    for (gk_mode mode = GK_CPU; mode < GK_AUTO; mode++) {
        seconds[mode] =
            mode == GK_CPU ? count_bins(batch) * CPU_BIN / (double)run->threads : transfer_seconds(batch);
        for (size_t i = 0; i < batch->plan.stages.count; i++) seconds[mode] += stage_seconds(batch, i, mode);
        seconds[mode] = repeats * seconds[mode] + (mode == GK_CPU ? 0 : run->ctx->gpu ? 1e-3 : CUDA_START);
    }
    bool warm = batch->graph && gk_cache_read(run->task, code_key(batch), &size);
    seconds[GK_JIT] += compile_seconds(batch) / (warm ? 50 : 1);
}

void gk_open_engine(gk_engine *engine, const gk_job *job)
{
    if (job->open_engine)
        job->open_engine(engine);
    else if (engine->mode == GK_CPU)
        gk_open_cpu(engine);
    else
        gk_open_gpu(engine, (int)job->device);
}

static void open_engine(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    gk_engine *engine = &run->engine;
    *engine = (gk_engine){.task = task,
                          .ctx = run->ctx,
                          .mode = engine->mode,
                          .threads = run->threads,
                          .figures = run->result->figures};
    gk_open_engine(engine, run->job);
}

static bool uses_device_memory(const gk_runner *run)
{
    bool uses = run->job->series_on_device;
    for (size_t symbol = 0; symbol < run->symbols; symbol++) uses |= run->data[symbol]->on_device != NULL;
    return uses;
}

void gk_choose_engine(gk_batch *batch, double repeats)
{
    gk_runner *run = batch->run;
    double seconds[GK_AUTO], since = gk_now();
    bool needs_gpu = uses_device_memory(run);
    if (needs_gpu && run->job->mode == GK_CPU)
        gk_fail(run->task, GK_FAULT_USAGE,
                "the cpu mode cannot reach device memory; use auto, interp or jit");
    estimate(batch, repeats, seconds);
    if (needs_gpu) seconds[GK_CPU] = INFINITY;
    for (;;) {
        gk_mode mode = GK_CPU;
        for (gk_mode other = GK_INTERP; other < GK_AUTO; other++)
            if (seconds[other] < seconds[mode]) mode = other;
        run->engine.mode = mode = run->job->mode == GK_AUTO ? mode : (gk_mode)run->job->mode;
        gk_fault fault = gk_try(run->task, open_engine, run);
        if (!fault) break;
        seconds[mode] = INFINITY;
        bool others = isfinite(fmin(seconds[GK_CPU], fmin(seconds[GK_INTERP], seconds[GK_JIT])));
        if (run->job->mode != GK_AUTO || mode == GK_CPU || !others || fault != GK_FAULT_MACHINE)
            gk_fail(run->task, fault, "%s", run->task->message);
    }
    if (!run->quiet) memcpy(&run->result->figures[GK_ESTIMATE_CPU], seconds, sizeof seconds);
    gk_charge(run, GK_SECONDS_INIT, &since);
}
