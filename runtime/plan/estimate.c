/* Estimates each mode's wall time, from which `auto` takes the least. The rates are those of the reference
 * card and a Xeon core, and other cards' are scaled from them. They need only be roughly right, since near a
 * tie either choice is good. */
#include "runtime/plan/planner.h"

#include "runtime/base/cache.h"

/* In seconds. An operation is one of cost 1, in one lane. */
typedef struct {
    double operation; /* on the whole GPU, or on one thread */
    double latency;   /* of an operation that has to wait for the one before */
    double window;    /* a bar of one, on the whole GPU or on one thread */
    double cell;      /* to the GPU and back */
} mode_rates;

static const mode_rates measured[] = {
    [GK_CPU] = {1.6e-10, 4e-9, 8e-9, 0},
    [GK_INTERP] = {3e-13, 7e-8, 3e-11, 2e-9},
    [GK_JIT] = {6e-14, 4e-9, 3e-11, 2e-9},
};

#define CUDA_START 0.22
#define TRANSFER 1.2e-10 /* a byte */
#define CPU_BIN 2e-8     /* to add it up, and to pass it on */
#define NVRTC_START 0.22
#define NVRTC_ROUTINE 0.01
#define NVRTC_OPERATION 4e-4
/* `auto` judges by a plan that has the native account, which `jit` would write out and compile. These are for
 * each unit of such a routine's cost: the seconds of that compile, and the operations that `jit` then
 * runs. */
#define NVRTC_ACCOUNT 5e-3
#define JIT_ACCOUNT 2
#define STRATEGY_LATENCY 0.4 /* of the strategy interpreter, beside that of the warp interpreter */

/* `jit` keeps the reference card's units for f64 full, so its rate is the most that those can do. A GeForce
 * has so few that they hold up the interpreter too, and that even one warp queues for them. */
static void scale_rates(const gk_card *card, double f64_share, mode_rates *rates)
{
    enum { WARP = 32, WINDOW_OPERATIONS = 20 };
    const gk_slowdown slow = gk_slowdown_of(card);
    const double f64 = measured[GK_JIT].operation * slow.f64,
                 queue = (WARP / gk_f64_per_cycle(card) - WARP / gk_f64_per_cycle(&gk_reference_card)) /
                         card->clock;
    memcpy(rates, measured, sizeof measured);
    for (mode_rates *r = rates + GK_INTERP; r <= rates + GK_JIT; r++) {
        r->operation = fmax(r->operation * slow.instruction, f64_share * f64);
        r->latency = r->latency * slow.cycle + f64_share * queue;
        r->window = fmax(r->window * slow.instruction, WINDOW_OPERATIONS * f64);
    }
}

static double stage_seconds(const gk_batch *batch, size_t index, gk_mode mode, const gk_card *card)
{
    const gk_plan *plan = &batch->plan;
    const gk_stage stage = gk_stage_at(plan, index);
    const gk_routine *body = &batch->stages[index].part[GK_BODY];
    const bool last = index == plan->stages.count;
    mode_rates rates[GK_COUNT(measured)];
    scale_rates(card, body->is_f32 ? 0 : 1 - body->f32_share, rates);
    double lanes =
        stage.subset == GK_ALL_PARAMS ? plan->lanes : gk_count_tuples(plan, plan->subsets.at[stage.subset]);
    if (!last && !body->parallel && lanes <= gk_host_lanes(mode)) mode = GK_CPU;
    if (gk_has_op(body, GK_OP_ACCOUNT)) rates[GK_INTERP].latency *= STRATEGY_LATENCY;
    double threads = mode == GK_CPU ? (double)batch->lanes->threads : 1, bars = batch->bars;
    if (stage.is_window)
        return lanes * bars * rates[mode].window * fmax(gk_ops[stage.window_pass.op].width, 0.1) / threads;
    double cost = body->cost, each = rates[mode].operation * (body->is_f32 ? 0.6 : 1);
    if (mode == GK_CPU) each *= gk_cpu_share(body);
    if (mode == GK_INTERP && body->team) each *= 30; /* the team interpreter's slots are in global memory */
    if (mode == GK_INTERP && !body->team)
        each *= fmax(body->slots / 16.0, 1); /* its slots leave room for fewer warps */
    if (mode == GK_JIT && gk_has_op(body, GK_OP_ACCOUNT)) cost *= JIT_ACCOUNT;
    if (last && batch->group_by) cost /= 4; /* the choices among buffers fold away */
    if (last &&
        lanes < GK_FEW_LANES * (double)batch->variant_count) /* too few lanes run the same code to share it */
        each = mode == GK_CPU ? rates[mode].latency : 10 * each;
    double busy = lanes * cost * each / threads, latency = body->parallel ? 0 : cost * rates[mode].latency;
    return bars * (mode == GK_CPU ? busy + latency : fmax(busy, latency)) +
           lanes * (plan->params + plan->results) * rates[mode].cell;
}

static double compile_seconds(const gk_batch *batch)
{
    double seconds = 0;
    for (size_t i = 0; i <= batch->plan.stages.count; i++) {
        const gk_routine *body = &batch->stages[i].part[GK_BODY];
        const double account = gk_has_op(body, GK_OP_ACCOUNT) ? NVRTC_ACCOUNT * body->cost : 0;
        seconds = fmax(seconds, NVRTC_OPERATION * body->count + account);
    }
    double variants =
        batch->group_by ? gk_count_tuples(&batch->plan, batch->group_by) / 4 : (double)batch->variant_count;
    return NVRTC_START + seconds + variants * NVRTC_ROUTINE / (double)batch->lanes->threads;
}

/* Stands for the batch's generated code, without generating it or starting CUDA. It has what that code is
 * made from, and nothing of the plan, since `auto` judges by a plan for another mode. */
static gk_cache_key code_key(const gk_batch *batch)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_module *module = lanes->grid.module;
    const size_t value = offsetof(gk_node, site); /* the bytes of a node that say which value it is */
    const size_t settings[] = {gk_job_is_f32(lanes->job, module), lanes->job->optimize, lanes->team.size,
                               lanes->outputs.outs.count, lanes->outputs.trades};
    gk_cache_key key = gk_cache_mix((gk_cache_key){0}, GK_VERSION, sizeof GK_VERSION);
    key = gk_cache_mix(key, settings, sizeof settings);
    GK_EACH_NODE (v, module->graph) key = gk_cache_mix(key, gk_at(module->graph, v), value);
    for (size_t i = 0; i < module->params.count; i++) key = gk_cache_mix(key, &lanes->grid.bound[i], value);
    for (size_t i = 0; i < GK_OPTION_LAST_BAR; i++) key = gk_cache_mix(key, &batch->options[i], value);
    for (size_t i = 0; i < lanes->outputs.results.count; i++)
        key = gk_cache_mix(key, lanes->outputs.results.at[i], strlen(lanes->outputs.results.at[i]) + 1);
    return gk_cache_mix(key, batch->value_counts, batch->plan.params * sizeof(uint64_t));
}

static bool is_cached(const gk_batch *batch)
{
    return batch->graph && gk_cache_read(batch->lanes->task, code_key(batch), &(size_t){0});
}

void gk_remember_compiled(const gk_batch *batch)
{
    if (batch->graph && !batch->lanes->job->open_engine && !is_cached(batch))
        gk_cache_write(batch->lanes->task, code_key(batch), "", 0);
}

static void estimate_on(const gk_card *card, double starts, const gk_batch *batch, double repeats,
                        double *seconds)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_outputs *outputs = &lanes->outputs;
    const double count = batch->plan.lanes,
                 bins = outputs->bins ? count * batch->first_bin[outputs->bins] : 0;
    const double series = count * (double)(outputs->outs.count + outputs->trades) +
                          (double)(lanes->job->program->module->inputs.count * lanes->positions *
                                   (batch->side_by_side ? batch->symbols : 1));
    repeats *= (double)(batch->end - batch->first) / count;
    for (gk_mode mode = GK_CPU; mode < GK_AUTO; mode++) {
        seconds[mode] = mode == GK_CPU ? bins * CPU_BIN / (double)lanes->threads
                                       : (series * batch->bars + bins) * sizeof(double) * TRANSFER;
        for (size_t i = 0; i <= batch->plan.stages.count; i++)
            seconds[mode] += stage_seconds(batch, i, mode, card);
        seconds[mode] = repeats * seconds[mode] + (mode == GK_CPU        ? 0
                                                   : lanes->ctx->devices ? 1e-3
                                                                         : starts * CUDA_START);
    }
    seconds[GK_JIT] += compile_seconds(batch) / (is_cached(batch) ? 50 : 1);
}

typedef struct {
    const gk_lanes *lanes;
    gk_card card;
    size_t count;
} finding;

/* Several GPUs count as the first, with as many more processors as would make it their equal. */
static void find_card(gk_task *task, void *arg)
{
    finding *f = arg;
    const gk_gpus gpus = gk_list_gpus(f->lanes->job->gpus);
    double speed = 0;
    for (size_t i = f->count = gpus.count; i--;) {
        f->card = gk_find_card(task, f->lanes->ctx, gpus.at[i]);
        speed += 1 / gk_slowdown_of(&f->card).f64;
    }
    f->card.processors = (size_t)round((double)f->card.processors * speed * gk_slowdown_of(&f->card).f64);
}

/* Asking for the card starts CUDA's driver, so that waits until the reference card would be of use. If it
 * fails, so will the opening of the engine, which then says why. */
void gk_estimate(const gk_batch *batch, double repeats, double *seconds)
{
    finding f = {.lanes = batch->lanes};
    const gk_job *job = f.lanes->job;
    estimate_on(&gk_reference_card, 1, batch, repeats, seconds);
    const bool wanted = job->mode == GK_AUTO ? fmin(seconds[GK_INTERP], seconds[GK_JIT]) < seconds[GK_CPU]
                                             : job->mode != GK_CPU;
    if ((wanted || f.lanes->ctx->devices) && !job->open_engine && !gk_try(f.lanes->task, find_card, &f))
        estimate_on(&f.card, (double)f.count, batch, repeats, seconds);
}
