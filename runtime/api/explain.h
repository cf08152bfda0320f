/* Finds the calls and the bars behind a run's count of orders that did not go in. */
#pragma once

#include "runtime/exec/result.h"

/* Once a run has its result, gives a warning for each cause, which points at the first such order. */
void gk_explain_orders(gk_task *task, const gk_job *job, gk_table *const *data, size_t symbols,
                       const gk_result *result);
