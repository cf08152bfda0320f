/* Runs one case through gk.h, and holds what comes out to the case's expectations. */
#ifndef GK_CASE_RUN_H
#define GK_CASE_RUN_H

#include "case_file.h"
#include "gk.h"

typedef struct {
    const char *name, *mode;
    void (*adapt)(gk_job *job); /* puts a host build in the mode's place, or is NULL */
} case_engine;

/* Job options that must never change an answer. */
typedef struct {
    const char *name;
    const char *options[9]; /* names and values in turn, then NULL */
    bool results_only;      /* leaves the series out, if there are results */
    bool streamed;          /* also runs it as a stream, if it can be one */
} case_variant;

/* Prints why a case fails. The first run that passes leaves its result in *first, for the caller to free, and
 * later runs must have the same bits. */
bool case_run(gk_context *ctx, const test_case *c, const case_engine *engine, const case_variant *variant,
              gk_result **first);

#endif
