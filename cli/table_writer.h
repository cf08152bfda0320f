/* Writes rows of fields as aligned text, CSV or JSON.
 *
 * A long table names its columns with writer_add, and has a function that fills in one row at a time, so that
 * output of any length needs no more memory. Aligned text asks for each row twice: first to find the widths.
 * A short table is instead stored with writer_put. */
#pragma once

#include "field.h"
#include "output.h"

typedef struct {
    size_t rows, width;
    size_t keys;  /* how many leading columns identify a row */
    bool abridge; /* a terminal may get only the first and last rows of a long table */

    /* --follow writes a table in parts. CSV then has a header on the first, and JSON is an object a line. */
    enum { WHOLE_TABLE, FIRST_ROWS, MORE_ROWS } part;
    size_t earlier; /* a whole table may come in pieces too: this many rows have been written, */
    bool goes_on;   /* and more will follow. Aligned text cannot. */
    char **names;
    void (*fill)(void *source, size_t row, field *fields);
    void *source;
    field *stored; /* by writer_put, row after row */
    size_t stored_count;
} table_writer;

/* Adds a column. A name that is taken gains _2. */
void writer_add(table_writer *table, const char *name);

/* Stores the next field, and in the first row also adds its column. The caller counts the `rows`. */
void writer_put(table_writer *table, const char *name, field value);

/* Writes the table in the output's format, and then calls writer_free. */
void writer_write(table_writer *table, output *out);
void writer_free(table_writer *table);

/* Writes a grid for people: a column of labels aligned left, then columns[count][rows] aligned right. */
void write_grid(output *out, const char *const *labels, size_t rows, const phrase *columns, size_t count);
