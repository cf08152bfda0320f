/* sin, cos, tan and atan; elementary.h has their accuracy. */
#ifndef GK_TRIGONOMETRIC_H
#define GK_TRIGONOMETRIC_H

#include "base.h"
#include "exponential.h"

/* ---- An angle as quadrant * pi/2 + rest, with |rest| <= pi/4. Only quadrant mod 4 matters ----------- */

typedef struct {
    float rest;
    uint32_t quadrant;
} gk_angle_f32;

typedef struct {
    double rest;
    uint32_t quadrant;
} gk_angle_f64;

/* |rest| = size / 2^shift */
typedef struct {
    uint64_t size;
    uint32_t shift, quadrant;
    bool negative;
} gk_angle_fixed;

/* 1 / 2pi in binary, with the point after the first word. */
GK_TABLE uint64_t gk_turns_per_radian[] = {
    0x0000000000000000U, 0x28be60db9391054aU, 0x7f09d5f47d4d3770U, 0x36d8a5664f10e410U, 0x7f9458eaf7aef158U,
    0x6dc91b8e909374b8U, 0x01924bba82746487U, 0x3f877ac72c4a69cfU, 0xba208d7d4baed121U, 0x3a671c09ad17df90U,
    0x4e64758e60d4ce7dU, 0x272117e2ef7e4a0eU, 0xc7fe25fff7816603U, 0xfbcbc462d6829b47U, 0xdb4d9fb3c9f2c26dU,
    0xd3d18fd9a797fa8bU, 0x5d49eeb1faf97c5eU, 0xcf41ce7de294a4baU, 0x9afed7ec47e35742U, 0x1580cc11bf1edaeaU,
};

/* The 64 bits of 1 / 2pi that follow the first `skipped` after the point, which may be negative. */
GK_INLINE uint64_t gk_turn_bits(int skipped)
{
    int word = (skipped + 64) / 64, bit = (skipped + 64) % 64;
    return gk_turns_per_radian[word] << bit | gk_turns_per_radian[word + 1] >> 1 >> (63 - bit);
}

/* The upper half of a 128-bit product. */
GK_INLINE uint64_t gk_multiply_high(uint64_t a, uint64_t b)
{
    const uint64_t low = 0xffffffffU;
    uint64_t left = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
    uint64_t right = (a & low) * (b >> 32) + (left & low);
    return (a >> 32) * (b >> 32) + (left >> 32) + (right >> 32);
}

/* Reduces digits * 2^exponent, as Payne and Hanek do: the earlier bits of 1 / 2pi give only whole turns, so
 * they are skipped. No double is within 2^-62 of a multiple of pi/2, so 128 bits of the turn are enough. */
GK_INLINE gk_angle_fixed gk_reduce_fixed(uint64_t digits, int exponent)
{
    uint64_t middle = gk_turn_bits(exponent + 64),
             below = gk_multiply_high(digits, gk_turn_bits(exponent + 128));
    uint64_t lo = digits * middle + below;
    uint64_t hi = digits * gk_turn_bits(exponent) + gk_multiply_high(digits, middle) + (lo < below);
    gk_angle_fixed angle = {0, 63, (uint32_t)((hi >> 61) + 1) >> 1, (hi >> 61 & 1) != 0};
    uint64_t flip = angle.negative ? ~(uint64_t)0 : 0;
    hi = (hi << 2 | lo >> 62) ^ flip;
    lo = lo << 2 ^ flip;
    for (; hi >> 63 == 0 && angle.shift < 126; angle.shift++, lo <<= 1) hi = hi << 1 | lo >> 63;
    angle.size = gk_multiply_high(hi, 0xc90fdaa22168c235U); /* 2^64 pi/4 */
    return angle;
}

GK_OUTLINE gk_angle_f32 gk_reduce_huge_f32(float x)
{
    uint32_t bits = gk_bits_f32(x);
    gk_angle_fixed fixed = gk_reduce_fixed((bits & 0x7fffffU) | 0x800000U, (int)(bits >> 23 & 0xff) - 150);
    float size = (float)fixed.size * gk_from_bits_f32((127 - fixed.shift) << 23);
    gk_angle_f32 angle = {x < GK_INF ? (fixed.negative ? -size : size) : GK_NAN, fixed.quadrant};
    return angle;
}

GK_OUTLINE gk_angle_f64 gk_reduce_huge_f64(double x)
{
    uint64_t bits = gk_bits_f64(x), unit = (uint64_t)1 << 52;
    gk_angle_fixed fixed = gk_reduce_fixed((bits & (unit - 1)) | unit, (int)(bits >> 52 & 0x7ff) - 1075);
    double size = (double)fixed.size * gk_from_bits_f64((uint64_t)(1023 - fixed.shift) << 52);
    gk_angle_f64 angle = {x < GK_INF ? (fixed.negative ? -size : size) : GK_NAN, fixed.quadrant};
    return angle;
}

/* Reduces |x|. Moderate angles subtract pi/2 in three parts, the first of them exactly. */
GK_INLINE gk_angle_f32 gk_reduce_f32(float x)
{
    x = fabsf(x);
    if (!(x < 0x1p16F)) return gk_reduce_huge_f32(x);
    float sum = fmaf(x, 0.63661975F, GK_ROUNDER_F32), k = sum - GK_ROUNDER_F32;
    gk_angle_f32 angle = {fmaf(k, 1.7151245e-15F, fmaf(k, 4.371139e-08F, fmaf(k, -1.5707964F, x))),
                          gk_bits_f32(sum)};
    return angle;
}

GK_INLINE gk_angle_f64 gk_reduce_f64(double x)
{
    x = fabs(x);
    if (!(x < 0x1p40)) return gk_reduce_huge_f64(x);
    double sum = fma(x, 0.6366197723675814, GK_ROUNDER_F64), k = sum - GK_ROUNDER_F64;
    double rest = fma(k, -6.123233995736766e-17, fma(k, -1.5707963267948966, x));
    gk_angle_f64 angle = {fma(k, 1.4973849048591698e-33, rest), (uint32_t)gk_bits_f64(sum)};
    return angle;
}

/* ---- sin, cos and tan ------------------------------------------------------------------------------- */

GK_INLINE float gk_sin_series_f32(float r)
{
    float z = r * r;
    float p = -0.0001951016F;
    p = fmaf(p, z, 0.008332117F);
    p = fmaf(p, z, -0.16666654F);
    return fmaf(p, z * r, r);
}

GK_INLINE double gk_sin_series_f64(double r)
{
    double z = r * r;
    double p = 1.5895317773620545e-10;
    p = fma(p, z, -2.50507329535951e-08);
    p = fma(p, z, 2.7557313532977603e-06);
    p = fma(p, z, -0.00019841269829352513);
    p = fma(p, z, 0.008333333333321842);
    p = fma(p, z, -0.1666666666666663);
    return fma(p, z * r, r);
}

GK_INLINE float gk_cos_series_f32(float r)
{
    float z = r * r;
    float p = 2.443205e-05F;
    p = fmaf(p, z, -0.0013887308F);
    p = fmaf(p, z, 0.041666646F);
    p = fmaf(p, z, -0.5F);
    return fmaf(p, z, 1.0F);
}

GK_INLINE double gk_cos_series_f64(double r)
{
    double z = r * r;
    double p = -1.1358604236146685e-11;
    p = fma(p, z, 2.0875703413340015e-09);
    p = fma(p, z, -2.7557314208267247e-07);
    p = fma(p, z, 2.4801587288989604e-05);
    p = fma(p, z, -0.0013888888888873342);
    p = fma(p, z, 0.041666666666666595);
    p = fma(p, z, -0.5);
    return fma(p, z, 1.0);
}

/* The sine of an angle and some more quarter turns. */
GK_INLINE float gk_wave_f32(gk_angle_f32 angle, uint32_t quarters)
{
    quarters += angle.quadrant;
    float y = quarters & 1 ? gk_cos_series_f32(angle.rest) : gk_sin_series_f32(angle.rest);
    return quarters & 2 ? -y : y;
}

GK_INLINE double gk_wave_f64(gk_angle_f64 angle, uint32_t quarters)
{
    quarters += angle.quadrant;
    double y = quarters & 1 ? gk_cos_series_f64(angle.rest) : gk_sin_series_f64(angle.rest);
    return quarters & 2 ? -y : y;
}

/* A negative angle is half a turn more than its size, as far as the sine can tell. */
GK_INLINE float gk_sin_f32(float x)
{
    return gk_wave_f32(gk_reduce_f32(x), gk_bits_f32(x) >> 31 << 1);
}

GK_INLINE double gk_sin_f64(double x)
{
    return gk_wave_f64(gk_reduce_f64(x), (uint32_t)(gk_bits_f64(x) >> 63 << 1));
}

GK_INLINE float gk_cos_f32(float x)
{
    return gk_wave_f32(gk_reduce_f32(x), 1);
}

GK_INLINE double gk_cos_f64(double x)
{
    return gk_wave_f64(gk_reduce_f64(x), 1);
}

GK_INLINE float gk_tan_f32(float x)
{
    gk_angle_f32 angle = gk_reduce_f32(x);
    float s = gk_sin_series_f32(angle.rest), c = gk_cos_series_f32(angle.rest);
    float y = (angle.quadrant & 1 ? -c : s) / (angle.quadrant & 1 ? s : c);
    return gk_bits_f32(x) >> 31 ? -y : y;
}

GK_INLINE double gk_tan_f64(double x)
{
    gk_angle_f64 angle = gk_reduce_f64(x);
    double s = gk_sin_series_f64(angle.rest), c = gk_cos_series_f64(angle.rest);
    double y = (angle.quadrant & 1 ? -c : s) / (angle.quadrant & 1 ? s : c);
    return gk_bits_f64(x) >> 63 ? -y : y;
}

/* ---- atan |x| = k pi/4 + atan t, where t is |x|, (|x| - 1) / (|x| + 1) or -1 / |x|, and |t| <= 1/2 --- */

GK_INLINE float gk_atan_f32(float x)
{
    float a = fabsf(x), k = a > 2 ? 2.0F : a > 0.5F ? 1.0F : 0.0F;
    float t = (a > 2 ? -1 : a - k) / (a > 2 ? a : fmaf(a, k, 1.0F)), z = t * t;
    float p = -0.051217962F;
    p = fmaf(p, z, 0.101530984F);
    p = fmaf(p, z, -0.14173456F);
    p = fmaf(p, z, 0.19994085F);
    p = fmaf(p, z, -0.3333323F);
    return copysignf(fmaf(k, 0.7853982F, t + fmaf(p, z * t, k * -2.1855694e-08F)), x);
}

GK_INLINE double gk_atan_f64(double x)
{
    double a = fabs(x), k = a > 2 ? 2.0 : a > 0.5 ? 1.0 : 0.0;
    double t = (a > 2 ? -1 : a - k) / (a > 2 ? a : fma(a, k, 1.0)), z = t * t;
    double p = 0.010101927317969262;
    p = fma(p, z, -0.027412249848442764);
    p = fma(p, z, 0.041849904597902145);
    p = fma(p, z, -0.05121424455084457);
    p = fma(p, z, 0.05858156937432103);
    p = fma(p, z, -0.06663787631657701);
    p = fma(p, z, 0.07692071418988398);
    p = fma(p, z, -0.09090896065646017);
    p = fma(p, z, 0.11111110651424826);
    p = fma(p, z, -0.1428571427616201);
    p = fma(p, z, 0.19999999999899948);
    p = fma(p, z, -0.33333333333332965);
    return copysign(fma(k, 0.7853981633974483, t + fma(p, z * t, k * 3.061616997868383e-17)), x);
}

#endif
