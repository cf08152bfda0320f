/* Ndarrays: tables whose columns have a shape. The bars run along one axis, and each position on the other
 * axes is a series. */
#include "runtime/data/table.h"

#include <string.h>

/* Generated code finds a value with 32-bit offsets. */
#define MOST_VALUES 2147483647.0
#define WIDEST_PITCH 268435455.0

void gk_shape_table(gk_task *task, gk_table *table, const size_t *shape, size_t rank, size_t axis)
{
    if (!rank || rank > GK_MAX_RANK)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: an array has 1 to %d axes, not %zu", table->name,
                GK_MAX_RANK, rank);
    if (axis >= rank)
        gk_fail(task, GK_FAULT_USAGE, "%s has %zu ax%cs, so --axis takes 0 to %zu; got %zu", table->name,
                rank, rank == 1 ? 'i' : 'e', rank - 1, axis);
    if (shape[axis] != table->rows || table->width)
        gk_fail(task, GK_FAULT_USAGE,
                "%s: a shape comes before the columns, and has the table's rows along its axis", table->name);
    double values = 1, pitch = 1;
    for (size_t i = 0; i < rank; i++) {
        values *= (double)shape[i];
        if (i > axis) pitch *= (double)shape[i];
    }
    if (values < 1 || values > MOST_VALUES || pitch > WIDEST_PITCH)
        gk_fail(task, GK_FAULT_INPUT,
                "%s: error: the array has %.0f values, %.0f of them on the later axes; gk takes 1 to %.0f, "
                "and %.0f there",
                table->name, values, pitch, MOST_VALUES, WIDEST_PITCH);
    memcpy(table->shape, shape, rank * sizeof *shape);
    table->rank = rank;
    table->axis = axis;
}

gk_status gk_table_set_shape(gk_table *table, const size_t *shape, size_t rank, size_t axis)
{
    gk_api_call call;
    if (GK_ENTER(&call, table->ctx)) gk_shape_table(&call.task, table, shape, rank, axis);
    return gk_leave(&call);
}

size_t gk_table_shape(const gk_table *table, size_t *shape, size_t *axis)
{
    memcpy(shape, table->shape, table->rank * sizeof *shape);
    *axis = table->axis;
    return table->rank;
}

size_t gk_table_pitch(const gk_table *table)
{
    size_t pitch = 1;
    for (size_t i = table->axis + 1; i < table->rank; i++) pitch *= table->shape[i];
    return pitch;
}

size_t gk_table_positions(const gk_table *table)
{
    size_t positions = gk_table_pitch(table);
    for (size_t i = 0; i < table->axis; i++) positions *= table->shape[i];
    return positions;
}
