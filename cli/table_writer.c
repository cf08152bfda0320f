/* The table writer: see table_writer.h. */
#include "table_writer.h"
#include "console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { GAP = 2, WHOLE_ROWS = 100, END_ROWS = 10, ROWS_PER_PROGRESS = 4096 };

/* ---- A row as text ---------------------------------------------------------------------------------- */

/* A column's field in the current row, as text, and its layout. */
typedef struct {
    char *name; /* escaped for the output's format */
    const char *text;
    size_t length;
    phrase digits;
    const char *raw; /* the last string, which the next row is likely to repeat */
    char *quoted;    /* and its escaped form */

    /* Only for aligned text. Widths are in characters. */
    size_t before, after; /* the widest parts of a number before its decimal point, and from there on */
    size_t width;
    bool words; /* it holds strings or times, which are aligned left */
} column_state;

typedef struct {
    const table_writer *table;
    output *out;
    field *fields;
    column_state *columns;
    size_t room; /* the terminal's width, or 0 */
    bool shows_progress;
} writing;

static char *quote(const char *text, format f)
{
    return f == FORMAT_CSV    ? text_as_csv(text)
           : f == FORMAT_JSON ? text_as_json(text)
                              : text_printable(text, "");
}

/* Six significant digits, and more where a large number needs them for two decimals. */
static void round_for_reading(column_state *column, double value)
{
    const double size = fabs(value);
    const phrase shorter = phrase_of("%.*g", !(size >= 1e4 && size < 1e15) ? 6 : (int)log10(size) + 3, value);
    if (strlen(shorter.text) >= column->length || size == 0) return;
    column->digits = shorter;
    column->length = strlen(shorter.text);
}

static void render(column_state *column, const field *f, format style, bool rounds)
{
    if (f->kind == FIELD_TEXT) {
        if (!column->quoted || column->raw != f->text) {
            free(column->quoted);
            column->raw = f->text;
            column->quoted = quote(f->text, style);
        }
        column->length = strlen(column->text = column->quoted);
        return;
    }
    column->text = column->digits.text;
    column->length = field_write(&column->digits, f);
    if (rounds && (f->kind == FIELD_F64 || f->kind == FIELD_F32)) round_for_reading(column, field_value(*f));
    if (style != FORMAT_JSON || f->kind == FIELD_TIME || isfinite(field_value(*f))) return;
    /* JSON has no word for infinity, but its readers take a number that overflows as one. */
    column->text = isnan(field_value(*f)) ? "null" : field_value(*f) > 0 ? "1e999" : "-1e999";
    column->length = strlen(column->text);
}

static void fetch(const writing *w, size_t row)
{
    output_check(w->out);
    if (w->shows_progress && row % ROWS_PER_PROGRESS == 0)
        progress_show((double)row / (double)w->table->rows);
    if (w->table->stored)
        memcpy(w->fields, w->table->stored + row * w->table->width, w->table->width * sizeof(field));
    else
        w->table->fill(w->table->source, row, w->fields);
    /* The keys stay exact, so that a lane can be run again from what it shows. */
    const bool rounds = w->room && w->out->format == FORMAT_TABLE && !w->out->chosen;
    for (size_t i = 0; i < w->table->width; i++)
        render(&w->columns[i], &w->fields[i], w->out->format, rounds && i >= w->table->keys);
}

/* ---- CSV and JSON ----------------------------------------------------------------------------------- */

static void write_csv(const writing *w)
{
    FILE *stream = w->out->stream;
    size_t width = w->table->width;
    for (size_t i = 0; i < width && w->table->part != MORE_ROWS && !w->table->earlier; i++)
        fprintf(stream, "%s%c", w->columns[i].name, i + 1 < width ? ',' : '\n');
    for (size_t row = 0; row < w->table->rows; row++) {
        fetch(w, row);
        for (size_t i = 0; i < width; i++) {
            fwrite_unlocked(w->columns[i].text, 1, w->columns[i].length, stream);
            putc_unlocked(i + 1 < width ? ',' : '\n', stream);
        }
    }
}

/* Jansson escapes only the strings, because it would print every number with 17 digits. */
static void write_json(const writing *w)
{
    FILE *stream = w->out->stream;
    bool whole = w->table->part == WHOLE_TABLE;
    if (whole && !w->table->earlier) fputs("[", stream);
    for (size_t row = 0; row < w->table->rows; row++) {
        fetch(w, row);
        fputs_unlocked(!whole ? "{" : row + w->table->earlier ? ",\n{" : "\n{", stream);
        for (size_t i = 0; i < w->table->width; i++) {
            if (i) putc_unlocked(',', stream);
            fputs_unlocked(w->columns[i].name, stream);
            putc_unlocked(':', stream);
            if (w->fields[i].kind == FIELD_TIME) putc_unlocked('"', stream);
            fwrite_unlocked(w->columns[i].text, 1, w->columns[i].length, stream);
            if (w->fields[i].kind == FIELD_TIME) putc_unlocked('"', stream);
        }
        fputs_unlocked(whole ? "}" : "}\n", stream);
    }
    if (whole && !w->table->goes_on) fputs("\n]\n", stream);
}

/* ---- Aligned text ----------------------------------------------------------------------------------- */

/* Writes text in a column of `width`. Padding is counted in *owed and printed only when more text follows,
 * so that no line ends in spaces. */
static void put_padded(FILE *stream, size_t *owed, const char *text, size_t indent, size_t width)
{
    size_t used = indent + text_width(text);
    for (*owed += indent; *text && *owed; --*owed) putc_unlocked(' ', stream);
    fputs_unlocked(text, stream);
    *owed += MAX(width, used) - used + GAP;
}

static bool is_abridged(const writing *w)
{
    return w->table->abridge && !w->out->chosen && w->table->rows > WHOLE_ROWS;
}

static size_t row_after(const writing *w, size_t row)
{
    return is_abridged(w) && row + 1 == END_ROWS ? w->table->rows - END_ROWS : row + 1;
}

static void measure(const writing *w)
{
    for (size_t row = 0; row < w->table->rows; row = row_after(w, row)) {
        fetch(w, row);
        for (size_t i = 0; i < w->table->width; i++) {
            column_state *f = &w->columns[i];
            f->words |= w->fields[i].kind == FIELD_TEXT || w->fields[i].kind == FIELD_TIME;
            size_t before = f->words ? 0 : strcspn(f->text, ".e");
            f->before = MAX(f->before, before);
            f->after = MAX(f->after, text_width(f->text) - before);
        }
    }
    for (column_state *f = w->columns; f < w->columns + w->table->width; f++)
        f->width = MAX(f->before + f->after, text_width(f->name));
}

/* Writes the first `keys` columns, and those from `first` up to `end`. Numbers line up on their points. */
static void write_line(const writing *w, size_t keys, size_t first, size_t end, bool header)
{
    size_t owed = 0;
    for (size_t i = 0; i < end; i++) {
        if (i >= keys && i < first) continue;
        const column_state *f = &w->columns[i];
        const char *text = header ? f->name : f->text;
        size_t tail = f->words ? f->width : header ? text_width(text) : f->after + strcspn(text, ".e");
        put_padded(w->out->stream, &owed, text, f->width - tail, f->width);
    }
    putc_unlocked('\n', w->out->stream);
}

/* If the columns do not fit the terminal, they are printed in several blocks. Each block repeats the keys,
 * as far as those fit in half the width. */
static void write_aligned(const writing *w)
{
    measure(w);
    size_t room = w->room ? w->room : SIZE_MAX, keys = 0, key_room = 0;
    for (; keys < w->table->keys && key_room + w->columns[keys].width < room / 2; keys++)
        key_room += w->columns[keys].width + GAP;

    size_t end = keys;
    do {
        size_t first = end;
        for (size_t used = key_room; end < w->table->width; used += w->columns[end++].width + GAP)
            if (end > first && used + w->columns[end].width > room) break;
        if (first > keys) fputs("\n", w->out->stream);
        write_line(w, keys, first, end, true);
        for (size_t row = 0; row < w->table->rows; row = row_after(w, row)) {
            fetch(w, row);
            write_line(w, keys, first, end, false);
            if (row_after(w, row) > row + 1) fputs("...\n", w->out->stream);
        }
    } while (end < w->table->width);

    if (is_abridged(w))
        fprintf(w->out->stream, "\n%d of %zu rows. For all of them, use -o FILE, a pipe or --format table.\n",
                2 * END_ROWS, w->table->rows);
}

void write_grid(output *out, const char *const *labels, size_t rows, const phrase *columns, size_t count)
{
    for (size_t row = 0; row < rows; row++) {
        size_t owed = 0;
        for (size_t i = 0; i <= count; i++) {
            size_t width = 0;
            for (size_t other = 0; other < rows; other++)
                width = MAX(width, text_width(i ? columns[(i - 1) * rows + other].text : labels[other]));
            const char *text = i ? columns[(i - 1) * rows + row].text : labels[row];
            put_padded(out->stream, &owed, text, i ? width - text_width(text) : 0, width);
        }
        fputs("\n", out->stream);
    }
}

/* ---- Any format ------------------------------------------------------------------------------------- */

static bool has_name(const table_writer *s, const char *name)
{
    for (size_t i = 0; i < s->width; i++)
        if (!strcmp(s->names[i], name)) return true;
    return false;
}

void writer_add(table_writer *s, const char *name)
{
    char *unique = text_of("%s", name);
    for (int copy = 2; has_name(s, unique); copy++) {
        free(unique);
        unique = text_of("%s_%d", name, copy);
    }
    s->names = resize(s->names, (s->width + 1) * sizeof *s->names);
    s->names[s->width++] = unique;
}

void writer_put(table_writer *s, const char *name, field value)
{
    if (!s->rows) writer_add(s, name);
    s->stored = resize(s->stored, (s->stored_count + 1) * sizeof value);
    s->stored[s->stored_count++] = value;
}

void writer_write(table_writer *s, output *out)
{
    writing w = {.table = s,
                 .out = out,
                 .fields = allocate(s->width, sizeof(field)),
                 .columns = allocate(s->width, sizeof(column_state)),
                 .room = terminal_width(out->stream)};
    for (size_t i = 0; i < s->width; i++) w.columns[i].name = quote(s->names[i], out->format);
    if (!s->goes_on) progress_begin("writing");
    /* Only a file gets a progress bar, since the reader of a pipe may print to the same terminal. */
    w.shows_progress = s->part == WHOLE_TABLE && !s->goes_on && ftello(out->stream) >= 0 && !w.room;
    switch (out->format) {
    case FORMAT_TABLE: write_aligned(&w); break;
    case FORMAT_CSV: write_csv(&w); break;
    case FORMAT_JSON: write_json(&w); break;
    case FORMAT_NPY: break; /* callers use npy.c for that */
    }
    for (size_t i = 0; i < s->width; i++) {
        free(w.columns[i].name);
        free(w.columns[i].quoted);
    }
    free(w.columns);
    free(w.fields);
    writer_free(s);
}

void writer_free(table_writer *s)
{
    for (size_t i = 0; i < s->width; i++) free(s->names[i]);
    free(s->names);
    free(s->stored);
}
