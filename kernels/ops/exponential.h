/* exp, tanh, log and log10. elementary.h includes this once for each precision. None needs a branch, a lookup
 * or a conversion between integers and doubles, so a loop over any of them vectorizes. */

GK_INLINE GK_REAL GK_TYPED(horner)(const GK_REAL *terms, int count, GK_REAL x)
{
    GK_REAL p = terms[0];
#ifdef __CUDACC__
#pragma unroll
#else
#pragma GCC unroll 16
#endif
    for (int i = 1; i < count; i++) p = GK_FMA(p, x, terms[i]);
    return p;
}

/* ---- exp and tanh: x = k ln 2 + r, with k whole and |r| <= ln 2 / 2 --------------------------------- */

GK_INLINE GK_REAL GK_TYPED(octave)(GK_REAL x)
{
    return GK_FMA(x, GK_PICK(1.442695F, 1.4426950408889634), GK_ROUNDER) - GK_ROUNDER;
}

/* x * 2^k. The power is applied in two halves, so that the result can be subnormal or infinite. */
GK_INLINE GK_REAL GK_TYPED(scale)(GK_REAL x, GK_REAL k)
{
    GK_UINT both = GK_TYPED(bits)(k + (GK_ROUNDER + 2 * GK_BIAS)), half = both >> 1;
    return x * GK_TYPED(from_bits)(half << GK_MANTISSA) * GK_TYPED(from_bits)((both - half) << GK_MANTISSA);
}

/* e^r - 1 */
GK_INLINE GK_REAL GK_TYPED(exp_excess)(GK_REAL x, GK_REAL k)
{
    GK_REAL r = GK_FMA(k, -GK_TYPED(ln2)[1], GK_FMA(k, -GK_TYPED(ln2)[0], x));
    return GK_FMA(r * r, GK_POLYNOMIAL(GK_TYPED(exp_terms), r), r);
}

GK_INLINE GK_REAL GK_TYPED(exp)(GK_REAL x)
{
    const GK_REAL limit = GK_BIAS + 1; /* beyond this, the result is 0 or infinite anyway */
    x = GK_LIBM(fabs)(x) > limit ? GK_LIBM(copysign)(limit, x) : x;
    GK_REAL k = GK_TYPED(octave)(x);
    return GK_TYPED(scale)(1 + GK_TYPED(exp_excess)(x, k), k);
}

/* With u = e^2x - 1, tanh x = u / (u + 2), which does not cancel near 0. */
GK_INLINE GK_REAL GK_TYPED(tanh)(GK_REAL x)
{
    const GK_REAL limit = GK_PICK(10, 20); /* beyond this, the result rounds to 1 */
    GK_REAL twice = GK_LIBM(fabs)(x) > limit ? 2 * limit : 2 * GK_LIBM(fabs)(x);
    GK_REAL k = GK_TYPED(octave)(twice), power = GK_TYPED(scale)(1, k);
    GK_REAL u = GK_FMA(power, GK_TYPED(exp_excess)(twice, k), power - 1);
    return GK_LIBM(copysign)(u / (u + 2), x);
}

/* ---- log and log10: x = 2^k (1 + f), with k whole and 1 + f between sqrt(1/2) and sqrt(2) ----------- */

/* Gives f and sets k, for a positive finite x. From a mantissa of sqrt(2) up, the addition carries into k. */
GK_INLINE GK_REAL GK_TYPED(log_split)(GK_REAL x, GK_REAL *k)
{
    const GK_UINT one = (GK_UINT)GK_BIAS << GK_MANTISSA,
                  root_half = GK_PICK(0x3f3504f3U, 0x3fe6a09e667f3bcdU);
    bool subnormal = x < GK_PICK(0x1p-126F, 0x1p-1022);
    GK_UINT bits = GK_TYPED(bits)(subnormal ? x * GK_WHOLE : x) + (one - root_half);
    *k = GK_TYPED(from_bits)(GK_TYPED(bits)(GK_WHOLE) | bits >> GK_MANTISSA) -
         (subnormal ? GK_WHOLE + GK_BIAS + GK_MANTISSA : GK_WHOLE + GK_BIAS);
    return GK_TYPED(from_bits)((bits & (GK_HIDDEN_BIT - 1)) + root_half) - 1;
}

/* ln(1 + f). In f64 that is 2 atanh s, where s = f / (2 + f), and so 2s = f - s f. */
GK_INLINE GK_REAL GK_TYPED(log_series)(GK_REAL f)
{
#if GK_MANTISSA == 23
    return fmaf(GK_POLYNOMIAL(gk_log_terms_f32, f) * f, f, f);
#else
    double s = f / (2 + f), z = s * s;
    return fma(s, fma(z, GK_POLYNOMIAL(gk_log_terms_f64, z), -f), f);
#endif
}

/* Gives `usual` if x is positive and finite, and otherwise the special value of a logarithm at x. */
GK_INLINE GK_REAL GK_TYPED(log_edges)(GK_REAL x, GK_REAL usual)
{
    GK_REAL edge = x == 0 ? -(GK_REAL)GK_INF : (GK_REAL)GK_NAN;
    usual = x < GK_INF ? usual : x;
    return x > 0 ? usual : edge;
}

GK_INLINE GK_REAL GK_TYPED(log)(GK_REAL x)
{
    GK_REAL k, y = GK_TYPED(log_series)(GK_TYPED(log_split)(x, &k));
    return GK_TYPED(log_edges)(x, GK_FMA(k, GK_TYPED(ln2)[0], GK_FMA(k, GK_TYPED(ln2)[1], y)));
}

/* k log10(2) + y log10(e), with each constant in two parts. */
GK_INLINE GK_REAL GK_TYPED(log10)(GK_REAL x)
{
    GK_REAL k, y = GK_TYPED(log_series)(GK_TYPED(log_split)(x, &k));
    GK_REAL sum = y * GK_PICK(-1.010305e-08F, 1.098319650216765e-17);
    sum = GK_FMA(k, GK_PICK(-1.4320989e-08F, -2.8037281277851704e-18), sum);
    sum = GK_FMA(y, GK_PICK(0.4342945F, 0.4342944819032518), sum);
    return GK_TYPED(log_edges)(x, GK_FMA(k, GK_PICK(0.30103F, 0.3010299956639812), sum));
}
