/* Symbols that share a calendar, as in a portfolio or in a program with functions across symbols.
 *
 * They run as one symbol, whose table has the calendar's times and a value for each of them in each row of a
 * column. They are that table's positions, so the lanes that differ only in their symbol are neighbours: a
 * team. No tile, shard or work item parts a team. */
#pragma once

#include "runtime/plan/symbols.h"

typedef struct {
    uint32_t size;       /* 0 where each symbol runs on its own */
    bool portfolio;      /* a team has one row of results */
    gk_symbol *members;  /* on their own bars; NULL without data */
    double *last_prices; /* the last bar on which each has a price; infinite if none comes after that */
    bool some_end;       /* not all of those are infinite */
    const char *holes;   /* NULL, or a warning of them */
} gk_team;

/* Whether the job's symbols share a calendar. */
static inline bool gk_has_teams(const gk_job *job)
{
    return job->portfolio || job->align >= 0 || job->program->module->across;
}

/* The job, with its program lowered for a portfolio. It is a copy in the task's memory. */
const gk_job *gk_job_for_portfolio(gk_task *task, const gk_job *job);

/* Lines up the data, of which there may be none. Gives the one symbol that stands for them all. */
gk_symbol gk_form_team(gk_task *task, const gk_job *job, gk_table *const *data, size_t count, size_t threads,
                       gk_team *team);

/* As gk_warn_of_symbol, for the symbol that stands for a team with data. */
void gk_warn_of_team(const gk_job *job, const gk_symbol *all_as_one, const gk_team *team);
