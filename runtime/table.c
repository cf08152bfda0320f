/* Tables: named columns of equal length. */
#include "table.h"

#include "gpu.h"
#include "read/times.h"

#include <stdlib.h>
#include <string.h>

void gk_table_start(gk_task *task, gk_context *ctx, const char *name, size_t rows, gk_table **out)
{
    gk_table *table = *out = calloc(1, sizeof *table);
    if (!table) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    table->users = 1;
    table->ctx = gk_context_keep(ctx);
    table->id = ++ctx->tables_made;
    table->rows = rows;
    table->name = gk_copy_in(task, &table->arena, name, strlen(name) + 1, 1);
}

void gk_table_append(gk_task *task, gk_table *table, const char *name, gk_dtype dtype, const void *values)
{
    size_t width = table->width;
    if (width == GK_MAX_COLUMNS)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: more than %d columns", table->name, GK_MAX_COLUMNS);
    if ((width & (width - 1)) == 0) { /* the room doubles at each power of two */
        gk_column *wider = gk_alloc_in(task, &table->arena, 2 * width + 1, sizeof *wider);
        if (width) memcpy(wider, table->columns, width * sizeof *wider);
        table->columns = wider;
    }
    table->columns[width] =
        (gk_column){gk_copy_in(task, &table->arena, name, strlen(name) + 1, 1), dtype, values};
    table->width++;
    gk_gpu_forget(table->ctx->gpu, table->id); /* its calendar there is numbered after its columns */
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
    int at[6], second = (int)((local % GK_DAY + GK_DAY) / GK_SECOND % 60);
    gk_civil(local, at);
    const char *date = gk_format(task, "%d-%02d-%02d", at[0], at[1], at[2]);
    return local % GK_DAY ? gk_format(task, "%s %02d:%02d:%02d", date, at[4], at[5], second) : date;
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

typedef struct {
    gk_context *ctx;
    gk_table *table;
    gk_column column;
    size_t rows;
} table_call;

static void make(gk_task *task, void *arg)
{
    table_call *call = arg;
    gk_table_start(task, call->ctx, call->column.name, call->rows, &call->table);
}

gk_status gk_table_new(gk_context *ctx, const char *name, size_t rows, gk_table **out)
{
    table_call call = {.ctx = ctx, .column.name = name, .rows = rows};
    gk_status status = gk_guard(ctx, make, &call);
    if (status) gk_table_free(call.table);
    *out = status ? NULL : call.table;
    return status;
}

static void add(gk_task *task, void *arg)
{
    table_call *call = arg;
    gk_column column = call->column;
    if (column.dtype != GK_F32 && column.dtype != GK_F64)
        gk_fail(task, GK_FAULT_USAGE, "column '%s' must be GK_F32 or GK_F64", column.name);
    if (!column.values && call->table->rows)
        gk_fail(task, GK_FAULT_USAGE, "column '%s' is NULL", column.name);
    gk_table_append_header(task, call->table, column.name, column.dtype, column.values);
}

gk_status gk_table_add(gk_table *table, const char *name, gk_dtype dtype, const void *values)
{
    return gk_guard(table->ctx, add, &(table_call){.table = table, .column = {name, dtype, values}});
}

static void add_device(gk_task *task, void *arg)
{
    gk_table *table = ((table_call *)arg)->table;
    bool *marks = table->on_device;
    if (!marks) marks = gk_alloc_in(task, &table->arena, GK_MAX_COLUMNS, sizeof *marks);
    add(task, arg);
    marks[table->width - 1] = true;
    table->on_device = marks;
}

gk_status gk_table_add_device(gk_table *table, const char *name, gk_dtype dtype, const void *values)
{
    return gk_guard(table->ctx, add_device, &(table_call){.table = table, .column = {name, dtype, values}});
}

typedef struct {
    gk_table *table;
    const int64_t *times;
    const int32_t *offsets;
    bool dates;
    const char *zone;
} time_call;

static void set_times(gk_task *task, void *arg)
{
    const time_call *call = arg;
    gk_table *table = call->table;
    for (size_t row = 0; call->times && row < table->rows; row++) {
        if (row && call->times[row] <= call->times[row - 1])
            gk_fail(task, GK_FAULT_INPUT, "%s: error: bar %zu is not later than the one before it",
                    table->name, row);
        if (call->dates && call->times[row] % GK_DAY)
            gk_fail(task, GK_FAULT_INPUT, "%s: error: the date of bar %zu is not a midnight", table->name,
                    row);
    }
    table->times = call->times;
    table->offsets = call->offsets;
    table->dates = call->dates;
    gk_gpu_forget(table->ctx->gpu, table->id); /* its calendar there is out of date */
    gk_apply_zone(task, table);
}

gk_status gk_table_set_times(gk_table *table, const int64_t *times, const int32_t *offsets)
{
    return gk_guard(table->ctx, set_times, &(time_call){.table = table, .times = times, .offsets = offsets});
}

gk_status gk_table_set_dates(gk_table *table, const int64_t *dates)
{
    return gk_guard(table->ctx, set_times, &(time_call){.table = table, .times = dates, .dates = true});
}

int gk_table_has_dates(const gk_table *table)
{
    return table->dates;
}

static void set_zone(gk_task *task, void *arg)
{
    const time_call *call = arg;
    call->table->zone = gk_load_zone(task, &call->table->arena, call->zone);
    gk_gpu_forget(call->table->ctx->gpu, call->table->id);
    gk_apply_zone(task, call->table);
}

gk_status gk_table_set_zone(gk_table *table, const char *zone)
{
    return gk_guard(table->ctx, set_zone, &(time_call){.table = table, .zone = zone});
}

const char *gk_table_name(const gk_table *table)
{
    return table->name;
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

gk_table *gk_table_keep(gk_table *table)
{
    table->users++;
    return table;
}

void gk_table_free(gk_table *table)
{
    if (!table || --table->users) return;
    gk_gpu_forget(table->ctx->gpu, table->id);
    for (gk_block *block = table->blocks; block; block = block->next) free(block->at);
    gk_arena_free(&table->arena);
    gk_context_free(table->ctx);
    free(table);
}
