/* The native account for one lane. compiler/native/account.c writes its code into account_steps.h, as two
 * functions for each form, in terms of these macros:
 *
 *   GK_STEP(form)                   the head of the function that runs one bar
 *   GK_SHARE(form)                  if defined, the head of one that computes only what all lanes share
 *   GK_SHARED(type, i, value)       the i-th shared value that the step needs, a `number` or a `truth`
 *   GK_NUMBER, GK_BOOL              the types of a value
 *   GK_UNSET                        the initializer of a value that is yet to be set
 *   GK_GET(slot), GK_SET(slot, x)   the account's variables
 *   GK_SET_IF, GK_SET_UNLESS        (truth, slot, x) set one only in some lanes
 *   GK_ALL(x)                       x in every lane
 *   GK_ANY(truth)                   whether the truth holds in any lane
 *   GK_add, GK_lt, ...              the operations of ops.def
 *
 * runtime/backend/cpu/account_vectors.h defines them for vectors of lanes, along with GK_IN_VECTORS. */
#pragma once

#include "kernels/ops/ops.h"

#define GK_STEP(form)                                                                                        \
    GK_INLINE void gk_account_step##form(double *slots, size_t pitch, const double *prices,                  \
                                         const double *options, double bar)
#define GK_SHARED(type, i, value) value
#define GK_NUMBER double
#define GK_BOOL bool
#define GK_UNSET = 0
#define GK_GET(slot) slots[((slot)-1) * pitch]
#define GK_SET(slot, x) GK_GET(slot) = x
#define GK_SET_IF(truth, slot, x)                                                                            \
    if (truth) GK_SET(slot, x)
#define GK_SET_UNLESS(truth, slot, x)                                                                        \
    if (!(truth)) GK_SET(slot, x)
#define GK_ALL(x) (x)
#define GK_ANY(truth) (truth)
#define GK_copy(a) (a)
#define GK_add gk_add_f64
#define GK_sub gk_sub_f64
#define GK_mul gk_mul_f64
#define GK_div gk_div_f64
#define GK_neg gk_neg_f64
#define GK_abs gk_abs_f64
#define GK_floor gk_floor_f64
#define GK_fmin gk_fmin_f64
#define GK_fmax gk_fmax_f64
#define GK_lt(a, b) ((a) < (b))
#define GK_le(a, b) ((a) <= (b))
#define GK_eq(a, b) ((a) == (b))
#define GK_ne(a, b) (bool)gk_ne_f64(a, b)
#define GK_isnan(a) (bool)gk_isnan_f64(a)
#define GK_both(a, b) (bool)((int)(a) & (int)(b))
#define GK_either(a, b) (bool)((int)(a) | (int)(b))
#define GK_fails(a) !(a)
#define GK_select(a, b, c) ((a) ? (b) : (c))
#include "account_steps.h"

/* The lane's place in a row of prices. */
GK_INLINE uint32_t gk_account_tuple(const gk_launch_args *args, uint32_t lane)
{
    const int32_t cell = args->account.tuple_cell;
    return cell < 0 ? 0 : (uint32_t)*gk_row(args->cells, args, (uint32_t)cell, lane);
}

/* Runs one bar of a lane. `slots` points to its first variable, and the others follow `pitch` apart. The
 * caller knows that the form is one of the first `forms`, which leaves out the code of the others. */
GK_INLINE void gk_run_account(const gk_launch_args *args, uint32_t form, uint32_t forms, gk_coord at,
                              double *slots, size_t pitch)
{
    const gk_series *series = args->account.prices;
    double prices[GK_PRICES];
    if (args->account.origins[0]) {
        for (int i = 0; i < GK_PRICES; i++) prices[i] = GK_READ_ONLY(args->account.origins[i] + at.bar);
    } else {
        const uint32_t tuple = gk_account_tuple(args, at.lane);
        for (int i = 0; i < GK_PRICES; i++) prices[i] = gk_load_f64(series[i], at.bar, tuple);
    }
    switch (form) {
#define X(number)                                                                                            \
    case number:                                                                                             \
        if (number < forms) gk_account_step##number(slots, pitch, prices, args->account.options, at.bar);    \
        break;
        GK_FORMS(X)
#undef X
    }
}
