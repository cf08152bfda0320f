/* Decides what a run computes. Whatever is not routed to a cell or a series here is dead code. */
#include "run.h"

#include <string.h>

static int need_result(gk_task *task, const gk_job *job, const char *option, const char *name)
{
    const gk_names *results = &job->program->names[GK_RESULTS];
    int index = gk_name_index(results, name);
    if (index < 0)
        gk_fail(task, GK_FAULT_USAGE, "--%s: the program has no result '%.100s'%s", option, name,
                gk_name_hint(task, results, name));
    return index;
}

static void add_metric(gk_task *task, const gk_program *program, gk_outputs *outputs, int index)
{
    const char *name = program->names[GK_RESULTS].at[index];
    if ((size_t)index < program->metrics && gk_name_index(&outputs->results, name) < 0)
        GK_PUSH(task, outputs->results) = name;
}

static void choose_results(gk_task *task, const gk_job *job, const char *by, gk_outputs *outputs)
{
    const gk_program *program = job->program;
    const gk_names *all = &program->names[GK_RESULTS];
    char *rest = NULL, *list = job->metrics ? gk_format(task, "%s", job->metrics) : NULL;
    for (char *name = list; list && (name = strtok_r(name, ", ", &rest)); name = NULL)
        add_metric(task, program, outputs, need_result(task, job, "metrics", name));
    for (size_t i = 0; !list && i < program->metrics; i++) add_metric(task, program, outputs, (int)i);
    if (by) add_metric(task, program, outputs, need_result(task, job, "by", by));
    outputs->metrics = outputs->results.count;
    for (size_t i = program->metrics; i < all->count; i++) GK_PUSH(task, outputs->results) = all->at[i];
    if (list && !outputs->results.count) gk_fail(task, GK_FAULT_USAGE, "--metrics names no result");
}

gk_outputs gk_choose_outputs(gk_task *task, const gk_job *job, int *ranked, double *sign)
{
    const gk_program *program = job->program;
    const gk_names *outs = &program->names[GK_OUTS];
    const bool strategy = program->unit->strategy;
    gk_outputs outputs = {.tally = strategy};
    *sign = job->by && *job->by == '-' ? -1 : 1;
    const char *by = job->by ? job->by + (*sign < 0) : NULL;
    choose_results(task, job, by, &outputs);
    if (job->top && !by && outputs.results.count != 1)
        gk_fail(task, GK_FAULT_USAGE, "--top needs --by to name one of the program's results%s",
                gk_name_hint(task, &outputs.results, ""));
    *ranked = by ? gk_name_index(&outputs.results, by) : job->top ? 0 : -1;
    gk_add_segment_results(task, job, &outputs);

    size_t bins = program->lines.count ? 0 : program->unit->bins.count;
    if (job->bins > 0 && !bins) gk_fail(task, GK_FAULT_USAGE, "--bins: the program has no 'bins'");
    if (job->bins < 0 ? !outputs.results.count && !outs->count : job->bins) outputs.bins = bins;
    bool series = job->series < 0 ? !outputs.results.count && (outs->count || !bins) : job->series;
    if (series && !outs->count && !strategy)
        gk_fail(task, GK_FAULT_USAGE, "--series: the program has no 'out'");
    if ((job->trades || job->equity) && !strategy)
        gk_fail(task, GK_FAULT_USAGE, "--%s: the program places no order", job->trades ? "trades" : "equity");
    for (size_t i = 0; series && i < outs->count; i++) GK_PUSH(task, outputs.outs) = outs->at[i];
    outputs.equity = job->equity || (series && !outs->count);
    if (outputs.equity) GK_PUSH(task, outputs.outs) = "equity";
    for (size_t i = 0; job->trades && i < program->unit->roots.count; i++)
        outputs.trades += program->unit->roots.at[i].kind == GK_ROOT_TRADE;
    return outputs;
}

/* The place of `name` among names first..last-1, or -1. Outputs mostly come in order, so the search starts
 * at `*hint`. */
static int place_among(const gk_names *names, size_t first, size_t last, const char *name, size_t *hint)
{
    for (size_t tried = 0; tried < last - first; tried++) {
        size_t i = first + (*hint + tried) % (last - first);
        if (strcmp(names->at[i], name) != 0) continue;
        *hint = i + 1 - first;
        return (int)i;
    }
    return -1;
}

gk_node *gk_route_outputs(gk_task *task, const gk_outputs *outputs, const gk_unit *unit, const gk_plan *plan)
{
    const gk_names *results = &outputs->results, *outs = &outputs->outs;
    gk_node *routes = GK_NEW(task, gk_node, unit->roots.count);
    size_t hint = 0, trades = 0, bins = 0, routed = 0, own_outs = outs->count - outputs->equity;
    for (size_t i = 0; i < unit->roots.count; i++) {
        const gk_root *root = &unit->roots.at[i];
        int cell = -1, series = -1;
        switch (root->kind) {
        case GK_ROOT_METRIC: cell = place_among(results, 0, outputs->metrics, root->name, &hint); break;
        case GK_ROOT_RESULT:
            cell = place_among(results, outputs->metrics, outputs->named, root->name, &hint);
            break;
        case GK_ROOT_TALLY:
            cell = outputs->tally && !strcmp(root->name, "_unplaced") ? (int)results->count
                                                                      : gk_total_cell(outputs, root->name);
            break;
        case GK_ROOT_OUT: series = place_among(outs, 0, own_outs, root->name, &hint); break;
        case GK_ROOT_EQUITY: series = outputs->equity ? (int)own_outs : -1; break;
        case GK_ROOT_TRADE: series = outputs->trades ? (int)(outs->count + trades++) : -1; break;
        case GK_ROOT_BINS: cell = outputs->bins ? (int)(results->count + outputs->tally + bins++) : -1; break;
        case GK_ROOT_FAULT:
        case GK_ROOT_REQUIRE:
        case GK_ROOT_CHECK: break;
        }
        if (root->kind == GK_ROOT_RESULT && cell < 0 &&
            (results->count || !(outs->count + outputs->bins + outputs->trades)))
            gk_fail_at(task, &unit->source, root->span, "the population's first program has no result '%s'",
                       root->name);
        routes[i].op = cell >= 0 ? GK_OP_SAVE : series >= 0 ? GK_OP_STORE : GK_OP_END;
        routes[i].index = cell >= 0 ? plan->params + (uint32_t)cell : plan->columns + (uint32_t)series;
        routed += routes[i].op != GK_OP_END;
    }
    size_t totals = outputs->segments ? (results->count - outputs->named) / outputs->segments : 0;
    if (routed != outputs->named + totals + outputs->tally + bins + outs->count + outputs->trades)
        gk_fail_at(task, &unit->source, (gk_span){0},
                   "this program lacks an output of the population's first%s",
                   gk_name_hint(task, results->count ? results : outs, ""));
    return routes;
}
