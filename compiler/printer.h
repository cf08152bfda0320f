/* Shared by the two files that print CUDA C: cuda.c prints actions, and cuda_bars.c the loop around them. */
#ifndef GK_PRINTER_H
#define GK_PRINTER_H

#include "passes.h"

typedef struct {
    gk_task *task;
    const gk_plan *plan;
    const gk_graph *graph;
    gk_text out;
    bool *declared, *early; /* `early`: a load that is made ahead of its place */
    const char
        *base; /* where every constant lag is known to lie in its series: the bar that they count from */
    const char *offset; /* and how far at.bar is past that */
    int indent;
} gk_printer;

#define GK_LINE(p, format, ...)                                                                              \
    gk_print((p)->task, &(p)->out, "%*s" format "\n", 4 * (p)->indent, "", __VA_ARGS__)

const char *gk_operand(const gk_printer *p, gk_value v);
const char *gk_print_value(const gk_printer *p, const gk_node *node);
void gk_print_assignment(gk_printer *p, gk_value v, const char *value);
void gk_print_actions(gk_printer *p, const gk_action *first, const gk_action *last, bool parallel);
void gk_open_series(gk_printer *p);
void gk_open_block(gk_printer *p, const char *head);
void gk_close_block(gk_printer *p);

#endif
