/* Where output goes. A file is written under a temporary name and renamed once it is complete; the temporary
 * is removed on an error or a fatal signal. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include "options.h"

#include <stdbool.h>

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON, FORMAT_NPY } format;

typedef struct {
    FILE *stream;
    const char *name; /* for messages */
    format format;
    bool chosen; /* the format was asked for, by --format or by the file's extension */
} output;

/* Opens the file of OPT_OUTPUT, OPT_SERIES, OPT_TRADES, OPT_BINS or OPT_TIMINGS, each at most once. For
 * OPT_OUTPUT it falls back on standard output, and for the others on NULL. Exits if the path cannot be
 * written, is an input or is another output. */
output *output_open(const options *opts, option_id id);

/* Exits if a write has failed. */
void output_check(const output *out);

/* Flushes and closes, and puts a file in its place. NULL is allowed. */
void output_finish(output *out);

#endif
