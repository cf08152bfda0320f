/* A small run on a GPU is nearly all planning. One that came to a single launch, from the caller's device
 * memory to the caller's device memory, is kept, and the same job on the same table then just makes that
 * launch again. */
#include "result.h"

#include "gpu.h"

#include <string.h>

enum { MOST_OUTS = 8 };

struct gk_repeat {
    gk_job job; /* these two as they were */
    gk_table table;
    uint64_t launch; /* its number in the GPU's state */
    gk_mode mode;
    double figures[GK_FIGURES], params[GK_MAX_PARAMS];
    gk_shape shapes[MOST_OUTS];
    gk_series series[MOST_OUTS], *engine_series;
};

/* Nothing that a run copies or derives from the data may stand between it and the kernel. */
static bool is_untouched(const gk_table *table)
{
    for (size_t i = 0; i < table->width; i++)
        if (!gk_is_on_device(table, i) || !gk_is_read_in_place(table->columns[i])) return false;
    return !table->times && !table->rank;
}

void gk_keep_run(const gk_tile *tile, const gk_series *series, const gk_frame *frame)
{
    const gk_batch *batch = tile->batch;
    gk_runner *run = batch->run;
    gk_job *job = (gk_job *)run->job;
    const gk_result *r = run->result;
    bool simple = job->series_on_device && !run->engine.on_host && run->symbols == 1 && batch->graph &&
                  !job->segments && batch->lanes->count == 1 && r->outs <= MOST_OUTS && !r->results &&
                  !r->bins && !frame->report && tile->variants->part[GK_STEP].parallel &&
                  is_untouched(batch->table);
    series += batch->plan.columns;
    for (size_t i = 0; simple && i < r->outs; i++) simple = series[i].values == r->segments->outs[i].values;
    if (!simple || !r->outs) return;
    if (!job->repeat) job->repeat = gk_alloc_in(run->task, &job->arena, 1, sizeof *job->repeat);
    struct gk_repeat *kept = job->repeat;
    memcpy(&kept->job, job, sizeof *job);
    memcpy(&kept->table, batch->table, sizeof *batch->table);
    kept->launch = gk_gpu_keep_launch(&run->engine);
    kept->mode = batch->mode;
    kept->engine_series = (gk_series *)frame->series + batch->plan.columns;
    memcpy(kept->series, series, r->outs * sizeof *series);
    memcpy(kept->shapes, batch->plan.series.at + batch->plan.columns, r->outs * sizeof *kept->shapes);
    for (size_t i = 0; i < r->params; i++) kept->params[i] = r->columns[i][0];
    for (int i = GK_REGISTERS; i < GK_FIGURES; i++)
        kept->figures[i] = i == GK_CACHE_MISSES ? 0 : r->figures[i];
}

void gk_forget_run(gk_job *job)
{
    if (job->repeat) job->repeat->launch = 0;
}

/* Asks the caller for memory, and tells the kernel where that is another. */
static bool place_outs(gk_batch *batch, struct gk_repeat *kept)
{
    gk_engine *engine = &batch->run->engine;
    gk_start_series(batch);
    for (size_t i = 0; i < batch->outputs->outs.count; i++) {
        gk_series series = kept->series[i];
        if (!(series.values = gk_out_in_place(batch, i))) return false;
        if (series.values == kept->series[i].values) continue;
        engine->call.copy(engine, kept->engine_series + i, &series, sizeof series, GK_TO_ENGINE);
        kept->series[i] = series;
    }
    return true;
}

bool gk_repeat_run(gk_runner *run)
{
    struct gk_repeat *kept = run->job->repeat;
    // NOLINTBEGIN(bugprone-suspicious-memory-comparison): they were copied byte for byte
    if (!kept || run->symbols != 1 || memcmp(&kept->job, run->job, sizeof kept->job) != 0 ||
        memcmp(&kept->table, run->data[0], sizeof kept->table) != 0)
        return false;
    // NOLINTEND(bugprone-suspicious-memory-comparison)
    run->engine = (gk_engine){.task = run->task, .ctx = run->ctx, .mode = kept->mode};
    if (!gk_gpu_has_launch(&run->engine, kept->launch)) return false;

    gk_outputs outputs = {.outs = run->job->program->names[GK_OUTS]};
    gk_lanes lanes = {0};
    gk_batch batch = {.run = run,
                      .outputs = &outputs,
                      .lanes = &lanes,
                      .count = 1,
                      .table = run->data[0],
                      .bars = (int32_t)run->data[0]->rows,
                      .plan.series.at = kept->shapes};
    gk_result *r = run->result;
    r->ranked = -1;
    gk_start_result(run, &outputs, &lanes, 1);
    if (!place_outs(&batch, kept)) {
        gk_table_free(r->lanes);
        *r = (gk_result){0};
        return false;
    }
    memcpy(r->figures, kept->figures, sizeof r->figures);
    double since = gk_now();
    gk_gpu_launch_again(&run->engine);
    gk_charge(run, GK_SECONDS_KERNEL, &since);
    r->figures[GK_LANES] = (double)(r->rows = 1);
    r->figures[GK_LANE_BARS] = batch.bars;
    for (size_t i = 0; i < r->params; i++) r->columns[i][0] = kept->params[i];
    gk_name_engine(run);
    gk_finish_result(run, &outputs);
    return true;
}
