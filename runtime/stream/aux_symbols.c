/* A stream's aux symbols, whose bars wait here until the stream's own reach them. */
#include "runtime/stream/stream.h"

#include "runtime/data/times.h"

static gk_aux_symbol *aux_symbol_of(const gk_stream *stream, const char *column)
{
    for (size_t i = 0; i < stream->aux.count; i++)
        if (gk_column_of(column, stream->aux.at[i].bars->name)) return &stream->aux.at[i];
    return NULL;
}

static gk_aux_symbol *add_aux_symbol(gk_task *task, gk_stream *stream, const char *name)
{
    gk_aux_symbol *symbol = &GK_PUSH(task, stream->aux);
    gk_table_start(task, stream->engine.ctx, name, 0, &symbol->bars);
    symbol->times = gk_table_block(task, symbol->bars);
    symbol->offsets = gk_table_block(task, symbol->bars);
    symbol->values = gk_table_block(task, symbol->bars);
    return symbol;
}

void gk_add_aux_symbols(gk_task *task, gk_stream *stream)
{
    const gk_names *names = &stream->program->names[GK_COLUMNS];
    gk_table *layout = &stream->layout;
    stream->own_columns = layout->width;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i], *dot = strchr(name, '.');
        if (!dot || gk_table_find(layout, name) >= 0) continue;
        gk_aux_symbol *symbol = aux_symbol_of(stream, name);
        if (!symbol) symbol = add_aux_symbol(task, stream, gk_format(task, "%.*s", (int)(dot - name), name));
        GK_PUSH(task, stream->joined) = (gk_joined){(size_t)(symbol - stream->aux.at), symbol->bars->width};
        gk_table_append(task, symbol->bars, dot + 1, GK_F64, NULL);
        layout->columns[layout->width++] = (gk_column){name, GK_F64, NULL};
    }
}

void gk_check_aux_symbols(gk_task *task, const gk_stream *stream)
{
    for (size_t i = 0; i < stream->aux.count; i++) {
        const gk_table *bars = stream->aux.at[i].bars;
        if (!stream->aux.at[i].given)
            gk_fail(task, GK_FAULT_INPUT, "%s: error: '%s.%s' needs a second symbol: --with %s=FILE",
                    stream->program->module->source.name, bars->name, bars->columns->name, bars->name);
    }
}

double gk_joined_value(const gk_stream *stream, size_t column, size_t row)
{
    gk_joined joined = stream->joined.at[column - stream->own_columns];
    const gk_aux_symbol *symbol = &stream->aux.at[joined.symbol];
    const double *values = symbol->values->at;
    return symbol->closed[row] ? values[(symbol->closed[row] - 1) * symbol->bars->width + joined.column]
                               : NAN;
}

/* Drops the bars before the last that has closed, and makes room for `more`. */
static void make_room(gk_task *task, gk_aux_symbol *symbol, size_t more)
{
    gk_table *bars = symbol->bars;
    gk_block *blocks[] = {symbol->times, symbol->offsets, symbol->values};
    const size_t sizes[] = {sizeof *bars->times, sizeof *bars->offsets, bars->width * sizeof(double)};
    size_t spent = GK_MAX(symbol->cursor.closed, 1) - 1;
    bars->rows -= spent;
    symbol->cursor.opened -= spent;
    symbol->cursor.closed -= spent;
    for (size_t i = 0; spent && i < GK_COUNT(blocks); i++)
        memmove(blocks[i]->at, (char *)blocks[i]->at + spent * sizes[i], bars->rows * sizes[i]);
    bars->times = gk_block_resize(task, symbol->times, bars->rows + more, sizes[0]);
    bars->offsets = gk_block_resize(task, symbol->offsets, bars->rows + more, sizes[1]);
    gk_block_resize(task, symbol->values, bars->rows + more, sizes[2]);
}

static void give(gk_task *task, gk_stream *stream, const char *name, const gk_table *table)
{
    gk_check_aux_symbol(task, name, table);
    gk_aux_symbol *symbol = aux_symbol_of(stream, gk_format(task, "%s.", name));
    if (!symbol) return;
    gk_table *bars = symbol->bars;
    gk_column *columns = GK_NEW(task, gk_column, bars->width);
    for (size_t i = 0; i < bars->width; i++) {
        columns[i] = gk_table_column(table, (size_t)gk_table_find(table, bars->columns[i].name));
        if (!columns[i].name)
            gk_fail(task, GK_FAULT_INPUT, "%s: error: the stream reads '%s.%s', and there is no such column",
                    table->name, bars->name, bars->columns[i].name);
    }
    size_t first = table->rows;
    const gk_adjustments all =
        stream->job.adjust > 0 ? gk_find_adjustments(task, table) : (gk_adjustments){0};
    /* As in a joined table, only an adjusted close gives a factor. */
    const bool adjusts = all.count && !all.at->aux && all.at->inputs[GK_ADJUSTED_CLOSE] >= 0;
    bool *is_price = GK_NEW(task, bool, bars->width);
    for (size_t i = 0; adjusts && i < bars->width; i++)
        for (gk_role role = 0; role <= GK_CLOSE; role++)
            is_price[i] |= all.at->prices[role] == gk_table_find(table, bars->columns[i].name);
    while (first && (!bars->rows || table->times[first - 1] > bars->times[bars->rows - 1])) first--;
    make_room(task, symbol, table->rows - first);
    if (!bars->rows) bars->dates = table->dates;
    for (size_t row = first; row < table->rows; row++, bars->rows++) {
        bars->dates &= table->times[row] % GK_DAY == 0; /* a first bar at midnight only looked like a date */
        ((int64_t *)symbol->times->at)[bars->rows] = table->times[row];
        ((int32_t *)symbol->offsets->at)[bars->rows] = gk_table_offset(table, row);
        for (size_t i = 0; i < bars->width; i++)
            ((double *)symbol->values->at)[bars->rows * bars->width + i] =
                gk_column_at(columns[i], row) * (is_price[i] ? gk_factor_at(all.at, table, row, NAN) : 1);
    }
    symbol->given = true;
}

gk_status gk_stream_join(gk_stream *stream, const char *name, const gk_table *second)
{
    gk_api_call call;
    if (GK_ENTER(&call, stream->program->ctx)) give(&call.task, stream, name, second);
    return gk_leave(&call);
}
