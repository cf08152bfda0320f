/* Gives each symbol of a file a table of its own. A long panel has rows for each symbol, and a wide one, like
 * yfinance's, has columns. */
#include "runtime/base/sort.h"
#include "runtime/io/bars.h"

#include <strings.h>

uint32_t gk_number_of(gk_task *task, gk_name_set *set, const char *name)
{
    size_t length = strlen(name);
    uint32_t number = gk_map_get(&set->numbers, name, length);
    if (number) return number - 1;
    name = gk_copy_in(task, &task->arena, name, length + 1, 1);
    GK_PUSH(task, set->names) = name;
    return (*gk_map_slot(task, &set->numbers, name, length) = (uint32_t)set->names.count) - 1;
}

/* Copies the items in `rows` into the table's memory, or the first table->rows if that is NULL. */
static void *gather(gk_task *task, gk_table *table, const void *items, size_t size, const uint32_t *rows)
{
    if (!items || !rows) return items ? gk_copy_in(task, &table->arena, items, table->rows, size) : NULL;
    char *copy = gk_alloc_in(task, &table->arena, table->rows, size);
    for (size_t i = 0; i < table->rows; i++)
        if (size == 8)
            ((uint64_t *)copy)[i] = ((const uint64_t *)items)[rows[i]];
        else
            ((uint32_t *)copy)[i] = ((const uint32_t *)items)[rows[i]];
    return copy;
}

/* Whether a column of symbols only labels the parts of one series, as the contracts of a rolled future do.
 * The times then run one way through the whole file, and no symbol comes back. */
static bool is_one_series(gk_reader *reader, const gk_loaded *loaded)
{
    const gk_table *table = reader->table;
    size_t rises = 0, falls = 0, runs = 1, symbols = loaded->symbols.names.count;
    if (symbols - (gk_map_get(&loaded->symbols.numbers, "", 0) != 0) < 2) return true;
    if (reader->wanted.names.count || !table->times)
        return !loaded->surely_symbols && !reader->wanted.names.count;
    for (size_t row = 1; row < table->rows; row++) {
        rises += table->times[row] > table->times[row - 1];
        falls += table->times[row] < table->times[row - 1];
        runs += loaded->owners[row] != loaded->owners[row - 1];
    }
    if (GK_MAX(rises, falls) < table->rows - 1 || (loaded->surely_symbols && runs > symbols)) return false;
    if (loaded->surely_symbols)
        gk_read_warn(reader, 0,
                     "its %zu symbols follow one another in time, so they are read as one series; "
                     "--symbols takes them apart",
                     symbols);
    return true;
}

static void warn_of_bars(gk_reader *reader, const gk_loaded *loaded, const gk_table *table)
{
    const char *open = table->former[GK_OPEN], *close = table->former[GK_CLOSE];
    gk_oddity repeats = loaded->repeats, inverted = loaded->inverted;
    if (open && close && strstr(close, "adj") && !strstr(open, "adj") && !gk_is_callers_frame(reader))
        gk_read_warn(reader, 0, "'%s' serves as close, though '%s' may not be adjusted", close, open);
    if (repeats.count)
        gk_read_warn(reader, repeats.line, "%zu repeated row%s dropped; the first repeats %s", repeats.count,
                     repeats.count == 1 ? " is" : "s are", repeats.text);
    if (inverted.count)
        gk_read_warn(reader, inverted.line, "the high is below the low on %zu bar%s, first %s",
                     inverted.count, inverted.count == 1 ? "" : "s", inverted.text);
}

static _Noreturn void refuse_no_bars(gk_reader *reader)
{
    gk_read_fail(reader, 0, "the %s has no bars: no row has a price", reader->frame ? "data" : "file");
}

/* One symbol takes the file's own table, with no copy. It is named after the file. */
static void take_whole(gk_reader *reader, gk_loaded *loaded)
{
    gk_table *table = reader->table;
    const char *symbol = loaded->symbols.names.count == 1 ? loaded->symbols.names.at[0] : "";
    GK_EACH_IN (const gk_loaded_column, c, loaded->columns)
        gk_table_append_header(reader->task, table, c->header, c->data.dtype, c->data.values);
    if (!gk_finish_bars(reader, loaded, table, loaded->lines)) refuse_no_bars(reader);
    warn_of_bars(reader, loaded, table);
    gk_add_symbol(reader, gk_is_wanted(reader, symbol) ? symbol : reader->stem, true);
}

/* Some rows of a long panel, or some columns of a wide one. */
typedef struct {
    const char *symbol;
    const uint32_t *items;
    size_t count;
} share;

static void add_column(gk_reader *reader, gk_table *table, const gk_loaded_column *column,
                       const uint32_t *rows)
{
    const gk_column data = column->data;
    for (size_t i = 0; column->symbol && i < table->width; i++)
        if (!strcmp(table->labels[i], column->header))
            gk_read_fail(reader, 0, "the symbol %s is repeated: two columns hold its %s",
                         gk_quote(reader, column->symbol), gk_quote(reader, column->header));
    gk_table_append_header(reader->task, table, column->header, data.dtype,
                           gather(reader->task, table, data.values, gk_dtype_size(data.dtype), rows));
}

/* Adds a symbol's table, unless it has no prices. `common` has the columns that every symbol gets. */
static bool take_share(gk_reader *reader, gk_loaded *loaded, share own, share common, bool by_rows)
{
    gk_task *task = reader->task;
    const gk_table *whole = reader->table;
    const uint32_t *rows = by_rows ? own.items : NULL;
    gk_table *table = gk_add_symbol(reader, own.symbol, false);
    table->rows = by_rows ? own.count : whole->rows;
    table->times = gather(task, table, whole->times, sizeof *whole->times, rows);
    table->offsets = gather(task, table, whole->offsets, sizeof *whole->offsets, rows);
    table->dates = whole->dates;
    table->headerless = whole->headerless;
    if (whole->zone) table->zone = gk_copy_zone(task, &table->arena, whole->zone);
    for (size_t i = 0; !by_rows && i < own.count; i++)
        add_column(reader, table, &loaded->columns.at[own.items[i]], rows);
    for (size_t i = 0; i < common.count; i++)
        add_column(reader, table, &loaded->columns.at[common.items[i]], rows);
    if (gk_finish_bars(reader, loaded, table,
                       gather(task, table, loaded->lines, sizeof *loaded->lines, rows)))
        return true;
    gk_table_free(table);
    reader->found[--reader->count] = NULL;
    return false;
}

void gk_name_wide_columns(gk_reader *reader, gk_loaded *loaded)
{
    if (!reader->wide) return;
    GK_EACH_IN (gk_loaded_column, c, loaded->columns)
        if (c->symbol) return;
    GK_EACH_IN (gk_loaded_column, c, loaded->columns) {
        if (!*c->header || !strcasecmp(c->header, "close"))
            gk_read_fail(reader, 0,
                         "with --wide, each column of numbers is headed by its symbol, and one has %s",
                         *c->header ? gk_quote(reader, c->header) : "no header; name them with --columns");
        *c = (gk_loaded_column){"close", c->header, c->data};
    }
}

void gk_split_symbols(gk_reader *reader, gk_loaded *loaded)
{
    gk_name_wide_columns(reader, loaded);
    gk_task *task = reader->task;
    const size_t width = loaded->columns.count;
    gk_name_set across = {0};
    uint32_t *owners = GK_NEW(task, uint32_t, width), *shared = GK_NEW(task, uint32_t, width),
             *own = GK_NEW(task, uint32_t, width);
    share common = {.items = shared};
    size_t owned = 0;
    for (uint32_t i = 0; i < width; i++) {
        const gk_loaded_column *column = &loaded->columns.at[i];
        if (column->symbol) owners[own[owned++] = i] = gk_number_of(task, &across, column->symbol);
        if (!column->symbol && column->header != loaded->symbol_header) shared[common.count++] = i;
    }
    const bool by_rows = !owned;
    if (by_rows && is_one_series(reader, loaded)) {
        take_whole(reader, loaded);
        return;
    }

    const gk_name_set *symbols = by_rows ? &loaded->symbols : &across;
    const uint32_t *keys = by_rows ? loaded->owners : owners;
    const size_t count = by_rows ? reader->table->rows : owned, before = reader->count;
    const uint32_t *sorted =
        gk_sort_by_key(task, by_rows ? NULL : own, (uint32_t)count, keys, (uint32_t)symbols->names.count, 0);
    gk_oddity empty = {0};
    loaded->borrowed = false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && keys[sorted[end]] == keys[sorted[first]]) end++;
        share part = {symbols->names.at[keys[sorted[first]]], sorted + first, end - first};
        if (!*part.symbol)
            gk_read_fail(reader, loaded->lines[*part.items] & ~GK_KEEP_BAR, "the row has no symbol");
        if (reader->wanted.names.count && !gk_is_wanted(reader, part.symbol)) continue;
        if (!take_share(reader, loaded, part, common, by_rows) && !empty.count++) empty.text = part.symbol;
    }
    if (empty.count && reader->count == before) refuse_no_bars(reader);
    if (empty.count)
        gk_read_warn(reader, 0, "%zu symbol%s no prices and %s left out, first %s", empty.count,
                     empty.count == 1 ? " has" : "s have", empty.count == 1 ? "is" : "are",
                     gk_quote(reader, empty.text));
    if (reader->count > before) warn_of_bars(reader, loaded, reader->found[before]);
}
