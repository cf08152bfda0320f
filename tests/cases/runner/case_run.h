/* Runs a case, and compares what comes out with what the case expects. */
#ifndef GK_CASE_RUN_H
#define GK_CASE_RUN_H

#include "tests/cases/runner/case_job.h"

/* Returns whether the case passes, and prints why if not. The first run that passes leaves its result in
 * *first, for the caller to free, and later runs must have the same bits. */
bool case_run(gk_context *ctx, const test_case *c, const case_engine *engine, const case_variant *variant,
              gk_result **first);

#endif
