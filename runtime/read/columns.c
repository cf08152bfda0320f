/* What each column of a CSV file is: the time, row numbers, text, or numbers under some name. */
#include "layout.h"
#include "numbers.h"

#include <math.h>
#include <string.h>

/* A column over the sample. */
typedef struct {
    const char *name; /* spelled; NULL if --columns leaves it out */
    size_t of[GK_CELL_KINDS];
    const char *last;
    size_t repeats;       /* cells equal to the one before */
    const gk_row *digits; /* the first row in which it is text with a digit */
    size_t packed_dates;  /* numbers such as 20240102 */
    size_t packed_clocks; /* and 0930 */
    bool timeful;         /* a date has a time of day */

    double first, previous, least, most; /* of the numbers */
    size_t fractions, rises, falls, steps_of_one;

    gk_time_form form;
} survey;

static void survey_number(survey *column, double value)
{
    if (column->of[GK_CELL_NUMBER] == 1)
        column->first = column->previous = column->least = column->most = value;
    column->fractions += value != floor(value);
    column->rises += value > column->previous;
    column->falls += value < column->previous;
    column->steps_of_one += fabs(value - column->previous) == 1;
    column->least = fmin(column->least, value);
    column->most = fmax(column->most, value);
    column->previous = value;
}

static void survey_cell(gk_reader *reader, const gk_layout *layout, const gk_row *row, const char *cell,
                        survey *column)
{
    gk_kind kind = gk_kind_of(reader, cell);
    column->of[kind]++;
    if (kind == GK_CELL_MISSING) return;
    column->repeats += column->last && !strcmp(cell, column->last);
    column->last = cell;
    if (kind == GK_CELL_TEXT && !column->digits && strpbrk(cell, "0123456789")) column->digits = row;

    gk_stamp stamp;
    bool date = gk_scan_date_for(reader, cell, &stamp) || gk_scan_date(cell, &stamp);
    column->timeful |= date && stamp.local % GK_DAY;
    if (kind != GK_CELL_NUMBER) return;
    column->packed_dates += date;
    stamp.local = 0;
    column->packed_clocks += gk_scan_clock(cell, &stamp);
    double value;
    if (!gk_scan_number(cell, layout->mark, &value))
        gk_scan_number(cell, gk_other_mark(layout->mark), &value);
    survey_number(column, value);
}

static survey *survey_columns(gk_reader *reader, const gk_layout *layout, bool renamed)
{
    survey *columns = GK_NEW(reader->task, survey, layout->width);
    for (size_t i = 0; i < layout->width; i++) {
        survey *column = &columns[i];
        bool given = renamed && i < reader->columns.count;
        column->name = given ? reader->columns.at[i] : gk_spell(reader->task, layout->headers[i]);
        for (const gk_row *row = layout->body.at; row < layout->body.at + layout->body.count; row++)
            if (row->filled > 1 || layout->needed == 1 || gk_kind_of(reader, row->cells[0]) != GK_CELL_TEXT)
                survey_cell(reader, layout, row, gk_cell(row, i), column);
    }
    return columns;
}

static bool is_mostly(const survey *column, gk_kind kind)
{
    size_t others = 0;
    for (gk_kind other = GK_CELL_NUMBER; other < GK_CELL_KINDS; other++)
        others += other == kind ? 0 : column->of[other];
    return column->of[kind] && column->of[kind] >= others;
}

/* Whether three steps in four go one way. */
static bool is_ordered(const survey *column)
{
    return 3 * GK_MIN(column->rises, column->falls) <= GK_MAX(column->rises, column->falls);
}

static bool counts_rows(const survey *column)
{
    return is_mostly(column, GK_CELL_NUMBER) && !column->fractions && !(column->rises && column->falls) &&
           column->steps_of_one + 1 == column->of[GK_CELL_NUMBER];
}

static double largest(const survey *column)
{
    return fmax(-column->least, column->most);
}

/* Numbers are times only under a name that says so, or where they lead the row in order. */
static gk_time_form form_of(const survey *column, bool leads)
{
    if (!column->name) return GK_NO_TIMES;
    bool named = gk_names_time(column->name);
    if (is_mostly(column, GK_CELL_DATE) || (named && column->of[GK_CELL_DATE])) return GK_WRITTEN_TIMES;
    if (!is_mostly(column, GK_CELL_NUMBER)) return GK_NO_TIMES;
    bool likely = gk_hints_time(column->name) ||
                  (leads && !column->fractions && gk_usual_role(column->name) == GK_ROLES);
    if (!named && !(likely && is_ordered(column))) return GK_NO_TIMES;
    if (4 * column->packed_dates > 3 * column->of[GK_CELL_NUMBER]) return GK_WRITTEN_TIMES;
    return largest(column) >= 1e8 ? GK_EPOCH_TIMES : GK_NO_TIMES;
}

static size_t count_row_numbers(const gk_layout *layout, const survey *columns)
{
    size_t count = 0;
    for (; count + 1 < layout->needed && columns[count].name; count++) {
        const survey *column = &columns[count], *next = column + 1;
        if (column->form || !is_mostly(column, GK_CELL_NUMBER) || column->fractions) break;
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

static bool is_clock(const survey *column, const survey *date)
{
    if (!column->name || column->form) return false;
    if (is_mostly(column, GK_CELL_CLOCK)) return true;
    if (gk_names_time(column->name)) return column->last;
    return column == date + 1 && date->repeats && gk_usual_role(column->name) == GK_ROLES &&
           !column->repeats && column->packed_clocks && column->packed_clocks == column->of[GK_CELL_NUMBER];
}

static int clock_digits(const gk_layout *layout, const survey *column)
{
    if (!is_mostly(column, GK_CELL_NUMBER) || column->fractions) return 0;
    for (size_t row = 0; row < layout->body.count; row++)
        if (strlen(gk_cell(&layout->body.at[row], layout->clock)) > 4 && column->most <= 2400) return 6;
    return column->most > 2400 ? 6 : 4;
}

/* Whether the unnamed first column, in a file with no other times, is dates that a spreadsheet made numbers.
 */
static bool is_serial_index(const gk_layout *layout, const survey *columns)
{
    for (size_t i = 0; i < layout->width; i++)
        if (columns[i].form) return false;
    return layout->indexed && columns->name && !*columns->name && columns->least >= 20000 &&
           columns->most < 60000 && is_ordered(columns) && !counts_rows(columns);
}

/* A column that is called a time and looks like none is read as one all the same, to be refused with its
 * line, unless it can be a spreadsheet's count of days. */
static void take_named_time(gk_reader *reader, gk_layout *layout, survey *columns)
{
    for (size_t i = 0; i < layout->width; i++) {
        survey *column = &columns[i];
        if (!column->name || !gk_names_time(column->name) || !column->last) continue;
        if (is_mostly(column, GK_CELL_CLOCK)) continue;
        bool serial = !reader->date_pattern && column->least >= 3000 && column->most < 80000;
        layout->date = i;
        layout->form = column->form = serial ? GK_SERIAL_TIMES : GK_WRITTEN_TIMES;
        if (serial)
            gk_read_warn(reader, layout->body.at->line,
                         "%s is read as a spreadsheet's count of days from 1899-12-30",
                         gk_quote(reader, gk_cell(layout->body.at, i)));
        return;
    }
}

/* The first column of times that has no repeats, else the first; and a time of day for bare dates. */
static void find_times(gk_reader *reader, gk_layout *layout, survey *columns, size_t lead)
{
    bool dated = false;
    for (size_t i = lead; i < layout->width; i++) dated |= columns[i].form != GK_NO_TIMES;
    if (!dated && lead + 1 < layout->needed) columns[lead].form = form_of(&columns[lead], true);
    for (size_t i = lead; i < layout->width; i++) {
        bool better = !layout->form || (columns[layout->date].repeats && !columns[i].repeats);
        if (!columns[i].form || !better) continue;
        layout->date = i;
        layout->form = columns[i].form;
    }
    if (!layout->form) take_named_time(reader, layout, columns);
    const survey *date = &columns[layout->date];
    if (layout->form == GK_EPOCH_TIMES) layout->unit = gk_epoch_unit(largest(date));
    for (survey *other = columns; largest(date) > 1e12 && other < columns + layout->width; other++)
        if (other->name && !*other->name && fabs(other->first / date->first - 1) < 0.002 && is_ordered(other))
            other->form = GK_EPOCH_TIMES; /* such as the time at which the bar closes */
    if (!layout->form || layout->form == GK_EPOCH_TIMES || date->timeful || date->fractions) return;
    for (size_t i = lead; i < layout->width && layout->clock == layout->width; i++)
        if (is_clock(&columns[i], date)) {
            layout->clock = i;
            layout->clock_digits = clock_digits(layout, &columns[i]);
        }
}

/* A price is never left out for being text: its first bad cell is refused. */
static bool holds_numbers(gk_reader *reader, const gk_layout *layout, size_t index, const survey *column)
{
    if (!column->name || column->form || index == layout->clock) return false;
    if (is_mostly(column, GK_CELL_CLOCK) && !layout->form)
        gk_read_warn(reader, layout->body.at->line,
                     "column %zu has times of day, but no dates: the bars have no times", index + 1);
    if (gk_names_time(column->name) || is_mostly(column, GK_CELL_CLOCK)) return false;
    if (!column->last || is_mostly(column, GK_CELL_NUMBER)) return true;
    gk_role role = gk_usual_role(column->name);
    if (role != GK_ROLES && (column->digits || !strcmp(column->name, gk_role_names[role]))) return true;
    if (column->digits && column->repeats + 1 < column->of[GK_CELL_TEXT])
        gk_read_warn(reader, column->digits->line, "column %zu is left out: %s is not a number%s", index + 1,
                     gk_quote(reader, gk_cell(column->digits, index)),
                     layout->form ? "" : ", nor a date without --date-format");
    return false;
}

/* Columns without a header are open, high, low, close and volume if most rows bear that out. */
static void name_prices(gk_layout *layout, const size_t *at, size_t count)
{
    if (count == 1) layout->names[at[0]] = "close";
    if (count < 4) return;
    size_t whole = 0, sound = 0, priced = 0;
    for (const gk_row *row = layout->body.at; row < layout->body.at + layout->body.count; row++) {
        double bar[GK_ROLES];
        for (size_t i = 0; i < GK_ROLES; i++)
            if (i >= count || !gk_scan_number(gk_cell(row, at[i]), layout->mark, &bar[i])) bar[i] = NAN;
        double high = bar[GK_HIGH], low = bar[GK_LOW];
        whole += !isnan(high + low + bar[GK_OPEN] + bar[GK_CLOSE]);
        sound += high >= bar[GK_OPEN] && high >= bar[GK_CLOSE] && low <= bar[GK_OPEN] && low <= bar[GK_CLOSE];
        priced += bar[GK_VOLUME] >= low && bar[GK_VOLUME] <= high;
    }
    if (!sound || 3 * sound < 2 * whole) return;
    bool volume = count > GK_VOLUME && 2 * priced <= whole; /* and not a mean or an adjusted close */
    for (int role = 0; role < GK_VOLUME + volume; role++) layout->names[at[role]] = gk_role_names[role];
}

void gk_sort_columns(gk_reader *reader, gk_layout *layout)
{
    size_t given = reader->columns.count, width = layout->clock = layout->width;
    bool renamed = given >= layout->needed && given <= width, unnamed = !given && !layout->header_line;
    layout->names = GK_NEW(reader->task, const char *, width);
    if (reader->list && !layout->header_line) {
        for (size_t i = 0; i < layout->needed; i++) layout->names[i] = "";
        return;
    }
    if (reader->plain) {
        for (size_t i = 0; i < width; i++) layout->names[i] = *layout->headers[i] ? layout->headers[i] : NULL;
        return;
    }

    survey *columns = survey_columns(reader, layout, renamed);
    for (size_t i = 0; i < width; i++) columns[i].form = form_of(&columns[i], false);
    if (is_serial_index(layout, columns)) columns->name = "date";
    size_t lead = count_row_numbers(layout, columns), count = 0;
    for (size_t i = 0; i < lead; i++) columns[i].name = NULL;
    find_times(reader, layout, columns, lead);

    size_t *numeric = GK_NEW(reader->task, size_t, width);
    for (size_t i = lead; i < width; i++) {
        if (!holds_numbers(reader, layout, i, &columns[i])) continue;
        layout->names[i] = columns[i].name;
        if (columns[i].last || *columns[i].name) numeric[count++] = i;
    }
    if (unnamed) name_prices(layout, numeric, count);
    if (!given || renamed) return;
    if (given != count || (reader->columns.at[0] && gk_names_time(reader->columns.at[0])))
        gk_read_fail(reader, layout->body.at->line,
                     "--columns must name all %zu columns, or the %zu that hold numbers, and names %zu; _ "
                     "leaves one out",
                     layout->needed, count, given);
    for (size_t i = 0; i < count; i++) layout->names[numeric[i]] = reader->columns.at[i];
}
