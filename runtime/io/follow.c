/* For gk_table_follow: hands each row to the caller as soon as it is loaded, as a table of one bar. */
#include "runtime/io/bars.h"

void gk_refuse_unnamed_symbols(gk_reader *reader, size_t line)
{
    gk_read_fail(reader, line,
                 "--follow needs to know the symbols, and there are several: name them with --symbols");
}

void gk_start_following(gk_reader *reader, gk_loaded *loaded)
{
    const char *symbol = NULL; /* of a wide panel, the one whose columns the table has */
    gk_name_wide_columns(reader, loaded);
    GK_EACH_IN (const gk_loaded_column, c, loaded->columns) {
        const bool is_another = c->symbol && symbol && strcmp(c->symbol, symbol) != 0;
        if (is_another && !reader->wanted.names.count) gk_refuse_unnamed_symbols(reader, 0);
        if (is_another || (c->symbol && reader->wanted.names.count && !gk_is_wanted(reader, c->symbol)))
            continue;
        symbol = c->symbol ? c->symbol : symbol;
        gk_table_append_header(reader->task, reader->table, c->header, GK_F64, c->data.values);
    }
    gk_table_name_roles(reader->table);
    reader->table->ticks = loaded->ticks && !gk_has_ranges(reader->table);
}

static void call_follower(gk_reader *reader)
{
    if (reader->follower(reader->user, reader->table)) gk_fail(reader->task, GK_FAULT_CANCEL, "cancelled");
}

/* For a follower of several symbols. A long panel's row is one bar, and a wide one's has a bar of each. */
static void hand_over_symbols(gk_reader *reader, const gk_loaded *loaded)
{
    gk_table *table = reader->table;
    const bool is_long = loaded->owners;
    bool has_symbols = false;
    GK_EACH_IN (const gk_loaded_column, c, loaded->columns) has_symbols |= c->symbol != NULL;
    for (size_t i = 0; i < reader->wanted.names.count; i++) {
        if (is_long && i != loaded->followed) continue;
        size_t found = 0;
        table->symbol = reader->wanted.names.at[i];
        GK_EACH_IN (const gk_loaded_column, c, loaded->columns) {
            found += !c->symbol;
            for (size_t k = 0; c->symbol && !strcmp(c->symbol, table->symbol) && k < table->width; k++)
                if (!strcmp(table->labels[k], c->header)) table->columns[k].values = c->data.values, found++;
        }
        if (found < table->width || (!is_long && !has_symbols))
            gk_fail(reader->task, GK_FAULT_INPUT,
                    "--symbols names %s, and the data lacks that symbol or one of its columns",
                    gk_quote(reader, table->symbol));
        call_follower(reader);
    }
}

/* The bar before is kept as the table's row 1, to compare with. */
void gk_hand_over_row(gk_reader *reader, gk_loaded *loaded)
{
    gk_table *table = reader->table;
    const uint32_t line = *loaded->lines;
    gk_apply_zone(reader->task, table);
    bool repeat =
        loaded->given && table->times && !(table->ticks && !table->dates) && gk_is_repeat(table, 0, 1);
    if (repeat && !loaded->repeats.count++) gk_read_warn(reader, line, "a repeated row is dropped");
    if (reader->wanted.names.count > 1) {
        hand_over_symbols(reader, loaded);
        return;
    }
    if (repeat || (!(line & GK_KEEP_BAR) && gk_is_empty_bar(table, 0))) return;
    loaded->given = true;
    for (gk_column *c = table->columns; c < table->columns + table->width; c++)
        gk_column_set(*c, 1, gk_column_at(*c, 0));
    if (table->times) ((int64_t *)table->times)[1] = table->times[0];
    call_follower(reader);
}
