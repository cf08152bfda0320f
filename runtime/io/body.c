/* Finds the delimiter, the header, the first bar and the decimal mark of a CSV file or a frame. */
#include "runtime/io/layout.h"
#include "runtime/io/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIAL_ROWS = 200, SAMPLE_ROWS = 1000, FRAME_ROWS = 40 /* few, since a frame is read for every run */ };

bool gk_scan_date_for(const gk_reader *reader, const char *field, gk_stamp *stamp)
{
    if (reader->date_pattern) return gk_scan_date_as(field, reader->date_pattern, stamp);
    const char *order = reader->date_order;
    size_t digits = order ? strspn(field, "0123456789") : 0;
    if (digits < 5 || digits > 8 || (digits > 6 && *order == 'y')) return gk_scan_date(field, stamp);

    /* A date such as 240115 or 15012024 in that order, which may have lost a leading 0 as a number. */
    char padded[64], pattern[] = {'%', order[0], '%', order[1], '%', digits > 6 ? 'Y' : order[2], '\0'};
    snprintf(padded, sizeof padded, "%s%s", digits % 2 ? "0" : "", field);
    return (digits == 8 && gk_scan_date(field, stamp)) || gk_scan_date_as(padded, pattern, stamp);
}

gk_kind gk_kind_of(const gk_reader *reader, const char *field)
{
    double value;
    gk_stamp stamp;
    if (gk_scan_number(field, '.', &value) || gk_scan_number(field, ',', &value)) return GK_FIELD_NUMBER;
    if (gk_is_missing(field)) return GK_FIELD_MISSING;
    if (gk_scan_date(field, &stamp) || gk_scan_date_for(reader, field, &stamp)) return GK_FIELD_DATE;
    stamp.local = 0;
    return gk_scan_clock(field, &stamp) ? GK_FIELD_CLOCK : GK_FIELD_TEXT;
}

static bool is_value(gk_kind kind)
{
    return kind != GK_FIELD_MISSING && kind != GK_FIELD_TEXT;
}

typedef struct {
    char delimiter;
    size_t score;
    bool splits; /* a row of values has several fields */
} trial;

/* Scores a delimiter by how many bytes of the sample it turns into values. Ties go to the delimiter under
 * which the first row of values is as wide as the row above. So "1,5" is one number under the header
 * "close", and two under "a,b". */
static trial try_delimiter(gk_reader *reader, gk_rows *rows, char delimiter)
{
    gk_arena mark = reader->task->arena;
    gk_sample sample = gk_rows_sample(rows, delimiter, TRIAL_ROWS, true);
    size_t bytes = 0, agrees = 0;
    bool splits = false;
    GK_EACH_IN (const gk_row, row, sample) {
        if (!bytes && row > sample.at) agrees = row->count == row[-1].count;
        for (size_t i = 0; i < row->filled; i++) {
            if (!*row->fields[i] || gk_kind_of(reader, row->fields[i]) == GK_FIELD_TEXT) continue;
            bytes += strlen(row->fields[i]) + 1;
            splits |= row->count > 1;
        }
    }
    gk_arena_rewind(&reader->task->arena, mark);
    return (trial){delimiter, bytes ? 2 * bytes + agrees : 0, splits};
}

/* Spaces also occur inside fields, so they are the delimiter only if nothing else splits the rows. */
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
    size_t of[GK_FIELD_KINDS];
    size_t values;
} kind_counts;

static kind_counts count_kinds(const gk_reader *reader, const gk_row *row)
{
    kind_counts kinds = {0};
    for (size_t i = 0; i < row->filled; i++) kinds.of[gk_kind_of(reader, row->fields[i])]++;
    kinds.values = row->filled - kinds.of[GK_FIELD_MISSING] - kinds.of[GK_FIELD_TEXT];
    return kinds;
}

/* The header that pandas gives to columns without names: 0, 1, 2 and so on. */
static bool is_numbering(gk_reader *reader, const gk_row *row, const gk_row *next)
{
    size_t start = !*row->fields[0];
    bool unlike_next = start || count_kinds(reader, next).of[GK_FIELD_DATE];
    for (size_t i = start; i < row->filled; i++) {
        char *end;
        if (strtoul(row->fields[i], &end, 10) != i - start || *end || end == row->fields[i]) return false;
        unlike_next |= row->filled > 1 && strchr(gk_field_at(next, i), '.');
    }
    return unlike_next;
}

/* Picks a typical bar to compare other rows with: the last of the rows that have the most values. */
static const gk_row *find_model(const gk_reader *reader, gk_sample sample)
{
    const gk_row *model = sample.at;
    size_t most = 0;
    GK_EACH_IN (const gk_row, row, sample) {
        size_t values = count_kinds(reader, row).values;
        if (values < most) continue;
        most = values;
        model = row;
    }
    return model;
}

static bool is_like(const gk_reader *reader, const gk_row *row, const gk_row *model)
{
    kind_counts own = count_kinds(reader, row), models = count_kinds(reader, model);
    if (!models.values) return !own.of[GK_FIELD_TEXT];
    if (2 * row->count <= model->filled || (models.of[GK_FIELD_NUMBER] && !own.of[GK_FIELD_NUMBER]))
        return false;
    size_t matches = 0, clashes = 0;
    for (size_t i = 0; i < model->filled; i++) {
        gk_kind wanted = gk_kind_of(reader, model->fields[i]), kind = gk_kind_of(reader, gk_field_at(row, i));
        matches += is_value(wanted) && kind == wanted;
        clashes += is_value(wanted) && kind == GK_FIELD_TEXT;
        if (reader->wide && wanted == GK_FIELD_DATE && kind != wanted)
            return false; /* symbols may be numbers */
    }
    return matches && (!clashes || 2 * matches > models.values);
}

static size_t count_known_names(gk_reader *reader, const gk_row *row)
{
    size_t known = 0;
    for (size_t i = 0; i < row->filled; i++) {
        const char *name = gk_spell(reader->task, row->fields[i]);
        known += gk_usual_role(name) != GK_ROLES || gk_names_time(name) ||
                 gk_meaning_of(row->fields[i], NULL) != GK_MEANINGS;
    }
    return known;
}

/* Picks the header among the rows above the first bar: the one with the most known names, then the one with
 * the most words, then the later one. */
static const gk_row *find_header(gk_reader *reader, const gk_row *top, const gk_row *bar)
{
    const gk_row *header = NULL;
    size_t best = 1;
    for (const gk_row *row = top; row < bar; row++) {
        kind_counts kinds = count_kinds(reader, row);
        size_t known = count_known_names(reader, row),
               score = known * GK_MAX_FIELDS + kinds.of[GK_FIELD_TEXT];
        bool wide = row->filled >= bar->filled || (row->filled > 1 && row->filled + 1 == bar->filled);
        bool fits = known > 1 || (known ? 2 * row->filled >= bar->filled : wide && !kinds.values);
        if (reader->wide) fits = wide, score = 1 + row->filled;
        if (!fits || score < best) continue;
        header = row;
        best = score;
    }
    return header;
}

/* Finds the first row of data. A row just above the first sound bar may be a faulty bar. It is included,
 * so that it causes an error and is not silently dropped. */
static const gk_row *find_start(gk_reader *reader, const gk_row *top, const gk_row *header, const gk_row *bar)
{
    if (header) {
        const gk_row *start = header + 1;
        for (; start < bar && header->count > 1; start++) {
            kind_counts kinds = count_kinds(reader, start);
            if (kinds.values || !kinds.of[GK_FIELD_TEXT]) break;
        }
        return start;
    }
    for (; bar > top && bar[-1].count == bar->count; bar--) {
        kind_counts kinds = count_kinds(reader, bar - 1);
        if (!kinds.of[GK_FIELD_NUMBER] && kinds.of[GK_FIELD_TEXT]) break;
    }
    return bar;
}

/* Whether the header is one field short, as R writes it when its row names are dates or numbers from 1. */
static bool lacks_first_name(gk_reader *reader, const gk_row *header, gk_sample body)
{
    const gk_row *bar = body.at;
    if (bar->filled != header->count + 1) return false;
    if (gk_kind_of(reader, bar->fields[0]) == GK_FIELD_DATE)
        return gk_usual_role(gk_spell(reader->task, header->fields[0])) != GK_ROLES;
    return body.count > 1 && !strcmp(bar[0].fields[0], "1") && !strcmp(bar[1].fields[0], "2");
}

/* A header without the ending that pandas or Polars gave it for being repeated, as in Close.1. */
static const char *unnumbered(gk_reader *reader, const char *header)
{
    size_t length = strlen(header);
    while (length && strchr("0123456789", header[length - 1])) length--;
    const char *ending = length && header[length] && header[length - 1] == '.'
                             ? header + length - 1
                             : strstr(header, "_duplicated_");
    return ending ? gk_format(reader->task, "%.*s", (int)(ending - header), header) : header;
}

/* Finds the row that gives each column's symbol. yfinance writes one where its header repeats prices. */
static const gk_row *find_symbols(gk_reader *reader, const gk_row *top, const gk_row *header,
                                  const gk_row *start)
{
    size_t first[GK_ROLES] = {0};
    for (size_t i = 1; header && start > top + 1 && i < header->filled; i++) {
        gk_role role = gk_usual_role(gk_spell(reader->task, unnumbered(reader, header->fields[i])));
        if (role == GK_ROLES) continue;
        for (const gk_row *row = top; first[role] && row < start; row++)
            if (row != header && row->filled == header->filled &&
                strcmp(row->fields[i], row->fields[first[role]]) != 0 &&
                (!*row->fields[0] || gk_names_symbol(gk_spell(reader->task, row->fields[0]))))
                return row;
        first[role] = i;
    }
    return NULL;
}

static void set_headers(gk_reader *reader, const gk_row *header, const gk_row *symbols, gk_layout *layout)
{
    size_t shift =
        header && !reader->plain && !reader->frame && lacks_first_name(reader, header, layout->body);
    const gk_row *first = header ? header : layout->body.at;
    layout->indexed |= shift;
    layout->header_line = header ? header->line : 0;
    layout->headed = header;
    layout->width = first->count + shift;
    layout->needed = (reader->frame ? first->count : first->filled) + shift;
    if (layout->needed > GK_MAX_COLUMNS && !symbols && !reader->wide)
        gk_read_fail(reader, first->line, "more than %d columns", GK_MAX_COLUMNS);
    layout->headers = GK_NEW(reader->task, const char *, layout->width);
    for (size_t i = 0; i < layout->width; i++)
        layout->headers[i] = header && i >= shift ? header->fields[i - shift] : "";
    if (!symbols) return;
    layout->symbols = GK_NEW(reader->task, const char *, layout->width);
    for (size_t i = shift; i < layout->width; i++) {
        layout->symbols[i] = *gk_field_at(symbols, i - shift) ? symbols->fields[i - shift] : NULL;
        layout->headers[i] = unnumbered(reader, layout->headers[i]);
    }
}

/* Finds the decimal mark. A field such as 1,5 or 1.234,5 can be read with only one mark, while 1,234 and
 * 1.234 can be read with either. If no field settles it, a comma is decimal only in a file delimited by
 * semicolons. */
static void find_mark(const gk_reader *reader, gk_layout *layout)
{
    size_t points = 0, commas = 0;
    bool comma_seen = false;
    GK_EACH_IN (const gk_row, row, layout->body)
        for (size_t i = 0; i < row->filled; i++) {
            if (gk_frame_numbers(reader->frame, i).name) continue;
            double value;
            bool point = gk_scan_number(row->fields[i], '.', &value);
            bool comma = gk_scan_number(row->fields[i], ',', &value);
            points += point && !comma;
            commas += comma && !point;
            comma_seen |= comma && strchr(row->fields[i], ',');
        }
    layout->mark_proven = points || commas;
    bool comma = layout->mark_proven ? commas > points : comma_seen && reader->delimiter == ';';
    layout->mark = comma ? ',' : '.';
}

/* Whether the first row of a list is a header: words, or the ",0" that pandas writes over a series without
 * a name. */
static bool names_a_list(gk_reader *reader, const gk_row *row, const gk_row *end)
{
    kind_counts kinds = count_kinds(reader, row);
    return kinds.values ? row + 1 < end && !*row->fields[0] : kinds.of[GK_FIELD_TEXT];
}

void gk_find_body(gk_reader *reader, gk_rows *rows, gk_layout *layout)
{
    gk_sample sample;
    for (gk_arena mark = reader->task->arena;; gk_arena_rewind(&reader->task->arena, mark)) {
        sample = gk_rows_sample(rows, find_delimiter(reader, rows), SAMPLE_ROWS, false);
        bool has_bar = sample.count && count_kinds(reader, find_model(reader, sample)).of[GK_FIELD_NUMBER];
        if (has_bar || !gk_rows_widen(rows)) break;
        /* Each try starts again from the top, so the next takes all that the buffer holds. */
        while (!reader->follower && gk_rows_widen(rows)) continue;
    }
    if (!sample.count && strlen(gk_rows_top(rows)) > GK_MAX_LINE)
        gk_read_fail(reader, 0, "the file starts with megabytes of blank lines");
    if (!sample.count) gk_read_fail(reader, 0, "the file is empty");
    const gk_row *top = sample.at, *end = top + sample.count, *header, *start;
    if (reader->plain) {
        header = top;
        while (header + 1 < end && *header->fields[0] == '#') header++;
        kind_counts kinds = count_kinds(reader, header);
        bool names = reader->list ? names_a_list(reader, header, end) : !kinds.of[GK_FIELD_NUMBER];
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
        layout->indexed = header ? !*header->fields[0] : top > sample.at && !*sample.at->fields[0];
    }
    layout->body = (gk_sample){start, (size_t)(end - start)};
    set_headers(reader, header, reader->plain ? NULL : find_symbols(reader, top, header, start), layout);
    find_mark(reader, layout);
}

static size_t count_prices(gk_reader *reader, const gk_row *row)
{
    size_t count = 0;
    for (size_t i = 0; i < row->filled; i++) count += gk_names_price(reader->task, row->fields[i]);
    return count;
}

/* Whether the names are those that Polars gives to the columns of a file without a header. */
static bool has_default_names(const gk_frame *frame)
{
    for (const gk_frame_column *c = frame->columns + frame->levels; c < frame->columns + frame->width; c++)
        if (!c->name || strncmp(c->name, "column_", 7) != 0 || c->name[7 + strspn(c->name + 7, "0123456789")])
            return false;
    return true;
}

void gk_find_frame_body(gk_reader *reader, gk_layout *layout)
{
    const gk_frame *frame = reader->frame;
    const size_t width = frame->width, count = GK_MIN(frame->rows, FRAME_ROWS);
    gk_row *rows = GK_NEW(reader->task, gk_row, count + 2), *body = rows + 2;
    const bool numbered = !reader->plain && has_default_names(frame);
    for (gk_row *row = rows; row < body; row++) {
        *row = (gk_row){.fields = GK_NEW(reader->task, const char *, width), .count = width};
        for (size_t i = 0; i < width; i++) {
            const char *name = row == rows ? frame->columns[i].second_name : frame->columns[i].name;
            row->fields[i] = name && !(numbered && i >= frame->levels) ? name : "";
            if (*row->fields[i] && i >= frame->levels) row->filled = i + 1;
        }
    }
    for (size_t i = 0; i < count; i++) body[i] = gk_frame_row(reader, i);

    const gk_row *header = rows[1].filled ? &rows[1] : NULL, *symbols = NULL, *start = body;
    if (header && rows->filled) {
        size_t known = count_prices(reader, header), others = count_prices(reader, rows);
        if (known == others)
            gk_read_fail(reader, 0,
                         "the columns have 2 levels of names, such as (%s, %s), which are not a field "
                         "like 'Close' and a ticker; flatten them",
                         gk_quote(reader, header->fields[width - 1]),
                         gk_quote(reader, rows->fields[width - 1]));
        symbols = known > others ? rows : header;
        header = known > others ? header : rows;
        for (size_t i = 0; i < width; i++) /* a column with one name, such as the time, is no symbol's */
            if (!*header->fields[i]) header->fields[i] = symbols->fields[i], symbols->fields[i] = "";
    }
    /* A frame that was read from a file with several header rows starts with the rest of them. */
    if (header && !reader->plain) start = find_start(reader, header, &rows[1], body + count);
    if (start == body + count) start = body;
    layout->body = (gk_sample){start, (size_t)(body + count - start)};
    set_headers(reader, header, symbols ? symbols : find_symbols(reader, &rows[1], header, start), layout);
    for (size_t i = 0; !header && i < frame->levels; i++) layout->headers[i] = rows[1].fields[i];
    find_mark(reader, layout);
}
