/* Presents a frame's columns as rows of fields, so that it is read by the rules of a CSV file. */
#include "runtime/io/layout.h"

#include <inttypes.h>
#include <stdio.h>

bool gk_frame_time(const gk_frame_column *column, size_t row, gk_stamp *stamp)
{
    int64_t time = ((const int64_t *)column->values)[row];
    *stamp = (gk_stamp){.zoned = column->extra, .offset = column->extra ? column->extra[row] : 0};
    return time != GK_NO_TIME && !__builtin_add_overflow(time, stamp->offset * GK_SECOND, &stamp->local);
}

gk_column gk_frame_numbers(const gk_frame *frame, size_t index)
{
    const gk_frame_column *column = frame && index < frame->width ? &frame->columns[index] : NULL;
    if (!column || column->type > GK_FRAME_I64) return (gk_column){0};
    return (gk_column){column->name, (gk_dtype)column->type, column->values};
}

const char *gk_frame_field(const gk_frame *frame, size_t index, size_t row, char text[GK_FIELD_SIZE])
{
    const gk_frame_column *column = &frame->columns[index];
    gk_stamp stamp;
    if (column->type == GK_FRAME_TEXT) {
        int64_t pick = column->extra ? column->extra[row] : (int64_t)row;
        const char *field = pick < 0 ? NULL : ((const char *const *)column->values)[pick];
        return field ? field : "";
    }
    if (column->type == GK_FRAME_I64) {
        snprintf(text, GK_FIELD_SIZE, "%" PRId64, ((const int64_t *)column->values)[row]);
    } else if (column->type != GK_FRAME_TIMES) {
        snprintf(text, GK_FIELD_SIZE, "%.17g", gk_column_at(gk_frame_numbers(frame, index), row));
    } else if (gk_frame_time(column, row, &stamp)) {
        int at[6];
        gk_civil(stamp.local, at);
        int64_t rest = gk_time_of_day(stamp.local) % (60 * GK_SECOND);
        snprintf(text, GK_FIELD_SIZE, "%d-%02d-%02d %02d:%02d:%02d.%09d", at[0], at[1], at[2], at[4], at[5],
                 (int)(rest / GK_SECOND), (int)(rest % GK_SECOND));
    } else {
        return "";
    }
    return text;
}

gk_row gk_frame_row(gk_reader *reader, size_t index)
{
    const size_t width = reader->frame->width;
    gk_row row = {GK_NEW(reader->task, const char *, width), width, 0, index + 1, index + 1};
    for (size_t i = 0; i < width; i++) {
        row.fields[i] = gk_frame_field(reader->frame, i, index, GK_NEW(reader->task, char, GK_FIELD_SIZE));
        if (*row.fields[i]) row.filled = i + 1;
    }
    return row;
}
