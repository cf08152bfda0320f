/* The math functions, with the same bits on the CPU and the GPU. They use only integer arithmetic and what
 * IEEE 754 rounds exactly, and need contraction off. Special values follow C99's Annex F.
 *
 *     function    exp   log   log10   pow   sin   cos   tan   atan   tanh   mod
 *     ULPs        1.5   1.5   2.5     1     2     2     4     2      3      as Python
 *
 * The bounds hold in both precisions, over the whole domain. pow is exact whenever its result can be, and so
 * is log10 of a normal power of ten. Of the f32 functions, only pow does f64 arithmetic.
 *
 * Each polynomial is a least-squares fit of the relative error at Chebyshev nodes, with its coefficients
 * rounded from the lowest up and the rest fitted again each time. */
#ifndef GK_ELEMENTARY_H
#define GK_ELEMENTARY_H

#include "base.h"
#include "exponential.h"
#include "trigonometric.h"

/* The exact remainder of positive a and b, given a quotient whose whole part is representable. The rounded
 * quotient can be one too large, but never too small. */
GK_INLINE float gk_mod_step_f32(float a, float b)
{
    float r = fmaf(-floorf(a / b), b, a);
    return r < 0 ? r + b : r;
}

GK_INLINE double gk_mod_step_f64(double a, double b)
{
    double r = fma(-floor(a / b), b, a);
    return r < 0 ? r + b : r;
}

/* Long division, for quotients of any size. */
GK_OUTLINE float gk_mod_long_f32(float a, float b)
{
    if (!(a < GK_INF && b > 0)) return GK_NAN;
    int digits = 0;
    for (; b * 0x1p23F < a; digits++) b *= 0x1p23F;
    for (; digits >= 0; digits--, b *= 0x1p-23F) a = gk_mod_step_f32(a, b);
    return a;
}

GK_OUTLINE double gk_mod_long_f64(double a, double b)
{
    if (!(a < GK_INF && b > 0)) return GK_NAN;
    int digits = 0;
    for (; b * 0x1p52 < a; digits++) b *= 0x1p52;
    for (; digits >= 0; digits--, b *= 0x1p-52) a = gk_mod_step_f64(a, b);
    return a;
}

/* Python's %: the result has the divisor's sign. NaN for a zero divisor or an infinite dividend. */
GK_INLINE float gk_mod_f32(float a, float b)
{
    float r = fabsf(a), size = fabsf(b);
    if (!(r < size)) r = r < size * 0x1p23F ? gk_mod_step_f32(r, size) : gk_mod_long_f32(r, size);
    if (r != 0 && (a < 0) != (b < 0)) r = size - r;
    return copysignf(r, b);
}

GK_INLINE double gk_mod_f64(double a, double b)
{
    double r = fabs(a), size = fabs(b);
    if (!(r < size)) r = r < size * 0x1p52 ? gk_mod_step_f64(r, size) : gk_mod_long_f64(r, size);
    if (r != 0 && (a < 0) != (b < 0)) r = size - r;
    return copysign(r, b);
}

#endif
