/* How every engine cuts its work into units. */
#include "engine.h"

#include "gather.h"

double gk_crowd(gk_mode mode, size_t threads)
{
    return mode == GK_CPU ? 4096.0 * (double)threads : 1 << 18;
}

const void *gk_upload(gk_engine *engine, const void *items, size_t count, size_t size)
{
    void *copy = engine->call.alloc(engine, count * size);
    engine->call.copy(engine, copy, items, count * size, GK_TO_ENGINE);
    return copy;
}

gk_strip *gk_cut_strips(gk_task *task, const gk_work *work, size_t first, size_t last, uint32_t width,
                        uint32_t *count)
{
    *count = 0;
    for (size_t i = first; i < last; i++) *count += (work->groups[i].count + width - 1) / width;
    gk_strip *strips = GK_NEW(task, gk_strip, *count), *next = strips;
    for (size_t i = first; i < last; i++)
        for (uint32_t done = 0, all = work->groups[i].count; done < all; done += width)
            *next++ =
                (gk_strip){work->groups[i].first + done, GK_MIN(width, all - done), (uint32_t)(i - first)};
    return strips;
}

bool gk_has_few_lanes(const gk_work *work)
{
    return work->lanes < GK_FEW_LANES * work->count || (work->adjacent && work->adjacent < GK_FEW_LANES);
}

void gk_use_layout(gk_frame *frame, const gk_frame *layout)
{
    frame->strips = layout->strips;
    frame->strip_count = layout->strip_count;
    frame->across_bars = layout->across_bars;
}

void gk_cut_chunks(gk_frame *frame, bool parallel, size_t wanted, uint32_t least)
{
    size_t bars = (size_t)(frame->end - frame->begin);
    size_t chunks = parallel ? (wanted + frame->strip_count - 1) / frame->strip_count : 1;
    size_t chunk = GK_MIN(((bars + chunks - 1) / chunks + least - 1) / least * least, bars);
    frame->chunk = (int32_t)chunk;
    frame->units = (uint32_t)((bars + chunk - 1) / chunk) * frame->strip_count;
}

size_t gk_cut_tiles(gk_gathering *gathering, gk_frame *frame, size_t bytes, size_t wanted)
{
    size_t room = (bytes - sizeof(gk_bin_tile)) / sizeof(uint32_t);
    gathering->words = gathering->bins <= room / 4 ? 4 : 1;
    gathering->width = (uint32_t)GK_MIN(gathering->bins, room / 32 * 32);
    frame->strip_count = ((gathering->bins - 1) / gathering->width + 1) * gathering->lanes;
    gk_cut_chunks(frame, !gathering->clears, wanted,
                  GK_MAX(gathering->width, GK_GATHER_BLOCK)); /* worth the emptying of a tile */
    return sizeof(gk_bin_tile) + (size_t)gathering->width * gathering->words * sizeof(uint32_t);
}
