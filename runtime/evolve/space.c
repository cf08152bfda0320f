/* See space.h. Each check is made on all the points of the few axes that it reads. */
#include "runtime/evolve/space.h"

enum { CHUNK = 4096, MOST_POINTS = 1 << 26 /* that one check is made on */ };

/* Marks in `reads` the axes that the sinks depend on. */
static gk_routine compile(gk_task *task, const gk_space *space, const uint32_t *sinks, size_t count,
                          bool *reads)
{
    const gk_graph *graph =
        gk_bind_sinks(task, space->module, space->bound, space->lookups, sinks, count, space->axes);
    GK_EACH_NODE (v, graph)
        if (reads && gk_at(graph, v)->op == GK_OP_CELL) reads[gk_at(graph, v)->index] = true;
    gk_order order = gk_schedule(graph);
    return gk_encode(&order, NULL, NULL);
}

static void answer(gk_task *task, const gk_space *space, const gk_routine *routine, double *cells,
                   size_t pitch, size_t count)
{
    gk_run_once_on_cpu(
        task, routine,
        (gk_launch_args){.cells = cells, .pitch = (uint32_t)pitch, .entries_f64 = space->lookups.entries},
        count);
}

/* Gives the largest value that passes a check, and whether all do. */
static bool find_maximum(gk_task *task, const gk_space *space, uint32_t sink, uint32_t *maximum)
{
    const gk_sink *check = &space->module->sinks.at[sink];
    bool *reads = GK_NEW(task, bool, space->axes), sound = true;
    const gk_routine routine = compile(task, space, &sink, 1, reads);
    double points = 1;
    for (uint32_t axis = 0; axis < space->axes; axis++)
        points *= reads[axis] ? (double)space->genes[axis].values.count : 1;
    if (points > MOST_POINTS)
        gk_fail_at(task, &space->module->source, check->span,
                   "this depends on %.3g combinations of choices, and a search takes at most %d for one "
                   "length or index",
                   points, MOST_POINTS);
    const size_t all = (size_t)points, pitch = GK_MIN(all, CHUNK);
    double *cells = GK_NEW(task, double, (space->axes + 1) * pitch), *got = cells + space->axes * pitch;
    for (size_t first = 0; first < all; first += pitch) {
        const size_t count = GK_MIN(pitch, all - first);
        for (size_t axis = 0, repeat = 1; axis < space->axes; axis++) {
            const gk_values *values = &space->genes[axis].values;
            if (!reads[axis]) continue;
            for (size_t i = 0; i < count; i++)
                cells[axis * pitch + i] = gk_value_at(values, (first + i) / repeat % values->count);
            repeat *= values->count;
        }
        answer(task, space, &routine, cells, pitch, count);
        for (size_t i = 0; i < count; i++) {
            const bool holds = gk_check_holds(check, got[i]);
            sound &= holds;
            if (holds && got[i] > *maximum) *maximum = (uint32_t)got[i];
        }
    }
    return sound;
}

static gk_gene gene_of(gk_task *task, const gk_space *space, const gk_values *values, size_t param)
{
    const gk_param *params = space->module->params.at, *own = &params[param];
    gk_gene gene = {.values = values[space->bound[param].index], .ordered = !own->arguments, .parent = -1};
    if (gene.values.count > UINT32_MAX)
        gk_fail(task, GK_FAULT_INPUT, "%s: error: '%s' has %.3g values, and a search takes at most %u",
                space->module->source.name, own->name, (double)gene.values.count, UINT32_MAX);
    while (own->parent && space->bound[own->parent - 1].op != GK_OP_CELL) own = &params[own->parent - 1];
    if (own->parent) gene.parent = (int32_t)space->bound[own->parent - 1].index;
    gene.place = own->place;
    return gene;
}

uint32_t *gk_map_space(gk_task *task, gk_space *space, const gk_values *values)
{
    const gk_module *module = space->module;
    space->genes = GK_NEW(task, gk_gene, space->axes);
    space->points = 1;
    space->sound = true;
    for (size_t param = 0; param < module->params.count; param++) {
        if (space->bound[param].op != GK_OP_CELL) continue;
        const gk_gene gene = space->genes[space->bound[param].index] = gene_of(task, space, values, param);
        space->points *= (double)gene.values.count;
    }
    for (uint32_t i = 0; i < module->sinks.count; i++)
        if (module->sinks.at[i].kind == GK_SINK_REQUIRE) GK_PUSH(task, space->sinks) = i;
    uint32_t *maxima = GK_NEW(task, uint32_t, module->sinks.count);
    for (uint32_t i = 0; i < module->sinks.count; i++) {
        if (module->sinks.at[i].kind != GK_SINK_CHECK) continue;
        const gk_arena mark = task->arena;
        const bool sound = find_maximum(task, space, i, &maxima[i]);
        gk_arena_rewind(&task->arena, mark);
        if (!sound) GK_PUSH(task, space->sinks) = i;
        space->sound &= sound;
    }
    if (space->sinks.count) space->test = compile(task, space, space->sinks.at, space->sinks.count, NULL);
    return maxima;
}

static void enforce(gk_task *task, const gk_space *space, uint32_t sink, double got, const uint32_t *genes)
{
    const gk_module *module = space->module;
    bool *reads = GK_NEW(task, bool, space->axes);
    gk_text where = {0};
    compile(task, space, &sink, 1, reads);
    for (size_t param = 0; param < module->params.count; param++) {
        const uint64_t axis = space->bound[param].index;
        if (space->bound[param].op == GK_OP_CELL && reads[axis])
            gk_print(task, &where, "%s%s = %s", where.count ? ", " : "", module->params.at[param].name,
                     gk_digits(task, gk_value_at(&space->genes[axis].values, genes[axis])));
    }
    gk_enforce(task, &module->source, &module->sinks.at[sink], got, where.count ? where.at : "");
}

size_t gk_keep_allowed(gk_task *task, const gk_space *space, uint32_t *genes, size_t count)
{
    if (!space->sinks.count) return count;
    const gk_arena mark = task->arena;
    const size_t axes = space->axes;
    double *cells = GK_NEW(task, double, (axes + space->sinks.count) * count);
    for (size_t axis = 0; axis < axes; axis++)
        for (size_t i = 0; i < count; i++)
            cells[axis * count + i] = gk_value_at(&space->genes[axis].values, genes[i * axes + axis]);
    answer(task, space, &space->test, cells, count, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool allowed = true;
        for (size_t k = 0; allowed && k < space->sinks.count; k++) { /* the requirements come first */
            const gk_sink *sink = &space->module->sinks.at[space->sinks.at[k]];
            const double got = cells[(axes + k) * count + i];
            if (sink->kind == GK_SINK_REQUIRE)
                allowed = got != 0;
            else if (!gk_check_holds(sink, got))
                enforce(task, space, space->sinks.at[k], got, genes + i * axes);
        }
        if (allowed) memmove(genes + kept++ * axes, genes + i * axes, axes * sizeof *genes);
    }
    gk_arena_rewind(&task->arena, mark);
    return kept;
}
