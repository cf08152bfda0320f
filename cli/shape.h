/* The layout of an ndarray. In one of shape 4 x 100 x 3 whose bars run along axis 1, there are 12
 * positions, each with a series of 100 bars that lie 3 values apart. Any other table has one axis and one
 * position. */
#pragma once

#include <gk.h>

typedef struct {
    size_t rank, axis, sizes[GK_MAX_RANK];
    size_t positions, pitch; /* how many series there are, and the distance between bars of one */
} shape;

static inline shape shape_of(const gk_table *table)
{
    shape s = {.sizes = {gk_table_rows(table)}, .positions = 1, .pitch = 1};
    s.rank = gk_table_shape(table, s.sizes, &s.axis);
    if (!s.rank) s.rank = 1;
    for (size_t i = 0; i < s.rank; i++) {
        if (i != s.axis) s.positions *= s.sizes[i];
        if (i > s.axis) s.pitch *= s.sizes[i];
    }
    return s;
}

static inline size_t shape_index(const shape *s, size_t position, size_t bar)
{
    return (position / s->pitch * s->sizes[s->axis] + bar) * s->pitch + position % s->pitch;
}
