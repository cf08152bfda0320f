/* The layout of a CSV file or a frame, as inferred from a sample of its first rows. */
#pragma once

#include "runtime/data/times.h"
#include "runtime/io/rows.h"

typedef enum {
    GK_FIELD_MISSING,
    GK_FIELD_NUMBER,
    GK_FIELD_DATE,
    GK_FIELD_CLOCK,
    GK_FIELD_TEXT,
    GK_FIELD_KINDS
} gk_kind;

/* How a column gives the bars' times. */
typedef enum {
    GK_NO_TIMES,
    GK_WRITTEN_TIMES, /* as dates, such as 2024-01-31 09:30 or 20240131 */
    GK_EPOCH_TIMES,   /* as counts of some unit since 1970 UTC */
    GK_SERIAL_TIMES   /* as a spreadsheet's counts of days */
} gk_time_form;

typedef struct {
    /* Found by gk_find_body. */
    gk_sample body;     /* the sample without its titles and header */
    size_t header_line; /* 0 in a frame */
    bool headed;
    size_t width, needed; /* a row has `width` fields, but may omit the empty ones past `needed` */
    const char **headers; /* "" where there is none */
    const char **symbols; /* each column's, if a second header row gives them; else NULL */
    bool indexed;         /* the header leaves the first column unnamed, as pandas and R do their index */
    char mark;            /* the decimal mark */
    bool mark_proven;     /* a field such as 1,5 has ruled out the other mark */

    /* Found by gk_classify_columns. */
    const char **names; /* as written; NULL for a column that is not read as numbers */
    gk_time_form form;
    size_t date, clock; /* the columns of the date and the time of day; `clock` is `width` for none */
    int64_t unit;       /* of epoch times */
    int clock_digits;   /* 4 for times of day such as 0930, 6 for 093000, and 0 if they are not numbers */
    size_t symbol;      /* the column of symbols; `width` for none */
    bool surely_symbols, ticks, backwards; /* as in gk_loaded */
} gk_layout;

gk_kind gk_kind_of(const gk_reader *reader, const char *field);

/* A date by --date-format if that is a pattern, else in any usual form. */
bool gk_scan_date_for(const gk_reader *reader, const char *field, gk_stamp *stamp);

/* Finds the delimiter, the header, the first bar and the decimal mark. */
void gk_find_body(gk_reader *reader, gk_rows *rows, gk_layout *layout);

/* The same for reader->frame. */
void gk_find_frame_body(gk_reader *reader, gk_layout *layout);

/* Whether a header is certainly that of a column of symbols, as "ticker" is. */
bool gk_names_symbol(const char *name);

/* Decides which columns hold times, symbols, row numbers, text and numbers, and names the last kind. */
void gk_classify_columns(gk_reader *reader, gk_layout *layout);

/* Reads `rows`, or reader->frame if that is NULL. */
void gk_load(gk_reader *reader, gk_rows *rows);

/* A frame's column if it holds numbers. For any other, or if `frame` is NULL, the name is NULL. */
gk_column gk_frame_numbers(const gk_frame *frame, size_t index);

/* Reads a column of GK_FRAME_TIMES. Returns false for a missing time. */
bool gk_frame_time(const gk_frame_column *column, size_t row, gk_stamp *stamp);

/* A frame's value as a file would have it, which may be written in `text`. */
enum { GK_FIELD_SIZE = 64 };
const char *gk_frame_field(const gk_frame *frame, size_t index, size_t row, char text[GK_FIELD_SIZE]);
gk_row gk_frame_row(gk_reader *reader, size_t index);
