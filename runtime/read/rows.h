/* A text file as rows of cells. */
#ifndef GK_ROWS_H
#define GK_ROWS_H

#include "reader.h"

enum { GK_MAX_LINE = 1 << 20 };

/* Cells are trimmed and unquoted. Rows with nothing in any cell are never given. */
typedef struct {
    const char **cells;
    size_t count;  /* with the empty cells at the end */
    size_t filled; /* without them */
    size_t line, last_line;
} gk_row;

typedef struct {
    const gk_row *at;
    size_t count;
} gk_sample;

typedef struct gk_rows gk_rows;

gk_rows *gk_rows_open(gk_reader *reader);

/* Reads more text for samples to be taken from; false if there is none, or no room. Only a follower starts
 * with less than all that fits. */
bool gk_rows_widen(gk_rows *rows);

/* Up to `most` rows from the top, as this delimiter splits them; it then serves gk_next_row too. On a trial,
 * what would be an error under this delimiter only ends the sample. */
gk_sample gk_rows_sample(gk_rows *rows, char delimiter, size_t most, bool trial);

/* The next row, from the top after a sample, or NULL. It lasts until the next call. */
const gk_row *gk_next_row(gk_rows *rows);

static inline const char *gk_cell(const gk_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

#endif
