/* The native account for a row of lanes, a vector at a time. A source file defines these, and then includes
 * this:
 *
 *   ROW_FUNCTION              the name of the function to define, which account.h declares
 *   VECTOR(name), WIDTH       the intrinsic of that name for vectors of doubles, and the lanes of one
 *   COMPARE(a, b, predicate)  the comparison of two vectors, which gives a truth for each lane
 *
 * It also defines those macros of kernels/ops/account.h that depend on how a truth is held. */
#include "runtime/backend/cpu/account.h"

#include "kernels/ops/ops.h"

#define GK_IN_VECTORS
#define GK_UNSET = {0}
#define GK_GET(slot) VECTOR(load)(slots + ((slot)-1) * (size_t)GK_CPU_ROW_PITCH)
#define GK_SET(slot, x) VECTOR(store)(slots + ((slot)-1) * (size_t)GK_CPU_ROW_PITCH, x)
#define GK_SET_IF(truth, slot, x) GK_SET(slot, GK_select(truth, x, GK_GET(slot)))
#define GK_SET_UNLESS(truth, slot, x) GK_SET(slot, GK_select(truth, GK_GET(slot), x))
#define GK_ALL VECTOR(set1)
#define GK_copy(a) (a)
#define GK_add VECTOR(add)
#define GK_sub VECTOR(sub)
#define GK_mul VECTOR(mul)
#define GK_div VECTOR(div)
#define GK_neg(a) VECTOR (xor)(GK_ALL(-0.0), a)
#define GK_abs(a) VECTOR(andnot)(GK_ALL(-0.0), a)
#define GK_floor VECTOR(floor)
#define GK_lt(a, b) COMPARE(a, b, _CMP_LT_OQ)
#define GK_le(a, b) COMPARE(a, b, _CMP_LE_OQ)
#define GK_eq(a, b) COMPARE(a, b, _CMP_EQ_OQ)
#define GK_ne(a, b) COMPARE(a, b, _CMP_NEQ_OQ)
#define GK_isnan(a) COMPARE(a, a, _CMP_UNORD_Q)

/* The processor's min and max give b if either is NaN, or if both are zeros. The two signs of equal operands
 * are merged, which orders -0 below +0. */
GK_INLINE GK_NUMBER GK_fmin(GK_NUMBER a, GK_NUMBER b)
{
    return GK_select(GK_isnan(b), a, GK_select(GK_eq(a, b), VECTOR(or)(a, b), VECTOR(min)(a, b)));
}

GK_INLINE GK_NUMBER GK_fmax(GK_NUMBER a, GK_NUMBER b)
{
    return GK_select(GK_isnan(b), a, GK_select(GK_eq(a, b), VECTOR(and)(a, b), VECTOR(max)(a, b)));
}

#define GK_SHARE(form)                                                                                       \
    static void share##form(GK_NUMBER *number, GK_BOOL *truth, const GK_NUMBER *prices,                      \
                            const double *options, double bar)
#define GK_SHARED(type, i, value) type[i] = value
#include "account_steps.h"
#undef GK_SHARE
#undef GK_SHARED

#define GK_STEP(form)                                                                                        \
    GK_INLINE void step##form(double *restrict slots, const GK_NUMBER *number, const GK_BOOL *truth,         \
                              const GK_NUMBER *prices, const double *options, double bar)
#define GK_SHARED(type, i, value) type[i]
#include "account_steps.h"

/* Whether a vector's tuples rise by `step` from each lane to the next. */
GK_INLINE bool rises_by(const double *tuples, int step)
{
    bool rises = true;
    for (int i = 1; i < WIDTH; i++) rises &= tuples[i] == *tuples + step * i;
    return rises;
}

/* Neighbouring lanes mostly run on one symbol, or on neighbouring ones. The lanes past the first n are
 * padding, which repeats the last lane. */
GK_INLINE void read_prices(const gk_launch_args *args, gk_coord at, size_t first, size_t n, GK_NUMBER *prices)
{
    enum { AHEAD = 2 /* bars; the hardware does not prefetch rows that are so far apart */ };
    const int32_t cell = args->account.tuple_cell;
    const double *tuples = cell < 0 ? NULL : gk_row(args->cells, args, (uint32_t)cell, at.lane);
    const bool is_whole = tuples && first + WIDTH <= n;
    const bool same = !tuples || first + 1 >= n || (is_whole && rises_by(tuples + first, 0));
    const bool rising = is_whole && rises_by(tuples + first, 1);
    const uint32_t tuple = tuples ? (uint32_t)tuples[GK_MIN(first, n - 1)] : 0;
    for (int k = 0; k < GK_PRICES; k++) {
        const gk_series series = args->account.prices[k];
        if (rising) __builtin_prefetch(gk_locate(series, at.bar + AHEAD, tuple));
        if (same)
            prices[k] = GK_ALL(gk_load_f64(series, at.bar, tuple));
        else if (rising && series.type == GK_TYPE_F64)
            prices[k] = VECTOR(loadu)((const double *)gk_locate(series, at.bar, tuple));
        else
            for (size_t i = 0; i < WIDTH; i++)
                prices[k][i] = gk_load_f64(series, at.bar, (uint32_t)tuples[GK_MIN(first + i, n - 1)]);
    }
}

void ROW_FUNCTION(const gk_launch_args *args, uint32_t form, gk_coord at, double *slots, size_t n,
                  size_t padded)
{
    GK_NUMBER prices[GK_PRICES], number[GK_MOST_SHARED];
    GK_BOOL truth[GK_MOST_SHARED];
    const double *options = args->account.options;
    const size_t alike =
        args->account.tuple_cell < 0 ? padded : WIDTH; /* lanes that have the same vectors of prices */
    for (size_t first = 0; first < padded; first += alike) {
        read_prices(args, at, first, n, prices);
        switch (form) {
#define X(form)                                                                                              \
    case form:                                                                                               \
        share##form(number, truth, prices, options, at.bar);                                                 \
        for (size_t i = first; i < first + alike; i += WIDTH)                                                \
            step##form(slots + i, number, truth, prices, options, at.bar);                                   \
        break;
            GK_FORMS(X)
#undef X
        }
    }
}
