/* gk_run, the calls that stop short of running, and the plain parts of a result. */
#include "runtime/exec/run.h"

#include "runtime/api/explain.h"
#include "runtime/data/calendar.h"
#include "runtime/search/search.h"

#include <stdlib.h>

gk_status gk_run(gk_job *job, gk_table *const *data, size_t count, gk_result **out)
{
    gk_api_call call;
    *out = NULL;
    if (GK_ENTER(&call, job->program->ctx)) {
        if (!count) gk_fail(&call.task, GK_FAULT_USAGE, "there is no data to run on");
        const gk_job *ran =
            gk_run_search(&call.task, job, data, count, *out = gk_new_handle(&call.task, sizeof **out));
        if (!job->shuffle) gk_explain_orders(&call.task, ran, data, count, *out);
    } else {
        gk_result_free(*out);
        *out = NULL;
    }
    return gk_leave(&call);
}

gk_status gk_job_lanes(gk_job *job, uint64_t *count)
{
    gk_api_call call;
    gk_lanes lanes;
    *count = 0;
    if (GK_ENTER(&call, job->program->ctx)) {
        gk_find_tuples(&call.task, gk_plan_search(&call.task, job, NULL, 0), true, &lanes);
        *count = lanes.grid.evolution ? lanes.grid.evolution->lanes : lanes.count;
    }
    return gk_leave(&call);
}

gk_status gk_job_calendar(gk_job *job, gk_table *const *data, size_t count, gk_table **out)
{
    gk_api_call call;
    *out = NULL;
    if (GK_ENTER(&call, job->program->ctx) && count && gk_has_teams(job)) {
        gk_table_start(&call.task, job->program->ctx, "the calendar", 0, out);
        gk_find_calendar(&call.task, &(*out)->arena, data, count, job->align == GK_ALIGN_COMMON, *out);
    }
    return gk_finish_table(&call, out);
}

gk_status gk_job_segments(gk_job *job, const gk_table *data, size_t *starts)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx)) {
        if (!job->segments) gk_fail(&call.task, GK_FAULT_USAGE, "the job has no --segments");
        const gk_symbol symbol = gk_read_symbol(&call.task, job, data);
        for (size_t i = 0; i <= (size_t)job->segments; i++)
            starts[i] = (size_t)gk_segment_start(job, &symbol, i);
    }
    return gk_leave(&call);
}

/* It compiles for the first symbol alone, since gk_find_lanes has checked the columns of the others. */
static void check(gk_task *task, const gk_job *job, gk_table *const *data, size_t count)
{
    gk_lanes lanes;
    gk_find_lanes(task, job, data, count, &lanes);
    const uint64_t end = lanes.count / lanes.symbol_count;
    for (size_t i = 0; i < GK_MIN(count, lanes.symbol_count); i++) gk_warn_of_data(&lanes, &lanes.symbols[i]);
    for (uint64_t first = 0; first < end;) {
        gk_arena mark = task->arena;
        gk_batch batch = gk_next_batch(&lanes, first, end);
        gk_plan_batch(&batch, GK_CPU);
        for (size_t line = 0; line < job->program->lines.count; line++)
            if (batch.errors[line]) gk_notify(lanes.ctx, "%s", batch.errors[line]);
        first = batch.end;
        gk_arena_rewind(&task->arena, mark);
    }
}

gk_status gk_check(gk_job *job, gk_table *const *data, size_t count)
{
    gk_api_call call;
    if (GK_ENTER(&call, job->program->ctx))
        check(&call.task, gk_plan_search(&call.task, job, data, count), data, count);
    return gk_leave(&call);
}

static const char *emit(gk_task *task, gk_job *job, const char *stage)
{
    gk_lanes lanes;
    gk_find_lanes(task, gk_plan_search(task, job, NULL, 0), NULL, 0, &lanes);
    if (gk_is_population(&lanes)) gk_fail(task, GK_FAULT_USAGE, "--emit takes one program, not a population");
    gk_batch batch = gk_next_batch(&lanes, 0, lanes.count);
    gk_plan_batch(&batch, strcmp(stage, "bytecode") ? GK_JIT : GK_INTERP);
    const char *text = gk_print_stage(&batch, stage);
    return gk_copy_text(task, &job->arena, text);
}

gk_status gk_emit(gk_job *job, const char *stage, const char **text)
{
    gk_api_call call;
    *text = NULL;
    if (GK_ENTER(&call, job->program->ctx)) *text = emit(&call.task, job, stage);
    return gk_leave(&call);
}

const gk_table *gk_result_lanes(const gk_result *result)
{
    return result->lanes;
}

gk_dtype gk_result_dtype(const gk_result *result, size_t row, size_t index)
{
    const bool mixed = result->f32_results && row < result->rows && index >= result->keys;
    if (mixed && result->f32_results[row] >> GK_MIN(index - result->keys, 63) & 1) return GK_F32;
    return gk_table_column(result->lanes, index).dtype;
}

size_t gk_result_keys(const gk_result *result)
{
    return result->keys;
}

double gk_result_figure(const gk_result *result, gk_figure figure)
{
    return (size_t)figure < GK_FIGURES ? result->figures[figure] : NAN;
}

const char *gk_result_mode(const gk_result *result)
{
    return gk_mode_names[result->mode];
}

const char *gk_result_device(const gk_result *result)
{
    return result->device;
}

void gk_result_free(gk_result *result)
{
    if (!result) return;
    gk_table_free(result->generations);
    gk_table_free(result->shuffles);
    gk_table_free(result->trades);
    gk_table_free(result->lanes);
    free(result);
}

const gk_table *gk_result_trades(const gk_result *result)
{
    return result->trades;
}
