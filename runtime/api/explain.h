/* Finds the calls and the bars behind a run's count of orders that did not go in. */
#pragma once

#include "runtime/exec/result.h"

/* Gives a warning for each cause, which points at the first such order. Call it once the run has its
 * result. */
void gk_explain_orders(gk_task *task, const gk_job *job, gk_table *const *data, size_t symbols,
                       const gk_result *result);
