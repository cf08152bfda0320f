/* The macros and functions that generated code uses, beyond those of kernels/ops/. Compiled as C11, the
 * kernel becomes a function that runs one thread, which is how it is tested without a GPU. */
#pragma once

#include "kernels/ops/across.h"

/* Time tiles start on a multiple of 4 bars, and series are 16-byte aligned, so one load can read four. */
#define GK_ALIGNED_BAR(bar) ((bar) & ~3)

#ifdef __CUDACC__
#define GK_PRAGMA(text) _Pragma(#text)
#define GK_UNROLL(times) GK_PRAGMA(unroll times)
#define GK_KERNEL(threads, blocks)                                                                           \
    extern "C" __global__ void __launch_bounds__(threads, blocks)                                            \
        gk_kernel(const __grid_constant__ gk_launch_args launch)
#define GK_THREAD const uint32_t item = blockIdx.x, thread = threadIdx.x, threads = blockDim.x;
#define GK_SHARED_MEMORY __shared__
#else
#define GK_UNROLL(times)
#define GK_KERNEL(most, blocks)                                                                              \
    void gk_kernel(gk_launch_args launch, uint32_t item, uint32_t thread, uint32_t threads)
#define GK_THREAD
#define GK_SHARED_MEMORY
#endif

/* A cursor is a view of a series that starts at one bar and one value of the row: that bar becomes bar 0. */
GK_INLINE gk_series gk_cursor(gk_series series, int32_t bar, uint32_t value)
{
    series.values = gk_locate(series, bar, value);
    series.first = 0;
#ifdef __CUDACC__
    asm("" : "+l"(series.values)); /* or the compiler recomputes the address on every bar */
#endif
    return series;
}

/* The same series, for loads that need no bounds. */
GK_INLINE gk_series gk_from_origin(const gk_launch_args *args, gk_series series, uint32_t index)
{
    series.values = (void *)args->origins[index]; // NOLINT(performance-no-int-to-ptr)
    series.first = 0;
    return series;
}

/* Four bars of a series. Only the array of the series' own type is filled. */
typedef struct {
    float f32[4];
    double f64[4];
} gk_four;

GK_INLINE gk_four gk_load_four(gk_series cursor)
{
    gk_four four = {{0}, {0}};
    for (int i = 0; i < 4; i++) {
        if (cursor.type == GK_TYPE_F32) four.f32[i] = gk_load_f32(cursor, i, 0);
        if (cursor.type == GK_TYPE_F64) four.f64[i] = gk_load_f64(cursor, i, 0);
    }
    return four;
}

/* Four neighbouring lanes mostly read the same 32 bytes of a row, so each prefetches a different row. */
GK_INLINE void gk_prefetch_four(gk_series cursor, uint32_t lane)
{
#ifdef __CUDACC__
    asm volatile("prefetch.global.L1 [%0];" ::"l"(gk_locate(cursor, 8 + (int32_t)(lane % 4), 0)));
#else
    gk_prefetch(cursor, (int32_t)(lane % 4), 0);
#endif
}

/* gk_load_four for a column of data, with wide loads. The cursor must be at a multiple of 4 bars. */
GK_INLINE gk_four gk_column_four(gk_series cursor)
{
#ifdef __CUDACC__
    if (cursor.type == GK_TYPE_F32) {
        float4 all = __ldg((const float4 *)cursor.values);
        return {{all.x, all.y, all.z, all.w}, {0}};
    }
    double2 low = __ldg((const double2 *)cursor.values), high = __ldg((const double2 *)cursor.values + 1);
    return {{0}, {low.x, low.y, high.x, high.y}};
#else
    return gk_load_four(cursor);
#endif
}

/* Replaces the bar's number with a `when` block's own count of bars. */
GK_INLINE gk_coord gk_on_bar(gk_coord at, double bar)
{
    at.bar = (int32_t)bar;
    return at;
}

/* Replaces the lane's number with its offset in an ndarray. */
GK_INLINE gk_coord gk_in_array(gk_coord at, double offset)
{
    at.lane = (uint32_t)offset;
    return at;
}

/* Narrows *first..*last-1 to the bars on which every lag from `least` to `most` lies inside the series. When
 * threads take neighbouring bars, *first is rounded up so that a whole warp crosses it together. */
GK_INLINE void gk_find_edges(gk_series series, int32_t least, int32_t most, int32_t stride, int32_t end,
                             int32_t *first, int32_t *last)
{
    int64_t from = (int64_t)series.first + most;
    if (stride % 32 == 0) from = (from + 31) & ~31;
    if (from > *first) *first = from < end ? (int32_t)from : end;
    if (series.end + least < *last) *last = series.end + least;
}

/* When threads take neighbouring bars of one lane, each prefetches one cache line of the block's chunk.
 * Otherwise a filter would wait for memory twice: for the bars at its edge, and again for the rest. */
GK_INLINE void gk_prefetch_chunk(gk_series series, int32_t bar, int32_t end, int32_t stride, uint32_t value)
{
#ifdef __CUDACC__
    const int32_t line = series.type == GK_TYPE_F32 ? 32 : 16, ahead = (int32_t)threadIdx.x * (line - 1);
    if (series.pitch == 1 && stride > 1 && ahead < end - bar)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(gk_locate(series, bar + ahead, value)));
#else
    (void)series, (void)bar, (void)end, (void)stride, (void)value;
#endif
}

/* Finds a thread's routine, lane and bars. A block runs one work item, with a thread for each lane of the
 * range. Across bars, further threads take the same lanes on later bars, and all step by `stride` bars. */
#define GK_TAKE_ITEM                                                                                         \
    GK_THREAD                                                                                                \
    const gk_launch_args *args = &launch;                                                                    \
    const gk_lane_range range = gk_item_range(args, item);                                                   \
    const uint32_t later = !args->across_bars ? 0 : range.count == 1 ? thread : thread / range.count;        \
    const uint32_t routine = range.routine, lane = range.first + thread - later * range.count;               \
    const int32_t stride = (int32_t)(!args->across_bars ? 1                                                  \
                                     : range.count == 1 ? threads                                            \
                                                        : threads / range.count);                            \
    const int32_t bar = gk_item_begin(args, item) + (int32_t)later, end = gk_item_end(args, item);           \
    if (lane >= range.first + range.count || (int32_t)later >= stride || bar >= end) return;

/* ---- Routines with operations across symbols; see compiler/codegen/cuda_teams.c ---- */

/* Starts their kernel, and opens its loop over work items. */
#define GK_TAKE_TEAMS(size)                                                                                  \
    GK_THREAD                                                                                                \
    const gk_launch_args *args = &launch;                                                                    \
    GK_SHARED_MEMORY double near[GK_MEETS_IN_SHARED(size) ? GK_MEETING_ROOM(size) : 1];                      \
    gk_meeting meeting = {GK_MEETS_IN_SHARED(size) ? near : args->teams.memory + item * args->teams.doubles, \
                          size,                                                                              \
                          0,                                                                                 \
                          false,                                                                             \
                          false,                                                                             \
                          0,                                                                                 \
                          0};                                                                                \
    (void)threads;                                                                                           \
    for (uint32_t own = item; GK_TAKES_PART(thread) && own < args->items; own += args->teams.blocks)

#define GK_RUN_TEAMS(routine)                                                                                \
    routine(args, &meeting, gk_item_range(args, own), thread, gk_item_begin(args, own),                      \
            gk_item_end(args, own))

/* Runs a routine of that kernel whose lanes never meet. Its stride is always 1, but a compiler that knows so
 * does not unroll the loop over four bars, whose arrays then take local memory. */
#define GK_RUN_LANES(routine)                                                                                \
    for (uint32_t i = thread; i < gk_item_range(args, own).count; i += GK_BLOCK_THREADS(threads))            \
    routine(args, gk_item_range(args, own).first + i, gk_item_begin(args, own), gk_item_end(args, own),      \
            1 + (int32_t)args->across_bars)

#define GK_OPEN_TEAM(size)                                                                                   \
    enum {                                                                                                   \
        SIZE = (size),                                                                                       \
        THREADS = GK_BLOCK_THREADS(GK_TEAM_THREADS(size)),                                                   \
        EACH = (GK_TEAM_WIDTH(size) - 1) / THREADS + 1                                                       \
    };                                                                                                       \
    const int32_t stride = 1;                                                                                \
    (void)stride;

/* Lane k of a thread, as numbered within the block. */
#define GK_OWN_LANE (thread + k * THREADS)
#define GK_EACH_LANE                                                                                         \
    for (uint32_t k = 0; k < EACH; k++)                                                                      \
        if (at.lane = range.first + GK_OWN_LANE, GK_HAS_LANE)
#define GK_HAS_LANE                                                                                          \
    ((int)SIZE <= (int)GK_SMALL_TEAM ? GK_OWN_LANE < range.count                                             \
                                     : (k + 1) * THREADS <= SIZE || GK_OWN_LANE < SIZE)

/* The tuple of the thread's first lane, where those of the block lie side by side. */
GK_INLINE int32_t gk_first_tuple(const gk_launch_args *args, uint32_t cell, gk_lane_range range,
                                 uint32_t thread)
{
    int32_t tuple = (int32_t)*gk_row(args->cells, args, cell, range.first) + (int32_t)thread;
#ifdef __CUDACC__
    asm("" : "+r"(tuple)); /* or the compiler would convert it again at each use */
#endif
    return tuple;
}

/* Gives a / b. A GPU divides 0 in a long subroutine, for which the rest of the warp would have to wait. */
GK_INLINE double gk_div_sparse(double a, double b)
{
    if (a == 0 && b > 0) return a;
#ifdef __CUDACC__
    asm volatile("" : "+d"(a)); /* or the compiler might divide first, and choose afterwards */
#endif
    return a / b;
}

/* The bit of the value that lies `further` values past `first`. */
GK_INLINE bool gk_load_near_bit(gk_series series, int32_t bar, uint32_t first, uint32_t further)
{
    return GK_READ_ONLY(gk_bits_word(series, bar, first) + further) & gk_bit_mask(series, bar);
}

/* Prefetches the values that a large team reads on a bar. They lie side by side, so each thread asks for
 * four. `value` is that of the thread's first lane. */
GK_INLINE void gk_prefetch_team(gk_series series, int32_t bar, uint32_t value)
{
#ifdef __CUDACC__
    asm volatile("prefetch.global.L1 [%0];" ::"l"(gk_locate(series, bar, value + 3 * threadIdx.x)));
#else
    (void)series, (void)bar, (void)value;
#endif
}
