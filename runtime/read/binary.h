/* Arrays of fixed-size values, as a .bin or a .npy holds them. */
#ifndef GK_BINARY_H
#define GK_BINARY_H

#include "reader.h"

typedef struct {
    const char *name; /* NULL leaves it out */
    char kind;        /* NumPy's: f, i, u, b, or M for a time */
    size_t size;
    bool swapped;
    int64_t unit; /* of a time, in nanoseconds */
} gk_field;

typedef struct {
    GK_LIST(gk_field) fields;
    size_t rows;
    bool by_column; /* each field's values lie together, in place of each record's */
} gk_array;

/* Reads the rest of the file into the table. --columns, if given, has a name for each field. */
void gk_read_array(gk_reader *reader, gk_array *array);

/* The same for the one column of a table that has its shape already. */
void gk_read_volume(gk_reader *reader, const gk_field *field, bool fortran_order);

#endif
