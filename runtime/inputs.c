/* Matches a program to one symbol's data. The first series of a plan are the table's columns, and then the
 * fields of its calendar. */
#include "run.h"

#include "join.h"
#include "read/times.h"

#include <string.h>

#define YEAR (365.25 * (double)GK_DAY)
enum { USUAL_BARS_PER_YEAR = 252 };

/* The columns before those of any second symbol. */
static size_t own_width(const gk_table *table)
{
    size_t width = 0;
    while (width < table->width && !strchr(table->columns[width].name, '.')) width++;
    return width;
}

static void refuse_absent_second(gk_task *task, const gk_table *table, const gk_unit *unit,
                                 const gk_input *input)
{
    const char *dot = strchr(input->name, '.');
    if (!dot) return;
    const char *name = gk_format(task, "%.*s", (int)(dot - input->name), input->name);
    gk_names columns = {0};
    for (size_t i = 0; i < table->width; i++)
        if (gk_column_of(table->columns[i].name, name)) GK_PUSH(task, columns) = table->columns[i].name;
    if (!columns.count)
        gk_fail_at(task, &unit->source, input->span, "'%s' needs a second symbol: --with %s=FILE",
                   input->name, name);
    gk_fail_at(task, &unit->source, input->span, "unknown name '%s': %s has no such column%s", input->name,
               name, gk_name_hint(task, &columns, input->name));
}

static _Noreturn void refuse_column(gk_task *task, const gk_table *table, const gk_unit *unit,
                                    const gk_input *input)
{
    static const char *const built_in[] = {"bar", "nan", GK_CALENDAR};
    static const char *const of_account[] = {GK_ACCOUNT_VALUES};
    const char *name = input->kind == GK_OR_CLOSE ? "close" : input->name;
    const char *advice = table->headerless ? "; name its columns with --columns" : "";
    if (input->kind == GK_FROM_TIME)
        gk_fail_at(task, &unit->source, input->span, "'%s' needs the bars' times, and %s has none", name,
                   table->name);
    size_t own = own_width(table);
    if (input->kind == GK_BY_NUMBER)
        gk_fail_at(task, &unit->source, input->span,
                   "%s is never assigned, so it is column %u of the data, but %s has %zu column%s%s", name,
                   input->number, table->name, own, own == 1 ? "" : "s", advice);
    refuse_absent_second(task, table, unit, input);
    gk_names columns = {0};
    gk_guess guess = {.wanted = name};
    for (size_t i = 0; i < table->width; i++)
        gk_consider(&guess, GK_PUSH(task, columns) = table->columns[i].name);
    for (size_t i = 0; i < GK_COUNT(built_in); i++) gk_consider(&guess, built_in[i]);
    for (size_t i = 0; i < GK_COUNT(of_account); i++) {
        if (!strcmp(of_account[i], name)) advice = "; the account's values need an order in the program";
        if (unit->strategy) gk_consider(&guess, of_account[i]);
    }
    for (size_t i = 0; i < unit->names.count; i++) gk_consider(&guess, unit->names.at[i]);
    if (input->advice) advice = input->advice;
    gk_fail_at(task, &unit->source, input->span, "unknown name '%s': %s has no such column%s%s", name,
               table->name, guess.best ? gk_suggestion(task, &guess) : gk_name_hint(task, &columns, ""),
               guess.best ? "" : advice);
}

uint32_t *gk_route_inputs(gk_task *task, const gk_table *table, const gk_unit *unit)
{
    uint32_t *routes = GK_NEW(task, uint32_t, unit->inputs.count);
    for (uint32_t i = 0; i < unit->inputs.count; i++) {
        const gk_input *input = &unit->inputs.at[i];
        int column = (int)i;
        if (table && input->kind == GK_BY_NUMBER)
            column = input->number < own_width(table) ? (int)input->number : -1;
        else if (table && input->kind == GK_FROM_TIME && table->times)
            column = (int)(table->width + input->number);
        else if (table)
            column = gk_table_find(table, input->name);
        if (column < 0 && input->kind == GK_OR_CLOSE) column = gk_table_find(table, "close");
        if (column < 0) refuse_column(task, table, unit, input);
        routes[i] = (uint32_t)column;
    }
    return routes;
}

bool gk_is_read_in_place(gk_column column)
{
    return (uintptr_t)column.values % 32 == 0; /* generated code loads several bars at once */
}

static void *borrow_column(gk_runner *run, gk_column column, size_t bytes)
{
    gk_engine *engine = &run->engine;
    engine->call.borrow(engine, column.name, column.values, run->job->cuda_stream);
    if (gk_is_read_in_place(column)) return (void *)column.values;
    void *copy = engine->call.alloc(engine, bytes);
    engine->call.copy(engine, copy, column.values, bytes, GK_WITHIN_ENGINE);
    return copy;
}

gk_series gk_input_series(gk_batch *batch, uint32_t column)
{
    const gk_table *table = batch->table;
    gk_engine *engine = &batch->run->engine;
    gk_type type = batch->plan.series.at[column].type;
    const void *values = column < table->width ? table->columns[column].values : NULL;
    size_t bytes = table->rows * (values ? gk_table_places(table) : 1) * gk_type_size(type);
    gk_series series = {NULL, 0, batch->bars, values ? (uint32_t)gk_table_pitch(table) : 1, type};
    if (gk_is_on_device(table, column)) {
        series.values = borrow_column(batch->run, table->columns[column], bytes);
        return series;
    }
    if (!values) {
        float *field = GK_NEW(engine->task, float, table->rows);
        for (size_t row = 0; row < table->rows; row++) {
            int fields[GK_CALENDAR_FIELDS];
            gk_civil(gk_table_local_time(table, row), fields);
            field[row] = (float)fields[column - table->width];
        }
        values = field;
    }
    series.values = (void *)engine->call.share(engine, table->id, column, values, bytes);
    return series;
}

/* The first bar at or after a time. A clock that is set back for the winter is taken at its first reading. */
static size_t bar_at(const gk_table *table, gk_bound bound)
{
    size_t row = 0;
    while (row < table->rows &&
           gk_is_before(table->times[row], gk_table_offset(table, row), table->dates, bound))
        row++;
    return row;
}

static void find_bars(gk_batch *batch)
{
    gk_task *task = batch->run->task;
    const gk_job *job = batch->run->job;
    const gk_table *table = batch->table;
    bool bounded = job->from.time != INT64_MIN || job->to.time != INT64_MAX;
    if (table->ctx != batch->run->ctx)
        gk_fail(task, GK_FAULT_USAGE, "%s belongs to another context", table->name);
    if (!table->rows || table->rows > GK_MAX_BARS)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: there are %zu bars, and gk takes 1 to %d", table->name,
                table->rows, GK_MAX_BARS);
    for (size_t i = 0; i < table->width; i++)
        if (table->columns[i].dtype == GK_I64)
            gk_fail(task, GK_FAULT_USAGE, "%s: column '%s' is not f32 or f64", table->name,
                    table->columns[i].name);
    if (job->from.zoned == job->to.zoned && job->from.offset == job->to.offset &&
        job->from.time >= job->to.time)
        gk_fail(task, GK_FAULT_USAGE, "--from is later than --to");
    if (bounded && !table->times)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: --from and --to need the bars' times, and there are none",
                table->name);
    batch->first_bar = (int32_t)(bounded ? bar_at(table, job->from) : 0);
    batch->bars = (int32_t)(bounded ? bar_at(table, job->to) : table->rows);
    if (batch->first_bar >= batch->bars)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: no bar lies between --from and --to", table->name);
}

static void warn_of_bad_prices(const gk_batch *batch)
{
    static const char *const prices[] = {"open", "high", "low", "close"};
    const gk_table *table = batch->table;
    gk_column columns[GK_COUNT(prices)];
    size_t count = 0, first = 0;
    for (size_t i = 0; i < GK_COUNT(prices); i++)
        columns[i] = gk_table_column(table, (size_t)gk_table_find(table, prices[i]));
    for (size_t row = (size_t)batch->bars; row--;) {
        bool bad = false;
        for (const gk_column *c = columns; c < columns + GK_COUNT(prices); c++)
            bad |= c->name && gk_column_at(*c, row) <= 0;
        count += bad;
        if (bad) first = row;
    }
    if (count)
        gk_notify(
            batch->run->ctx,
            "%s: warning: %zu bar%s a price of 0 or less, from bar %zu on; no order fills at such a price",
            table->name, count, count == 1 ? " has" : "s have", first);
}

double gk_bars_per_year(int64_t steps, int64_t first_time, int64_t last_time)
{
    return steps > 0 ? (double)steps * YEAR / ((double)last_time - (double)first_time) : USUAL_BARS_PER_YEAR;
}

void gk_read_settings(gk_batch *batch)
{
    const gk_runner *run = batch->run;
    const gk_table *table = batch->table;
    double *per_year = &batch->settings[GK_SET_BARS_PER_YEAR];
    memcpy(batch->settings, run->job->settings, sizeof batch->settings);
    if (table) find_bars(batch);
    if (table) gk_check_segments(batch);
    batch->settings[GK_SET_FIRST_BAR] = batch->first_bar;
    int32_t steps = batch->bars - batch->first_bar - 1;
    if (*per_year == 0 && table && table->times)
        *per_year = gk_bars_per_year(steps, table->times[batch->first_bar], table->times[batch->bars - 1]);
    bool speak = table && run->job->program->unit->strategy && !run->quiet;
    if (*per_year == 0 && speak && !table->times)
        gk_notify(run->ctx,
                  "%s: warning: there are no times, so a year is taken as %d bars; --bars-per-year sets it",
                  table->name, USUAL_BARS_PER_YEAR);
    if (*per_year == 0) *per_year = USUAL_BARS_PER_YEAR;
    if (speak && !table->on_device) warn_of_bad_prices(batch);
}
