/* Python's %. elementary.h includes this once for each precision. */

/* The exact remainder of positive a and b, if the whole part of a / b is representable. Rounding can make
 * that quotient one too large, but never too small. */
GK_INLINE GK_REAL GK_TYPED(mod_step)(GK_REAL a, GK_REAL b)
{
    GK_REAL r = GK_FMA(-GK_LIBM(floor)(a / b), b, a);
    return r < 0 ? r + b : r;
}

/* Long division, for quotients of any size. */
GK_OUTLINE GK_REAL GK_TYPED(mod_long)(GK_REAL a, GK_REAL b)
{
    if (!(a < GK_INF && b > 0)) return GK_NAN;
    int digits = 0;
    for (; b * GK_WHOLE < a; digits++) b *= GK_WHOLE;
    for (; digits >= 0; digits--, b *= 1 / GK_WHOLE) a = GK_TYPED(mod_step)(a, b);
    return a;
}

/* The result has the divisor's sign. It is NaN for a zero divisor or an infinite dividend. */
GK_INLINE GK_REAL GK_TYPED(mod)(GK_REAL a, GK_REAL b)
{
    GK_REAL r = GK_LIBM(fabs)(a), size = GK_LIBM(fabs)(b);
    if (!(r < size)) r = r < size * GK_WHOLE ? GK_TYPED(mod_step)(r, size) : GK_TYPED(mod_long)(r, size);
    if (r != 0 && (a < 0) != (b < 0)) r = size - r;
    return GK_LIBM(copysign)(r, b);
}
