/* The lanes of an array: for each setting of the parameters, one for each place on its other axes. A lane
 * knows its place by one more parameter, the offset of its first value. */
#include "run.h"

static void refuse_options(const gk_runner *run, const gk_outputs *outputs, const gk_table *array)
{
    const gk_job *job = run->job;
    bool more = outputs->outs.count + outputs->bins + outputs->trades;
    const char *fault = run->symbols > 1                ? "beside other data"
                        : job->program->lines.count     ? "with a population"
                        : more && (job->top || job->by) ? "with --top or --by, unless only results are kept"
                        : outputs->outs.count && job->shards > 1
                            ? "with --shard, unless only results are kept"
                            : NULL;
    if (fault)
        gk_fail(run->task, GK_FAULT_USAGE, "%s is an array, which cannot be run %s", array->name, fault);
}

void gk_find_places(const gk_runner *run, const gk_outputs *outputs, gk_lanes *lanes)
{
    const gk_table *array = NULL;
    for (size_t i = 0; i < run->symbols; i++)
        if (run->data[i]->rank) array = run->data[i];
    if (!array) return;
    refuse_options(run, outputs, array);
    lanes->places = gk_table_places(array);
    double count = (double)lanes->count * (double)lanes->places;
    if (lanes->axes == GK_MAX_PARAMS || count > GK_MAX_LANES)
        gk_fail(run->task, GK_FAULT_INPUT,
                "%s: error: an array takes at most %.0e lanes, and %d parameters that vary", array->name,
                GK_MAX_LANES, GK_MAX_PARAMS - 1);
    if (outputs->outs.count && count * (double)array->rows > INT32_MAX)
        gk_fail(run->task, GK_FAULT_INPUT,
                "%s: error: an out would have %.3g values, and an array's has at most %d; run fewer settings "
                "at a time",
                array->name, count * (double)array->rows, INT32_MAX);
    lanes->value_counts[lanes->axes] = lanes->places;
    lanes->count *= lanes->places;
}

static double offset_of(uint64_t place, uint64_t pitch, uint64_t bars)
{
    return (double)(place / pitch * pitch * bars + place % pitch); // NOLINT(bugprone-integer-division)
}

double gk_out_offset(const gk_batch *batch, uint64_t lane)
{
    return offset_of(lane, batch->plan.series.at->pitch, batch->table->rows);
}

void gk_take_params(gk_batch *batch, uint64_t first, size_t count, double *params)
{
    gk_task *task = batch->run->task;
    gk_context *ctx = batch->run->ctx;
    gk_lanes *lanes = batch->lanes;
    uint64_t places = lanes->places, lane = batch->first_lane + first;
    if (!first || places) gk_seek_lane(task, ctx, lanes, places ? lane / places : lane);
    if (!places) {
        gk_take_lanes(task, ctx, lanes, count, params);
        return;
    }
    size_t start = lane % places, settings = (start + count - 1) / places + 1,
           pitch = gk_table_pitch(batch->table);
    double *grid = GK_NEW(task, double, settings * lanes->axes);
    gk_take_lanes(task, ctx, lanes, settings, grid);
    for (size_t i = 0; i < count; i++) {
        for (size_t axis = 0; axis < lanes->axes; axis++)
            params[axis * count + i] = grid[axis * settings + (start + i) / places];
        params[lanes->axes * count + i] = offset_of((start + i) % places, pitch, batch->table->rows);
    }
}
