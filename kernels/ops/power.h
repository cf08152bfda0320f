/* pow, as e^(b ln |a|). That magnifies an error in ln |a| up to 745 times, so the logarithm has extra bits.
 * elementary.h includes this once, after the f64 functions. */

/* The number hi + lo, where lo is far smaller. */
typedef struct {
    double hi, lo;
} gk_double_double;

/* Needs |a| >= |b|, or a = 0. */
GK_INLINE gk_double_double gk_dd_sum(gk_double_double a, gk_double_double b)
{
    double hi = a.hi + b.hi;
    gk_double_double sum = {hi, (a.hi - hi) + b.hi + (a.lo + b.lo)};
    return sum;
}

GK_INLINE gk_double_double gk_dd_product(gk_double_double a, gk_double_double b)
{
    double hi = a.hi * b.hi;
    gk_double_double product = {hi, fma(a.hi, b.lo, fma(a.lo, b.hi, fma(a.hi, b.hi, -hi)))};
    return product;
}

/* k ln 2 + 2 atanh s, with k and s as for the logarithm in exponential.h. */
GK_INLINE gk_double_double gk_dd_log(double x)
{
    double k, f = gk_log_split_f64(x, &k);
    double inverse = 1 / (2 + f), rough = f * inverse;
    gk_double_double s = {rough, fma(-rough, f, fma(-2.0, rough, f)) * inverse};
    gk_double_double square = gk_dd_product(s, s);
    double z = square.hi, p = GK_POLYNOMIAL(gk_pow_terms_f64, z);
    gk_double_double two_thirds = {0.6666666666666666, 3.700743415417188e-17},
                     higher = {z * p, square.lo * p};
    gk_double_double twice = {2 * s.hi, 2 * s.lo}, octaves = {k, 0}, ln2 = {gk_ln2_f64[0], gk_ln2_f64[1]};
    gk_double_double odd = gk_dd_product(gk_dd_product(square, s), gk_dd_sum(two_thirds, higher));
    return gk_dd_sum(gk_dd_product(octaves, ln2), gk_dd_sum(twice, odd));
}

/* Rounds once, at the end, so a power that is representable comes out exactly. */
GK_INLINE double gk_dd_exp(gk_double_double x)
{
    bool beyond = fabs(x.hi) > 1024;
    double hi = beyond ? copysign(1024.0, x.hi) : x.hi, k = gk_octave_f64(hi);
    double r = fma(k, -gk_ln2_f64[0], hi), rest = fma(k, -gk_ln2_f64[1], beyond ? 0 : x.lo);
    double linear = 1 + r, curve = fma(r * r, GK_POLYNOMIAL(gk_exp_terms_f64, r), (1 - linear) + r);
    return gk_scale_f64(linear + fma(rest, linear + curve, curve), k);
}

/* Gives a^b from size = |a|^b, by applying the sign and the special cases. */
GK_INLINE double gk_pow_edges(double a, double b, double size)
{
    bool whole = rint(b) == b, even = rint(b / 2) * 2 == b;
    double y = fabs(a) == 1 && whole ? 1 : size;
    y = whole && !even ? copysign(y, a) : y;
    y = a < 0 && a > -GK_INF && !whole ? GK_NAN : y;
    return a == 1 || b == 0 ? 1 : y;
}

/* A square is a * a, which is what the compiler makes of a constant exponent of 2. */
GK_INLINE float gk_pow_f32(float a, float b)
{
    const float power = (float)gk_pow_edges(a, b, gk_exp_f64(b * gk_log_f64(fabsf(a))));
    return b == 2 ? a * a : power;
}

GK_INLINE double gk_pow_f64(double a, double b)
{
    gk_double_double logarithm = gk_dd_log(fabs(a)), exponent = {b, 0};
    logarithm.hi = gk_log_edges_f64(fabs(a), logarithm.hi);
    const double power = gk_pow_edges(a, b, gk_dd_exp(gk_dd_product(exponent, logarithm)));
    return b == 2 ? a * a : power;
}
