/* Rows and columns, written as a table, CSV or JSON. */
#include "sheet.h"
#include "console.h"
#include "number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GAP = 2, WHOLE_ROWS = 100, END_ROWS = 10, ROWS_PER_LOOK = 4096 };

/* ---- Cells ------------------------------------------------------------------------------------------ */

cell number_cell(double value)
{
    return (cell){CELL_F64, .f64 = value};
}

cell integer_cell(int64_t value)
{
    return (cell){CELL_I64, .i64 = value};
}

cell text_cell(const char *text)
{
    return (cell){CELL_TEXT, .text = text};
}

cell column_cell(gk_column column, size_t row)
{
    if (column.dtype == GK_F32) return (cell){CELL_F32, .f32 = ((const float *)column.values)[row]};
    if (column.dtype == GK_I64) return integer_cell(((const int64_t *)column.values)[row]);
    return number_cell(((const double *)column.values)[row]);
}

cell time_cell(const gk_table *table, size_t row, time_detail detail)
{
    const int64_t *times = gk_table_times(table);
    const int32_t *offsets = gk_table_offsets(table);
    if (!times || row >= gk_table_rows(table)) return (cell){.kind = CELL_EMPTY};
    return (cell){CELL_TIME, .time = {times[row], offsets ? offsets[row] : 0, offsets != NULL, detail}};
}

double cell_value(cell c)
{
    return c.kind == CELL_F64 ? c.f64 : c.kind == CELL_F32 ? c.f32 : c.kind == CELL_I64 ? (double)c.i64 : NAN;
}

/* ---- A row as text ---------------------------------------------------------------------------------- */

typedef struct {
    char *name; /* in the output's format */
    const char *text;
    size_t length;
    char digits[TIME_ROOM + 2];
    const char *raw; /* the last text cell, which the next row is likely to repeat, and its quoted form */
    char *quoted;
    size_t before, after, width; /* a table's columns before a number's point, from it on, and in all */
    bool words;
} field;

typedef struct {
    const sheet *sheet;
    output *out;
    cell *cells;
    field *fields;
    size_t room; /* the terminal's width, or 0 */
    bool shows_progress;
} writer;

static char *quote(const char *text, format f)
{
    return f == FORMAT_CSV    ? text_as_csv(text)
           : f == FORMAT_JSON ? text_as_json(text)
                              : text_printable(text, "");
}

static size_t render_time(char *out, moment time, bool json)
{
    size_t length = time_write(out + json, time);
    if (!json) return length;
    out[0] = out[length + 1] = '"';
    return length + 2;
}

static void render(field *f, const cell *c, format style)
{
    bool json = style == FORMAT_JSON;
    f->text = f->digits;
    switch (c->kind) {
    case CELL_EMPTY: f->length = (size_t)(stpcpy(f->digits, json ? "null" : "") - f->digits); return;
    case CELL_I64: f->length = number_write_i64(f->digits, c->i64); return;
    case CELL_TIME: f->length = render_time(f->digits, c->time, json); return;
    case CELL_TEXT:
        if (!f->quoted || f->raw != c->text) {
            free(f->quoted);
            f->raw = c->text;
            f->quoted = quote(c->text, style);
        }
        f->text = f->quoted;
        f->length = strlen(f->text);
        return;
    case CELL_F32: f->length = number_write_f32(f->digits, c->f32); break;
    case CELL_F64: f->length = number_write_f64(f->digits, c->f64); break;
    }
    double value = cell_value(*c);
    if (!json || isfinite(value)) return;
    /* JSON has no word for infinity, but its readers take a number that overflows as one. */
    f->text = isnan(value) ? "null" : value > 0 ? "1e999" : "-1e999";
    f->length = strlen(f->text);
}

static void fetch(const writer *w, size_t row)
{
    output_check(w->out);
    if (w->shows_progress && row % ROWS_PER_LOOK == 0) progress_show((double)row / (double)w->sheet->rows);
    w->sheet->fill(w->sheet->source, row, w->cells);
    for (size_t i = 0; i < w->sheet->width; i++) render(&w->fields[i], &w->cells[i], w->out->format);
}

/* ---- CSV and JSON ----------------------------------------------------------------------------------- */

static void write_csv(const writer *w)
{
    FILE *stream = w->out->stream;
    size_t width = w->sheet->width;
    for (size_t i = 0; i < width && w->sheet->part != SHEET_MORE_ROWS; i++)
        fprintf(stream, "%s%c", w->fields[i].name, i + 1 < width ? ',' : '\n');
    for (size_t row = 0; row < w->sheet->rows; row++) {
        fetch(w, row);
        for (size_t i = 0; i < width; i++) {
            fwrite_unlocked(w->fields[i].text, 1, w->fields[i].length, stream);
            putc_unlocked(i + 1 < width ? ',' : '\n', stream);
        }
    }
}

/* Jansson writes the strings. It would give every number 17 digits. */
static void write_json(const writer *w)
{
    FILE *stream = w->out->stream;
    bool whole = w->sheet->part == SHEET_WHOLE;
    if (whole) fputs("[", stream);
    for (size_t row = 0; row < w->sheet->rows; row++) {
        fetch(w, row);
        fputs_unlocked(!whole ? "{" : row ? ",\n{" : "\n{", stream);
        for (size_t i = 0; i < w->sheet->width; i++) {
            if (i) putc_unlocked(',', stream);
            fputs_unlocked(w->fields[i].name, stream);
            putc_unlocked(':', stream);
            fwrite_unlocked(w->fields[i].text, 1, w->fields[i].length, stream);
        }
        fputs_unlocked(whole ? "}" : "}\n", stream);
    }
    if (whole) fputs("\n]\n", stream);
}

/* ---- Tables ----------------------------------------------------------------------------------------- */

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Spaces are owed until text follows them, so that no line ends in one. */
static void put_padded(FILE *stream, size_t *owed, const char *text, size_t indent, size_t width)
{
    size_t used = indent + text_width(text);
    for (*owed += indent; *text && *owed; --*owed) putc_unlocked(' ', stream);
    fputs_unlocked(text, stream);
    *owed += larger(width, used) - used + GAP;
}

static bool is_abridged(const writer *w)
{
    return w->sheet->abridge && !w->out->chosen && w->sheet->rows > WHOLE_ROWS;
}

static size_t row_after(const writer *w, size_t row)
{
    return is_abridged(w) && row + 1 == END_ROWS ? w->sheet->rows - END_ROWS : row + 1;
}

static void measure(const writer *w)
{
    for (size_t row = 0; row < w->sheet->rows; row = row_after(w, row)) {
        fetch(w, row);
        for (size_t i = 0; i < w->sheet->width; i++) {
            field *f = &w->fields[i];
            f->words |= w->cells[i].kind == CELL_TEXT || w->cells[i].kind == CELL_TIME;
            size_t before = f->words ? 0 : strcspn(f->text, ".e");
            f->before = larger(f->before, before);
            f->after = larger(f->after, text_width(f->text) - before);
        }
    }
    for (field *f = w->fields; f < w->fields + w->sheet->width; f++)
        f->width = larger(f->before + f->after, text_width(f->name));
}

/* Writes the first `keys` columns, and those from `first` up to `end`. Numbers line up on their points. */
static void write_line(const writer *w, size_t keys, size_t first, size_t end, bool header)
{
    size_t owed = 0;
    for (size_t i = 0; i < end; i++) {
        if (i >= keys && i < first) continue;
        const field *f = &w->fields[i];
        const char *text = header ? f->name : f->text;
        size_t tail = f->words ? f->width : header ? text_width(text) : f->after + strcspn(text, ".e");
        put_padded(w->out->stream, &owed, text, f->width - tail, f->width);
    }
    putc_unlocked('\n', w->out->stream);
}

static void write_table(const writer *w)
{
    measure(w);
    size_t room = w->room ? w->room : SIZE_MAX, keys = 0, key_room = 0;
    for (; keys < w->sheet->keys && key_room + w->fields[keys].width < room / 2; keys++)
        key_room += w->fields[keys].width + GAP;

    size_t end = keys;
    do {
        size_t first = end;
        for (size_t used = key_room; end < w->sheet->width; used += w->fields[end++].width + GAP)
            if (end > first && used + w->fields[end].width > room) break;
        if (first > keys) fputs("\n", w->out->stream);
        write_line(w, keys, first, end, true);
        for (size_t row = 0; row < w->sheet->rows; row = row_after(w, row)) {
            fetch(w, row);
            write_line(w, keys, first, end, false);
            if (row_after(w, row) > row + 1) fputs("...\n", w->out->stream);
        }
    } while (end < w->sheet->width);

    if (is_abridged(w))
        fprintf(w->out->stream, "\n%d of %zu rows. For all of them, use -o FILE, a pipe or --format table.\n",
                2 * END_ROWS, w->sheet->rows);
}

void write_grid(output *out, const char *const *strings, size_t rows, size_t width, size_t left)
{
    size_t *widths = allocate(width, sizeof *widths);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < width; i++)
            widths[i] = larger(widths[i], text_width(strings[row * width + i]));
    for (size_t row = 0; row < rows; row++) {
        size_t owed = 0;
        for (size_t i = 0; i < width; i++) {
            const char *text = strings[row * width + i];
            put_padded(out->stream, &owed, text, i < left ? 0 : widths[i] - text_width(text), widths[i]);
        }
        fputs("\n", out->stream);
    }
    free(widths);
}

/* ---- Sheets ----------------------------------------------------------------------------------------- */

static bool has_name(const sheet *s, const char *name)
{
    for (size_t i = 0; i < s->width; i++)
        if (!strcmp(s->names[i], name)) return true;
    return false;
}

void sheet_add(sheet *s, const char *name)
{
    char *unique = text_of("%s", name);
    for (int copy = 2; has_name(s, unique); copy++) {
        free(unique);
        unique = text_of("%s_%d", name, copy);
    }
    s->names = resize(s->names, (s->width + 1) * sizeof *s->names);
    s->names[s->width++] = unique;
}

void sheet_write(sheet *s, output *out)
{
    writer w = {.sheet = s,
                .out = out,
                .cells = allocate(s->width, sizeof(cell)),
                .fields = allocate(s->width, sizeof(field)),
                .room = terminal_width(out->stream)};
    for (size_t i = 0; i < s->width; i++) w.fields[i].name = quote(s->names[i], out->format);
    progress_begin("writing");
    /* Only for a file: what a pipe's reader prints would land on the bar. */
    w.shows_progress = s->part == SHEET_WHOLE && ftello(out->stream) >= 0 && !w.room;
    switch (out->format) {
    case FORMAT_TABLE: write_table(&w); break;
    case FORMAT_CSV: write_csv(&w); break;
    case FORMAT_JSON: write_json(&w); break;
    case FORMAT_NPY: break; /* is no text */
    }
    for (size_t i = 0; i < s->width; i++) {
        free(w.fields[i].name);
        free(w.fields[i].quoted);
    }
    free(w.fields);
    free(w.cells);
    sheet_free(s);
}

void sheet_free(sheet *s)
{
    for (size_t i = 0; i < s->width; i++) free(s->names[i]);
    free(s->names);
}
