/* See explain.h. To keep the place of an order in every lane would slow every sweep down. So a run only
 * counts, and the lane with the most such orders then runs again, alone. */
#include "runtime/api/explain.h"

#include "runtime/data/calendar.h"
#include "runtime/search/search.h"

enum { EARLY_BARS = 4096 /* most such orders come while the indicators warm up */ };

/* Leaves the subrun only the lane that `lane` describes, with no outputs but the tallies. */
static void narrow(gk_subrun *sub, const gk_noted_lane *lane)
{
    gk_job *alone = &sub->job;
    if (alone->program->lines.count) gk_limit_to_line(sub, alone->program->lines.at + lane->line);
    for (size_t i = 0; i < alone->params.count; i++)
        alone->values[i] = (gk_values){.count = 1, .list = &lane->params[i]};
    alone->top = alone->sample = alone->shuffles = 0;
    alone->lanes = NULL;
    alone->by = alone->where = NULL;
    alone->open_engine = NULL;
    alone->mode = sub->data[0]->on_device ? GK_INTERP : GK_CPU;
    alone->explains = true;
}

/* Runs the lane on this data. If that finds as many orders as the whole run did, it fills in the lane's
 * tallies and gives true. */
static bool find_tallies(gk_task *task, const gk_job *job, gk_table *const *data, size_t symbols,
                         bool replaced, gk_noted_lane *lane)
{
    gk_context *ctx = job->program->ctx;
    gk_notice_fn *notice = ctx->notice;
    gk_progress_fn *progress = ctx->progress;
    gk_subrun *sub = gk_init_subrun(GK_NEW(task, gk_subrun, 1), job, data, symbols);
    narrow(sub, lane);
    ctx->notice = NULL; /* the run has given them all */
    ctx->progress = NULL;
    const gk_fault fault = gk_execute_subrun(sub);
    ctx->notice = notice;
    ctx->progress = progress;
    const gk_noted_lane *again = fault ? NULL : replaced ? &sub->result->replaced : &sub->result->unplaced;
    const bool found = again && again->orders == lane->orders;
    if (found) memcpy(lane->tallies, again->tallies, sizeof lane->tallies);
    gk_free_subrun(sub);
    return found;
}

static bool run_again(gk_task *task, const gk_job *job, gk_table *const *data, size_t symbols, bool replaced,
                      gk_noted_lane *lane)
{
    gk_table *table = data[lane->symbol];
    if (gk_has_teams(job)) return find_tallies(task, job, data, symbols, replaced, lane);
    if (table->rows > 4 * (size_t)EARLY_BARS && !table->rank && !table->on_device) {
        gk_table *early = gk_copy_in(task, &task->arena, table, 1, sizeof *table);
        early->rows = EARLY_BARS;
        if (find_tallies(task, job, &early, 1, replaced, lane)) return true;
    }
    return find_tallies(task, job, &table, 1, replaced, lane);
}

/* As in " in the lane with fast = 5, slow = 20", or empty for a job of one lane. */
static const char *name_lane(gk_task *task, const gk_job *job, const gk_result *result,
                             const gk_noted_lane *lane)
{
    const char *text = "";
    for (size_t i = 0; i < job->params.count && result->figures[GK_LANES] > 1; i++)
        if (!isnan(lane->params[i]))
            text = gk_format(task, "%s%s%s = %s", text, *text ? ", " : " in the lane with ",
                             job->params.at[i], gk_digits(task, lane->params[i]));
    return text;
}

static const gk_ast *find_call(const gk_ast *ast, uint32_t start)
{
    const gk_ast *found = NULL;
    for (; ast && !found; ast = ast->next) {
        if (ast->kind == GK_AST_CALL && ast->span.start == start) return ast;
        if (!(found = find_call(ast->a, start)) && !(found = find_call(ast->b, start)))
            found = find_call(ast->c, start);
    }
    return found;
}

/* A table with a symbol's name, and the bars that its lanes run over. */
static const gk_table *bars_of(gk_task *task, const gk_job *job, gk_table *const *data, size_t symbols,
                               size_t own)
{
    if (!gk_has_teams(job)) return data[own];
    gk_table *calendar = GK_NEW(task, gk_table, 1);
    gk_find_calendar(task, &task->arena, data, symbols, job->align == GK_ALIGN_COMMON, calendar);
    calendar->name = data[own]->name;
    return calendar;
}

/* Points at the call of the order that a lane's tally `first` holds, if any. */
static void point_at_order(gk_task *task, const gk_job *job, const gk_table *table, const gk_noted_lane *lane,
                           size_t first, const char *what, const char *advice)
{
    if (!(lane->tallies[first] > 0)) return;
    const gk_program *program = job->program;
    const gk_source *source =
        program->lines.count ? &program->lines.at[lane->line].source : &program->module->source;
    const uint64_t place = (uint64_t)lane->tallies[first] - 1;
    const size_t bar = place / GK_MAX_SOURCE;
    const char *when = table->times ? gk_format(task, " (%s)", gk_spell_time(task, table, bar)) : "";
    const char *text =
        gk_format(task, "%s, first on bar %zu%s of %s%s", what, bar, when, table->name, advice);
    const gk_ast *call = find_call(gk_parse(task, source), place % GK_MAX_SOURCE);
    gk_notify(program->ctx, "%s",
              gk_point_at(task, source, call ? call->span : (gk_span){0}, "warning", text));
}

static const char *count_orders(gk_task *task, double count, const char *lane, const char *cause)
{
    return gk_format(task, "%.0f order%s%s %s", count, count == 1 ? "" : "s", lane, cause);
}

void gk_explain_orders(gk_task *task, const gk_job *job, gk_table *const *data, size_t symbols,
                       const gk_result *result)
{
    static const char replaces[] = "replaced an earlier one of the same bar",
                      slots[] = "; the account holds one market order, one resting buy and one resting sell";
    if (!result->unplaced.orders && !result->replaced.orders) return;
    gk_context *ctx = job->program->ctx;
    const bool reruns = ctx->notice && job->shards == 1; /* each shard would name a lane of its own */
    gk_noted_lane lane = result->unplaced;
    if (lane.orders && reruns && run_again(task, job, data, symbols, false, &lane)) {
        const char *name = name_lane(task, job, result, &lane);
        const double too_large = lane.tallies[GK_TALLY_TOO_LARGE];
        const gk_table *bars = bars_of(task, job, data, symbols, lane.symbol);
        point_at_order(task, job, bars, &lane, GK_TALLY_FIRST_UNSOUND,
                       count_orders(task, (double)lane.orders - too_large, name,
                                    "had an argument that is NaN or negative"),
                       "; an indicator is NaN while it warms up");
        point_at_order(
            task, job, bars, &lane, GK_TALLY_FIRST_TOO_LARGE,
            count_orders(task, too_large, name, "asked for more than --max-leverage times the equity"), "");
    }
    lane = result->replaced;
    if (lane.orders && reruns && run_again(task, job, data, symbols, true, &lane))
        point_at_order(
            task, job, bars_of(task, job, data, symbols, lane.symbol), &lane, GK_TALLY_FIRST_REPLACED,
            gk_format(task, "this order%s %s", name_lane(task, job, result, &lane), replaces), slots);
    else if (lane.orders)
        gk_notify(ctx, "%s: warning: an order %s%s", job->program->module->source.name, replaces, slots);
}
