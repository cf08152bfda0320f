/* Sizes tiles. A tile has to fit in the engine's memory, and its launches have to be short enough for a
 * cancellation to be noticed between them. */
#include "runtime/plan/planner.h"

#include "kernels/ops/ops.h"

enum {
    FEWEST_BARS = 256, /* in a time tile, that memory should allow */
    TEAM_BARS = 64,    /* in a launch of teams, at least, since their slots take long to set up */
    PATIENCE = 4,      /* a launch may take this many times the engine's usual */
    MOST_PADDING = 4   /* times their own bars that such symbols may be run for */
};

static uint32_t longest_halo(const gk_plan *plan)
{
    uint32_t halo = plan->looks_ahead ? (uint32_t)plan->bars : 0;
    for (size_t i = 0; i < plan->series.count; i++) halo = GK_MAX(halo, plan->series.at[i].halo);
    return halo;
}

typedef struct {
    double bytes, bytes_per_bar, work_per_bar;
} needs;

/* The needs of a tile that has so many tuples of each subset, and `last` as its last stage. */
static needs measure(const gk_batch *batch, const gk_engine *engine, const double *tuples,
                     const gk_variant *last)
{
    const gk_plan *plan = &batch->plan;
    needs n = {0};
    /* Of packed columns, a program reads at most as many as it has inputs. */
    const size_t inputs = batch->side_by_side ? batch->lanes->job->program->module->inputs.count : 0;
    if (inputs) {
        const double row = (double)inputs * tuples[GK_BY_SYMBOL] * sizeof(double);
        n = (needs){row * fmin(plan->series.at->halo, batch->bars), row, 0};
    }
    for (size_t i = plan->columns; i < plan->series.count; i++) {
        const gk_shape *shape = &plan->series.at[i];
        if (shape->in_array) { /* the out of an ndarray is held whole */
            n.bytes += tuples[shape->subset] * batch->bars * (double)gk_type_size(shape->type);
            continue;
        }
        double row =
            fmax(tuples[shape->subset], shape->pitch) * shape->planes * (double)gk_type_size(shape->type);
        n.bytes += row * fmin(shape->halo, batch->bars);
        n.bytes_per_bar += shape->type == GK_TYPE_BITS ? row / 32 : row;
    }
    if (batch->first_bin)
        n.bytes += tuples[GK_ALL_PARAMS] * batch->first_bin[batch->lanes->outputs.bins] * sizeof(gk_fixed);
    for (size_t i = 0; i <= plan->stages.count; i++) {
        const gk_stage stage = gk_stage_at(plan, i);
        const gk_variant *code = i < plan->stages.count ? &batch->stages[i] : last;
        double lanes = tuples[stage.subset];
        n.bytes += lanes * ((double)code->cells + code->rows) * sizeof(double);
        /* A few lanes whose bars run in order take as long as enough lanes to keep the machine busy. */
        if (!stage.is_window && !code->part[GK_BODY].parallel) lanes = fmax(lanes, engine->busy_lanes);
        if (engine->on_host && !stage.is_window) lanes *= gk_cpu_share(&code->part[GK_BODY]);
        n.work_per_bar +=
            lanes * (stage.is_window ? gk_ops[stage.window_pass.op].cost : code->part[GK_BODY].cost);
    }
    return n;
}

/* Each out of an ndarray is one piece. */
static bool is_one_tile(const gk_batch *batch)
{
    return batch->lanes->ndarray && batch->lanes->outputs.outs.count;
}

/* The next round cannot be arranged early if it depends on this one: a search breeds it from these results,
 * and a run that lists trades sizes it by their count. Nor can it where parameters pick buffers, since
 * arranging then compiles code. */
bool gk_can_arrange_ahead(const gk_batch *batch, const gk_engine *engine)
{
    return engine->call.overlap && !batch->lanes->job->evolution && !batch->lanes->outputs.trades &&
           !batch->group_by;
}

static size_t most_lanes(const gk_batch *batch, const gk_engine *engine)
{
    const gk_plan *plan = &batch->plan;
    const size_t all = (size_t)plan->lanes;
    if (is_one_tile(batch)) return all;
    if (batch->lanes->job->tile_lanes) return (size_t)batch->lanes->job->tile_lanes;
    double *tuples = GK_NEW(engine->task, double, plan->subsets.count);
    double halo = fmin(longest_halo(plan), batch->bars), bars = fmax(halo, fmin(FEWEST_BARS, batch->bars));
    size_t most = engine->most_lanes;
    if (all > most && gk_can_arrange_ahead(batch, engine))
        most /= 3;                                         /* the GPU waits only for the first tile */
    size_t lanes = (all - 1) / ((all - 1) / most + 1) + 1; /* so that the tiles are equal */
    for (; lanes > 1; lanes = (lanes + 1) / 2) {
        for (size_t i = 0; i < plan->subsets.count; i++)
            tuples[i] = i == GK_ALL_PARAMS ? (double)lanes
                                           : fmin(gk_count_tuples(plan, plan->subsets.at[i]), (double)lanes);
        needs n = measure(batch, engine, tuples, gk_last_stage(batch));
        bool brief = n.work_per_bar * fmax(halo, batch->lanes->team.size ? TEAM_BARS : 4) <=
                         PATIENCE * engine->launch_work ||
                     (double)lanes <= engine->busy_lanes;
        if (brief && n.bytes + n.bytes_per_bar * bars <= engine->most_bytes) break;
    }
    return lanes;
}

size_t gk_tile_lanes(const gk_batch *batch, const gk_engine *engine)
{
    const size_t team = GK_MAX(batch->lanes->team.size, 1), lanes = most_lanes(batch, engine);
    if (team == 1) return lanes;
    /* Each thread of a CPU needs a team. */
    const size_t least = engine->on_host && !batch->lanes->job->tile_lanes ? engine->threads : 1;
    return (((lanes - 1) / team) / least + 1) * least * team;
}

size_t gk_share_of_lanes(const gk_batch *batch, double share, double round)
{
    const size_t team = GK_MAX(batch->lanes->team.size, 1);
    return (size_t)ceil(is_one_tile(batch) ? batch->plan.lanes : share * round / (double)team) * team;
}

uint64_t gk_tile_end(const gk_batch *batch, uint64_t first, size_t most)
{
    const uint64_t end = GK_MIN(first + most, batch->end);
    gk_symbol_run run = gk_next_symbol_run(batch->lanes, first, end);
    const gk_symbol *opening = run.symbol;
    double longest = opening->bars, all = longest;
    for (double symbols = 2; batch->side_by_side && run.end < end; symbols++) {
        run = gk_next_symbol_run(batch->lanes, run.end, end);
        longest = fmax(longest, run.symbol->bars);
        all += run.symbol->bars;
        bool equal = run.symbol->bars == opening->bars && run.symbol->first_bar == opening->first_bar;
        if ((batch->equal_lengths && !equal) || symbols * longest > MOST_PADDING * all) return run.first;
    }
    return run.end;
}

/* It is a multiple of 4: see GK_ALIGNED_BAR. It is no shorter than the longest window, or the cost of a bar
 * would grow with that. */
int32_t gk_time_tile(const gk_batch *batch, const gk_engine *engine, int32_t all, const double *tuples,
                     const gk_variant *last)
{
    const int64_t asked = batch->lanes->job->tile_bars;
    needs n = measure(batch, engine, tuples, last);
    double bars =
        fmin(engine->launch_work / n.work_per_bar, fmax(engine->series_bytes / n.bytes_per_bar, FEWEST_BARS));
    if (batch->lanes->team.size) bars = fmax(bars, TEAM_BARS);
    bars = asked && !batch->plan.looks_ahead ? (double)asked : fmax(bars, longest_halo(&batch->plan));
    return 4 * (int32_t)ceil(fmin(bars, all) / 4);
}
