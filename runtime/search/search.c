/* See search.h. */
#include "runtime/search/search.h"

#include <xxhash.h>

enum { MOST_NOTICES = 64 /* that are remembered, so as not to repeat them */ };

typedef struct {
    gk_job *job;      /* the caller's */
    gk_job *prepared; /* a copy with its defaults filled in; after a search, its lanes are the winners */
    gk_table *const *data;
    size_t count;
    gk_result *result;
    gk_subrun real, other; /* the search itself, and each later subrun in turn */
    gk_evolution evolution, on_shuffle;
    gk_search_progress progress;

    gk_context outer;    /* the caller's callbacks, which on_progress and on_notice pass on to */
    double start, share; /* of the whole, for the subrun at hand */
    bool quiet, stopped;
    bool must_finish; /* this subrun runs only winners, and goes on even if the caller stops the search */
    uint64_t notices[MOST_NOTICES];
    size_t notice_count;
} searching;

/* ---- The caller's callbacks ---- */

static int on_progress(void *user, double done)
{
    searching *s = user;
    if (s->stopped || !s->outer.progress) return 0;
    const double all = isnan(done) && s->start == 0 ? NAN : s->start + s->share * (isnan(done) ? 0 : done);
    s->stopped = s->outer.progress(s->outer.progress_user, all);
    return s->stopped && !s->must_finish;
}

static void on_notice(void *user, const char *message)
{
    searching *s = user;
    const uint64_t hash = XXH3_64bits(message, strlen(message));
    for (size_t i = 0; i < s->notice_count; i++)
        if (s->notices[i] == hash) return;
    if (s->quiet || !s->outer.notice) return;
    if (s->notice_count < MOST_NOTICES) s->notices[s->notice_count++] = hash;
    s->outer.notice(s->outer.notice_user, message);
}

/* ---- Subruns ---- */

/* Gives false if the caller stopped it. */
static bool execute(gk_task *task, gk_subrun *sub)
{
    const gk_fault fault = gk_execute_subrun(sub);
    if (fault && fault != GK_FAULT_CANCEL) gk_fail(task, fault, "%s", sub->task.message);
    return !fault;
}

/* Adds the time and the work of a subrun to the figures of the whole. */
static void end_subrun(const searching *s, gk_subrun *sub)
{
    static const gk_figure sums[] = {GK_SECONDS_INIT,   GK_SECONDS_COMPILE,  GK_SECONDS_UPLOAD,
                                     GK_SECONDS_KERNEL, GK_SECONDS_DOWNLOAD, GK_LANE_BARS,
                                     GK_CACHE_MISSES};
    if (sub->result == s->result) sub->result = NULL;
    for (size_t i = 0; sub->result && s->result && i < GK_COUNT(sums); i++)
        s->result->figures[sums[i]] += sub->result->figures[sums[i]];
    gk_free_subrun(sub);
}

/* Has a job evolve its lanes. Strategies that end with the same equity are taken to trade alike. */
static void make_it_search(gk_job *job, gk_evolution *evolution)
{
    *evolution =
        (gk_evolution){.budget = (uint64_t)job->search, .seed = (uint64_t)job->seed, .top = (size_t)job->top};
    job->evolution = evolution;
    job->metrics = job->program->module->strategy ? "final_equity" : NULL;
}

/* Has a job run just these lanes, which are few. columns[i] has each one's value of parameter i. */
static void give_lanes(gk_job *job, const double *const *columns, size_t rows)
{
    job->search = job->sample = job->shard = job->tile_lanes = 0;
    job->shards = 1;
    job->lanes = NULL;
    job->open_engine = NULL;
    if (job->mode != GK_CPU) job->mode = GK_AUTO;
    for (size_t i = 0; i < job->params.count; i++)
        job->values[i] = (gk_values){.count = rows, .list = columns[i]};
    job->in_rows = true;
}

/* ---- The real search ---- */

static void *result_alloc(gk_task *task, const searching *s, size_t count, size_t size)
{
    return gk_alloc_in(task, &s->result->lanes->arena, count, size);
}

static void keep_milestones(gk_task *task, const searching *s, const gk_evolution *e)
{
    const size_t count = e->milestone_count;
    double *lanes = result_alloc(task, s, 2 * count, sizeof *lanes), *best = lanes + count;
    for (size_t i = 0; i < count; i++) lanes[i] = e->milestones[i].lanes, best[i] = e->milestones[i].best;
    gk_table_start(task, s->job->program->ctx, "generations", count, &s->result->generations);
    gk_table_append(task, s->result->generations, "lanes", GK_F64, lanes);
    gk_table_append(task, s->result->generations, "best", GK_F64, best);
}

/* The result tells of the mode and the kernel of the search, and not of the winners' own run. */
static void describe_search(gk_task *task, const searching *s)
{
    const gk_result *search = s->real.result;
    const gk_evolution *e = &s->evolution;
    gk_result *r = s->result;
    keep_milestones(task, s, e);
    r->figures[GK_LANES] = (double)GK_MIN(e->done, e->lanes);
    if (e->done == e->first) return;
    r->mode = search->mode;
    r->device = gk_copy_text(task, &r->lanes->arena, search->device);
    for (int i = GK_REGISTERS; i <= GK_ESTIMATE_JIT; i++)
        if (i != GK_CACHE_MISSES) r->figures[i] = search->figures[i];
}

static _Noreturn void stop(gk_task *task, const gk_subrun *sub)
{
    gk_fail(task, GK_FAULT_CANCEL, "%s", sub->task.message);
}

/* Makes the lanes of s->prepared the winners. */
static void find_winners(gk_task *task, searching *s)
{
    gk_subrun *sub = gk_init_subrun(&s->real, s->prepared, s->data, s->count);
    gk_evolution *e = &s->evolution;
    make_it_search(&sub->job, e);
    if (s->job->resumed) e->resume = gk_resume_evolution, e->user = s->job;
    s->progress.evolution = e;
    const bool whole = execute(task, sub);
    size_t rows = 0;
    while (rows < GK_MIN(e->best.count, e->top) && gk_candidate_at(&e->best, rows)->merit.meets) rows++;
    if (!rows && !whole) stop(task, sub);
    if (!rows && !s->job->shuffle) gk_refuse_where(task, s->job, (double)e->lanes);
    rows = GK_MAX(rows, 1); /* on a shuffle that is no fault, and --where will drop this one */
    if (e->done < e->lanes)
        gk_notify(
            s->job->program->ctx,
            "warning: the search was stopped after %.0f of its %.0f lanes, so these are the winners so far",
            (double)GK_MIN(e->done, e->lanes), (double)e->lanes);
    const double **columns = GK_NEW(task, const double *, s->job->params.count);
    for (size_t param = 0; param < s->job->params.count; param++) {
        double *values = GK_NEW(task, double, rows);
        for (size_t row = 0; row < rows; row++)
            values[row] = gk_param_at(&e->space, param, gk_candidate_at(&e->best, row)->genes);
        columns[param] = values;
    }
    give_lanes(s->prepared, columns, rows);
}

/* A shard or a shuffle may well have no lane that meets --where. */
static void need_rows(gk_task *task, const gk_job *job, const gk_result *result)
{
    if (!result->rows && job->where && job->shards == 1 && !job->shuffle)
        gk_refuse_where(task, job, result->figures[GK_LANES]);
}

static void run_real(gk_task *task, searching *s)
{
    if (s->job->search) {
        find_winners(task, s);
        s->start = s->share, s->share = 0, s->must_finish = true;
    }
    s->other = (gk_subrun){.job = *s->prepared, .data = s->data, .count = s->count, .result = s->result};
    if (!execute(task, &s->other)) stop(task, &s->other);
    end_subrun(s, &s->other);
    need_rows(task, s->job, s->result);
    if (s->job->search) describe_search(task, s);
    s->start += s->share;
    s->share = 0;
}

/* ---- The holdout ---- */

#define HELD "holdout_"

static double *add_column(gk_task *task, const searching *s, const char *name, gk_dtype dtype)
{
    gk_table *table = s->result->lanes;
    void *values = result_alloc(task, s, table->rows, gk_dtype_size(dtype));
    gk_table_append(task, table, name, dtype, values);
    for (size_t row = 0; row < table->rows; row++) gk_column_set(table->columns[table->width - 1], row, NAN);
    return values;
}

/* Runs rows first..first+count-1, which have one symbol and one line, and fills in their columns from
 * `column` on. */
static void run_held_rows(gk_task *task, searching *s, const gk_job *job, size_t first, size_t count,
                          size_t column)
{
    const gk_result *r = s->result;
    const gk_column *columns = r->lanes->columns;
    const size_t symbol = gk_symbol_of_row(r, first);
    gk_subrun *sub = gk_init_subrun(&s->other, job, s->data, s->count);
    if (!gk_has_teams(job)) sub->data += symbol, sub->count = 1;
    if (job->program->lines.count)
        gk_limit_to_line(sub, gk_find_line(job->program, gk_column_at(columns[r->has_symbols], first)));
    const double **params = GK_NEW(task, const double *, job->params.count);
    for (size_t i = 0; i < job->params.count; i++)
        params[i] = (const double *)columns[r->first_param + i].values + first;
    give_lanes(&sub->job, params, count);
    if (!execute(task, sub)) stop(task, sub);
    const gk_result *held = sub->result;
    for (size_t i = column, own; i < r->lanes->width; i++) {
        for (own = held->keys; strcmp(held->lanes->columns[own].name, columns[i].name + strlen(HELD)) != 0;)
            own++;
        for (size_t row = 0; row < held->rows; row++) {
            const size_t number = held->numbers ? (size_t)held->numbers[row] : row;
            if (held->has_symbols && gk_symbol_of_row(held, row) != symbol) continue;
            gk_column_set(columns[i], first + number / (held->has_symbols ? sub->count : 1),
                          gk_column_at(held->lanes->columns[own], row));
        }
    }
    end_subrun(s, sub);
}

static void run_holdout(gk_task *task, searching *s)
{
    const gk_result *r = s->result;
    const gk_program *program = s->job->program;
    const size_t width = r->lanes->width;
    gk_job held = *s->prepared;
    gk_text metrics = {0};
    s->must_finish = held.top;
    held.on_holdout = true;
    held.where = NULL;
    held.top = held.shuffles = 0;
    for (size_t i = r->keys; i < width; i++) {
        const gk_column own = r->lanes->columns[i];
        const bool is_result = gk_is_result(program, own.name);
        if (is_result) held.metrics = gk_print(task, &metrics, "%s,", own.name);
        if (is_result || own.values == r->scores)
            add_column(task, s, gk_format(task, HELD "%s", own.name), own.dtype);
    }
    for (size_t first = 0, end; first < r->rows; first = end) {
        for (end = first + 1; end < r->rows && !program->lines.count &&
                              gk_symbol_of_row(r, end) == gk_symbol_of_row(r, first);)
            end++;
        run_held_rows(task, s, &held, first, end - first, width);
    }
}

/* ---- Shuffles ---- */

/* Gives false if the caller stopped it. */
static bool run_shuffle(gk_task *task, searching *s, const gk_job *job, size_t shuffle, double *best)
{
    const gk_arena mark = task->arena;
    gk_subrun *sub =
        gk_init_subrun(&s->other, job, gk_shuffle_bars(task, job, s->data, s->count, shuffle), s->count);
    sub->job.adjust = 0; /* the copies have been adjusted */
    sub->job.top = 1;
    if (job->search) make_it_search(&sub->job, &s->on_shuffle);
    const bool whole = execute(task, sub);
    if (whole)
        *best = job->search         ? gk_best_score(&s->on_shuffle)
                : sub->result->rows ? sub->result->scores[0]
                                    : NAN;
    end_subrun(s, sub);
    gk_arena_rewind(&task->arena, mark);
    return whole;
}

/* Each row is set against the best of each shuffle, so its p-value counts the whole search too. */
static void run_shuffles(gk_task *task, searching *s, const gk_job *job)
{
    gk_result *r = s->result;
    const size_t wanted = (size_t)job->shuffles;
    double *best = result_alloc(task, s, wanted, sizeof *best);
    size_t count = 0;
    s->must_finish = false;
    for (s->share = 1 / ((double)wanted + 1); count < wanted && !s->stopped; count++) {
        s->start = s->share * (double)(count + 1);
        if (!run_shuffle(task, s, job, count + 1, &best[count])) break;
    }
    s->quiet = false;
    if (count < wanted)
        gk_notify(job->program->ctx, "warning: only %zu of the %zu shuffles ran%s", count, wanted,
                  count ? ", and p_value counts those" : ", so there is no p_value");
    double *p_values = add_column(task, s, "p_value", GK_F64);
    for (size_t row = 0; row < r->rows; row++) p_values[row] = gk_p_value(r->scores[row], best, count);
    gk_table_start(task, job->program->ctx, "shuffles", count, &r->shuffles);
    gk_table_append(task, r->shuffles, "best", GK_F64, best);
}

double gk_p_value(double score, const double *best, size_t count)
{
    size_t as_well = 0;
    for (size_t i = 0; i < count; i++) as_well += best[i] >= score || isnan(score);
    return count ? (double)(1 + as_well) / (double)(1 + count) : NAN;
}

/* ---- The whole ---- */

static bool is_one_run(const gk_job *job)
{
    return !job->search && job->holdout == 0 && !job->shuffles && !job->shuffle && !job->resumed;
}

/* Gives a copy of the job with its defaults filled in, and checks its options before the search starts. */
static gk_job *prepare(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    gk_refuse_search(task, job, data, count);
    gk_job *prepared = gk_copy_in(task, &task->arena, job, 1, sizeof *job);
    prepared->kept = NULL;
    prepared->on_trades = NULL;
    if (job->search && !job->top) prepared->top = GK_SEARCH_TOP;
    const gk_outputs outputs = gk_choose_outputs(task, prepared);
    if (!job->by && (prepared->top || job->shuffles)) prepared->by = outputs.results.at[0]; /* the only one */
    return prepared;
}

const gk_job *gk_plan_search(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    if (is_one_run(job)) return job;
    gk_job *prepared = prepare(task, job, data, count);
    if (job->search) make_it_search(prepared, GK_NEW(task, gk_evolution, 1));
    return prepared;
}

static void run_all(gk_task *task, void *arg)
{
    searching *s = arg;
    const gk_job *job = s->job;
    s->prepared = prepare(task, job, s->data, s->count);
    const gk_job sweep = *s->prepared;
    const bool is_real_data = !job->shuffle;
    if (job->search) s->progress.identity = gk_identify_search(task, s->prepared, s->data, s->count);
    if (job->shuffle) {
        s->data = gk_shuffle_bars(task, &sweep, s->data, s->count, (size_t)job->shuffle);
        s->prepared->adjust = 0;
    }
    s->quiet = !is_real_data;
    s->share = is_real_data ? 1 / ((double)job->shuffles + 1) : 1;
    run_real(task, s);
    s->quiet = true;
    if (is_real_data && job->holdout != 0) run_holdout(task, s);
    if (is_real_data && job->shuffles) run_shuffles(task, s, &sweep);
    s->result->figures[GK_STOPPED] = s->stopped;
}

const gk_job *gk_run_search(gk_task *task, gk_job *job, gk_table *const *data, size_t count,
                            gk_result *result)
{
    if (is_one_run(job)) {
        gk_run_job(task, job, data, count, result);
        need_rows(task, job, result);
        return job;
    }
    gk_context *ctx = job->program->ctx;
    searching *s = GK_NEW(task, searching, 1);
    s->job = job, s->data = data, s->count = count, s->result = result;
    memcpy(&s->outer, ctx, sizeof *ctx);
    gk_on_notice(ctx, on_notice, s);
    gk_on_progress(ctx, on_progress, s);
    job->progress = &s->progress;
    const gk_fault fault = gk_try(task, run_all, s);
    job->progress = NULL;
    gk_on_notice(ctx, s->outer.notice, s->outer.notice_user);
    gk_on_progress(ctx, s->outer.progress, s->outer.progress_user);
    end_subrun(s, &s->other);
    end_subrun(s, &s->real);
    if (fault) gk_fail(task, fault, "%s", task->message);
    return s->prepared;
}
