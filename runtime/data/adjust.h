/* Scales prices for splits and dividends. docs/orders.md defines the factor. */
#pragma once

#include "runtime/data/table.h"

/* The columns that a bar's factor is made from. */
enum { GK_RAW_CLOSE, GK_ADJUSTED_CLOSE, GK_SPLIT, GK_DIVIDEND, GK_FACTOR_INPUTS };

/* Where a table has one symbol's prices, and the inputs of their factor. A column that it lacks is -1. */
typedef struct {
    int prices[GK_CLOSE + 1], inputs[GK_FACTOR_INPUTS];
    const char *aux; /* the name of an aux symbol, or NULL for the table's own */
} gk_adjustment;

typedef GK_LIST(gk_adjustment) gk_adjustments;

/* One for each symbol in the table that has a factor. The table's own comes first. */
gk_adjustments gk_find_adjustments(gk_task *task, const gk_table *table);

/* A bar's factor, from its inputs and the factor of the bar before. That is NaN before the first bar. */
double gk_next_factor(const gk_adjustment *adjustment, const double inputs[GK_FACTOR_INPUTS], double before);

/* The same for the values at `index` in the table's columns. */
double gk_factor_at(const gk_adjustment *adjustment, const gk_table *table, size_t index, double before);

/* Whether two factors differ by more than the rounding of a file's prices explains. */
bool gk_factors_differ(double a, double b);

/* The warning for a strategy that runs on raw prices, whose factor changes at `bar`. It also stands for so
 * many `other` symbols. */
void gk_warn_unadjusted(gk_context *ctx, const char *name, int64_t bar, size_t others);

/* The same for --adjust on a table that has no adjustments. */
void gk_warn_of_no_factor(gk_context *ctx, const char *name, size_t others);

/* Replaces the prices by adjusted ones in the task's memory. `copy` must have its own list of columns. */
void gk_adjust_prices(gk_task *task, gk_table *copy);
