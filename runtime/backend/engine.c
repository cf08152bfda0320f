/* What all the engines have in common. See engine.h. */
#include "runtime/backend/engine.h"

#include "kernels/ops/across.h"
#include "kernels/ops/histogram.h"

const char *const gk_mode_names[GK_AUTO] = {"cpu", "interp", "jit"};

double gk_saturation_lanes(gk_mode mode, size_t threads)
{
    return mode == GK_CPU ? 4096.0 * (double)threads : 1 << 18;
}

void *gk_allocate(gk_engine *engine, size_t count, size_t size)
{
    engine->allocated += count * size;
    return engine->call.alloc(engine, count * size);
}

const void *gk_download(gk_engine *engine, const void *values, size_t bytes, void *spare)
{
    if (engine->on_host || !bytes) return values;
    if (!spare) spare = GK_NEW(engine->task, char, bytes);
    engine->call.copy(engine, spare, values, bytes, GK_FROM_ENGINE);
    return spare;
}

void gk_charge(gk_engine *engine, gk_figure figure, double *since)
{
    double now = gk_now();
    engine->figures[figure] += now - *since;
    *since = now;
}

const void *gk_upload(gk_engine *engine, const void *items, size_t count, size_t size)
{
    void *copy = gk_allocate(engine, count, size);
    engine->call.copy(engine, copy, items, count * size, GK_TO_ENGINE);
    return copy;
}

gk_lane_range *gk_cut_ranges(gk_task *task, const gk_work *work, size_t first, size_t last, uint32_t width,
                             uint32_t *count)
{
    *count = 0;
    for (size_t i = first; i < last; i++) *count += (work->groups[i].count + width - 1) / width;
    gk_lane_range *ranges = GK_NEW(task, gk_lane_range, *count), *next = ranges;
    for (size_t i = first; i < last; i++)
        for (uint32_t done = 0, all = work->groups[i].count; done < all; done += width)
            *next++ = (gk_lane_range){work->groups[i].first + done, GK_MIN(width, all - done),
                                      (uint32_t)(i - first)};
    return ranges;
}

bool gk_has_few_lanes(const gk_work *work)
{
    return work->lanes < GK_FEW_LANES * work->count || (work->adjacent && work->adjacent < GK_FEW_LANES);
}

gk_lane_range *gk_lay_out_teams(gk_engine *engine, const gk_work *work, size_t first, size_t last,
                                size_t doubles, size_t blocks, gk_launch_args *layout)
{
    enum { MOST_DOUBLES = 32 << 20 };
    const uint32_t size = gk_team_of(work->routines + first, last - first);
    gk_lane_range *ranges =
        gk_cut_ranges(engine->task, work, first, last, GK_TEAM_WIDTH(size), &layout->range_count);
    if (!work->parallel || work->once) blocks = GK_MIN(blocks, layout->range_count);
    if (doubles) blocks = GK_MIN(blocks, GK_MAX(MOST_DOUBLES / doubles, 1));
    layout->across_bars = false;
    layout->teams =
        (gk_teams){size, (uint32_t)blocks, gk_allocate(engine, blocks * doubles, sizeof(double)), doubles};
    return ranges;
}

void gk_use_layout(gk_launch_args *args, const gk_launch_args *layout)
{
    args->teams = layout->teams;
    args->ranges = layout->ranges;
    args->range_count = layout->range_count;
    args->across_bars = layout->across_bars;
}

void gk_cut_chunks(gk_launch_args *args, bool parallel, size_t wanted, uint32_t least)
{
    size_t bars = (size_t)(args->end - args->begin);
    size_t chunks = parallel ? (wanted + args->range_count - 1) / args->range_count : 1;
    size_t chunk = GK_MIN(((bars + chunks - 1) / chunks + least - 1) / least * least, bars);
    args->chunk = (int32_t)chunk;
    args->items = (uint32_t)((bars + chunk - 1) / chunk) * args->range_count;
}

size_t gk_cut_tiles(gk_histogram *histogram, gk_launch_args *args, size_t bytes, size_t wanted)
{
    size_t room = (bytes - sizeof(gk_bin_tile)) / sizeof(uint32_t);
    histogram->words = histogram->bins <= room / 4 ? 4 : 1;
    histogram->width = (uint32_t)GK_MIN(histogram->bins, room / 32 * 32);
    args->range_count = ((histogram->bins - 1) / histogram->width + 1) * histogram->lanes;
    gk_cut_chunks(
        args, !histogram->clears, wanted,
        GK_MAX(histogram->width, GK_HISTOGRAM_BLOCK)); /* enough bars to repay the emptying of a block */
    return sizeof(gk_bin_tile) + (size_t)histogram->width * histogram->words * sizeof(uint32_t);
}
