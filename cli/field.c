/* Fields: see field.h. */
#include "field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

field number_field(double value)
{
    return (field){FIELD_F64, .f64 = value};
}

field integer_field(int64_t value)
{
    return (field){FIELD_I64, .i64 = value};
}

field text_field(const char *text)
{
    return (field){FIELD_TEXT, .text = text};
}

field column_field(gk_column column, size_t row)
{
    if (column.dtype == GK_F32) return (field){FIELD_F32, .f32 = ((const float *)column.values)[row]};
    if (column.dtype == GK_I64) return integer_field(((const int64_t *)column.values)[row]);
    return number_field(((const double *)column.values)[row]);
}

gk_column column_named(const gk_table *table, size_t first, const char *name)
{
    while (first < gk_table_width(table) && strcmp(gk_table_column(table, first).name, name) != 0) first++;
    return gk_table_column(table, first);
}

field time_field(const gk_table *table, size_t row, time_detail detail)
{
    const int64_t *times = gk_table_times(table);
    const int32_t *offsets = gk_table_offsets(table);
    if (!times || row >= gk_table_rows(table)) return (field){.kind = FIELD_EMPTY};
    return (field){FIELD_TIME, .time = {times[row], offsets ? offsets[row] : 0, offsets != NULL, detail}};
}

double field_value(field f)
{
    return f.kind == FIELD_F64   ? f.f64
           : f.kind == FIELD_F32 ? f.f32
           : f.kind == FIELD_I64 ? (double)f.i64
                                 : NAN;
}

static const int64_t NANOS_IN[] = {86400000000000, 1000000000, 1000000, 1000, 1};

time_detail time_detail_of(const gk_table *table)
{
    const int64_t *times = gk_table_times(table);
    size_t count = times ? gk_table_rows(table) : 0;
    time_detail detail = gk_table_offsets(table) ? TIME_SECONDS : TIME_DAYS;
    for (size_t i = 0; i < count; i++)
        while (detail < TIME_NANOS && times[i] % NANOS_IN[detail]) detail++;
    return detail;
}

static char *put_digits(char *out, char before, int64_t value, int digits)
{
    if (before) *out++ = before;
    for (int i = digits; i--; value /= 10) out[i] = (char)('0' + value % 10);
    return out + digits;
}

/* Writes ISO 8601. */
static size_t time_write(char *out, timestamp time)
{
    int64_t second = NANOS_IN[TIME_SECONDS], nanos = time.nanos % second;
    time_t seconds = time.nanos / second - (nanos < 0) + time.offset;
    if (nanos < 0) nanos += second;
    struct tm clock;
    gmtime_r(&seconds, &clock);

    char *end = put_digits(out, 0, clock.tm_year + 1900, 4);
    end = put_digits(end, '-', clock.tm_mon + 1, 2);
    end = put_digits(end, '-', clock.tm_mday, 2);
    if (time.detail >= TIME_SECONDS) {
        end = put_digits(end, 'T', clock.tm_hour, 2);
        end = put_digits(end, ':', clock.tm_min, 2);
        end = put_digits(end, ':', clock.tm_sec, 2);
    }
    if (time.detail > TIME_SECONDS)
        end = put_digits(end, '.', nanos / NANOS_IN[time.detail], 3 * (int)(time.detail - TIME_SECONDS));
    if (time.zoned) {
        int offset = abs(time.offset);
        end = put_digits(end, time.offset < 0 ? '-' : '+', offset / 3600, 2);
        end = put_digits(end, ':', offset / 60 % 60, 2);
        if (offset % 60) end = put_digits(end, ':', offset % 60, 2);
    }
    *end = '\0';
    return (size_t)(end - out);
}

size_t field_write(phrase *out, const field *f)
{
    switch (f->kind) {
    case FIELD_F32: return number_write_f32(out->text, f->f32);
    case FIELD_F64: return number_write_f64(out->text, f->f64);
    case FIELD_I64: return number_write_i64(out->text, f->i64);
    case FIELD_TIME: return time_write(out->text, f->time);
    default: *out->text = '\0'; return 0;
    }
}

phrase field_text(field f)
{
    phrase text;
    field_write(&text, &f);
    return text;
}
