/* The bins of a result. Engines add them up in fixed point (kernels/bins.h); here each gains its start, and
 * is rounded once. */
#include "result.h"

#include "ops.h"

#include <string.h>

void gk_start_bins(const gk_batch *batch, gk_series_block *block)
{
    gk_runner *run = batch->run;
    gk_arena *arena = &run->result->lanes->arena;
    size_t count = batch->outputs->bins;
    block->bin_names = gk_alloc_in(run->task, arena, count, sizeof *block->bin_names);
    for (size_t i = 0; i < count; i++) {
        const char *name = batch->lanes->unit->bins.at[i].name;
        block->bin_names[i] = gk_copy_in(run->task, arena, name, strlen(name) + 1, 1);
    }
    block->first_bin = gk_copy_in(run->task, arena, batch->first_bin, count + 1, sizeof *batch->first_bin);
    block->bins =
        gk_result_alloc(run, (double)block->rows * batch->first_bin[count], sizeof(double), "the bins");
    block->bin_counts = gk_result_alloc(run, (double)block->rows * (double)count, sizeof(uint32_t), NULL);
}

void gk_place_bins(const gk_tile *tile, gk_frame *frame)
{
    const gk_batch *batch = tile->batch;
    gk_engine *engine = &batch->run->engine;
    frame->bin_pitch = batch->first_bin[batch->outputs->bins];
    frame->wholes = engine->call.alloc(engine, tile->count * frame->bin_pitch * sizeof(uint64_t));
    frame->fractions = engine->call.alloc(engine, tile->count * frame->bin_pitch * sizeof(uint64_t));
}

/* A gathering of many tiles hides the clearing behind its other work, if nothing else adds to any bin. */
static bool clears_its_own(const gk_tile *tile, const gk_frame *frame)
{
    enum { MANY_BINS = 1 << 23 };
    const gk_batch *batch = tile->batch;
    const gk_routine *step = &batch->stages[batch->plan.stages.count - 1].part[GK_STEP];
    return !gk_has_op(step, GK_OP_TALLY) && batch->plan.gatherings.count == 1 &&
           batch->plan.gatherings.at->bins == frame->bin_pitch && frame->bin_pitch >= MANY_BINS;
}

void gk_clear_bins(const gk_tile *tile, const gk_frame *frame)
{
    gk_engine *engine = &tile->batch->run->engine;
    if (engine->on_host || clears_its_own(tile, frame)) return;
    engine->call.fill(engine, frame->wholes, 0, tile->count * frame->bin_pitch * sizeof(uint64_t));
    engine->call.fill(engine, frame->fractions, 0, tile->count * frame->bin_pitch * sizeof(uint64_t));
}

void gk_gather_bins(const gk_tile *tile, gk_frame frame)
{
    const gk_plan *plan = &tile->batch->plan;
    gk_engine *engine = &tile->batch->run->engine;
    for (size_t i = 0; i < plan->gatherings.count; i++) {
        gk_gathering gathering = plan->gatherings.at[i];
        gathering.lanes = tile->count;
        gathering.clears = !frame.begin && !engine->on_host && clears_its_own(tile, &frame);
        engine->call.gather(engine, gathering, frame);
    }
}

static _Noreturn void refuse_overflow(const gk_batch *batch, uint64_t bin)
{
    const gk_unit *unit = batch->lanes->unit;
    size_t which = 0;
    while (bin >= batch->first_bin[which + 1]) which++;
    const gk_declared_bins *bins = &unit->bins.at[which];
    gk_fail_at(batch->run->task, &unit->source, bins->span,
               "%s[%llu] overflows: its start, each weight and its total must be below 2^53 (9e15) in size",
               bins->name, (unsigned long long)(bin - batch->first_bin[which]));
}

/* NaN from 2^53 on. */
static double total_of(gk_fixed sum, gk_fixed start)
{
    __extension__ typedef unsigned __int128 wide;
    wide total = ((wide)sum.whole << 64 | sum.fraction) + ((wide)start.whole << 64 | start.fraction);
    bool negative = total >> 127;
    if (negative) total = -total;
    if (total >> (64 + 53)) return NAN;
    double size = (uint64_t)total ? (double)total / GK_TWO_TO_64 : (double)(int64_t)(total >> 64);
    return negative ? -size : size;
}

/* On the host, in `spare` if they have to be copied. */
static const uint64_t *fetch(gk_engine *engine, const uint64_t *words, size_t count, void *spare)
{
    if (engine->on_host) return words;
    if (!spare) spare = GK_NEW(engine->task, uint64_t, count);
    engine->call.copy(engine, spare, words, count * sizeof *words, GK_FROM_ENGINE);
    return spare;
}

void gk_keep_bins(const gk_tile *tile, gk_frame frame)
{
    const gk_batch *batch = tile->batch;
    const gk_outputs *outputs = batch->outputs;
    gk_engine *engine = &batch->run->engine;
    const gk_series_block *block = gk_block_of(batch->run->result, batch->first_row);
    const gk_space *order = &tile->spaces[GK_EVERY_LANE];
    gk_report report = gk_read_report(engine, batch->lanes->unit, &frame);
    if (report.fault != UINT64_MAX) refuse_overflow(batch, (report.fault - GK_OVERFLOW) % frame.bin_pitch);

    size_t all = tile->count * frame.bin_pitch;
    double *kept = block->bins + tile->first * frame.bin_pitch;
    const uint64_t *wholes = fetch(engine, frame.wholes, all, order->lane ? NULL : kept);
    const uint64_t *fractions = report.only_whole ? NULL : fetch(engine, frame.fractions, all, NULL);
    double *counts = GK_NEW(engine->task, double, tile->count),
           *starts = GK_NEW(engine->task, double, tile->count);
    for (size_t i = 0, cell = outputs->results.count + outputs->tally; i < outputs->bins; i++) {
        gk_fetch_cell(tile, frame, cell++, counts);
        gk_fetch_cell(tile, frame, cell++, starts);
        for (uint32_t lane = 0; lane < tile->count; lane++) {
            size_t row = gk_grid_lane(order, lane), first = batch->first_bin[i],
                   from = lane * frame.bin_pitch;
            if (!(fabs(starts[lane]) < GK_TWO_TO_53)) refuse_overflow(batch, first);
            gk_fixed start = gk_to_fixed(starts[lane]);
            block->bin_counts[(tile->first + row) * outputs->bins + i] = (uint32_t)counts[lane];
            for (size_t bin = first, end = first + (size_t)counts[lane]; bin < end; bin++) {
                gk_fixed sum = {0, fractions ? fractions[from + bin] : 0};
                memcpy(&sum.whole, wholes + from + bin,
                       sizeof sum.whole); /* it may lie where its total will */
                if (isnan(kept[row * frame.bin_pitch + bin] = total_of(sum, start)))
                    refuse_overflow(batch, bin);
            }
        }
    }
}

gk_column gk_result_bins(const gk_result *result, size_t row, size_t index, size_t *count)
{
    *count = 0;
    if (row >= result->rows || index >= result->bins) return (gk_column){0};
    const gk_series_block *block = gk_block_of(result, row);
    row -= block->first_row;
    *count = block->bin_counts[row * result->bins + index];
    return (gk_column){block->bin_names[index], GK_F64,
                       block->bins + row * block->first_bin[result->bins] + block->first_bin[index]};
}
