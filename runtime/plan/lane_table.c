/* Takes the parameters' values from the table of --lanes. */
#include "runtime/plan/grid.h"

static gk_values column_values(gk_task *task, gk_column column, size_t rows)
{
    double *list = GK_NEW(task, double, rows);
    for (size_t row = 0; row < rows; row++) list[row] = gk_column_at(column, row);
    return (gk_values){.count = rows, .list = list};
}

/* The index of the name that is the column's, or else of one that gk_table_add would spell the same. */
static int index_of(gk_task *task, const gk_names *names, const char *column)
{
    int index = gk_name_index(names, column);
    for (size_t i = 0; index < 0 && i < names->count; i++)
        if (!strcmp(gk_spell(task, names->at[i]), gk_spell(task, column))) index = (int)i;
    return index;
}

/* A file of results can serve as lanes, so the columns of results are passed over. If it has every parameter,
 * it may come from a program with other results, and so may have any other column too. */
void gk_read_lane_table(gk_task *task, const gk_job *job, gk_values *values)
{
    const gk_table *table = job->lanes;
    const gk_names *params = &job->params, *results = &job->program->names[GK_RESULTS];
    if (!table->rows)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: there are no rows, so there are no lanes", table->name);
    bool given[GK_MAX_PARAMS] = {0}, has_results = false;
    size_t count = 0;
    const char *stranger = NULL;
    for (const gk_column *column = table->columns; column < table->columns + table->width; column++) {
        int index = index_of(task, params, column->name);
        if (index >= 0 && (!given[index] || !strcmp(column->name, params->at[index]))) {
            values[index] = column_values(task, *column, table->rows);
            count += !given[index];
            given[index] = true;
        } else if (index_of(task, results, column->name) >= 0 ||
                   index_of(task, &job->program->names[GK_MORE_RESULTS], column->name) >= 0) {
            has_results = true;
        } else if (!stranger &&
                   !gk_listed("symbol place segment* unnamed_* ", gk_spell(task, column->name))) {
            stranger = column->name;
        }
    }
    if (stranger && !(has_results && count == params->count))
        gk_fail(task, GK_FAULT_INPUT, "%s:1: error: the program has no parameter '%.100s'%s", table->name,
                stranger, gk_name_hint(task, params, stranger));
    for (size_t i = 0; i < params->count; i++)
        if (!given[i] && (values[i].count > 1 || !count))
            gk_fail(task, GK_FAULT_INPUT,
                    "%s:1: error: there is no column of numbers for the parameter '%s'; add one, or give it "
                    "one value with -p",
                    table->name, params->at[i]);
}
