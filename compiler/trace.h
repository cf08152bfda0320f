/* The state of a lane in the program's own terms. A trace is the last few values of something: one of a var,
 * as many as are looked back for a history, a window's length for each of its inputs. */
#ifndef GK_TRACE_H
#define GK_TRACE_H

#include "passes.h"

/* If it is `in_phi`, that has the newest value, and the ring, if any, runs a bar behind. */
typedef struct {
    const char *name;
    uint32_t depth; /* how many values */
    bool in_phi;
    uint32_t cell;      /* of the PHI; 0 if the optimizer dropped it */
    double start;       /* of the PHI, if that is a constant */
    uint32_t row, ring; /* the ring's first row of lane memory, and its size or 0 */
    uint32_t clock;     /* in a `when`, the trace that counts its bars, plus 1 */
} gk_trace;

typedef struct {
    gk_node node;
    uint32_t first_trace; /* there is one for each input */
    uint32_t length_cell; /* a result */
} gk_traced_window;

typedef struct {
    GK_LIST(gk_trace) all;
    GK_LIST(gk_traced_window) windows;
} gk_traces;

/* Gives each trace of a bound, unoptimized graph storage of its own, from the plan's rows and results. */
gk_graph *gk_trace_state(gk_plan *plan, const gk_unit *unit, const gk_graph *graph, gk_traces *traces);

/* Finds the cells and the windows' rows that gk_split gives to what is left of that graph. */
void gk_locate_traces(const gk_plan *plan, const gk_unit *unit, const gk_graph *graph, gk_traces *traces);

#endif
