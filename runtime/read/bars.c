/* What holds for the bars of any file: they have prices, run oldest first, and have a high above the low. */
#include "reader.h"

#include <math.h>
#include <string.h>

bool gk_names_time(const char *name)
{
    return gk_listed("date time datetime date_time timestamp time_stamp unix epoch ", name);
}

bool gk_hints_time(const char *name)
{
    return gk_listed("t ts dt day ", name) || strstr(name, "time") || strstr(name, "date") ||
           strstr(name, "unix") || strstr(name, "epoch");
}

/* An array with an item for each bar. */
typedef struct {
    char *at;
    size_t size;
} strip;

static strip *strips_of(gk_reader *reader, size_t *count)
{
    const gk_table *table = reader->table;
    strip *strips = GK_NEW(reader->task, strip, table->width + 3); /* with room for the lines */
    for (*count = 0; *count < table->width; ++*count) {
        gk_column column = table->columns[*count];
        strips[*count] = (strip){(char *)column.values, column.dtype == GK_F32 ? 4 : 8};
    }
    if (table->times) strips[(*count)++] = (strip){(char *)table->times, sizeof *table->times};
    if (table->offsets) strips[(*count)++] = (strip){(char *)table->offsets, sizeof *table->offsets};
    return strips;
}

static void keep_going(gk_reader *reader, size_t row)
{
    if (row % (1 << 20) == 0) gk_report_progress(reader->task, reader->ctx, 1);
}

void gk_drop_empty_bars(gk_reader *reader, uint32_t *lines)
{
    gk_table *table = reader->table;
    gk_column *prices = GK_NEW(reader->task, gk_column, GK_ROLES);
    size_t price_count = 0, count, kept = 0;
    for (gk_role role = GK_OPEN; role <= GK_CLOSE; role++) {
        int found = gk_table_find(table, gk_role_names[role]);
        if (found >= 0) prices[price_count++] = table->columns[found];
    }
    if (!price_count) {
        prices = table->columns;
        price_count = table->width;
    }
    strip *strips = strips_of(reader, &count);
    strips[count++] = (strip){(char *)lines, sizeof *lines};
    for (size_t row = 0; row < table->rows; row++) {
        keep_going(reader, row);
        size_t missing = 0;
        while (missing < price_count && isnan(gk_column_at(prices[missing], row))) missing++;
        if (missing == price_count && !(lines[row] & GK_KEEP_BAR)) continue;
        lines[row] &= ~GK_KEEP_BAR;
        for (strip *s = strips; kept != row && s < strips + count; s++)
            memcpy(s->at + kept * s->size, s->at + row * s->size, s->size);
        kept++;
    }
    table->rows = kept;
}

static void reverse(gk_reader *reader)
{
    size_t count, rows = reader->table->rows;
    strip *strips = strips_of(reader, &count);
    for (strip *s = strips; s < strips + count; s++)
        for (size_t row = 0; row < rows / 2; row++) {
            keep_going(reader, row);
            char *low = s->at + row * s->size, *high = s->at + (rows - 1 - row) * s->size;
            for (size_t i = 0; i < s->size; i += 4) {
                char spare[4];
                memcpy(spare, low + i, 4);
                memcpy(low + i, high + i, 4);
                memcpy(high + i, spare, 4);
            }
        }
}

/* Returns whether the file is newest first, as most of its steps say. */
static bool check_order(gk_reader *reader, const uint32_t *lines)
{
    const int64_t *times = reader->table->times;
    size_t rows = reader->table->rows, rises = 0, falls = 0;
    for (size_t row = 1; row < rows; row++) {
        rises += times[row] > times[row - 1];
        falls += times[row] < times[row - 1];
    }
    bool backwards = falls > rises;
    if (GK_MAX(rises, falls) == rows - 1) return backwards;

    size_t row = 1;
    while (backwards ? times[row] < times[row - 1] : times[row] > times[row - 1]) row++;
    size_t line = lines ? lines[row] : 0;
    const char *before = lines ? gk_format(reader->task, "line %u", lines[row - 1])
                               : gk_format(reader->task, "bar %zu", row - 1);
    if (times[row] == times[row - 1])
        gk_read_fail(reader, line,
                     "two rows have the same time: %s is also on %s; a file holds one row for each bar",
                     gk_spell_time(reader->task, reader->table, row), before);
    gk_read_fail(reader, line, "rows are out of order: %s follows %s on %s, in a file that runs %s first",
                 gk_spell_time(reader->task, reader->table, row),
                 gk_spell_time(reader->task, reader->table, row - 1), before,
                 backwards ? "newest" : "oldest");
}

static void check_range(gk_reader *reader, const uint32_t *lines)
{
    const gk_table *table = reader->table;
    int high = gk_table_find(table, "high"), low = gk_table_find(table, "low");
    if (high < 0 || low < 0) return;
    gk_column highs = table->columns[high], lows = table->columns[low];
    size_t count = 0, first = 0;
    for (size_t row = 0; row < table->rows; row++)
        if (gk_column_at(highs, row) < gk_column_at(lows, row) && !count++) first = row;
    if (count)
        gk_read_warn(reader, lines ? lines[first] : 0, "the high is below the low on %zu bar%s, first %s",
                     count, count == 1 ? "" : "s",
                     lines ? "here" : gk_format(reader->task, "on bar %zu", first));
}

void gk_finish_bars(gk_reader *reader, const uint32_t *lines)
{
    gk_table *table = reader->table;
    if (!table->rows) gk_read_fail(reader, 0, "the file has no bars: no row has a price");
    bool backwards = table->times && check_order(reader, lines);
    gk_table_name_roles(table);
    const char *open = table->former[GK_OPEN], *close = table->former[GK_CLOSE];
    if (open && close && strstr(close, "adj") && !strstr(open, "adj"))
        gk_read_warn(reader, 0, "'%s' serves as close, though '%s' may not be adjusted", close, open);
    check_range(reader, lines);
    if (backwards) reverse(reader);
    gk_apply_zone(reader->task, table);
}
