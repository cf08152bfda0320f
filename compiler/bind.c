/* Fills in a unit's blanks, gives each value its type, and optimizes. */
#include "passes.h"

enum { MAX_ROUNDS = 12 };

/* In an f32 program, whatever meets an f32 value is f32. A lag or a loop's test is no part of a value. */
static uint64_t narrow_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    if (node->exact || node->op == GK_OP_LOOP) return false;
    if (node->op == GK_OP_PAST) return facts[node->arg[0]];
    return node->type == GK_NARROW || facts[node->arg[0]] || facts[node->arg[1]] || facts[node->arg[2]];
}

/* Copies the graph with each `steady` PHI taken for its starting value. */
static gk_copy copy_assuming(const gk_graph *graph, const bool *steady)
{
    gk_copy copy = gk_copy_start(graph, graph->effort, NULL);
    gk_copy_want_effects(&copy);
    GK_EACH_NODE (v, graph) {
        if (!copy.live[v]) continue;
        gk_node node = gk_copy_node(&copy, v);
        if (steady && steady[v]) node = (gk_node){.op = GK_OP_COPY, .type = node.type, .arg = {node.arg[0]}};
        copy.map[v] = gk_add(copy.to, node);
    }
    gk_copy_finish(&copy);
    return copy;
}

/* Drops state that never leaves its starting value, such as the stop-loss of a strategy that sets none:
 * suppose that none does, and withdraw that for each PHI that then changes, until the rest bear it out. */
static gk_graph *optimize(gk_graph *graph)
{
    gk_task *task = graph->task;
    if (graph->effort != GK_OPTIMAL) return copy_assuming(graph, NULL).to;
    bool *steady = GK_NEW(task, bool, graph->nodes.count);
    size_t left = 0;
    GK_EACH_NODE (v, graph) left += steady[v] = gk_at(graph, v)->op == GK_OP_PHI;
    for (int round = 0; left && round < MAX_ROUNDS; round++) {
        gk_arena mark = task->arena;
        gk_copy copy = copy_assuming(graph, steady);
        size_t before = left;
        GK_EACH_NODE (v, graph)
            if (steady[v] && copy.live[v] && copy.map[gk_at(graph, v)->arg[1]] != copy.map[v]) {
                steady[v] = false;
                left--;
            }
        if (left == before) return copy_assuming(copy.to, NULL).to;
        gk_arena_rewind(&task->arena, mark);
    }
    return copy_assuming(graph, NULL).to;
}

static gk_graph *optimize_loops(gk_graph *graph, double budget)
{
    bool any = false;
    GK_EACH_NODE (v, graph) any |= gk_at(graph, v)->op == GK_OP_LOOP;
    if (!any || graph->effort != GK_OPTIMAL || !budget) return graph;
    gk_graph *next = gk_sink(graph);
    do graph = optimize(next);
    while ((next = gk_unroll(graph, &budget)));
    return graph;
}

static bool is_wanted(const gk_bindings *bindings, const gk_node *node)
{
    if (node->op == GK_OP_ROOT) return bindings->roots[node->index].op != GK_OP_END;
    return node->op == GK_OP_TALLY ? bindings->first_bin != NULL : node->op == GK_OP_FAIL && bindings->inputs;
}

static gk_node number(double x)
{
    return (gk_node){.op = GK_OP_CONST, .number = x};
}

/* What the survey meets of the data is dead once it knows that it is the survey. */
static gk_node fill_in(const gk_unit *unit, const gk_bindings *bindings, gk_graph *to, gk_node node)
{
    const uint32_t *first = bindings->tables.first;
    uint64_t index = node.index;
    switch (node.op) {
    case GK_OP_CELL: return bindings->params[index];
    case GK_OP_TABLE: return number(first[index + 1] - first[index]);
    case GK_OP_SELECT: node.shift = 0; break;
    case GK_OP_ENTRY: node.index = first[index]; break;
    case GK_OP_TALLY: node.index = bindings->first_bin[index]; break;
    case GK_OP_PAST:
        node.shift = node.shift && bindings->inputs && bindings->reach[unit->roots.at[node.site].ahead - 1];
        break;
    case GK_OP_COLUMN:
        if (!bindings->inputs) return number(NAN);
        node.index = bindings->inputs[index];
        if (node.index >= bindings->arrays) break;
        node.op = GK_OP_LOAD;
        node.arg[0] = gk_add(to, (gk_node){.op = GK_OP_CELL, .index = bindings->place});
        break;
    case GK_OP_SETTING:
        if (!bindings->inputs || index == GK_SURVEYING) return number(!bindings->inputs);
        if (!bindings->setting_cells[index]) return number(bindings->settings[index]);
        return (gk_node){.op = GK_OP_CELL, .index = bindings->setting_cells[index]};
    case GK_OP_ROOT:
        node.op = bindings->roots[index].op;
        node.index = bindings->roots[index].index;
        break;
    default: break;
    }
    return node;
}

gk_graph *gk_bind(gk_task *task, const gk_unit *unit, const gk_bindings *bindings)
{
    gk_graph view = *unit->graph;
    view.task = task;
    view.entries = bindings->tables.entries;
    const gk_graph *graph = &view;
    const uint64_t *narrow = bindings->f32 ? gk_spread(graph, narrow_rule, NULL) : NULL;
    gk_copy copy = gk_copy_start(graph, bindings->optimize ? GK_OPTIMAL : GK_VERBATIM, NULL);
    GK_EACH_NODE (v, graph)
        if (is_wanted(bindings, gk_at(graph, v))) gk_copy_want(&copy, v);
    GK_EACH_NODE (v, graph) {
        if (!copy.live[v]) continue;
        gk_node node = gk_copy_node(&copy, v);
        node.type = narrow && narrow[v] ? GK_NARROW : GK_WIDE;
        node.exact = false;
        copy.map[v] = gk_add(copy.to, fill_in(unit, bindings, copy.to, node));
    }
    return optimize_loops(optimize(gk_copy_finish(&copy)), bindings->unrolled);
}

gk_graph *gk_fix(gk_task *task, const gk_graph *graph, uint64_t cells, const double *values)
{
    gk_graph view = *graph;
    view.task = task;
    gk_copy copy = gk_copy_start(&view, graph->effort, NULL);
    GK_EACH_NODE (v, graph) {
        gk_node node = gk_copy_node(&copy, v);
        bool fixed = node.op == GK_OP_CELL && node.index < 64 && cells >> node.index & 1;
        copy.map[v] = fixed ? gk_const(copy.to, values[node.index]) : gk_add(copy.to, node);
    }
    return optimize(gk_copy_finish(&copy));
}
