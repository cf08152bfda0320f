/* A text file as rows of fields. */
#pragma once

#include "runtime/io/reader.h"

/* A wide panel has more fields in a row than a table has columns. */
enum { GK_MAX_LINE = 1 << 20, GK_MAX_FIELDS = 1 << 16 };

/* Fields are trimmed and unquoted. Rows with nothing in any field are never given. */
typedef struct {
    const char **fields;
    size_t count;  /* with the empty fields at the end */
    size_t filled; /* without them */
    size_t line, last_line;
} gk_row;

typedef struct {
    const gk_row *at;
    size_t count;
} gk_sample;

typedef struct gk_rows gk_rows;

gk_rows *gk_rows_open(gk_reader *reader);

/* Reads more of the file for sampling, where the first megabyte, or a follower's first lines, hold no bar.
 * Returns false at its end, or if the buffer is full. */
bool gk_rows_widen(gk_rows *rows);

/* The text that has been read for sampling. */
const char *gk_rows_top(const gk_rows *rows);

/* All of the text, in place of rows. Fails past `most` bytes. */
const char *gk_rows_text(gk_rows *rows, size_t most, size_t *length);

/* Splits up to `most` rows from the top of the file at `delimiter`, which gk_next_row then uses too. With
 * `trial`, an error such as an unclosed quote only ends the sample, since the delimiter may be the wrong
 * one. */
gk_sample gk_rows_sample(gk_rows *rows, char delimiter, size_t most, bool trial);

/* Gives the next row, which lasts until the next call, or NULL at the end. A sample rewinds to the top. */
const gk_row *gk_next_row(gk_rows *rows);

static inline const char *gk_field_at(const gk_row *row, size_t column)
{
    return column < row->count ? row->fields[column] : "";
}
