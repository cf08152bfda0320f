/* sin, cos, tan and atan. elementary.h includes this once for each precision. */

/* An angle as quadrant * pi/2 + rest, with |rest| <= pi/4. Only quadrant mod 4 matters. */
typedef struct {
    GK_REAL rest;
    uint32_t quadrant;
} GK_TYPED(angle);

GK_OUTLINE GK_TYPED(angle) GK_TYPED(reduce_huge)(GK_REAL x)
{
    GK_UINT bits = GK_TYPED(bits)(x);
    int exponent = (int)(bits >> GK_MANTISSA & (2 * GK_BIAS + 1)) - GK_BIAS - GK_MANTISSA;
    gk_angle_fixed fixed = gk_reduce_fixed((bits & (GK_HIDDEN_BIT - 1)) | GK_HIDDEN_BIT, exponent);
    GK_REAL size = (GK_REAL)fixed.size * GK_TYPED(from_bits)((GK_UINT)(GK_BIAS - fixed.shift) << GK_MANTISSA);
    GK_TYPED(angle) angle = {x < GK_INF ? (fixed.negative ? -size : size) : GK_NAN, fixed.quadrant};
    return angle;
}

/* Reduces |x|. Moderate angles subtract pi/2 in three parts, the first of them exactly. */
GK_INLINE GK_TYPED(angle) GK_TYPED(reduce)(GK_REAL x)
{
    x = GK_LIBM(fabs)(x);
    if (!(x < GK_PICK(0x1p16F, 0x1p40))) return GK_TYPED(reduce_huge)(x);
    GK_REAL sum = GK_FMA(x, GK_PICK(0.63661975F, 0.6366197723675814), GK_ROUNDER), k = sum - GK_ROUNDER;
    GK_REAL rest = GK_FMA(k, -GK_TYPED(half_pi)[1], GK_FMA(k, -GK_TYPED(half_pi)[0], x));
    GK_TYPED(angle) angle = {GK_FMA(k, -GK_TYPED(half_pi)[2], rest), (uint32_t)GK_TYPED(bits)(sum)};
    return angle;
}

GK_INLINE GK_REAL GK_TYPED(sin_series)(GK_REAL r)
{
    GK_REAL z = r * r;
    return GK_FMA(GK_POLYNOMIAL(GK_TYPED(sin_terms), z), z * r, r);
}

GK_INLINE GK_REAL GK_TYPED(cos_series)(GK_REAL r)
{
    return GK_POLYNOMIAL(GK_TYPED(cos_terms), r * r);
}

/* sin(angle + quarters * pi/2) */
GK_INLINE GK_REAL GK_TYPED(wave)(GK_TYPED(angle) angle, uint32_t quarters)
{
    quarters += angle.quadrant;
    GK_REAL y = quarters & 1 ? GK_TYPED(cos_series)(angle.rest) : GK_TYPED(sin_series)(angle.rest);
    return quarters & 2 ? -y : y;
}

/* The reduction drops the sign, so a negative x adds two quarters: sin(-a) = sin(a + pi). */
GK_INLINE GK_REAL GK_TYPED(sin)(GK_REAL x)
{
    return GK_TYPED(wave)(GK_TYPED(reduce)(x), (uint32_t)(GK_TYPED(bits)(x) >> GK_SIGN_BIT << 1));
}

GK_INLINE GK_REAL GK_TYPED(cos)(GK_REAL x)
{
    return GK_TYPED(wave)(GK_TYPED(reduce)(x), 1);
}

GK_INLINE GK_REAL GK_TYPED(tan)(GK_REAL x)
{
    GK_TYPED(angle) angle = GK_TYPED(reduce)(x);
    GK_REAL s = GK_TYPED(sin_series)(angle.rest), c = GK_TYPED(cos_series)(angle.rest);
    GK_REAL y = (angle.quadrant & 1 ? -c : s) / (angle.quadrant & 1 ? s : c);
    return GK_TYPED(bits)(x) >> GK_SIGN_BIT ? -y : y;
}

/* atan |x| = k pi/4 + atan t, where t is |x|, (|x| - 1) / (|x| + 1) or -1 / |x|, and |t| <= 1/2. */
GK_INLINE GK_REAL GK_TYPED(atan)(GK_REAL x)
{
    const GK_REAL one = 1, *half_pi = GK_TYPED(half_pi);
    GK_REAL a = GK_LIBM(fabs)(x), k = a > 2 ? 2 * one : a > one / 2 ? one : 0;
    GK_REAL t = (a > 2 ? -1 : a - k) / (a > 2 ? a : GK_FMA(a, k, one)), z = t * t;
    GK_REAL small = GK_FMA(GK_POLYNOMIAL(GK_TYPED(atan_terms), z), z * t, k * (half_pi[1] / 2));
    return GK_LIBM(copysign)(GK_FMA(k, half_pi[0] / 2, t + small), x);
}
