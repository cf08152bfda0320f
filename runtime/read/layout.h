/* How a CSV file is laid out, as told by a sample from its top. */
#ifndef GK_LAYOUT_H
#define GK_LAYOUT_H

#include "rows.h"
#include "times.h"

typedef enum {
    GK_CELL_MISSING,
    GK_CELL_NUMBER,
    GK_CELL_DATE,
    GK_CELL_CLOCK,
    GK_CELL_TEXT,
    GK_CELL_KINDS
} gk_kind;

typedef enum { GK_NO_TIMES, GK_WRITTEN_TIMES, GK_EPOCH_TIMES, GK_SERIAL_TIMES } gk_time_form;

typedef struct {
    /* Found by gk_find_body. */
    gk_sample body; /* the sample without its titles and header */
    size_t header_line;
    size_t width, needed; /* a row may lack the cells past `needed`, which have no name */
    const char **headers; /* "" where there is none */
    bool indexed;         /* the header leaves the first column unnamed, as pandas and R do their index */
    char mark;            /* the decimal mark */
    bool mark_proven;

    /* Found by gk_sort_columns. */
    const char **names; /* NULL for a column that is not read as numbers */
    gk_time_form form;
    size_t date, clock; /* columns; `clock` is `width` if there is none */
    int64_t unit;       /* of epoch times */
    int clock_digits;   /* 4 or 6 if the time of day is written as a whole number, else 0 */
} gk_layout;

gk_kind gk_kind_of(const gk_reader *reader, const char *cell);

/* A date by --date-format if that is a pattern, else in any usual form. */
bool gk_scan_date_for(const gk_reader *reader, const char *cell, gk_stamp *stamp);

/* Finds the delimiter, the header, the first bar and the decimal mark. */
void gk_find_body(gk_reader *reader, gk_rows *rows, gk_layout *layout);

/* Tells times, row numbers and text from the columns of numbers, and names those. */
void gk_sort_columns(gk_reader *reader, gk_layout *layout);

#endif
