/* Sizes tiles: within the engine's memory, and with launches short enough to stop between. */
#include "run.h"

#include "ops.h"

enum {
    FEWEST_BARS = 256 /* that memory should allow a tile */,
    PATIENCE = 4 /* launches in one, at worst */
};

static uint32_t longest_lead(const gk_plan *plan)
{
    uint32_t lead = plan->looks_ahead ? (uint32_t)plan->bars : 0;
    for (size_t i = 0; i < plan->series.count; i++) lead = GK_MAX(lead, plan->series.at[i].lead);
    return lead;
}

/* A tile's needs, with `settings` lanes in each space and `last` as its last stage. */
typedef struct {
    double bytes, bytes_per_bar, work_per_bar;
} needs;

static needs measure(const gk_batch *batch, const double *settings, const gk_variant *last)
{
    const gk_plan *plan = &batch->plan;
    needs n = {0};
    for (const gk_shape *shape = plan->series.at + plan->columns;
         shape < plan->series.at + plan->series.count; shape++) {
        if (shape->in_array) { /* the out of an array is held whole */
            n.bytes += settings[shape->space] * batch->bars * (double)gk_type_size(shape->type);
            continue;
        }
        double row =
            fmax(settings[shape->space], shape->pitch) * shape->planes * (double)gk_type_size(shape->type);
        n.bytes += row * fmin(shape->lead, batch->bars);
        n.bytes_per_bar += row;
    }
    if (batch->outputs->bins)
        n.bytes += settings[GK_EVERY_LANE] * batch->first_bin[batch->outputs->bins] * sizeof(gk_fixed);
    for (size_t i = 0; i < plan->stages.count; i++) {
        const gk_stage *stage = &plan->stages.at[i];
        const gk_variant *code = i + 1 < plan->stages.count ? &batch->stages[i] : last;
        double lanes = settings[stage->space];
        n.bytes += lanes * ((double)code->cells + code->rows) * sizeof(double);
        /* Few lanes in order take as long as enough to keep the machine busy. */
        if (!stage->is_window && !code->part[GK_STEP].parallel)
            lanes = fmax(lanes, batch->run->engine.busy_lanes);
        n.work_per_bar +=
            lanes * (stage->is_window ? gk_ops[stage->sweep.op].cost : code->part[GK_STEP].cost);
    }
    return n;
}

size_t gk_tile_lanes(const gk_batch *batch)
{
    const gk_plan *plan = &batch->plan;
    const gk_engine *engine = &batch->run->engine;
    if (batch->lanes->places && batch->outputs->outs.count) return batch->count; /* its outs are one piece */
    if (batch->run->job->tile_lanes) return (size_t)batch->run->job->tile_lanes;
    double *settings = GK_NEW(engine->task, double, plan->spaces.count);
    double lead = fmin(longest_lead(plan), batch->bars), bars = fmax(lead, fmin(FEWEST_BARS, batch->bars));
    size_t most = batch->lanes->unit ? engine->most_lanes : GK_MIN(engine->most_lanes, 1 << 19);
    size_t lanes = (batch->count - 1) / ((batch->count - 1) / most + 1) + 1; /* tiles of equal size */
    for (; lanes > 1; lanes = (lanes + 1) / 2) {
        for (size_t i = 0; i < plan->spaces.count; i++)
            settings[i] = i == GK_EVERY_LANE
                              ? (double)lanes
                              : fmin(gk_count_settings(plan, plan->spaces.at[i]), (double)lanes);
        needs n = measure(batch, settings, &batch->stages[plan->stages.count - 1]);
        bool brief = n.work_per_bar * fmax(lead, 4) <= PATIENCE * engine->launch_work ||
                     (double)lanes <= engine->busy_lanes;
        if (brief && n.bytes + n.bytes_per_bar * bars <= engine->most_bytes) break;
    }
    return lanes;
}

/* A multiple of 4: see GK_ALIGNED_BAR. No shorter than the longest window, so that a bar's cost does not grow
 * with that. */
int32_t gk_tile_bars(const gk_tile *tile)
{
    const gk_batch *batch = tile->batch;
    const gk_plan *plan = &batch->plan;
    const gk_engine *engine = &batch->run->engine;
    double *settings = GK_NEW(engine->task, double, plan->spaces.count);
    for (size_t i = 0; i < plan->spaces.count; i++) settings[i] = tile->spaces[i].count;
    gk_variant usual = tile->variants[0];
    usual.part[GK_STEP].cost = 0;
    for (size_t i = 0; i < tile->variant_count; i++)
        usual.part[GK_STEP].cost +=
            tile->variants[i].part[GK_STEP].cost * tile->groups[i].count / tile->count;
    needs n = measure(batch, settings, &usual);
    double bars =
        fmin(engine->launch_work / n.work_per_bar, fmax(engine->series_bytes / n.bytes_per_bar, FEWEST_BARS));
    bars = batch->run->job->tile_bars && !plan->looks_ahead ? (double)batch->run->job->tile_bars
                                                            : fmax(bars, longest_lead(plan));
    return 4 * (int32_t)ceil(fmin(bars, batch->bars) / 4);
}
