/* The math functions, with the same bits on the CPU and the GPU. They use only integer arithmetic and what
 * IEEE 754 rounds exactly, and need contraction off. Special values follow C99's Annex F.
 *
 *     function    exp   log   log10   pow   sin   cos   tan   atan   tanh   mod
 *     ULPs        1.5   1.5   2.5     1     2     2     4     2      3      as Python
 *
 * The bounds hold in both precisions, over the whole domain. pow is exact whenever its result can be, and so
 * is log10 of a normal power of ten. Of the f32 functions, only pow does f64 arithmetic. */
#pragma once

#include "kernels/ops/huge_angle.h"
#include "kernels/ops/math_tables.h"

/* Each function is written once and compiled twice. GK_PICK(a, b) is a in f32, and b in f64. */
#define GK_REAL GK_PICK(float, double)
#define GK_TYPED(name) GK_PICK(gk_##name##_f32, gk_##name##_f64)
#define GK_LIBM(name) GK_PICK(name##f, name)
#define GK_FMA GK_LIBM(fma)
#define GK_POLYNOMIAL(terms, x) GK_TYPED(horner)(terms, sizeof(terms) / sizeof *(terms), x)

/* The layout of a number's bits. */
#define GK_UINT GK_PICK(uint32_t, uint64_t)
#define GK_SIGN_BIT GK_PICK(31, 63)
#define GK_BIAS GK_PICK(127, 1023)
#define GK_MANTISSA GK_PICK(23, 52)
#define GK_HIDDEN_BIT ((GK_UINT)1 << GK_MANTISSA)

/* From GK_WHOLE up, every number is whole. So adding GK_ROUNDER rounds a number to a whole one, which is then
 * in the low bits of the sum. */
#define GK_WHOLE GK_PICK(0x1p23F, 0x1p52)
#define GK_ROUNDER GK_PICK(0x1.8p23F, 0x1.8p52)

#define GK_PICK(f32, f64) f32
#include "kernels/ops/exponential.h"
#include "kernels/ops/remainder.h"
#include "kernels/ops/trigonometric.h"
#undef GK_PICK

#define GK_PICK(f32, f64) f64
#include "kernels/ops/exponential.h"
#include "kernels/ops/power.h"
#include "kernels/ops/remainder.h"
#include "kernels/ops/trigonometric.h"
#undef GK_PICK
#undef GK_REAL
#undef GK_TYPED
#undef GK_LIBM
