/* A run's outputs as NumPy's .npy. Results and trades are arrays of records. Series and bins are arrays of
 * plain numbers, with the axes [lane][name][bar or bin]. */
#include "actions.h"
#include "console.h"
#include "shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const TYPES[] = {[GK_F32] = "'<f4'", [GK_F64] = "'<f8'", [GK_I64] = "'<i8'"};

static size_t size_of(gk_dtype dtype)
{
    return dtype == GK_F32 ? sizeof(float) : sizeof(double);
}

/* Version 2 of the format is needed only for a header too long for the 2-byte length of version 1. Spaces
 * pad the header so that the values start on a multiple of 64 bytes. A size takes at least `digits`
 * places. */
static void write_header(output *out, const char *type, const size_t *shape, size_t rank, int digits)
{
    char *text = text_of("{'descr': %s, 'fortran_order': False, 'shape': (", type);
    for (size_t i = 0; i < rank; i++) text_append(&text, "%*zu, ", digits, shape[i]);
    text_append(&text, "), }");
    size_t version = strlen(text) < 60000 ? 1 : 2, before = 8 + 2 * version;
    uint32_t length = (uint32_t)((before + strlen(text) + 64) / 64 * 64 - before);
    fprintf(out->stream, "\x93NUMPY%c%c", (int)version, 0);
    fwrite(&length, 1, 2 * version, out->stream);
    fprintf(out->stream, "%-*s\n", (int)length - 1, text);
    free(text);
}

/* Writes `count` values of a column as `dtype`, and then NaN until there are `room`. */
static void put_values(output *out, gk_dtype dtype, gk_column column, size_t count, size_t room)
{
    size_t done =
        column.dtype == dtype && count ? fwrite(column.values, size_of(dtype), count, out->stream) : 0;
    output_check(out);
    for (size_t i = done; i < room; i++) {
        double f64 = i < count ? field_value(column_field(column, i)) : NAN;
        float f32 = (float)f64;
        fwrite_unlocked(dtype == GK_F32 ? (void *)&f32 : &f64, size_of(dtype), 1, out->stream);
    }
}

/* Each piece of a table writes the header again, in the same room. */
void npy_write_table(output *out, const gk_table *table, size_t earlier, bool goes_on)
{
    size_t rows = gk_table_rows(table), width = gk_table_width(table);
    table_writer names = {0}; /* used only to make the names distinct */
    char *type = text_of("[");
    for (size_t i = 0; i < width; i++) {
        writer_add(&names, gk_table_column(table, i).name);
        text_append(&type, "('%s', %s), ", names.names[i], TYPES[gk_table_column(table, i).dtype]);
    }
    text_append(&type, "]");
    if (earlier) output_seek(out, SEEK_SET);
    write_header(out, type, &(size_t){earlier + rows}, 1, earlier || goes_on ? 20 : 0);
    if (earlier) output_seek(out, SEEK_END);
    for (size_t row = 0; row < rows; row++) {
        output_check(out);
        for (size_t i = 0; i < width; i++) {
            gk_column column = gk_table_column(table, i);
            fwrite_unlocked((const char *)column.values + row * size_of(column.dtype), size_of(column.dtype),
                            1, out->stream);
        }
    }
    writer_free(&names);
    free(type);
}

/* Starts an array of [lanes][names][sizes...]. Each of the first two axes is left out if it is 1 long. */
static void begin(output *out, gk_dtype dtype, size_t lanes, size_t names, const size_t *sizes, size_t rank)
{
    size_t all[GK_MAX_RANK + 2], leading = 0;
    if (lanes != 1) all[leading++] = lanes;
    if (names != 1) all[leading++] = names;
    memcpy(all + leading, sizes, rank * sizeof *sizes);
    write_header(out, TYPES[dtype], all, leading + rank, 0);
}

void npy_write_series(const session *s, const gk_result *result, output *out)
{
    size_t rows = gk_table_rows(gk_result_lanes(result)), names = s->series, first, bars;
    shape common = shape_of(s->data[0]); /* an ndarray is always the only symbol */
    gk_result_series(result, 0, 0, &first, &common.sizes[common.axis]);
    gk_dtype dtype = GK_F32;
    for (size_t row = 0; row < rows; row += common.positions) {
        for (size_t i = 0; i < names; i++) {
            if (gk_result_series(result, row, i, &first, &bars).dtype != GK_F32) dtype = GK_F64;
            if (bars != common.sizes[common.axis])
                fail(GK_BAD_INPUT, "%s has %zu bars and %s has %zu, so their series make no one array for %s",
                     gk_table_symbol(s->data[lane_symbol(s, result, 0)]), common.sizes[common.axis],
                     gk_table_symbol(s->data[lane_symbol(s, result, row)]), bars, out->name);
        }
    }
    const size_t width = gk_result_series_width(result, 0), bars_of_each = common.sizes[common.axis];
    if (width > 1)
        begin(out, dtype, rows, names, (size_t[]){width, bars_of_each}, 2);
    else
        begin(out, dtype, rows / common.positions, names, common.sizes, common.rank);
    size_t count = common.positions * width * bars_of_each;
    for (size_t row = 0; row < rows; row += common.positions)
        for (size_t i = 0; i < names; i++)
            put_values(out, dtype, gk_result_series(result, row, i, &first, &bars), count, count);
}

void npy_write_bins(const session *s, const gk_result *result, output *out)
{
    size_t rows = gk_table_rows(gk_result_lanes(result)), names = s->count[GK_BINS], most = 0, count;
    for (size_t row = 0; row < rows; row++)
        if (longest_bins(result, row) > most) most = longest_bins(result, row);
    begin(out, GK_F64, rows, names, &most, 1);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < names; i++) {
            gk_column bins = gk_result_bins(result, row, i, &count);
            put_values(out, GK_F64, bins, count, most);
        }
}
