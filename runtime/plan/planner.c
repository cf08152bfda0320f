/* See planner.h. */
#include "runtime/plan/planner.h"

#include "runtime/base/sort.h"

enum {
    MIN_GROUP = 16, /* lanes that repay a variant of their own */
    MAX_GROUPS = 1 << 16,
    MOST_LINES = 1 << 19,   /* in a batch, which holds the code of them all */
    UNROLLED = 4096,        /* the cost that loops may come to when they are written out */
    UNROLLED_IN_EACH = 128, /* the same in each of many variants */
    LONGEST = 255           /* variants are sorted by their length up to this */
};

/* ---- One program ---- */

/* The axes in which the lanes of a team differ. */
static uint64_t axes_by_symbol(const gk_batch *batch)
{
    const gk_node *last_price = &batch->options[GK_OPTION_LAST_PRICE];
    return gk_axis_bit(batch->index_axis) |
           (last_price->op == GK_OP_CELL ? gk_axis_bit(last_price->index) : 0);
}

/* The three routines lie end to end in `keep`, so equal bytes there mean equal variants. */
gk_variant gk_compile_stage(gk_arena *keep, const gk_batch *batch, const gk_plan *plan, gk_stage stage)
{
    gk_task *task = stage.graph->task;
    gk_parts parts = {.cells = stage.window_pass.length_cell + 1};
    if (!stage.is_window) parts = gk_split(plan, stage.graph);
    gk_variant variant = {.cells = parts.cells, .rows = parts.rows};
    size_t length = 0;
    for (int i = 0; i < GK_PARTS; i++) {
        if (stage.is_window)
            parts.part[i] = i == GK_PROLOGUE ? stage.graph : gk_graph_new(task, GK_VERBATIM, 0);
        gk_order order = gk_schedule(parts.part[i]);
        gk_routine *routine = &variant.part[i];
        *routine = gk_encode(&order, plan->maxima, i == GK_BODY ? stage.account : NULL);
        routine->team = gk_has_across(routine) ? batch->lanes->team.size : 0;
        routine->is_f32 &= !routine->team;
        routine->is_f32 &= !batch->lanes->ndarray; /* an offset in one may not be exact in f32 */
        gk_verify(task, routine, parts.cells, parts.rows, plan->series.count);
        length += routine->count;
        if (i != GK_BODY || batch->mode != GK_JIT) continue;
        const char *cuda = routine->team ? gk_print_cuda_teams(plan, &order, routine, parts.part[GK_PROLOGUE],
                                                               batch->index_axis, axes_by_symbol(batch))
                                         : gk_print_cuda(plan, &order, routine);
        routine->cuda = gk_copy_text(task, keep, cuda);
    }
    gk_insn *code = gk_alloc_in(task, keep, length, sizeof *code);
    for (gk_routine *routine = variant.part; routine < variant.part + GK_PARTS; code += routine++->count)
        routine->code = memcpy(code, routine->code, routine->count * sizeof *code);
    GK_EACH_NODE (v, stage.graph)
        variant.f64_results |=
            gk_at(stage.graph, v)->op == GK_OP_SAVE && gk_at(stage.graph, v)->type == GK_TYPE_F64;
    return variant;
}

/* How many of the first series have a value for each symbol or position. Those of a team's calendar do
 * not. */
static uint32_t count_indexed(const gk_batch *batch)
{
    const gk_table *table = batch->symbol->table;
    if (batch->side_by_side || (batch->lanes->team.size && !table)) return batch->plan.columns;
    return batch->lanes->ndarray || batch->lanes->team.size ? (uint32_t)table->width : 0;
}

gk_stage gk_bind_program(gk_task *task, const gk_batch *batch, const gk_plan *plan, const gk_grid *grid)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_module *module = grid->module;
    const gk_table *table = batch->symbol->table;
    uint32_t *inputs = gk_route_inputs(task, table, module);
    for (size_t i = 0; !table && i < module->inputs.count; i++) inputs[i] %= plan->columns; /* any will do */
    gk_bindings bindings = {.f32 = gk_job_is_f32(lanes->job, module),
                            .optimize = lanes->job->optimize && !plan->streamed,
                            .params = grid->bound,
                            .options = batch->options,
                            .inputs = inputs,
                            .sinks = gk_route_outputs(task, &lanes->outputs, module, plan),
                            .maxima = grid->maxima,
                            .lookups = grid->lookups,
                            .first_bin = batch->first_bin,
                            .indexed = count_indexed(batch),
                            .index_cell = batch->index_axis,
                            .bars = table && !plan->streamed ? batch->bars : 0,
                            .unrolled =
                                plan->population || module->index_params ? UNROLLED_IN_EACH : UNROLLED};
    bindings.account = gk_choose_account(batch, grid);
    bindings.keeps_books = !bindings.account;
    bindings.branches_alone = batch->mode == GK_JIT;
    gk_graph *graph = gk_bind(task, module, &bindings);
    /* The lines of a population may differ in precision, but they fill the same series. */
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_STORE && (plan->population || plan->streamed))
            gk_at(graph, v)->type = GK_TYPE_F64;
    return (gk_stage){.graph = graph, .account = bindings.account};
}

const gk_sink *gk_find_look_ahead(const gk_grid *grid)
{
    const gk_sink *sinks = grid->module->sinks.at;
    for (size_t i = 0; i < grid->module->sinks.count; i++)
        if (sinks[i].ahead && grid->maxima[sinks[i].ahead - 1]) return &sinks[sinks[i].ahead - 1];
    return NULL;
}

uint32_t gk_find_lookback(const gk_grid *grid, const gk_graph *graph)
{
    uint32_t most = 0;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (node->op == GK_OP_PAST)
            most = GK_MAX(most, node->looks_ahead ? GK_MAX_BARS : grid->maxima[node->site]);
    }
    return most;
}

/* A stream has no other stage than the last, so that its cells and its lane memory are its whole state. */
static gk_graph *expose_state(gk_batch *batch, gk_graph *graph)
{
    gk_task *task = graph->task;
    const gk_module *module = batch->lanes->grid.module;
    const gk_sink *ahead = gk_find_look_ahead(&batch->lanes->grid);
    if (ahead)
        gk_fail_at(task, &module->source, ahead->span,
                   "a center above 0 reads later bars, which a stream does not have yet");
    if (module->bins.count)
        gk_fail_at(task, &module->source, module->bins.at->span, "a stream cannot have bins");
    graph = gk_expose_state(&batch->plan, module, graph, batch->saved);
    graph->effort = batch->lanes->job->optimize ? GK_OPTIMAL : GK_VERBATIM;
    if (batch->lanes->job->optimize) graph = gk_specialize(task, graph, 0, NULL);
    gk_locate_state(&batch->plan, module, graph, batch->saved);
    return graph;
}

static gk_variant plan_program(gk_batch *batch)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_grid *grid = &lanes->grid;
    const bool optimize = lanes->job->optimize && !batch->saved;
    gk_plan *plan = &batch->plan;
    batch->last_stage = gk_bind_program(lanes->task, batch, plan, grid);
    gk_graph *graph = batch->graph = batch->last_stage.graph;
    const uint32_t lookback = gk_find_lookback(grid, graph);
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_STORE)
            plan->series.at[gk_at(graph, v)->index].type = gk_at(graph, v)->type;
    if (batch->saved) graph = expose_state(batch, graph);
    if (optimize && lanes->outputs.bins) graph = gk_extract_histograms(plan, graph);
    if (optimize || gk_find_look_ahead(grid)) graph = gk_partition(plan, grid->module, graph);

    uint64_t axes = 0;
    for (size_t i = 0; i < grid->module->params.count; i++)
        if (grid->bound[i].op == GK_OP_CELL && grid->bound[i].index < 63 &&
            (grid->module->index_params & gk_axis_bit(i)))
            axes |= gk_axis_bit(grid->bound[i].index);
    double groups = gk_count_tuples(plan, axes);
    /* A search would have to compile the variants of each generation. */
    batch->group_by =
        optimize && !grid->evolution && groups <= MAX_GROUPS && MIN_GROUP * groups <= plan->lanes ? axes : 0;
    batch->last_stage.graph = graph;
    gk_variant last = gk_compile_stage(plan->arena, batch, plan, batch->last_stage);
    last.lookback = lookback;
    return last;
}

gk_variant gk_specialize_stage(gk_task *task, gk_arena *keep, const gk_batch *batch, const double *axes)
{
    gk_stage stage = batch->last_stage;
    stage.graph = gk_specialize(task, stage.graph, batch->group_by, axes);
    return gk_compile_stage(keep, batch, &batch->plan, stage);
}

uint32_t *gk_merge_variants(gk_task *task, gk_variant *variants, size_t *count)
{
    const size_t all = *count;
    uint32_t *shortness = GK_NEW(task, uint32_t, all), *merged = GK_NEW(task, uint32_t, all);
    for (size_t i = 0; i < all; i++)
        shortness[i] = LONGEST - GK_MIN(variants[i].part[GK_BODY].count, LONGEST);
    const uint32_t *order = gk_sort_by_key(task, NULL, (uint32_t)all, shortness, LONGEST, 0);
    const gk_variant *before = gk_copy_in(task, &task->arena, variants, all, sizeof *variants);
    gk_map seen = {0};
    *count = 0;
    for (size_t i = 0; i < all; i++) {
        const gk_routine *part = before[order[i]].part;
        size_t length = (size_t)part[GK_PROLOGUE].count + part[GK_BODY].count + part[GK_EPILOGUE].count;
        uint32_t *number = gk_map_slot(task, &seen, part->code, length * sizeof(gk_insn));
        if (!*number) {
            variants[(*count)++] = before[order[i]];
            *number = (uint32_t)*count;
        }
        merged[order[i]] = *number - 1;
    }
    return merged;
}

/* ---- The batch ---- */

gk_batch gk_next_batch(gk_lanes *lanes, uint64_t first, uint64_t end)
{
    if (lanes->job->program->lines.count > MOST_LINES)
        end = GK_MIN(end, first + MOST_LINES * lanes->positions);
    gk_batch batch = {
        .lanes = lanes, .first = first, .end = first, .symbol = gk_next_symbol_run(lanes, first, end).symbol};
    while (batch.end < end) {
        gk_symbol_run run = gk_next_symbol_run(lanes, batch.end, end);
        if (batch.symbols && !gk_have_same_layout(batch.symbol->table, run.symbol->table)) break;
        batch.end = run.end;
        batch.symbols++;
        batch.bars = GK_MAX(batch.bars, run.symbol->bars);
    }
    return batch;
}

static uint32_t add_axis(gk_batch *batch, uint64_t values)
{
    batch->value_counts[batch->plan.params] = values;
    return batch->plan.params++;
}

static bool has_state(const gk_module *module)
{
    GK_EACH_NODE (v, module->graph)
        if (gk_at(module->graph, v)->op == GK_OP_PHI && gk_carries(gk_at(module->graph, v))) return true;
    return false;
}

/* Symbols run side by side unless one alone fills the machine, or their columns lie in the caller's device
 * memory. Where they differ in an account option, that becomes an axis, so that they still share their
 * code. */
static void choose_axes(gk_batch *batch)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_module *module = lanes->grid.module;
    gk_plan *plan = &batch->plan;
    const double count = (double)(batch->end - batch->first), each = fmin((double)lanes->grid.count, count);
    const double parallel_bars = !module || has_state(module) ? 1 : batch->bars;
    bool differs[GK_OPTION_COUNT] = {0};
    batch->side_by_side = batch->symbols > 1 && each * parallel_bars < plan->saturation_lanes;
    for (gk_symbol_run run = {.end = batch->first}; batch->symbols > 1 && run.end < batch->end;) {
        run = gk_next_symbol_run(lanes, run.end, batch->end);
        batch->side_by_side &= !run.symbol->table->on_device;
        for (int i = 0; i < GK_OPTION_COUNT; i++)
            differs[i] |= run.symbol->options[i] != batch->symbol->options[i];
    }
    /* Past its last bar, a lane can be kept from changing its results, but not from failing or adding to
     * bins. */
    batch->equal_lengths = lanes->outputs.segments || (module && gk_find_fallible(module));
    differs[GK_OPTION_LAST_BAR] &= batch->side_by_side && !batch->equal_lengths;
    differs[GK_OPTION_LAST_PRICE] = lanes->team.some_end;
    if (batch->saved)
        differs[GK_OPTION_FIRST_BAR] = differs[GK_OPTION_BARS_PER_YEAR] = true; /* learned on the way */

    const uint64_t in_tile = batch->side_by_side ? batch->symbols : 1;
    plan->lanes = batch->side_by_side || batch->symbols == 1 ? count : each;
    /* The lanes of a sample are scattered, so a tile's may have as many tuples of a subset as they all
     * have. */
    plan->reusers = lanes->grid.sample ? fmin(plan->lanes, 1 << 20) : plan->lanes;
    /* A search keeps its shared series for all their tuples and bars, so those have to be few. */
    if (lanes->grid.evolution) plan->reusers = fmin(plan->lanes, (double)(lanes->positions << 17));
    for (uint32_t axis = 0; axis < lanes->grid.axes; axis++) add_axis(batch, lanes->grid.values[axis].count);
    batch->hidden_axis = plan->params;
    for (uint32_t i = 0; i < batch->templates.axes; i++) {
        const uint64_t bit = gk_axis_bit(add_axis(batch, batch->templates.value_counts[i]));
        plan->hidden |= bit;
        plan->lengths |= i < batch->templates.whole_axes ? bit : 0;
    }
    if (lanes->ndarray || lanes->team.size || batch->side_by_side)
        batch->index_axis = add_axis(batch, lanes->positions * in_tile);
    GK_PUSH(lanes->task, plan->subsets) = plan->params ? 2 * gk_axis_bit(plan->params - 1) - 1 : 0;
    GK_PUSH(lanes->task, plan->subsets) = 0;
    if (batch->side_by_side || lanes->team.size)
        GK_PUSH(lanes->task, plan->subsets) = gk_axis_bit(batch->index_axis);
    if (lanes->ndarray) plan->out_cell = add_axis(batch, (uint64_t)count);
    for (int i = 0; i < GK_OPTION_COUNT; i++)
        batch->options[i] =
            differs[i] ? (gk_node){.op = GK_OP_CELL, .index = add_axis(batch, in_tile * lanes->positions)}
                       : (gk_node){.op = GK_OP_CONST, .number = batch->symbol->options[i]};
}

static void lay_out_series(gk_batch *batch)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_table *table = batch->symbol->table;
    const gk_module *module = lanes->job->program->module;
    const gk_outputs *outputs = &lanes->outputs;
    gk_plan *plan = &batch->plan;
    const uint32_t pitch = lanes->ndarray ? (uint32_t)gk_table_pitch(table) : 0;
    if (pitch && outputs->outs.count && (size_t)(batch->bars - batch->symbol->first_bar) != table->rows)
        gk_fail(lanes->task, GK_FAULT_USAGE,
                "%s is an array, which cannot be run with --from or --to, unless only results are kept",
                table->name);
    plan->columns = (uint32_t)(table ? table->width + GK_CALENDAR_FIELDS
                                     : GK_MAX(module->inputs.count, plan->population));
    for (size_t i = 0; i < plan->columns + outputs->outs.count + outputs->trades; i++) {
        const bool is_column = i < plan->columns, is_own = table && i < table->width;
        const bool in_array = pitch && (is_own || (!is_column && i < plan->columns + outputs->outs.count));
        const bool f32 =
            is_column && !plan->streamed &&
            (is_own ? table->columns[i].dtype == GK_F32 : table || gk_job_is_f32(lanes->job, module));
        GK_PUSH(lanes->task, plan->series) =
            (gk_shape){.type = f32 ? GK_TYPE_F32 : GK_TYPE_F64,
                       .subset = !is_column                              ? GK_ALL_PARAMS
                                 : i < count_indexed(batch) && !in_array ? GK_BY_SYMBOL
                                                                         : GK_NO_PARAMS,
                       .planes = 1,
                       .pitch = in_array ? pitch
                                : is_own ? lanes->team.size
                                         : 0,
                       .in_array = in_array};
    }
}

static void lay_out_bins(gk_batch *batch)
{
    const gk_grid *grid = &batch->lanes->grid;
    const gk_module *module = grid->module;
    uint32_t *first = batch->first_bin = GK_NEW(batch->lanes->task, uint32_t, module->bins.count + 1);
    for (size_t i = 0; i < module->bins.count; i++)
        if ((first[i + 1] = first[i] + grid->maxima[module->bins.at[i].size]) > GK_MAX_BINS)
            gk_fail_at(batch->lanes->task, &module->source, module->bins.at[i].span,
                       "with these, a lane would have %u bins, and the limit is %d", first[i + 1],
                       GK_MAX_BINS);
}

void gk_plan_batch(gk_batch *batch, gk_mode mode)
{
    const gk_lanes *lanes = batch->lanes;
    const gk_outputs *outputs = &lanes->outputs;
    const bool population = gk_is_population(lanes);
    /* A population takes long to compile, so its plan is made to suit both interpreters. */
    const bool serves = batch->stages && (mode == batch->mode || (population && mode != GK_JIT));
    batch->mode = mode;
    if (serves) return;
    gk_plan *plan = &batch->plan;
    *plan = (gk_plan){.arena = &lanes->task->arena,
                      .results = (uint32_t)(outputs->results.count + outputs->tallies + 2 * outputs->bins),
                      .value_counts = batch->value_counts,
                      .bars = batch->bars,
                      .saturation_lanes = gk_saturation_lanes(population ? GK_INTERP : mode, lanes->threads),
                      .population = population,
                      .maxima = lanes->grid.maxima,
                      .streamed = batch->saved != NULL};
    if (population && !batch->lines.count) gk_find_lines(batch);
    choose_axes(batch);
    const bool leaves_gpu_idle = 4 * plan->lanes < plan->saturation_lanes;
    plan->fixes_pitches = mode == GK_JIT && !population && !leaves_gpu_idle;
    /* Lanes on different symbols share no prices, so their loads miss the L1 cache. When they are few, no
     * other warp runs during that wait, and registers are plentiful. */
    plan->loads_next_bar = batch->side_by_side && leaves_gpu_idle;
    /* On a CPU, a stage of one lane takes about as long as 64 lanes in vectors. */
    plan->serial_lanes = mode == GK_CPU ? 64 * (double)lanes->threads : plan->saturation_lanes;
    plan->host_lanes = gk_host_lanes(mode);
    plan->packs_bits = !population;
    lay_out_series(batch);
    if (outputs->bins) lay_out_bins(batch);
    gk_variant last = population ? gk_plan_lines(batch) : plan_program(batch);
    /* Symbols that run side by side have only a time tile of each column at hand, so that needs a halo
     * too. */
    for (gk_shape *column = plan->series.at; batch->side_by_side && column < plan->series.at + plan->columns;
         column++)
        column->halo = GK_MAX(column->halo, last.lookback);
    plan->looks_ahead |= batch->side_by_side && last.lookback == GK_MAX_BARS;
    batch->stages = GK_NEW(lanes->task, gk_variant, plan->stages.count + 1);
    batch->stages[plan->stages.count] = last;
    for (size_t i = 0; i < plan->stages.count; i++) {
        plan->stages.at[i].graph->task = lanes->task;
        plan->maxima = plan->stages.at[i].maxima;
        batch->stages[i] = gk_compile_stage(plan->arena, batch, plan, plan->stages.at[i]);
    }
}
