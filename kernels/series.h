/* Reads and writes of series and rings. ops.h includes this once for each precision. */

GK_INLINE GK_REAL GK_TYPED(load)(gk_series series, int32_t bar, uint32_t value)
{
    const char *at = gk_locate(series, bar, value);
    return series.type == GK_NARROW ? (GK_REAL)GK_READ_ONLY((const float *)at)
                                    : (GK_REAL)GK_READ_ONLY((const double *)at);
}

/* A lag that no lane asks for can still arise, in a lane that has left a loop: it must stay in bounds. */
GK_INLINE int32_t GK_TYPED(lag)(GK_REAL bars)
{
    return bars >= 0 && bars < (GK_REAL)(1 << 30) ? (int32_t)bars : 0;
}

/* NaN before the first bar. */
GK_INLINE GK_REAL GK_TYPED(load_past)(gk_series series, int32_t bar, uint32_t value)
{
    return bar < series.first ? (GK_REAL)GK_NAN : GK_TYPED(load)(series, bar, value);
}

/* The series has this precision. */
GK_INLINE GK_REAL *GK_TYPED(address)(gk_series series, gk_place at)
{
    return (GK_REAL *)series.values + ((int64_t)at.bar - series.first) * series.pitch + at.lane;
}

/* Lane memory starts as NaN, which a ring gives for the bars before the first. */
GK_INLINE GK_REAL GK_TYPED(keep)(const gk_frame *frame, gk_place at, uint32_t row, int shift, GK_REAL x)
{
    *gk_row(frame->memory, frame, row + ((uint32_t)at.bar & ((1U << shift) - 1)), at.lane) = x;
    return x;
}

GK_INLINE GK_REAL GK_TYPED(recall)(const gk_frame *frame, gk_place at, uint32_t row, int shift, int32_t lag)
{
    return (GK_REAL)*gk_row(frame->memory, frame, row + ((uint32_t)(at.bar - lag) & ((1U << shift) - 1)),
                            at.lane);
}
