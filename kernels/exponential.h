/* exp, tanh, log, log10 and pow; elementary.h has their accuracy. None needs a branch, a table or a
 * conversion between integers and doubles, so a loop over any of them vectorizes. */
#ifndef GK_EXPONENTIAL_H
#define GK_EXPONENTIAL_H

#include "base.h"

/* Adding one of these rounds a number to a whole one, which is then in the low bits of the sum. */
#define GK_ROUNDER_F32 0x1.8p23F
#define GK_ROUNDER_F64 0x1.8p52

/* ln 2 as a rounded number and what the rounding lost. */
#define GK_LN2_F32 0.6931472F
#define GK_LN2_REST_F32 (-1.9046542e-09F)
#define GK_LN2_F64 0.6931471805599453
#define GK_LN2_REST_F64 2.3190468138462996e-17

/* ---- exp and tanh: x = k ln 2 + r, with k whole and |r| <= ln 2 / 2 --------------------------------- */

GK_INLINE float gk_octave_f32(float x)
{
    return fmaf(x, 1.442695F, GK_ROUNDER_F32) - GK_ROUNDER_F32;
}

GK_INLINE double gk_octave_f64(double x)
{
    return fma(x, 1.4426950408889634, GK_ROUNDER_F64) - GK_ROUNDER_F64;
}

/* x 2^k. Two factors reach the subnormals and infinity, which one could not. */
GK_INLINE float gk_scale_f32(float x, float k)
{
    uint32_t both = gk_bits_f32(k + (GK_ROUNDER_F32 + 2 * 127)), half = both >> 1;
    return x * gk_from_bits_f32(half << 23) * gk_from_bits_f32((both - half) << 23);
}

GK_INLINE double gk_scale_f64(double x, double k)
{
    uint64_t both = gk_bits_f64(k + (GK_ROUNDER_F64 + 2 * 1023)), half = both >> 1;
    return x * gk_from_bits_f64(half << 52) * gk_from_bits_f64((both - half) << 52);
}

/* (e^r - 1 - r) / r^2 */
GK_INLINE float gk_exp_series_f32(float r)
{
    float p = 0.0013933697F;
    p = fmaf(p, r, 0.008366826F);
    p = fmaf(p, r, 0.041666478F);
    p = fmaf(p, r, 0.1666654F);
    p = fmaf(p, r, 0.5F);
    return p;
}

GK_INLINE double gk_exp_series_f64(double r)
{
    double p = 2.091949499659684e-09;
    p = fma(p, r, 2.5109169541356204e-08);
    p = fma(p, r, 2.75572592197061e-07);
    p = fma(p, r, 2.755724380751889e-06);
    p = fma(p, r, 2.4801587340607243e-05);
    p = fma(p, r, 0.00019841269886554226);
    p = fma(p, r, 0.0013888888888877447);
    p = fma(p, r, 0.008333333333321445);
    p = fma(p, r, 0.04166666666666668);
    p = fma(p, r, 0.16666666666666677);
    p = fma(p, r, 0.5);
    return p;
}

/* e^r - 1 */
GK_INLINE float gk_exp_excess_f32(float x, float k)
{
    float r = fmaf(k, -GK_LN2_REST_F32, fmaf(k, -GK_LN2_F32, x));
    return fmaf(r * r, gk_exp_series_f32(r), r);
}

GK_INLINE double gk_exp_excess_f64(double x, double k)
{
    double r = fma(k, -GK_LN2_REST_F64, fma(k, -GK_LN2_F64, x));
    return fma(r * r, gk_exp_series_f64(r), r);
}

GK_INLINE float gk_exp_f32(float x)
{
    x = fabsf(x) > 128 ? copysignf(128, x) : x;
    float k = gk_octave_f32(x);
    return gk_scale_f32(1 + gk_exp_excess_f32(x, k), k);
}

GK_INLINE double gk_exp_f64(double x)
{
    x = fabs(x) > 1024 ? copysign(1024.0, x) : x;
    double k = gk_octave_f64(x);
    return gk_scale_f64(1 + gk_exp_excess_f64(x, k), k);
}

/* With u = e^2x - 1, tanh x = u / (u + 2), which does not cancel near 0. */
GK_INLINE float gk_tanh_f32(float x)
{
    float twice = fabsf(x) > 10 ? 20 : 2 * fabsf(x);
    float k = gk_octave_f32(twice), power = gk_scale_f32(1, k);
    float u = fmaf(power, gk_exp_excess_f32(twice, k), power - 1);
    return copysignf(u / (u + 2), x);
}

GK_INLINE double gk_tanh_f64(double x)
{
    double twice = fabs(x) > 20 ? 40 : 2 * fabs(x);
    double k = gk_octave_f64(twice), power = gk_scale_f64(1, k);
    double u = fma(power, gk_exp_excess_f64(twice, k), power - 1);
    return copysign(u / (u + 2), x);
}

/* ---- log and log10: x = 2^k (1 + f), with k whole and 1 + f between the roots of 1/2 and 2 ---------- */

/* Returns f, for a positive finite x. The addition carries into the exponent from the root of 2 upwards. */
GK_INLINE float gk_log_split_f32(float x, float *k)
{
    const uint32_t one = 0x3f800000U, root_half = 0x3f3504f3U;
    bool subnormal = x < 0x1p-126F;
    uint32_t bits = gk_bits_f32(subnormal ? x * 0x1p23F : x) + (one - root_half);
    *k = (float)(int32_t)(bits >> 23) - (subnormal ? 127.0F + 23 : 127.0F);
    return gk_from_bits_f32((bits & 0x7fffffU) + root_half) - 1;
}

GK_INLINE double gk_log_split_f64(double x, double *k)
{
    const uint64_t one = 0x3ff0000000000000U, root_half = 0x3fe6a09e667f3bcdU;
    bool subnormal = x < 0x1p-1022;
    uint64_t bits = gk_bits_f64(subnormal ? x * 0x1p52 : x) + (one - root_half);
    *k =
        gk_from_bits_f64(gk_bits_f64(0x1p52) | bits >> 52) - (subnormal ? 0x1p52 + 1023 + 52 : 0x1p52 + 1023);
    return gk_from_bits_f64((bits & 0xfffffffffffffU) + root_half) - 1;
}

/* ln(1 + f) */
GK_INLINE float gk_log_series_f32(float f)
{
    float p = -0.076281734F;
    p = fmaf(p, f, 0.12911552F);
    p = fmaf(p, f, -0.13244209F);
    p = fmaf(p, f, 0.14180811F);
    p = fmaf(p, f, -0.16608769F);
    p = fmaf(p, f, 0.20002013F);
    p = fmaf(p, f, -0.250016F);
    p = fmaf(p, f, 0.33333325F);
    p = fmaf(p, f, -0.49999988F);
    return fmaf(p * f, f, f);
}

/* With s = f / (2 + f), ln(1 + f) = 2 atanh s = 2s + s^3 p(s^2), and 2s = f - s f. */
GK_INLINE double gk_log_series_f64(double f)
{
    double s = f / (2 + f), z = s * s;
    double p = 0.14797464964876322;
    p = fma(p, z, 0.15313886675602248);
    p = fma(p, z, 0.1818357136433957);
    p = fma(p, z, 0.22222198421269884);
    p = fma(p, z, 0.28571428744097693);
    p = fma(p, z, 0.3999999999940539);
    p = fma(p, z, 0.6666666666666736);
    return fma(s, fma(z, p, -f), f);
}

/* `usual` if x is positive and finite, else what any logarithm of x is. */
GK_INLINE float gk_log_edges_f32(float x, float usual)
{
    float edge = x == 0 ? -GK_INF : GK_NAN;
    usual = x < GK_INF ? usual : x;
    return x > 0 ? usual : edge;
}

GK_INLINE double gk_log_edges_f64(double x, double usual)
{
    double edge = x == 0 ? -(double)GK_INF : (double)GK_NAN;
    usual = x < GK_INF ? usual : x;
    return x > 0 ? usual : edge;
}

GK_INLINE float gk_log_f32(float x)
{
    float k, y = gk_log_series_f32(gk_log_split_f32(x, &k));
    return gk_log_edges_f32(x, fmaf(k, GK_LN2_F32, fmaf(k, GK_LN2_REST_F32, y)));
}

GK_INLINE double gk_log_f64(double x)
{
    double k, y = gk_log_series_f64(gk_log_split_f64(x, &k));
    return gk_log_edges_f64(x, fma(k, GK_LN2_F64, fma(k, GK_LN2_REST_F64, y)));
}

/* k log10(2) + y log10(e), with each constant in two parts. */
GK_INLINE float gk_log10_f32(float x)
{
    float k, y = gk_log_series_f32(gk_log_split_f32(x, &k));
    float rest = fmaf(k, -1.4320989e-08F, y * -1.010305e-08F);
    return gk_log_edges_f32(x, fmaf(k, 0.30103F, fmaf(y, 0.4342945F, rest)));
}

GK_INLINE double gk_log10_f64(double x)
{
    double k, y = gk_log_series_f64(gk_log_split_f64(x, &k));
    double rest = fma(k, -2.8037281277851704e-18, y * 1.098319650216765e-17);
    return gk_log_edges_f64(x, fma(k, 0.3010299956639812, fma(y, 0.4342944819032518, rest)));
}

/* ---- pow: e^(b ln |a|). An error in the logarithm grows by up to 745 times, so it needs more bits ---- */

/* The number hi + lo, where lo is far smaller. */
typedef struct {
    double hi, lo;
} gk_wide;

/* Needs |a| >= |b|, or a = 0. */
GK_INLINE gk_wide gk_wide_sum(gk_wide a, gk_wide b)
{
    double hi = a.hi + b.hi;
    gk_wide sum = {hi, (a.hi - hi) + b.hi + (a.lo + b.lo)};
    return sum;
}

GK_INLINE gk_wide gk_wide_product(gk_wide a, gk_wide b)
{
    double hi = a.hi * b.hi;
    gk_wide product = {hi, fma(a.hi, b.lo, fma(a.lo, b.hi, fma(a.hi, b.hi, -hi)))};
    return product;
}

/* k ln 2 + 2s + s^3 (2/3 + s^2 p(s^2)), with s as in gk_log_series_f64. */
GK_INLINE gk_wide gk_wide_log(double x)
{
    double k, f = gk_log_split_f64(x, &k);
    double inverse = 1 / (2 + f), rough = f * inverse;
    gk_wide s = {rough, fma(-rough, f, fma(-2.0, rough, f)) * inverse};
    gk_wide square = gk_wide_product(s, s);
    double z = square.hi;
    double p = 0.1199856888229398;
    p = fma(p, z, 0.1167355852602356);
    p = fma(p, z, 0.13336386262319333);
    p = fma(p, z, 0.1538455486183784);
    p = fma(p, z, 0.18181818903897076);
    p = fma(p, z, 0.22222222217218018);
    p = fma(p, z, 0.2857142857144668);
    p = fma(p, z, 0.39999999999999974);
    gk_wide two_thirds = {0.6666666666666666, 3.700743415417188e-17}, higher = {z * p, square.lo * p};
    gk_wide twice = {2 * s.hi, 2 * s.lo}, octaves = {k, 0}, ln2 = {GK_LN2_F64, GK_LN2_REST_F64};
    gk_wide odd = gk_wide_product(gk_wide_product(square, s), gk_wide_sum(two_thirds, higher));
    return gk_wide_sum(gk_wide_product(octaves, ln2), gk_wide_sum(twice, odd));
}

/* Rounds once, at the end, so a power that is representable comes out exactly. */
GK_INLINE double gk_wide_exp(gk_wide x)
{
    bool beyond = fabs(x.hi) > 1024;
    double hi = beyond ? copysign(1024.0, x.hi) : x.hi, k = gk_octave_f64(hi);
    double r = fma(k, -GK_LN2_F64, hi), rest = fma(k, -GK_LN2_REST_F64, beyond ? 0 : x.lo);
    double linear = 1 + r, curve = fma(r * r, gk_exp_series_f64(r), (1 - linear) + r);
    return gk_scale_f64(linear + fma(rest, linear + curve, curve), k);
}

/* a^b, given |a|^b. */
GK_INLINE double gk_pow_edges(double a, double b, double size)
{
    bool whole = rint(b) == b, even = rint(b / 2) * 2 == b;
    double y = fabs(a) == 1 && whole ? 1 : size;
    y = whole && !even ? copysign(y, a) : y;
    y = a < 0 && a > -GK_INF && !whole ? GK_NAN : y;
    return a == 1 || b == 0 ? 1 : y;
}

GK_INLINE float gk_pow_f32(float a, float b)
{
    return (float)gk_pow_edges(a, b, gk_exp_f64(b * gk_log_f64(fabsf(a))));
}

GK_INLINE double gk_pow_f64(double a, double b)
{
    gk_wide logarithm = gk_wide_log(fabs(a)), exponent = {b, 0};
    logarithm.hi = gk_log_edges_f64(fabs(a), logarithm.hi);
    return gk_pow_edges(a, b, gk_wide_exp(gk_wide_product(exponent, logarithm)));
}

#endif
