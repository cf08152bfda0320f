/* What generated code is written over. As C11 it makes a function that runs one thread of the kernel, which
 * is how it is tested without a GPU. */
#ifndef GK_GENERATED_H
#define GK_GENERATED_H

#include "ops.h"

/* Tiles start on a multiple of 4 bars and series on one of 16 bytes, so that one load can serve four bars. */
#define GK_ALIGNED_BAR(bar) ((bar) & ~3)

#ifdef __CUDACC__
#define GK_PRAGMA(text) _Pragma(#text)
#define GK_UNROLL(times) GK_PRAGMA(unroll times)
#define GK_KERNEL(threads)                                                                                   \
    extern "C" __global__ void __launch_bounds__(threads) gk_kernel(const __grid_constant__ gk_frame launch)
#define GK_THREAD const uint32_t unit = blockIdx.x, thread = threadIdx.x, threads = blockDim.x;
#else
#define GK_UNROLL(times)
#define GK_KERNEL(most) void gk_kernel(gk_frame launch, uint32_t unit, uint32_t thread, uint32_t threads)
#define GK_THREAD
#endif

/* A lane's value of a series, from a bar on: a series whose bar 0 is that one. */
GK_INLINE gk_series gk_cursor(gk_series series, int32_t bar, uint32_t value)
{
    series.values = gk_locate(series, bar, value);
    series.first = 0;
#ifdef __CUDACC__
    asm("" : "+l"(series.values)); /* or the compiler works the address out afresh on every bar */
#endif
    return series;
}

/* Four bars, in the array of their series' type. */
typedef struct {
    float narrow[4];
    double wide[4];
} gk_four;

GK_INLINE gk_four gk_load_four(gk_series cursor)
{
    gk_four four = {{0}, {0}};
    for (int i = 0; i < 4; i++) {
        if (cursor.type == GK_NARROW) four.narrow[i] = gk_load_f32(cursor, i, 0);
        if (cursor.type == GK_WIDE) four.wide[i] = gk_load_f64(cursor, i, 0);
    }
    return four;
}

/* Four neighbouring lanes mostly read the same 32 bytes, so each asks for one of the next four rows. */
GK_INLINE void gk_prefetch_four(gk_series cursor, uint32_t lane)
{
#ifdef __CUDACC__
    asm volatile("prefetch.global.L1 [%0];" ::"l"(gk_locate(cursor, 8 + (int32_t)(lane % 4), 0)));
#else
    gk_prefetch(cursor, (int32_t)(lane % 4), 0);
#endif
}

/* The same as gk_load_four for a column, from a multiple of 4 on, where one load can serve several bars. */
GK_INLINE gk_four gk_column_four(gk_series cursor)
{
#ifdef __CUDACC__
    if (cursor.type == GK_NARROW) {
        float4 all = __ldg((const float4 *)cursor.values);
        return {{all.x, all.y, all.z, all.w}, {0}};
    }
    double2 low = __ldg((const double2 *)cursor.values), high = __ldg((const double2 *)cursor.values + 1);
    return {{0}, {low.x, low.y, high.x, high.y}};
#else
    return gk_load_four(cursor);
#endif
}

/* The same lane, where a `when` has counted `bar` bars. */
GK_INLINE gk_place gk_on_bar(gk_place at, double bar)
{
    at.bar = (int32_t)bar;
    return at;
}

/* The same bar, for the lane that has this offset in an array. */
GK_INLINE gk_place gk_in_array(gk_place at, double offset)
{
    at.lane = (uint32_t)offset;
    return at;
}

/* Narrows *first..*last-1 to bars that have the series at all lags from `least` to `most`. Threads on
 * neighbouring bars reach the first of them a warp at a time. */
GK_INLINE void gk_find_edges(gk_series series, int32_t least, int32_t most, int32_t stride, int32_t end,
                             int32_t *first, int32_t *last)
{
    int64_t from = (int64_t)series.first + most;
    if (stride % 32 == 0) from = (from + 31) & ~31;
    if (from > *first) *first = from < end ? (int32_t)from : end;
    if (series.end + least < *last) *last = series.end + least;
}

/* Where threads take neighbouring bars of one lane, each asks for a cache line of what the block will read. A
 * filter would otherwise wait for memory at its first edge, and again after it. */
GK_INLINE void gk_prefetch_chunk(gk_series series, int32_t bar, int32_t end, int32_t stride, uint32_t value)
{
#ifdef __CUDACC__
    const int32_t line = series.type == GK_NARROW ? 32 : 16, ahead = (int32_t)threadIdx.x * (line - 1);
    if (series.pitch == 1 && stride > 1 && ahead < end - bar)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(gk_locate(series, bar + ahead, value)));
#else
    (void)series, (void)bar, (void)end, (void)stride, (void)value;
#endif
}

/* A block runs a unit. Its threads are the strip's lanes, and across bars they go on with the next bars. */
#define GK_TAKE_UNIT                                                                                         \
    GK_THREAD                                                                                                \
    const gk_frame *frame = &launch;                                                                         \
    const gk_strip strip = gk_unit_strip(frame, unit);                                                       \
    const uint32_t later = !frame->across_bars ? 0 : strip.count == 1 ? thread : thread / strip.count;       \
    const uint32_t routine = strip.routine, lane = strip.first + thread - later * strip.count;               \
    const int32_t stride = (int32_t)(!frame->across_bars ? 1                                                 \
                                     : strip.count == 1  ? threads                                           \
                                                         : threads / strip.count);                            \
    const int32_t bar = gk_unit_begin(frame, unit) + (int32_t)later, end = gk_unit_end(frame, unit);         \
    if (lane >= strip.first + strip.count || (int32_t)later >= stride || bar >= end) return;

#endif
