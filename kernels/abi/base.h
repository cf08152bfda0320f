/* Types and macros that let kernels/ compile as C11, as CUDA C++, and under NVRTC, which has no libc. */
#pragma once

#ifdef __CUDACC_RTC__
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#endif

#ifdef __CUDACC__
#define GK_INLINE static __device__ __forceinline__
#define GK_OUTLINE static __device__ __noinline__ /* for long, rarely used functions */
#define GK_TABLE static __device__ const
#define GK_BARRIER() __syncthreads()
#else
#define GK_INLINE static inline __attribute__((always_inline))
#define GK_OUTLINE static __attribute__((noinline, unused))
#define GK_TABLE static const __attribute__((unused))
#define GK_BARRIER() (void)0
#endif

/* Tells a GPU's assembler how often a block of code runs, if the loop over bars runs GK_BAR_FREQUENCY times.
 * It then spills its registers in the rare blocks, and not on the usual path. */
#define GK_BAR_FREQUENCY 100000
#if defined(__CUDACC__) && __CUDACC_VER_MAJOR__ >= 13
#define GK_FREQUENCY(times) asm volatile(".pragma \"frequency %0\";" ::"n"(times))
#else
#define GK_FREQUENCY(times) (void)0
#endif

/* Reinterpret a float as its bits, and back. */
#ifdef __CUDACC__
#define gk_bits_f32(x) __float_as_uint(x)
#define gk_bits_f64(x) ((uint64_t)__double_as_longlong(x))
#define gk_from_bits_f32(bits) __uint_as_float(bits)
#define gk_from_bits_f64(bits) __longlong_as_double((int64_t)(bits))
#else
#define GK_REINTERPRET(name, from, to)                                                                       \
    GK_INLINE to name(from x)                                                                                \
    {                                                                                                        \
        to y;                                                                                                \
        memcpy(&y, &x, sizeof y);                                                                            \
        return y;                                                                                            \
    }
GK_REINTERPRET(gk_bits_f32, float, uint32_t)
GK_REINTERPRET(gk_bits_f64, double, uint64_t)
GK_REINTERPRET(gk_from_bits_f32, uint32_t, float)
GK_REINTERPRET(gk_from_bits_f64, uint64_t, double)
#endif

#define GK_NAN gk_from_bits_f32(0x7fc00000U)
#define GK_INF gk_from_bits_f32(0x7f800000U)
