/* The expressions of --by and --where. They are compiled like any program, and run on the CPU over rows that
 * have a value for each lane:
 *
 *     each parameter, each result, then the score, then whether the lane meets --where */
#pragma once

#include "runtime/plan/job.h"

typedef struct {
    gk_routine by, where;
    size_t score_row, rows;
    bool *reads; /* for each parameter */
} gk_scorer;

/* The names that an option's expression reads. Fails unless each is a result or a parameter. */
gk_names gk_names_in_expression(gk_task *task, const gk_job *job, const char *option, const char *text);

/* Without `by`, every score is 0. */
gk_scorer *gk_compile_scorer(gk_task *task, const gk_job *job, const char *by, const gk_names *results);

/* Fills in the last two rows of cells[row][pitch]. */
void gk_score_lanes(gk_task *task, const gk_scorer *scorer, double *cells, size_t pitch, size_t count);

_Noreturn void gk_refuse_where(gk_task *task, const gk_job *job, double lanes);
