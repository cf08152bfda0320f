/* The histogram kernel, which adds runs (see gk_histogram) to bins. It cuts the bins into tiles that fit in
 * fast memory, counts there, and then flushes the counts to the real bins. A work item is one lane, one tile
 * and one chunk of bars. A block runs it on a GPU, and one thread on the CPU.
 *
 * A run that the counts cannot hold exactly spills: a second visit to the bars adds it straight to the real
 * bins. */
#pragma once

#include "kernels/ops/ops.h"

enum {
    GK_HISTOGRAM_BLOCK = 1024,
    GK_LONG_RUN = 64,  /* a run that hits this many bins of a tile is shared among threads */
    GK_LONG_RUNS = 160 /* the room in each list of such runs */
};

/* The part of a run that lies in a tile: the bins at, at + step and so on, below `end`. */
typedef struct {
    uint32_t at, step, end;
    double weight;
} gk_tile_run;

/* The header of a tile. Its counts follow it in memory, as [word][bin]. */
typedef struct {
    gk_tile_run long_runs[2][GK_LONG_RUNS]; /* those that the block shares, and those that a warp does */
    uint32_t long_count[2];
    bool spills; /* some run needs the second visit */
} gk_bin_tile;

#ifdef __CUDACC__
#define GK_REJOIN() __syncwarp() /* reconverges a warp after a branch */
#define gk_add_in_tile(address, n) atomicAdd(address, n)
#else
#define GK_REJOIN()
GK_INLINE uint32_t gk_add_in_tile(uint32_t *address, uint32_t n)
{
    return (*address += n) - n;
}
#endif

typedef struct {
    const gk_launch_args *args;
    const gk_histogram *runs;
    gk_bin_tile *tile;
    uint32_t *counts;
    bool spilling;                   /* this is the second visit */
    uint32_t lane, first;            /* `first` is the tile's first bin */
    uint64_t offset;                 /* that bin's offset among the bins of all lanes */
    double heaviest;                 /* the largest weight that cannot overflow a count in this chunk */
    gk_series fields[GK_RUN_FIELDS]; /* this lane's view of each; `values` is NULL for a constant */
} gk_histogram_thread;

/* Adds this thread's share of a run that is divided among `among` threads. */
GK_INLINE void gk_add_run(const gk_histogram_thread *h, gk_tile_run run, uint32_t thread, uint32_t among)
{
    const uint32_t stride = among * run.step, width = h->runs->width;
    uint32_t at = run.at + thread * run.step;
    if (h->spilling) {
        for (; at < run.end; at += stride)
            gk_bin_add(h->args, h->lane, h->runs->first_bin, h->first + at, run.weight, h->runs->bins);
    } else if (h->runs->words == 1) {
        const uint32_t whole = (uint32_t)(int32_t)run.weight;
        for (; at < run.end; at += stride) gk_add_in_tile(h->counts + at, whole);
    } else {
        const gk_fixed x = gk_to_fixed(run.weight);
        for (; at < run.end; at += stride)
            for (uint32_t word = 0, carry = 0; word < 4; word++) {
                uint32_t part = (uint32_t)((word < 2 ? x.fraction : x.whole) >> word % 2 * 32) + carry;
                carry = part < carry;
                if (part) carry = gk_add_in_tile(h->counts + (size_t)word * width + at, part) + part < part;
            }
    }
}

GK_INLINE double gk_run_field(const gk_histogram_thread *h, int field, int32_t bar)
{
    return h->fields[field].values ? gk_load_f64(h->fields[field], bar, 0) : h->runs->number[field];
}

/* A run is irregular if its first bin or its step is fractional or huge. Its additions go to the real bins
 * one by one, as the program's loop would make them. Only the passes that land near the tile are tried. */
GK_INLINE void gk_add_irregular_run(const gk_histogram_thread *h, double first, double step, double count,
                                    double weight, uint32_t width)
{
    const double low = h->first, high = low + width, a = (low - 1 - first) / step,
                 b = (high + 1 - first) / step;
    const double from = fmax(fmin(a, b) - 1, 0.0), to = fmin(fmax(a, b) + 2, count);
    for (uint32_t pass = from < to ? (uint32_t)from : 0; from < to && pass < to; pass++) {
        double i = first + pass * step;
        if (i >= low && i < high) gk_bin_add(h->args, h->lane, h->runs->first_bin, i, weight, h->runs->bins);
    }
}

/* Clips a bar's run to the tile. The result is empty (`end` is 0) if the run is not for this visit. */
GK_INLINE gk_tile_run gk_clip_run(const gk_histogram_thread *h, int32_t bar, uint32_t width)
{
    double first = gk_run_field(h, GK_RUN_FIRST, bar), step = gk_run_field(h, GK_RUN_STEP, bar);
    double count = gk_run_field(h, GK_RUN_COUNT, bar), low = h->first;
    gk_tile_run run = {0, 1, 0, gk_run_field(h, GK_RUN_WEIGHT, bar)};
    if (!(count > 0 && fabs(run.weight) > 0)) return run;
    if (count == 1 && fabs(step) < GK_TWO_TO_53) first = floor(first), step = 1;
    double span = (count - 1) * step;
    bool irregular =
        !(first == floor(first) && step == floor(step) && fabs(first) + fabs(span) < GK_TWO_TO_53 / 4);
    bool fits = !irregular && fabs(run.weight) <= h->heaviest &&
                (h->runs->words == 4 || run.weight == floor(run.weight));
    if (!fits && !h->spilling) h->tile->spills = true;
    if (irregular && h->spilling) gk_add_irregular_run(h, first, step, count, run.weight, width);
    if (irregular || fits == h->spilling) return run;
    if (step < 0) first += span;
    double end = first + fabs(span) - low + 1, at = first - low;
    if (at < 0 && end > 0) at += ceil(-at / fabs(step)) * fabs(step);
    if (!(at >= 0 && at < width && at < end)) return run;
    run.at = (uint32_t)at;
    run.step = fabs(step) < width ? (uint32_t)fabs(step) : width;
    run.end = end < width ? (uint32_t)end : width;
    return run;
}

GK_INLINE void gk_flush_tile(const gk_histogram_thread *h, uint32_t width, uint32_t thread, uint32_t threads)
{
    const uint64_t first = h->offset, apart = h->runs->width;
    for (uint32_t i = thread; i < width; i += threads) {
        const uint32_t *count = h->counts + i;
        if (h->runs->words == 4) {
            gk_fixed x = {(uint64_t)count[3 * apart] << 32 | count[2 * apart],
                          (uint64_t)count[apart] << 32 | *count};
            gk_add_to_bin(h->args, first + i, x);
        } else if (h->runs->clears) {
            h->args->wholes[first + i] = (uint64_t)(int64_t)(int32_t)*count;
        } else if (*count) {
            /* A count is too small to wrap a bin around, so nothing waits for the sum to check it. */
            (void)gk_fetch_add(h->args->wholes + first + i, (uint64_t)(int64_t)(int32_t)*count);
        }
    }
}

/* Queues a long run for the whole block or, if it is shorter, for a warp. Gives false if the run is short or
 * the lists are full, and the thread must then add it alone. */
GK_INLINE bool gk_queue_long_run(gk_bin_tile *tile, gk_tile_run run)
{
    if (run.end - run.at < GK_LONG_RUN * run.step) return false;
    for (int list = run.end - run.at < GK_HISTOGRAM_BLOCK * run.step; list < 2; list++) {
        uint32_t index = gk_add_in_tile(&tile->long_count[list], 1);
        if (index >= GK_LONG_RUNS) continue;
        tile->long_runs[list][index] = run;
        return true;
    }
    return false;
}

/* Adds the runs of bars begin..end-1. With `clears`, it also zeroes the bins' fractions, a few at a time
 * between the runs, which hides the cost of those writes. */
GK_INLINE void gk_visit_runs(const gk_histogram_thread *h, int32_t begin, int32_t end, uint32_t width,
                             uint32_t thread, uint32_t threads)
{
    gk_bin_tile *tile = h->tile;
    uint32_t cleared = h->runs->clears && !h->spilling ? thread : width;
    if (!thread) tile->long_count[0] = tile->long_count[1] = 0;
    GK_BARRIER();
    for (int32_t bar = begin; bar < end; bar += (int32_t)threads) {
        gk_tile_run run = {0, 1, 0, 0};
        for (int i = 0; i < 4 && cleared < width; i++, cleared += threads)
            h->args->fractions[h->offset + cleared] = 0;
        if (bar + (int32_t)thread < end) run = gk_clip_run(h, bar + (int32_t)thread, width);
        GK_REJOIN();
        bool is_own = run.end && (threads == 1 || !gk_queue_long_run(tile, run));
        GK_REJOIN();
        if (is_own) gk_add_run(h, run, 0, 1);
        GK_REJOIN();
    }
    for (; cleared < width; cleared += threads) h->args->fractions[h->offset + cleared] = 0;
    GK_BARRIER();
    const uint32_t longest = tile->long_count[0], others = tile->long_count[1];
    for (uint32_t i = 0; i < longest && i < GK_LONG_RUNS; i++)
        gk_add_run(h, tile->long_runs[0][i], thread, threads);
    for (uint32_t i = thread / 32; i < others && i < GK_LONG_RUNS; i += GK_HISTOGRAM_BLOCK / 32)
        gk_add_run(h, tile->long_runs[1][i], thread % 32, 32);
    GK_BARRIER();
}

/* Runs one work item. `args->range_count` is lanes x tiles, and `threads` is GK_HISTOGRAM_BLOCK or 1. */
GK_INLINE void gk_histogram_item(const gk_launch_args *args, const gk_histogram *runs, uint32_t item,
                                 uint32_t thread, uint32_t threads, gk_bin_tile *tile)
{
    const int32_t begin = gk_item_begin(args, item), end = gk_item_end(args, item);
    const uint32_t first = item % args->range_count / runs->lanes * runs->width;
    const uint32_t width = runs->bins - first < runs->width ? runs->bins - first : runs->width;
    const double room = runs->words == 1 ? 2147483647.0 : GK_TWO_TO_53 - 1;
    const uint32_t lane = item % runs->lanes;
    const uint64_t offset = lane * args->bin_pitch + runs->first_bin + first;
    const double heaviest = room / (end - begin);
    uint32_t *counts = (uint32_t *)(tile + 1);
    gk_histogram_thread h = {args, runs, tile, counts, false, lane, first, offset, heaviest, {{0}}};
    for (int field = 0; field < GK_RUN_FIELDS; field++) {
        if (!runs->series[field]) continue;
        h.fields[field] = args->series[runs->series[field] - 1];
        h.fields[field].values = gk_locate(h.fields[field], h.fields[field].first, h.lane);
    }
    for (uint32_t i = thread; i < runs->words * runs->width; i += threads) h.counts[i] = 0;
    if (!thread) tile->spills = false;
    gk_visit_runs(&h, begin, end, width, thread, threads);
    gk_flush_tile(&h, width, thread, threads);
    if (!tile->spills) return;
    h.spilling = true;
    gk_visit_runs(&h, begin, end, width, thread, threads);
}
