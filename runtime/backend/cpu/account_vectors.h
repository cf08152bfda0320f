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

/* A bar's prices in a vector of lanes, and the values that the account derives from the prices alone. */
typedef struct {
    GK_NUMBER prices[GK_PRICES], number[GK_MOST_SHARED];
    GK_BOOL truth[GK_MOST_SHARED];
} price_set;

/* `count` sets of prices for consecutive lanes, each of which serves `lanes` of them. Deriving a set's values
 * is a long chain of operations, and the processor overlaps the chains of several sets. */
typedef struct {
    price_set at[8];
    size_t count, lanes;
} price_sets;

/* In how many of the first vectors the tuples rise by `step` from each lane to the next. */
GK_INLINE size_t count_rising(const double *tuples, size_t vectors, double step)
{
    static const double lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    GK_NUMBER wanted = GK_add(GK_ALL(*tuples), GK_mul(VECTOR(loadu)(lanes), GK_ALL(step)));
    size_t count = 0;
    for (; count < vectors && !GK_ANY(GK_ne(VECTOR(loadu)(tuples + count * WIDTH), wanted)); count++)
        wanted = GK_add(wanted, GK_ALL(WIDTH * step));
    return count;
}

GK_INLINE void read_one_symbol(const gk_series *prices, int32_t bar, uint32_t tuple, size_t lanes,
                               price_sets *sets)
{
    sets->count = 1;
    sets->lanes = lanes;
    for (int k = 0; k < GK_PRICES; k++) sets->at->prices[k] = GK_ALL(gk_load_f64(prices[k], bar, tuple));
}

/* Reads a set of prices for the first vector of n lanes, and one for each vector after it that also spans
 * several symbols. The padding gets the prices of the last lane. */
GK_INLINE void read_symbols(const gk_series *prices, int32_t bar, const double *tuples, size_t n,
                            price_sets *sets)
{
    enum { AHEAD = 2 /* bars; the hardware does not prefetch rows that are so far apart */ };
    const size_t most = GK_MIN(n / WIDTH, GK_COUNT(sets->at));
    size_t count = 1;
    while (count < most && tuples[count * WIDTH] != tuples[count * WIDTH + WIDTH - 1]) count++;
    const bool neighbours = count_rising(tuples, GK_MIN(count, most), 1) == count;
    sets->count = count;
    sets->lanes = WIDTH;
    for (int k = 0; k < GK_PRICES; k++) {
        const gk_series series = prices[k];
        if (neighbours && series.type == GK_TYPE_F64) {
            const double *row = (const double *)gk_locate(series, bar, (uint32_t)*tuples);
            for (size_t i = 0; i < count; i++, row += WIDTH) {
                __builtin_prefetch(row + (size_t)AHEAD * series.pitch);
                sets->at[i].prices[k] = VECTOR(loadu)(row);
            }
        } else {
            for (size_t i = 0; i < count * WIDTH; i++)
                sets->at[i / WIDTH].prices[k][i % WIDTH] =
                    gk_load_f64(series, bar, (uint32_t)tuples[GK_MIN(i, n - 1)]);
        }
    }
}

void ROW_FUNCTION(const gk_launch_args *args, uint32_t form, gk_coord at, double *slots, size_t n,
                  size_t padded)
{
    const gk_series *prices = args->account.prices;
    const int32_t cell = args->account.tuple_cell;
    const double *options = args->account.options;
    const double *tuples = cell < 0 ? NULL : gk_row(args->cells, args, (uint32_t)cell, at.lane);
    price_sets sets;
    for (size_t first = 0, same; first < padded; first += sets.count * sets.lanes) {
        if (!tuples || first + 1 >= n)
            read_one_symbol(prices, at.bar, tuples ? (uint32_t)tuples[n - 1] : 0, padded - first, &sets);
        else if ((same = count_rising(tuples + first, (n - first) / WIDTH, 0)))
            read_one_symbol(prices, at.bar, (uint32_t)tuples[first], same * WIDTH, &sets);
        else
            read_symbols(prices, at.bar, tuples + first, n - first, &sets);
        switch (form) {
#define X(form)                                                                                              \
    case form:                                                                                               \
        for (price_set *own = sets.at; own < sets.at + sets.count; own++)                                    \
            share##form(own->number, own->truth, own->prices, options, at.bar);                              \
        for (const price_set *own = sets.at; own < sets.at + sets.count; own++)                              \
            for (const double *end = slots + sets.lanes; slots < end; slots += WIDTH)                        \
                step##form(slots, own->number, own->truth, own->prices, options, at.bar);                    \
        break;
            GK_FORMS(X)
#undef X
        }
    }
}
