/* Spares the sorting on bars where nothing reads a rank. No operation across symbols can stand under a
 * branch, since all lanes have to meet at it. But in `if new_month() { target(xtop(x, 5) / 5) }` the test is
 * the same for every lane, so x can be replaced by NaN where it fails, and the engines rank nothing but NaN
 * at once. */
#include "compiler/passes/passes.h"

#define ALWAYS UINT32_MAX

/* Whether a value may differ between lanes, or needs the bars to run in order. */
static uint64_t unfit_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    return node->op == GK_OP_CELL || node->depth || gk_carries(node) || facts[node->arg[0]] ||
           facts[node->arg[1]] || facts[node->arg[2]];
}

/* For each value, a test without which nothing reads it; or ALWAYS. */
static gk_value *find_gates(const gk_graph *graph)
{
    const uint64_t *unfit = gk_propagate(graph, unfit_rule, NULL);
    gk_value *gates = GK_NEW(graph->task, gk_value, graph->nodes.count);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        GK_EACH_ARG (k, node)
            if (!gk_is_pure(node->op) && !gk_is_across(node->op)) gates[node->arg[k]] = ALWAYS;
    }
    for (gk_value v = (gk_value)graph->nodes.count; --v;) {
        const gk_node *node = gk_at(graph, v);
        GK_EACH_ARG (k, node) {
            const gk_value arg = node->arg[k], test = node->op == GK_OP_AND                ? node->arg[!k]
                                                      : node->op == GK_OP_SELECT && k == 1 ? node->arg[0]
                                                                                           : 0;
            const bool is_gate = gates[v] == ALWAYS && test && !unfit[test] && gk_at(graph, test)->logic;
            const gk_value gate = is_gate ? test : gates[v];
            if (gate) gates[arg] = !gates[arg] || gates[arg] == gate ? gate : ALWAYS;
        }
    }
    return gates;
}

gk_graph *gk_gate_ranks(const gk_graph *graph)
{
    const gk_value *gates = find_gates(graph);
    gk_copy copy = gk_copy_start(graph, graph->effort, NULL);
    gk_copy_want_effects(&copy);
    GK_EACH_NODE (v, graph) {
        if (!copy.live[v]) continue;
        gk_node node = gk_copy_node(&copy, v);
        if ((node.op == GK_OP_XRANK || node.op == GK_OP_XPLACE) && gates[v] && gates[v] < v)
            node.arg[0] =
                gk_add(copy.to, (gk_node){.op = GK_OP_SELECT,
                                          .type = gk_at(copy.to, node.arg[0])->type,
                                          .arg = {copy.map[gates[v]], node.arg[0], gk_const(copy.to, NAN)}});
        copy.map[v] = gk_add(copy.to, node);
    }
    return gk_copy_finish(&copy);
}
