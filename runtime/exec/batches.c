/* Finds a job's lanes, and runs them a batch at a time. Where they are ranked, the best then run again. */
#include "runtime/exec/runner.h"

static void run_batch(gk_runner *run)
{
    gk_batch *batch = &run->batch;
    gk_engine *engine = &run->workers->engine;
    for (gk_symbol_run each = {.end = batch->first}; !run->rerunning && each.end < batch->end;
         run->warned = each.symbol) {
        each = gk_next_symbol_run(&run->lanes, each.end, batch->end);
        if (each.symbol != run->warned) gk_warn_of_data(&run->lanes, each.symbol);
    }
    double since = gk_now();
    gk_plan_batch(batch, engine->task                ? engine->mode
                         : run->job->mode == GK_AUTO ? GK_CPU
                                                     : (gk_mode)run->job->mode);
    gk_charge(engine, GK_SECONDS_COMPILE, &since);
    if (!engine->task) gk_choose_engines(run);
    if (!run->rerunning) gk_name_engines(run); /* a search that is stopped still tells where it ran */
    gk_start_series(&run->collector, batch, engine, run->end);
    gk_start_bins(&run->collector, batch);
    gk_run_on_engines(run, gk_run_rounds);
    if (batch->mode == GK_JIT) gk_remember_compiled(batch);
    if (!run->rerunning) gk_name_engines(run);
}

static void run_lanes(gk_runner *run, uint64_t first, uint64_t end)
{
    gk_arena *arena = &run->lanes.task->arena;
    run->workers->engine = (gk_engine){.figures = run->collector.result->figures};
    run->collector.first_lane = first;
    run->end = end;
    for (gk_symbol_run each = {.end = first}; !run->rerunning && each.end < end;
         run->to_do += (double)(each.end - each.first) * each.symbol->bars)
        each = gk_next_symbol_run(&run->lanes, each.end, end);
    for (; first < end; first = run->batch.end) {
        gk_arena mark = *arena;
        run->batch = gk_next_batch(&run->lanes, first, end);
        run_batch(run);
        if (!run->kept) gk_arena_rewind(arena, mark);
    }
}

/* Runs the best lanes again for their series, bins and trades, which are too many to keep for every lane. */
static void rerun_best(gk_runner *run, gk_outputs outputs)
{
    gk_collector *c = &run->collector;
    gk_lanes *lanes = &run->lanes;
    gk_grid *grid = &lanes->grid;
    const size_t rows = c->result->rows;
    outputs.results.count = outputs.metrics = outputs.named = outputs.segments = outputs.tallies = 0;
    lanes->outputs = outputs;
    if (!lanes->team.size) lanes->row_symbols = c->symbol ? c->symbol : GK_NEW(lanes->task, int64_t, rows);
    c->picks = lanes->team.size && !lanes->team.portfolio;
    grid->count = rows;
    lanes->count = rows * gk_lanes_run_per_row(c);
    grid->in_rows = true;
    grid->sample = grid->tests = grid->test.count = 0;
    for (size_t p = 0; p < c->params; p++)
        if (grid->bound[p].op == GK_OP_CELL)
            grid->values[grid->bound[p].index] = (gk_values){.count = rows, .list = c->columns[p]};
    double *lines = GK_NEW(lanes->task, double, c->line ? rows : 0);
    for (size_t row = 0; c->line && row < rows; row++) lines[row] = (double)c->line[row];
    if (c->line) grid->values[grid->axes - 1] = (gk_values){.count = rows, .list = lines};
    run->rerunning = true;
    run_lanes(run, 0, lanes->count);
}

static uint64_t shard_start(uint64_t lanes, int64_t shard, int64_t shards)
{
    return lanes / (uint64_t)shards * (uint64_t)shard +
           lanes % (uint64_t)shards * (uint64_t)shard / (uint64_t)shards;
}

void gk_finish_run(gk_runner *run, uint64_t lanes, gk_outputs all)
{
    gk_collector *c = &run->collector;
    double *figures = c->result->figures;
    figures[GK_LANES] = (double)lanes;
    figures[GK_LANE_BARS] = run->done;
    gk_warn_of_tallies(c);
    if (c->heap) gk_sort_rows(c);
    if (c->heap && all.outs.count + all.bins + all.trades) rerun_best(run, all);
    run->lanes.outputs = all;
    if (all.trades) gk_finish_trades(c);
    if (all.segments) gk_finish_segments(c);
    gk_finish_result(c);
}

void gk_plan_and_run(gk_task *task, void *runner)
{
    gk_runner *run = runner;
    const gk_job *job = run->job;
    gk_outputs *outputs = &run->lanes.outputs;
    double since = gk_now();
    gk_find_lanes(task, job, run->data, run->symbols, &run->lanes);
    gk_merge_factor_warnings(run->lanes.symbols, run->lanes.symbol_count);
    run->collector.result->figures[GK_SECONDS_COMPILE] += gk_now() - since;
    const uint64_t team = GK_MAX(run->lanes.team.size, 1);
    const uint64_t first = team * shard_start(run->lanes.count / team, job->shard, job->shards);
    const uint64_t end = team * shard_start(run->lanes.count / team, job->shard + 1, job->shards);
    const uint64_t rows = (end - first) / gk_lanes_per_row(&run->lanes);
    const gk_outputs all = *outputs;
    gk_start_result(&run->collector, rows);
    if (all.ranked >= 0) {
        outputs->later_outs = (gk_names){all.outs.at, all.outs.count - all.of_account, 0};
        outputs->outs.count = outputs->bins = outputs->trades = outputs->of_account = outputs->equity = 0;
    }
    run_lanes(run, first, end);
    gk_finish_run(run, rows, all);
}
