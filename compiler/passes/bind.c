/* Fills in what a module leaves to the job, gives each value its type, and optimizes. */
#include "compiler/passes/passes.h"

enum { MAX_ROUNDS = 12 };

/* A variable of the native account needs its slot even if it has turned out to be a constant. */
static void pin_constant(gk_graph *to, gk_node pinned)
{
    const gk_value phi = gk_append(to, (gk_node){.op = GK_OP_PHI, .arg = {pinned.arg[0], GK_LATER}});
    pinned.arg[0] = phi;
    pinned.is_written = true;
    const gk_value next = gk_append(to, pinned);
    gk_at(to, phi)->arg[1] = next;
}

/* Copies the graph with each `steady` PHI taken for its starting value. One that may start as anything is
 * taken to start as the constant that it becomes. */
static gk_copy copy_assuming(const gk_graph *graph, const bool *steady)
{
    gk_copy copy = gk_copy_start(graph, graph->effort, NULL);
    gk_copy_want_effects(&copy);
    GK_EACH_NODE (v, graph) {
        if (!copy.live[v]) continue;
        gk_node node = gk_copy_node(&copy, v);
        const gk_value next = gk_at(graph, v)->arg[1];
        if (steady && steady[v]) {
            if (gk_is_arbitrary(copy.to, node.arg[0]) && gk_is_const(graph, next))
                node.arg[0] = gk_add(copy.to, *gk_at(graph, next));
            node = (gk_node){.op = GK_OP_COPY, .type = node.type, .arg = {node.arg[0]}};
        }
        const bool unpinned = node.op == GK_OP_PINNED && gk_at(copy.to, node.arg[0])->op != GK_OP_PHI;
        if (unpinned) pin_constant(copy.to, node);
        copy.map[v] = unpinned ? node.arg[0] : gk_add(copy.to, node);
    }
    gk_copy_finish(&copy);
    return copy;
}

/* Drops state that never leaves its starting value, such as the stop-loss of a strategy that sets none. It
 * starts by assuming that no PHI changes, and simplifies. A PHI whose next value is then not its starting
 * value loses the assumption, and this repeats until the assumption holds for all that are left. */
static gk_graph *optimize(gk_graph *graph)
{
    gk_task *task = graph->task;
    if (graph->effort != GK_OPTIMAL) return copy_assuming(graph, NULL).to;
    bool *steady = GK_NEW(task, bool, graph->nodes.count);
    size_t left = 0;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        left += steady[v] = node->op == GK_OP_PHI;
        if (node->op == GK_OP_PINNED && node->is_written) steady[node->arg[0]] = false, left--;
    }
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
    gk_graph *next = gk_defer_past_loops(graph);
    do graph = optimize(next);
    while ((next = gk_unroll(graph, &budget)));
    return graph;
}

static bool is_wanted(const gk_bindings *bindings, const gk_node *node)
{
    if (node->op == GK_OP_SINK) return bindings->sinks[node->index].op != GK_OP_END;
    return node->op == GK_OP_BIN_ADD ? bindings->first_bin != NULL
                                     : node->op == GK_OP_FAIL && bindings->inputs;
}

static gk_node number(double x)
{
    return (gk_node){.op = GK_OP_CONST, .number = x};
}

/* Where symbols of different lengths run side by side, all lanes run to the end of the longest. This gives
 * the test `bar OP the lane's last bar` there, and 0 anywhere else. */
static gk_value compare_with_last_bar(const gk_bindings *bindings, gk_graph *to, gk_op op)
{
    if (!bindings->inputs || bindings->options[GK_OPTION_LAST_BAR].op != GK_OP_CELL) return 0;
    gk_value bar = gk_add(to, (gk_node){.op = GK_OP_BAR});
    return gk_add(to, (gk_node){.op = op, .arg = {bar, gk_add(to, bindings->options[GK_OPTION_LAST_BAR])}});
}

/* The value that a SAVE's operand had on the lane's last bar. */
static gk_value as_of_last_bar(const gk_bindings *bindings, gk_graph *to, gk_node save)
{
    gk_value is_last = compare_with_last_bar(bindings, to, GK_OP_EQ);
    if (!is_last) return save.arg[0];
    gk_value held =
        gk_append(to, (gk_node){.op = GK_OP_PHI, .type = save.type, .arg = {gk_const(to, NAN), GK_LATER}});
    gk_value next =
        gk_add(to, (gk_node){.op = GK_OP_SELECT, .type = save.type, .arg = {is_last, save.arg[0], held}});
    return gk_at(to, held)->arg[1] = next;
}

/* The operand of a PAST that looks ahead, which has to be NaN after the lane's last bar. */
static gk_value up_to_last_bar(const gk_bindings *bindings, gk_graph *to, gk_node past)
{
    gk_value within = compare_with_last_bar(bindings, to, GK_OP_LE);
    if (!within) return past.arg[0];
    return gk_add(
        to,
        (gk_node){.op = GK_OP_SELECT, .type = past.type, .arg = {within, past.arg[0], gk_const(to, NAN)}});
}

/* When only parameters are validated there is no data, so columns become NaN and the code that reads them is
 * removed. */
static gk_node fill_in(const gk_module *module, const gk_bindings *bindings, gk_graph *to, gk_node node)
{
    uint64_t index = node.index;
    const gk_node symbol = {.op = GK_OP_CELL, .index = bindings->index_cell};
    if (gk_is_across(node.op) || node.op == GK_OP_SYMBOL) {
        if (!bindings->inputs) return number(NAN);
        if (node.op == GK_OP_SYMBOL) return symbol;
        node.arg[2] = gk_add(to, symbol);
    }
    /* A window that the bars never fill takes with it any loop over the same length, as in `rank`. */
    if (gk_ops[node.op].width && bindings->optimize && bindings->bars && gk_is_const(to, node.arg[2]) &&
        gk_at(to, node.arg[2])->number > bindings->bars)
        return number(NAN);
    switch (node.op) {
    case GK_OP_CELL: return bindings->params[index];
    case GK_OP_LOOKUP: return number(bindings->lookups.at[index].count);
    case GK_OP_COPY: node.arg[1] = 0; break; /* which has served to give it its type */
    case GK_OP_SELECT: node.guards_check = false; break;
    case GK_OP_ENTRY: node.index = bindings->lookups.at[index].first; break;
    case GK_OP_BIN_ADD: node.index = bindings->first_bin[index]; break;
    case GK_OP_PAST:
        node.looks_ahead =
            node.looks_ahead && bindings->inputs && bindings->maxima[module->sinks.at[node.site].ahead - 1];
        if (node.looks_ahead) node.arg[0] = up_to_last_bar(bindings, to, node);
        break;
    case GK_OP_COLUMN:
        if (!bindings->inputs) return number(NAN);
        node.index = bindings->inputs[index];
        if (node.index >= bindings->indexed) break;
        node.op = GK_OP_LOAD;
        node.arg[0] = gk_add(to, symbol);
        break;
    case GK_OP_OPTION:
        if (index == GK_KEEPS_BOOKS) return number(bindings->keeps_books);
        if (index == GK_BRANCHES_ALONE) return number(bindings->branches_alone);
        return !bindings->inputs || index == GK_VALIDATING ? number(!bindings->inputs)
                                                           : bindings->options[index];
    case GK_OP_SINK:
        node.op = bindings->sinks[index].op;
        node.index = bindings->sinks[index].index;
        if (node.op == GK_OP_SAVE) node.arg[0] = as_of_last_bar(bindings, to, node);
        break;
    default: break;
    }
    return node;
}

/* Which of the native account's variables a node is, plus 1; or 0. */
static uint32_t find_pinned(const gk_module *module, const gk_account_form *form, const gk_node *node)
{
    for (uint32_t i = 0; form && gk_is_account_variable(node) && i < form->variable_count; i++)
        if (!strcmp(form->variables[i], module->call_sites.at[node->site - 1].name)) return i + 1;
    return 0;
}

gk_graph *gk_bind(gk_task *task, const gk_module *module, const gk_bindings *bindings)
{
    gk_graph view = *module->graph;
    view.task = task;
    view.entries = bindings->lookups.entries;
    const gk_graph *graph = &view;
    const uint64_t *is_f32 = bindings->f32 ? gk_find_f32(graph) : NULL;
    gk_copy copy = gk_copy_start(graph, bindings->optimize ? GK_OPTIMAL : GK_VERBATIM, NULL);
    uint32_t *pinned = GK_NEW(task, uint32_t, graph->nodes.count);
    GK_EACH_NODE (v, graph) {
        pinned[v] = find_pinned(module, bindings->account, gk_at(graph, v));
        if (pinned[v] || is_wanted(bindings, gk_at(graph, v))) gk_copy_want(&copy, v);
    }
    GK_EACH_NODE (v, graph) {
        if (!copy.live[v]) continue;
        gk_node node = gk_copy_node(&copy, v);
        node.type = is_f32 && is_f32[v] ? GK_TYPE_F32 : GK_TYPE_F64;
        node.exact = false;
        copy.map[v] = gk_add(copy.to, fill_in(module, bindings, copy.to, node));
        if (pinned[v])
            copy.map[v] =
                gk_add(copy.to, (gk_node){.op = GK_OP_PINNED,
                                          .index = pinned[v] - 1,
                                          .is_written = bindings->account->written >> (pinned[v] - 1) & 1,
                                          .arg = {copy.map[v]}});
    }
    return optimize_loops(optimize(gk_copy_finish(&copy)), bindings->unrolled);
}

gk_graph *gk_bind_sinks(gk_task *task, const gk_module *module, const gk_node *params, gk_lookups lookups,
                        const uint32_t *sinks, size_t count, size_t first_cell)
{
    gk_node *routes = GK_NEW(task, gk_node, module->sinks.count);
    for (size_t i = 0; i < module->sinks.count; i++) routes[i].op = GK_OP_END;
    for (size_t i = 0; i < count; i++)
        routes[sinks[i]] = (gk_node){.op = GK_OP_SAVE, .index = first_cell + i};
    return gk_bind(task, module,
                   &(gk_bindings){.optimize = true, .params = params, .sinks = routes, .lookups = lookups});
}

gk_graph *gk_specialize(gk_task *task, const gk_graph *graph, uint64_t axes, const double *values)
{
    gk_graph view = *graph;
    view.task = task;
    gk_copy copy = gk_copy_start(&view, graph->effort, NULL);
    GK_EACH_NODE (v, graph) {
        gk_node node = gk_copy_node(&copy, v);
        bool fixed = node.op == GK_OP_CELL && node.index < 63 && axes >> node.index & 1;
        copy.map[v] = fixed ? gk_const(copy.to, values[node.index]) : gk_add(copy.to, node);
    }
    return optimize(gk_copy_finish(&copy));
}
