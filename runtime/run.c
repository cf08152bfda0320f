/* gk_run, and the two ways to stop short of it: gk_check and gk_emit. */
#include "result.h"

#include "threads.h"

#include <stdlib.h>
#include <string.h>

void gk_charge(gk_runner *run, gk_figure figure, double *since)
{
    double now = gk_now();
    run->result->figures[figure] += now - *since;
    *since = now;
}

void gk_name_engine(gk_runner *run)
{
    const char *device = run->engine.device;
    run->result->mode = run->engine.mode;
    run->result->device = gk_copy_in(run->task, &run->result->lanes->arena, device, strlen(device) + 1, 1);
}

static void report_faulty_lines(const gk_tile *tile)
{
    gk_runner *run = tile->batch->run;
    for (uint32_t lane = 0; tile->errors && !run->quiet && lane < tile->count; lane++) {
        if (!tile->errors[lane]) continue;
        gk_notify(run->ctx, "%s", tile->errors[lane]);
        run->result->figures[GK_FAULTY_LINES]++;
    }
}

/* What a population's lines need of lane memory is known only once they are compiled. */
static bool fits(const gk_tile *tile)
{
    double rows = 0;
    for (size_t i = 0; tile->errors && i < tile->variant_count; i++)
        rows = fmax(rows, (double)tile->variants[i].rows + tile->variants[i].cells);
    return tile->count == 1 || rows * tile->count * sizeof(double) <= tile->batch->run->engine.most_bytes;
}

/* Without an engine, the tiles are only compiled. */
static void run_tiles(gk_batch *batch)
{
    gk_runner *run = batch->run;
    gk_task *task = run->task;
    size_t most = run->engine.task ? gk_tile_lanes(batch) : 1 << 16;
    for (uint64_t first = 0; first < batch->count;) {
        gk_arena mark = task->arena;
        gk_tile tile = {
            .batch = batch, .first = first, .count = (uint32_t)GK_MIN(most, batch->count - first)};
        double *params = GK_NEW(task, double, (size_t)batch->plan.params *tile.count);
        gk_take_params(batch, first, tile.count, params);
        tile.params = params;
        gk_arrange(&tile);
        if (!run->engine.task || fits(&tile)) {
            if (run->engine.task) gk_run_tile(&tile);
            report_faulty_lines(&tile);
            first += tile.count;
        } else {
            most = (tile.count + 7) / 8;
        }
        gk_arena_rewind(&task->arena, mark);
    }
}

static void plan(gk_batch *batch)
{
    double since = gk_now();
    gk_plan_batch(batch);
    gk_charge(batch->run, GK_SECONDS_COMPILE, &since);
}

static void run_on_engine(gk_task *task, void *arg)
{
    gk_batch *batch = arg;
    gk_runner *run = batch->run;
    if (!run->engine.call.release) gk_open_engine(&run->engine, run->job);
    if (batch->mode != run->engine.mode) {
        batch->mode = run->engine.mode;
        plan(batch);
    }
    (void)task;
    if (!run->result->device) gk_name_engine(run);
    run_tiles(batch);
}

/* Where a GPU mode that `auto` chose has failed, takes the fastest of those that need less. */
static bool step_down(gk_runner *run)
{
    static const char *const names[] = {GK_MODE_NAMES};
    gk_engine *engine = &run->engine;
    const double *seconds = &run->result->figures[GK_ESTIMATE_CPU];
    gk_mode next = engine->mode == GK_JIT && seconds[GK_INTERP] < seconds[GK_CPU] ? GK_INTERP : GK_CPU;
    if (run->job->mode != GK_AUTO || engine->mode == GK_CPU || isinf(seconds[next])) return false;
    gk_notify(run->ctx, "warning: carrying on in the %s mode, since the %s mode failed: %s", names[next],
              names[engine->mode], run->task->message);
    if (engine->call.release) engine->call.release(engine);
    engine->call = (gk_engine_calls){0};
    engine->mode = next;
    if (!run->quiet) run->result->device = NULL;
    return true;
}

/* The first batch of a pass chooses the engine, for `repeats` like itself. */
static void run_batch(gk_batch *batch, double repeats)
{
    gk_runner *run = batch->run;
    gk_arena mark = run->task->arena;
    batch->table = run->data[batch->symbol];
    batch->mode = run->engine.mode;
    gk_read_settings(batch);
    plan(batch);
    if (!run->engine.task) {
        gk_choose_engine(batch, repeats);
        run->lane_bars = fmax(run->lane_bars, (double)batch->count * batch->bars * repeats);
    }
    gk_start_series(batch);
    /* Until a bar has run, nothing has been kept, and the batch can start again. */
    double done = run->lane_bars_done;
    for (gk_fault fault; (fault = gk_try(run->task, run_on_engine, batch));)
        if (fault != GK_FAULT_MACHINE || run->lane_bars_done > done || !step_down(run))
            gk_fail(run->task, fault, "%s", run->task->message);
    if (batch->mode == GK_JIT) gk_remember_compiled(batch);
    gk_arena_rewind(&run->task->arena, mark);
}

/* Runs the best lanes again for their series and trades, which are too many to keep for every lane. */
static void rerun_rows(gk_runner *run, gk_outputs outputs, const gk_lanes *all)
{
    const gk_result *r = run->result;
    outputs.results.count = outputs.metrics = outputs.named = outputs.segments = outputs.tally = 0;
    run->engine = (gk_engine){0};
    run->quiet = true;
    for (size_t first = 0, last; first < r->rows; first = last) {
        size_t symbol = r->symbol ? (size_t)r->symbol[first] : 0;
        for (last = first + 1; last < r->rows && (!r->symbol || r->symbol[last] == r->symbol[first]);) last++;
        gk_values values[GK_MAX_PARAMS];
        for (size_t p = 0; p < r->params; p++)
            values[p] = (gk_values){.count = all->bound[p].op == GK_OP_CONST ? 1 : last - first,
                                    .list = r->columns[p] + first};
        gk_lanes lanes = {0};
        if (all->unit) gk_survey(run->task, run->ctx, all->unit, values, true, all->tables, &lanes);
        gk_batch batch = {.run = run,
                          .outputs = &outputs,
                          .lanes = &lanes,
                          .count = last - first,
                          .lines = r->line ? r->line + first : NULL,
                          .symbol = symbol,
                          .first_row = first};
        run_batch(&batch, (double)r->rows / (double)batch.count);
    }
}

static void open_result(gk_task *task, gk_runner *run)
{
    run->task = task;
    run->ctx = run->job->program->ctx;
    if (!run->result) run->result = calloc(1, sizeof *run->result);
    if (!run->result) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
}

static void start(gk_task *task, gk_runner *run, gk_lanes *lanes, gk_outputs *outputs)
{
    open_result(task, run);
    run->threads = run->job->threads ? (size_t)run->job->threads : gk_core_count();
    gk_result *r = run->result;
    *outputs = gk_choose_outputs(task, run->job, &r->ranked, &r->sign);
    double since = gk_now();
    gk_survey_job(task, run->job, run->symbols != 0, lanes);
    gk_find_places(run, outputs, lanes);
    gk_charge(run, GK_SECONDS_COMPILE, &since);
}

/* A fault in the last symbol is found before the first has run. */
static void check_symbols(gk_runner *run, const gk_lanes *lanes, bool quiet)
{
    run->quiet = quiet;
    for (size_t symbol = 0; symbol < run->symbols; symbol++) {
        gk_read_settings(&(gk_batch){.run = run, .table = run->data[symbol]});
        if (lanes->unit) gk_route_inputs(run->task, run->data[symbol], lanes->unit);
    }
    run->quiet = false;
}

static uint64_t shard_start(uint64_t lanes, uint64_t shard, uint64_t shards)
{
    return lanes / shards * shard + lanes % shards * shard / shards;
}

static void run_job(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    const gk_job *job = run->job;
    gk_lanes lanes;
    gk_outputs all;
    if (!run->symbols) gk_fail(task, GK_FAULT_USAGE, "there is no data to run on");
    open_result(task, run);
    bool repeated = gk_repeat_run(run);
    run->engine = (gk_engine){0}; /* a repeat has nothing to release */
    if (repeated) return;
    start(task, run, &lanes, &all);
    check_symbols(run, &lanes, true);
    gk_result *r = run->result;
    gk_outputs outputs = all;
    if (r->ranked >= 0) outputs.outs.count = outputs.bins = outputs.trades = outputs.equity = 0;
    uint64_t total = lanes.count * run->symbols;
    uint64_t first = shard_start(total, (uint64_t)job->shard, (uint64_t)job->shards);
    uint64_t last = shard_start(total, (uint64_t)job->shard + 1, (uint64_t)job->shards);
    gk_start_result(run, &all, &lanes, last - first);
    for (uint64_t lane = first; lane < last;) {
        gk_batch batch = {.run = run,
                          .outputs = &outputs,
                          .lanes = &lanes,
                          .first_lane = lane % lanes.count,
                          .symbol = lane / lanes.count,
                          .first_row = lane - first};
        batch.count = GK_MIN(lanes.count - batch.first_lane, last - lane);
        run_batch(&batch, (double)(last - first) / (double)batch.count);
        lane += batch.count;
    }
    r->figures[GK_LANES] = (double)(last - first);
    r->figures[GK_LANE_BARS] = run->lane_bars_done;
    if (!r->device) r->device = "nothing";
    if (run->unplaced > 0)
        gk_notify(run->ctx,
                  "%s: warning: %.0f order%s not placed, for a NaN size or level, a negative size or trail, "
                  "or a size past --max-leverage",
                  job->program->unit->source.name, run->unplaced, run->unplaced == 1 ? " was" : "s were");
    if (r->ranked >= 0) gk_sort_rows(run);
    if (r->ranked >= 0 && all.outs.count + all.bins + all.trades) rerun_rows(run, all, &lanes);
    if (all.trades) gk_finish_trades(run);
    if (all.segments) gk_finish_segments(run, &all);
    gk_finish_result(run, &all);
}

/* The engine's memory is released while the task, which lists it, still stands. */
static void run_and_release(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    gk_fault fault = gk_try(task, run_job, run);
    if (run->engine.call.release) run->engine.call.release(&run->engine);
    if (fault) gk_fail(task, fault, "%s", task->message);
}

gk_status gk_run(gk_job *job, gk_table *const *data, size_t count, gk_result **out)
{
    gk_runner run = {.job = job, .data = data, .symbols = count};
    gk_status status = gk_guard(job->program->ctx, run_and_release, &run);
    if (status) gk_result_free(run.result);
    *out = status ? NULL : run.result;
    return status;
}

typedef struct {
    gk_job *job;
    gk_lanes lanes;
} counting;

static void count_lanes(gk_task *task, void *arg)
{
    counting *c = arg;
    gk_survey_job(task, c->job, true, &c->lanes);
}

gk_status gk_job_lanes(gk_job *job, uint64_t *count)
{
    counting c = {.job = job};
    gk_status status = gk_guard(job->program->ctx, count_lanes, &c);
    *count = status ? 0 : c.lanes.count;
    return status;
}

static void check_job(gk_task *task, void *arg)
{
    gk_runner *run = arg;
    gk_lanes lanes;
    gk_outputs outputs;
    start(task, run, &lanes, &outputs);
    check_symbols(run, &lanes, false);
    gk_batch batch = {.run = run,
                      .outputs = &outputs,
                      .lanes = &lanes,
                      .count = lanes.count,
                      .table = run->symbols ? run->data[0] : NULL};
    run->quiet = true;
    gk_read_settings(&batch);
    run->quiet = false;
    gk_plan_batch(&batch);
    if (!lanes.unit) run_tiles(&batch);
}

gk_status gk_check(gk_job *job, gk_table *const *data, size_t count)
{
    gk_runner run = {.job = job, .data = data, .symbols = count};
    gk_status status = gk_guard(job->program->ctx, check_job, &run);
    gk_result_free(run.result);
    return status;
}

typedef struct {
    gk_runner run;
    gk_arena *keep;
    const char *stage, *text;
} emitting;

static void emit(gk_task *task, void *arg)
{
    emitting *e = arg;
    gk_lanes lanes;
    gk_outputs outputs;
    start(task, &e->run, &lanes, &outputs);
    if (!lanes.unit) gk_fail(task, GK_FAULT_USAGE, "--emit takes one program, not a population");
    gk_batch batch = {
        .run = &e->run, .mode = GK_JIT, .outputs = &outputs, .lanes = &lanes, .count = lanes.count};
    gk_read_settings(&batch);
    gk_plan_batch(&batch);
    const char *text = gk_print_stage(&batch, e->stage);
    e->text = gk_copy_in(task, e->keep, text, strlen(text) + 1, 1);
}

gk_status gk_emit(gk_job *job, const char *stage, const char **text)
{
    emitting e = {{.job = job}, &job->arena, stage, NULL};
    gk_status status = gk_guard(job->program->ctx, emit, &e);
    gk_result_free(e.run.result);
    *text = e.text;
    return status;
}
