/* Shared by the files that print CUDA C: cuda.c prints actions, and cuda_bars.c or cuda_teams.c the loop
 * around them. */
#pragma once

#include "compiler/codegen/codegen.h"

typedef struct {
    gk_task *task;
    const gk_plan *plan;
    const gk_graph *graph;
    const gk_action *actions;
    gk_text out;
    bool *declared;         /* for each value */
    bool *early;            /* for each value, whether it is a load that was printed ahead of its place */
    uint64_t *is_real;      /* for each value, 0 if it is a count, which is printed as an integer */
    const bool *rising;     /* in a team, whether each value goes up by 1 from lane to lane; else NULL */
    bool tells_frequencies; /* see GK_FREQUENCY */
    bool in_order;          /* the bars run one after another */
    bool keeps_words;       /* the loop over them holds a word of each series of bits */
    bool sparse;            /* many values are 0, as the sizes and positions in a portfolio are */
    /* While constant lags need no bounds check, these are C expressions that add up to at.bar; else NULL. */
    const char *base, *offset;
    int indent;
} gk_printer;

#define GK_LINE(p, format, ...)                                                                              \
    gk_print((p)->task, &(p)->out, "%*s" format "\n", 4 * (p)->indent, "", __VA_ARGS__)

/* Which of the two views that gk_open_series declares a load without a lag should read. */
static inline char gk_series_letter(const gk_printer *p, const gk_node *load)
{
    return p->in_order && load->index < GK_ORIGINS ? 'o' : 's';
}

const char *gk_c_type(const gk_printer *p, gk_value v);
const char *gk_operand(const gk_printer *p, gk_value v);
const char *gk_print_test(const gk_printer *p, gk_value v);
const char *gk_print_value(const gk_printer *p, const gk_node *node);
void gk_print_assignment(gk_printer *p, gk_value v, const char *value);
void gk_print_actions(gk_printer *p, const gk_action *first, const gk_action *last, bool parallel);
void gk_find_counts(gk_printer *p);
void gk_open_series(gk_printer *p);
void gk_open_block(gk_printer *p, const char *head);
void gk_print_frequency(gk_printer *p, double per_bar);
void gk_close_block(gk_printer *p);
