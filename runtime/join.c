/* Second symbols: see join.h. */
#include "join.h"

#include "read/times.h"

#include <math.h>
#include <string.h>

#define DAY ((double)GK_DAY)
#define MONTH (30 * DAY) /* stands for any month */

static int64_t local_time(const gk_timing *timing)
{
    return timing->time + (int64_t)timing->pace.offset * GK_SECOND;
}

void gk_note_bar(gk_timing *timing, int64_t time, int32_t offset, bool date)
{
    gk_pace *pace = &timing->pace;
    bool first = pace->bars++ == 0;
    double step = (double)((uint64_t)time - (uint64_t)timing->time);
    timing->time = time;
    pace->offset = offset;
    pace->midnights = (first || pace->midnights) && local_time(timing) % GK_DAY == 0;
    pace->dates = (first ? date : pace->dates) && pace->midnights;
    if (first) return;
    if (pace->midnights) step = round(step / DAY) * DAY; /* clocks change */
    if (step >= 26 * DAY) step = round(step / (30.44 * DAY)) * MONTH;

    bool in_a_row = step == pace->step || (pace->midnights && step == DAY); /* no date is shorter */
    if (pace->steady ? in_a_row && step < pace->usual : in_a_row || step == pace->shortest)
        pace->usual = step;
    pace->steady = pace->steady || in_a_row;
    pace->shortest = pace->shortest ? fmin(pace->shortest, step) : step;
    pace->step = step;
}

/* A long bar may be stamped at any time in its day, week or month, so it is not taken past the end of that.
 */
static double least_length(const gk_timing *timing)
{
    enum { YEAR, MONTH_OF_YEAR, DAY_OF_MONTH, WEEKDAY };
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
    return days * DAY - (double)((local % GK_DAY + GK_DAY) % GK_DAY);
}

/* Nanoseconds from the opening of the first symbol's bar to a time of the second. A date has no zone, so it
 * is a day on the other's clock. */
static double lead(const gk_timing *first, int64_t time, double offset, bool date)
{
    double gap = time < first->time ? -(double)((uint64_t)first->time - (uint64_t)time)
                                    : (double)((uint64_t)time - (uint64_t)first->time);
    return gap + (date || first->pace.dates ? (offset - first->pace.offset) * GK_SECOND : 0);
}

void gk_catch_up(gk_cursor *cursor, const gk_table *second, const gk_timing *first)
{
    const gk_pace *pace = &cursor->timing.pace;
    double length = least_length(first);
    for (; cursor->opened < second->rows; cursor->opened++) {
        int64_t time = second->times[cursor->opened];
        int32_t offset = gk_table_offset(second, cursor->opened);
        if (lead(first, time, offset, second->dates) >= length) break;
        gk_note_bar(&cursor->timing, time, offset, second->dates);
        cursor->closed = cursor->opened;
    }
    if (!pace->usual) return;
    double opened = lead(first, cursor->timing.time, pace->offset, second->dates);
    bool alike = opened <= 0 && pace->usual == first->pace.usual && pace->shortest <= first->pace.shortest;
    if (alike || (pace->usual < MONTH && opened + pace->usual <= length)) cursor->closed = cursor->opened;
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

void gk_check_second(gk_task *task, const char *name, const gk_table *second)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    if (!*name || name[strspn(name, letters)] || (*name >= '0' && *name <= '9'))
        gk_fail(task, GK_FAULT_USAGE,
                "--with needs a name that a program can use, such as spy for spy.close; got '%.100s'", name);
    if (second->on_device || second->rank)
        gk_fail(task, GK_FAULT_USAGE, "%s: a second symbol must be plain columns in host memory",
                second->name);
    need_times(task, second);
}

/* ---- Whole tables ----------------------------------------------------------------------------------- */

typedef struct {
    gk_table *table;
    const char *name;
    const gk_table *second;
} joining;

static const char *spell_span(gk_task *task, const gk_table *table)
{
    if (!table->rows) return "no bars";
    return gk_format(task, "%s to %s", gk_spell_time(task, table, 0),
                     gk_spell_time(task, table, table->rows - 1));
}

/* For each bar, how many of the second symbol's had closed. */
static size_t *count_closed(gk_task *task, const gk_table *table, const gk_table *second)
{
    size_t *closed = GK_NEW(task, size_t, table->rows);
    gk_timing timing = {0};
    gk_cursor cursor = {0};
    bool over = false; /* the second symbol ends before the first starts */
    for (size_t row = 0; row < table->rows; row++) {
        gk_note_bar(&timing, table->times[row], gk_table_offset(table, row), table->dates);
        gk_catch_up(&cursor, second, &timing);
        closed[row] = cursor.closed;
        const gk_pace *pace = &cursor.timing.pace;
        if (!row && cursor.opened == second->rows)
            over = -lead(&timing, cursor.timing.time, pace->offset, second->dates) >=
                   fmax(pace->usual ? pace->usual : pace->shortest, second->dates ? DAY : 1);
    }
    if (table->rows && (over || !cursor.opened))
        gk_fail(task, GK_FAULT_INPUT, "%s: error: it does not overlap %s in time: it has %s, and that has %s",
                second->name, table->name, spell_span(task, second), spell_span(task, table));
    return closed;
}

static const void *gather(gk_task *task, gk_table *table, gk_column column, const size_t *closed)
{
    bool narrow = column.dtype == GK_F32;
    void *values = gk_alloc_in(task, &table->arena, table->rows, narrow ? sizeof(float) : sizeof(double));
    for (size_t row = 0; row < table->rows; row++) {
        double value = closed[row] ? gk_column_at(column, closed[row] - 1) : NAN;
        if (narrow)
            ((float *)values)[row] = (float)value;
        else
            ((double *)values)[row] = value;
    }
    return values;
}

static void warn_of_lone_zone(const gk_table *table, const gk_table *second)
{
    const gk_table *bare = table->offsets ? second : table, *zoned = table->offsets ? table : second;
    if (zoned->offsets && !bare->offsets && !bare->dates)
        gk_notify(table->ctx,
                  "%s: warning: the times have no zone, and those of %s have; they are taken as UTC",
                  bare->name, zoned->name);
}

/* A column is added under each name that finds it in its own table. */
static void add_columns(gk_task *task, const joining *j, const size_t *closed)
{
    const gk_table *second = j->second;
    for (size_t i = 0; i < second->width; i++) {
        gk_column column = second->columns[i];
        const void *values = gather(task, j->table, column, closed);
        const char *names[GK_ROLES + 2] = {column.name, gk_table_header(second, i)};
        memcpy(names + 2, gk_role_names, sizeof gk_role_names);
        for (size_t n = 0; n < GK_COUNT(names); n++) {
            if (n && gk_table_find(second, names[n]) != (int)i) continue;
            const char *name = gk_format(task, "%s.%s", j->name, names[n]);
            if (gk_table_find(j->table, name) < 0)
                gk_table_append(task, j->table, name, column.dtype == GK_F32 ? GK_F32 : GK_F64, values);
        }
    }
}

static void join(gk_task *task, void *arg)
{
    const joining *j = arg;
    gk_check_second(task, j->name, j->second);
    need_times(task, j->table);
    if (j->table->rank || j->table == j->second)
        gk_fail(task, GK_FAULT_USAGE, "%s: an array takes no second symbol, and no table is its own",
                j->table->name);
    for (size_t i = 0; i < j->table->width; i++)
        if (gk_column_of(j->table->columns[i].name, j->name))
            gk_fail(task, GK_FAULT_USAGE, "--with names '%s' twice", j->name);
    add_columns(task, j, count_closed(task, j->table, j->second));
    warn_of_lone_zone(j->table, j->second);
}

gk_status gk_table_join(gk_table *table, const char *name, const gk_table *second)
{
    size_t width = table->width;
    gk_status status = gk_guard(table->ctx, join, &(joining){table, name, second});
    if (status) table->width = width;
    return status;
}
