/* Starts a stream, and runs its bars. */
#include "stream.h"

#include "gpu.h"
#include "read/times.h"
#include "threads.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LANES = 1 << 22,
    MOST_BARS = 4096 /* in a launch */,
    SERIES_VALUES = 1 << 22,
    SPARE_BYTES = 1024
};

typedef struct {
    gk_stream *stream;
    void (*work)(gk_task *, void *);
    void *arg;
} guarding;

static void enter(gk_task *task, void *arg)
{
    const guarding *g = arg;
    gk_stream *stream = g->stream;
    task->arena = (gk_arena){NULL, stream->scratch, stream->scratch + stream->scratch_size};
    stream->engine.task = task;
    if (stream->on_gpu) gk_open_gpu(&stream->engine, stream->device); /* the thread may have changed GPU */
    g->work(task, g->arg);
}

gk_status gk_stream_guard(gk_stream *stream, void (*work)(gk_task *, void *), void *arg)
{
    return gk_guard(stream->program->ctx, enter, &(guarding){stream, work, arg});
}

void gk_stream_copy(gk_stream *stream, double *rows, size_t first, size_t count, double *values,
                    gk_direction direction)
{
    double *place = rows + first * stream->frame.pitch;
    bool inward = direction == GK_TO_ENGINE;
    if (count)
        stream->engine.call.copy(&stream->engine, inward ? place : values, inward ? values : place,
                                 count * stream->frame.pitch * sizeof *values, direction);
}

static void set_setting(gk_stream *stream, int setting, double value)
{
    gk_arena *arena = &stream->engine.task->arena, mark = *arena;
    double *row = GK_NEW(stream->engine.task, double, stream->frame.pitch);
    for (size_t lane = 0; lane < stream->frame.pitch; lane++) row[lane] = value;
    gk_stream_copy(stream, stream->frame.cells, stream->plan.setting_cells[setting], 1, row, GK_TO_ENGINE);
    gk_arena_rewind(arena, mark);
}

/* The CPU's own launch would allocate. */
static void run_part(gk_stream *stream, int part, int32_t begin, int32_t end)
{
    gk_frame frame = stream->frame;
    frame.begin = begin;
    frame.end = end;
    if (stream->code.part[part].idle) return;
    if (stream->engine.mode != GK_CPU || end - begin > 1 || frame.pitch > GK_CPU_WIDTH) {
        stream->engine.call.launch(&stream->engine, &stream->work[part], frame);
        return;
    }
    frame.strips = &stream->everyone;
    frame.strip_count = frame.units = 1;
    frame.chunk = 1;
    gk_arena *arena = &stream->engine.task->arena, mark = *arena;
    gk_cpu_unit(stream->engine.task, &stream->code.part[part], &frame, 0);
    gk_arena_rewind(arena, mark);
}

void gk_stream_set_clock(gk_stream *stream, gk_clock clock)
{
    if (clock.first_bar != stream->clock.first_bar)
        set_setting(stream, GK_SET_FIRST_BAR, (double)clock.first_bar);
    stream->clock = clock;
}

void gk_stream_finish(gk_stream *stream)
{
    const gk_clock *clock = &stream->clock;
    double per_year = stream->settings[GK_SET_BARS_PER_YEAR];
    if (stream->finished) return;
    if (per_year == 0)
        per_year = gk_bars_per_year(clock->last_time == GK_NO_TIME ? 0 : clock->bars - clock->first_bar - 1,
                                    clock->first_time, clock->last_time);
    set_setting(stream, GK_SET_BARS_PER_YEAR, per_year);
    run_part(stream, GK_FINISH, 0, 1);
    stream->finished = true;
}

/* ---- Starting --------------------------------------------------------------------------------------- */

typedef struct {
    gk_job *job;
    const gk_table *layout;
    gk_stream *stream;
} starting;

static void refuse_options(gk_task *task, const gk_job *job)
{
    const char *option = job->top                    ? "top"
                         : job->by                   ? "by"
                         : job->shards > 1           ? "shard"
                         : job->to.time != INT64_MAX ? "to"
                         : job->segments             ? "segments"
                         : job->trades               ? "trades"
                                                     : NULL;
    if (option) gk_fail(task, GK_FAULT_USAGE, "a stream does not take --%s", option);
    if (job->program->lines.count)
        gk_fail(task, GK_FAULT_USAGE, "a stream runs one program, not a population");
}

static void refuse_array(gk_task *task, const gk_table *table)
{
    if (table->rank)
        gk_fail(task, GK_FAULT_USAGE, "%s is an array, which a stream does not take", table->name);
}

static void open_engine(gk_task *task, gk_stream *stream, const gk_job *job)
{
    gk_engine *engine = &stream->engine;
    const gk_context *callers = job->program->ctx;
    *engine = (gk_engine){.task = task,
                          .ctx = gk_context_new(),
                          .mode = job->mode == GK_AUTO ? GK_CPU : (gk_mode)job->mode,
                          .threads = job->threads ? (size_t)job->threads : gk_core_count(),
                          .figures = stream->figures};
    if (!engine->ctx) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    gk_on_notice(engine->ctx, callers->notice, callers->notice_user); /* while it compiles */
    gk_on_progress(engine->ctx, callers->progress, callers->progress_user);
    stream->device = (int)job->device;
    stream->on_gpu = engine->mode != GK_CPU && !job->open_engine;
    gk_open_engine(engine, job);
}

static void plan(gk_task *task, gk_stream *stream, const gk_job *job, const gk_table *layout, gk_lanes *lanes)
{
    static const int64_t no_bars_times = 0; /* whether the bars have times is known only once they come */
    const gk_program *program = job->program;
    gk_table columns = {.name = layout->name,
                        .width = layout->width,
                        .columns = layout->columns,
                        .times = &no_bars_times,
                        .headerless = layout->headerless};
    memcpy(columns.former, layout->former, sizeof columns.former);
    gk_add_seconds(task, stream, &columns);
    gk_outputs outputs = {.results = program->names[GK_RESULTS],
                          .named = program->names[GK_RESULTS].count,
                          .metrics = program->metrics,
                          .tally = program->unit->strategy,
                          .outs = program->names[GK_OUTS]};
    gk_runner run = {.task = task, .ctx = program->ctx, .job = job, .threads = stream->engine.threads};
    gk_batch batch = {.run = &run,
                      .mode = stream->engine.mode,
                      .outputs = &outputs,
                      .lanes = lanes,
                      .count = lanes->count,
                      .table = &columns};
    memcpy(batch.settings, job->settings, sizeof batch.settings);
    stream->code = gk_plan_stream(&batch, &stream->traces);
    stream->plan = batch.plan;
    for (size_t i = 0; i < columns.width; i++)
        GK_PUSH(task, stream->layout) = gk_format(task, "%s", columns.columns[i].name);
}

static void place_series(gk_task *task, gk_stream *stream, const gk_job *job)
{
    static const char *const calendar[] = {GK_CALENDAR};
    const gk_plan *plan = &stream->plan;
    const gk_routine *step = &stream->code.part[GK_STEP];
    gk_engine *engine = &stream->engine;
    size_t row = stream->frame.pitch * (plan->series.count - plan->columns + 1);
    stream->stretch = job->tile_bars ? (size_t)job->tile_bars : GK_MAX(SERIES_VALUES / row, 1);
    stream->stretch = GK_MIN(stream->stretch, MOST_BARS);
    stream->offsets = GK_NEW(task, int32_t, stream->stretch);
    for (size_t i = 0; i < stream->seconds.count; i++)
        stream->seconds.at[i].closed = GK_NEW(task, size_t, stream->stretch);
    bool *read = GK_NEW(task, bool, plan->series.count);
    for (const gk_insn *insn = step->code; insn < step->code + step->count; insn++)
        if (insn->op == GK_OP_COLUMN) read[insn->index] = true;
    stream->series = GK_NEW(task, gk_series, plan->series.count);
    for (uint32_t i = 0; i < plan->series.count; i++) {
        if (read[i]) GK_PUSH(task, stream->inputs) = i;
        if (read[i] && i >= stream->layout.count) stream->calendar = calendar[i - stream->layout.count];
        if (!read[i] && i < plan->columns) continue;
        gk_series *series = &stream->series[i];
        *series = (gk_series){.pitch = read[i] ? 1 : stream->frame.pitch, .type = plan->series.at[i].type};
        series->values = engine->call.alloc(engine, stream->stretch * series->pitch * sizeof(double));
    }
    stream->frame.series = gk_upload(engine, stream->series, plan->series.count, sizeof(gk_series));
}

static void place_lanes(gk_task *task, gk_stream *stream, gk_lanes *lanes)
{
    gk_engine *engine = &stream->engine;
    gk_frame *frame = &stream->frame;
    size_t count = frame->pitch, params = stream->program->names[GK_PARAMS].count;
    size_t cell_bytes = stream->code.cells * count * sizeof(double),
           row_bytes = stream->code.rows * count * sizeof(double);
    engine->call.fill(engine, frame->cells = engine->call.alloc(engine, cell_bytes), 0, cell_bytes);
    engine->call.fill(engine, frame->memory = engine->call.alloc(engine, row_bytes), 0xff,
                      row_bytes); /* NaN */

    double *axes = GK_NEW(task, double, count * lanes->axes);
    gk_take_lanes(task, stream->program->ctx, lanes, count, axes);
    gk_stream_copy(stream, frame->cells, 0, lanes->axes, axes, GK_TO_ENGINE);
    stream->params = GK_NEW(task, double, (params * count));
    for (size_t i = 0; i < count * params; i++) {
        const gk_node *bound = &lanes->bound[i / count];
        stream->params[i] = bound->op == GK_OP_CONST ? bound->number : axes[bound->index * count + i % count];
    }
}

static void prepare(gk_task *task, gk_stream *stream)
{
    gk_work *works[GK_PARTS];
    size_t count = 0, slots = 1;
    for (int part = 0; part < GK_PARTS; part++) {
        const gk_routine *routine = &stream->code.part[part];
        stream->work[part] = (gk_work){.routines = routine,
                                       .groups = &stream->everyone,
                                       .count = 1,
                                       .lanes = stream->everyone.count,
                                       .once = part != GK_STEP,
                                       .parallel = routine->parallel};
        if (!routine->idle) works[count++] = &stream->work[part];
        slots = GK_MAX(slots, routine->slots);
    }
    stream->engine.call.prepare(&stream->engine, works, count);
    gk_on_notice(stream->engine.ctx, NULL, NULL);
    gk_on_progress(stream->engine.ctx, NULL, NULL);
    size_t width = stream->frame.pitch > 1 ? GK_CPU_WIDTH : 1;
    stream->scratch_size = slots * width * sizeof(double) + SPARE_BYTES;
    stream->scratch = GK_NEW(task, char, stream->scratch_size);
}

static void start(gk_task *task, void *arg)
{
    const starting *s = arg;
    const gk_job *job = s->job;
    gk_stream *stream = s->stream;
    gk_lanes lanes;
    refuse_options(task, job);
    refuse_array(task, s->layout);
    gk_survey_job(task, job, true, &lanes);
    if (lanes.count > MOST_LANES)
        gk_fail(task, GK_FAULT_USAGE, "a stream takes at most %d lanes, and this job has %.0f", MOST_LANES,
                (double)lanes.count);
    stream->frame.pitch = stream->everyone.count = (uint32_t)lanes.count;
    stream->f32 = gk_job_is_f32(job, lanes.unit);
    stream->from = job->from;
    stream->pace.dates = s->layout->dates;
    if (s->layout->zone) stream->zone = gk_load_zone(task, &task->arena, s->layout->zone->name);
    memcpy(stream->settings, job->settings, sizeof stream->settings);
    open_engine(task, stream, job);
    plan(task, stream, job, s->layout, &lanes);
    place_series(task, stream, job);
    place_lanes(task, stream, &lanes);
    gk_furnish_frame(&stream->engine, &lanes, &stream->frame);
    prepare(task, stream);
    gk_stream_set_clock(stream, (gk_clock){0, GK_NOT_YET, GK_NO_TIME, GK_NO_TIME});
    run_part(stream, GK_SETUP, 0, 1);
    stream->engine.call.wait(&stream->engine);
}

/* The stream takes the task's memory even on failure, since that lists what the engine has to release. */
static void make(gk_task *task, void *arg)
{
    starting *s = arg;
    s->stream = calloc(1, sizeof *s->stream);
    if (!s->stream) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    s->stream->program = s->job->program;
    s->job->program->users++;
    gk_fault fault = gk_try(task, start, s);
    gk_arena_adopt(&s->stream->arena, &task->arena);
    if (fault) gk_fail(task, fault, "%s", task->message);
}

gk_status gk_stream_new(gk_job *job, const gk_table *layout, gk_stream **out)
{
    starting s = {job, layout, NULL};
    gk_status status = gk_guard(job->program->ctx, make, &s);
    if (status) gk_stream_free(s.stream);
    *out = status ? NULL : s.stream;
    return status;
}

void gk_stream_free(gk_stream *stream)
{
    if (!stream) return;
    if (stream->engine.call.release) stream->engine.call.release(&stream->engine);
    for (size_t i = 0; i < stream->seconds.count; i++) gk_table_free(stream->seconds.at[i].bars);
    gk_context_free(stream->engine.ctx);
    gk_arena_free(&stream->saved);
    gk_arena_free(&stream->arena);
    gk_program_free(stream->program);
    free(stream);
}

/* ---- Pushing ---------------------------------------------------------------------------------------- */

/* Either one bar's `values`, or a table's `columns` for the stream's inputs. */
typedef struct {
    gk_stream *stream;
    const gk_table *table;
    const double *values;
    gk_column *columns;
    double *series;
} pushing;

static void check_bars(gk_task *task, const gk_stream *stream, const gk_table *table)
{
    const gk_clock *clock = &stream->clock;
    long long bar = clock->bars;
    const char *need = stream->from.time != INT64_MIN ? "--from"
                       : stream->seconds.count        ? "--with"
                       : stream->zone                 ? "--tz"
                                                      : stream->calendar;
    gk_check_seconds(task, stream);
    if (table->rows > (size_t)(GK_MAX_BARS - bar))
        gk_fail(task, GK_FAULT_INPUT, "a stream takes at most %d bars", GK_MAX_BARS);
    if (!table->times && need)
        gk_fail(task, GK_FAULT_INPUT, "bar %lld has no time, and '%s' needs one", bar, need);
    if (bar && !table->times != (clock->last_time == GK_NO_TIME))
        gk_fail(task, GK_FAULT_INPUT, "bar %lld has %s time, and those before it have %s", bar,
                table->times ? "a" : "no", table->times ? "none" : "one");
    if (table->times && table->times[0] <= clock->last_time)
        gk_fail(task, GK_FAULT_INPUT, "bar %lld is not later than the one before it", bar);
}

/* Finds the offsets of a launch's bars, and what they see of the second symbols. */
static void time_rows(const pushing *p, size_t first, size_t count)
{
    gk_stream *stream = p->stream;
    const gk_table *table = p->table;
    for (size_t row = 0; row < count; row++) stream->offsets[row] = gk_table_offset(table, first + row);
    if (!stream->zone && !stream->seconds.count && !stream->from.zoned) return;
    gk_timing timing = {stream->pace, stream->clock.last_time};
    for (size_t row = 0; row < count; row++) {
        int64_t time = table->times[first + row];
        bool date = (timing.pace.dates || (table->dates && !timing.pace.bars)) && time % GK_DAY == 0;
        if (stream->zone) stream->offsets[row] = date ? 0 : gk_zone_offset(stream->zone, time);
        gk_note_bar(&timing, time, stream->offsets[row], date);
        for (size_t i = 0; i < stream->seconds.count; i++) {
            gk_second *second = &stream->seconds.at[i];
            gk_catch_up(&second->cursor, second->bars, &timing);
            second->closed[row] = second->cursor.closed;
        }
    }
    stream->pace = timing.pace;
}

static double input_at(const pushing *p, size_t input, size_t first, size_t row)
{
    const gk_stream *stream = p->stream;
    size_t series = stream->inputs.at[input], width = stream->layout.count;
    if (series < stream->own_columns)
        return p->columns ? gk_column_at(p->columns[input], first + row) : p->values[series];
    if (series < width) return gk_joined_value(stream, series, row);
    int fields[GK_CALENDAR_FIELDS];
    gk_civil(p->table->times[first + row] + stream->offsets[row] * GK_SECOND, fields);
    return fields[series - width];
}

static gk_clock clock_after(const pushing *p, size_t first, size_t count)
{
    gk_clock clock = p->stream->clock;
    const int64_t *times = p->table->times;
    for (size_t row = 0; row < count; row++, clock.bars++) {
        if (times) clock.last_time = times[first + row];
        if (clock.first_bar != GK_NOT_YET ||
            (times && gk_is_before(clock.last_time, p->stream->offsets[row], p->stream->pace.dates != 0,
                                   p->stream->from)))
            continue;
        clock.first_bar = clock.bars;
        clock.first_time = clock.last_time;
    }
    return clock;
}

/* `spare` has room for `count` values. */
static void run_rows(const pushing *p, size_t first, size_t count, double *spare)
{
    gk_stream *stream = p->stream;
    gk_engine *engine = &stream->engine;
    int32_t begin = (int32_t)stream->clock.bars;
    time_rows(p, first, count);
    for (size_t i = 0; i < stream->inputs.count; i++) {
        for (size_t row = 0; row < count; row++) spare[row] = input_at(p, i, first, row);
        engine->call.copy(engine, stream->series[stream->inputs.at[i]].values, spare, count * sizeof *spare,
                          GK_TO_ENGINE);
    }
    for (size_t i = 0; i < stream->plan.series.count; i++) {
        stream->series[i].first = begin;
        stream->series[i].end = begin + (int32_t)count;
    }
    engine->call.copy(engine, (void *)stream->frame.series, stream->series,
                      stream->plan.series.count * sizeof(gk_series), GK_TO_ENGINE);
    gk_stream_set_clock(stream, clock_after(p, first, count));
    run_part(stream, GK_STEP, begin, begin + (int32_t)count);
    engine->call.wait(engine);
    stream->last_row = count - 1;
    stream->finished = false;
    if (stream->frame.report) gk_read_report(engine, stream->program->unit, &stream->frame);
}

static void push_bar(gk_task *task, void *arg)
{
    const pushing *p = arg;
    check_bars(task, p->stream, p->table);
    run_rows(p, 0, 1, &(double){0});
}

gk_status gk_stream_push(gk_stream *stream, const double *values, int64_t time, int32_t offset)
{
    const gk_table bar = {.rows = 1, .times = time == GK_NO_TIME ? NULL : &time, .offsets = &offset};
    return gk_stream_guard(stream, push_bar, &(pushing){.stream = stream, .table = &bar, .values = values});
}

static gk_column *find_columns(gk_task *task, const gk_stream *stream, const gk_table *table)
{
    gk_column *columns = GK_NEW(task, gk_column, stream->inputs.count);
    refuse_array(task, table);
    if (table->on_device)
        gk_fail(task, GK_FAULT_USAGE, "%s has columns in device memory, which a stream does not take",
                table->name);
    for (size_t i = 0; i < stream->inputs.count && stream->inputs.at[i] < stream->own_columns; i++) {
        const char *name = stream->layout.at[stream->inputs.at[i]];
        columns[i] = gk_table_column(table, (size_t)gk_table_find(table, name));
        if (!columns[i].name)
            gk_fail(task, GK_FAULT_INPUT, "%s: error: the stream reads the column '%s', and there is none",
                    table->name, name);
    }
    return columns;
}

static void give_series(const pushing *p, size_t first, size_t count)
{
    gk_stream *stream = p->stream;
    size_t lanes = stream->frame.pitch;
    double *rows = GK_NEW(stream->engine.task, double, (lanes * count));
    for (size_t out = 0; out < stream->program->names[GK_OUTS].count; out++) {
        gk_stream_copy_out(stream, out, 0, count, rows, GK_FROM_ENGINE);
        for (size_t lane = 0; lane < lanes; lane++)
            for (size_t row = 0; row < count; row++)
                p->series[(out * lanes + lane) * p->table->rows + first + row] = rows[row * lanes + lane];
    }
}

static void push_rows(gk_task *task, void *arg)
{
    pushing *p = arg;
    size_t rows = p->table->rows, stretch = p->stream->stretch;
    if (!rows) return;
    p->columns = find_columns(task, p->stream, p->table);
    check_bars(task, p->stream, p->table);
    double *spare = GK_NEW(task, double, GK_MIN(rows, stretch));
    gk_arena mark = task->arena;
    for (size_t first = 0; first < rows; first += stretch) {
        if (first) gk_report_progress(task, p->stream->program->ctx, (double)first / (double)rows);
        run_rows(p, first, GK_MIN(rows - first, stretch), spare);
        if (p->series) give_series(p, first, GK_MIN(rows - first, stretch));
        gk_arena_rewind(&task->arena, mark);
    }
}

gk_status gk_stream_push_table(gk_stream *stream, const gk_table *bars, double *series)
{
    return gk_stream_guard(stream, push_rows, &(pushing){.stream = stream, .table = bars, .series = series});
}
