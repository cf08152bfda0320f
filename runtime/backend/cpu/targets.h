/* The instruction sets for which the CPU's loops are built, and the choice among them when they run. */
#pragma once

/* With a sanitizer, the unrolled loops and the AVX versions would take many minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define GK_CHECKED
#endif

#if defined(__clang__) || defined(GK_CHECKED)
#define GK_CPU_UNROLLED
#else
#define GK_CPU_UNROLLED _Pragma("GCC unroll 8")
#endif

#if defined(__x86_64__) && !defined(GK_CHECKED)
#define GK_WITH_AVX
#define GK_AVX2 target("avx2,fma")
#define GK_AVX512 target("avx2,fma,avx512f,avx512vl,avx512dq,avx512bw")
#define GK_HAS(feature) __builtin_cpu_supports(feature)
#define GK_WIDEST(plain, avx2, avx512)                                                                       \
    (!GK_HAS("avx2") || !GK_HAS("fma")                                ? (plain)                              \
     : GK_HAS("avx512vl") && GK_HAS("avx512dq") && GK_HAS("avx512bw") ? (avx512)                             \
                                                                      : (avx2))
#else
#define GK_WIDEST(plain, avx2, avx512) (plain)
#endif
