/* How a symbol's values lie in memory. Data that is no array has one axis and one place. */
#ifndef SHAPE_H
#define SHAPE_H

#include <gk.h>

typedef struct {
    size_t rank, axis, sizes[GK_MAX_RANK];
    size_t places, pitch; /* how many series there are, and how far apart the bars of each lie */
} shape;

static inline shape shape_of(const gk_table *table)
{
    shape s = {.sizes = {gk_table_rows(table)}, .places = 1, .pitch = 1};
    s.rank = gk_table_shape(table, s.sizes, &s.axis);
    if (!s.rank) s.rank = 1;
    for (size_t i = 0; i < s.rank; i++) {
        if (i != s.axis) s.places *= s.sizes[i];
        if (i > s.axis) s.pitch *= s.sizes[i];
    }
    return s;
}

static inline size_t shape_index(const shape *s, size_t place, size_t bar)
{
    return (place / s->pitch * s->sizes[s->axis] + bar) * s->pitch + place % s->pitch;
}

#endif
