/* Writes NumPy's .npy. */
#include "npy.h"
#include "console.h"
#include "sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const TYPES[] = {[GK_F32] = "'<f4'", [GK_F64] = "'<f8'", [GK_I64] = "'<i8'"};

static size_t size_of(gk_dtype dtype)
{
    return dtype == GK_F32 ? sizeof(float) : sizeof(double);
}

/* Version 2 differs from 1 only in the room for the header's length. The values start on a multiple of 64. */
static void write_header(output *out, const char *type, const size_t *shape, size_t rank)
{
    char *text = text_of("{'descr': %s, 'fortran_order': False, 'shape': (", type);
    for (size_t i = 0; i < rank; i++) text_append(&text, "%zu, ", shape[i]);
    text_append(&text, "), }");
    size_t version = strlen(text) < 60000 ? 1 : 2, before = 8 + 2 * version;
    uint32_t length = (uint32_t)((before + strlen(text) + 64) / 64 * 64 - before);
    fprintf(out->stream, "\x93NUMPY%c%c", (int)version, 0);
    fwrite(&length, 1, 2 * version, out->stream);
    fprintf(out->stream, "%-*s\n", (int)length - 1, text);
    free(text);
}

void npy_begin(output *out, gk_dtype dtype, const size_t *shape, size_t rank)
{
    write_header(out, TYPES[dtype], shape, rank);
}

void npy_put(output *out, gk_dtype dtype, gk_column column, size_t count, size_t room)
{
    size_t done =
        column.dtype == dtype && count ? fwrite(column.values, size_of(dtype), count, out->stream) : 0;
    output_check(out);
    for (size_t i = done; i < room; i++) {
        double wide = i < count ? cell_value(column_cell(column, i)) : NAN;
        float narrow = (float)wide;
        fwrite_unlocked(dtype == GK_F32 ? (void *)&narrow : &wide, size_of(dtype), 1, out->stream);
    }
}

void npy_write_table(output *out, const gk_table *table)
{
    size_t rows = gk_table_rows(table), width = gk_table_width(table);
    sheet names = {0}; /* so that they are distinct */
    char *type = text_of("[");
    for (size_t i = 0; i < width; i++) {
        sheet_add(&names, gk_table_column(table, i).name);
        text_append(&type, "('%s', %s), ", names.names[i], TYPES[gk_table_column(table, i).dtype]);
    }
    text_append(&type, "]");
    write_header(out, type, &rows, 1);
    for (size_t row = 0; row < rows; row++) {
        output_check(out);
        for (size_t i = 0; i < width; i++) {
            gk_column column = gk_table_column(table, i);
            fwrite_unlocked((const char *)column.values + row * size_of(column.dtype), size_of(column.dtype),
                            1, out->stream);
        }
    }
    sheet_free(&names);
    free(type);
}
