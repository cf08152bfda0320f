/* A run's series or bins as one array: [setting or lane][name][the data's shape, or bin]. A leading axis of
 * length 1 is left out. */
#include "console.h"
#include "npy.h"
#include "report.h"
#include "shape.h"

#include <string.h>

static void begin(output *out, gk_dtype dtype, size_t lanes, size_t names, const size_t *sizes, size_t rank)
{
    size_t all[GK_MAX_RANK + 2], leading = 0;
    if (lanes != 1) all[leading++] = lanes;
    if (names != 1) all[leading++] = names;
    memcpy(all + leading, sizes, rank * sizeof *sizes);
    npy_begin(out, dtype, all, leading + rank);
}

void stack_series(const session *s, const gk_result *result, output *out)
{
    size_t rows = gk_table_rows(gk_result_lanes(result)), names = series_count(s), first, bars;
    shape common = shape_of(s->data[0]); /* an array is the only symbol */
    gk_result_series(result, 0, 0, &first, &common.sizes[common.axis]);
    gk_dtype dtype = GK_F32;
    for (size_t row = 0; row < rows; row += common.places) {
        for (size_t i = 0; i < names; i++) {
            if (gk_result_series(result, row, i, &first, &bars).dtype != GK_F32) dtype = GK_F64;
            if (bars != common.sizes[common.axis])
                fail(GK_BAD_INPUT, "%s has %zu bars and %s has %zu, so their series make no one array for %s",
                     s->symbols[lane_symbol(s, result, 0)], common.sizes[common.axis],
                     s->symbols[lane_symbol(s, result, row)], bars, out->name);
        }
    }
    begin(out, dtype, rows / common.places, names, common.sizes, common.rank);
    size_t count = common.places * common.sizes[common.axis];
    for (size_t row = 0; row < rows; row += common.places)
        for (size_t i = 0; i < names; i++)
            npy_put(out, dtype, gk_result_series(result, row, i, &first, &bars), count, count);
}

void stack_bins(const session *s, const gk_result *result, output *out)
{
    size_t rows = gk_table_rows(gk_result_lanes(result)), names = session_count(s, GK_BINS), most = 0, count;
    for (size_t row = 0; row < rows; row++)
        if (longest_bins(result, row) > most) most = longest_bins(result, row);
    begin(out, GK_F64, rows, names, &most, 1);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < names; i++) {
            gk_column bins = gk_result_bins(result, row, i, &count);
            npy_put(out, GK_F64, bins, count, most);
        }
}
