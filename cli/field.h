/* A field is one value in a row of output: a number, a time or a string. */
#pragma once

#include "text.h"

#include <gk.h>

/* How much of a time is written, from 2024-01-31 to 2024-01-31T09:30:00.123456789. */
typedef enum { TIME_DAYS, TIME_SECONDS, TIME_MILLIS, TIME_MICROS, TIME_NANOS } time_detail;

typedef struct {
    int64_t nanos;  /* since 1970 UTC */
    int32_t offset; /* seconds by which the local clock is ahead */
    bool zoned;
    time_detail detail;
} timestamp;

typedef struct {
    enum { FIELD_EMPTY, FIELD_F32, FIELD_F64, FIELD_I64, FIELD_TIME, FIELD_TEXT } kind;
    union {
        float f32;
        double f64;
        int64_t i64;
        timestamp time;
        const char *text; /* must stay unchanged until the whole table is written */
    };
} field;

field number_field(double value);
field integer_field(int64_t value);
field text_field(const char *text);
field column_field(gk_column column, size_t row);
field time_field(const gk_table *table, size_t row, time_detail detail); /* empty if the table has no times */

/* The value of a number, or NaN for any other field. */
double field_value(field f);

/* Writes a number or a time, with a terminator, and returns the length. Any other field gives "". */
size_t field_write(phrase *out, const field *f);
phrase field_text(field f);

/* number.c: the same for one number, in the fewest digits that read back to the same bits. */
size_t number_write_f64(char out[32], double value);
size_t number_write_f32(char out[32], float value);
size_t number_write_i64(char out[32], int64_t value);

/* The least detail that shows each of the table's times in full. */
time_detail time_detail_of(const gk_table *table);

/* Searches the table from its column `first` on. The result's name is NULL if there is no such column. */
gk_column column_named(const gk_table *table, size_t first, const char *name);
