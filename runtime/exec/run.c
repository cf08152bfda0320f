/* See run.h. */
#include "runtime/exec/run.h"

#include "runtime/exec/generations.h"

#include <stdio.h>
#include <stdlib.h>

enum { KEPT_BYTES = 4 << 20 /* of the engine's memory, in a tile that a job keeps */ };

/* An engine, with the tile that is on it. A run has one for the CPU, or one for each of its GPUs. */
typedef struct {
    gk_engine engine;   /* has no task until one is chosen */
    gk_tile tile, next; /* `next` is its tile in the next round */
    size_t most_lanes;
    int32_t begin, end; /* the time tile that is running */
    size_t segment;
    double done, to_do; /* lanes x bars of the tile */
} worker;

typedef struct gk_runner {
    gk_job *job;
    gk_table *const *data;
    size_t symbols;
    gk_collector collector;
    gk_lanes lanes;
    gk_batch batch;
    worker workers[GK_MAX_GPUS];
    size_t worker_count, at_work; /* the second is the index of the one that was last called */
    uint64_t end;                 /* of the lanes of this pass */
    const gk_symbol *warned;      /* the last symbol that was warned of */
    struct place {
        const gk_symbol *symbol;
        size_t line;
    } reported;         /* the last faulty line */
    bool second_pass;   /* the best lanes run again for their series, and give no results or notices */
    double done, to_do; /* lanes x bars, for the progress callback */

    /* Of the next round, once that has been cut. */
    size_t next_count;
    gk_arena next_arena; /* of its tiles' lanes, if they were arranged while this round ran */

    /* Of a run that the job keeps. */
    bool kept;
    gk_arena arena;
    gk_job job_then;
    gk_table table_then;
    double figures[GK_FIGURES];
} gk_runner;

/* ---- One round: a tile on each engine ---- */

/* Gives each engine its next tile, as far as the lanes from `first` go. They get lanes in proportion to their
 * speeds, and none more than it can hold. */
static void cut_round(gk_runner *run, uint64_t first)
{
    gk_batch *batch = &run->batch;
    worker *w, *end = run->workers + run->worker_count;
    const uint64_t stop = run->job->evolution ? gk_end_of_generation(batch, first) : batch->end;
    double speed = 0, round = (double)(stop - first);
    for (w = run->workers; w < end; w++) speed += w->engine.speed;
    for (w = run->workers; w < end; w++)
        round = fmin(round, (double)w->most_lanes * (speed / w->engine.speed));
    if (run->lanes.outputs.trades) round = fmin(round, gk_lanes_to_list(&run->collector, batch->bars));
    for (w = run->workers; w < end && first < stop; first += w++->next.count) {
        const size_t share = gk_share_of_lanes(batch, w->engine.speed / speed, round);
        const uint64_t last = GK_MIN(gk_tile_end(batch, first, GK_MIN(share, w->most_lanes)), stop);
        w->next = (gk_tile){batch, &w->engine, first, .count = (uint32_t)(last - first)};
    }
    run->next_count = (size_t)(w - run->workers);
}

static void arrange_next(gk_task *task, void *arg)
{
    (void)task;
    gk_runner *run = arg;
    for (size_t i = 0; i < run->next_count; i++) gk_arrange_tile(&run->workers[i].next);
}

/* Makes the lanes of the next round, if that has been cut, while the GPUs run this one. Their memory has to
 * outlast this round's, so it comes from an arena of its own. */
static void arrange_ahead(gk_runner *run)
{
    gk_task *task = run->lanes.task;
    if (!run->next_count || run->workers->next.projections) return;
    const gk_arena own = task->arena;
    task->arena = (gk_arena){0};
    const gk_fault fault = gk_try(task, arrange_next, run);
    run->next_arena = task->arena;
    task->arena = own;
    if (fault) gk_fail(task, fault, "%s", task->message);
}

/* What the host does while its one engine runs a time tile: it takes the outputs of the time tile before, and
 * arranges the next round. */
typedef struct {
    gk_runner *run;
    bool active;
    gk_series *series; /* the plan's; NULL unless downloads overlap */
    int32_t begin, end;
} overlap;

static void work_meanwhile(void *arg)
{
    const overlap *d = arg;
    if (d->series) gk_keep_series(&d->run->collector, &d->run->workers->tile, d->series, d->begin, d->end);
    arrange_ahead(d->run);
}

/* Gives the tile's outputs a second set of rows, and keeps the first, which holds bars begin..end-1. */
static void swap_outputs(overlap *d, int32_t begin, int32_t end)
{
    gk_tile *tile = &d->run->workers->tile;
    const gk_outputs *outputs = &d->run->lanes.outputs;
    for (size_t i = tile->batch->plan.columns, last = i + outputs->outs.count + outputs->trades; i < last;
         i++) {
        gk_series *view = &tile->series[i].view;
        void *spare = d->series[i].values;
        d->series[i] = *view;
        if (view->values && !tile->series[i].whole) view->values = spare ? spare : gk_new_rows(tile, i);
    }
    d->begin = begin;
    d->end = end;
}

/* Only the last stage has results, so only it stops where a segment ends. A window pass would pay for its
 * whole length at each stop. */
static void run_time_tile(gk_tile *tile, int32_t first, int32_t end, size_t *segment)
{
    const gk_job *job = tile->batch->lanes->job;
    gk_run_shared_stages(tile, first, end);
    for (int32_t begin = first, stop; begin < end; begin = stop) {
        stop = tile->batch->lanes->outputs.segments
                   ? gk_segment_start(job, tile->symbols.at->symbol, *segment + 1)
                   : tile->bars;
        gk_run_last_stage(tile, begin, GK_MIN(stop, end));
        if (stop <= end) gk_finish_tile(tile);
        if (stop <= end && stop < tile->bars) gk_keep_totals(tile, (*segment)++);
    }
    gk_run_histograms(tile, first, end);
}

static void report_faulty_lines(gk_runner *run, const gk_tile *tile)
{
    for (uint32_t lane = 0; run->batch.errors && lane < tile->count; lane++) {
        const char *error = run->batch.errors[gk_line_of(tile, lane)];
        const struct place place = {gk_run_of(tile, lane)->symbol, gk_line_of(tile, lane)};
        if (!error || (place.symbol == run->reported.symbol && place.line == run->reported.line)) continue;
        run->reported = place;
        gk_notify(run->lanes.ctx, "%s", error);
        run->collector.result->figures[GK_FAULTY_LINES]++;
    }
}

/* Makes a worker's GPU the current one. */
static worker *turn_to(gk_runner *run, size_t index)
{
    worker *w = &run->workers[run->at_work = index];
    if (run->worker_count > 1) w->engine.call.resume(&w->engine);
    return w;
}

/* Queues the worker's next time tile, and does not wait for it. */
static void launch_next(worker *w, const overlap *d, double *since)
{
    gk_tile *tile = &w->tile;
    w->begin = w->end;
    w->end = tile->bars - w->begin < tile->time_tile ? tile->bars : w->begin + tile->time_tile;
    gk_advance_series(tile, w->begin, w->end);
    gk_charge(&w->engine, GK_SECONDS_UPLOAD, since);
    if (!w->begin) gk_clear_bins(tile);
    if (!w->begin) gk_start_tile(tile);
    if (d->active) w->engine.call.start_clock(&w->engine);
    run_time_tile(tile, w->begin, w->end, &w->segment);
    if (!d->active) gk_charge(&w->engine, GK_SECONDS_KERNEL, since);
}

/* Waits for that, and keeps its series. Where the host works beside a kernel, the time that they share is
 * charged to the kernel. */
static void take_time_tile(gk_runner *run, worker *w, overlap *d, double *since)
{
    gk_tile *tile = &w->tile;
    gk_engine *engine = &w->engine;
    if (d->active) {
        double seconds = engine->call.overlap(engine, work_meanwhile, d);
        engine->figures[GK_SECONDS_KERNEL] += seconds;
        *since += seconds;
    } else {
        engine->call.wait(engine);
        gk_charge(engine, GK_SECONDS_KERNEL, since);
    }
    gk_check_faults(tile);
    const double done = w->end == tile->bars ? w->to_do : floor(w->to_do * w->end / tile->bars);
    run->done += done - w->done;
    w->done = done;
    if (d->series && w->end < tile->bars)
        swap_outputs(d, w->begin, w->end);
    else
        gk_keep_series(&run->collector, tile, tile->uploaded, w->begin, w->end);
    gk_charge(engine, GK_SECONDS_DOWNLOAD, since);
}

/* The tiles were sized to end together, so the one that has come least far is the next to need the host.
 * Gives `count` once all have ended. */
static size_t next_in_need(const gk_runner *run, size_t count)
{
    size_t next = count;
    double least = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const worker *w = &run->workers[i];
        const double part = (double)w->end / w->tile.bars;
        if (w->begin < w->end && part < least) least = part, next = i;
    }
    return next;
}

/* Runs the open tiles of the first `count` workers. One thread serves them all, since a launch returns at
 * once. Their results are kept in the order of the lanes. */
static void run_round(gk_runner *run, size_t count)
{
    gk_collector *collector = &run->collector;
    const gk_outputs *outputs = &run->lanes.outputs;
    gk_task *task = run->lanes.task;
    double since = gk_now();
    overlap d = {run, .active = count == 1 && run->next_count};
    for (size_t i = 0; i < count; i++) {
        worker *w = turn_to(run, i);
        gk_tile *tile = &w->tile;
        w->segment = 0;
        w->done = w->to_do = w->end = 0;
        GK_EACH_IN (const gk_symbol_run, each, tile->symbols)
            w->to_do += (double)(each->end - each->first) * each->symbol->bars;
        for (size_t out = 0; out < outputs->outs.count; out++)
            gk_bind_out(tile, out, gk_out_in_place(collector, tile, out));
        /* With several GPUs, the download from one overlaps the kernels of the others. */
        if (count == 1 && w->engine.call.overlap && tile->time_tile < tile->bars &&
            outputs->outs.count + outputs->trades && !tile->series[run->batch.plan.columns].whole)
            d.series = GK_NEW(task, gk_series, run->batch.plan.series.count);
        d.active |= d.series != NULL;
        launch_next(w, &d, &since);
    }
    if (!d.active) arrange_ahead(run);
    for (size_t i; (i = next_in_need(run, count)) < count;) {
        worker *w = turn_to(run, i);
        take_time_tile(run, w, &d, &since);
        gk_report_progress(task, run->lanes.ctx, fmin(run->done / run->to_do, 1));
        since = gk_now();
        if (w->end < w->tile.bars)
            launch_next(w, &d, &since);
        else
            w->begin = w->end;
    }
    for (size_t i = 0; i < count; i++) {
        gk_tile *tile = &turn_to(run, i)->tile;
        if (run->job->evolution)
            gk_judge_tile(tile);
        else if (!run->second_pass)
            gk_keep_results(collector, tile);
        if (outputs->bins) gk_keep_bins(collector, tile);
        gk_charge(tile->engine, GK_SECONDS_DOWNLOAD, &since);
        if (!run->second_pass) report_faulty_lines(run, tile);
    }
    if (!outputs->trades) return;
    const gk_tile *last = &run->workers[count - 1].tile;
    gk_list_trades(collector, (double)(last->first + last->count - run->workers->tile.first));
    gk_charge(last->engine, GK_SECONDS_DOWNLOAD, &since);
    gk_hand_over_trades(collector);
}

/* ---- One batch ---- */

static void release(gk_runner *run)
{
    for (worker *w = run->workers; w < run->workers + run->worker_count; w++) {
        if (w->engine.call.release) w->engine.call.release(&w->engine);
        w->engine.allocated = 0;
    }
}

static bool uses_device_memory(const gk_runner *run)
{
    bool uses = run->job->series_on_device;
    for (size_t i = 0; i < run->symbols; i++) uses |= run->data[i]->on_device != NULL;
    return uses;
}

static bool is_worth_keeping(const gk_runner *run)
{
    const gk_tile *tile = &run->workers->tile;
    return run->worker_count == 1 && run->symbols == 1 && !run->lanes.team.size &&
           tile->count == run->lanes.count && tile->time_tile >= tile->bars && !tile->has_snapshots &&
           tile->engine->allocated <= KEPT_BYTES && run->batch.graph && !run->lanes.row_symbols &&
           !run->collector.heap && !run->lanes.outputs.bins;
}

/* Opens the tiles of the round that starts at `first`, and gives their number. */
static size_t open_round(gk_runner *run, uint64_t first)
{
    if (!run->next_count) cut_round(run, first);
    gk_arena_adopt(&run->lanes.task->arena, &run->next_arena);
    const size_t count = run->next_count;
    run->next_count = 0;
    for (size_t i = 0; i < count; i++) {
        worker *w = turn_to(run, i);
        w->tile = w->next;
        gk_open_tile(&w->tile, 0);
    }
    return count;
}

/* Opens an engine in the mode of the first, on each of the job's GPUs if that is a GPU mode. */
static void open_engines(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    const gk_engine blank = {task, run->lanes.ctx, run->workers->engine.mode, run->lanes.threads,
                             .figures = run->collector.result->figures};
    run->worker_count = blank.mode == GK_CPU ? 1 : gk_list_gpus(run->job->gpus).count;
    for (size_t i = 0; i < run->worker_count; i++) run->workers[i].engine = blank;
    if (run->worker_count > 1 && uses_device_memory(run))
        gk_fail(task, GK_FAULT_USAGE,
                "device memory lies on one GPU, so --device has to name that one alone");
    for (run->at_work = 0; run->at_work < run->worker_count; run->at_work++)
        gk_open_engine(&run->workers[run->at_work].engine, run->job, run->at_work);
}

/* Gives false, having run nothing, if a search's shared series do not fit in a resident tile. */
static bool run_resident(gk_runner *run)
{
    gk_tile **tiles = GK_NEW(run->lanes.task, gk_tile *, run->worker_count);
    for (size_t i = 0; i < run->worker_count; i++) {
        worker *w = &run->workers[i];
        w->tile = (gk_tile){&run->batch, &w->engine, .count = (uint32_t)w->most_lanes};
        tiles[i] = &w->tile;
    }
    const bool ran = gk_run_resident(tiles, run->worker_count, &run->at_work, &run->done, run->to_do);
    if (ran) release(run);
    return ran;
}

static void run_tiles(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    gk_batch *batch = &run->batch;
    gk_engine *engine = &run->workers->engine;
    double since = gk_now();
    if (!engine->call.release) open_engines(task, run);
    gk_plan_batch(batch, engine->mode);
    gk_charge(engine, GK_SECONDS_COMPILE, &since);
    if (uses_device_memory(run)) engine->call.follow_stream(engine, run->job->cuda_stream);
    for (worker *w = run->workers; w < run->workers + run->worker_count; w++)
        w->most_lanes = gk_tile_lanes(batch, &w->engine);
    if (run->job->evolution && run_resident(run)) return;
    run->next_count = 0; /* a mode that failed may have left one */
    for (uint64_t first = batch->first; first < batch->end;) {
        gk_arena mark = task->arena;
        const size_t count = open_round(run, first);
        first = run->workers[count - 1].tile.first + run->workers[count - 1].tile.count;
        if (first < batch->end && gk_can_arrange_ahead(batch, engine)) cut_round(run, first);
        run_round(run, count);
        if ((run->kept = is_worth_keeping(run))) return;
        release(run);
        gk_arena_rewind(&task->arena, mark);
    }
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

/* Opens the job's mode, or for `auto` the fastest that opens. The batch stands for all that are left. */
static void choose_engine(gk_runner *run)
{
    gk_task *task = run->lanes.task;
    const gk_mode named = (gk_mode)run->job->mode;
    gk_engine *engine = &run->workers->engine;
    double seconds[GK_AUTO], since = gk_now();
    const char *reason = NULL; /* why the fastest did not open */
    if (named == GK_CPU && uses_device_memory(run))
        gk_fail(task, GK_FAULT_USAGE, "the cpu mode cannot reach device memory; use auto, interp or jit");
    gk_estimate(&run->batch,
                (double)(run->end - run->batch.first) / (double)(run->batch.end - run->batch.first), seconds);
    if (uses_device_memory(run)) seconds[GK_CPU] = INFINITY;
    for (;;) {
        gk_mode mode = GK_CPU;
        for (gk_mode other = GK_INTERP; other < GK_AUTO; other++)
            if (seconds[other] < seconds[mode]) mode = other;
        engine->mode = mode = named == GK_AUTO ? mode : named;
        gk_fault fault = try_on_engines(run, open_engines);
        if (!fault) break;
        seconds[mode] = INFINITY;
        bool others = isfinite(fmin(seconds[GK_CPU], fmin(seconds[GK_INTERP], seconds[GK_JIT])));
        if (named != GK_AUTO || mode == GK_CPU || !others || fault != GK_FAULT_MACHINE)
            gk_fail(task, fault, "%s", task->message);
        if (!reason)
            reason = gk_format(task, "the %s mode cannot start: %s", gk_mode_names[mode], task->message);
    }
    if (reason && !run->second_pass && gk_count_gpus()) /* a machine without a GPU needs no telling */
        gk_notify(engine->ctx, "warning: running in the %s mode, since %s", gk_mode_names[engine->mode],
                  reason);
    if (!run->second_pass) memcpy(&engine->figures[GK_ESTIMATE_CPU], seconds, sizeof seconds);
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
    release(run);
    engine->call = (gk_engine_calls){0};
    engine->mode = next;
    return true;
}

static void name_engine(gk_runner *run)
{
    gk_result *result = run->collector.result;
    const char *names = run->workers->engine.device;
    for (size_t i = 1; i < run->worker_count; i++)
        names = gk_format(run->lanes.task, "%s + %s", names, run->workers[i].engine.device);
    result->mode = run->workers->engine.mode;
    result->device = gk_copy_in(run->lanes.task, &result->lanes->arena, names, strlen(names) + 1, 1);
}

static void run_batch(gk_runner *run)
{
    gk_task *task = run->lanes.task;
    gk_batch *batch = &run->batch;
    gk_engine *engine = &run->workers->engine;
    for (gk_symbol_run each = {.end = batch->first}; !run->second_pass && each.end < batch->end;
         run->warned = each.symbol) {
        each = gk_next_symbol_run(&run->lanes, each.end, batch->end);
        if (each.symbol != run->warned) gk_warn_of_data(&run->lanes, each.symbol);
    }
    double since = gk_now();
    gk_plan_batch(batch, engine->task                ? engine->mode
                         : run->job->mode == GK_AUTO ? GK_CPU
                                                     : (gk_mode)run->job->mode);
    gk_charge(engine, GK_SECONDS_COMPILE, &since);
    if (!engine->task) choose_engine(run);
    if (!run->second_pass) name_engine(run); /* a search that is stopped still tells where it ran */
    gk_start_series(&run->collector, batch, engine, run->end);
    gk_start_bins(&run->collector, batch);
    /* Until a bar has run, nothing has been collected, so the batch can start again in another mode. */
    const double done = run->done;
    for (gk_fault fault; (fault = try_on_engines(run, run_tiles));)
        if (fault != GK_FAULT_MACHINE || run->done > done || !step_down(run))
            gk_fail(task, fault, "%s", task->message);
    if (batch->mode == GK_JIT) gk_remember_compiled(batch);
    if (!run->second_pass) name_engine(run);
}

/* ---- The whole run ---- */

static void run_lanes(gk_runner *run, uint64_t first, uint64_t end)
{
    gk_arena *arena = &run->lanes.task->arena;
    run->workers->engine = (gk_engine){.figures = run->collector.result->figures};
    run->collector.first_lane = first;
    run->end = end;
    for (gk_symbol_run each = {.end = first}; !run->second_pass && each.end < end;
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
static void run_second_pass(gk_runner *run, gk_outputs outputs)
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
    run->second_pass = true;
    run_lanes(run, 0, lanes->count);
}

static uint64_t shard_start(uint64_t lanes, int64_t shard, int64_t shards)
{
    return lanes / (uint64_t)shards * (uint64_t)shard +
           lanes % (uint64_t)shards * (uint64_t)shard / (uint64_t)shards;
}

static void finish(gk_runner *run, uint64_t lanes, gk_outputs all)
{
    gk_collector *c = &run->collector;
    double *figures = c->result->figures;
    figures[GK_LANES] = (double)lanes;
    figures[GK_LANE_BARS] = run->done;
    gk_warn_of_tallies(c);
    if (c->heap) gk_sort_rows(c);
    if (c->heap && all.outs.count + all.bins + all.trades) run_second_pass(run, all);
    run->lanes.outputs = all;
    if (all.trades) gk_finish_trades(c);
    if (all.segments) gk_finish_segments(c);
    gk_finish_result(c);
}

static void plan_and_run(gk_task *task, void *arg)
{
    gk_runner *run = arg;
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
    finish(run, rows, all);
}

static void run_again(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    const size_t allocated = run->workers->engine.allocated;
    double *figures = run->workers->engine.figures = run->collector.result->figures;
    for (int i = GK_REGISTERS; i <= GK_ESTIMATE_JIT; i++)
        figures[i] = i == GK_CACHE_MISSES ? 0 : run->figures[i];
    run->lanes.task = task;
    run->done = 0;
    gk_warn_of_symbol(run->job, run->lanes.symbols);
    gk_start_result(&run->collector, run->workers->tile.count);
    gk_start_series(&run->collector, &run->batch, &run->workers->engine, run->end);
    if (uses_device_memory(run))
        run->workers->engine.call.follow_stream(&run->workers->engine, run->job->cuda_stream);
    run_round(run, 1);
    name_engine(run);
    finish(run, run->workers->tile.count, run->lanes.outputs);
    run->kept =
        run->workers->engine.allocated == allocated; /* what it added is listed in this task's arena */
}

static bool can_run_again(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    gk_runner *run = job->kept;
    // NOLINTBEGIN(bugprone-suspicious-memory-comparison): they were copied byte for byte
    if (!run || count != 1 || data[0] != run->lanes.symbols->table ||
        memcmp(&run->job_then, job, sizeof *job) != 0 ||
        memcmp(&run->table_then, data[0], sizeof *data[0]) != 0)
        return false;
    // NOLINTEND(bugprone-suspicious-memory-comparison)
    run->workers->engine.task = task;
    return run->workers->engine.call.resume(&run->workers->engine);
}

void gk_run_job(gk_task *task, gk_job *job, gk_table *const *data, size_t count, gk_result *result)
{
    const bool again = can_run_again(task, job, data, count);
    if (!again) gk_forget_run(job);
    gk_runner *run = again ? job->kept : gk_new_handle(task, sizeof *run);
    job->kept = run;
    run->job = job;
    run->data = data;
    run->symbols = count;
    run->collector = (gk_collector){.result = result, .lanes = &run->lanes};
    result->device = "nothing";
    gk_fault fault = gk_try(task, again ? run_again : plan_and_run, run);
    if (fault || !run->kept) gk_forget_run(job);
    if (fault) gk_fail(task, fault, "%s", task->message);
    if (again || !job->kept) return;
    gk_arena_adopt(&run->arena, &task->arena);
    memcpy(&run->job_then, job, sizeof *job);
    memcpy(&run->table_then, data[0], sizeof *data[0]);
    memcpy(run->figures, result->figures, sizeof run->figures);
}

void gk_forget_run(gk_job *job)
{
    if (!job->kept) return;
    release(job->kept);
    gk_arena_free(&job->kept->arena);
    gk_arena_free(&job->kept->next_arena);
    free(job->kept);
    job->kept = NULL;
}
