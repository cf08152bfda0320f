/* Aux symbols: see join.h. */
#include "runtime/data/join.h"

#include "runtime/data/times.h"

#include <math.h>
#include <string.h>

#define DAY ((double)GK_DAY)
#define HOUR (DAY / 24)
#define MONTH (30 * DAY) /* stands for any month */

enum { YEAR, MONTH_OF_YEAR, DAY_OF_MONTH, WEEKDAY }; /* the fields of gk_civil */
enum { SUNDAY = 6 };

static int64_t local_time(const gk_timing *timing)
{
    return timing->time + (int64_t)timing->pace.offset * GK_SECOND;
}

void gk_note_bar(gk_timing *timing, int64_t time, int32_t offset, bool date)
{
    gk_pace *pace = &timing->pace;
    bool first = pace->bars++ == 0;
    double step = fmax((double)((uint64_t)time - (uint64_t)timing->time), 1); /* ticks may share a time */
    timing->time = time;
    pace->offset = offset;
    pace->midnights = (first || pace->midnights) && local_time(timing) % GK_DAY == 0;
    pace->dates = (first ? date : pace->dates) && pace->midnights;
    if (first) return;
    if (pace->midnights) step = round(step / DAY) * DAY; /* a day has 23 or 25 hours when the clocks change */
    if (step >= 26 * DAY) step = round(step / (30.44 * DAY)) * MONTH;

    /* One step of a day is proof enough between dates, since none can be shorter. */
    bool in_a_row = step == pace->step || (pace->midnights && step == DAY);
    if (pace->steady ? in_a_row && step < pace->usual : in_a_row || step == pace->shortest)
        pace->usual = step;
    pace->steady = pace->steady || in_a_row;
    pace->shortest = pace->shortest ? fmin(pace->shortest, step) : step;
    pace->step = step;
}

/* The earliest that the latest bar can close, in nanoseconds after it opens. A daily, weekly or monthly
 * bar may be stamped at any time in its period, so it closes at the end of that period. */
static double least_length(const gk_timing *timing)
{
    const gk_pace *pace = &timing->pace;
    double shortest = pace->usual ? pace->shortest : 1;
    if (!pace->dates && !(pace->midnights && pace->bars > 1) && shortest < 0.9 * DAY) return shortest;
    int64_t local = local_time(timing);
    int at[6], days = 1;
    gk_civil(local, at);
    if (shortest >= MONTH)
        days = gk_days_before(at[YEAR], at[MONTH_OF_YEAR] + 1) - gk_days_before(at[YEAR], at[MONTH_OF_YEAR]) +
               1 - at[DAY_OF_MONTH];
    else if (shortest > 4 * DAY && pace->usual >= 7 * DAY)
        days = 7 - at[WEEKDAY];
    return days * DAY - (double)gk_time_of_day(local);
}

/* Nanoseconds from the opening of the primary symbol's latest bar to a time of the aux symbol. A date has no
 * zone, so it is taken as that day on the other symbol's clock. */
static double since_open(const gk_timing *primary, int64_t time, double offset, bool date)
{
    double gap = time < primary->time ? -(double)((uint64_t)primary->time - (uint64_t)time)
                                      : (double)((uint64_t)time - (uint64_t)primary->time);
    return gap + (date || primary->pace.dates ? (offset - primary->pace.offset) * GK_SECOND : 0);
}

/* How long the latest aux bar lasts. That is its usual step, but for a bar in which the clocks change: a day
 * then has 23 or 25 hours. The next bar's time shows this. Without it, a bar that ends with a Sunday, when
 * most clocks change, lasts until the primary symbol's clock has reached its end, if that clock is up to an
 * hour behind. */
static double aux_length(const gk_cursor *cursor, const gk_table *aux, const gk_timing *primary)
{
    const gk_timing *own = &cursor->timing;
    const double usual = own->pace.usual, behind = (own->pace.offset - primary->pace.offset) * GK_SECOND;
    if (aux->dates || primary->pace.dates || !aux->offsets) return usual;
    if (cursor->opened < aux->rows) {
        double step = (double)((uint64_t)aux->times[cursor->opened] - (uint64_t)own->time);
        if (step + (aux->offsets[cursor->opened] - own->pace.offset) * GK_SECOND == usual) return step;
    }
    if (usual < DAY || behind <= 0 || behind > HOUR) return usual;
    int at[6];
    gk_civil(local_time(own), at);
    return at[WEEKDAY] + (int)(usual / DAY) - 1 >= SUNDAY ? usual + behind : usual;
}

void gk_catch_up(gk_cursor *cursor, const gk_table *aux, const gk_timing *primary)
{
    const gk_pace *pace = &cursor->timing.pace;
    double length = least_length(primary);

    /* A daily or longer bar ends at midnight by the clock, which may change meanwhile. The aux symbol's
     * offsets show that, if it had the same offset when the primary bar opened. */
    bool by_clock = aux->dates;
    for (; cursor->opened < aux->rows; cursor->opened++) {
        int64_t time = aux->times[cursor->opened];
        int32_t offset = gk_table_offset(aux, cursor->opened);
        by_clock |= primary->pace.midnights && length >= DAY && pace->bars &&
                    cursor->timing.time <= primary->time && time > primary->time &&
                    pace->offset == primary->pace.offset;
        if (since_open(primary, time, offset, by_clock) >= length) break;
        gk_note_bar(&cursor->timing, time, offset, aux->dates);
        cursor->closed = cursor->opened;
    }
    /* The latest aux bar counts as closed only if it ends no later than the primary bar. */
    if (!pace->usual) return;
    double opened = since_open(primary, cursor->timing.time, pace->offset, by_clock);
    bool alike =
        opened <= 0 && pace->usual == primary->pace.usual && pace->shortest <= primary->pace.shortest;
    if (alike || (pace->usual < MONTH &&
                  opened + (by_clock ? pace->usual : aux_length(cursor, aux, primary)) <= length))
        cursor->closed = cursor->opened;
}

const char *gk_column_of(const char *column, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(column, name, length) && column[length] == '.' ? column + length + 1 : NULL;
}

static void need_times(gk_task *task, const gk_table *table)
{
    if (!table->times && table->rows)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: --with needs the bars' times, and there are none",
                table->name);
}

void gk_check_aux_symbol(gk_task *task, const char *name, const gk_table *aux)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    if (!*name || name[strspn(name, letters)] || (*name >= '0' && *name <= '9'))
        gk_fail(task, GK_FAULT_USAGE,
                "--with needs a name that a program can use, such as spy for spy.close; got '%.100s'", name);
    if (aux->on_device || aux->rank)
        gk_fail(task, GK_FAULT_USAGE, "%s: a second symbol must be plain columns in host memory", aux->name);
    need_times(task, aux);
}

/* ---- Whole tables ----------------------------------------------------------------------------------- */

/* For each bar of `table`, how many bars of `aux` had closed by its close. */
static size_t *count_closed(gk_task *task, const gk_table *table, const gk_table *aux)
{
    size_t *closed = GK_NEW(task, size_t, table->rows);
    gk_timing timing = {0};
    gk_cursor cursor = {0};
    bool over = false; /* the aux symbol ends before the primary one starts */
    for (size_t row = 0; row < table->rows; row++) {
        gk_note_bar(&timing, table->times[row], gk_table_offset(table, row), table->dates);
        gk_catch_up(&cursor, aux, &timing);
        closed[row] = cursor.closed;
        const gk_pace *pace = &cursor.timing.pace;
        if (!row && cursor.opened == aux->rows)
            over = -since_open(&timing, cursor.timing.time, pace->offset, aux->dates) >=
                   fmax(pace->usual ? pace->usual : pace->shortest, aux->dates ? DAY : 1);
    }
    if (table->rows && (over || !cursor.opened))
        gk_fail(task, GK_FAULT_INPUT, "%s: error: it does not overlap %s in time: it has %s, and that has %s",
                aux->name, table->name, gk_spell_span(task, aux), gk_spell_span(task, table));
    return closed;
}

static void warn_of_lone_zone(const gk_table *table, const gk_table *aux)
{
    const gk_table *bare = table->offsets ? aux : table, *zoned = table->offsets ? table : aux;
    if (zoned->offsets && !bare->offsets && !bare->dates)
        gk_notify(table->ctx,
                  "%s: warning: the times have no zone, and those of %s have; they are taken as UTC",
                  bare->name, zoned->name);
}

/* Adds each column under every name that finds it in its own table: spy.last and spy.close, say. */
static void add_columns(gk_task *task, gk_table *table, const char *symbol, const gk_table *aux)
{
    const size_t *closed = count_closed(task, table, aux);
    for (size_t i = 0; i < aux->width; i++) {
        gk_column column = aux->columns[i], joined = {.dtype = column.dtype == GK_F32 ? GK_F32 : GK_F64};
        joined.values = gk_alloc_in(task, &table->arena, table->rows, gk_dtype_size(joined.dtype));
        for (size_t row = 0; row < table->rows; row++)
            gk_column_set(joined, row, closed[row] ? gk_column_at(column, closed[row] - 1) : NAN);
        const char *names[GK_ROLES + 2] = {column.name, gk_table_header(aux, i)};
        memcpy(names + 2, gk_role_names, sizeof gk_role_names);
        for (size_t n = 0; n < GK_COUNT(names); n++) {
            if (n && gk_table_find(aux, names[n]) != (int)i) continue;
            const char *name = gk_format(task, "%s.%s", symbol, names[n]);
            if (gk_table_find(table, name) < 0)
                gk_table_append(task, table, name, joined.dtype, joined.values);
        }
    }
}

static void join(gk_task *task, gk_table *table, const char *name, const gk_table *aux)
{
    gk_check_aux_symbol(task, name, aux);
    need_times(task, table);
    if (table->rank || table == aux)
        gk_fail(task, GK_FAULT_USAGE, "%s: an array takes no second symbol, and no table is its own",
                table->name);
    for (size_t i = 0; i < table->width; i++)
        if (gk_column_of(table->columns[i].name, name))
            gk_fail(task, GK_FAULT_USAGE, "--with names '%s' twice", name);
    add_columns(task, table, name, aux);
    warn_of_lone_zone(table, aux);
}

gk_status gk_table_join(gk_table *table, const char *name, const gk_table *second)
{
    size_t width = table->width;
    gk_api_call call;
    if (GK_ENTER(&call, table->ctx)) join(&call.task, table, name, second);
    gk_status status = gk_leave(&call);
    if (status) table->width = width; /* drops the columns added so far */
    return status;
}
