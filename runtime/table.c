/* Tables: named columns of equal length. */
#include "table.h"

#include "gpu.h"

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
    return table->times[row] + (table->offsets ? table->offsets[row] * INT64_C(1000000000) : 0);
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

static void check_order(gk_task *task, void *arg)
{
    table_call *call = arg;
    const int64_t *times = call->column.values;
    for (size_t row = 1; times && row < call->table->rows; row++)
        if (times[row] <= times[row - 1])
            gk_fail(task, GK_FAULT_INPUT, "%s: error: bar %zu is not later than the one before it",
                    call->table->name, row);
}

gk_status gk_table_set_times(gk_table *table, const int64_t *times, const int32_t *offsets)
{
    gk_status status =
        gk_guard(table->ctx, check_order, &(table_call){.table = table, .column.values = times});
    if (status) return status;
    table->times = times;
    table->offsets = offsets;
    gk_gpu_forget(table->ctx->gpu, table->id); /* its calendar there is out of date */
    return GK_OK;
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
