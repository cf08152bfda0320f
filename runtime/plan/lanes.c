/* See lanes.h. */
#include "runtime/plan/lanes.h"

#include "runtime/base/threads.h"

static void find_tuples(gk_task *task, const gk_job *job, bool runs, bool loose_maxima, gk_lanes *lanes)
{
    const gk_program *program = job->program;
    const gk_module *module = program->module;
    lanes->task = task;
    lanes->ctx = program->ctx;
    lanes->job = job;
    lanes->threads = job->threads ? (size_t)job->threads : gk_core_count();
    lanes->lookups = gk_store_lookups(task, job, !runs);
    lanes->grid = (gk_grid){.ctx = program->ctx,
                            .threads = lanes->threads,
                            .evolution = job->evolution,
                            .in_rows = job->lanes || job->in_rows || program->lines.count,
                            .sample = (uint64_t)job->sample,
                            .seed = (uint64_t)job->seed,
                            .loose_maxima = loose_maxima};
    if (program->lines.count) {
        gk_list_population(lanes);
    } else {
        gk_values values[GK_MAX_PARAMS];
        for (size_t i = 0; i < module->params.count; i++)
            values[i] = job->values[i].count ? job->values[i] : module->params.at[i].values;
        if (job->lanes) gk_read_lane_table(task, job, values);
        lanes->grid.module = module;
        lanes->grid.lookups = gk_find_lookups(task, job, &lanes->lookups, module, 0);
        gk_validate_grid(task, &lanes->grid, values, module->params.count);
    }
    lanes->positions = 1;
    lanes->count = lanes->grid.count;
}

void gk_find_tuples(gk_task *task, const gk_job *job, bool runs, gk_lanes *lanes)
{
    find_tuples(task, job, runs, false, lanes);
}

static void add_positions(gk_lanes *lanes)
{
    const gk_table *array = lanes->ndarray;
    lanes->positions = gk_table_positions(array);
    double count = (double)lanes->count * (double)lanes->positions;
    if (count > GK_MAX_LANES)
        gk_fail(lanes->task, GK_FAULT_INPUT, "%s: error: an array takes at most %.0e lanes", array->name,
                GK_MAX_LANES);
    if (lanes->outputs.outs.count && count * (double)array->rows > INT32_MAX)
        gk_fail(lanes->task, GK_FAULT_INPUT,
                "%s: error: an out would have %.3g values, and an array's has at most %d; run fewer settings "
                "at a time",
                array->name, count * (double)array->rows, INT32_MAX);
    lanes->count *= lanes->positions;
}

static void add_team(gk_lanes *lanes, gk_table *const *data, size_t count)
{
    lanes->symbols = GK_NEW(lanes->task, gk_symbol, lanes->symbol_count = 1);
    *lanes->symbols = gk_form_team(lanes->task, lanes->job, data, count, lanes->threads, &lanes->team);
    lanes->count *= lanes->positions = lanes->team.size;
}

void gk_find_lanes(gk_task *task, const gk_job *job, gk_table *const *data, size_t count, gk_lanes *lanes)
{
    if (job->portfolio && count != 1) job = gk_job_for_portfolio(task, job);
    *lanes = (gk_lanes){.outputs = gk_choose_outputs(task, job), .symbol_count = GK_MAX(count, 1)};
    find_tuples(task, job, count != 0, true, lanes);
    for (size_t i = 0; i < count; i++)
        if (data[i]->rank) lanes->ndarray = data[i];
    gk_refuse_combinations(task, job, &lanes->outputs, GK_FOR_RUN, lanes->ndarray, count);
    if (gk_has_teams(job)) {
        add_team(lanes, data, count);
        return;
    }
    if (lanes->ndarray) add_positions(lanes);
    lanes->count *= lanes->symbol_count;
    lanes->symbols = GK_NEW(task, gk_symbol, lanes->symbol_count);
    for (size_t i = 0; i < lanes->symbol_count;
         i++) { /* a fault in the last is found before the first runs */
        lanes->symbols[i] = gk_read_symbol(task, job, count ? data[i] : NULL);
        if (count && lanes->grid.module) gk_route_inputs(task, data[i], lanes->grid.module);
    }
}

void gk_warn_of_data(const gk_lanes *lanes, const gk_symbol *symbol)
{
    if (lanes->team.members)
        gk_warn_of_team(lanes->job, symbol, &lanes->team);
    else
        gk_warn_of_symbol(lanes->job, symbol);
}

gk_symbol_run gk_next_symbol_run(const gk_lanes *lanes, uint64_t lane, uint64_t end)
{
    const uint64_t each = lanes->grid.count * lanes->positions;
    const int64_t *of_row = lanes->row_symbols;
    if (!of_row)
        return (gk_symbol_run){&lanes->symbols[lane / each], lane, GK_MIN((lane / each + 1) * each, end)};
    gk_symbol_run run = {&lanes->symbols[of_row[lane]], lane, lane + 1};
    while (run.end < end && of_row[run.end] == of_row[lane]) run.end++;
    return run;
}

void gk_take_lanes(gk_lanes *lanes, gk_symbol_run run, double *rows, size_t pitch)
{
    const uint64_t positions = lanes->positions, first = run.first / positions,
                   skipped = run.first % positions;
    gk_take_tuples(lanes->task, &lanes->grid, first % lanes->grid.count,
                   (run.end - 1) / positions + 1 - first, rows, pitch);
    /* Each tuple is repeated for its positions. Going backwards, none is overwritten before it is read. */
    for (double *row = rows; positions > 1 && row < rows + lanes->grid.axes * pitch; row += pitch)
        for (size_t i = run.end - run.first; i--;) row[i] = row[(skipped + i) / positions];
}
