/* Unrolls loops whose count is a constant. What depends only on the counter then folds to a constant, such as
 * sqrt(j), a lookup's entry, or the lag of a history. */
#include "compiler/passes/passes.h"

enum {
    HELD_COST = 32,     /* of a value that depends only on parameters: each pass's copy would occupy a slot */
    NODES_PER_COST = 16 /* nodes that fold away still take compile time, so this many cost 1 */
};

/* Whether a value is still not a constant once the counters are. */
static uint64_t unknown_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    return node->op == GK_OP_CELL || node->varies || facts[node->arg[0]] || facts[node->arg[1]] ||
           facts[node->arg[2]];
}

typedef struct {
    const gk_graph *graph;
    const uint64_t *unknown, *varies;
    gk_copy copy;
    gk_value *next; /* of each PHI */
    double budget;
} unrolling;

/* Charges the budget and gives the body's last node, if the loop is to be unrolled. Otherwise gives 0. */
static gk_value plan_unrolling(unrolling *u, gk_value loop, uint32_t *passes)
{
    const gk_graph *graph = u->graph;
    gk_value active = gk_at(graph, loop)->arg[1], last = loop;
    const gk_node *test = gk_at(graph, active);
    uint8_t depth = gk_at(graph, loop)->depth;
    if (test->op != GK_OP_LT || !gk_is_const(graph, test->arg[1])) return 0;
    double count = gk_at(graph, test->arg[1])->number, cost = 0, nodes = 0;
    for (gk_value v = loop + 1; v < graph->nodes.count; v++) {
        const gk_node *node = gk_at(graph, v);
        if (node->op == GK_OP_LOOP && node->depth > depth) return 0; /* the inner one goes first */
        if (node->op == GK_OP_LOOP) break;
        if (node->depth != depth) continue;
        last = v;
        nodes++;
        if (u->unknown[v] && node->op != GK_OP_PHI && !(node->op == GK_OP_SELECT && node->arg[0] == active))
            cost += u->varies[v] ? gk_ops[node->op].cost : HELD_COST;
    }
    cost = count * fmax(cost, nodes / NODES_PER_COST);
    if (!(cost <= u->budget)) return 0;
    u->budget -= cost;
    *passes = (uint32_t)count;
    return last;
}

/* Sets each PHI of the loop to its operand k, all at once. */
static void move_phis(unrolling *u, gk_value loop, gk_value last, int k)
{
    gk_value *map = u->copy.map;
    for (gk_value v = loop + 1; v <= last; v++) {
        const gk_node *node = gk_at(u->graph, v);
        if (node->op == GK_OP_PHI && node->arg[2] == loop)
            u->next[v] = gk_add(u->copy.to,
                                (gk_node){.op = GK_OP_COPY, .type = node->type, .arg = {map[node->arg[k]]}});
    }
    for (gk_value v = loop + 1; v <= last; v++)
        if (u->next[v]) map[v] = u->next[v];
}

static void copy_passes(unrolling *u, gk_value loop, gk_value last, uint32_t passes)
{
    uint8_t depth = gk_at(u->graph, loop)->depth;
    for (gk_value v = loop + 1; v <= last; v++)
        if (gk_at(u->graph, v)->depth < depth) u->copy.map[v] = gk_add(u->copy.to, gk_copy_node(&u->copy, v));
    move_phis(u, loop, last, 0);
    for (uint32_t pass = 0; pass < passes; pass++) {
        for (gk_value v = loop + 1; v <= last; v++)
            if (gk_at(u->graph, v)->depth == depth && !u->next[v])
                u->copy.map[v] = gk_add(u->copy.to, gk_copy_node(&u->copy, v));
        move_phis(u, loop, last, 1);
    }
}

gk_graph *gk_unroll(const gk_graph *graph, double *budget)
{
    unrolling u = {graph,
                   gk_propagate(graph, unknown_rule, NULL),
                   gk_find_varying(graph),
                   gk_copy_start(graph, graph->effort, NULL),
                   GK_NEW(graph->task, gk_value, graph->nodes.count),
                   *budget};
    gk_value *map = u.copy.map;
    bool changed = false;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        uint32_t passes;
        gk_value last = node->op == GK_OP_LOOP ? plan_unrolling(&u, v, &passes) : 0;
        if (last) {
            copy_passes(&u, v, last, passes);
            v = last;
            changed = true;
        } else {
            bool was_unrolled = node->op == GK_OP_EXIT && !map[node->arg[1]];
            map[v] = was_unrolled ? map[node->arg[0]] : gk_add(u.copy.to, gk_copy_node(&u.copy, v));
        }
    }
    *budget = u.budget;
    return changed ? gk_copy_finish(&u.copy) : NULL;
}
