/* Rows and columns, written as a table, CSV or JSON. Rows are fetched one at a time and never stored. */
#ifndef SHEET_H
#define SHEET_H

#include "output.h"
#include "text.h"

#include <gk.h>

typedef enum { CELL_EMPTY, CELL_F32, CELL_F64, CELL_I64, CELL_TIME, CELL_TEXT } cell_kind;

typedef struct {
    cell_kind kind;
    union {
        float f32;
        double f64;
        int64_t i64;
        moment time;
        const char *text; /* lasts, unchanged, until the sheet is written */
    };
} cell;

cell number_cell(double value);
cell integer_cell(int64_t value);
cell text_cell(const char *text);
cell column_cell(gk_column column, size_t row);
cell time_cell(const gk_table *table, size_t row, time_detail detail); /* empty without times */

/* A number's value; NaN for any other cell. */
double cell_value(cell c);

typedef struct {
    size_t rows, width;
    size_t keys;  /* leading columns that a table too wide for the terminal repeats in each part */
    bool abridge; /* a long table may show only its ends, unless the format was chosen */
    enum { SHEET_WHOLE, SHEET_FIRST_ROWS, SHEET_MORE_ROWS } part; /* a part is CSV, or a JSON object a line */
    char **names;
    void (*fill)(void *source, size_t row, cell *cells);
    void *source;
} sheet;

/* Adds a column. A name that is taken gains _2. */
void sheet_add(sheet *s, const char *name);

/* Writes the sheet as text, and frees it. */
void sheet_write(sheet *s, output *out);
void sheet_free(sheet *s);

/* Writes a table for people out of `rows` x `width` strings, of which the first row is the header. The first
 * `left` columns are aligned left, and the rest right. */
void write_grid(output *out, const char *const *strings, size_t rows, size_t width, size_t left);

#endif
