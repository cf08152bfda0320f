/* How two runs of one job differ. */
#include "difference.h"

#include <math.h>
#include <string.h>

static double value_at(gk_column column, size_t row)
{
    if (column.dtype == GK_F32) return ((const float *)column.values)[row];
    if (column.dtype == GK_I64) return (double)((const int64_t *)column.values)[row];
    return ((const double *)column.values)[row];
}

static void note(difference *d, const char *column, size_t row, size_t count, double size)
{
    if (!d->differing) {
        d->first_column = column;
        d->first_row = row;
    }
    d->differing += count;
    d->largest = isnan(size) ? INFINITY : fmax(d->largest, size);
}

void difference_add(difference *d, gk_column a, size_t a_rows, gk_column b, size_t b_rows)
{
    if (!a.name) a_rows = 0;
    if (!b.name) b_rows = 0;
    size_t all = a_rows > b_rows ? a_rows : b_rows, common = a.dtype == b.dtype ? a_rows + b_rows - all : 0;
    size_t size = a.dtype == GK_F32 ? sizeof(float) : sizeof(double);
    d->values += all;
    for (size_t row = 0; row < common; row++) {
        if (!memcmp((const char *)a.values + row * size, (const char *)b.values + row * size, size)) continue;
        double x = value_at(a, row), y = value_at(b, row);
        if (!isnan(x) || !isnan(y)) note(d, a.name, row, 1, fabs(x - y));
    }
    if (common < all) note(d, a.name ? a.name : b.name, common, all - common, INFINITY);
}

static void add_tables(difference *d, const gk_table *a, const gk_table *b)
{
    for (size_t i = 0; i < gk_table_width(a) || i < gk_table_width(b); i++)
        difference_add(d, gk_table_column(a, i), gk_table_rows(a), gk_table_column(b, i), gk_table_rows(b));
}

static void add_series(difference *d, const gk_result *a, const gk_result *b, size_t lane, size_t places)
{
    for (size_t i = 0;; i++) {
        size_t first, a_bars = 0, b_bars = 0;
        gk_column x = gk_result_series(a, lane, i, &first, &a_bars);
        gk_column y = gk_result_series(b, lane, i, &first, &b_bars);
        if (!x.name && !y.name) return;
        difference_add(d, x, a_bars * places, y, b_bars * places);
    }
}

static void add_bins(difference *d, const gk_result *a, const gk_result *b, size_t lane)
{
    for (size_t i = 0;; i++) {
        size_t a_count = 0, b_count = 0;
        gk_column x = gk_result_bins(a, lane, i, &a_count), y = gk_result_bins(b, lane, i, &b_count);
        if (!x.name && !y.name) return;
        difference_add(d, x, a_count, y, b_count);
    }
}

difference difference_between(const gk_result *a, const gk_result *b, size_t places)
{
    difference d = {0};
    const gk_table *a_lanes = gk_result_lanes(a), *b_lanes = gk_result_lanes(b);
    add_tables(&d, a_lanes, b_lanes);
    for (size_t lane = 0; lane < gk_table_rows(a_lanes) && lane < gk_table_rows(b_lanes); lane++) {
        if (lane % places == 0) add_series(&d, a, b, lane, places);
        add_bins(&d, a, b, lane);
    }
    if (gk_result_trades(a)) add_tables(&d, gk_result_trades(a), gk_result_trades(b));
    return d;
}
