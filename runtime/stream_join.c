/* A stream's second symbols, whose bars wait here until the stream's own reach them. */
#include "stream.h"

#include <math.h>
#include <string.h>

static gk_second *second_of(const gk_stream *stream, const char *column)
{
    for (size_t i = 0; i < stream->seconds.count; i++)
        if (gk_column_of(column, stream->seconds.at[i].bars->name)) return &stream->seconds.at[i];
    return NULL;
}

static gk_second *add_second(gk_task *task, gk_stream *stream, const char *name)
{
    gk_second *second = &GK_PUSH(task, stream->seconds);
    gk_table_start(task, stream->engine.ctx, name, 0, &second->bars);
    second->times = gk_table_block(task, second->bars);
    second->offsets = gk_table_block(task, second->bars);
    second->values = gk_table_block(task, second->bars);
    return second;
}

void gk_add_seconds(gk_task *task, gk_stream *stream, gk_table *layout)
{
    const gk_names *names = &stream->program->names[GK_COLUMNS];
    gk_column *columns = GK_NEW(task, gk_column, layout->width + names->count);
    for (size_t i = 0; i < layout->width; i++) columns[i] = layout->columns[i];
    layout->columns = columns;
    stream->own_columns = layout->width;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i], *dot = strchr(name, '.');
        if (!dot || gk_table_find(layout, name) >= 0) continue;
        gk_second *second = second_of(stream, name);
        if (!second) second = add_second(task, stream, gk_format(task, "%.*s", (int)(dot - name), name));
        GK_PUSH(task, stream->joined) =
            (gk_joined){(size_t)(second - stream->seconds.at), second->bars->width};
        gk_table_append(task, second->bars, dot + 1, GK_F64, NULL);
        columns[layout->width++] = (gk_column){name, GK_F64, NULL};
    }
}

void gk_check_seconds(gk_task *task, const gk_stream *stream)
{
    for (size_t i = 0; i < stream->seconds.count; i++) {
        const gk_table *bars = stream->seconds.at[i].bars;
        if (!stream->seconds.at[i].given)
            gk_fail(task, GK_FAULT_INPUT, "%s: error: '%s.%s' needs a second symbol: --with %s=FILE",
                    stream->program->unit->source.name, bars->name, bars->columns->name, bars->name);
    }
}

double gk_joined_value(const gk_stream *stream, size_t column, size_t row)
{
    gk_joined joined = stream->joined.at[column - stream->own_columns];
    const gk_second *second = &stream->seconds.at[joined.second];
    const double *values = second->values->at;
    return second->closed[row] ? values[(second->closed[row] - 1) * second->bars->width + joined.column]
                               : NAN;
}

/* Drops the bars before the last that has closed, and makes room for `more`. */
static void make_room(gk_task *task, gk_second *second, size_t more)
{
    gk_table *bars = second->bars;
    gk_block *blocks[] = {second->times, second->offsets, second->values};
    const size_t sizes[] = {sizeof *bars->times, sizeof *bars->offsets, bars->width * sizeof(double)};
    size_t spent = GK_MAX(second->cursor.closed, 1) - 1;
    bars->rows -= spent;
    second->cursor.opened -= spent;
    second->cursor.closed -= spent;
    for (size_t i = 0; spent && i < GK_COUNT(blocks); i++)
        memmove(blocks[i]->at, (char *)blocks[i]->at + spent * sizes[i], bars->rows * sizes[i]);
    bars->times = gk_block_resize(task, second->times, bars->rows + more, sizes[0]);
    bars->offsets = gk_block_resize(task, second->offsets, bars->rows + more, sizes[1]);
    gk_block_resize(task, second->values, bars->rows + more, sizes[2]);
}

typedef struct {
    gk_stream *stream;
    const char *name;
    const gk_table *table;
} giving;

static void give(gk_task *task, void *arg)
{
    const giving *g = arg;
    const gk_table *table = g->table;
    gk_check_second(task, g->name, table);
    gk_second *second = second_of(g->stream, gk_format(task, "%s.", g->name));
    if (!second) return;
    gk_table *bars = second->bars;
    gk_column *columns = GK_NEW(task, gk_column, bars->width);
    for (size_t i = 0; i < bars->width; i++) {
        columns[i] = gk_table_column(table, (size_t)gk_table_find(table, bars->columns[i].name));
        if (!columns[i].name)
            gk_fail(task, GK_FAULT_INPUT, "%s: error: the stream reads '%s.%s', and there is no such column",
                    table->name, bars->name, bars->columns[i].name);
    }
    size_t first = table->rows;
    while (first && (!bars->rows || table->times[first - 1] > bars->times[bars->rows - 1])) first--;
    make_room(task, second, table->rows - first);
    if (!bars->rows) bars->dates = table->dates;
    for (size_t row = first; row < table->rows; row++, bars->rows++) {
        ((int64_t *)second->times->at)[bars->rows] = table->times[row];
        ((int32_t *)second->offsets->at)[bars->rows] = gk_table_offset(table, row);
        for (size_t i = 0; i < bars->width; i++)
            ((double *)second->values->at)[bars->rows * bars->width + i] = gk_column_at(columns[i], row);
    }
    second->given = true;
}

gk_status gk_stream_join(gk_stream *stream, const char *name, const gk_table *second)
{
    return gk_guard(stream->program->ctx, give, &(giving){stream, name, second});
}
