/* Each lane's returns over consecutive segments of the bars. The account keeps running totals anyway, so the
 * cost is one finish at the end of each segment. The totals are saved where the last segment's results will
 * be, copied from there to the segment just ended, and turned into statistics when the run is over. */
#include "result.h"

#include <string.h>

enum { EQUITY, TOTAL, SQUARES, WEIGHT, FIELDS }; /* the last is no total, and is given as it is */
enum { FEWEST_BARS = 8 /* for each segment, so that moving its ends leaves it a few returns */ };

void gk_add_segment_results(gk_task *task, const gk_job *job, gk_outputs *outputs)
{
    static const char *const statistics[FIELDS] = {"return", "mean", "std", "weight"};
    if (job->segments && !job->program->unit->strategy)
        gk_fail(task, GK_FAULT_USAGE, "--segments: the program places no order");
    outputs->segments = (size_t)job->segments;
    outputs->named = outputs->results.count;
    for (size_t segment = 0; segment < outputs->segments; segment++)
        for (int field = 0; field < FIELDS; field++)
            GK_PUSH(task, outputs->results) = gk_format(task, "segment%zu_%s", segment, statistics[field]);
}

int gk_total_cell(const gk_outputs *outputs, const char *name)
{
    static const char *const totals[FIELDS] = {"_equity", "_total", "_squares", "_weight"};
    for (int field = 0; outputs->segments && field < FIELDS; field++)
        if (!strcmp(totals[field], name)) return (int)outputs->results.count - FIELDS + field;
    return -1;
}

void gk_check_segments(const gk_batch *batch)
{
    int segments = (int)batch->run->job->segments, bars = batch->bars - batch->first_bar;
    if (bars < FEWEST_BARS * segments)
        gk_fail(batch->run->task, GK_FAULT_INPUT,
                "%s: error: %d bars are too few for %d segments, which need %d; use more data or fewer "
                "--segments",
                batch->table->name, bars, segments, FEWEST_BARS * segments);
}

/* Between segments it is the nearest multiple of 4: see GK_ALIGNED_BAR. */
int32_t gk_segment_start(const gk_batch *batch, size_t segment)
{
    int64_t segments = batch->run->job->segments, bars = batch->bars - batch->first_bar;
    if ((int64_t)segment >= segments) return batch->bars;
    if (!segment) return batch->first_bar;
    return (int32_t)(batch->first_bar + bars * (int64_t)segment / segments + 2) / 4 * 4;
}

void gk_keep_totals(const gk_batch *batch, gk_frame frame, size_t segment)
{
    gk_engine *engine = &batch->run->engine;
    double *first = frame.cells + (batch->plan.params + batch->outputs->named) * frame.pitch;
    size_t cells = (size_t)FIELDS * frame.pitch;
    engine->call.copy(engine, first + segment * cells, first + (batch->outputs->segments - 1) * cells,
                      cells * sizeof *first, GK_WITHIN_ENGINE);
}

static void make_statistics(double *const *now, size_t row, const double *before, double returns)
{
    double total = now[TOTAL][row] - before[TOTAL], squares = now[SQUARES][row] - before[SQUARES];
    double spread = squares - total * total / returns;
    now[EQUITY][row] = before[EQUITY] == 0 ? 0 : now[EQUITY][row] / before[EQUITY] - 1;
    now[TOTAL][row] = total / returns;
    now[SQUARES][row] = spread <= 1e-10 * squares ? 0 : sqrt(spread / (returns - 1)); /* as in the account */
}

void gk_finish_segments(gk_runner *run, const gk_outputs *outputs)
{
    gk_result *r = run->result;
    double *returns = GK_NEW(run->task, double, run->symbols * outputs->segments);
    run->quiet = true;
    for (size_t symbol = 0; symbol < run->symbols; symbol++) {
        gk_batch batch = {.run = run, .table = run->data[symbol]};
        gk_read_settings(&batch);
        for (size_t i = 0; i < outputs->segments; i++) /* the first bar of all has no return */
            returns[symbol * outputs->segments + i] =
                gk_segment_start(&batch, i + 1) - gk_segment_start(&batch, i) - (i == 0);
    }
    for (size_t segment = outputs->segments; segment--;) {
        double *const *now = r->columns + r->params + outputs->named + segment * FIELDS;
        double before[FIELDS] = {[EQUITY] = run->job->settings[GK_SET_CASH]};
        for (size_t row = 0; row < r->rows; row++) {
            size_t symbol = r->symbol ? (size_t)r->symbol[row] : 0;
            for (int field = 0; segment && field < WEIGHT; field++) before[field] = now[field - FIELDS][row];
            make_statistics(now, row, before, returns[symbol * outputs->segments + segment]);
        }
    }
    memset(r->wide + outputs->named, true, FIELDS * outputs->segments);
}

typedef struct {
    gk_runner run;
    const gk_table *table;
    size_t *starts;
} asking;

static void find_starts(gk_task *task, void *arg)
{
    asking *a = arg;
    gk_batch batch = {.run = &a->run, .table = a->table};
    if (!a->run.job->segments) gk_fail(task, GK_FAULT_USAGE, "the job has no --segments");
    a->run.task = task;
    gk_read_settings(&batch);
    for (size_t segment = 0; segment <= (size_t)a->run.job->segments; segment++)
        a->starts[segment] = (size_t)gk_segment_start(&batch, segment);
}

gk_status gk_job_segments(gk_job *job, const gk_table *data, size_t *starts)
{
    asking a = {.run = {.ctx = job->program->ctx, .job = job, .quiet = true}, .table = data};
    a.starts = starts;
    return gk_guard(job->program->ctx, find_starts, &a);
}
