/* Runs the bars that are pushed to a stream. */
#include "runtime/stream/stream.h"

#include "runtime/data/times.h"

/* Either one bar's `values`, or a table's `columns`. Both are in the order of the layout. A `place` in
 * them is a row times the stream's symbols, plus a symbol. */
typedef struct {
    gk_stream *stream;
    const gk_table *table;
    const double *values;
    gk_column *columns;
    double *series;
} pushing;

static void check_bars(gk_task *task, gk_stream *stream, const gk_table *table)
{
    const gk_clock *clock = &stream->clock;
    long long bar = clock->bars;
    const char *need = stream->job.from.time != INT64_MIN ? "--from"
                       : stream->aux.count                ? "--with"
                       : stream->zone                     ? "--tz"
                                                          : stream->calendar;
    gk_check_aux_symbols(task, stream);
    if (table->rows > (size_t)(GK_MAX_BARS - bar))
        gk_fail(task, GK_FAULT_INPUT, "a stream takes at most %d bars", GK_MAX_BARS);
    if (!table->times && need)
        gk_fail(task, GK_FAULT_INPUT, "bar %lld has no time, and '%s' needs one", bar, need);
    const double *options = stream->job.options;
    const bool accrues = options[GK_OPTION_CASH_RATE] != 0 || options[GK_OPTION_BORROW_RATE] != 0 ||
                         options[GK_OPTION_SHORT_RATE] != 0;
    if (table->times && accrues && options[GK_OPTION_BARS_PER_YEAR] == 0)
        gk_fail(task, GK_FAULT_USAGE,
                "a stream with a yearly rate needs --bars-per-year, since it cannot count the bars to come");
    if (bar && !table->times != (clock->last_time == GK_NO_TIME))
        gk_fail(task, GK_FAULT_INPUT, "bar %lld has %s time, and those before it have %s", bar,
                table->times ? "a" : "no", table->times ? "none" : "one");
    const bool ticks = (stream->layout.ticks || table->ticks) && !table->dates;
    if (table->times &&
        (table->times[0] < clock->last_time || (table->times[0] == clock->last_time && !ticks)))
        gk_fail(task, GK_FAULT_INPUT, "bar %lld is not later than the one before it", bar);
    stream->layout.ticks |= table->ticks;
}

/* Finds the offsets of a launch's bars, and what they see of the aux symbols. */
static void time_rows(const pushing *p, size_t first, size_t count)
{
    gk_stream *stream = p->stream;
    const gk_table *table = p->table;
    for (size_t row = 0; row < count; row++) stream->offsets[row] = gk_table_offset(table, first + row);
    if (!stream->zone && !stream->aux.count && !stream->job.from.zoned) return;
    gk_timing timing = {stream->pace, stream->clock.last_time};
    for (size_t row = 0; row < count; row++) {
        int64_t time = table->times[first + row];
        bool date = (timing.pace.dates || (table->dates && !timing.pace.bars)) && time % GK_DAY == 0;
        if (stream->zone) stream->offsets[row] = date ? 0 : gk_zone_offset(stream->zone, time);
        gk_note_bar(&timing, time, stream->offsets[row], date);
        for (size_t i = 0; i < stream->aux.count; i++) {
            gk_aux_symbol *symbol = &stream->aux.at[i];
            gk_catch_up(&symbol->cursor, symbol->bars, &timing);
            symbol->closed[row] = symbol->cursor.closed;
        }
    }
    stream->pace = timing.pace;
}

/* NaN for a column of -1, and for one that the table lacks. */
static double value_at(const pushing *p, int column, size_t place)
{
    if (column < 0 || (p->columns && !p->columns[column].name)) return NAN;
    return p->columns ? gk_column_at(p->columns[column], place)
                      : p->values[place * p->stream->own_columns + (size_t)column];
}

/* One of several symbols has none where all its values are NaN. */
static bool has_bar(const pushing *p, size_t place)
{
    bool has = p->stream->symbols == 1;
    for (size_t i = 0; !has && i < p->stream->own_columns; i++) has = !isnan(value_at(p, (int)i, place));
    return has;
}

/* `place` is counted from the start of the launch. */
static double *factor_at(const gk_stream *stream, size_t adjustment, size_t place)
{
    return stream->factors + adjustment * (size_t)stream->tile.time_tile * stream->symbols + place;
}

/* Takes `count` places from `first` on. Without --adjust, this only watches for a factor that changes. */
static void find_factors(const pushing *p, size_t first, size_t count)
{
    gk_stream *stream = p->stream;
    for (size_t place = 0; place < count; place++)
        for (size_t k = 0; k < stream->adjustments.count && has_bar(p, first + place); k++) {
            const gk_adjustment *adjustment = &stream->adjustments.at[k];
            const size_t symbol = place % stream->symbols;
            double inputs[GK_FACTOR_INPUTS];
            for (int i = 0; i < GK_FACTOR_INPUTS; i++)
                inputs[i] = value_at(p, adjustment->inputs[i], first + place);
            const double factor = *factor_at(stream, k, place) =
                gk_next_factor(adjustment, inputs, stream->factor[symbol]);
            if (!k) stream->factor[symbol] = factor;
            if (isnan(stream->first_factor[symbol])) stream->first_factor[symbol] = factor;
            if (stream->job.adjust > 0 || !gk_factors_differ(stream->first_factor[symbol], factor)) continue;
            gk_warn_unadjusted(stream->program->ctx, stream->layout.name,
                               stream->clock.bars + (int64_t)(place / stream->symbols), 0);
            stream->adjustments.count = 0;
        }
}

static double adjusted(const gk_stream *stream, int column, size_t place, double value)
{
    for (size_t k = 0; stream->job.adjust > 0 && k < stream->adjustments.count; k++)
        for (gk_role role = 0; role <= GK_CLOSE; role++)
            if (stream->adjustments.at[k].prices[role] == column) return value * *factor_at(stream, k, place);
    return value;
}

/* Writes a series for `count` rows from `first` on, and gives how many values that makes. The calendar has
 * one for each row, and a column one for each place. */
static size_t read_input(const pushing *p, size_t series, size_t first, size_t count, double *to)
{
    const gk_stream *stream = p->stream;
    const size_t width = stream->layout.width, symbols = stream->symbols, start = first * symbols;
    for (size_t row = 0; series >= width && row < count; row++) {
        int fields[GK_CALENDAR_FIELDS];
        gk_civil(p->table->times[first + row] + stream->offsets[row] * GK_SECOND, fields);
        to[row] = fields[series - width];
    }
    if (series >= width) return count;
    for (size_t place = 0; place < count * symbols; place++)
        to[place] = series < stream->own_columns
                        ? adjusted(stream, (int)series, place, value_at(p, (int)series, start + place))
                    : has_bar(p, start + place) ? gk_joined_value(stream, series, place / symbols)
                                                : NAN;
    return count * symbols;
}

static gk_clock clock_after(const pushing *p, size_t first, size_t count)
{
    gk_clock clock = p->stream->clock;
    const int64_t *times = p->table->times;
    for (size_t row = 0; row < count; row++, clock.bars++) {
        if (times) clock.last_time = times[first + row];
        if (clock.first_bar != GK_NOT_YET ||
            (times && gk_is_before(clock.last_time, p->stream->offsets[row], p->stream->pace.dates != 0,
                                   p->stream->job.from)))
            continue;
        clock.first_bar = clock.bars;
        clock.first_time = clock.last_time;
    }
    return clock;
}

/* Runs `count` rows from `first` on. `spare` has room for their places. */
static void run_rows(const pushing *p, size_t first, size_t count, double *spare)
{
    gk_stream *stream = p->stream;
    gk_engine *engine = &stream->engine;
    const int32_t begin = (int32_t)stream->clock.bars, end = begin + (int32_t)count;
    time_rows(p, first, count);
    find_factors(p, first * stream->symbols, count * stream->symbols);
    for (size_t i = 0; i < stream->inputs.count; i++) {
        const size_t values = read_input(p, stream->inputs.at[i], first, count, spare);
        engine->call.copy(engine, stream->tile.series[stream->inputs.at[i]].view.values, spare,
                          values * sizeof *spare, GK_TO_ENGINE);
    }
    gk_advance_series(&stream->tile, begin, end);
    gk_stream_set_clock(stream, clock_after(p, first, count));
    gk_run_last_stage(&stream->tile, begin, end);
    engine->call.wait(engine);
    stream->last_row = count - 1;
    stream->has_pushed = true;
    stream->finished = false;
    gk_check_faults(&stream->tile);
}

gk_status gk_stream_push(gk_stream *stream, const double *values, int64_t time, int32_t offset)
{
    const gk_table bar = {.rows = 1, .times = time == GK_NO_TIME ? NULL : &time, .offsets = &offset};
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx)) {
        check_bars(gk_resume_stream(stream, &call), stream, &bar);
        run_rows(&(pushing){.stream = stream, .table = &bar, .values = values}, 0, 1, stream->spare);
    }
    return gk_leave(&call);
}

/* Does nothing unless `index` is that of one of the caller's own columns. */
static void find_column(gk_task *task, const gk_stream *stream, const gk_table *table, int index, bool needed,
                        gk_column *columns)
{
    if ((size_t)index >= stream->own_columns) return;
    const char *name = stream->layout.columns[index].name;
    columns[index] = gk_table_column(table, (size_t)gk_table_find(table, name));
    if (needed && !columns[index].name)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: the stream reads the column '%s', and there is none",
                table->name, name);
}

static gk_column *find_columns(gk_task *task, const gk_stream *stream, const gk_table *table)
{
    gk_column *columns = GK_NEW(task, gk_column, stream->own_columns);
    if (stream->symbols == 1)
        gk_refuse_combinations(task, &stream->job, &stream->lanes.outputs, GK_FOR_STREAM,
                               table->rank ? table : NULL, 1);
    else if (table->rank != 2 || table->axis || table->shape[1] != stream->symbols)
        gk_fail(task, GK_FAULT_USAGE,
                "%s: the stream has %zu symbols, so it takes an array of the shape {bars, %zu}", table->name,
                stream->symbols, stream->symbols);
    if (table->on_device)
        gk_fail(task, GK_FAULT_USAGE, "%s has columns in device memory, which a stream does not take",
                table->name);
    for (size_t i = 0; i < stream->inputs.count; i++)
        find_column(task, stream, table, (int)stream->inputs.at[i], true, columns);
    for (size_t k = 0; k < stream->adjustments.count; k++)
        for (int i = 0; i < GK_FACTOR_INPUTS; i++)
            find_column(task, stream, table, stream->adjustments.at[k].inputs[i], stream->job.adjust > 0,
                        columns);
    /* Of several symbols, a value in any column shows that one has a bar. */
    for (size_t i = 0; stream->symbols > 1 && i < stream->own_columns; i++)
        find_column(task, stream, table, (int)i, false, columns);
    return columns;
}

static void give_series(const pushing *p, size_t first, size_t count)
{
    gk_stream *stream = p->stream;
    const size_t lanes = stream->tile.count;
    for (size_t out = 0; out < stream->lanes.outputs.outs.count; out++) {
        const gk_series view = stream->tile.series[stream->batch.plan.columns + out].view;
        const double *rows =
            gk_download(&stream->engine, view.values, count * view.pitch * sizeof *rows, NULL);
        for (size_t lane = 0; lane < lanes; lane++)
            for (size_t row = 0; row < count; row++)
                p->series[(out * lanes + lane) * p->table->rows + first + row] =
                    rows[row * view.pitch + lane];
    }
}

static void push_rows(gk_task *task, pushing p)
{
    const size_t rows = p.table->rows, most = (size_t)p.stream->tile.time_tile;
    if (!rows) return;
    p.columns = find_columns(task, p.stream, p.table);
    check_bars(task, p.stream, p.table);
    double *spare = GK_NEW(task, double, (GK_MIN(rows, most) * p.stream->symbols));
    gk_arena mark = task->arena;
    for (size_t first = 0; first < rows; first += most) {
        if (first) gk_report_progress(task, p.stream->program->ctx, (double)first / (double)rows);
        run_rows(&p, first, GK_MIN(rows - first, most), spare);
        if (p.series) give_series(&p, first, GK_MIN(rows - first, most));
        gk_arena_rewind(&task->arena, mark);
    }
}

gk_status gk_stream_push_table(gk_stream *stream, const gk_table *bars, double *series)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx))
        push_rows(gk_resume_stream(stream, &call),
                  (pushing){.stream = stream, .table = bars, .series = series});
    return gk_leave(&call);
}
