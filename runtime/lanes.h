/* The lanes of a job: a grid of parameter values, or rows of them, less those that `require` leaves out. They
 * are made a tile at a time, and never held all at once. */
#ifndef GK_LANES_H
#define GK_LANES_H

#include "program.h"

#define GK_MAX_LANES 1e13

/* The parameters that vary are the axes, and axis i is CELL i. The others are constants. */
typedef struct {
    const gk_unit *unit;
    uint32_t axes;
    uint32_t param[GK_MAX_PARAMS]; /* of each axis */
    gk_values values[GK_MAX_PARAMS];
    uint64_t value_counts[GK_MAX_PARAMS];
    bool in_rows;    /* the axes advance together, as the columns of a table */
    gk_node *bound;  /* what each parameter becomes */
    uint64_t count;  /* of lanes */
    uint32_t *reach; /* see passes.h */
    gk_tables tables;
    uint64_t places; /* of an array, each of which multiplies the lanes; else 0 */
    gk_routine test; /* saves each requirement in a cell after the axes */
    uint32_t tests;
    uint64_t cursor; /* the next point of the grid to try */
} gk_lanes;

/* `values` has an entry for each parameter. Counts the lanes, and makes the unit's checks in every one. */
void gk_survey(gk_task *task, gk_context *ctx, const gk_unit *unit, const gk_values *values, bool in_rows,
               gk_tables tables, gk_lanes *out);

/* The same for the job's own values, or its table of lanes, or a sample of either. */
void gk_survey_job(gk_task *task, const gk_job *job, bool runs, gk_lanes *out);

/* The program's tables, with the job's values where it has them. Unless the job `runs` on data, a table
 * without values stands as [1, 1]. */
gk_tables gk_collect_tables(gk_task *task, const gk_job *job, bool runs);

/* Replaces the values of each parameter that the job's table of lanes has a column for. */
void gk_read_lane_table(gk_task *task, const gk_job *job, gk_values *values);

/* Makes lane number `lane` the next. */
void gk_seek_lane(gk_task *task, gk_context *ctx, gk_lanes *lanes, uint64_t lane);

/* Writes the next `count` lanes' values to params[axis][count], unless that is NULL. */
void gk_take_lanes(gk_task *task, gk_context *ctx, gk_lanes *lanes, size_t count, double *params);

#endif
