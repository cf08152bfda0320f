/* Moves out of a loop the work that only its last pass needs. Where a loop assigns y = f(x) and never reads
 * y, it carries x instead, and f runs once afterwards. */
#include "compiler/passes/passes.h"

typedef struct {
    const gk_graph *graph;
    gk_copy copy;
    bool *needed;    /* for each value, whether something needs it on every pass */
    gk_value *body;  /* for a PHI that its loop writes but never reads, the value written */
    gk_value *after; /* for a value in the current loop, its copy after the loop; 1 until that is made */
} deferring;

static void find_write_only_phis(deferring *s)
{
    const gk_graph *graph = s->graph;
    uint32_t *readers = GK_NEW(graph->task, uint32_t, graph->nodes.count);
    uint8_t *cuts = GK_NEW(graph->task, uint8_t, graph->nodes.count);
    GK_EACH_NODE (v, graph)
        GK_EACH_ARG (k, gk_at(graph, v))
            readers[gk_at(graph, v)->arg[k]] += gk_at(graph, v)->op != GK_OP_EXIT;
    GK_EACH_NODE (v, graph) {
        const gk_node *phi = gk_at(graph, v), *next = gk_at(graph, phi->arg[1]);
        if (phi->op != GK_OP_PHI || !phi->arg[2] || readers[v] != 1 || readers[phi->arg[1]] != 1) continue;
        gk_value active = gk_at(graph, phi->arg[2])->arg[1];
        if (next->op != GK_OP_SELECT || next->arg[0] != active || next->arg[2] != v ||
            gk_at(graph, active)->op != GK_OP_LT)
            continue;
        s->body[v] = next->arg[1];
        cuts[phi->arg[1]] = 1 << 1;
    }
    gk_copy without = gk_copy_start(graph, graph->effort, cuts);
    gk_copy_want_effects(&without);
    s->needed = without.live;
}

static bool can_wait(const deferring *s, gk_value v)
{
    int op = gk_at(s->graph, v)->op;
    return !s->needed[v] && (gk_is_pure(op) || op == GK_OP_ENTRY);
}

/* A new PHI that ends up with what v was on the last pass. */
static gk_value carry(deferring *s, gk_value loop, gk_value v)
{
    gk_graph *to = s->copy.to;
    const gk_value *map = s->copy.map;
    uint8_t type = gk_at(s->graph, v)->type;
    gk_value phi = gk_append(
        to, (gk_node){.op = GK_OP_PHI, .type = type, .arg = {gk_const(to, NAN), GK_LATER, map[loop]}});
    gk_value next = gk_add(to, (gk_node){.op = GK_OP_SELECT,
                                         .type = type,
                                         .arg = {map[gk_at(s->graph, loop)->arg[1]], map[v], phi}});
    gk_at(to, phi)->arg[1] = next;
    return phi;
}

/* Copies the deferred work to after the loop, whose body is the nodes before `end` that have its depth. */
static void leave_loop(deferring *s, gk_value loop, gk_value end)
{
    const gk_graph *graph = s->graph;
    uint8_t depth = gk_at(graph, loop)->depth;
    for (gk_value v = loop; v < end; v++) {
        s->after[v] = 0;
        gk_value body = s->body[v];
        if (gk_at(graph, v)->depth != depth || gk_at(graph, body)->depth != depth || !can_wait(s, body))
            s->body[v] = 0;
    }
    for (gk_value v = loop; v < end; v++)
        if (s->body[v]) s->after[s->body[v]] = 1;
    for (gk_value v = end; --v > loop;)
        for (int k = 0; k < 3 && s->after[v] && can_wait(s, v); k++)
            if (gk_at(graph, gk_at(graph, v)->arg[k])->depth == depth) s->after[gk_at(graph, v)->arg[k]] = 1;
    for (gk_value v = loop; v < end; v++)
        if (s->after[v] && !can_wait(s, v)) s->after[v] = carry(s, loop, v);
    for (gk_value v = loop; v < end; v++) {
        if (!s->after[v]) continue;
        const gk_node *from = gk_at(graph, v);
        gk_node node = {.op = GK_OP_EXIT, .type = from->type, .arg = {s->after[v], s->copy.map[loop]}};
        if (can_wait(s, v)) node = gk_copy_node(&s->copy, v);
        for (int k = 0; k < 3 && can_wait(s, v); k++)
            if (gk_at(graph, from->arg[k])->depth == depth) node.arg[k] = s->after[from->arg[k]];
        s->after[v] = gk_add(s->copy.to, node);
    }
}

gk_graph *gk_defer_past_loops(const gk_graph *graph)
{
    size_t count = graph->nodes.count;
    deferring s = {graph, gk_copy_start(graph, graph->effort, NULL), NULL,
                   GK_NEW(graph->task, gk_value, count), GK_NEW(graph->task, gk_value, count)};
    bool *left = GK_NEW(graph->task, bool, count);
    gk_graph *to = s.copy.to;
    gk_value *map = s.copy.map;
    find_write_only_phis(&s);
    GK_EACH_NODE (v, graph) {
        gk_node node = gk_copy_node(&s.copy, v);
        gk_value phi = gk_at(graph, v)->arg[0], loop = gk_at(graph, v)->arg[1];
        if (node.op == GK_OP_EXIT && !left[loop]) {
            leave_loop(&s, loop, v);
            left[loop] = true;
        }
        if (node.op == GK_OP_EXIT && s.body[phi]) {
            gk_value passes = map[gk_at(graph, gk_at(graph, loop)->arg[1])->arg[1]];
            gk_value ran = gk_add(to, (gk_node){.op = GK_OP_LT, .arg = {gk_const(to, 0), passes}});
            node = (gk_node){.op = GK_OP_SELECT,
                             .type = node.type,
                             .arg = {ran, s.after[s.body[phi]], map[gk_at(graph, phi)->arg[0]]}};
        }
        map[v] = gk_add(to, node);
    }
    return gk_copy_finish(&s.copy);
}
