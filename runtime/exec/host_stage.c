/* A shared stage such as rsi(close, 2) has a few lanes, whose bars run one after another. A GPU thread is
 * several times slower at that than a CPU core, and an interpreter there a hundred times, while all the other
 * lanes wait. So such a stage runs on the host, and its series are copied there and back. */
#include "runtime/exec/tile.h"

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

/* The host's copy of a series has the bars of the launch, and all earlier ones if it is read with a lag. */
void gk_launch_on_host(gk_tile *tile, const gk_work *work, gk_launch_args args)
{
    gk_engine *engine = tile->engine;
    gk_task *task = tile->host->task = engine->task;
    gk_arena mark = task->arena;
    gk_series *copies = GK_NEW(task, gk_series, tile->batch->plan.series.count);
    const gk_insn *code = work->routines->code, *end = code + work->routines->count;
    for (const gk_insn *insn = code; insn < end; insn++) {
        if (insn->op != GK_OP_COLUMN && insn->op != GK_OP_LOAD && insn->op != GK_OP_STORE) continue;
        gk_series view = tile->series[insn->index].view, *copy = &copies[insn->index];
        const bool lags = insn->op == GK_OP_LOAD && insn->b != GK_NO_SLOT;
        const int32_t first = lags ? view.first : args.begin, last = lags ? view.end : args.end;
        const size_t row = view.pitch * gk_type_size(view.type), bytes = (size_t)(last - first) * row;
        if (copy->values && copy->first <= first && copy->end >= last) continue;
        *copy = (gk_series){GK_NEW(task, char, bytes), first, last, view.pitch, view.type};
        if (insn->op != GK_OP_STORE)
            engine->call.copy(engine, copy->values, (char *)view.values + (size_t)(first - view.first) * row,
                              bytes, GK_FROM_ENGINE);
    }
    args.series = copies;
    tile->host->call.launch(tile->host, work, args);
    for (const gk_insn *insn = code; insn < end; insn++) {
        if (insn->op != GK_OP_STORE) continue;
        const gk_series view = tile->series[insn->index].view;
        const size_t row = view.pitch * gk_type_size(view.type);
        engine->call.copy(engine, (char *)view.values + (size_t)(args.begin - view.first) * row,
                          copies[insn->index].values, (size_t)(args.end - args.begin) * row, GK_TO_ENGINE);
    }
    gk_arena_rewind(&task->arena, mark);
}
