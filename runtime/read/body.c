/* Where the bars of a CSV file start, and how their cells are written. */
#include "layout.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

enum { TRIAL_ROWS = 200, SAMPLE_ROWS = 1000 };

bool gk_scan_date_for(const gk_reader *reader, const char *cell, gk_stamp *stamp)
{
    return reader->date_pattern ? gk_scan_date_as(cell, reader->date_pattern, stamp)
                                : gk_scan_date(cell, stamp);
}

gk_kind gk_kind_of(const gk_reader *reader, const char *cell)
{
    double value;
    gk_stamp stamp;
    if (gk_scan_number(cell, '.', &value) || gk_scan_number(cell, ',', &value)) return GK_CELL_NUMBER;
    if (gk_is_missing(cell)) return GK_CELL_MISSING;
    if (gk_scan_date(cell, &stamp) || gk_scan_date_for(reader, cell, &stamp)) return GK_CELL_DATE;
    stamp.local = 0;
    return gk_scan_clock(cell, &stamp) ? GK_CELL_CLOCK : GK_CELL_TEXT;
}

static bool is_value(gk_kind kind)
{
    return kind != GK_CELL_MISSING && kind != GK_CELL_TEXT;
}

typedef struct {
    char delimiter;
    size_t score;
    bool splits; /* a row of values has several cells */
} trial;

/* Scores the bytes that become values when split at this delimiter. "close" over "1,5" and "a,b" over "1,5"
 * differ only in whether the row above is as wide, so that breaks ties. */
static trial try_delimiter(gk_reader *reader, gk_rows *rows, char delimiter)
{
    gk_arena mark = reader->task->arena;
    gk_sample sample = gk_rows_sample(rows, delimiter, TRIAL_ROWS, true);
    size_t bytes = 0, agrees = 0;
    bool splits = false;
    for (const gk_row *row = sample.at; row < sample.at + sample.count; row++) {
        if (!bytes && row > sample.at) agrees = row->count == row[-1].count;
        for (size_t i = 0; i < row->filled; i++) {
            if (!*row->cells[i] || gk_kind_of(reader, row->cells[i]) == GK_CELL_TEXT) continue;
            bytes += strlen(row->cells[i]) + 1;
            splits |= row->count > 1;
        }
    }
    gk_arena_rewind(&reader->task->arena, mark);
    return (trial){delimiter, bytes ? 2 * bytes + agrees : 0, splits};
}

/* Spaces are also found inside cells, so they part them only where nothing else does. */
static char find_delimiter(gk_reader *reader, gk_rows *rows)
{
    trial best = {.delimiter = ','};
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        trial next = try_delimiter(reader, rows, *delimiter);
        if (next.score > best.score) best = next;
    }
    trial spaces = best.splits ? (trial){0} : try_delimiter(reader, rows, ' ');
    if (spaces.splits && spaces.score >= best.score) best = spaces;
    return best.delimiter;
}

typedef struct {
    size_t of[GK_CELL_KINDS];
    size_t values;
} tally;

static tally tally_row(const gk_reader *reader, const gk_row *row)
{
    tally cells = {0};
    for (size_t i = 0; i < row->filled; i++) cells.of[gk_kind_of(reader, row->cells[i])]++;
    cells.values = row->filled - cells.of[GK_CELL_MISSING] - cells.of[GK_CELL_TEXT];
    return cells;
}

/* The header that pandas gives to columns without names: 0, 1, 2 and so on. */
static bool is_numbering(gk_reader *reader, const gk_row *row, const gk_row *next)
{
    size_t start = !*row->cells[0];
    bool unlike_next = start || tally_row(reader, next).of[GK_CELL_DATE];
    for (size_t i = start; i < row->filled; i++) {
        char *end;
        if (strtoul(row->cells[i], &end, 10) != i - start || *end || end == row->cells[i]) return false;
        unlike_next |= row->filled > 1 && strchr(gk_cell(next, i), '.');
    }
    return unlike_next;
}

/* The last of the rows with the most values stands for a bar. */
static const gk_row *find_model(const gk_reader *reader, gk_sample sample)
{
    const gk_row *model = sample.at;
    size_t most = 0;
    for (const gk_row *row = sample.at; row < sample.at + sample.count; row++) {
        size_t values = tally_row(reader, row).values;
        if (values < most) continue;
        most = values;
        model = row;
    }
    return model;
}

static bool is_like(const gk_reader *reader, const gk_row *row, const gk_row *model)
{
    tally own = tally_row(reader, row), models = tally_row(reader, model);
    if (!models.values) return !own.of[GK_CELL_TEXT];
    if (2 * row->count <= model->filled || (models.of[GK_CELL_NUMBER] && !own.of[GK_CELL_NUMBER]))
        return false;
    size_t matches = 0, clashes = 0;
    for (size_t i = 0; i < model->filled; i++) {
        gk_kind wanted = gk_kind_of(reader, model->cells[i]), kind = gk_kind_of(reader, gk_cell(row, i));
        matches += is_value(wanted) && kind == wanted;
        clashes += is_value(wanted) && kind == GK_CELL_TEXT;
    }
    return matches && (!clashes || 2 * matches > models.values);
}

static size_t count_known_names(gk_reader *reader, const gk_row *row)
{
    size_t known = 0;
    for (size_t i = 0; i < row->filled; i++) {
        const char *name = gk_spell(reader->task, row->cells[i]);
        known += gk_usual_role(name) != GK_ROLES || gk_names_time(name);
    }
    return known;
}

/* Of the rows above the first bar: the one with the most known names, then the most words, then the last. */
static const gk_row *find_header(gk_reader *reader, const gk_row *top, const gk_row *bar)
{
    const gk_row *header = NULL;
    size_t best = 1;
    for (const gk_row *row = top; row < bar; row++) {
        tally cells = tally_row(reader, row);
        size_t known = count_known_names(reader, row),
               score = known * GK_MAX_COLUMNS + cells.of[GK_CELL_TEXT];
        bool wide = row->filled >= bar->filled || (row->filled > 1 && row->filled + 1 == bar->filled);
        bool fits = known > 1 || (known ? 2 * row->filled >= bar->filled : wide && !cells.values);
        if (!fits || score < best) continue;
        header = row;
        best = score;
    }
    return header;
}

/* Rows next to the first bar that may be faulty bars are kept, so that they are refused and not lost. */
static const gk_row *find_start(gk_reader *reader, const gk_row *top, const gk_row *header, const gk_row *bar)
{
    if (header) {
        const gk_row *start = header + 1;
        for (; start < bar && header->count > 1; start++) {
            tally cells = tally_row(reader, start);
            if (cells.values || !cells.of[GK_CELL_TEXT]) break;
        }
        return start;
    }
    for (; bar > top && bar[-1].count == bar->count; bar--) {
        tally cells = tally_row(reader, bar - 1);
        if (!cells.of[GK_CELL_NUMBER] && cells.of[GK_CELL_TEXT]) break;
    }
    return bar;
}

/* R writes no header over its row names, which are dates or numbers from 1. */
static bool lacks_first_name(gk_reader *reader, const gk_row *header, gk_sample body)
{
    const gk_row *bar = body.at;
    if (bar->filled != header->count + 1) return false;
    if (gk_kind_of(reader, bar->cells[0]) == GK_CELL_DATE)
        return gk_usual_role(gk_spell(reader->task, header->cells[0])) != GK_ROLES;
    return body.count > 1 && !strcmp(bar[0].cells[0], "1") && !strcmp(bar[1].cells[0], "2");
}

static void set_headers(gk_reader *reader, const gk_row *header, gk_layout *layout)
{
    size_t shift = header && !reader->plain && lacks_first_name(reader, header, layout->body);
    const gk_row *first = header ? header : layout->body.at;
    layout->indexed |= shift;
    layout->header_line = header ? header->line : 0;
    layout->width = first->count + shift;
    layout->needed = first->filled + shift;
    layout->headers = GK_NEW(reader->task, const char *, layout->width);
    for (size_t i = 0; i < layout->width; i++)
        layout->headers[i] = header && i >= shift ? header->cells[i - shift] : "";
}

/* A cell such as 1,5 or 1.234,5 can be read with one mark only. 1,234 and 1.234 prove nothing; failing
 * proof, a comma is decimal only between semicolons. */
static void find_mark(gk_layout *layout, char delimiter)
{
    size_t points = 0, commas = 0;
    bool comma_seen = false;
    for (const gk_row *row = layout->body.at; row < layout->body.at + layout->body.count; row++)
        for (size_t i = 0; i < row->filled; i++) {
            double value;
            bool point = gk_scan_number(row->cells[i], '.', &value);
            bool comma = gk_scan_number(row->cells[i], ',', &value);
            points += point && !comma;
            commas += comma && !point;
            comma_seen |= comma && strchr(row->cells[i], ',');
        }
    layout->mark_proven = points || commas;
    bool comma = layout->mark_proven ? commas > points : comma_seen && delimiter == ';';
    layout->mark = comma ? ',' : '.';
}

/* Words, or the ",0" that pandas writes over a series without a name. */
static bool names_a_list(gk_reader *reader, const gk_row *row, const gk_row *end)
{
    tally cells = tally_row(reader, row);
    return cells.values ? row + 1 < end && !*row->cells[0] : cells.of[GK_CELL_TEXT];
}

void gk_find_body(gk_reader *reader, gk_rows *rows, gk_layout *layout)
{
    char delimiter;
    gk_sample sample;
    for (gk_arena mark = reader->task->arena;; gk_arena_rewind(&reader->task->arena, mark)) {
        delimiter = find_delimiter(reader, rows);
        sample = gk_rows_sample(rows, delimiter, SAMPLE_ROWS, false);
        bool has_bar = sample.count && tally_row(reader, find_model(reader, sample)).of[GK_CELL_NUMBER];
        if (has_bar || !gk_rows_widen(rows)) break;
    }
    if (!sample.count) gk_read_fail(reader, 0, "the file is empty");
    const gk_row *top = sample.at, *end = top + sample.count, *header, *start;
    if (reader->plain) {
        header = top;
        while (header + 1 < end && *header->cells[0] == '#') header++;
        tally cells = tally_row(reader, header);
        bool names = reader->list ? names_a_list(reader, header, end) : !cells.of[GK_CELL_NUMBER];
        if (!names && !reader->list)
            gk_read_fail(reader, header->line, "the first row must name the columns");
        start = header + names;
        if (start == end) gk_read_fail(reader, header->line, "no rows follow the header");
        if (!names) header = NULL;
    } else {
        if (sample.count > 1 && is_numbering(reader, top, top + 1)) top++;
        const gk_row *model = find_model(reader, (gk_sample){top, (size_t)(end - top)}), *bar = top;
        while (bar < end && !is_like(reader, bar, model)) bar++;
        if (bar == end) gk_read_fail(reader, 0, "the file has no bars: no row holds a number");
        header = find_header(reader, top, bar);
        start = find_start(reader, top, header, bar);
        layout->indexed = header ? !*header->cells[0] : top > sample.at && !*sample.at->cells[0];
    }
    layout->body = (gk_sample){start, (size_t)(end - start)};
    set_headers(reader, header, layout);
    find_mark(layout, delimiter);
}
