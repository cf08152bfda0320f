/* The meaning of every operation, in both precisions: gk_add_f32, gk_add_f64 and so on. The constant
 * folder, the CPU, the interpreter and generated code all call these. */
#ifndef GK_OPS_H
#define GK_OPS_H

#include "bytecode.h"
#include "elementary.h"

/* Where a lane stands: operations that touch memory take this. */
typedef struct {
    uint32_t lane;
    int32_t bar;
} gk_place;

GK_INLINE gk_strip gk_unit_strip(const gk_frame *frame, uint32_t unit)
{
    return frame->strips[unit % frame->strip_count];
}

GK_INLINE int32_t gk_unit_begin(const gk_frame *frame, uint32_t unit)
{
    return frame->begin + (int32_t)(unit / frame->strip_count) * frame->chunk;
}

GK_INLINE int32_t gk_unit_end(const gk_frame *frame, uint32_t unit)
{
    int32_t begin = gk_unit_begin(frame, unit);
    return frame->end - begin < frame->chunk ? frame->end : begin + frame->chunk;
}

GK_INLINE double *gk_row(double *rows, const gk_frame *frame, uint32_t row, uint32_t lane)
{
    return rows + (uint64_t)row * frame->pitch + lane;
}

#ifdef __CUDACC__
#define GK_READ_ONLY(address) __ldg(address)
#else
#define GK_READ_ONLY(address) (*(address))
#endif

/* Where a series has a value. The row comes last, so that a loop over bars only steps a pointer. */
GK_INLINE char *gk_locate(gk_series series, int32_t bar, uint32_t value)
{
    const int32_t size = series.type == GK_NARROW ? sizeof(float) : sizeof(double);
    return (char *)series.values + (int64_t)(int32_t)value * size +
           (int64_t)(bar - series.first) * ((int32_t)series.pitch * size);
}

GK_INLINE bool gk_has_bar(gk_series series, int32_t bar)
{
    return (uint32_t)bar - (uint32_t)series.first < (uint32_t)(series.end - series.first);
}

/* Each row of a shared series is in other cache lines, and a lane would wait for memory on every bar. */
GK_INLINE void gk_prefetch(gk_series series, int32_t bar, uint32_t value)
{
    enum { AHEAD = 8 };
#ifdef __CUDACC__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(gk_locate(series, bar + AHEAD, value)));
#else
    __builtin_prefetch(gk_locate(series, bar + AHEAD, value));
#endif
}

#include "bins.h"

#define GK_REAL float
#define GK_TYPED(name) gk_##name##_f32
#define GK_LIBM(name) name##f
#include "arithmetic.h"
#include "series.h"
#include "window.h"
#undef GK_REAL
#undef GK_TYPED
#undef GK_LIBM

#define GK_REAL double
#define GK_TYPED(name) gk_##name##_f64
#define GK_LIBM(name) name
#include "arithmetic.h"
#include "series.h"
#include "window.h"
#undef GK_REAL
#undef GK_TYPED
#undef GK_LIBM

#endif
