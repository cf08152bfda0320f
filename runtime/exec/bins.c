/* The bins of a result. Engines add them up in fixed point (kernels/ops/bins.h). Here each gains its
 * starting value, and is rounded once. */
#include "runtime/exec/result.h"

#include "kernels/ops/ops.h"

/* A histogram of very many bins hides their clearing behind its other work, if nothing else adds to any
 * bin. */
static bool clears_its_own(const gk_tile *tile)
{
    enum { MANY_BINS = 1 << 23 };
    const gk_plan *plan = &tile->batch->plan;
    const uint64_t bins = tile->last->args.bin_pitch;
    return !gk_has_op(&gk_last_stage(tile->batch)->part[GK_BODY], GK_OP_BIN_ADD) &&
           plan->histograms.count == 1 && plan->histograms.at->bins == bins && bins >= MANY_BINS;
}

void gk_clear_bins(const gk_tile *tile)
{
    gk_engine *engine = tile->engine;
    const gk_launch_args *args = &tile->last->args;
    if (!args->wholes || engine->on_host || clears_its_own(tile)) return;
    engine->call.fill(engine, args->wholes, 0, tile->count * args->bin_pitch * sizeof(uint64_t));
    engine->call.fill(engine, args->fractions, 0, tile->count * args->bin_pitch * sizeof(uint64_t));
}

void gk_run_histograms(const gk_tile *tile, int32_t begin, int32_t end)
{
    const gk_plan *plan = &tile->batch->plan;
    for (size_t i = 0; i < plan->histograms.count; i++) {
        gk_histogram histogram = plan->histograms.at[i];
        gk_launch_args args = tile->last->args;
        args.begin = begin;
        args.end = end;
        histogram.lanes = tile->count;
        histogram.clears = !begin && !tile->engine->on_host && clears_its_own(tile);
        tile->engine->call.add_to_bins(tile->engine, histogram, args);
    }
}

static _Noreturn void refuse_overflow(const gk_batch *batch, uint64_t bin)
{
    const gk_module *module = batch->lanes->grid.module;
    size_t which = 0;
    while (bin >= batch->first_bin[which + 1]) which++;
    const gk_declared_bins *bins = &module->bins.at[which];
    gk_fail_at(batch->lanes->task, &module->source, bins->span,
               "%s[%llu] overflows: its start, each weight and its total must be below 2^53 (9e15) in size",
               bins->name, (unsigned long long)(bin - batch->first_bin[which]));
}

/* The sum of the two, or NaN if it is 2^53 or more in size. */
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

void gk_start_bins(gk_collector *c, const gk_batch *batch)
{
    gk_result *r = c->result;
    if (!batch->first_bin || r->first_bin) return;
    r->bin_names = gk_result_alloc(c, (double)r->bins, sizeof *r->bin_names, NULL);
    for (size_t i = 0; i < r->bins; i++) {
        const char *name = c->lanes->grid.module->bins.at[i].name;
        r->bin_names[i] = gk_copy_text(c->lanes->task, &r->lanes->arena, name);
    }
    r->first_bin =
        gk_copy_in(c->lanes->task, &r->lanes->arena, batch->first_bin, r->bins + 1, sizeof *r->first_bin);
    r->bin_values = gk_result_alloc(c, (double)c->room * r->first_bin[r->bins], sizeof(double), "the bins");
    r->bin_counts = gk_result_alloc(c, (double)c->room * (double)r->bins, sizeof(uint32_t), NULL);
}

void gk_keep_bins(gk_collector *c, const gk_tile *tile)
{
    const gk_batch *batch = tile->batch;
    const gk_launch_args *args = &tile->last->args;
    const gk_result *r = c->result;
    gk_engine *engine = tile->engine;
    const gk_fault_status status = gk_check_faults(tile);
    if (status.fault != UINT64_MAX) refuse_overflow(batch, (status.fault - GK_OVERFLOW) % args->bin_pitch);

    const size_t first_row = tile->first - c->first_lane,
                 bytes = tile->count * args->bin_pitch * sizeof(uint64_t);
    double *kept = r->bin_values + first_row * args->bin_pitch;
    /* If the lanes ran in order, each whole part can wait where its total will be. */
    const uint64_t *wholes =
        gk_download(engine, args->wholes, bytes, tile->projections[GK_ALL_PARAMS].lane ? NULL : kept);
    const uint64_t *fractions = status.only_whole ? NULL : gk_download(engine, args->fractions, bytes, NULL);
    double *counts = GK_NEW(engine->task, double, tile->count), *starts = tile->row;
    for (size_t i = 0, cell = batch->plan.params + batch->plan.results - 2 * r->bins; i < r->bins; i++) {
        gk_copy_cell(tile, cell++, counts, GK_FROM_ENGINE);
        gk_copy_cell(tile, cell++, starts, GK_FROM_ENGINE);
        for (uint32_t k = 0; k < tile->count; k++) {
            size_t lane = gk_lane_at(tile, k), first = batch->first_bin[i], from = k * args->bin_pitch;
            if (!(fabs(starts[k]) < GK_TWO_TO_53)) refuse_overflow(batch, first);
            gk_fixed start = gk_to_fixed(starts[k]);
            r->bin_counts[(first_row + lane) * r->bins + i] = (uint32_t)counts[k];
            for (size_t bin = first, end = first + (size_t)counts[k]; bin < end; bin++) {
                gk_fixed sum = {0, fractions ? fractions[from + bin] : 0};
                memcpy(&sum.whole, wholes + from + bin, sizeof sum.whole);
                if (isnan(kept[lane * args->bin_pitch + bin] = total_of(sum, start)))
                    refuse_overflow(batch, bin);
            }
        }
    }
}

gk_column gk_result_bins(const gk_result *result, size_t row, size_t index, size_t *count)
{
    *count = 0;
    if (row >= result->rows || index >= result->bins) return (gk_column){0};
    *count = result->bin_counts[row * result->bins + index];
    return (gk_column){result->bin_names[index], GK_F64,
                       result->bin_values + row * result->first_bin[result->bins] + result->first_bin[index]};
}
