/* See adjust.h. */
#include "runtime/data/adjust.h"

#include "runtime/data/join.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const input_names[GK_FACTOR_INPUTS] = {
    [GK_ADJUSTED_CLOSE] = "adj_close adjclose adjusted_close 5_adjusted_close ",
    [GK_SPLIT] = "split splits split_coefficient split_factor splitfactor split_ratio 8_split_coefficient ",
    [GK_DIVIDEND] = "dividend dividends dividend_amount divcash ex_dividend 7_dividend_amount ",
};

static int find_input(const gk_table *table, const char *aux, int input)
{
    for (size_t i = 0; i < table->width; i++) {
        const char *name = aux ? gk_column_of(table->columns[i].name, aux) : gk_table_header(table, i);
        if (name && gk_listed(input_names[input], name)) return (int)i;
    }
    return -1;
}

static void add_adjustment(gk_task *task, const gk_table *table, const char *aux, gk_adjustments *all)
{
    gk_adjustment found = {.inputs = {-1, find_input(table, aux, GK_ADJUSTED_CLOSE), -1, -1}, .aux = aux};
    /* A join repeats and skips an aux symbol's bars, and so would its splits. yfinance lists "Stock Splits"
     * and dividends beside prices that already allow for them. */
    if (found.inputs[GK_ADJUSTED_CLOSE] < 0 && !aux && gk_table_find(table, "stock_splits") < 0)
        for (int i = GK_SPLIT; i <= GK_DIVIDEND; i++) found.inputs[i] = find_input(table, NULL, i);
    if (found.inputs[GK_ADJUSTED_CLOSE] < 0 && found.inputs[GK_SPLIT] < 0 && found.inputs[GK_DIVIDEND] < 0)
        return;
    for (gk_role role = 0; role <= GK_CLOSE; role++)
        found.prices[role] = gk_table_find(table, aux ? gk_format(task, "%s.%s", aux, gk_role_names[role])
                                                      : gk_role_names[role]);
    if ((found.inputs[GK_RAW_CLOSE] = found.prices[GK_CLOSE]) >= 0) GK_PUSH(task, *all) = found;
}

gk_adjustments gk_find_adjustments(gk_task *task, const gk_table *table)
{
    gk_adjustments all = {0};
    add_adjustment(task, table, NULL, &all);
    for (size_t i = 0; i < table->width; i++) {
        const char *name = table->columns[i].name, *dot = strchr(name, '.');
        if (dot && !strcmp(dot, ".close"))
            add_adjustment(task, table, gk_format(task, "%.*s", (int)(dot - name), name), &all);
    }
    return all;
}

double gk_next_factor(const gk_adjustment *adjustment, const double inputs[GK_FACTOR_INPUTS], double before)
{
    if (adjustment->inputs[GK_ADJUSTED_CLOSE] >= 0) {
        const double factor = inputs[GK_ADJUSTED_CLOSE] / inputs[GK_RAW_CLOSE];
        return factor > 0 && isfinite(factor) ? factor : NAN;
    }
    if (isnan(before)) return 1;
    const double split = inputs[GK_SPLIT], yield = inputs[GK_DIVIDEND] / inputs[GK_RAW_CLOSE];
    return before * (split > 0 && isfinite(split) ? split : 1) *
           (yield > 0 && isfinite(yield) ? 1 + yield : 1);
}

double gk_factor_at(const gk_adjustment *adjustment, const gk_table *table, size_t index, double before)
{
    double inputs[GK_FACTOR_INPUTS];
    for (int i = 0; i < GK_FACTOR_INPUTS; i++)
        inputs[i] =
            adjustment->inputs[i] < 0 ? NAN : gk_column_at(table->columns[adjustment->inputs[i]], index);
    return gk_next_factor(adjustment, inputs, before);
}

bool gk_factors_differ(double a, double b)
{
    return fabs(a - b) > 1e-4 * a;
}

typedef struct {
    char text[64];
} phrase;

static phrase and_others(size_t count)
{
    phrase said = {""};
    if (count) snprintf(said.text, sizeof said.text, " and %zu more symbol%s", count, count == 1 ? "" : "s");
    return said;
}

void gk_warn_unadjusted(gk_context *ctx, const char *name, int64_t bar, size_t others)
{
    gk_notify(ctx,
              "%s%s: warning: there are splits or dividends, from bar %lld on, which the strategy takes for "
              "moves of the price; --adjust allows for them, and --no-adjust keeps the raw prices without "
              "this warning",
              name, and_others(others).text, (long long)bar);
}

void gk_warn_of_no_factor(gk_context *ctx, const char *name, size_t others)
{
    gk_notify(ctx,
              "%s%s: warning: there is no column adj_close, split or dividend, so --adjust changes nothing",
              name, and_others(others).text);
}

/* An ndarray has a series at each position, whose bars lie `pitch` values apart. */
static double *find_factors(gk_task *task, const gk_adjustment *adjustment, const gk_table *table,
                            size_t count)
{
    const size_t pitch = gk_table_pitch(table);
    double *factors = GK_NEW(task, double, count);
    for (size_t i = 0; i < count; i++)
        factors[i] = gk_factor_at(adjustment, table, i, i / pitch % table->rows ? factors[i - pitch] : NAN);
    return factors;
}

static void scale(gk_task *task, gk_table *table, const char *aux, size_t column, const double *factors,
                  size_t count)
{
    const gk_column raw = table->columns[column];
    double *values = GK_NEW(task, double, count);
    for (size_t i = 0; i < count; i++) values[i] = gk_column_at(raw, i) * factors[i];
    /* A join adds a column under each of its names, such as spy.close and spy.last. */
    for (gk_column *each = table->columns; each < table->columns + table->width; each++)
        if (each == &table->columns[column] ||
            (aux && each->values == raw.values && gk_column_of(each->name, aux)))
            *each = (gk_column){each->name, GK_F64, values};
}

void gk_adjust_prices(gk_task *task, gk_table *copy)
{
    const gk_adjustments all = gk_find_adjustments(task, copy);
    const size_t count = copy->rows * gk_table_positions(copy);
    if (all.count && copy->on_device)
        gk_fail(task, GK_FAULT_USAGE, "%s has columns in device memory, and --adjust works in the host's",
                copy->name);
    GK_EACH_IN (const gk_adjustment, each, all) {
        const double *factors = find_factors(task, each, copy, count);
        for (gk_role role = 0; role <= GK_CLOSE; role++)
            if (each->prices[role] >= 0)
                scale(task, copy, each->aux, (size_t)each->prices[role], factors, count);
    }
}
