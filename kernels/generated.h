/* What generated code is written over. As C11 it makes a function that runs one thread of the kernel, which
 * is how it is tested without a GPU. */
#ifndef GK_GENERATED_H
#define GK_GENERATED_H

#include "ops.h"

/* Tiles start on a multiple of 4 bars and series on one of 32 bytes, so that one load can serve four bars. */
#define GK_ALIGNED_BAR(bar) ((bar) & ~3)

#ifdef __CUDACC__
#define GK_PRAGMA(text) _Pragma(#text)
#define GK_UNROLL(times) GK_PRAGMA(unroll times)
#define GK_ALIGNED(address) __builtin_assume_aligned(address, 32)
#define GK_KERNEL(threads)                                                                                   \
    extern "C" __global__ void __launch_bounds__(threads) gk_kernel(const __grid_constant__ gk_frame launch)
#define GK_THREAD const uint32_t unit = blockIdx.x, thread = threadIdx.x, threads = blockDim.x;
#else
#define GK_UNROLL(times)
#define GK_ALIGNED(address) (address)
#define GK_KERNEL(most) void gk_kernel(gk_frame launch, uint32_t unit, uint32_t thread, uint32_t threads)
#define GK_THREAD
#endif

/* A block runs a unit. Its threads are the strip's lanes, or neighbouring bars of its one lane. */
#define GK_TAKE_UNIT                                                                                         \
    GK_THREAD                                                                                                \
    const gk_frame *frame = &launch;                                                                         \
    const gk_strip strip = gk_unit_strip(frame, unit);                                                       \
    const uint32_t routine = strip.routine, lane = strip.first + (frame->across_bars ? 0 : thread);          \
    const int32_t bar = gk_unit_begin(frame, unit) + (frame->across_bars ? (int32_t)thread : 0);             \
    const int32_t end = gk_unit_end(frame, unit), stride = frame->across_bars ? (int32_t)threads : 1;        \
    if (lane >= strip.first + strip.count || bar >= end) return;

#endif
