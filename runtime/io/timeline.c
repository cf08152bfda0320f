/* The times of rows: see timeline.h. */
#include "runtime/io/timeline.h"
#include "runtime/io/numbers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const order_names[GK_DATE_ORDERS] = {"mdy", "dmy", "ymd"};

void gk_timeline_start(gk_timeline *timeline, gk_reader *reader, const gk_layout *layout)
{
    *timeline = (gk_timeline){.reader = reader, .layout = layout};
    const gk_frame_column *column =
        reader->frame && layout->form ? &reader->frame->columns[layout->date] : NULL;
    if (column && column->type == GK_FRAME_TIMES) timeline->native = column;
    timeline->times = gk_table_block(reader->task, reader->table);
    timeline->dates = gk_table_block(reader->task, reader->table);
    timeline->offsets = gk_table_block(reader->task, reader->table);
}

void gk_timeline_resize(gk_timeline *timeline, size_t room)
{
    gk_task *task = timeline->reader->task;
    timeline->room = room;
    if (timeline->layout->form) gk_block_resize(task, timeline->times, room, sizeof(int64_t));
    if (timeline->dates->at) gk_block_resize(task, timeline->dates, room, sizeof(gk_ambiguous_date));
    if (timeline->offsets->at) gk_block_resize(task, timeline->offsets, room, sizeof(int32_t));
}

/* Some exchanges changed their unit in mid-history, as from milliseconds to microseconds. So a count that
 * does not give a time after 2001 in the file's unit may take another unit, if that puts it within a year
 * of the bar before. */
static bool scan_epoch(const gk_timeline *timeline, const char *field, size_t count, int64_t *time)
{
    bool read = gk_scan_epoch(field, timeline->layout->unit, time);
    int64_t recent = 1000000000 * GK_SECOND, own;
    if (read && *time >= recent) return true;
    for (int64_t unit = GK_SECOND; unit; unit /= 1000) {
        if (!gk_scan_epoch(field, unit, &own) || own < recent || own > 3 * recent) continue;
        double gap = count ? (double)own - (double)((const int64_t *)timeline->times->at)[count - 1] : 0;
        if (fabs(gap) > 366.0 * GK_DAY) continue;
        *time = own;
        return true;
    }
    return read;
}

static bool scan_serial(const char *field, char mark, int64_t *time)
{
    enum { DAYS_TO_1970 = 25569 };
    double days;
    if (!gk_scan_number(field, mark, &days) || days < 61 || days > 100000) return false;
    *time = llround((days - DAYS_TO_1970) * 86400) * GK_SECOND;
    return true;
}

static bool scan_row(const gk_timeline *timeline, const gk_row *row, size_t count, gk_stamp *stamp)
{
    const gk_layout *layout = timeline->layout;
    const char *date = gk_field_at(row, layout->date), *clock = gk_field_at(row, layout->clock);
    *stamp = (gk_stamp){0};
    if (layout->form == GK_EPOCH_TIMES) return scan_epoch(timeline, date, count, &stamp->local);

    char padded[] = "000000", joined[128];
    size_t digits = (size_t)layout->clock_digits, length = digits ? strlen(clock) : 0;
    if (length && length < digits) clock = (char *)mempcpy(padded + 6 - length, clock, length) - digits;
    if (timeline->native) {
        if (!gk_frame_time(timeline->native, row->line - 1, stamp)) return false;
    } else if (layout->form == GK_SERIAL_TIMES) {
        if (!scan_serial(date, layout->mark, &stamp->local)) return false;
    } else if (!gk_scan_date_for(timeline->reader, date, stamp)) {
        return *clock && snprintf(joined, sizeof joined, "%s %s", date, clock) < (int)sizeof joined &&
               gk_scan_date_for(timeline->reader, joined, stamp);
    }
    return layout->clock == layout->width || (stamp->local % GK_DAY == 0 && gk_scan_clock(clock, stamp));
}

bool gk_timeline_add(gk_timeline *timeline, const gk_row *row, size_t count)
{
    gk_reader *reader = timeline->reader;
    gk_stamp stamp;
    if (!scan_row(timeline, row, count, &stamp)) return false;
    ((int64_t *)timeline->times->at)[count] = stamp.local;
    timeline->timeful |=
        stamp.clocked || stamp.zoned || stamp.local % GK_DAY || timeline->layout->form == GK_EPOCH_TIMES;

    if (stamp.zoned && !count)
        gk_block_resize(reader->task, timeline->offsets, timeline->room, sizeof(int32_t));
    if (stamp.zoned != (timeline->offsets->at != NULL))
        gk_read_fail(reader, row->line, "this time has %s zone, and those before it have %s",
                     stamp.zoned ? "a" : "no", stamp.zoned ? "none" : "one");
    if (stamp.zoned) ((int32_t *)timeline->offsets->at)[count] = stamp.offset;

    if (stamp.ambiguous.second && !timeline->dates->at) {
        gk_block_resize(reader->task, timeline->dates, timeline->room, sizeof stamp.ambiguous);
        memset(timeline->dates->at, 0, count * sizeof stamp.ambiguous);
        timeline->ambiguous_text = gk_quote(reader, gk_field_at(row, timeline->layout->date));
        timeline->ambiguous_line = row->line;
    }
    if (timeline->dates->at) ((gk_ambiguous_date *)timeline->dates->at)[count] = stamp.ambiguous;
    return true;
}

const char *gk_timeline_fault(const gk_timeline *timeline, const gk_row *row)
{
    gk_reader *reader = timeline->reader;
    const gk_layout *layout = timeline->layout;
    const char *text = gk_field_at(row, layout->date);
    if (gk_is_missing(text)) return "the row has no date";
    if (gk_is_far_date(text))
        return gk_format(reader->task, "%s lies outside " GK_YEARS, gk_quote(reader, text));
    if (strlen(text) == 6 && !text[strspn(text, "0123456789")] && !reader->date_order &&
        !reader->date_pattern)
        return gk_format(reader->task,
                         "'%s' is not a date until --date-format gives its order: ymd, dmy or mdy", text);
    if (layout->clock < layout->width)
        text = gk_format(reader->task, "%s %s", text, gk_field_at(row, layout->clock));
    text = gk_quote(reader, text);
    if (layout->form != GK_WRITTEN_TIMES)
        return gk_format(reader->task, "%s is not a time like those on the other rows, in " GK_YEARS, text);
    if (reader->date_pattern)
        return gk_format(reader->task, "%s does not match --date-format '%s'", text, reader->date_pattern);
    return gk_format(
        reader->task,
        "%s is not a date%s; --date-format gives an unusual form, and _ in --columns leaves a column out",
        text, layout->clock < layout->width ? " and time" : "");
}

/* How the file's dates look when read in one order of day, month and year. */
typedef struct {
    size_t valid; /* how many rows from the top have a day that exists */
    bool ordered;
    double span; /* from the first date to the last */
} reading;

static reading try_order(const gk_timeline *timeline, const gk_loaded *loaded, gk_date_order order)
{
    const gk_ambiguous_date *dates = timeline->dates->at;
    const int64_t *times = timeline->times->at;
    int64_t first = 0, last = 0;
    bool rises = false, falls = false;
    const size_t symbols = loaded->symbols.names.count + 1;
    int64_t *before = GK_NEW(timeline->reader->task, int64_t, symbols);
    bool *met = GK_NEW(timeline->reader->task, bool, symbols);
    size_t row = 0;
    for (; row < timeline->reader->table->rows; row++) {
        int64_t day = times[row];
        if (dates[row].second && !gk_resolve_date(dates[row], order, &day)) break;
        size_t symbol = loaded->owners ? loaded->owners[row] : 0;
        if (!row) first = day;
        rises |= met[symbol] && day > before[symbol];
        falls |= met[symbol] && day < before[symbol];
        met[symbol] = true;
        last = before[symbol] = day;
    }
    gk_report_progress(timeline->reader->task, timeline->reader->ctx, 1);
    return (reading){row, !(rises && falls), fabs((double)last - (double)first)};
}

static _Noreturn void refuse_date(const gk_timeline *timeline, const uint32_t *lines, size_t row,
                                  gk_date_order order)
{
    gk_reader *reader = timeline->reader;
    gk_ambiguous_date date = ((const gk_ambiguous_date *)timeline->dates->at)[row];
    gk_read_fail(reader, lines[row], "%02d/%02d/%02d is no day in the order %s, %s", date.first, date.second,
                 date.third, order_names[order],
                 reader->date_order ? "which --date-format names"
                                    : "which fits the most rows above; --date-format names another");
}

static bool days_match_months(const gk_timeline *timeline)
{
    const gk_ambiguous_date *dates = timeline->dates->at;
    for (size_t row = 0; row < timeline->reader->table->rows; row++)
        if (dates[row].first != dates[row].second) return false;
    return true;
}

/* Decides the order of day and month. An order is ruled out by a day that does not exist, as month first
 * is by 13/01/2024, or by rows that only it would put out of order. */
static gk_date_order settle_order(const gk_timeline *timeline, const gk_loaded *loaded)
{
    const uint32_t *lines = loaded->lines;
    gk_reader *reader = timeline->reader;
    size_t rows = reader->table->rows;
    reading as[GK_DATE_ORDERS];
    for (gk_date_order order = 0; order < GK_DATE_ORDERS; order++) {
        as[order] = try_order(timeline, loaded, order);
        if (!reader->date_order || strcmp(reader->date_order, order_names[order]) != 0) continue;
        if (as[order].valid < rows) refuse_date(timeline, lines, as[order].valid, order);
        return order;
    }
    reading mdy = as[GK_MDY], dmy = as[GK_DMY], ymd = as[GK_YMD];
    bool tied = mdy.valid == dmy.valid && mdy.ordered == dmy.ordered;
    bool day_first = mdy.valid != dmy.valid ? dmy.valid > mdy.valid : dmy.ordered;
    gk_date_order best = day_first || tied ? GK_DMY : GK_MDY;
    double span = tied ? fmin(mdy.span, dmy.span) : as[best].span;
    if (ymd.valid == rows && ymd.ordered && (as[best].valid < rows || !as[best].ordered || ymd.span < span))
        gk_read_fail(reader, timeline->ambiguous_line,
                     "the year may come first in %s: pass --date-format ymd, dmy or mdy",
                     timeline->ambiguous_text);
    if (as[best].valid < rows) refuse_date(timeline, lines, as[best].valid, best);
    if (!tied || days_match_months(timeline)) return best;

    if (timeline->ambiguous_text[strcspn(timeline->ambiguous_text, "./-")] != '.')
        gk_read_fail(
            reader, timeline->ambiguous_line,
            "day and month cannot be told apart in %s or on any other row: pass --date-format dmy or mdy",
            timeline->ambiguous_text);
    /* Dots mean day first nearly everywhere. Warn if the dates would lie closer together month first. */
    if (mdy.span <= dmy.span)
        gk_read_warn(reader, timeline->ambiguous_line,
                     "%s is read day first; if the month is first, pass --date-format mdy",
                     timeline->ambiguous_text);
    return GK_DMY;
}

void gk_timeline_finish(gk_timeline *timeline, const gk_loaded *loaded)
{
    gk_table *table = timeline->reader->table;
    int64_t *times = timeline->times->at;
    const gk_ambiguous_date *dates = timeline->dates->at;
    const int32_t *offsets = timeline->offsets->at;
    gk_date_order order = dates ? settle_order(timeline, loaded) : GK_YMD;
    for (size_t row = 0; row < table->rows && (dates || offsets); row++) {
        int64_t day = 0;
        if (dates && dates[row].second) gk_resolve_date(dates[row], order, &day);
        times[row] += day - (offsets ? offsets[row] * GK_SECOND : 0);
    }
    gk_block_resize(timeline->reader->task, timeline->dates, 0, 0);
    table->times = times;
    table->offsets = offsets;
    table->dates = times && !timeline->timeful;
}
