/* What the GPU's interpreters have in common: the ways to run one operation on one value. */
#pragma once

#include "kernels/interp/interp.h"
#include "kernels/ops/execute.h"

namespace gk
{

#ifdef __CUDACC__
#define GK_METHOD __device__ __forceinline__
#define GK_UNROLLED _Pragma("unroll")
#define GK_ROLLED _Pragma("unroll 1")
#else
#define GK_METHOD inline
#define GK_UNROLLED
#define GK_ROLLED
#endif

/* A bit for each pure operation that has all the flags WITH and none of the flags WITHOUT. */
// clang-format off
template <int WITH, int WITHOUT = 0> constexpr uint64_t pure_ops = 0
#define GK_PURE(id, name, inputs, cost, flags) | (uint64_t)(((flags) & (WITH | WITHOUT)) == WITH) << GK_OP_##id
#include "kernels/abi/ops.def"
    ;
// clang-format on

/* Each of these sets is a range of opcodes from 0, so that testing for it takes a single comparison. */
constexpr uint64_t COMMON = pure_ops<GK_COMMON>, INLINED = pure_ops<0, GK_BULKY>;
constexpr int LAST_COMMON = 63 - __builtin_clzll(COMMON), LAST_INLINED = 63 - __builtin_clzll(INLINED);
static_assert(!(COMMON & (COMMON + 1)) && !(INLINED & (INLINED + 1)), "the rows of ops.def are out of order");

template <class T> GK_METHOD T apply(int op, T a, T b, T c)
{
    if constexpr (sizeof(T) == sizeof(float))
        return gk_apply_f32(op, a, b, c);
    else
        return gk_apply_f64(op, a, b, c);
}

template <class T> GK_METHOD T value_of(gk_series series, int32_t bar, uint32_t tuple)
{
    return sizeof(T) == sizeof(float) ? (T)gk_load_f32(series, bar, tuple)
                                      : (T)gk_load_f64(series, bar, tuple);
}

template <class T> GK_METHOD T apply_inline(uint32_t op, T a, T b)
{
    switch (op) {
        // clang-format off
#define GK_PURE(id, name, inputs, cost, flags) case GK_OP_##id: if constexpr (!((flags) & GK_BULKY)) return apply<T>(GK_OP_##id, a, b, 0); break;
#include "kernels/abi/ops.def"
        // clang-format on
    }
    return 0;
}

/* The slow path is not inlined, so that all the kernels share one copy. */
template <bool ATOMICS>
GK_OUTLINE double step(const gk_launch_args *args, const gk_insn *insn, gk_coord at, double a, double b,
                       double c)
{
    return gk_execute(args, *insn, at, a, b, c, ATOMICS);
}

} // namespace gk
