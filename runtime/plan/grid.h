/* The parameter tuples of a program: a grid of values or a list of rows, perhaps sampled, without the tuples
 * that a `require` leaves out. They are made a few at a time, and are never all in memory. */
#pragma once

#include "runtime/evolve/evolution.h"
#include "runtime/plan/job.h"

#define GK_MAX_LANES 1e13

/* The parameters that have several values are the axes, and axis i is CELL i. A population has one more axis,
 * the last, which is the index of the line. */
typedef struct {
    gk_context *ctx; /* hears of progress; may be NULL */
    size_t threads;
    const gk_module *module; /* NULL for a population, whose lines are validated one by one */
    gk_lookups lookups;
    bool in_rows;          /* the axes advance together, as the columns of a table do */
    uint64_t sample, seed; /* unless `sample` is 0, the tuples are the first so many of a shuffle */
    bool loose_maxima; /* those of a sample may be the whole grid's; a stream's saved state depends on them */
    gk_evolution *evolution; /* unless it is NULL, the tuples are those that it breeds */

    uint32_t axes;
    gk_values values[GK_MAX_PARAMS + 1];
    gk_node *bound;   /* for each parameter, the CELL or CONST that it becomes */
    uint64_t count;   /* of tuples */
    uint32_t *maxima; /* see passes.h */
    gk_routine test;  /* saves the truth of each requirement in a cell after the axes */
    uint32_t tests;
    uint64_t cursor, next; /* a point from which to go on, and how many tuples come before it */
    uint64_t key;          /* of the context's notes on this grid, or 0 */
} gk_grid;

/* Completes a grid whose first group of fields is set, from the values of each of `count` parameters. It
 * counts the tuples, and makes the module's checks (of lengths, indices and loop counts) on every one. */
void gk_validate_grid(gk_task *task, gk_grid *grid, const gk_values *values, size_t count);

/* Writes tuples first..first+count-1 to rows[axis][pitch]. With requirements, it is quick only in order, or
 * where the grid has been before. */
void gk_take_tuples(gk_task *task, gk_grid *grid, uint64_t first, size_t count, double *rows, size_t pitch);

/* Replaces the values of each parameter that the job's table of lanes has a column for. */
void gk_read_lane_table(gk_task *task, const gk_job *job, gk_values *values);
