/* Runs the compiler's passes for a batch: once for its stages, and again for each variant of the last. */
#include "run.h"

#include <string.h>

enum {
    MIN_GROUP = 16, /* lanes that repay a variant of their own */
    MAX_GROUPS = 1 << 16,
    UNROLLED = 4096,       /* the cost that loops may come to when written out */
    UNROLLED_IN_EACH = 128 /* of many variants, or lines */
};

static gk_routine compile_part(const gk_batch *batch, const gk_plan *plan, const gk_graph *graph,
                               bool is_step)
{
    gk_order order = gk_schedule(graph);
    gk_routine routine = gk_encode(&order, plan->reach);
    routine.narrow &= !batch->lanes->places; /* an offset in an array may not be exact in f32 */
    if (is_step && batch->mode == GK_JIT) routine.cuda = gk_print_cuda(plan, &order, &routine);
    return routine;
}

/* The three routines lie end to end in `keep`: equal bytes there mean equal variants. */
static gk_variant compile_stage(gk_arena *keep, const gk_batch *batch, const gk_plan *plan, gk_stage stage)
{
    gk_task *task = stage.graph->task;
    gk_parts parts = {.cells = stage.sweep.length_cell + 1};
    if (!stage.is_window) parts = gk_split(plan, stage.graph);
    gk_variant variant = {.cells = parts.cells, .rows = parts.rows};
    size_t length = 0;
    for (int i = 0; i < GK_PARTS; i++) {
        if (stage.is_window) parts.part[i] = i == GK_SETUP ? stage.graph : gk_graph_new(task, GK_VERBATIM, 0);
        variant.part[i] = compile_part(batch, plan, parts.part[i], i == GK_STEP);
        gk_verify(task, &variant.part[i], parts.cells, parts.rows, plan->series.count);
        length += variant.part[i].count;
    }
    gk_insn *code = gk_alloc_in(task, keep, length, sizeof *code);
    for (gk_routine *routine = variant.part; routine < variant.part + GK_PARTS; code += routine++->count) {
        routine->code = memcpy(code, routine->code, routine->count * sizeof *code);
        if (routine->cuda)
            routine->cuda = gk_copy_in(task, keep, routine->cuda, strlen(routine->cuda) + 1, 1);
    }
    GK_EACH_NODE (v, stage.graph)
        variant.wide_results |=
            gk_at(stage.graph, v)->op == GK_OP_SAVE && gk_at(stage.graph, v)->type == GK_WIDE;
    return variant;
}

static gk_graph *bind(gk_task *task, const gk_batch *batch, const gk_lanes *lanes)
{
    const gk_job *job = batch->run->job;
    const gk_unit *unit = lanes->unit;
    gk_bindings bindings = {gk_job_is_f32(job, unit),
                            job->optimize && !batch->plan.streamed,
                            batch->settings,
                            lanes->bound,
                            gk_route_inputs(task, batch->table, unit),
                            gk_route_outputs(task, batch->outputs, unit, &batch->plan),
                            batch->plan.setting_cells,
                            lanes->reach,
                            lanes->tables,
                            batch->first_bin,
                            lanes->places ? (uint32_t)batch->table->width : 0,
                            lanes->axes,
                            batch->lanes->unit && !unit->index_params ? UNROLLED : UNROLLED_IN_EACH};
    return gk_bind(task, unit, &bindings);
}

static void lay_out_bins(gk_batch *batch)
{
    const gk_unit *unit = batch->lanes->unit;
    uint32_t *first = batch->first_bin = GK_NEW(batch->run->task, uint32_t, unit->bins.count + 1);
    for (size_t i = 0; i < unit->bins.count; i++)
        if ((first[i + 1] = first[i] + batch->lanes->reach[unit->bins.at[i].size]) > GK_MAX_BINS)
            gk_fail_at(batch->run->task, &unit->source, unit->bins.at[i].span,
                       "with these, a lane would have %u bins, and the limit is %d", first[i + 1],
                       GK_MAX_BINS);
}

static void start_plan(gk_batch *batch)
{
    gk_task *task = batch->run->task;
    const gk_table *table = batch->table;
    const gk_lanes *lanes = batch->lanes;
    const gk_outputs *outputs = batch->outputs;
    gk_plan *plan = &batch->plan;
    *plan = (gk_plan){.params = lanes->axes + (lanes->places != 0),
                      .results = (uint32_t)(outputs->results.count + outputs->tally + 2 * outputs->bins),
                      .bars = batch->bars,
                      .value_counts = lanes->value_counts,
                      .lanes = (double)batch->count,
                      .crowd = gk_crowd(batch->mode, batch->run->threads),
                      .reach = lanes->reach};
    if (lanes->places && outputs->outs.count && (size_t)(batch->bars - batch->first_bar) != table->rows)
        gk_fail(task, GK_FAULT_USAGE,
                "%s is an array, which cannot be run with --from or --to, unless only results are kept",
                table->name);
    if (lanes->places) plan->out_cell = plan->params + plan->results++;
    plan->fixes_pitches = batch->mode == GK_JIT && 4 * plan->lanes >= plan->crowd;
    if (outputs->bins) lay_out_bins(batch);
    uint32_t pitch = lanes->places ? (uint32_t)gk_table_pitch(table) : 0;
    plan->columns =
        (uint32_t)(table ? table->width + GK_CALENDAR_FIELDS : batch->run->job->program->unit->inputs.count);
    for (size_t i = 0; i < plan->columns; i++) {
        bool in_array = pitch && table && i < table->width;
        bool narrow = table ? i >= table->width || table->columns[i].dtype == GK_F32
                            : gk_job_is_f32(batch->run->job, batch->run->job->program->unit);
        GK_PUSH(task, plan->series) =
            (gk_shape){narrow ? GK_NARROW : GK_WIDE, GK_ONE_SETTING, 0, 1, pitch * in_array, in_array};
    }
    for (size_t i = 0; i < outputs->outs.count + outputs->trades; i++) {
        bool in_array = pitch && i < outputs->outs.count;
        GK_PUSH(task, plan->series) = (gk_shape){GK_WIDE, GK_EVERY_LANE, 0, 1, pitch * in_array, in_array};
    }
    /* The lanes of a population differ though no parameter does. */
    GK_PUSH(task, plan->spaces) = !lanes->unit ? 1 : plan->params ? UINT64_MAX >> (64 - plan->params) : 0;
    GK_PUSH(task, plan->spaces) = 0;
}

/* The check of a center that is above 0 in some lane, or NULL. */
static const gk_root *find_look_ahead(const gk_lanes *lanes)
{
    const gk_root *roots = lanes->unit->roots.at;
    for (size_t i = 0; i < lanes->unit->roots.count; i++)
        if (roots[i].ahead && lanes->reach[roots[i].ahead - 1]) return &roots[roots[i].ahead - 1];
    return NULL;
}

static void share(gk_batch *batch, gk_graph *graph)
{
    const gk_unit *unit = batch->lanes->unit;
    int64_t site = gk_share(&batch->plan, graph);
    if (site >= 0)
        gk_fail_at(batch->run->task, &unit->source, unit->roots.at[site].span,
                   "a center above 0 reads later bars, so all that feeds it must be assigned before it");
}

void gk_plan_batch(gk_batch *batch)
{
    gk_task *task = batch->run->task;
    const gk_lanes *lanes = batch->lanes;
    gk_plan *plan = &batch->plan;
    start_plan(batch);
    if (!lanes->unit) { /* a population's lines are compiled tile by tile */
        GK_PUSH(task, plan->stages) = (gk_stage){0};
        batch->stages = GK_NEW(task, gk_variant, 1);
        return;
    }
    gk_graph *graph = batch->graph = bind(task, batch, lanes);
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_STORE)
            plan->series.at[gk_at(graph, v)->index].type = gk_at(graph, v)->type;
    if (batch->run->job->optimize && batch->outputs->bins) graph = gk_gather(plan, graph);
    if (batch->run->job->optimize || find_look_ahead(lanes))
        share(batch, graph);
    else
        GK_PUSH(task, plan->stages) = (gk_stage){.graph = graph};
    batch->stages = GK_NEW(task, gk_variant, plan->stages.count);
    for (size_t i = 0; i < plan->stages.count; i++)
        batch->stages[i] = compile_stage(&task->arena, batch, plan, plan->stages.at[i]);

    uint64_t axes = 0;
    for (uint32_t axis = 0; axis < lanes->axes; axis++)
        axes |= (lanes->unit->index_params >> lanes->param[axis] & 1) << axis;
    double groups = gk_count_settings(plan, axes);
    batch->group_by =
        batch->run->job->optimize && groups <= MAX_GROUPS && MIN_GROUP * groups <= plan->lanes ? axes : 0;
}

/* One stage, with every series f64, whose cells and lane memory are the whole state. */
gk_variant gk_plan_stream(gk_batch *batch, gk_traces *traces)
{
    gk_task *task = batch->run->task;
    const gk_unit *unit = batch->lanes->unit;
    gk_plan *plan = &batch->plan;
    const gk_root *ahead = find_look_ahead(batch->lanes);
    if (ahead)
        gk_fail_at(task, &unit->source, ahead->span,
                   "a center above 0 reads later bars, which a stream does not have yet");
    if (unit->bins.count) gk_fail_at(task, &unit->source, unit->bins.at->span, "a stream cannot have bins");
    start_plan(batch);
    plan->streamed = true;
    plan->results++; /* so that no setting is in cell 0 */
    plan->setting_cells[GK_SET_FIRST_BAR] = plan->params + plan->results++;
    plan->setting_cells[GK_SET_BARS_PER_YEAR] = plan->params + plan->results++;
    for (size_t i = 0; i < plan->series.count; i++) plan->series.at[i].type = GK_WIDE;
    gk_graph *graph = gk_trace_state(plan, unit, bind(task, batch, batch->lanes), traces);
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_STORE) gk_at(graph, v)->type = GK_WIDE;
    if (batch->run->job->optimize) {
        graph->effort = GK_OPTIMAL;
        graph = gk_fix(task, graph, 0, NULL);
    }
    gk_locate_traces(plan, unit, graph, traces);
    return compile_stage(&task->arena, batch, plan, (gk_stage){.graph = graph});
}

gk_variant gk_compile_variant(gk_task *task, gk_arena *keep, const gk_batch *batch, const double *params)
{
    gk_stage stage = batch->plan.stages.at[batch->plan.stages.count - 1];
    stage.graph = gk_fix(task, stage.graph, batch->group_by, params);
    return compile_stage(keep, batch, &batch->plan, stage);
}

typedef struct {
    gk_arena *keep;
    const gk_batch *batch;
    const gk_source *source;
    gk_variant variant;
} line_job;

/* The lines share one frame, and none may stop the others. */
static void need_plain_line(gk_task *task, const gk_unit *unit)
{
    const gk_span *span = unit->tables.count ? &unit->tables.at->span : gk_find_fallible(unit);
    if (span)
        gk_fail_at(task, &unit->source, *span,
                   "a line of a population cannot have a table, bins, or a loop with bounds from the data");
}

static void compile_line(gk_task *task, void *arg)
{
    line_job *job = arg;
    const gk_unit *unit = gk_lower(task, job->batch->run->ctx->prelude, job->source);
    gk_values values[GK_MAX_PARAMS];
    for (size_t i = 0; i < unit->params.count; i++)
        if ((values[i] = unit->params.at[i].values).count > 1)
            gk_fail_at(task, job->source, (gk_span){0},
                       "a line of a population is one lane, so '%s' can have only one value",
                       unit->params.at[i].name);
    gk_lanes lanes;
    need_plain_line(task, unit);
    gk_survey(task, NULL, unit, values, false, (gk_tables){0}, &lanes);
    gk_plan plan = job->batch->plan;
    plan.reach = lanes.reach;
    gk_graph *graph = bind(task, job->batch, &lanes);
    GK_EACH_NODE (v, graph) /* lines may differ in precision, but they fill the same series */
        if (gk_at(graph, v)->op == GK_OP_STORE) gk_at(graph, v)->type = GK_WIDE;
    job->variant = compile_stage(job->keep, job->batch, &plan, (gk_stage){.graph = graph});
}

gk_variant gk_compile_line(gk_task *task, gk_arena *keep, const gk_batch *batch, size_t line)
{
    const gk_plan *plan = &batch->plan;
    line_job job = {.keep = keep, .batch = batch, .source = &batch->run->job->program->lines.at[line]};
    gk_fault fault = gk_try(task, compile_line, &job);
    if (!fault) return job.variant;
    if (fault != GK_FAULT_INPUT) gk_fail(task, fault, "%s", task->message);

    gk_graph *graph = gk_graph_new(task, GK_VERBATIM, 0);
    gk_value nan = gk_const(graph, NAN);
    for (uint32_t i = 0; i < plan->results; i++)
        gk_append(graph, (gk_node){.op = GK_OP_SAVE, .type = GK_NARROW, .index = i, .arg = {nan}});
    for (size_t i = plan->columns; i < plan->series.count; i++)
        gk_append(graph, (gk_node){.op = GK_OP_STORE, .index = i, .arg = {nan}});
    gk_variant blank = compile_stage(keep, batch, plan, (gk_stage){.graph = graph});
    const char *message = task->message;
    if (strncmp(message, job.source->name, strlen(job.source->name)) != 0) /* a limit, which names no place */
        message = gk_point_at(task, job.source, (gk_span){0}, "error", message);
    blank.error = gk_copy_in(task, keep, message, strlen(message) + 1, 1);
    return blank;
}
