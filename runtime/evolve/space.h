/* A grid as a search sees it. It may be far too large to walk, so a point is written as its genes: for each
 * axis, the index of its value. */
#pragma once

#include "runtime/backend/engine.h"

typedef struct {
    gk_values values;
    bool ordered; /* neighbouring values are likely to do alike, as the arguments of a `choose` are not */
    /* Unless `parent` is -1, the gene matters only where that axis matters and has the value `place`. */
    int32_t parent;
    double place;
} gk_gene;

typedef struct {
    /* These are the grid's. */
    const gk_module *module;
    const gk_node *bound;
    gk_lookups lookups;
    uint32_t axes;

    gk_gene *genes;
    double points;
    bool sound; /* every point passes every check, even one that a requirement leaves out */

    gk_routine test; /* saves the answer of each of `sinks` in a cell after the axes */
    GK_LIST(uint32_t) sinks;
} gk_space;

/* Completes a space whose first fields are set, from the values of each axis. Gives the maxima that hold for
 * any of its points. */
uint32_t *gk_map_space(gk_task *task, gk_space *space, const gk_values *values);

/* Moves the points that meet the requirements to the front of genes[point][axis], and counts them. Fails if
 * one of those does not pass a check. */
size_t gk_keep_allowed(gk_task *task, const gk_space *space, uint32_t *genes, size_t count);
