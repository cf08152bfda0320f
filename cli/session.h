/* One invocation's inputs, and the clock that times its phases. Every function exits on failure unless it
 * returns a status. */
#ifndef SESSION_H
#define SESSION_H

#include "lanes.h"
#include "output.h"

#include <gk.h>

typedef enum {
    PHASE_READ,
    PHASE_INIT,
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
    lane_file lanes;
    gk_table **data, **tables; /* the latter for each pair of the options that is a --table */
    char **symbols;            /* a name for each table of `data` */
    double began, seconds[PHASE_COUNT];
} session;

void session_start(session *s, int argc, char **argv);

/* Reads and compiles the program, and reads --lanes and --table. */
void session_load_program(session *s);
void session_load_data(session *s);

/* The command line's options as gk_table_read takes them, for DATA or for the file of --with. */
void session_reader_options(const session *s, bool data, const char *list[2 * OPT_COUNT + 1]);
gk_table *session_read_second(const session *s, const char *path);

/* A job with the command line's options, for the caller to free. */
gk_job *session_new_job(const session *s);

/* Passes on the options that are meant for `receiver`. */
void session_configure(const session *s, gk_job *job, option_receiver receiver);

/* gk_run, with a progress bar and timings. */
gk_status session_run(session *s, gk_job *job, const char *label, gk_result **result);

size_t session_count(const session *s, gk_name_kind kind);
bool session_has_results(const session *s);
bool session_has_outs(const session *s);

/* Adds the time since `start` to a phase. */
void session_spent(session *s, phase p, double start);

/* Frees all but the options. That takes time after large data or a GPU, so it comes before the timings. */
void session_close(session *s);

/* As JSON, or on standard error if `out` is NULL. */
void session_write_timings(session *s, output *out);

#endif
