/* The meaning of every operation, in both precisions: gk_add_f32, gk_add_f64 and so on. The constant
 * folder, the CPU, the interpreter and generated code all call these. */
#pragma once

#include "kernels/abi/bytecode.h"
#include "kernels/ops/elementary.h"

/* A lane and a bar. Operations that read or write memory take one. */
typedef struct {
    uint32_t lane;
    int32_t bar;
} gk_coord;

GK_INLINE gk_lane_range gk_item_range(const gk_launch_args *args, uint32_t item)
{
    return args->ranges[item % args->range_count];
}

GK_INLINE int32_t gk_item_begin(const gk_launch_args *args, uint32_t item)
{
    return args->begin + (int32_t)(item / args->range_count) * args->chunk;
}

GK_INLINE int32_t gk_item_end(const gk_launch_args *args, uint32_t item)
{
    int32_t begin = gk_item_begin(args, item);
    return args->end - begin < args->chunk ? args->end : begin + args->chunk;
}

GK_INLINE double *gk_row(double *rows, const gk_launch_args *args, uint32_t row, uint32_t lane)
{
    return rows + (uint64_t)row * args->pitch + lane;
}

#ifdef __CUDACC__
#define GK_READ_ONLY(address) __ldg(address)
#else
#define GK_READ_ONLY(address) (*(address))
#endif

/* The address of a value. The row's offset is added last, so that a loop over bars only steps a pointer. */
GK_INLINE char *gk_locate(gk_series series, int32_t bar, uint32_t value)
{
    const int32_t size = series.type == GK_TYPE_F32 ? sizeof(float) : sizeof(double);
    return (char *)series.values + (int64_t)(int32_t)value * size +
           (int64_t)(bar - series.first) * ((int32_t)series.pitch * size);
}

GK_INLINE bool gk_has_bar(gk_series series, int32_t bar)
{
    return (uint32_t)bar - (uint32_t)series.first < (uint32_t)(series.end - series.first);
}

/* Each row of a wide series is in a new cache line, so without this a lane would wait on every bar. */
GK_INLINE void gk_prefetch(gk_series series, int32_t bar, uint32_t value)
{
    enum { AHEAD = 8 };
#ifdef __CUDACC__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(gk_locate(series, bar + AHEAD, value)));
#else
    __builtin_prefetch(gk_locate(series, bar + AHEAD, value));
#endif
}

/* The word of a series of bits that has `bar`, and that bar's bit in it. */
GK_INLINE uint32_t *gk_bits_word(gk_series series, int32_t bar, uint32_t value)
{
    return (uint32_t *)series.values + (uint64_t)((uint32_t)(bar - series.first) / 32) * series.pitch + value;
}

GK_INLINE uint32_t gk_bit_mask(gk_series series, int32_t bar)
{
    return 1U << ((uint32_t)(bar - series.first) % 32);
}

GK_INLINE bool gk_load_bit(gk_series series, int32_t bar, uint32_t value)
{
    return GK_READ_ONLY(gk_bits_word(series, bar, value)) & gk_bit_mask(series, bar);
}

#include "kernels/ops/bins.h"

#define GK_REAL float
#define GK_TYPED(name) gk_##name##_f32
#define GK_LIBM(name) name##f
#include "kernels/ops/arithmetic.h"
#include "kernels/ops/series.h"
#include "kernels/ops/window.h"
#undef GK_REAL
#undef GK_TYPED
#undef GK_LIBM

#define GK_REAL double
#define GK_TYPED(name) gk_##name##_f64
#define GK_LIBM(name) name
#include "kernels/ops/arithmetic.h"
#include "kernels/ops/series.h"
#include "kernels/ops/window.h"
#undef GK_REAL
#undef GK_TYPED
#undef GK_LIBM
