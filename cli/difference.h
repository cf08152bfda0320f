/* How two runs of one job differ. Values are equal if they have the same bits or are both NaN. */
#ifndef DIFFERENCE_H
#define DIFFERENCE_H

#include <gk.h>

typedef struct {
    size_t values, differing;
    /* Infinite for a NaN against a number, or a value that one run lacks; 0 for zeros of opposite sign. */
    double largest;
    const char *first_column; /* where the first difference is; it belongs to one of the results */
    size_t first_row;
} difference;

/* Adds two columns to the tally. */
void difference_add(difference *d, gk_column a, size_t a_rows, gk_column b, size_t b_rows);

/* Covers the lanes' keys and results, and whatever series, bins and trades were kept. `places` is 1 unless
 * the data is an array. */
difference difference_between(const gk_result *a, const gk_result *b, size_t places);

#endif
