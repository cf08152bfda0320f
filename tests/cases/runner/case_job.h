/* Turns a case into a job and its data, through gk.h. */
#ifndef GK_CASE_JOB_H
#define GK_CASE_JOB_H

#include "gk.h"
#include "tests/cases/runner/case_file.h"

typedef struct {
    const char *name, *mode;
    void (*adapt)(gk_job *job); /* replaces the mode with a GPU mode built for the host, or is NULL */
} case_engine;

/* Job options that must never change an answer. */
typedef struct {
    const char *name;
    const char *options[9]; /* names and values in turn, then NULL */
    bool results_only;      /* keeps no series, if the program has results */
    bool streamed;          /* also runs the case as a stream, if it can be one */
} case_variant;

enum { MAX_SYMBOLS = 4096 };

typedef struct {
    gk_context *ctx;
    const test_case *c;
    const case_engine *engine;
    const case_variant *variant;
    gk_program *program;
    gk_job *job;
    gk_table *data[MAX_SYMBOLS], *lanes;
    size_t symbols;
    size_t positions; /* of an ndarray, off its axis; otherwise 1 */
    bool keeps_series, failed;
} case_job;

/* The caller closes the job whatever the status. */
gk_status case_job_open(case_job *j, gk_context *ctx, const test_case *c, const case_engine *engine,
                        const case_variant *variant);
void case_job_close(case_job *j);

/* Prints why the case fails, after its place, engine and variant, and sets `failed`. */
__attribute__((format(printf, 2, 3))) void case_fail(case_job *j, const char *format, ...);

double case_value(gk_column column, size_t index);

/* Tells 0 from -0, but not one NaN from another. */
bool case_same_bits(double a, double b);

#endif
