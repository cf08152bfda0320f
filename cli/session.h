/* A session is one invocation of gkrun: its options, its loaded inputs, and the time that it has spent.
 * These functions exit on failure. */
#pragma once

#include "output.h"

#include <gk.h>

typedef enum {
    PHASE_READ,
    PHASE_INIT, /* this and the next four are in the order of GK_SECONDS_INIT and on */
    PHASE_COMPILE,
    PHASE_UPLOAD,
    PHASE_KERNEL,
    PHASE_DOWNLOAD,
    PHASE_WRITE,
    PHASE_OTHER,
    PHASE_WALL,
    PHASE_COUNT
} phase;

typedef struct {
    options opts;
    gk_context *ctx;
    gk_program *program;
    size_t count[GK_BINS + 1]; /* how many names of each gk_name_kind it has */
    size_t series;             /* in each lane: its outs, or else a strategy's equity */
    bool strategy;
    gk_table *lanes;
    gk_table **data; /* a table for each symbol */
    size_t symbols;
    gk_table *calendar; /* the times of the bars, if the symbols share them; else NULL */
    gk_table **tables;  /* an entry for each of opts.pairs: the numbers of a --table, or else NULL */
    double began, seconds[PHASE_COUNT];
} session;

void session_start(session *s, int argc, char **argv);

/* Reads and compiles the program, and reads --lanes and --table. */
void session_load_program(session *s);
void session_load_data(session *s);

/* The table whose bars those of a symbol's series and trades are. */
static inline const gk_table *session_bars_of(const session *s, size_t symbol)
{
    return s->calendar ? s->calendar : s->data[symbol];
}

/* Whether the first column of the results says which symbol a row is of. */
static inline bool session_rows_have_symbols(const session *s)
{
    return s->symbols > 1 && !s->opts.value[OPT_PORTFOLIO];
}

/* The options for reading files, as gk_table_read takes them. With `aux` they are for the file of an aux
 * symbol (--with), which --columns, --axis, --wide and --symbols do not describe. */
typedef struct {
    const char *list[2 * OPT_COUNT + 1];
} reader_options;

reader_options session_reader_options(const session *s, bool aux);
gk_table *session_read_aux(const session *s, const char *path);

/* A job with the command line's options, for the caller to free. */
gk_job *session_new_job(const session *s);

/* Passes on the options that are meant for `receiver`. */
void session_configure(const session *s, gk_job *job, option_receiver receiver);

/* Adds the seconds that a run reports to their phases. */
void session_count_run(session *s, const gk_result *result);

/* Adds the time since `start` to a phase. */
void session_spent(session *s, phase p, double start);

/* Frees all but the options. That is slow after large data or a GPU, so it counts in the timings. */
void session_close(session *s);

/* Writes JSON to `out`, or a table to standard error if `out` is NULL. */
void session_write_timings(session *s, output *out);
