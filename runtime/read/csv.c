/* The rows of a CSV file into columns, in one pass, once its layout is known. */
#include "numbers.h"
#include "timeline.h"

#include <math.h>
#include <string.h>

typedef struct {
    size_t source; /* its place in a row */
    const char *name;
    gk_block *values;
    bool numbers; /* one has been read */
    bool text;    /* so it is left out */
} column;

/* Rows with some oddity, for one warning. */
typedef struct {
    size_t count, line;
    const char *text;
} oddity;

typedef struct {
    gk_reader *reader;
    gk_layout layout;
    gk_timeline timeline;
    GK_LIST(column) columns;
    gk_block *lines;
    size_t count, room;
    oddity notes, short_rows, long_cells, doubts;
    oddity dateless; /* a footer, or an error if a bar follows */
} loader;

static void note(loader *load, oddity *odd, const gk_row *row, const char *cell)
{
    if (odd->count++) return;
    odd->line = row->line;
    odd->text = gk_quote(load->reader, cell);
}

static void resize(loader *load, size_t room)
{
    gk_task *task = load->reader->task;
    load->room = room;
    gk_timeline_resize(&load->timeline, room);
    gk_block_resize(task, load->lines, room, sizeof(uint32_t));
    for (column *c = load->columns.at; c < load->columns.at + load->columns.count; c++)
        gk_block_resize(task, c->values, c->text ? 0 : room, sizeof(double));
}

/* Until a cell proves the decimal mark, both are tried. Those read before must not depend on the change. */
static bool scan_unproven(loader *load, const gk_row *row, const char *cell, double *value)
{
    gk_layout *layout = &load->layout;
    double other_value;
    bool own = gk_scan_number(cell, layout->mark, value);
    if (!strpbrk(cell, ".,")) return own;
    bool other = gk_scan_number(cell, gk_other_mark(layout->mark), &other_value);
    if (own && other) {
        if (*value != other_value) note(load, &load->doubts, row, cell);
        return true;
    }
    if (other && !load->doubts.count) {
        layout->mark = gk_other_mark(layout->mark);
        *value = other_value;
        own = true;
    }
    layout->mark_proven = own;
    return own;
}

static const char *label(loader *load, const column *c)
{
    return *c->name ? gk_quote(load->reader, c->name) : gk_format(load->reader->task, "%zu", c->source + 1);
}

/* Text is an error, except in a column that has held nothing so far and is no price. */
static void meet_text(loader *load, const gk_row *row, column *c)
{
    gk_reader *reader = load->reader;
    const char *cell = gk_cell(row, c->source);
    double value;
    bool marked = gk_scan_number(cell, gk_other_mark(load->layout.mark), &value);
    if (marked)
        gk_read_fail(reader, row->line, "%s in column %s is not a number, as other cells have a decimal %s",
                     gk_quote(reader, cell), label(load, c), load->layout.mark == '.' ? "point" : "comma");
    if (reader->list ||
        (!reader->plain && (c->numbers || gk_usual_role(c->name) != GK_ROLES || strpbrk(cell, "0123456789") ||
                            row->line <= load->layout.body.at[load->layout.body.count - 1].line)))
        gk_read_fail(reader, row->line, "%s in column %s is not a number", gk_quote(reader, cell),
                     label(load, c));
    if (c->numbers)
        gk_read_warn(reader, row->line, "column %s is left out: %s is not a number", label(load, c),
                     gk_quote(reader, cell));
    c->text = true;
}

static void store_cells(loader *load, const gk_row *row)
{
    for (column *c = load->columns.at; c < load->columns.at + load->columns.count; c++) {
        if (c->text) continue;
        const char *cell = gk_cell(row, c->source);
        double *value = (double *)c->values->at + load->count;
        if (load->layout.mark_proven ? gk_scan_number(cell, load->layout.mark, value)
                                     : scan_unproven(load, row, cell, value))
            c->numbers = true;
        else if (gk_is_missing(cell))
            *value = NAN;
        else
            meet_text(load, row, c);
    }
}

static size_t count_cells(const loader *load, const gk_row *row, gk_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < row->filled; i++) count += gk_kind_of(load->reader, row->cells[i]) == kind;
    return count;
}

/* A row without a time may be a comment, a repeated header or a total, but not a bar gone wrong. */
static void pass_over(loader *load, const gk_row *row)
{
    const char *date = gk_cell(row, load->layout.date);
    if (count_cells(load, row, GK_CELL_MISSING) == row->filled) return;
    bool numbers = count_cells(load, row, GK_CELL_NUMBER), digit = *date >= '0' && *date <= '9';
    if (!numbers && gk_kind_of(load->reader, date) == GK_CELL_DATE && !count_cells(load, row, GK_CELL_TEXT))
        return;
    if (numbers && strpbrk(date, "0123456789"))
        gk_read_fail(load->reader, row->line, "%s", gk_timeline_fault(&load->timeline, row));
    if ((numbers || digit) && !load->dateless.count++)
        load->dateless = (oddity){1, row->line, gk_timeline_fault(&load->timeline, row)};
    note(load, &load->notes, row, row->cells[0]);
}

/* Without times a bar is known by its place, so a row that spells out nan keeps it. */
static bool keeps_place(const loader *load, const gk_row *row)
{
    for (const column *c = load->columns.at; c < load->columns.at + load->columns.count; c++)
        if (!c->text && isnan(((const double *)c->values->at)[load->count]) &&
            strcasestr(gk_cell(row, c->source), "nan"))
            return true;
    return false;
}

static void load_row(loader *load, const gk_row *row)
{
    gk_reader *reader = load->reader;
    const gk_layout *layout = &load->layout;
    if (row->cells[0][0] == '#' && row->cells[0][1] == ' ') return;
    if (load->count == load->room) resize(load, load->room + load->room / 2 + 64);
    if (layout->form && !gk_timeline_add(&load->timeline, row, load->count)) {
        pass_over(load, row);
        return;
    }
    if (load->dateless.count) gk_read_fail(reader, load->dateless.line, "%s", load->dateless.text);
    if (row->filled > layout->width)
        gk_read_fail(
            reader, row->line,
            "the row has %zu cells, but the %s has %zu; a cell that holds the separator needs quotes",
            row->filled, layout->header_line ? "header" : "first row", layout->width);
    if (row->line >= GK_KEEP_BAR) gk_read_fail(reader, row->line, "more than %u lines", GK_KEEP_BAR - 1);
    if (row->count < layout->needed && count_cells(load, row, GK_CELL_NUMBER))
        note(load, &load->short_rows, row, "");
    if (row->last_line > row->line) note(load, &load->long_cells, row, "");
    store_cells(load, row);
    bool kept = !layout->form && keeps_place(load, row);
    ((uint32_t *)load->lines->at)[load->count++] = (uint32_t)row->line | (kept ? GK_KEEP_BAR : 0);
}

static const char *rows_counted(loader *load, oddity odd)
{
    return odd.count == 1 ? "this row" : gk_format(load->reader->task, "%zu rows, from this one", odd.count);
}

static void warn_of_oddities(loader *load)
{
    gk_reader *reader = load->reader;
    if (load->notes.count)
        gk_read_warn(reader, load->notes.line, "no date, so no bar, in %s: %s",
                     rows_counted(load, load->notes), load->notes.text);
    if (load->short_rows.count)
        gk_read_warn(reader, load->short_rows.line,
                     "fewer than %zu cells in %s; the last ones are taken as missing", load->layout.needed,
                     rows_counted(load, load->short_rows));
    if (load->long_cells.count)
        gk_read_warn(reader, load->long_cells.line, "a quoted cell takes in the lines below it in %s",
                     rows_counted(load, load->long_cells));

    char mark = load->layout.mark;
    if (!load->doubts.count || load->layout.mark_proven) return;
    bool grouped = !strchr(load->doubts.text, mark);
    if (grouped || mark == ',' || reader->parser.delim_char == ';')
        gk_read_warn(reader, load->doubts.line,
                     "no cell shows which mark is decimal: the one in %s is taken %s", load->doubts.text,
                     grouped ? "to group thousands" : "as decimal");
}

static _Noreturn void refuse_no_numbers(loader *load)
{
    gk_read_fail(load->reader, load->layout.body.at->line, "the file has no column of numbers");
}

static void add_columns(loader *load)
{
    gk_reader *reader = load->reader;
    gk_table *table = reader->table;
    for (column *c = load->columns.at; c < load->columns.at + load->columns.count; c++) {
        bool inner = table->headerless && table->width && c->source < load->layout.needed;
        if (c->text || (!c->numbers && !*c->name && !inner && !reader->list)) continue;
        if (!reader->plain) {
            gk_table_append_header(reader->task, table, c->name, GK_F64, c->values->at);
            continue;
        }
        if (!reader->list && gk_table_find(table, c->name) >= 0)
            gk_read_fail(reader, load->layout.header_line, "two columns are named %s", label(load, c));
        gk_table_append(reader->task, table, c->name, GK_F64, c->values->at);
    }
    if (!table->width) refuse_no_numbers(load);
}

/* Makes the row just loaded the table's only one, and gives it to the follower. The first settles the
 * columns. */
static void hand_over(loader *load)
{
    gk_reader *reader = load->reader;
    gk_table *table = reader->table;
    uint32_t *line = load->lines->at;
    if (load->timeline.dates->at && !reader->date_order)
        gk_read_fail(reader, *line, "one row cannot show the order of %s: pass --date-format dmy, mdy or ymd",
                     load->timeline.open_text);
    table->rows = 1;
    load->count = 0;
    if (!table->width) {
        add_columns(load);
        gk_table_name_roles(table);
    }
    gk_arena mark = reader->task->arena;
    gk_timeline_finish(&load->timeline, line);
    gk_drop_empty_bars(reader, line);
    gk_apply_zone(reader->task, table);
    gk_arena_rewind(&reader->task->arena, mark);
    if (table->rows && reader->follower(reader->user, table))
        gk_fail(reader->task, GK_FAULT_CANCEL, "cancelled");
}

void gk_read_csv(gk_reader *reader)
{
    gk_task *task = reader->task;
    gk_table *table = reader->table;
    loader load = {.reader = reader, .lines = gk_table_block(task, table)};
    gk_rows *rows = gk_rows_open(reader);
    gk_find_body(reader, rows, &load.layout);
    gk_sort_columns(reader, &load.layout);
    gk_timeline_start(&load.timeline, reader, &load.layout);
    for (size_t i = 0; i < load.layout.width; i++)
        if (load.layout.names[i])
            GK_PUSH(task, load.columns) =
                (column){.source = i, .name = load.layout.names[i], .values = gk_table_block(task, table)};

    if (!load.columns.count) refuse_no_numbers(&load);

    table->headerless = !load.layout.header_line;
    for (const gk_row *row; (row = gk_next_row(rows));) {
        if (row->line >= load.layout.body.at->line) load_row(&load, row);
        if (reader->follower && load.count) hand_over(&load);
    }
    if (reader->follower && table->width) {
        warn_of_oddities(&load);
        return;
    }
    if (load.dateless.count && !load.count)
        gk_read_fail(reader, load.dateless.line, "%s", load.dateless.text);
    resize(&load, load.count);
    table->rows = load.count;
    add_columns(&load);
    warn_of_oddities(&load);
    if (!reader->plain) {
        gk_timeline_finish(&load.timeline, load.lines->at);
        gk_drop_empty_bars(reader, load.lines->at);
        gk_finish_bars(reader, load.lines->at);
    }
    gk_block_resize(task, load.lines, 0, 0);
}
