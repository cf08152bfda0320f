/* A shared stage such as rsi(close, 2) has a few lanes, whose bars run one after another. A GPU thread is
 * several times slower at that than a CPU core, and an interpreter there a hundred times, while all the other
 * lanes wait. So such a stage runs on the host, and its series are copied there and back. */
#include "runtime/exec/tile.h"

#include "kernels/ops/ops.h"

gk_engine *gk_engine_of_stage(gk_tile *tile, size_t index)
{
    gk_engine *engine = tile->engine;
    const gk_plan *plan = &tile->batch->plan;
    const gk_routine *parts = tile->batch->stages[index].part;
    if (engine->mode == GK_CPU || index == plan->stages.count || parts[GK_BODY].parallel) return engine;
    const uint32_t lanes = tile->projections[plan->stages.at[index].subset].count;
    if (lanes > plan->host_lanes) return engine;
    /* Lookups and ndarrays are on the GPU alone. */
    if (tile->batch->lanes->ndarray || gk_has_op(&parts[GK_BODY], GK_OP_ENTRY) ||
        gk_has_op(&parts[GK_PROLOGUE], GK_OP_ENTRY))
        return engine;
    if (!tile->host) {
        tile->host = GK_NEW(engine->task, gk_engine, 1);
        *tile->host = (gk_engine){engine->task, engine->ctx, GK_CPU, .threads = engine->threads};
        gk_open_cpu(tile->host);
    }
    return tile->host;
}

/* Gives the host a copy of each series that the work uses. That has the bars begin..end-1, and all earlier
 * ones if it is read with a lag. */
static const gk_series *copy_to_host(gk_tile *tile, const gk_work *work, int32_t begin, int32_t end)
{
    gk_engine *engine = tile->engine;
    gk_series *copies = GK_NEW(engine->task, gk_series, tile->batch->plan.series.count);
    const gk_insn *code = work->routines->code;
    for (const gk_insn *insn = code; insn < code + work->routines->count; insn++) {
        if (insn->op != GK_OP_COLUMN && insn->op != GK_OP_LOAD && insn->op != GK_OP_STORE) continue;
        gk_series view = tile->series[insn->index].view, *copy = &copies[insn->index];
        const bool lags = insn->op == GK_OP_LOAD && insn->b != GK_NO_SLOT;
        const int32_t first = lags ? view.first : begin, last = lags ? view.end : end;
        const size_t bytes = (size_t)(last - first) * gk_row_bytes(view);
        if (copy->values && copy->first <= first && copy->end >= last) continue;
        *copy = (gk_series){GK_NEW(engine->task, char, bytes), first, last, view.pitch, view.type};
        if (insn->op != GK_OP_STORE)
            engine->call.copy(engine, copy->values, gk_locate(view, first, 0), bytes, GK_FROM_ENGINE);
    }
    return copies;
}

/* Runs the work on those copies, which are args.series, and sends the GPU what it has stored. */
static void run_on_copies(gk_tile *tile, const gk_work *work, gk_launch_args args)
{
    gk_engine *engine = tile->engine;
    const gk_insn *code = work->routines->code;
    tile->host->task = engine->task;
    tile->host->call.launch(tile->host, work, args);
    for (const gk_insn *insn = code; insn < code + work->routines->count; insn++) {
        if (insn->op != GK_OP_STORE) continue;
        const gk_series view = tile->series[insn->index].view;
        engine->call.copy(engine, gk_locate(view, args.begin, 0),
                          gk_locate(args.series[insn->index], args.begin, 0),
                          (size_t)(args.end - args.begin) * gk_row_bytes(view), GK_TO_ENGINE);
    }
}

void gk_launch_on_host(gk_tile *tile, const gk_work *work, gk_launch_args args)
{
    gk_arena *arena = &tile->engine->task->arena;
    const gk_arena mark = *arena;
    args.series = copy_to_host(tile, work, args.begin, args.end);
    run_on_copies(tile, work, args);
    gk_arena_rewind(arena, mark);
}

/* With a stage on the host, the bars run in pieces, so that the GPU waits only for the first, and then runs
 * each piece while the host computes the next. The host is usually much the faster, so the pieces can grow
 * quickly. */
void gk_run_all_stages(gk_tile *tile, int32_t begin, int32_t end)
{
    enum { FIRST_PIECE = 32 * GK_WORD_BARS, GROWTH = 4 };
    const gk_plan *plan = &tile->batch->plan;
    if (!tile->host || plan->looks_ahead || end - begin < 2 * FIRST_PIECE) {
        gk_run_shared_stages(tile, begin, end);
        gk_run_last_stage(tile, begin, end);
        return;
    }
    size_t own = 0;
    while (tile->stages[own].engine != tile->host) own++;
    gk_run_stages(tile, 0, own, begin, end);

    gk_arena *arena = &tile->engine->task->arena;
    const gk_arena mark = *arena;
    const gk_work *work = &tile->stages[own].work[GK_BODY];
    gk_launch_args args = tile->stages[own].args;
    args.series = copy_to_host(tile, work, begin, end);
    args.end = begin;
    for (int64_t piece = FIRST_PIECE; args.end < end; piece *= GROWTH) {
        args.begin = args.end;
        args.end = end - args.begin < 2 * piece ? end : args.begin + (int32_t)piece;
        run_on_copies(tile, work, args);
        gk_run_stages(tile, own + 1, plan->stages.count, args.begin, args.end);
        gk_run_last_stage(tile, args.begin, args.end);
    }
    gk_arena_rewind(arena, mark);
}
