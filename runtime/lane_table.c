/* Takes the parameters' values from the table of --lanes. */
#include "lanes.h"

#include <string.h>
#include <strings.h>

static gk_values column_values(gk_task *task, gk_column column, size_t rows)
{
    double *list = GK_NEW(task, double, rows);
    for (size_t row = 0; row < rows; row++) list[row] = gk_column_at(column, row);
    return (gk_values){.count = rows, .list = list};
}

/* A file of results will do: its other columns are passed over. */
void gk_read_lane_table(gk_task *task, const gk_job *job, gk_values *values)
{
    const gk_table *table = job->lanes;
    const gk_names *params = &job->program->names[GK_PARAMS];
    uint64_t given = 0;
    if (!table->rows)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: there are no rows, so there are no lanes", table->name);
    for (const gk_column *column = table->columns; column < table->columns + table->width; column++) {
        int index = gk_name_index(params, column->name);
        for (size_t i = 0; index < 0 && i < params->count; i++)
            if (!strcasecmp(params->at[i], column->name)) index = (int)i;
        if (index < 0 && gk_name_index(&job->program->names[GK_RESULTS], column->name) < 0 &&
            strcmp(column->name, "symbol") != 0)
            gk_fail(task, GK_FAULT_INPUT, "%s:1: error: the program has no parameter '%.100s'%s", table->name,
                    column->name, gk_name_hint(task, params, column->name));
        if (index < 0) continue;
        values[index] = column_values(task, *column, table->rows);
        given |= UINT64_C(1) << index;
    }
    for (size_t i = 0; i < params->count; i++)
        if (!(given >> i & 1) && (values[i].count > 1 || !given))
            gk_fail(task, GK_FAULT_INPUT,
                    "%s:1: error: there is no column of numbers for the parameter '%s'; add one, or give it "
                    "one value with -p",
                    table->name, params->at[i]);
}
