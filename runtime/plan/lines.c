/* Compiles the lines of a population, on many threads. They all add their stages to the batch's one plan. */
#include "runtime/plan/planner.h"

#include "runtime/base/threads.h"

#include <pthread.h>

enum { ROUND = 8192 /* programs that are compiled between two calls of the progress callback */ };

/* A program is a template, or a line that has none. The batch's variants are those of the templates, and then
 * those of the `single` lines. */
typedef struct {
    gk_batch *batch;
    gk_plan start; /* the batch's plan before any program added to it */
    pthread_mutex_t lock;
    GK_LIST(uint32_t) single;
    size_t first; /* of those, in this round */
} population;

typedef struct {
    population *all;
    gk_arena *keep;
    const gk_template *template; /* or else it is the line */
    uint32_t line;
    gk_variant *variant;
    gk_grid grid;
    gk_plan plan;
    gk_stage stage;
} program;

static void partition(gk_task *task, void *arg)
{
    (void)task;
    program *own = arg;
    gk_plan *shared = &own->all->batch->plan;
    shared->maxima = own->grid.maxima;
    own->stage.graph = gk_partition(shared, own->grid.module, own->stage.graph);
    own->plan = *shared;
}

/* Lowers the program, and validates it with its parameters bound to the batch's axes. */
static void validate(gk_task *task, program *own, bool without_books)
{
    const gk_batch *batch = own->all->batch;
    const gk_lanes *lanes = batch->lanes;
    const gk_source source = own->template ? gk_template_source(task, lanes, own->template)
                                           : lanes->job->program->lines.at[own->line].source;
    gk_grid *grid = &own->grid;
    *grid = (gk_grid){.module = gk_lower_line(task, lanes, &source, without_books)};
    if (own->template) {
        gk_validate_template(task, &batch->templates, own->template, batch->hidden_axis, grid);
        return;
    }
    gk_validate_line(task, lanes, own->line, grid);
    for (size_t i = 0; i < grid->module->params.count; i++)
        if (grid->bound[i].op == GK_OP_CELL)
            grid->bound[i].index =
                (uint64_t)gk_name_index(&lanes->job->params, grid->module->params.at[i].name);
}

static void compile(gk_task *task, void *arg)
{
    program *own = arg;
    gk_batch *batch = own->all->batch;
    const gk_grid *grid = &own->grid;
    validate(task, own, gk_may_use_account(batch));
    if (grid->module->strategy && gk_may_use_account(batch) && !gk_choose_account(batch, grid))
        validate(task, own, false);
    own->plan.maxima = grid->maxima;
    own->stage = gk_bind_program(task, batch, &own->plan, grid);
    const uint32_t lookback = gk_find_lookback(grid, own->stage.graph);
    if (batch->lanes->job->optimize ? gk_may_share(own->stage.graph) : gk_find_look_ahead(grid) != NULL) {
        pthread_mutex_lock(&own->all->lock);
        gk_fault fault = gk_try(task, partition, own);
        pthread_mutex_unlock(&own->all->lock);
        if (fault) gk_fail(task, fault, "%s", task->message);
    }
    *own->variant = gk_compile_stage(own->keep, batch, &own->plan, own->stage);
    own->variant->lookback = lookback;
}

/* Gives false if the program is faulty. */
static bool try_program(gk_task *task, program own)
{
    own.plan = own.all->start;
    const gk_fault fault = gk_try(task, compile, &own);
    if (fault > GK_FAULT_INPUT) gk_fail(task, fault, "%s", task->message);
    return !fault;
}

/* The lines of a faulty template are compiled one by one, which finds those that are to blame. */
static void compile_template(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    population *all = user;
    gk_batch *batch = all->batch;
    const gk_template *own = &batch->templates.all.at[all->first + index];
    if (!try_program(task, (program){all, keep, own, .variant = &batch->variants[all->first + index]}))
        return;
    for (size_t i = 0; i < own->lines.count; i++)
        batch->variant_of_line[own->lines.at[i]] = (uint32_t)(all->first + index) + 1;
}

/* A faulty line becomes a program that gives NaN for everything. */
static void compile_line(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    population *all = user;
    gk_batch *batch = all->batch;
    const gk_plan *plan = &all->start;
    const uint32_t line = all->single.at[all->first + index];
    gk_variant *variant = &batch->variants[batch->variant_of_line[line] - 1];
    if (try_program(task, (program){all, keep, NULL, line, .variant = variant})) return;

    gk_graph *graph = gk_graph_new(task, GK_VERBATIM, 0);
    gk_value nan = gk_const(graph, NAN);
    for (uint32_t i = 0; i < plan->results; i++)
        gk_append(graph,
                  (gk_node){.op = GK_OP_SAVE, .type = GK_TYPE_F32, .index = plan->params + i, .arg = {nan}});
    for (size_t i = 0; i < batch->lanes->outputs.outs.count; i++)
        gk_append(graph, (gk_node){.op = GK_OP_STORE, .index = plan->columns + i, .arg = {nan}});
    *variant = gk_compile_stage(keep, batch, plan, (gk_stage){.graph = graph});
    const gk_source *source = &batch->lanes->job->program->lines.at[line].source;
    const char *message = task->message;
    if (strncmp(message, source->name, strlen(source->name)) != 0) /* a limit, whose message names no place */
        message = gk_point_at(task, source, (gk_span){0}, "error", message);
    batch->errors[line] = gk_copy_text(task, keep, message);
}

static void compile_in_rounds(population *all, size_t count,
                              void (*each)(gk_task *, gk_arena *, size_t, void *))
{
    const gk_lanes *lanes = all->batch->lanes;
    for (all->first = 0; all->first < count; all->first += ROUND) {
        const size_t now = GK_MIN(ROUND, count - all->first);
        gk_report_progress(lanes->task, lanes->ctx, NAN);
        gk_parallel_for(lanes->task, GK_MIN(lanes->threads, now / 16), now, each, all);
    }
}

void gk_find_lines(gk_batch *batch)
{
    gk_lanes *lanes = batch->lanes;
    const uint64_t end = GK_MIN(
        batch->end, batch->first + lanes->grid.count * lanes->positions); /* further symbols repeat them */
    double *axes = GK_NEW(lanes->task, double, (lanes->grid.axes * (size_t)ROUND));
    bool *seen = GK_NEW(lanes->task, bool, lanes->job->program->lines.count);
    for (gk_symbol_run run = {.end = batch->first}; run.end < end;) {
        run = gk_next_symbol_run(lanes, run.end, GK_MIN(run.end + ROUND, end));
        gk_take_lanes(lanes, run, axes, ROUND);
        for (size_t i = 0; i < run.end - run.first; i++) {
            uint32_t number = (uint32_t)axes[(lanes->grid.axes - 1) * (size_t)ROUND + i];
            if (!seen[number]) GK_PUSH(lanes->task, batch->lines) = number;
            seen[number] = true;
        }
    }
    batch->templates = gk_find_templates(lanes, batch->lines.at, batch->lines.count);
}

static gk_variant stand_for_all(const gk_batch *batch)
{
    gk_variant usual = {.part[GK_BODY].parallel = true};
    for (size_t i = 0; i < batch->lines.count; i++) {
        const gk_variant *each = &batch->variants[batch->variant_of_line[batch->lines.at[i]] - 1];
        usual.cells = GK_MAX(usual.cells, each->cells);
        usual.rows = GK_MAX(usual.rows, each->rows);
        usual.lookback = GK_MAX(usual.lookback, each->lookback);
        usual.f64_results |= each->f64_results;
        usual.part[GK_BODY].parallel &= each->part[GK_BODY].parallel;
        usual.part[GK_BODY].cost += each->part[GK_BODY].cost / (double)batch->lines.count;
    }
    return usual;
}

/* Until the variants are merged, each line's is counted from 1, and 0 is none. */
gk_variant gk_plan_lines(gk_batch *batch)
{
    gk_task *task = batch->lanes->task;
    const size_t templates = batch->templates.all.count, every_line = batch->lanes->job->program->lines.count;
    population all = {.batch = batch, .start = batch->plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    all.start.series.at =
        gk_copy_in(task, &task->arena, all.start.series.at, all.start.series.count, sizeof(gk_shape));
    uint32_t *variant_of = batch->variant_of_line = GK_NEW(task, uint32_t, every_line);
    batch->errors = GK_NEW(task, const char *, every_line);
    const gk_variant *of_templates = batch->variants = GK_NEW(task, gk_variant, templates);
    compile_in_rounds(&all, templates, compile_template);
    GK_EACH_IN (const uint32_t, line, batch->lines)
        if (!variant_of[*line])
            GK_PUSH(task, all.single) = *line, variant_of[*line] = (uint32_t)(templates + all.single.count);
    batch->variants = GK_NEW(task, gk_variant, batch->variant_count = templates + all.single.count);
    memcpy(batch->variants, of_templates, templates * sizeof *of_templates);
    compile_in_rounds(&all, all.single.count, compile_line);

    const gk_variant usual = stand_for_all(batch);
    const uint32_t *merged = gk_merge_variants(task, batch->variants, &batch->variant_count);
    GK_EACH_IN (const uint32_t, line, batch->lines) variant_of[*line] = merged[variant_of[*line] - 1];
    return usual;
}
