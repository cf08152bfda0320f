/* Reads and writes of series, lookups and rings. ops.h includes this once for each precision. */

GK_INLINE GK_REAL GK_TYPED(load)(gk_series series, int32_t bar, uint32_t value)
{
    const char *at = gk_locate(series, bar, value);
    return series.type == GK_TYPE_F32 ? (GK_REAL)GK_READ_ONLY((const float *)at)
                                      : (GK_REAL)GK_READ_ONLY((const double *)at);
}

/* Converts a lag to an integer. Real lags are validated, but a lane that has left a loop keeps computing
 * while other lanes finish it, and its lag can then be anything. Such a lag becomes 0. */
GK_INLINE int32_t GK_TYPED(lag)(GK_REAL bars)
{
    return bars >= -GK_MOST_AHEAD && bars < (GK_REAL)(1 << 30) ? (int32_t)bars : 0;
}

/* NaN before the first bar, and after the last. */
GK_INLINE GK_REAL GK_TYPED(load_past)(gk_series series, int32_t bar, uint32_t value)
{
    return gk_has_bar(series, bar) ? GK_TYPED(load)(series, bar, value) : (GK_REAL)GK_NAN;
}

/* The address to store to. The series must have this precision. */
GK_INLINE GK_REAL *GK_TYPED(address)(gk_series series, gk_coord at)
{
    const uint32_t row = (uint32_t)at.bar - (uint32_t)series.first;
    return (GK_REAL *)series.values + at.lane + (uint64_t)row * series.pitch;
}

/* Entry i of the lookup that starts at `first`, or NaN unless i is a whole number from 0 to length - 1. */
GK_INLINE GK_REAL GK_TYPED(entry)(const gk_launch_args *args, uint32_t first, GK_REAL i, GK_REAL length)
{
#ifdef __CUDACC__ /* unlike a C cast, these conversions are defined for every number */
    const uint32_t whole = sizeof(GK_REAL) == sizeof(float) ? __float2uint_rz((float)i) : __double2uint_rz(i);
#else
    const uint32_t whole = i >= 0 && i < length ? (uint32_t)i : 0;
#endif
    if (!(whole < (uint32_t)length && (GK_REAL)whole == i)) return GK_NAN;
    return sizeof(GK_REAL) == sizeof(float) ? (GK_REAL)GK_READ_ONLY(args->entries_f32 + first + whole)
                                            : (GK_REAL)GK_READ_ONLY(args->entries_f64 + first + whole);
}

/* Lane memory starts as NaN, so a ring gives NaN for the bars before the first. */
GK_INLINE GK_REAL GK_TYPED(keep)(const gk_launch_args *args, gk_coord at, uint32_t row, int ring_bits,
                                 GK_REAL x)
{
    *gk_row(args->memory, args, row + ((uint32_t)at.bar & ((1U << ring_bits) - 1)), at.lane) = x;
    return x;
}

GK_INLINE GK_REAL GK_TYPED(recall)(const gk_launch_args *args, gk_coord at, uint32_t row, int ring_bits,
                                   int32_t lag)
{
    return (GK_REAL)*gk_row(args->memory, args, row + ((uint32_t)(at.bar - lag) & ((1U << ring_bits) - 1)),
                            at.lane);
}
