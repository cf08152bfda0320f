/* Starts and ends a stream, and tells its lanes the account options that it learns on the way. */
#include "runtime/stream/stream.h"

#include "runtime/data/calendar.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    MOST_LANES = 1 << 22,
    MOST_BARS = 4096,        /* in a launch */
    SERIES_VALUES = 1 << 22, /* in a launch */
    SPARE_BYTES = 1024
};

gk_task *gk_resume_stream(gk_stream *stream, gk_api_call *call)
{
    call->task.arena = (gk_arena){NULL, stream->scratch, stream->scratch + stream->scratch_size};
    stream->engine.task = &call->task;
    if (!stream->engine.call.resume(&stream->engine))
        gk_open_engine(&stream->engine, &stream->job, 0); /* which says why not */
    return &call->task;
}

static void set_option(gk_stream *stream, int option, double value)
{
    for (size_t lane = 0; lane < stream->tile.count; lane++) stream->tile.row[lane] = value;
    gk_copy_cell(&stream->tile, stream->batch.options[option].index, stream->tile.row, GK_TO_ENGINE);
}

void gk_stream_set_clock(gk_stream *stream, gk_clock clock)
{
    if (clock.first_bar != stream->clock.first_bar)
        set_option(stream, GK_OPTION_FIRST_BAR, (double)clock.first_bar);
    stream->clock = clock;
}

void gk_stream_set_last_prices(gk_stream *stream)
{
    if (stream->symbols == 1) return;
    for (size_t lane = 0; lane < stream->tile.count; lane++)
        stream->tile.row[lane] = stream->lanes.team.last_prices[lane % stream->symbols];
    gk_copy_cell(&stream->tile, stream->batch.options[GK_OPTION_LAST_PRICE].index, stream->tile.row,
                 GK_TO_ENGINE);
}

gk_status gk_stream_delist(gk_stream *stream, size_t symbol)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx)) {
        gk_task *task = gk_resume_stream(stream, &call);
        double *last = stream->lanes.team.last_prices;
        if (symbol >= stream->symbols)
            gk_fail(task, GK_FAULT_USAGE, "there is no symbol %zu: the stream has %zu", symbol,
                    stream->symbols);
        if (last) last[symbol] = fmin(last[symbol], (double)stream->clock.bars - 1);
        gk_stream_set_last_prices(stream);
        stream->engine.call.wait(&stream->engine);
    }
    return gk_leave(&call);
}

void gk_stream_finish(gk_stream *stream)
{
    const gk_clock *clock = &stream->clock;
    double per_year = stream->job.options[GK_OPTION_BARS_PER_YEAR];
    if (stream->finished) return;
    if (per_year == 0)
        per_year = gk_bars_per_year(clock->last_time == GK_NO_TIME ? 0 : clock->bars - clock->first_bar - 1,
                                    clock->first_time, clock->last_time);
    set_option(stream, GK_OPTION_BARS_PER_YEAR, per_year);
    gk_finish_tile(&stream->tile);
    stream->finished = true;
}

static void open_engine(gk_task *task, gk_stream *stream)
{
    const gk_context *callers = stream->program->ctx;
    const gk_mode mode = stream->job.mode == GK_AUTO ? GK_CPU : (gk_mode)stream->job.mode;
    stream->engine =
        (gk_engine){task, gk_context_new(), mode, stream->lanes.threads, .figures = stream->figures};
    if (!stream->engine.ctx) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    gk_on_notice(stream->engine.ctx, callers->notice, callers->notice_user); /* for as long as it compiles */
    gk_on_progress(stream->engine.ctx, callers->progress, callers->progress_user);
    gk_open_engine(&stream->engine, &stream->job, 0);
}

static void find_adjustments(gk_task *task, gk_stream *stream)
{
    const int64_t adjust = stream->job.adjust;
    gk_adjustments *all = &stream->adjustments;
    if (adjust > 0 || (adjust < 0 && stream->program->module->strategy))
        *all = gk_find_adjustments(task, &stream->layout);
    if (adjust < 0) all->count = all->count && !all->at->aux;
    stream->factor = GK_NEW(task, double, 2 * stream->symbols);
    stream->first_factor = stream->factor + stream->symbols;
    for (size_t i = 0; i < 2 * stream->symbols; i++) stream->factor[i] = NAN;
}

/* Makes the layout the stream's one symbol. It has no bars yet, and is taken to have times. */
static void take_layout(gk_task *task, gk_stream *stream, const gk_table *layout)
{
    static const int64_t no_times = 0;
    gk_table *own = &stream->layout;
    *own = (gk_table){.ctx = stream->program->ctx,
                      .name = gk_format(task, "%s", layout->name),
                      .width = layout->width,
                      .times = &no_times,
                      .headerless = layout->headerless};
    own->columns = GK_NEW(task, gk_column, layout->width + stream->program->names[GK_COLUMNS].count);
    own->labels = GK_NEW(task, const char *, layout->width + stream->program->names[GK_COLUMNS].count);
    for (size_t i = 0; i < layout->width; i++) {
        own->columns[i].name = gk_format(task, "%s", layout->columns[i].name);
        own->labels[i] = gk_format(task, "%s", layout->labels[i]);
        own->ticks |= layout->ticks || (gk_suggests_ticks(task, own->labels[i]) && !gk_has_ranges(layout));
    }
    for (gk_role role = 0; role < GK_ROLES; role++)
        own->former[role] = layout->former[role] ? gk_format(task, "%s", layout->former[role]) : NULL;
    find_adjustments(task, stream);
    const gk_names hidden = gk_find_hidden_columns(task, own, stream->program->module);
    for (size_t i = 0; i < hidden.count; i++) gk_notify(stream->program->ctx, "%s", hidden.at[i]);
    gk_add_aux_symbols(task, stream);
    if (stream->job.adjust > 0 && !stream->adjustments.count && !stream->aux.count)
        gk_warn_of_no_factor(stream->program->ctx, own->name, 0);
    stream->pace.dates = layout->dates;
    if (layout->zone) stream->zone = gk_load_zone(task, &task->arena, layout->zone->name);
    stream->lanes.symbols = GK_NEW(task, gk_symbol, stream->lanes.symbol_count = 1);
    *stream->lanes.symbols = gk_read_symbol(task, &stream->job, NULL);
    stream->lanes.symbols->table = own;
}

static void open_tile(gk_task *task, gk_stream *stream)
{
    static const char *const calendar[] = {GK_CALENDAR};
    gk_tile *tile = &stream->tile;
    const size_t lanes = stream->lanes.count, outs = stream->lanes.outputs.outs.count,
                 params = stream->job.params.count;
    const size_t bars =
        stream->job.tile_bars ? (size_t)stream->job.tile_bars : GK_MAX(SERIES_VALUES / lanes / (outs + 1), 1);
    *tile = (gk_tile){&stream->batch, &stream->engine, 0, .count = (uint32_t)lanes};
    gk_open_tile(tile, (int32_t)GK_MIN(bars, MOST_BARS));
    for (size_t out = 0; out < outs; out++) gk_bind_out(tile, out, NULL);
    for (uint32_t i = 0; i < stream->batch.plan.columns; i++) {
        if (tile->series[i].used) GK_PUSH(task, stream->inputs) = i;
        if (tile->series[i].used && i >= stream->layout.width)
            stream->calendar = calendar[i - stream->layout.width];
    }
    stream->factors =
        GK_NEW(task, double, (stream->adjustments.count * stream->symbols * (size_t)tile->time_tile));
    stream->spare = GK_NEW(task, double, stream->symbols);
    stream->offsets = GK_NEW(task, int32_t, tile->time_tile);
    for (size_t i = 0; i < stream->aux.count; i++)
        stream->aux.at[i].closed = GK_NEW(task, size_t, tile->time_tile);
    stream->params = GK_NEW(task, double, (params * lanes));
    for (size_t i = 0; i < params * lanes; i++) stream->params[i] = gk_param_of(tile, i / lanes, i % lanes);
    size_t slots = 1;
    for (int part = 0; part < GK_PARTS; part++) slots = GK_MAX(slots, tile->variants->part[part].slots);
    stream->scratch_size = slots * (lanes > 1 ? GK_CPU_WIDTH : 1) * sizeof(double) + SPARE_BYTES;
    stream->scratch = GK_NEW(task, char, stream->scratch_size);
}

/* A stream may be asked for any result at any time. The further ones come first, among the account's. */
static gk_outputs every_output(gk_task *task, const gk_job *job)
{
    const gk_program *program = job->program;
    const gk_names *more = &program->names[GK_MORE_RESULTS], *usual = &program->names[GK_RESULTS];
    gk_outputs outputs = {.named = more->count + usual->count,
                          .metrics = more->count + program->metrics,
                          .tallies = program->module->strategy,
                          .outs = program->names[GK_OUTS]};
    for (size_t i = 0; i < outputs.named; i++)
        GK_PUSH(task, outputs.results) = i < more->count ? more->at[i] : usual->at[i - more->count];
    for (size_t i = 0; job->fills && i < program->module->sinks.count; i++) {
        const gk_sink *sink = &program->module->sinks.at[i];
        if (sink->kind == GK_SINK_INTERNAL && !strcmp(sink->name, "_fill"))
            GK_PUSH(task, outputs.results) = sink->name;
    }
    outputs.fills = outputs.results.count - outputs.named;
    return outputs;
}

/* Makes the symbols a team, none of which has ended yet. */
static void take_symbols(gk_task *task, gk_stream *stream, const char *const *names, size_t count)
{
    gk_lanes *lanes = &stream->lanes;
    uint64_t hash = 0;
    gk_check_symbol_names(task, names, count);
    for (size_t i = 0; i < count; i++) hash = XXH64(names[i], strlen(names[i]), hash);
    stream->names_of_symbols = (double)(hash >> 11);
    stream->symbols = GK_MAX(count, 1);
    if (count < 2 && !gk_has_teams(&stream->job)) return;
    lanes->team = (gk_team){.size = (uint32_t)stream->symbols,
                            .portfolio = stream->job.portfolio,
                            .last_prices = GK_NEW(task, double, stream->symbols),
                            .some_end = count > 1};
    for (size_t i = 0; i < stream->symbols; i++) lanes->team.last_prices[i] = GK_NOT_YET;
    lanes->count *= lanes->positions = stream->symbols;
}

static void start(gk_task *task, gk_stream *stream, const gk_job *job, const gk_table *layout,
                  const char *const *symbols, size_t count)
{
    gk_lanes *lanes = &stream->lanes;
    stream->program = job->program;
    stream->program->users++;
    stream->job = job->portfolio && count > 1 ? *gk_job_for_portfolio(task, job) : *job;
    lanes->outputs = every_output(task, &stream->job);
    gk_refuse_combinations(task, job, &lanes->outputs, GK_FOR_STREAM, layout->rank ? layout : NULL, 1);
    gk_find_tuples(task, &stream->job, true, lanes);
    take_symbols(task, stream, symbols, count);
    if (lanes->count > MOST_LANES)
        gk_fail(task, GK_FAULT_USAGE, "a stream takes at most %d lanes, and this job has %.0f", MOST_LANES,
                (double)lanes->count);
    open_engine(task, stream);
    take_layout(task, stream, layout);
    stream->batch = gk_next_batch(lanes, 0, lanes->count);
    stream->batch.saved = &stream->saved;
    gk_plan_batch(&stream->batch, stream->engine.mode);
    open_tile(task, stream);
    gk_on_notice(stream->engine.ctx, NULL, NULL);
    gk_on_progress(stream->engine.ctx, NULL, NULL);
    gk_stream_set_clock(stream, (gk_clock){0, GK_NOT_YET, GK_NO_TIME, GK_NO_TIME});
    gk_start_tile(&stream->tile);
    stream->engine.call.wait(&stream->engine);
    gk_arena_adopt(&stream->arena, &task->arena);
}

gk_status gk_stream_of_symbols(gk_job *job, const gk_table *layout, const char *const *symbols, size_t count,
                               const void *state, size_t size, gk_stream **out)
{
    gk_api_call call;
    *out = NULL;
    if (GK_ENTER(&call, job->program->ctx)) {
        start(&call.task, *out = gk_new_handle(&call.task, sizeof **out), job, layout, symbols, count);
    } else {
        gk_stream_free(*out); /* while the task's arena, which lists the engine's memory, still stands */
        *out = NULL;
    }
    const gk_status status = gk_leave(&call);
    return status || !state ? status : gk_load_state(out, state, size);
}

gk_status gk_stream_new(gk_job *job, const gk_table *layout, gk_stream **out)
{
    return gk_stream_of_symbols(job, layout, NULL, 0, NULL, 0, out);
}

gk_status gk_stream_restore(gk_job *job, const gk_table *layout, const void *state, size_t size,
                            gk_stream **out)
{
    return gk_stream_of_symbols(job, layout, NULL, 0, state ? state : "", size * (state != NULL), out);
}

void gk_stream_free(gk_stream *stream)
{
    if (!stream) return;
    if (stream->engine.call.release) stream->engine.call.release(&stream->engine);
    for (size_t i = 0; i < stream->aux.count; i++) gk_table_free(stream->aux.at[i].bars);
    gk_context_free(stream->engine.ctx);
    gk_arena_free(&stream->state_bytes);
    gk_arena_free(&stream->arena);
    gk_program_free(stream->program);
    free(stream);
}
