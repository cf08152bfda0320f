/* Gathers runs into bins, a tile of bins at a time in fast memory. A unit is one lane, one tile and a chunk
 * of bars; on a GPU a block runs it, and on the CPU one thread. */
#ifndef GK_GATHER_H
#define GK_GATHER_H

#include "ops.h"

enum {
    GK_GATHER_BLOCK = 1024,
    GK_LONG_RUN = 64,  /* bins in a tile, from which a run is shared among a warp or the block */
    GK_LONG_RUNS = 160 /* that a tile can put by for each */
};

/* The bins at, at + step and so on of a tile, up to `end`. */
typedef struct {
    uint32_t at, step, end;
    double weight;
} gk_tile_run;

/* The counts follow it, as [word][bin]. */
typedef struct {
    gk_tile_run long_runs[2][GK_LONG_RUNS];
    uint32_t long_count[2];
    bool spills; /* some run is not for the counts: a second visit adds those straight to the bins */
} gk_bin_tile;

#ifdef __CUDACC__
#define GK_BARRIER() __syncthreads()
#define GK_REJOIN() __syncwarp() /* or the threads of a warp that have parted stay apart */
#define gk_add_in_tile(address, n) atomicAdd(address, n)
#else
#define GK_BARRIER()
#define GK_REJOIN()
GK_INLINE uint32_t gk_add_in_tile(uint32_t *address, uint32_t n)
{
    return (*address += n) - n;
}
#endif

typedef struct {
    const gk_frame *frame;
    const gk_gathering *runs;
    gk_bin_tile *tile;
    uint32_t *counts;
    bool spilling;
    uint32_t lane, first;            /* the tile's first bin */
    uint64_t bins;                   /* and its number among those of all lanes */
    double heaviest;                 /* weight that a count can take from every bar of the chunk */
    gk_series fields[GK_RUN_FIELDS]; /* the lane's own; without values for a number */
} gk_gatherer;

/* The part of a run that falls to one of `among` threads. */
GK_INLINE void gk_add_run(const gk_gatherer *g, gk_tile_run run, uint32_t thread, uint32_t among)
{
    const uint32_t stride = among * run.step, width = g->runs->width;
    uint32_t at = run.at + thread * run.step;
    if (g->spilling) {
        for (; at < run.end; at += stride)
            gk_tally(g->frame, g->lane, g->runs->first_bin, g->first + at, run.weight, g->runs->bins);
    } else if (g->runs->words == 1) {
        const uint32_t whole = (uint32_t)(int32_t)run.weight;
        for (; at < run.end; at += stride) gk_add_in_tile(g->counts + at, whole);
    } else {
        const gk_fixed x = gk_to_fixed(run.weight);
        for (; at < run.end; at += stride)
            for (uint32_t word = 0, carry = 0; word < 4; word++) {
                uint32_t part = (uint32_t)((word < 2 ? x.fraction : x.whole) >> word % 2 * 32) + carry;
                carry = part < carry;
                if (part) carry = gk_add_in_tile(g->counts + (size_t)word * width + at, part) + part < part;
            }
    }
}

GK_INLINE double gk_run_field(const gk_gatherer *g, int field, int32_t bar)
{
    return g->fields[field].values ? gk_load_f64(g->fields[field], bar, 0) : g->runs->number[field];
}

/* A run with fractions, or from far outside, is added a pass at a time, over those that come near the tile.
 */
GK_INLINE void gk_add_odd_run(const gk_gatherer *g, double first, double step, double count, double weight,
                              uint32_t width)
{
    const double low = g->first, high = low + width, a = (low - 1 - first) / step,
                 b = (high + 1 - first) / step;
    const double from = fmax(fmin(a, b) - 1, 0.0), to = fmin(fmax(a, b) + 2, count);
    for (uint32_t pass = from < to ? (uint32_t)from : 0; from < to && pass < to; pass++) {
        double i = first + pass * step;
        if (i >= low && i < high) gk_tally(g->frame, g->lane, g->runs->first_bin, i, weight, g->runs->bins);
    }
}

/* The part of a bar's run that lies in the tile, if this visit is to add it. */
GK_INLINE gk_tile_run gk_clip_run(const gk_gatherer *g, int32_t bar, uint32_t width)
{
    double first = gk_run_field(g, GK_RUN_FIRST, bar), step = gk_run_field(g, GK_RUN_STEP, bar);
    double count = gk_run_field(g, GK_RUN_COUNT, bar), low = g->first;
    gk_tile_run run = {0, 1, 0, gk_run_field(g, GK_RUN_WEIGHT, bar)};
    if (!(count > 0 && fabs(run.weight) > 0)) return run;
    if (count == 1 && fabs(step) < GK_TWO_TO_53) first = floor(first), step = 1;
    double span = (count - 1) * step;
    bool is_odd =
        !(first == floor(first) && step == floor(step) && fabs(first) + fabs(span) < GK_TWO_TO_53 / 4);
    bool fits = !is_odd && fabs(run.weight) <= g->heaviest &&
                (g->runs->words == 4 || run.weight == floor(run.weight));
    if (!fits && !g->spilling) g->tile->spills = true;
    if (is_odd && g->spilling) gk_add_odd_run(g, first, step, count, run.weight, width);
    if (is_odd || fits == g->spilling) return run;
    if (step < 0) first += span;
    double end = first + fabs(span) - low + 1, at = first - low;
    if (at < 0 && end > 0) at += ceil(-at / fabs(step)) * fabs(step);
    if (!(at >= 0 && at < width && at < end)) return run;
    run.at = (uint32_t)at;
    run.step = fabs(step) < width ? (uint32_t)fabs(step) : width;
    run.end = end < width ? (uint32_t)end : width;
    return run;
}

GK_INLINE void gk_empty_tile(const gk_gatherer *g, uint32_t width, uint32_t thread, uint32_t threads)
{
    const uint64_t first = g->bins, apart = g->runs->width;
    for (uint32_t i = thread; i < width; i += threads) {
        const uint32_t *count = g->counts + i;
        if (g->runs->words == 4) {
            gk_fixed x = {(uint64_t)count[3 * apart] << 32 | count[2 * apart],
                          (uint64_t)count[apart] << 32 | *count};
            gk_add_to_bin(g->frame, first + i, x);
        } else if (g->runs->clears) {
            g->frame->wholes[first + i] = (uint64_t)(int64_t)(int32_t)*count;
        } else if (*count) {
            /* Too small to carry a bin from 2^62 to where it wraps, so nothing waits for the sum. */
            (void)gk_fetch_add(g->frame->wholes + first + i, (uint64_t)(int64_t)(int32_t)*count);
        }
    }
}

/* A long run is put by, if there is room: the longest for the whole block, the others for a warp. */
GK_INLINE bool gk_put_by(gk_bin_tile *tile, gk_tile_run run)
{
    if (run.end - run.at < GK_LONG_RUN * run.step) return false;
    for (int list = run.end - run.at < GK_GATHER_BLOCK * run.step; list < 2; list++) {
        uint32_t place = gk_add_in_tile(&tile->long_count[list], 1);
        if (place >= GK_LONG_RUNS) continue;
        tile->long_runs[list][place] = run;
        return true;
    }
    return false;
}

/* Clearing is spread among the other work, which hides it. */
GK_INLINE void gk_visit_runs(const gk_gatherer *g, int32_t begin, int32_t end, uint32_t width,
                             uint32_t thread, uint32_t threads)
{
    gk_bin_tile *tile = g->tile;
    uint32_t cleared = g->runs->clears && !g->spilling ? thread : width;
    if (!thread) tile->long_count[0] = tile->long_count[1] = 0;
    GK_BARRIER();
    for (int32_t bar = begin; bar < end; bar += (int32_t)threads) {
        gk_tile_run run = {0, 1, 0, 0};
        for (int i = 0; i < 4 && cleared < width; i++, cleared += threads)
            g->frame->fractions[g->bins + cleared] = 0;
        if (bar + (int32_t)thread < end) run = gk_clip_run(g, bar + (int32_t)thread, width);
        GK_REJOIN();
        bool is_own = run.end && (threads == 1 || !gk_put_by(tile, run));
        GK_REJOIN();
        if (is_own) gk_add_run(g, run, 0, 1);
        GK_REJOIN();
    }
    for (; cleared < width; cleared += threads) g->frame->fractions[g->bins + cleared] = 0;
    GK_BARRIER();
    const uint32_t longest = tile->long_count[0], others = tile->long_count[1];
    for (uint32_t i = 0; i < longest && i < GK_LONG_RUNS; i++)
        gk_add_run(g, tile->long_runs[0][i], thread, threads);
    for (uint32_t i = thread / 32; i < others && i < GK_LONG_RUNS; i += GK_GATHER_BLOCK / 32)
        gk_add_run(g, tile->long_runs[1][i], thread % 32, 32);
    GK_BARRIER();
}

/* The frame has a strip for each lane and tile. `threads` is GK_GATHER_BLOCK or 1. */
GK_INLINE void gk_gather_unit(const gk_frame *frame, const gk_gathering *runs, uint32_t unit, uint32_t thread,
                              uint32_t threads, gk_bin_tile *tile)
{
    const int32_t begin = gk_unit_begin(frame, unit), end = gk_unit_end(frame, unit);
    const uint32_t first = unit % frame->strip_count / runs->lanes * runs->width;
    const uint32_t width = runs->bins - first < runs->width ? runs->bins - first : runs->width;
    const double room = runs->words == 1 ? 2147483647.0 : GK_TWO_TO_53 - 1;
    gk_gatherer g = {frame,
                     runs,
                     tile,
                     (uint32_t *)(tile + 1),
                     false,
                     unit % runs->lanes,
                     first,
                     unit % runs->lanes * frame->bin_pitch + runs->first_bin + first,
                     room / (end - begin),
                     {{0}}};
    for (int field = 0; field < GK_RUN_FIELDS; field++) {
        if (!runs->series[field]) continue;
        g.fields[field] = frame->series[runs->series[field] - 1];
        g.fields[field].values = gk_locate(g.fields[field], g.fields[field].first, g.lane);
    }
    for (uint32_t i = thread; i < runs->words * runs->width; i += threads) g.counts[i] = 0;
    if (!thread) tile->spills = false;
    gk_visit_runs(&g, begin, end, width, thread, threads);
    gk_empty_tile(&g, width, thread, threads);
    if (!tile->spills) return;
    g.spilling = true;
    gk_visit_runs(&g, begin, end, width, thread, threads);
}

#endif
