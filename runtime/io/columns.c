/* Decides whether each column of a CSV file or a frame holds times, symbols, row numbers, text or numbers. */
#include "runtime/io/layout.h"
#include "runtime/io/numbers.h"

#include <math.h>
#include <string.h>

bool gk_names_time(const char *name)
{
    return gk_listed("date time datetime date_time timestamp time_stamp unix epoch ", name);
}

bool gk_hints_time(const char *name)
{
    return gk_listed("t ts dt day ts_* start begin window_start period_start ", name) ||
           strstr(name, "time") || strstr(name, "date") || strstr(name, "unix") || strstr(name, "epoch");
}

bool gk_names_symbol(const char *name)
{
    return gk_listed("symbol symbols sym ticker tickers tic instrument pair ts_code secid permno ", name);
}

/* What the sample shows about one column. */
typedef struct {
    const char *label;         /* from the header or --columns; NULL if that leaves it out */
    const char *name;          /* the same in English, and spelled */
    size_t of[GK_FIELD_KINDS]; /* how many fields are of each kind */
    const char *last;          /* the last field that is not missing, or NULL */
    size_t repeats;            /* fields equal to the one before */
    const gk_row *digits;      /* the first row in which it is text with a digit */
    size_t packed_dates;       /* numbers such as 20240102 */
    size_t packed_clocks;      /* numbers such as 0930 */
    bool timeful;              /* a date has a time of day */

    double first, previous, least, most; /* of the numbers */
    size_t fractions, rises, falls, steps_of_one;

    double moment; /* of the last date or time of day */
    long trend;    /* how many more of those are later than the one before, than earlier */

    gk_time_form form;
    bool symbols;
} profile;

/* A word for the time in another language is only a hint, since "data" has other uses. */
static const char *in_english(gk_task *task, const char *label)
{
    static const char *const names[GK_MEANINGS] = {"px_open",   "px_high", "px_low", "px_last",
                                                   "px_volume", "price",   "t",      "code"};
    const char *name = gk_spell(task, label);
    int meaning = gk_usual_role(name) == GK_ROLES ? gk_meaning_of(label, NULL) : GK_MEANINGS;
    return meaning == GK_MEANINGS ? name : names[meaning];
}

static void profile_number(profile *column, double value)
{
    if (column->of[GK_FIELD_NUMBER] == 1)
        column->first = column->previous = column->least = column->most = value;
    column->fractions += value != floor(value);
    column->rises += value > column->previous;
    column->falls += value < column->previous;
    column->steps_of_one += fabs(value - column->previous) == 1;
    column->least = fmin(column->least, value);
    column->most = fmax(column->most, value);
    column->previous = value;
}

static void profile_field(gk_reader *reader, const gk_layout *layout, const gk_row *row, const char *field,
                          profile *column)
{
    gk_kind kind = gk_kind_of(reader, field);
    column->of[kind]++;
    if (kind == GK_FIELD_MISSING) return;
    column->repeats += column->last && !strcmp(field, column->last);
    column->last = field;
    if (kind == GK_FIELD_TEXT && !column->digits && strpbrk(field, "0123456789")) column->digits = row;

    gk_stamp stamp;
    bool date = gk_scan_date_for(reader, field, &stamp) || gk_scan_date(field, &stamp);
    column->timeful |= date && stamp.local % GK_DAY;
    if (kind == GK_FIELD_DATE || (kind == GK_FIELD_CLOCK && gk_scan_clock(field, &stamp))) {
        /* Whichever of day and month comes first, their sum rises on most steps forward. */
        gk_ambiguous_date parts = stamp.ambiguous;
        double moment = (double)stamp.local + (100.0 * parts.third + parts.first + parts.second) * GK_DAY;
        if (column->of[kind] > 1) column->trend += (moment > column->moment) - (moment < column->moment);
        column->moment = moment;
    }
    if (kind != GK_FIELD_NUMBER) return;
    column->packed_dates += date;
    stamp.local = 0;
    column->packed_clocks += gk_scan_clock(field, &stamp);
    double value;
    if (!gk_scan_number(field, layout->mark, &value))
        gk_scan_number(field, gk_other_mark(layout->mark), &value);
    profile_number(column, value);
}

/* --columns has names from the column `first` on, which is `width` if it does not name them all. */
static profile *profile_columns(gk_reader *reader, const gk_layout *layout, size_t first)
{
    profile *columns = GK_NEW(reader->task, profile, layout->width);
    for (size_t i = 0; i < layout->width; i++) {
        profile *column = &columns[i];
        bool given = i >= first && i - first < reader->columns.count;
        column->label = given ? reader->columns.at[i - first] : layout->headers[i];
        column->name = column->label ? in_english(reader->task, column->label) : NULL;
        GK_EACH_IN (const gk_row, row, layout->body)
            if (row->filled > 1 || layout->needed == 1 || reader->frame ||
                gk_kind_of(reader, row->fields[0]) != GK_FIELD_TEXT)
                profile_field(reader, layout, row, gk_field_at(row, i), column);
        /* A symbol may be called anything, even TIME. */
        if (reader->wide && i && column->label && *column->label && !column->of[GK_FIELD_DATE] &&
            !column->of[GK_FIELD_CLOCK] && (i > 1 || column->fractions || !columns->repeats))
            column->name = "close";
    }
    return columns;
}

static bool is_mostly(const profile *column, gk_kind kind)
{
    size_t others = 0;
    for (gk_kind other = GK_FIELD_NUMBER; other < GK_FIELD_KINDS; other++)
        others += other == kind ? 0 : column->of[other];
    return column->of[kind] && column->of[kind] >= others;
}

/* Whether at least three quarters of the steps between its numbers go the same way. */
static bool is_ordered(const profile *column)
{
    return 3 * GK_MIN(column->rises, column->falls) <= GK_MAX(column->rises, column->falls);
}

static bool counts_rows(const profile *column)
{
    return is_mostly(column, GK_FIELD_NUMBER) && !column->fractions && !(column->rises && column->falls) &&
           column->steps_of_one + 1 == column->of[GK_FIELD_NUMBER];
}

static double largest(const profile *column)
{
    return fmax(-column->least, column->most);
}

/* Whether a column holds times, and in which form. Numbers count only under a name that says so, or if
 * they are in order and either the name hints at a time or the column `leads` the row. */
static gk_time_form form_of(const profile *column, bool leads)
{
    if (!column->name || column->symbols) return GK_NO_TIMES;
    bool named = gk_names_time(column->name);
    if (is_mostly(column, GK_FIELD_DATE) || (named && column->of[GK_FIELD_DATE])) return GK_WRITTEN_TIMES;
    if (!is_mostly(column, GK_FIELD_NUMBER)) return GK_NO_TIMES;
    bool likely = gk_hints_time(column->name) ||
                  (leads && !column->fractions && gk_usual_role(column->name) == GK_ROLES);
    if (!named && !(likely && is_ordered(column))) return GK_NO_TIMES;
    if (4 * column->packed_dates > 3 * column->of[GK_FIELD_NUMBER]) return GK_WRITTEN_TIMES;
    return gk_epoch_unit(largest(column)) ? GK_EPOCH_TIMES : GK_NO_TIMES;
}

/* How many leading columns only number the rows, as the index that pandas writes does. */
static size_t count_row_numbers(const gk_layout *layout, const profile *columns)
{
    size_t count = 0;
    for (; count + 1 < layout->needed && columns[count].name; count++) {
        const profile *column = &columns[count], *next = column + 1;
        if (column->form || !is_mostly(column, GK_FIELD_NUMBER) || column->fractions) break;
        bool index = (!count && layout->indexed && !*column->name) || gk_listed("unnamed_* ", column->name);
        bool named = gk_listed("index idx row row_num* rownum* no nr id bar ", column->name) ||
                     !strcmp(layout->headers[count], "#") ||
                     (gk_names_time(column->name) && column->least <= 1);
        bool before_times = gk_usual_role(column->name) == GK_ROLES && form_of(next, true) &&
                            (column->steps_of_one || !*column->name);
        if (!index && !((named || before_times) && counts_rows(column))) break;
    }
    return count;
}

static bool is_clock(const gk_reader *reader, const profile *column, const profile *date)
{
    if (!column->name || column->form || column->symbols) return false;
    if (is_mostly(column, GK_FIELD_CLOCK)) return true;
    if (gk_is_callers_frame(reader) && !date->repeats && !column->packed_clocks) return false;
    if (gk_names_time(column->name)) return column->last;
    if (!strcmp(column->name, "t") && date->repeats) return column->packed_clocks;
    return column == date + 1 && date->repeats && gk_usual_role(column->name) == GK_ROLES &&
           !column->repeats && column->packed_clocks && column->packed_clocks == column->of[GK_FIELD_NUMBER];
}

static int clock_digits(const gk_layout *layout, const profile *column)
{
    if (!is_mostly(column, GK_FIELD_NUMBER) || column->fractions) return 0;
    for (size_t row = 0; row < layout->body.count; row++)
        if (strlen(gk_field_at(&layout->body.at[row], layout->clock)) > 4 && column->most <= 2400) return 6;
    return column->most > 2400 ? 6 : 4;
}

/* Whether the file has no times, but an unnamed first column that looks like a spreadsheet's days. */
static bool is_serial_index(const gk_layout *layout, const profile *columns)
{
    for (size_t i = 0; i < layout->width; i++)
        if (columns[i].form) return false;
    return layout->indexed && columns->name && !*columns->name && columns->least >= 20000 &&
           columns->most < 60000 && is_ordered(columns) && !counts_rows(columns);
}

/* The last resort is a column that has the name of a time but does not look like one, or a first column of
 * dates in years that gk lacks. Numbers such as 45322 are read as a spreadsheet's counts of days. Anything
 * else is read as dates, so that the error names the first bad line. */
static void take_named_time(gk_reader *reader, gk_layout *layout, profile *columns)
{
    for (size_t i = 0; i < layout->width; i++) {
        profile *column = &columns[i];
        if (!column->name || !column->last) continue;
        if (!gk_names_time(column->name) && (i || !gk_is_far_date(column->last))) continue;
        if (is_mostly(column, GK_FIELD_CLOCK)) continue;
        bool form_given = reader->date_pattern || reader->date_order;
        if (gk_is_callers_frame(reader) && gk_frame_numbers(reader->frame, i).name && !form_given &&
            largest(column) < 1e7 && !(strstr(column->name, "date") && column->least >= 3000))
            continue;
        bool serial = !(reader->date_pattern || (reader->date_order && column->packed_dates)) &&
                      column->least >= 3000 && column->most < 80000;
        layout->date = i;
        layout->form = column->form = serial ? GK_SERIAL_TIMES : GK_WRITTEN_TIMES;
        if (serial)
            gk_read_warn(reader, layout->body.at->line,
                         "%s is read as a spreadsheet's count of days from 1899-12-30",
                         gk_quote(reader, gk_field_at(layout->body.at, i)));
        return;
    }
}

/* In a caller's frame, a column of dates that has no time's name and has holes or never changes is some other
 * fact, such as an expiry. */
static bool is_other_dates(const gk_layout *layout, const profile *column)
{
    return column->name && *column->name && !gk_hints_time(column->name) &&
           !gk_listed("unnamed_* ", column->name) &&
           (2 * column->of[GK_FIELD_MISSING] >= layout->body.count ||
            (column->repeats && column->repeats + 1 == layout->body.count &&
             layout->symbol == layout->width));
}

/* Picks the column of times: the first without repeats, or else the first with times of day, or else the
 * first. If it holds bare dates, also looks for a column with the time of day. The first `skipped` columns
 * are row numbers. */
static void find_times(gk_reader *reader, gk_layout *layout, profile *columns, size_t skipped)
{
    bool dated = false;
    for (size_t i = skipped; i < layout->width; i++) dated |= columns[i].form != GK_NO_TIMES;
    if (!dated && skipped + 1 < layout->needed && !reader->array)
        columns[skipped].form = form_of(&columns[skipped], true);
    for (size_t i = skipped; i < layout->width; i++) {
        const profile *best = &columns[layout->date];
        bool better = !layout->form ||
                      (best->repeats && (!columns[i].repeats || (columns[i].timeful && !best->timeful &&
                                                                 layout->form == GK_WRITTEN_TIMES)));
        if (!columns[i].form || !better) continue;
        if (gk_is_callers_frame(reader) && i >= reader->frame->levels && is_other_dates(layout, &columns[i]))
            continue;
        layout->date = i;
        layout->form = columns[i].form;
    }
    if (!layout->form) take_named_time(reader, layout, columns);
    const profile *date = &columns[layout->date];
    if (layout->form == GK_EPOCH_TIMES) layout->unit = gk_epoch_unit(largest(date));
    for (profile *other = columns; largest(date) > 1e12 && other < columns + layout->width; other++)
        if (other->name && !*other->name && fabs(other->first / date->first - 1) < 0.002 && is_ordered(other))
            other->form = GK_EPOCH_TIMES; /* such as the time at which the bar closes */
    if (!layout->form || layout->form == GK_EPOCH_TIMES || date->timeful || date->fractions) return;
    for (size_t i = skipped; i < layout->width && layout->clock == layout->width; i++)
        if (is_clock(reader, &columns[i], date)) {
            layout->clock = i;
            layout->clock_digits = clock_digits(layout, &columns[i]);
        }
}

/* Picks the first column whose name says that it has symbols, or else the first whose name hints at it. */
static void find_symbols(gk_layout *layout, profile *columns)
{
    for (size_t i = 0; i < layout->width && !layout->symbols && !layout->surely_symbols; i++) {
        const char *name = columns[i].name;
        if (!name || !columns[i].last || columns[i].fractions || is_mostly(&columns[i], GK_FIELD_DATE))
            continue;
        layout->surely_symbols = gk_names_symbol(name);
        if (layout->surely_symbols ||
            (layout->symbol == layout->width &&
             gk_listed(
                 "name code stock asset security coin market product product_id isin ric symbol_* ticker_* "
                 "instrument_* stock_* asset_* ",
                 name)))
            layout->symbol = i;
    }
    if (layout->symbol < layout->width) columns[layout->symbol].symbols = true;
}

/* Without times, the rows would run as they stand. So times that were left out, or that have no dates, still
 * say whether the newest is first. */
static void find_direction(gk_reader *reader, gk_layout *layout, const profile *columns)
{
    for (size_t i = 0; i < layout->width; i++) {
        profile column = columns[i];
        if (column.name && !is_mostly(&column, GK_FIELD_CLOCK)) continue;
        column.name = in_english(reader->task, layout->headers[i]);
        bool named = gk_names_time(column.name) || !strcmp(column.name, "t");
        if (!named && !form_of(&column, !i) && !is_mostly(&column, GK_FIELD_CLOCK)) continue;
        long trend = column.trend + (long)column.rises - (long)column.falls;
        if (!trend && is_mostly(&column, GK_FIELD_TEXT))
            gk_read_warn(reader, layout->body.at->line,
                         "column %zu cannot be read as times, so the rows are taken to run oldest first",
                         i + 1);
        if (trend < 0)
            gk_read_warn(reader, layout->body.at->line,
                         "column %zu shows that the newest row is first, so the rows are reversed", i + 1);
        layout->backwards = trend < 0;
        if (trend) return;
    }
}

/* Whether to load a column as numbers. A column of prices is loaded even if it holds text, so that its
 * first bad field causes an error. */
static bool holds_numbers(gk_reader *reader, const gk_layout *layout, size_t index, const profile *column)
{
    if (!column->name || index == layout->clock || (reader->frame && index < reader->frame->levels))
        return false;
    if (gk_is_callers_frame(reader) && gk_frame_numbers(reader->frame, index).name)
        return !column->form || (*column->name && !gk_names_time(column->name) &&
                                 !gk_listed("open_time opentime ", column->name) &&
                                 gk_meaning_of(column->label, NULL) == GK_MEANINGS);
    if (column->form || (reader->frame && reader->frame->columns[index].type == GK_FRAME_TIMES)) return false;
    if (is_mostly(column, GK_FIELD_CLOCK) && !layout->form)
        gk_read_warn(reader, layout->body.at->line,
                     "column %zu has times of day, but no dates: the bars have no times", index + 1);
    if (gk_names_time(column->name) || is_mostly(column, GK_FIELD_CLOCK)) return false;
    if (!column->last || is_mostly(column, GK_FIELD_NUMBER)) return true;
    gk_role role = gk_usual_role(column->name);
    if (role != GK_ROLES && (column->digits || !strcmp(column->name, gk_role_names[role]))) return true;
    if (column->digits && column->repeats + 1 < column->of[GK_FIELD_TEXT] && !column->symbols &&
        !(gk_is_callers_frame(reader) && layout->form))
        gk_read_warn(reader, column->digits->line, "column %zu is left out: %s is not a number%s", index + 1,
                     gk_quote(reader, gk_field_at(column->digits, index)),
                     layout->form ? ""
                     : gk_is_far_date(gk_field_at(column->digits, index))
                         ? ", nor a date in " GK_YEARS
                         : ", nor a date without --date-format, so the rows are taken to run oldest first");
    return false;
}

/* Columns without a header are open, high, low, close and volume if most rows bear that out. */
static void name_prices(gk_layout *layout, const size_t *at, size_t count)
{
    if (count == 1) layout->names[at[0]] = "close";
    if (count < 4) return;
    size_t whole = 0, sound = 0, priced = 0;
    GK_EACH_IN (const gk_row, row, layout->body) {
        double bar[GK_ROLES];
        for (size_t i = 0; i < GK_ROLES; i++)
            if (i >= count || !gk_scan_number(gk_field_at(row, at[i]), layout->mark, &bar[i])) bar[i] = NAN;
        double high = bar[GK_HIGH], low = bar[GK_LOW];
        whole += !isnan(high + low + bar[GK_OPEN] + bar[GK_CLOSE]);
        sound += high >= bar[GK_OPEN] && high >= bar[GK_CLOSE] && low <= bar[GK_OPEN] && low <= bar[GK_CLOSE];
        priced += bar[GK_VOLUME] >= low && bar[GK_VOLUME] <= high;
    }
    if (!sound || 3 * sound < 2 * whole) return;
    bool volume = count > GK_VOLUME && 2 * priced <= whole; /* and not a mean or an adjusted close */
    for (int role = 0; role < GK_VOLUME + volume; role++) layout->names[at[role]] = gk_role_names[role];
}

void gk_classify_columns(gk_reader *reader, gk_layout *layout)
{
    size_t given = reader->columns.count, width = layout->clock = layout->symbol = layout->width;
    size_t levels = reader->frame ? reader->frame->levels : 0;
    bool renamed = given && given + levels >= layout->needed && given + levels <= width;
    bool unnamed = !given && !layout->headed && !reader->array;
    layout->names = GK_NEW(reader->task, const char *, width);
    if (reader->list && !layout->headed) {
        for (size_t i = levels; i < layout->needed; i++) layout->names[i] = "";
        return;
    }
    if (reader->plain) {
        for (size_t i = 0; i < width; i++) layout->names[i] = *layout->headers[i] ? layout->headers[i] : NULL;
        return;
    }

    profile *columns = profile_columns(reader, layout, renamed ? levels : width);
    find_symbols(layout, columns);
    for (size_t i = 0; i < width; i++) columns[i].form = form_of(&columns[i], false);
    if (is_serial_index(layout, columns)) columns->name = "date";
    size_t skipped = count_row_numbers(layout, columns), count = 0;
    for (size_t i = 0; i < skipped; i++) columns[i].name = "row";
    find_times(reader, layout, columns, skipped);
    if (!layout->form) find_direction(reader, layout, columns);
    if (gk_is_callers_frame(reader) && (layout->headed || reader->array)) skipped = 0;

    size_t *numeric = GK_NEW(reader->task, size_t, width);
    for (size_t i = skipped; i < width; i++) {
        if (!holds_numbers(reader, layout, i, &columns[i])) continue;
        layout->names[i] = columns[i].label;
        if (columns[i].last || *columns[i].label) numeric[count++] = i;
        layout->ticks |= gk_suggests_ticks(reader->task, columns[i].label) ||
                         gk_suggests_ticks(reader->task, layout->headers[i]);
    }
    layout->ticks |= !layout->headed;
    if (unnamed) name_prices(layout, numeric, count);
    if (!given || renamed) return;
    if (given != count ||
        (reader->columns.at[0] && gk_names_time(gk_spell(reader->task, reader->columns.at[0]))))
        gk_read_fail(reader, layout->body.at->line,
                     "--columns must name all %zu columns, or the %zu that hold numbers, and names %zu; _ "
                     "leaves one out",
                     layout->needed - levels, count, given);
    for (size_t i = 0; i < count; i++) {
        layout->names[numeric[i]] = reader->columns.at[i];
        layout->ticks |= reader->columns.at[i] && gk_suggests_ticks(reader->task, reader->columns.at[i]);
    }
}
