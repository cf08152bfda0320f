/* Builds, walks, copies and prints graphs. */
#include "compiler/ir/ir.h"

#include "lang/base/diag.h"

const gk_op_info gk_ops[GK_OP_COUNT] = {
#define GK_PURE(id, name, inputs, cost, flags) {#name, inputs, 0, cost, flags},
#define GK_WINDOW(id, name, inputs, width) {#name, inputs, width, 30 * (width), GK_VARIES | GK_STATE},
#define GK_OTHER(id, name, cost, flags) {#name, 0, 0, cost, flags},
#include "kernels/abi/ops.def"
};

gk_graph *gk_graph_new(gk_task *task, gk_effort effort, size_t expected)
{
    gk_graph *graph = GK_NEW(task, gk_graph, 1);
    *graph = (gk_graph){.task = task, .effort = effort};
    graph->nodes.room = expected + 1;
    graph->nodes.at = GK_NEW(task, gk_node, graph->nodes.room);
    graph->nodes.at[graph->nodes.count++].op = GK_OP_END;
    return graph;
}

gk_graph *gk_graph_in(gk_task *task, gk_arena *arena, const gk_graph *graph)
{
    gk_graph *copy = gk_alloc_in(task, arena, 1, sizeof *copy);
    *copy = (gk_graph){.effort = graph->effort, .entries = graph->entries, .nodes = graph->nodes};
    copy->nodes.at =
        gk_copy_in(task, arena, graph->nodes.at, copy->nodes.room = graph->nodes.count, sizeof(gk_node));
    return copy;
}

static const gk_node *operand(const gk_graph *graph, const gk_node *node, int k)
{
    return gk_at(graph, node->arg[k] & GK_LATER ? 0 : node->arg[k]);
}

gk_value gk_append(gk_graph *graph, gk_node node)
{
    node.depth = 0;
    node.varies = (gk_ops[node.op].flags & GK_VARIES) || gk_carries(&node);
    GK_EACH_ARG (k, &node) {
        node.depth = GK_MAX(node.depth, operand(graph, &node, k)->depth);
        node.varies |= operand(graph, &node, k)->varies;
    }
    if (node.op == GK_OP_LOOP) node.depth++;
    if (node.op == GK_OP_EXIT) node.depth = operand(graph, &node, 1)->depth - 1;
    node.logic =
        (gk_ops[node.op].flags & GK_LOGIC) ||
        (node.op == GK_OP_CONST && (node.index == 0 || node.number == 1)) ||
        (node.op == GK_OP_SELECT && operand(graph, &node, 1)->logic && operand(graph, &node, 2)->logic);
    GK_PUSH(graph->task, graph->nodes) = node;
    return (gk_value)graph->nodes.count - 1;
}

gk_value gk_add(gk_graph *graph, gk_node node)
{
    bool open = (node.arg[0] | node.arg[1] | node.arg[2]) & GK_LATER;
    if (open || node.op == GK_OP_PHI || node.op == GK_OP_BIN_ADD) return gk_append(graph, node);
    gk_value simpler = node.arg[0] ? gk_simplify(graph, &node) : 0;
    if (simpler) return simpler;
    gk_value v = gk_append(graph, node);
    if (graph->effort == GK_VERBATIM) return v;
    /* The key outlives a move of the list, whose old copies stay in the arena. */
    uint32_t *twin = gk_map_slot(graph->task, &graph->known, gk_at(graph, v), offsetof(gk_node, site));
    if (*twin) graph->nodes.count--;
    return *twin ? *twin : (*twin = v);
}

gk_value gk_const(gk_graph *graph, double number)
{
    if (!isnan(number)) return gk_add(graph, (gk_node){.op = GK_OP_CONST, .number = number});
    if (!graph->nan) graph->nan = gk_add(graph, (gk_node){.op = GK_OP_CONST, .number = NAN});
    return graph->nan;
}

gk_value gk_count_bars(gk_graph *graph, gk_value test)
{
    gk_value count = gk_append(graph, (gk_node){.op = GK_OP_PHI, .arg = {gk_const(graph, 0), GK_LATER}});
    gk_value next = gk_add(graph, (gk_node){.op = GK_OP_ADD, .arg = {count, test}});
    gk_at(graph, count)->arg[1] = next;
    return count;
}

uint64_t *gk_propagate(const gk_graph *graph, gk_rule *rule, const void *user)
{
    /* Use 3 * v + k is operand k of v, and the uses of a value are chained through `next_use`. */
    size_t count = graph->nodes.count, waiting = 0;
    uint64_t *facts = GK_NEW(graph->task, uint64_t, count);
    uint32_t *first_use = GK_NEW(graph->task, uint32_t, 5 * count), *next_use = first_use + count;
    gk_value *stack = next_use + 3 * count;
    bool *stacked = GK_NEW(graph->task, bool, count);
    GK_EACH_NODE (v, graph) {
        facts[v] = rule(graph, v, facts, user);
        GK_EACH_ARG (k, gk_at(graph, v)) {
            gk_value used = gk_at(graph, v)->arg[k];
            next_use[3 * v + k] = first_use[used];
            first_use[used] = 3 * v + k;
            if (used > v && !stacked[v]) stacked[stack[waiting++] = v] = true;
        }
    }
    while (waiting) {
        gk_value v = stack[--waiting];
        uint64_t fact = rule(graph, v, facts, user);
        stacked[v] = false;
        if (fact == facts[v]) continue;
        facts[v] = fact;
        for (uint32_t use = first_use[v]; use; use = next_use[use])
            if (!stacked[use / 3]) stacked[stack[waiting++] = use / 3] = true;
    }
    return facts;
}

static uint64_t params_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    if (node->op == GK_OP_CELL) return gk_axis_bit(node->index);
    if (node->op == GK_OP_PINNED) return UINT64_MAX;
    return facts[node->arg[0]] | facts[node->arg[1]] | facts[node->arg[2]];
}

uint64_t *gk_find_params(const gk_graph *graph)
{
    return gk_propagate(graph, params_rule, NULL);
}

static uint64_t varies_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    return node->varies || facts[node->arg[0]] || facts[node->arg[1]] || facts[node->arg[2]];
}

uint64_t *gk_find_varying(const gk_graph *graph)
{
    return gk_propagate(graph, varies_rule, NULL);
}

/* In an f32 program, whatever meets an f32 value is f32. A lag or a loop's test is no part of a value. */
static uint64_t f32_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    if (node->exact || node->op == GK_OP_LOOP) return false;
    if (node->op == GK_OP_PAST) return facts[node->arg[0]];
    return node->type == GK_TYPE_F32 || facts[node->arg[0]] || facts[node->arg[1]] || facts[node->arg[2]];
}

uint64_t *gk_find_f32(const gk_graph *graph)
{
    return gk_propagate(graph, f32_rule, NULL);
}

gk_copy gk_copy_start(const gk_graph *from, gk_effort effort, const uint8_t *cuts)
{
    size_t count = from->nodes.count;
    gk_value *map = GK_NEW(from->task, gk_value, 2 * count);
    gk_graph *to = gk_graph_new(from->task, effort, GK_MIN(count, 256));
    to->entries = from->entries;
    return (gk_copy){from, to, cuts, GK_NEW(from->task, bool, count), map, map + count};
}

void gk_copy_want(gk_copy *copy, gk_value sink)
{
    size_t waiting = 0;
    if (!copy->live[sink]) copy->live[copy->stack[waiting++] = sink] = true;
    while (waiting) {
        gk_value v = copy->stack[--waiting];
        const gk_node *node = gk_at(copy->from, v);
        GK_EACH_ARG (k, node) {
            if (copy->live[node->arg[k]] || (copy->cuts && copy->cuts[v] >> k & 1)) continue;
            copy->live[copy->stack[waiting++] = node->arg[k]] = true;
        }
    }
}

void gk_copy_want_effects(gk_copy *copy)
{
    GK_EACH_NODE (v, copy->from)
        if (gk_ops[gk_at(copy->from, v)->op].flags & GK_EFFECT) gk_copy_want(copy, v);
}

gk_node gk_copy_node(const gk_copy *copy, gk_value v)
{
    gk_node node = *gk_at(copy->from, v);
    for (int k = 0; k < 3; k++)
        node.arg[k] = node.arg[k] >= v ? node.arg[k] | GK_LATER : copy->map[node.arg[k]];
    return node;
}

gk_graph *gk_copy_finish(gk_copy *copy)
{
    GK_EACH_NODE (v, copy->to)
        for (gk_value *arg = gk_at(copy->to, v)->arg, *end = arg + 3; arg < end; arg++)
            if (*arg & GK_LATER) *arg = copy->map[*arg & ~GK_LATER];
    return copy->to;
}

void gk_print_graph(gk_text *out, const gk_graph *graph)
{
    gk_task *task = graph->task;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        int op = node->op;
        gk_print(task, out, "%*s", 2 * node->depth, "");
        if (!(gk_ops[op].flags & GK_EFFECT)) gk_print(task, out, "v%u = ", v);
        gk_print(task, out, "%s%s", gk_ops[op].name, node->type == GK_TYPE_F32 ? ".f32" : "");
        if (op == GK_OP_CONST)
            gk_print(task, out, " %s", gk_digits(task, node->number));
        else if (!gk_ops[op].inputs && !(gk_ops[op].flags & GK_NO_INDEX))
            gk_print(task, out, " #%u", (unsigned)node->index);
        GK_EACH_ARG (k, node) gk_print(task, out, " v%u", node->arg[k]);
        gk_print(task, out, "\n");
    }
}
