/* The lanes of a population. Each line has its own parameters, and so its own grid. The population's grid
 * lists them all as rows, with a column for each parameter that is swept, and one for the line. */
#include "runtime/plan/lanes.h"

#include "runtime/base/threads.h"

enum { MOST_ROWS = 1 << 26 };

const gk_module *gk_lower_line(gk_task *task, const gk_lanes *lanes, const gk_source *source,
                               bool without_books)
{
    const gk_module *module = (lanes->job->program->module->portfolio ? gk_lower_portfolio
                               : without_books                        ? gk_lower_without_books
                                               : gk_lower)(task, lanes->ctx->prelude, source);
    if (module->across && !gk_has_teams(lanes->job))
        gk_fail_at(task, &module->source, *module->across,
                   "this needs the symbols on one calendar, and the population's first program does not; add "
                   "--align union");
    const gk_span *fallible = gk_find_fallible(module);
    if (fallible) /* the lanes share one fault status, and no line may stop the others */
        gk_fail_at(task, &module->source, *fallible,
                   "a line of a population cannot have bins, or a loop with bounds from the data");
    for (size_t i = 0; i < module->params.count; i++)
        if (module->params.at[i].call) /* the lines share their columns by name, and a choice's is made up */
            gk_fail_at(task, &module->source, module->params.at[i].call->span,
                       "a line of a population cannot have choices; declare a 'param'");
    return module;
}

void gk_validate_line(gk_task *task, const gk_lanes *lanes, size_t line, gk_grid *grid)
{
    const gk_job *job = lanes->job;
    const gk_module *module = grid->module;
    gk_values values[GK_MAX_PARAMS];
    for (size_t i = 0; i < module->params.count; i++) {
        int column = gk_name_index(&job->params, module->params.at[i].name);
        values[i] =
            column >= 0 && job->values[column].count ? job->values[column] : module->params.at[i].values;
        if (column < 0 && values[i].count > 1)
            gk_fail_at(task, &module->source, (gk_span){0}, "a population sweeps at most %d names",
                       GK_MAX_PARAMS);
    }
    grid->lookups =
        gk_find_lookups(task, job, &lanes->lookups, module, job->program->lines.at[line].first_entry);
    gk_validate_grid(task, grid, values, module->params.count);
}

typedef struct {
    const gk_lanes *lanes;
    atomic_size_t *total;
    size_t line, count;
    double *rows; /* [column][count], or NULL if they are all NaN */
    gk_arena *keep;
} listed_line;

static void list_tuples(gk_task *task, void *arg)
{
    listed_line *own = arg;
    const gk_names *columns = &own->lanes->job->params;
    gk_grid grid = {.module = gk_lower_line(task, own->lanes,
                                            &own->lanes->job->program->lines.at[own->line].source, true)};
    gk_validate_line(task, own->lanes, own->line, &grid);
    size_t count = own->count = grid.count;
    if (atomic_fetch_add(own->total, count - 1) + count - 1 > MOST_ROWS) return;
    double *axes = GK_NEW(task, double, (count * grid.axes));
    gk_take_tuples(task, &grid, 0, count, axes, count);
    own->rows = gk_alloc_in(task, own->keep, count * columns->count, sizeof *own->rows);
    for (size_t i = 0; i < count * columns->count; i++) own->rows[i] = NAN;
    for (size_t i = 0; i < grid.module->params.count; i++) {
        const gk_node *bound = &grid.bound[i];
        int column = gk_name_index(columns, grid.module->params.at[i].name);
        for (size_t row = 0; column >= 0 && row < count; row++)
            own->rows[column * count + row] =
                bound->op == GK_OP_CONST ? bound->number : axes[bound->index * count + row];
    }
}

/* A faulty line is reported when it is compiled. */
static void list_line(gk_task *task, gk_arena *keep, size_t line, void *user)
{
    listed_line *own = (listed_line *)user + line;
    own->keep = keep;
    if (own->lanes->job->program->lines.at[line].has_params &&
        gk_try(task, list_tuples, own) > GK_FAULT_INPUT)
        gk_fail(task, task->fault, "%s", task->message);
}

void gk_list_population(gk_lanes *lanes)
{
    gk_task *task = lanes->task;
    const gk_program *program = lanes->job->program;
    const size_t lines = program->lines.count, columns = lanes->job->params.count;
    gk_values values[GK_MAX_PARAMS + 1] = {{.count = lines, .step = 1, .scale = 1}};
    atomic_size_t total = lines;
    listed_line *listed = GK_NEW(task, listed_line, columns ? lines : 0);
    for (size_t line = 0; columns && line < lines; line++)
        listed[line] = (listed_line){lanes, &total, line, 1, NULL, NULL};
    if (columns) gk_parallel_for(task, GK_MIN(lanes->threads, lines / 64), lines, list_line, listed);
    if (columns && total > MOST_ROWS)
        gk_fail(task, GK_FAULT_INPUT,
                "%s: error: the lines and their parameters make %zu lanes, and the limit is %d",
                program->module->source.name, (size_t)total, MOST_ROWS);
    for (size_t column = 0; columns && column <= columns; column++) {
        double *next = GK_NEW(task, double, total);
        values[column] = (gk_values){.count = total, .list = next};
        for (const listed_line *own = listed; own < listed + lines; own++)
            for (size_t row = 0; row < own->count; row++)
                *next++ = column == columns ? (double)own->line
                          : own->rows       ? own->rows[column * own->count + row]
                                            : NAN;
    }
    gk_validate_grid(task, &lanes->grid, values, columns + 1);
}
