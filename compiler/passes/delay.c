/* Lets a stage run its bars in parallel where its only state is a delay. A resting order's stop is such a
 * value: it is whatever the program computed on the bar before, and that can be computed again from the
 * stage's series, read one bar back. */
#include "compiler/passes/passes.h"

enum { UNFIT = 1, DELAYED = 2, UNFIT_TO_DELAY = 4 };

/* UNFIT marks state other than a delay, and a delay of something that cannot be computed a bar late. */
static uint64_t delay_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    const uint64_t of_operands = facts[node->arg[0]] | facts[node->arg[1]] | facts[node->arg[2]];
    const bool reads_this_bar = node->op == GK_OP_COLUMN || (node->op == GK_OP_LOAD && !node->arg[1]);
    if (node->op == GK_OP_PHI && !node->arg[2])
        return of_operands | DELAYED | UNFIT_TO_DELAY | (facts[node->arg[1]] & UNFIT_TO_DELAY ? UNFIT : 0);
    if (gk_is_pure(node->op) || node->op == GK_OP_CONST || node->op == GK_OP_CELL || reads_this_bar)
        return of_operands;
    const bool is_unfit = gk_carries(node) || node->op == GK_OP_PAST || node->depth;
    return of_operands | UNFIT_TO_DELAY | (is_unfit ? UNFIT : 0);
}

/* Copies into `to` what the delays read, as it was on the bar before. Gives the place of each value. */
static const gk_value *copy_a_bar_late(gk_plan *plan, const gk_graph *graph, gk_graph *to)
{
    gk_copy late = gk_copy_start(graph, graph->effort, NULL);
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_PHI) gk_copy_want(&late, gk_at(graph, v)->arg[1]);
    GK_EACH_NODE (v, graph) {
        if (!late.live[v]) continue;
        gk_node node = gk_copy_node(&late, v);
        if (node.op == GK_OP_COLUMN || node.op == GK_OP_LOAD) {
            uint32_t *halo = &plan->series.at[node.index].halo;
            *halo = GK_MAX(*halo, 1);
            node.op = GK_OP_LOAD;
            node.arg[0] = node.arg[0] ? node.arg[0] : gk_const(to, 0);
            node.arg[1] = gk_const(to, 1);
        }
        late.map[v] = gk_add(to, node);
    }
    return late.map;
}

gk_graph *gk_remove_delays(gk_plan *plan, gk_graph *graph)
{
    const uint64_t *facts = gk_propagate(graph, delay_rule, NULL);
    uint64_t all = 0;
    GK_EACH_NODE (v, graph) all |= facts[v];
    if ((all & (UNFIT | DELAYED)) != DELAYED) return graph;

    gk_copy copy = gk_copy_start(graph, graph->effort, NULL);
    const gk_value *before = copy_a_bar_late(plan, graph, copy.to);
    const gk_value bar = gk_add(copy.to, (gk_node){.op = GK_OP_BAR});
    const gk_value has_begun = gk_add(copy.to, (gk_node){.op = GK_OP_LT, .arg = {gk_const(copy.to, 0), bar}});
    GK_EACH_NODE (v, graph) {
        gk_node node = gk_copy_node(&copy, v);
        if (node.op == GK_OP_PHI)
            node = (gk_node){.op = GK_OP_SELECT,
                             .type = node.type,
                             .arg = {has_begun, before[gk_at(graph, v)->arg[1]], node.arg[0]}};
        copy.map[v] = gk_add(copy.to, node);
    }
    return gk_copy_finish(&copy);
}
