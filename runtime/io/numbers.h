/* Numbers as people and spreadsheets write them. */
#pragma once

#include <stdbool.h>

/* Reads "-1.5e3", "$1,234.50", "(12)", "162.58K", "0.07%" and the like, correctly rounded, where `mark` is
 * the decimal mark, '.' or ','. The other of the two, a space or an apostrophe may group thousands. */
bool gk_scan_number(const char *text, char mark, double *value);

/* Whether a field is empty or says that it has no value. */
bool gk_is_missing(const char *text);

static inline char gk_other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}
