/* Makes one symbol's rows into bars: see bars.h. */
#include "runtime/io/bars.h"
#include "runtime/data/times.h"

#include <math.h>

/* An array with an item for each row: a column, the times, the offsets or the line numbers. */
typedef struct {
    char *at;
    size_t size;
} row_array;

typedef struct {
    gk_reader *reader;
    gk_loaded *loaded;
    gk_table *table;
    uint32_t *lines;
    GK_LIST(row_array) arrays;
} finishing;

/* Lists the arrays before the first change to them, and copies those that are the caller's. */
static void take_arrays(finishing *f)
{
    gk_task *task = f->reader->task;
    gk_table *table = f->table;
    if (f->arrays.count) return;
    for (gk_column *c = table->columns; c < table->columns + table->width; c++) {
        size_t size = gk_dtype_size(c->dtype);
        if (f->loaded->borrowed) c->values = gk_copy_in(task, &table->arena, c->values, table->rows, size);
        GK_PUSH(task, f->arrays) = (row_array){(char *)c->values, size};
    }
    if (table->times) GK_PUSH(task, f->arrays) = (row_array){(char *)table->times, sizeof *table->times};
    if (table->offsets)
        GK_PUSH(task, f->arrays) = (row_array){(char *)table->offsets, sizeof *table->offsets};
    if (f->lines) GK_PUSH(task, f->arrays) = (row_array){(char *)f->lines, sizeof *f->lines};
}

static void allow_cancel(const finishing *f, size_t row)
{
    if (row % (1 << 20) == 0) gk_report_progress(f->reader->task, f->reader->ctx, 1);
}

static void move_row(finishing *f, size_t to, size_t from)
{
    if (to == from) return;
    take_arrays(f);
    GK_EACH_IN (row_array, a, f->arrays) memcpy(a->at + to * a->size, a->at + from * a->size, a->size);
}

static void reverse(finishing *f)
{
    size_t rows = f->table->rows;
    take_arrays(f);
    GK_EACH_IN (row_array, a, f->arrays)
        for (size_t row = 0; row < rows / 2; row++) {
            allow_cancel(f, row);
            char *low = a->at + row * a->size, *high = a->at + (rows - 1 - row) * a->size;
            for (size_t i = 0; i < a->size; i += 4) {
                char spare[4];
                memcpy(spare, low + i, 4);
                memcpy(low + i, high + i, 4);
                memcpy(high + i, spare, 4);
            }
        }
}

/* ---- Empty rows ------------------------------------------------------------------------------------- */

/* The table with only its open, high, low and close, or all of it if it has none. */
static gk_table prices_of(const gk_table *table, gk_column columns[GK_ROLES])
{
    gk_table prices = {.columns = columns};
    for (gk_role role = GK_OPEN; role <= GK_CLOSE; role++) {
        int found = gk_table_find(table, gk_role_names[role]);
        if (found >= 0) columns[prices.width++] = table->columns[found];
    }
    return prices.width ? prices : (gk_table){.columns = table->columns, .width = table->width};
}

static bool is_all_missing(const gk_table *table, size_t row)
{
    size_t missing = 0;
    while (missing < table->width && isnan(gk_column_at(table->columns[missing], row))) missing++;
    return missing && missing == table->width;
}

bool gk_is_empty_bar(const gk_table *table, size_t row)
{
    gk_column columns[GK_ROLES];
    gk_table prices = prices_of(table, columns);
    return is_all_missing(&prices, row);
}

/* A frame without times keeps every row, as a file without times keeps those that spell out nan. */
static void drop_empty_rows(finishing *f)
{
    gk_table *table = f->table;
    if (!f->lines || f->reader->array || (f->reader->frame && !table->times)) return;
    gk_column columns[GK_ROLES];
    const gk_table prices = prices_of(table, columns);
    size_t kept = 0;
    for (size_t row = 0; row < table->rows; row++) {
        allow_cancel(f, row);
        if (is_all_missing(&prices, row) && !(f->lines[row] & GK_KEEP_BAR)) continue;
        f->lines[row] &= ~GK_KEEP_BAR;
        move_row(f, kept++, row);
    }
    table->rows = kept;
}

/* ---- The order of the times ------------------------------------------------------------------------- */

static size_t line_of(const finishing *f, size_t row)
{
    return f->lines ? f->lines[row] : 0;
}

static const char *spell_row(const finishing *f, size_t row)
{
    if (!f->lines) return gk_format(f->reader->task, "bar %zu", row);
    return f->reader->frame ? gk_format(f->reader->task, "row %u", f->lines[row] - 1)
                            : gk_format(f->reader->task, "line %u", f->lines[row]);
}

bool gk_is_repeat(const gk_table *table, size_t row, size_t other)
{
    bool same = table->times[row] == table->times[other];
    for (size_t i = 0; same && i < table->width; i++) {
        double a = gk_column_at(table->columns[i], row), b = gk_column_at(table->columns[i], other);
        same = a == b || (isnan(a) && isnan(b));
    }
    return same;
}

/* The row among the first `count`, which are in order, that has the time of `row`; or `count`. */
static size_t find_time(const int64_t *times, size_t count, size_t row, bool backwards)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (backwards ? times[middle] > times[row] : times[middle] < times[row])
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && times[low] == times[row] ? low : count;
}

/* Fails on a row that does not follow `last`. If `twin` <= `last`, that row has the same time. */
static _Noreturn void refuse_order(const finishing *f, size_t row, size_t last, size_t twin, bool backwards)
{
    gk_reader *reader = f->reader;
    const char *time = gk_spell_time(reader->task, f->table, row);
    const char *hint =
        f->loaded->owners ? "" : "; if there are several symbols, their column must be named symbol";
    if (twin == last)
        gk_read_fail(reader, line_of(f, row),
                     "two rows have the same time: %s is also on %s, with other values; only ticks, with a "
                     "price and no open, high or low, may share a time%s",
                     time, spell_row(f, last), hint);
    gk_read_fail(reader, line_of(f, row),
                 "rows are out of order: %s follows %s on %s, in %s that runs %s first%s", time,
                 gk_spell_time(reader->task, f->table, last), spell_row(f, last),
                 reader->frame ? "data" : "a file", backwards ? "newest" : "oldest", twin < last ? hint : "");
}

/* Returns whether the rows are newest first, judged by most of their steps. A row that goes the other way or
 * stands still is dropped if it repeats an earlier one, as where two downloads overlap. Otherwise it is an
 * error, unless it is a tick at the time of the one before. */
static bool check_order(finishing *f)
{
    gk_table *table = f->table;
    const int64_t *times = table->times;
    size_t rises = 0, falls = 0, kept = 1;
    for (size_t row = 1; row < table->rows; row++) {
        rises += times[row] > times[row - 1];
        falls += times[row] < times[row - 1];
    }
    bool backwards = falls > rises, midnights = true;
    if (GK_MAX(rises, falls) == table->rows - 1) return backwards;

    for (size_t row = 0; midnights && row < table->rows; row++)
        midnights = gk_table_local_time(table, row) % GK_DAY == 0;
    table->ticks = f->loaded->ticks && !gk_has_ranges(table) && !midnights;
    for (size_t row = 1; row < table->rows; row++) {
        allow_cancel(f, row);
        int64_t last = times[kept - 1];
        if (times[row] == last ? table->ticks : backwards == (times[row] < last)) {
            move_row(f, kept++, row);
            continue;
        }
        size_t twin = find_time(times, kept, row, backwards);
        if (twin == kept || table->ticks || !gk_is_repeat(table, row, twin))
            refuse_order(f, row, kept - 1, table->ticks ? kept : twin, backwards);
        if (!f->loaded->repeats.count++)
            f->loaded->repeats = (gk_oddity){1, line_of(f, row), spell_row(f, twin)};
    }
    table->rows = kept;
    return backwards;
}

static void check_range(const finishing *f)
{
    const gk_table *table = f->table;
    gk_oddity *inverted = &f->loaded->inverted;
    int high = gk_table_find(table, "high"), low = gk_table_find(table, "low");
    if (high < 0 || low < 0) return;
    gk_column highs = table->columns[high], lows = table->columns[low];
    for (size_t row = 0; row < table->rows; row++)
        if (gk_column_at(highs, row) < gk_column_at(lows, row) && !inverted->count++)
            *inverted = (gk_oddity){1, line_of(f, row),
                                    f->lines ? "here" : gk_format(f->reader->task, "on bar %zu", row)};
}

bool gk_finish_bars(gk_reader *reader, gk_loaded *loaded, gk_table *table, uint32_t *lines)
{
    finishing f = {.reader = reader, .loaded = loaded, .table = table, .lines = lines};
    const bool callers = gk_is_callers_frame(reader);
    drop_empty_rows(&f);
    if (!table->rows) return false;
    bool backwards = table->times ? check_order(&f) : loaded->backwards;
    if (table->ticks && table->headerless && table->width == 2 && !reader->columns.count && !reader->array) {
        /* Exchanges list a trade's time, price and size. */
        table->labels[0] = table->columns[0].name = "close";
        table->labels[1] = table->columns[1].name = "volume";
    }
    gk_table_name_roles(table);
    if (!callers) check_range(&f);
    if (backwards) reverse(&f);
    for (size_t row = 0; callers && lines && row < table->rows; row++) lines[row]--;
    if (callers) table->origins = lines;
    gk_apply_zone(reader->task, table);
    return true;
}
