/* Runs a batch in rounds. A round has a tile on each engine, and one thread serves them all, since a launch
 * returns at once. The order of launches, copies and waits decides how the host's work overlaps a GPU's. */
#include "runtime/exec/generations.h"

enum { KEPT_BYTES = 4 << 20 /* of the engine's memory, in a tile that a job keeps */ };

/* ---- The tiles of a round ---- */

/* Gives each engine its next tile, as far as the lanes from `first` go. They get lanes in proportion to their
 * speeds, and none more than it can hold. */
static void cut_round(gk_runner *run, uint64_t first)
{
    gk_batch *batch = &run->batch;
    gk_worker *w, *end = run->workers + run->worker_count;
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

/* Opens the tiles of the round that starts at `first`, and gives their number. */
static size_t open_round(gk_runner *run, uint64_t first)
{
    if (!run->next_count) cut_round(run, first);
    gk_arena_adopt(&run->lanes.task->arena, &run->next_arena);
    const size_t count = run->next_count;
    run->next_count = 0;
    for (size_t i = 0; i < count; i++) {
        gk_worker *w = gk_turn_to(run, i);
        w->tile = w->next;
        gk_open_tile(&w->tile, 0);
    }
    return count;
}

/* ---- Running them ---- */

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
static void run_in_segments(gk_tile *tile, int32_t begin, int32_t end, size_t *segment)
{
    gk_run_shared_stages(tile, begin, end);
    for (int32_t stop; begin < end; begin = stop) {
        stop = gk_segment_start(tile->batch->lanes->job, tile->symbols.at->symbol, *segment + 1);
        gk_run_last_stage(tile, begin, GK_MIN(stop, end));
        if (stop <= end) gk_finish_tile(tile);
        if (stop <= end && stop < tile->bars) gk_keep_totals(tile, (*segment)++);
    }
}

static void run_time_tile(gk_tile *tile, int32_t begin, int32_t end, size_t *segment)
{
    if (tile->batch->lanes->outputs.segments) {
        run_in_segments(tile, begin, end, segment);
    } else {
        gk_run_all_stages(tile, begin, end);
        if (end == tile->bars) gk_finish_tile(tile);
    }
    gk_run_histograms(tile, begin, end);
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

/* Queues the worker's next time tile, and does not wait for it. */
static void launch_next(gk_worker *w, const overlap *d, double *since)
{
    gk_tile *tile = &w->tile;
    w->begin = w->end;
    w->end = gk_bar_after(tile, w->begin, tile->time_tile);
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
static void take_time_tile(gk_runner *run, gk_worker *w, overlap *d, double *since)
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
        const gk_worker *w = &run->workers[i];
        const double part = (double)w->end / w->tile.bars;
        if (w->begin < w->end && part < least) least = part, next = i;
    }
    return next;
}

void gk_run_round(gk_runner *run, size_t count)
{
    gk_collector *collector = &run->collector;
    const gk_outputs *outputs = &run->lanes.outputs;
    gk_task *task = run->lanes.task;
    double since = gk_now();
    overlap d = {run, .active = count == 1 && run->next_count};
    for (size_t i = 0; i < count; i++) {
        gk_worker *w = gk_turn_to(run, i);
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
        gk_worker *w = gk_turn_to(run, i);
        take_time_tile(run, w, &d, &since);
        gk_report_run(run);
        since = gk_now();
        if (w->end < w->tile.bars)
            launch_next(w, &d, &since);
        else
            w->begin = w->end;
    }
    for (size_t i = 0; i < count; i++) {
        gk_tile *tile = &gk_turn_to(run, i)->tile;
        if (run->job->evolution)
            gk_judge_tile(tile);
        else if (!run->rerunning)
            gk_keep_results(collector, tile);
        if (outputs->bins) gk_keep_bins(collector, tile);
        gk_charge(tile->engine, GK_SECONDS_DOWNLOAD, &since);
        if (!run->rerunning) report_faulty_lines(run, tile);
    }
    if (!outputs->trades) return;
    const gk_tile *last = &run->workers[count - 1].tile;
    gk_list_trades(collector, (double)(last->first + last->count - run->workers->tile.first));
    gk_charge(last->engine, GK_SECONDS_DOWNLOAD, &since);
    gk_hand_over_trades(collector);
}

/* ---- All the rounds ---- */

static bool is_worth_keeping(const gk_runner *run)
{
    const gk_tile *tile = &run->workers->tile;
    return run->worker_count == 1 && run->symbols == 1 && !run->lanes.team.size &&
           tile->count == run->lanes.count && tile->time_tile >= tile->bars && !tile->has_snapshots &&
           tile->engine->allocated <= KEPT_BYTES && run->batch.graph && !run->lanes.row_symbols &&
           !run->collector.heap && !run->lanes.outputs.bins;
}

void gk_run_rounds(gk_task *task, void *runner)
{
    gk_runner *run = runner;
    gk_batch *batch = &run->batch;
    gk_engine *engine = &run->workers->engine;
    double since = gk_now();
    if (!engine->call.release) gk_open_engines(task, run);
    gk_plan_batch(batch, engine->mode);
    gk_charge(engine, GK_SECONDS_COMPILE, &since);
    if (gk_uses_device_memory(run)) engine->call.follow_stream(engine, run->job->cuda_stream);
    for (gk_worker *w = run->workers; w < run->workers + run->worker_count; w++)
        w->most_lanes = gk_tile_lanes(batch, &w->engine);
    if (run->job->evolution && gk_run_resident(run)) return;
    run->next_count = 0; /* a mode that failed may have left one */
    for (uint64_t first = batch->first; first < batch->end;) {
        gk_arena mark = task->arena;
        const size_t count = open_round(run, first);
        first = run->workers[count - 1].tile.first + run->workers[count - 1].tile.count;
        if (first < batch->end && gk_can_arrange_ahead(batch, engine)) cut_round(run, first);
        gk_run_round(run, count);
        if ((run->kept = is_worth_keeping(run))) return;
        gk_release_engines(run);
        gk_arena_rewind(&task->arena, mark);
    }
}
