/* See outputs.h. */
#include "runtime/plan/outputs.h"

enum { MOST_TRADE_SITES = 16 /* in any program, which is what a population makes room for */ };

/* The account's outs, as the prelude names them and as a result does. */
static const struct {
    const char *sink, *series;
} holdings[] = {
    {"_held", "holdings.position"}, {"_share", "holdings.weight"}, {"_earned", "holdings.profit"}};

/* Adds the result that an option names, if it is one of the account's. The program's own are always kept. */
static void add_metric(gk_task *task, const gk_program *program, const char *option, const char *name,
                       gk_outputs *outputs)
{
    const gk_names *usual = &program->names[GK_RESULTS], *more = &program->names[GK_MORE_RESULTS];
    gk_names all = {0};
    for (size_t i = 0; i < usual->count + more->count; i++)
        GK_PUSH(task, all) = i < usual->count ? usual->at[i] : more->at[i - usual->count];
    const int index = gk_name_index(&all, name);
    if (index < 0 || !all.at)
        gk_fail(task, GK_FAULT_USAGE, "--%s: the program has no result '%.100s'%s", option, name,
                gk_name_hint(task, &all, name));
    const bool is_own = (size_t)index >= program->metrics && (size_t)index < usual->count;
    if (!is_own && gk_name_index(&outputs->results, name) < 0)
        GK_PUSH(task, outputs->results) = all.at[index];
}

static void add_metrics_in(gk_task *task, const gk_job *job, const char *option, const char *expression,
                           gk_outputs *outputs)
{
    const gk_names names = expression ? gk_names_in_expression(task, job, option, expression) : (gk_names){0};
    for (size_t i = 0; i < names.count; i++)
        if (gk_is_result(job->program, names.at[i]))
            add_metric(task, job->program, option, names.at[i], outputs);
}

/* `by` is NULL unless --by names one result. */
static void choose_results(gk_task *task, const gk_job *job, const char *by, gk_outputs *outputs)
{
    const gk_program *program = job->program;
    const gk_names *all = &program->names[GK_RESULTS];
    char *rest = NULL, *list = job->metrics ? gk_format(task, "%s", job->metrics) : NULL;
    for (char *name = list; list && (name = strtok_r(name, ", ", &rest)); name = NULL)
        add_metric(task, program, "metrics", name, outputs);
    for (size_t i = 0; !list && i < program->metrics; i++) GK_PUSH(task, outputs->results) = all->at[i];
    if (by) add_metric(task, program, "by", by, outputs);
    add_metrics_in(task, job, "by", by ? NULL : job->by, outputs);
    add_metrics_in(task, job, "where", job->where, outputs);
    outputs->metrics = outputs->results.count;
    for (size_t i = program->metrics; i < all->count; i++) GK_PUSH(task, outputs->results) = all->at[i];
    if (list && !outputs->results.count) gk_fail(task, GK_FAULT_USAGE, "--metrics names no result");
}

static void add_segments(gk_task *task, const gk_job *job, gk_outputs *outputs)
{
    static const char *const statistics[GK_SEGMENT_FIELDS] = {"return", "mean", "std", "weight"};
    if (job->segments && !job->program->module->strategy)
        gk_fail(task, GK_FAULT_USAGE, "--segments: the program places no order");
    outputs->segments = (size_t)job->segments;
    outputs->named = outputs->results.count;
    for (size_t segment = 0; segment < outputs->segments; segment++)
        for (int field = 0; field < GK_SEGMENT_FIELDS; field++)
            GK_PUSH(task, outputs->results) = gk_format(task, "segment%zu_%s", segment, statistics[field]);
}

static void choose_series(gk_task *task, const gk_job *job, gk_outputs *outputs)
{
    const gk_program *program = job->program;
    const gk_names *outs = &program->names[GK_OUTS];
    const bool strategy = program->module->strategy;
    size_t bins = program->lines.count ? 0 : program->module->bins.count;
    if (job->bins > 0 && !bins) gk_fail(task, GK_FAULT_USAGE, "--bins: the program has no 'bins'");
    if (job->bins < 0 ? !outputs->results.count && !outs->count : job->bins) outputs->bins = bins;
    bool series = job->series < 0 ? !outputs->results.count && (outs->count || !bins) : job->series;
    if (series && !outs->count && !strategy)
        gk_fail(task, GK_FAULT_USAGE, "--series: the program has no 'out'");
    if ((job->trades || job->equity || job->holdings) && !strategy)
        gk_fail(task, GK_FAULT_USAGE, "--%s: the program places no order",
                job->trades   ? "trades"
                : job->equity ? "equity"
                              : "holdings");
    for (size_t i = 0; series && i < outs->count; i++) GK_PUSH(task, outputs->outs) = outs->at[i];
    outputs->equity = job->equity || (series && !outs->count);
    outputs->of_account = outputs->equity + (job->holdings ? GK_COUNT(holdings) : 0);
    for (size_t i = 0; job->holdings && i < GK_COUNT(holdings); i++)
        GK_PUSH(task, outputs->outs) = holdings[i].series;
    if (outputs->equity) GK_PUSH(task, outputs->outs) = "equity";
    for (size_t i = 0; job->trades && i < program->module->sinks.count; i++)
        outputs->trades += program->module->sinks.at[i].kind == GK_SINK_TRADE;
    if (job->trades && program->lines.count) outputs->trades = (size_t)MOST_TRADE_SITES * GK_TRADE_FIELDS;
}

static void add_scorer(gk_task *task, const gk_job *job, bool is_expression, gk_outputs *outputs)
{
    if (!outputs->results.count)
        gk_fail(task, GK_FAULT_USAGE, "--%s needs a program with results", job->where ? "where" : "by");
    outputs->scorer = gk_compile_scorer(
        task, job, job->by || outputs->ranked < 0 ? job->by : outputs->results.at[0], &outputs->results);
    outputs->ranked = (int)outputs->results.count;
    outputs->sign = 1;
    const char *name = "score";
    while (gk_is_result(job->program, name) || gk_name_index(&job->params, name) >= 0)
        name = gk_format(task, "%s_", name);
    outputs->score_name = is_expression ? name : NULL;
}

/* An option of the job that needs the lanes ranked, or NULL. */
static const char *ranking_option(const gk_job *job)
{
    return job->search ? "search" : job->shuffles ? "shuffles" : job->top ? "top" : NULL;
}

gk_outputs gk_choose_outputs(gk_task *task, const gk_job *job)
{
    gk_outputs outputs = {.tallies = job->explains ? GK_TALLIES : job->program->module->strategy,
                          .sign = job->by && *job->by == '-' ? -1 : 1};
    const char *by = job->by ? job->by + (outputs.sign < 0) : NULL;
    const bool is_expression = by && !gk_is_result(job->program, by);
    choose_results(task, job, is_expression ? NULL : by, &outputs);
    const char *ranks = ranking_option(job);
    if (ranks && !by && outputs.results.count != 1)
        gk_fail(task, GK_FAULT_USAGE, "--%s needs --by to name one of the program's results%s", ranks,
                gk_name_hint(task, &outputs.results, ""));
    if (job->holdout != 0 && !outputs.results.count)
        gk_fail(task, GK_FAULT_USAGE, "--holdout needs a program with results");
    outputs.ranked = by ? gk_name_index(&outputs.results, by) : ranks ? 0 : -1;
    add_segments(task, job, &outputs);
    if (is_expression || job->where || job->evolution) add_scorer(task, job, is_expression, &outputs);
    choose_series(task, job, &outputs);
    return outputs;
}

const char *gk_find_score(gk_task *task, const gk_job *job, int *sign)
{
    const gk_outputs outputs = gk_choose_outputs(task, job);
    *sign = job->by && *job->by == '-' && !outputs.score_name ? -1 : 1;
    if (outputs.score_name) return outputs.score_name;
    if (job->by) return job->by + (*sign < 0);
    return ranking_option(job) ? outputs.results.at[0] : NULL;
}

/* The index of `name` among names first..last-1, or -1. Outputs mostly come in order, so the search starts at
 * `*hint`. */
static int find_among(const gk_names *names, size_t first, size_t last, const char *name, size_t *hint)
{
    for (size_t tried = 0; tried < last - first; tried++) {
        size_t i = first + (*hint + tried) % (last - first);
        if (strcmp(names->at[i], name) != 0) continue;
        *hint = i + 1 - first;
        return (int)i;
    }
    return -1;
}

/* The cell of a result of the account's whose name starts with `_`, or -1. The totals for the segments are
 * all saved in the cells of the last segment; see exec/segments.c. */
static int internal_cell(const gk_outputs *outputs, const char *name, size_t *fills)
{
    static const char *const totals[GK_SEGMENT_FIELDS] = {"_equity", "_total", "_squares", "_weight"};
    for (int field = 0; outputs->segments && field < GK_SEGMENT_FIELDS; field++)
        if (!strcmp(totals[field], name)) return (int)outputs->results.count - GK_SEGMENT_FIELDS + field;
    static const char *const tallies[GK_TALLIES] = {"_warnings", "_too_large", "_first_unsound",
                                                    "_first_too_large", "_first_replaced"};
    for (size_t i = 0; i < GK_MIN(outputs->tallies, GK_TALLIES); i++)
        if (!strcmp(tallies[i], name)) return (int)(outputs->results.count + i);
    return *fills < outputs->fills && !strcmp(name, "_fill") ? (int)(outputs->named + (*fills)++) : -1;
}

/* Which of the outs one of the account's is, or -1. */
static int account_series(const gk_outputs *outputs, const char *name)
{
    for (size_t i = 0; i < GK_COUNT(holdings); i++)
        if (!strcmp(holdings[i].sink, name)) return gk_name_index(&outputs->outs, holdings[i].series);
    return outputs->equity ? (int)outputs->outs.count - 1 : -1;
}

gk_node *gk_route_outputs(gk_task *task, const gk_outputs *outputs, const gk_module *module,
                          const gk_plan *plan)
{
    const gk_names *results = &outputs->results, *outs = &outputs->outs, *later = &outputs->later_outs;
    gk_node *routes = GK_NEW(task, gk_node, module->sinks.count);
    size_t hint = 0, trades = 0, bins = 0, fills = 0, found = 0, later_found = 0,
           own_outs = outs->count - outputs->of_account;
    for (size_t i = 0; i < module->sinks.count; i++) {
        const gk_sink *sink = &module->sinks.at[i];
        int cell = -1, series = -1;
        switch (sink->kind) {
        case GK_SINK_METRIC: cell = find_among(results, 0, outputs->metrics, sink->name, &hint); break;
        case GK_SINK_RESULT:
            cell = find_among(results, outputs->metrics, outputs->named, sink->name, &hint);
            break;
        case GK_SINK_INTERNAL: cell = internal_cell(outputs, sink->name, &fills); break;
        case GK_SINK_OUT:
            series = find_among(outs, 0, own_outs, sink->name, &hint);
            later_found += find_among(later, 0, later->count, sink->name, &hint) >= 0;
            break;
        case GK_SINK_EQUITY: series = account_series(outputs, sink->name); break;
        case GK_SINK_TRADE: series = trades < outputs->trades ? (int)(outs->count + trades++) : -1; break;
        case GK_SINK_BINS:
            cell = outputs->bins ? (int)(results->count + outputs->tallies + bins++) : -1;
            break;
        case GK_SINK_FAULT:
        case GK_SINK_REQUIRE:
        case GK_SINK_CHECK: break;
        }
        if (sink->kind == GK_SINK_RESULT && cell < 0 &&
            (results->count || !(outs->count + outputs->bins + outputs->trades)))
            gk_fail_at(task, &module->source, sink->span, "the population's first program has no result '%s'",
                       sink->name);
        routes[i].op = cell >= 0 ? GK_OP_SAVE : series >= 0 ? GK_OP_STORE : GK_OP_END;
        routes[i].index = cell >= 0 ? plan->params + (uint32_t)cell : plan->columns + (uint32_t)series;
        found += routes[i].op != GK_OP_END;
    }
    size_t cells =
        outputs->named + (outputs->segments ? GK_SEGMENT_FIELDS : 0) + outputs->tallies + bins + fills;
    if (found != cells + outs->count + trades || later_found != later->count)
        gk_fail_at(task, &module->source, (gk_span){0},
                   "this program lacks an output of the population's first%s",
                   gk_name_hint(task,
                                later_found != later->count ? later
                                : results->count            ? results
                                                            : outs,
                                ""));
    return routes;
}
