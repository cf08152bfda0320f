/* Where output goes. A file is written under a temporary name and renamed once it is complete; the temporary
 * is removed on an error or a fatal signal. */
#pragma once

#include "options.h"

#include <stdbool.h>

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON, FORMAT_NPY } format;

typedef struct {
    FILE *stream;
    const char *name; /* for messages */
    format format;
    bool chosen; /* the format was asked for, by --format or by the file's extension */
    bool is_own; /* it is a new file, so what has been written can be written over */
} output;

/* Opens the file that one of these options names: OPT_OUTPUT, OPT_SERIES, OPT_TRADES, OPT_BINS or
 * OPT_TIMINGS. If the option was not given, OPT_OUTPUT opens standard output and the others return NULL.
 * Exits if the path cannot be written, is an input, or is another output. Call it at most once for each
 * option. */
output *output_open(const options *opts, option_id id);

/* Exits if a write has failed. */
void output_check(const output *out);

/* Moves to the start or the end of a file that `is_own`. Exits if a write has failed. */
void output_seek(const output *out, int whence);

/* Flushes and closes the output, and renames a temporary file to its real name. NULL is allowed. */
void output_finish(output *out);

/* Writes a file in the folder that an option names. If `text` is NULL, it only checks that it could. */
void output_write_file(const options *opts, option_id id, const char *path, const char *text);

/* After the first of these, one Ctrl-C is only noted, so that a search can give its winners so far. The last
 * then ends the process as that would have. */
void output_defer_interrupt(void);
bool output_interrupted(void);
void output_die_if_interrupted(void);
