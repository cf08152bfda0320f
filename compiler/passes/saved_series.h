/* The state of a lane in the program's own terms. A trace is the last few values of something: one of a var,
 * as many as are looked back for a history, a window's length for each of its inputs. */
#ifndef GK_SAVED_SERIES_H
#define GK_SAVED_SERIES_H

#include "compiler/passes/passes.h"

/* If it is `in_phi`, that has the newest value, and the ring, if any, runs a bar behind. */
typedef struct {
    const char *name;
    uint32_t depth; /* how many values */
    bool in_phi;
    uint32_t cell;      /* of the PHI; 0 if the optimizer dropped it */
    double start;       /* of the PHI, if that is a constant */
    uint32_t row, ring; /* the ring's first row of lane memory, and its size or 0 */
    uint32_t clock;     /* in a `when`, the trace that counts its bars, plus 1 */
} gk_saved_series;

typedef struct {
    gk_node node;
    uint32_t first_series; /* there is one for each input */
    uint32_t length_cell;  /* a result */
} gk_saved_window;

typedef struct {
    GK_LIST(gk_saved_series) all;
    GK_LIST(gk_saved_window) windows;
} gk_saved_state;

/* Gives each trace of a bound, unoptimized graph storage of its own, from the plan's rows and results. */
gk_graph *gk_expose_state(gk_plan *plan, const gk_module *module, const gk_graph *graph,
                          gk_saved_state *saved);

/* Finds the cells and the windows' rows that gk_split gives to what is left of that graph. */
void gk_locate_state(const gk_plan *plan, const gk_module *module, const gk_graph *graph,
                     gk_saved_state *saved);

#endif
