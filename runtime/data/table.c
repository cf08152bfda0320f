/* Tables: named columns of equal length. */
#include "runtime/data/table.h"

#include "runtime/data/times.h"

#include <stdlib.h>
#include <string.h>

void gk_table_start(gk_task *task, gk_context *ctx, const char *name, size_t rows, gk_table **out)
{
    gk_table *table = *out = gk_new_handle(task, sizeof *table);
    table->users = 1;
    table->ctx = gk_context_keep(ctx);
    table->id = ++ctx->tables_made;
    table->rows = rows;
    table->name = gk_copy_text(task, &table->arena, name);
}

void gk_table_append(gk_task *task, gk_table *table, const char *name, gk_dtype dtype, const void *values)
{
    size_t width = table->width;
    if (width == GK_MAX_COLUMNS)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: more than %d columns", table->name, GK_MAX_COLUMNS);
    if ((width & (width - 1)) == 0) { /* the room doubles at each power of two */
        gk_column *wider = gk_alloc_in(task, &table->arena, 2 * width + 1, sizeof *wider);
        const char **labels = gk_alloc_in(task, &table->arena, 2 * width + 1, sizeof *labels);
        if (width) memcpy(wider, table->columns, width * sizeof *wider);
        if (width) memcpy(labels, table->labels, width * sizeof *labels);
        table->columns = wider;
        table->labels = labels;
    }
    table->columns[width] = (gk_column){gk_copy_text(task, &table->arena, name), dtype, values};
    table->labels[width] = table->columns[width].name;
    table->width++;
    gk_forget_table(table->ctx, table->id); /* a GPU numbers its calendar series after the columns */
}

gk_block *gk_table_block(gk_task *task, gk_table *table)
{
    gk_block *block = gk_alloc_in(task, &table->arena, 1, sizeof *block);
    block->next = table->blocks;
    return table->blocks = block;
}

void *gk_block_resize(gk_task *task, gk_block *block, size_t count, size_t size)
{
    if (!count) {
        free(block->at);
        return block->at = NULL;
    }
    void *moved = count > SIZE_MAX / 2 / size ? NULL : realloc(block->at, count * size);
    if (!moved) gk_fail(task, GK_FAULT_MACHINE, "out of memory: a column of %zu rows was needed", count);
    return block->at = moved;
}

int64_t gk_table_local_time(const gk_table *table, size_t row)
{
    return table->times[row] + gk_table_offset(table, row) * GK_SECOND;
}

const char *gk_spell_time(gk_task *task, const gk_table *table, size_t row)
{
    int64_t local = gk_table_local_time(table, row);
    int at[6], second = (int)(gk_time_of_day(local) / GK_SECOND % 60);
    gk_civil(local, at);
    const char *date = gk_format(task, "%d-%02d-%02d", at[0], at[1], at[2]);
    return local % GK_DAY ? gk_format(task, "%s %02d:%02d:%02d", date, at[4], at[5], second) : date;
}

const char *gk_spell_span(gk_task *task, const gk_table *table)
{
    if (!table->rows) return "no bars";
    return gk_format(task, "%s to %s", gk_spell_time(task, table, 0),
                     gk_spell_time(task, table, table->rows - 1));
}

static bool is_all_midnights(const gk_table *table)
{
    size_t row = 0;
    while (row < table->rows && table->times[row] % GK_DAY == 0) row++;
    return !table->offsets && row == table->rows;
}

void gk_apply_zone(gk_task *task, gk_table *table)
{
    if (!table->zone || table->dates || !table->rows) return;
    if (!table->times)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: --tz needs the bars' times, and there are none",
                table->name);
    if (!table->zoned) table->zoned = gk_table_block(task, table);
    bool midnights = table->rows > 1 && is_all_midnights(table);
    int32_t *offsets = gk_block_resize(task, table->zoned, table->rows, sizeof *offsets);
    for (size_t row = 0; row < table->rows; row++)
        offsets[row] = gk_zone_offset(table->zone, table->times[row]);
    table->offsets = offsets;
    if (midnights && offsets[0] < 0)
        gk_notify(table->ctx,
                  "%s: warning: every bar is at midnight UTC, which in %s is on the day before; if these are "
                  "dates, write them without a time of day",
                  table->name, table->zone->name);
}

gk_status gk_table_new(gk_context *ctx, const char *name, size_t rows, gk_table **out)
{
    gk_api_call call;
    *out = NULL;
    if (GK_ENTER(&call, ctx)) gk_table_start(&call.task, ctx, name, rows, out);
    return gk_finish_table(&call, out);
}

gk_status gk_finish_table(gk_api_call *call, gk_table **table)
{
    gk_status status = gk_leave(call);
    if (!status) return GK_OK;
    gk_table_free(*table);
    *table = NULL;
    return status;
}

static gk_status add(gk_table *table, const char *name, gk_dtype dtype, const void *values, bool on_device)
{
    gk_api_call call;
    if (GK_ENTER(&call, table->ctx)) {
        gk_task *task = &call.task;
        if (dtype != GK_F32 && dtype != GK_F64)
            gk_fail(task, GK_FAULT_USAGE, "column '%s' must be GK_F32 or GK_F64", name);
        if (!values && table->rows) gk_fail(task, GK_FAULT_USAGE, "column '%s' is NULL", name);
        bool *marks = table->on_device;
        if (on_device && !marks) marks = gk_alloc_in(task, &table->arena, GK_MAX_COLUMNS, sizeof *marks);
        gk_table_append_header(task, table, name, dtype, values);
        if (on_device) marks[table->width - 1] = true;
        table->on_device = marks;
    }
    return gk_leave(&call);
}

gk_status gk_table_add(gk_table *table, const char *name, gk_dtype dtype, const void *values)
{
    return add(table, name, dtype, values, false);
}

gk_status gk_table_add_device(gk_table *table, const char *name, gk_dtype dtype, const void *values)
{
    return add(table, name, dtype, values, true);
}

static gk_status set_times(gk_table *table, const int64_t *times, const int32_t *offsets, bool dates,
                           bool ticks)
{
    gk_api_call call;
    if (GK_ENTER(&call, table->ctx)) {
        for (size_t row = 0; times && row < table->rows; row++) {
            if (row && (times[row] < times[row - 1] || (times[row] == times[row - 1] && !ticks)))
                gk_fail(&call.task, GK_FAULT_INPUT, "%s: error: bar %zu is not later than the one before it",
                        table->name, row);
            if (dates && times[row] % GK_DAY)
                gk_fail(&call.task, GK_FAULT_INPUT, "%s: error: the date of bar %zu is not a midnight",
                        table->name, row);
        }
        table->times = times;
        table->offsets = offsets;
        table->dates = dates;
        table->ticks = ticks;
        gk_forget_table(table->ctx, table->id);
        gk_apply_zone(&call.task, table);
    }
    return gk_leave(&call);
}

gk_status gk_table_set_times(gk_table *table, const int64_t *times, const int32_t *offsets)
{
    return set_times(table, times, offsets, false, false);
}

gk_status gk_table_set_ticks(gk_table *table, const int64_t *times, const int32_t *offsets)
{
    return set_times(table, times, offsets, false, true);
}

gk_status gk_table_set_dates(gk_table *table, const int64_t *dates)
{
    return set_times(table, dates, NULL, true, false);
}

gk_status gk_table_set_zone(gk_table *table, const char *zone)
{
    gk_api_call call;
    if (GK_ENTER(&call, table->ctx)) {
        table->zone = gk_load_zone(&call.task, &table->arena, zone);
        gk_forget_table(table->ctx, table->id);
        gk_apply_zone(&call.task, table);
    }
    return gk_leave(&call);
}

int gk_table_has_dates(const gk_table *table)
{
    return table->dates;
}

const char *gk_table_name(const gk_table *table)
{
    return table->name;
}

const char *gk_table_symbol(const gk_table *table)
{
    return table->symbol ? table->symbol : table->name;
}

int gk_table_has_ticks(const gk_table *table)
{
    return table->ticks;
}

const char *gk_table_label(const gk_table *table, size_t index)
{
    return index < table->width ? table->labels[index] : NULL;
}

const uint32_t *gk_table_origins(const gk_table *table)
{
    return table->origins;
}

size_t gk_table_rows(const gk_table *table)
{
    return table->rows;
}

size_t gk_table_width(const gk_table *table)
{
    return table->width;
}

gk_column gk_table_column(const gk_table *table, size_t index)
{
    return index < table->width ? table->columns[index] : (gk_column){0};
}

const int64_t *gk_table_times(const gk_table *table)
{
    return table->times;
}

const int32_t *gk_table_offsets(const gk_table *table)
{
    return table->offsets;
}

void gk_table_free(gk_table *table)
{
    if (!table || --table->users) return;
    gk_forget_table(table->ctx, table->id);
    for (gk_block *block = table->blocks; block; block = block->next) free(block->at);
    gk_arena_free(&table->arena);
    gk_context_free(table->ctx);
    free(table);
}
