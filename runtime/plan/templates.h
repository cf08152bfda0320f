/* Generated populations have many lines that differ only in their numbers. Such lines are compiled once, as a
 * template in which those numbers are parameters. The parameters are hidden axes of the batch, which all
 * templates share. */
#pragma once

#include "runtime/plan/lanes.h"

enum { GK_MOST_NUMBERS = 64 /* in a line of a template */, GK_MOST_HIDDEN = 24 /* axes */ };

typedef struct {
    GK_LIST(uint32_t) lines;
    uint32_t numbers;             /* in each line */
    int8_t axis[GK_MOST_NUMBERS]; /* the hidden axis of each number, or -1 if all the lines have the same */
} gk_template;

typedef struct {
    GK_LIST(gk_template) all;
    struct gk_scanned_line *lines; /* of the whole population */
    /* The first `whole_axes` only have small whole numbers. Since those have few values, windows of such a
     * length are worth sharing. */
    uint32_t axes, whole_axes;
    uint64_t value_counts[GK_MOST_HIDDEN];
} gk_templates;

/* Groups `count` of a population's lines. A line with too few like it gets no template. */
gk_templates gk_find_templates(const gk_lanes *lanes, const uint32_t *lines, size_t count);

/* The program of a template. Its parameter k is the k-th number that has an axis. */
gk_source gk_template_source(gk_task *task, const gk_lanes *lanes, const gk_template *own);

/* Validates the template's module on the numbers of each of its lines, and binds its parameters to the hidden
 * axes, which start at `first_axis`. Fails if a line might give other bits than when it is compiled alone. */
void gk_validate_template(gk_task *task, const gk_templates *templates, const gk_template *own,
                          uint32_t first_axis, gk_grid *grid);

/* Writes a line's hidden axes to axes[0], axes[pitch] and so on. Those that it does not use are left as they
 * are. */
void gk_take_numbers(const gk_templates *templates, uint32_t line, double *axes, size_t pitch);
