/* Writes NumPy's .npy. */
#ifndef NPY_H
#define NPY_H

#include "output.h"

#include <gk.h>

/* Starts an array of plain numbers, in C order. */
void npy_begin(output *out, gk_dtype dtype, const size_t *shape, size_t rank);

/* Writes `count` values of a column as `dtype`, and then NaN until there are `room`. */
void npy_put(output *out, gk_dtype dtype, gk_column column, size_t count, size_t room);

/* Writes a whole table, as an array of records. */
void npy_write_table(output *out, const gk_table *table);

#endif
