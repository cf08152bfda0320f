/* Arrays of fixed-size values, as a .bin or a .npy holds them. */
#pragma once

#include "runtime/io/reader.h"

typedef struct {
    const char *name; /* as written; NULL leaves it out */
    char kind;        /* NumPy's: f, i, u, b, or M for a time */
    size_t size;
    bool swapped;
    int64_t unit; /* of a time, in nanoseconds */
} gk_field;

typedef struct {
    GK_LIST(gk_field) fields;
    size_t rows;
    bool by_column; /* stored field by field, and not record by record */
} gk_array;

/* Reads the rest of the file into the table. --columns, if given, has a name for each field. */
void gk_read_array(gk_reader *reader, gk_array *array);

/* The same for an ndarray, whose table already has its shape and gets one column. */
void gk_read_ndarray(gk_reader *reader, const gk_field *field, bool fortran_order);
