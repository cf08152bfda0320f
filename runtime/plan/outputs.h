/* Decides what a run computes. What is not routed to a cell or a series here is dead code. */
#pragma once

#include "runtime/plan/score.h"

/* What the account saves at the end of each segment. All but the last are running totals. */
enum { GK_TOTAL_EQUITY, GK_TOTAL_RETURNS, GK_TOTAL_SQUARES, GK_SEGMENT_WEIGHT, GK_SEGMENT_FIELDS };

/* What the account saves for the warnings. A run keeps only the first, so that a sweep copies one cell for
 * them all. A lane that runs again to explain them keeps the rest. A FIRST is 0 if there is no such order,
 * and else 1 + its bar * GK_MAX_SOURCE + the offset of its call in the text. */
enum {
    GK_TALLY_WARNINGS,  /* a sum of the values below */
    GK_TALLY_TOO_LARGE, /* how many of the unplaced orders were past --max-leverage */
    GK_TALLY_FIRST_UNSOUND,
    GK_TALLY_FIRST_TOO_LARGE,
    GK_TALLY_FIRST_REPLACED,
    GK_TALLIES
};
enum {
    GK_IN_DOUBT = 1,     /* the ambiguous bars are over 5% of the trades */
    GK_REPLACED = 2,     /* an order has replaced one of the same bar */
    GK_EACH_UNPLACED = 4 /* for each order that was not placed */
};

/* What the account saves at each place where it can buy or sell, for gk_stream_fill. */
enum { GK_FILL_UNITS, GK_FILL_PRICE, GK_FILL_REASON, GK_FILL_FIELDS };

typedef struct {
    /* These are saved in cells, in this order. */
    gk_names results; /* the account's, then the program's own, then GK_SEGMENT_FIELDS for each segment */
    size_t metrics, named, segments; /* how many are the account's; those and the program's; the segments */
    size_t fills;                    /* only in a stream: how many results at the end are fields of fills */
    size_t tallies;                  /* how many of the GK_TALLIES */
    size_t bins;                     /* two cells for each: how many bins there are, and their start */

    /* These are stored in series, in this order. */
    gk_names outs;
    size_t of_account; /* how many, at the end, are the account's: its holdings, and then its equity */
    bool equity;
    size_t trades; /* how many series: GK_TRADE_FIELDS for each place in the account that closes a trade */

    /* The outs for which the best lanes will be run again. Each line of a population must have them. */
    gk_names later_outs;
    int ranked; /* the result that --by names, or -1 */
    /* Where the host has to score the lanes, as for an expression, `ranked` is a column after the results. */
    const gk_scorer *scorer;
    const char *score_name; /* NULL unless that column is given */
    double sign;            /* -1 where the smallest is best, else 1 */
} gk_outputs;

gk_outputs gk_choose_outputs(gk_task *task, const gk_job *job);

/* The column of a run's results that ranks its lanes, or NULL if none does. *sign is as in gk_job_score. */
const char *gk_find_score(gk_task *task, const gk_job *job, int *sign);

/* For each of the module's sinks: a SAVE to its cell, a STORE to its series, or an END to leave it out. */
gk_node *gk_route_outputs(gk_task *task, const gk_outputs *outputs, const gk_module *module,
                          const gk_plan *plan);
