/* Loads the rows of a CSV file or a frame into columns, in one pass, once its layout is known. */
#include "runtime/io/numbers.h"
#include "runtime/io/timeline.h"

#include <math.h>
#include <string.h>

typedef struct {
    size_t source; /* its index in a row */
    const char *name;
    gk_block *values;
    bool numbers; /* a number has been read from it */
    bool text;    /* it has held text, so it is left out */
} column;

typedef struct {
    gk_reader *reader;
    gk_layout layout;
    gk_timeline timeline;
    GK_LIST(column) columns; /* without a frame's columns of numbers, which need no loading */
    gk_loaded loaded;
    gk_block *lines, *owners;
    size_t count, room;
    gk_oddity notes, short_rows, long_fields, doubts;
    gk_oddity dateless; /* rows without a date: harmless as a footer, but an error if a bar follows */
} loader;

static void note(loader *load, gk_oddity *odd, const gk_row *row, const char *field)
{
    if (odd->count++) return;
    odd->line = row->line;
    odd->text = gk_quote(load->reader, field);
}

static void resize(loader *load, size_t room)
{
    gk_task *task = load->reader->task;
    load->room = room;
    gk_timeline_resize(&load->timeline, room);
    gk_block_resize(task, load->lines, room, sizeof(uint32_t));
    if (load->layout.symbol < load->layout.width) gk_block_resize(task, load->owners, room, sizeof(uint32_t));
    GK_EACH_IN (column, c, load->columns)
        gk_block_resize(task, c->values, c->text ? 0 : room, sizeof(double));
}

/* Scans a number while the decimal mark is still a guess. A field that fits only one mark settles it. The
 * guess may be reversed only if no earlier field, such as 1,234, would have had another value. */
static bool scan_unproven(loader *load, const gk_row *row, const char *field, double *value)
{
    gk_layout *layout = &load->layout;
    double other_value;
    bool own = gk_scan_number(field, layout->mark, value);
    if (!strpbrk(field, ".,")) return own;
    bool other = gk_scan_number(field, gk_other_mark(layout->mark), &other_value);
    if (own && other) {
        if (*value != other_value) note(load, &load->doubts, row, field);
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
    const char *symbol = load->layout.symbols ? load->layout.symbols[c->source] : NULL;
    const char *name = *c->name && symbol ? gk_format(load->reader->task, "%s %s", symbol, c->name) : c->name;
    if (!load->reader->plain && !load->reader->wide && !load->reader->frame && !symbol &&
        gk_meaning_of(name, NULL) == GK_MEANINGS)
        name = gk_spell(load->reader->task, name);
    return *name ? gk_quote(load->reader, name) : gk_format(load->reader->task, "%zu", c->source + 1);
}

/* Handles a field that is not a number. That is an error unless the column is no price and has been empty
 * so far, or has symbols, or the table is plain or a caller's frame. The column is then left out. */
static void meet_text(loader *load, const gk_row *row, column *c)
{
    gk_reader *reader = load->reader;
    const char *field = gk_field_at(row, c->source);
    bool price = reader->wide || gk_names_price(reader->task, c->name);
    c->text = c->source == load->layout.symbol || (gk_is_callers_frame(reader) && !price);
    if (c->text) return;
    double value;
    bool marked = gk_scan_number(field, gk_other_mark(load->layout.mark), &value);
    if (marked)
        gk_read_fail(reader, row->line, "%s in column %s is not a number, as other cells have a decimal %s",
                     gk_quote(reader, field), label(load, c), load->layout.mark == '.' ? "point" : "comma");
    if (reader->list ||
        (!reader->plain && (c->numbers || price || strpbrk(field, "0123456789") ||
                            row->line <= load->layout.body.at[load->layout.body.count - 1].line)))
        gk_read_fail(reader, row->line, "%s in column %s is not a number", gk_quote(reader, field),
                     label(load, c));
    if (c->numbers && !gk_names_symbol(c->name))
        gk_read_warn(reader, row->line, "column %s is left out: %s is not a number", label(load, c),
                     gk_quote(reader, field));
    c->text = true;
}

static void store_fields(loader *load, const gk_row *row)
{
    GK_EACH_IN (column, c, load->columns) {
        if (c->text) continue;
        const char *field = gk_field_at(row, c->source);
        double *value = (double *)c->values->at + load->count;
        if (load->layout.mark_proven ? gk_scan_number(field, load->layout.mark, value)
                                     : scan_unproven(load, row, field, value))
            c->numbers = true;
        else if (gk_is_missing(field))
            *value = NAN;
        else
            meet_text(load, row, c);
    }
}

static size_t count_fields(const loader *load, const gk_row *row, gk_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < row->filled; i++) count += gk_kind_of(load->reader, row->fields[i]) == kind;
    return count;
}

/* Skips a row without a time if it may be a comment, a repeated header, a total, or today's unfinished bar,
 * which has only a time of day. Fails if it looks like a bar with a faulty date. */
static void pass_over(loader *load, const gk_row *row)
{
    const char *date = gk_field_at(row, load->layout.date);
    if (count_fields(load, row, GK_FIELD_MISSING) == row->filled) return;
    bool numbers = count_fields(load, row, GK_FIELD_NUMBER), digit = *date >= '0' && *date <= '9';
    if (!numbers && gk_kind_of(load->reader, date) == GK_FIELD_DATE &&
        !count_fields(load, row, GK_FIELD_TEXT))
        return;
    bool live = strchr(date, ':') && gk_kind_of(load->reader, date) == GK_FIELD_CLOCK;
    if (numbers && !live && strpbrk(date, "0123456789"))
        gk_read_fail(load->reader, row->line, "%s", gk_timeline_fault(&load->timeline, row));
    if ((numbers || digit) && !(live && !load->count) && !load->dateless.count++)
        load->dateless = (gk_oddity){1, row->line, gk_timeline_fault(&load->timeline, row)};
    note(load, &load->notes, row, row->fields[0]);
}

/* Without times, dropping a row would shift every later bar, so a row that spells out nan is kept. */
static bool spells_nan(const loader *load, const gk_row *row)
{
    GK_EACH_IN (const column, c, load->columns)
        if (!c->text && isnan(((const double *)c->values->at)[load->count]) &&
            strcasestr(gk_field_at(row, c->source), "nan"))
            return true;
    return false;
}

/* Notes the row's symbol. A follower takes the rows of one symbol or of those that it names, and gets false
 * for any other's. */
static bool store_symbol(loader *load, const gk_row *row)
{
    gk_reader *reader = load->reader;
    gk_name_set *symbols = &load->loaded.symbols;
    const char *symbol = gk_field_at(row, load->layout.symbol);
    if (reader->follower && reader->wanted.names.count) {
        if (!gk_is_wanted(reader, symbol)) return false;
        load->loaded.followed = gk_number_of(reader->task, &reader->wanted, symbol);
        return true;
    }
    uint32_t *owner = (uint32_t *)load->owners->at + load->count;
    bool same = load->count && !strcmp(symbol, symbols->names.at[owner[-1]]);
    *owner = same ? owner[-1] : gk_number_of(reader->task, symbols, symbol);
    if (reader->follower && load->layout.surely_symbols && *owner + 1 < symbols->names.count)
        gk_refuse_unnamed_symbols(reader, row->line);
    return true;
}

static void load_row(loader *load, const gk_row *row)
{
    gk_reader *reader = load->reader;
    const gk_layout *layout = &load->layout;
    if (!reader->frame && row->fields[0][0] == '#' && row->fields[0][1] == ' ') return;
    if (load->count == load->room) resize(load, load->room + load->room / 2 + 64);
    if (layout->form && !gk_timeline_add(&load->timeline, row, load->count)) {
        gk_row whole = reader->frame ? gk_frame_row(reader, row->line - 1) : *row;
        pass_over(load, &whole);
        return;
    }
    if (load->dateless.count) gk_read_fail(reader, load->dateless.line, "%s", load->dateless.text);
    if (row->filled > layout->width)
        gk_read_fail(
            reader, row->line,
            "the row has %zu cells, but the %s has %zu; a cell that holds the separator needs quotes",
            row->filled, layout->headed ? "header" : "first row", layout->width);
    if (row->line >= GK_KEEP_BAR) gk_read_fail(reader, row->line, "more than %u lines", GK_KEEP_BAR - 1);
    if (row->count < layout->needed && count_fields(load, row, GK_FIELD_NUMBER))
        note(load, &load->short_rows, row, "");
    if (row->last_line > row->line) note(load, &load->long_fields, row, "");
    if (layout->symbol < layout->width && !store_symbol(load, row)) return;
    store_fields(load, row);
    bool kept = !layout->form && !reader->frame && spells_nan(load, row);
    ((uint32_t *)load->lines->at)[load->count++] = (uint32_t)row->line | (kept ? GK_KEEP_BAR : 0);
}

static const char *rows_counted(loader *load, gk_oddity odd)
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
    if (load->long_fields.count)
        gk_read_warn(reader, load->long_fields.line, "a quoted cell takes in the lines below it in %s",
                     rows_counted(load, load->long_fields));

    char mark = load->layout.mark;
    if (!load->doubts.count || load->layout.mark_proven) return;
    bool grouped = !strchr(load->doubts.text, mark);
    if (grouped || mark == ',' || reader->delimiter == ';')
        gk_read_warn(reader, load->doubts.line,
                     "no cell shows which mark is decimal: the one in %s is taken %s", load->doubts.text,
                     grouped ? "to group thousands" : "as decimal");
}

/* A frame's column of numbers, as floats and without the rows that were passed over. */
static gk_column take_numbers(loader *load, gk_column numbers)
{
    const uint32_t *lines = load->lines->at;
    gk_table *table = load->reader->table;
    if (numbers.dtype != GK_I64 && table->rows == load->reader->frame->rows) {
        load->loaded.borrowed = true;
        return numbers;
    }
    gk_column copy = {numbers.name, numbers.dtype == GK_F32 ? GK_F32 : GK_F64, NULL};
    copy.values = gk_alloc_in(load->reader->task, &table->arena, table->rows, gk_dtype_size(copy.dtype));
    for (size_t row = 0; row < table->rows; row++)
        gk_column_set(copy, row, gk_column_at(numbers, lines ? lines[row] - 1 : row));
    return copy;
}

/* Lists the columns that turned out to hold numbers. */
static void list_columns(loader *load)
{
    gk_reader *reader = load->reader;
    const gk_layout *layout = &load->layout;
    gk_loaded *loaded = &load->loaded;
    const column *next = load->columns.at;
    for (size_t i = 0; i < layout->width; i++) {
        if (!layout->names[i]) continue;
        gk_column data = gk_frame_numbers(reader->frame, i);
        if (data.name) {
            data = take_numbers(load, data);
        } else {
            const column *c = next++;
            bool inner = !layout->headed && loaded->columns.count && i < layout->needed;
            if (c->text || (!c->numbers && !*c->name && !inner && !reader->list)) continue;
            data = (gk_column){c->name, GK_F64, c->values->at};
        }
        const char *own = reader->frame && !layout->headed ? reader->frame->columns[i].name : NULL;
        GK_PUSH(reader->task, loaded->columns) =
            (gk_loaded_column){own && !*layout->names[i] ? own : layout->names[i],
                               layout->symbols ? layout->symbols[i] : NULL, data};
    }
    if (!loaded->columns.count && !gk_is_callers_frame(reader))
        gk_read_fail(reader, layout->body.at->line, "the file has no column of numbers");
    loaded->lines = load->lines->at;
    loaded->owners = load->owners->at;
    loaded->symbol_header = loaded->owners ? layout->names[layout->symbol] : NULL;
}

static void make_plain_table(loader *load)
{
    gk_reader *reader = load->reader;
    const gk_loaded *loaded = &load->loaded;
    GK_EACH_IN (const gk_loaded_column, c, loaded->columns) {
        if (!reader->list && gk_table_find(reader->table, c->header) >= 0)
            gk_read_fail(reader, load->layout.header_line, "two columns are named %s",
                         gk_quote(reader, c->header));
        gk_table_append(reader->task, reader->table, c->header, GK_F64, c->data.values);
    }
}

/* Gives the row just loaded to the follower, and makes room for the next in its place. */
static void hand_over(loader *load)
{
    gk_reader *reader = load->reader;
    if (load->timeline.dates->at && !reader->date_order)
        gk_read_fail(reader, *(uint32_t *)load->lines->at,
                     "one row cannot show the order of %s: pass --date-format dmy, mdy or ymd",
                     load->timeline.ambiguous_text);
    if (load->layout.backwards) gk_read_fail(reader, 0, "--follow needs the oldest row first");
    reader->table->rows = 1;
    load->count = 0;
    if (!load->loaded.lines) {
        list_columns(load);
        gk_start_following(reader, &load->loaded);
    }
    const gk_arena mark = reader->task->arena;
    gk_timeline_finish(&load->timeline, &load->loaded);
    gk_hand_over_row(reader, &load->loaded);
    gk_arena_rewind(&reader->task->arena, mark);
}

/* Only the fields that have to be scanned are made text. If there are none, there is nothing to load. */
static void load_frame(loader *load)
{
    gk_reader *reader = load->reader;
    const gk_frame *frame = reader->frame;
    const gk_layout *layout = &load->layout;
    if (!load->columns.count && !layout->form && layout->symbol == layout->width && !layout->backwards) {
        load->count = frame->rows;
        return;
    }
    GK_LIST(size_t) scanned = {0};
    gk_row row = gk_frame_row(reader, 0);
    for (size_t i = 0; i < layout->width; i++)
        if (frame->columns[i].type == GK_FRAME_TEXT || i == layout->clock || i == layout->symbol ||
            (layout->form && i == layout->date && !load->timeline.native))
            GK_PUSH(reader->task, scanned) = i;
    char *texts = GK_NEW(reader->task, char, (scanned.count * GK_FIELD_SIZE));
    resize(load, frame->rows + 1);
    for (row.line = layout->body.at->line; row.line <= frame->rows; row.line++) {
        if (row.line % (1 << 20) == 0) gk_report_progress(reader->task, reader->ctx, NAN);
        for (size_t i = 0; i < scanned.count; i++)
            row.fields[scanned.at[i]] =
                gk_frame_field(frame, scanned.at[i], row.line - 1, texts + i * GK_FIELD_SIZE);
        load_row(load, &row);
    }
}

void gk_load(gk_reader *reader, gk_rows *rows)
{
    gk_task *task = reader->task;
    gk_table *table = reader->table;
    loader load = {
        .reader = reader, .lines = gk_table_block(task, table), .owners = gk_table_block(task, table)};
    gk_layout *layout = &load.layout;
    if (rows)
        gk_find_body(reader, rows, layout);
    else
        gk_find_frame_body(reader, layout);
    gk_classify_columns(reader, layout);
    gk_timeline_start(&load.timeline, reader, layout);
    for (size_t i = 0; i < layout->width; i++)
        if (layout->names[i] && !gk_frame_numbers(reader->frame, i).name)
            GK_PUSH(task, load.columns) =
                (column){.source = i, .name = layout->names[i], .values = gk_table_block(task, table)};
    if (rows && !load.columns.count) list_columns(&load); /* fails, for want of numbers */

    table->headerless = !layout->headed;
    load.loaded = (gk_loaded){
        .ticks = layout->ticks, .backwards = layout->backwards, .surely_symbols = layout->surely_symbols};
    if (!rows) load_frame(&load);
    for (const gk_row *row; rows && (row = gk_next_row(rows));) {
        if (row->line >= layout->body.at->line) load_row(&load, row);
        if (reader->follower && load.count) hand_over(&load);
    }
    if (reader->follower && table->width) {
        warn_of_oddities(&load);
        return;
    }
    if (load.dateless.count && (!load.count || (reader->frame && load.timeline.native)))
        gk_read_fail(reader, load.dateless.line, "%s", load.dateless.text);
    if (load.room) resize(&load, load.count);
    table->rows = load.count;
    list_columns(&load);
    warn_of_oddities(&load);
    if (reader->plain) {
        make_plain_table(&load);
    } else {
        gk_timeline_finish(&load.timeline, &load.loaded);
        gk_split_symbols(reader, &load.loaded);
    }
    gk_block_resize(task, load.owners, 0, 0);
    if (!table->origins) gk_block_resize(task, load.lines, 0, 0);
}
