/* Prints a routine's loop over bars, in the form that keeps the most loads in flight. */
#include "printer.h"

#include "ops.h"

enum { SHORT_COST = 128, FEW_LOADS = 8, MANY_LAGS = 3, NEIGHBOURS = 16 };

/* The loop over bars, as actions first..last-1. */
typedef struct {
    const gk_action *first, *last;
    GK_LIST(gk_value) loads; /* those of this very bar that every bar makes */
} bar_loop;

static bar_loop find_bar_loop(const gk_printer *p, const gk_order *order)
{
    bar_loop loop = {.first = order->actions.at};
    while (loop.first++->kind != GK_BARS) {
    }
    int depth = 0;
    for (loop.last = loop.first; loop.last->kind != GK_END || depth; loop.last++) {
        const gk_node *node = gk_at(p->graph, loop.last->v);
        depth += (loop.last->kind == GK_IF || loop.last->kind == GK_LOOP) - (loop.last->kind == GK_END);
        bool is_load = node->op == GK_OP_COLUMN || (node->op == GK_OP_LOAD && !node->arg[1]);
        if (loop.last->kind == GK_DO && is_load && !depth) GK_PUSH(p->task, loop.loads) = loop.last->v;
    }
    return loop;
}

/* Values that are set under an IF are declared first, since they are read after it. */
static void print_bar(gk_printer *p, const gk_order *order, const bar_loop *loop, bool parallel)
{
    int open = 0;
    for (const gk_action *action = loop->first; action < loop->last; action++) {
        open += (action->kind == GK_IF) -
                (action->kind == GK_END && order->actions.at[action->from].kind == GK_IF);
        if (open && action->kind == GK_DO && !p->early[action->v]) gk_print_assignment(p, action->v, "0");
    }
    gk_print_actions(p, loop->first, loop->last, parallel);
    gk_close_block(p);
}

/* The loop's loads go through cursors, which cost an addition a bar. */
static void open_cursors(gk_printer *p, const bar_loop *loop)
{
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        const gk_node *node = gk_at(p->graph, v);
        GK_LINE(p, "gk_series c%u = gk_cursor(s%u, at.bar, (uint32_t)%s);", v, (unsigned)node->index,
                gk_operand(p, node->arg[0]));
        p->early[v] = true;
    }
}

static void print_bar_by_bar(gk_printer *p, const gk_order *order, const bar_loop *loop)
{
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    gk_open_block(p, "for (; at.bar < end; at.bar++)");
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        gk_print_assignment(p, v,
                            gk_format(p->task, "gk_load_%s(c%u, 0, 0)",
                                      gk_at(p->graph, v)->type == GK_NARROW ? "f32" : "f64", v));
        if (gk_at(p->graph, v)->op == GK_OP_LOAD) GK_LINE(p, "gk_prefetch(c%u, 0, 0);", v);
        GK_LINE(p, "c%u = gk_cursor(c%u, 1, 0);", v, v);
    }
    print_bar(p, order, loop, false);
}

/* A short program would spend its time waiting for loads, so it makes four bars' at once. */
static void print_by_fours(gk_printer *p, const gk_order *order, const bar_loop *loop)
{
    bool *declared = gk_copy_in(p->task, &p->task->arena, p->declared, p->graph->nodes.count, sizeof(bool));
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    gk_open_block(p, "while (at.bar < GK_ALIGNED_BAR(end))");
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        GK_LINE(p, "const gk_four four%u = gk_%s_four(c%u);", v, gk_ops[gk_at(p->graph, v)->op].name, v);
        if (gk_at(p->graph, v)->op == GK_OP_LOAD) GK_LINE(p, "gk_prefetch_four(c%u, lane);", v);
        GK_LINE(p, "c%u = gk_cursor(c%u, 4, 0);", v, v);
    }
    GK_LINE(p, "%s", "GK_UNROLL(4)");
    gk_open_block(p, "for (int i = 0; i < 4; i++, at.bar++)");
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        bool narrow = p->plan->series.at[gk_at(p->graph, v)->index].type == GK_NARROW;
        gk_print_assignment(p, v, gk_format(p->task, "four%u.%s[i]", v, narrow ? "narrow" : "wide"));
    }
    print_bar(p, order, loop, false);
    gk_close_block(p);
    p->declared = declared;
}

/* ---- Bars in any order: a thread takes every stride-th one ---- */

static bool has_constant_lag(const gk_printer *p, const gk_node *node)
{
    return node->op == GK_OP_LOAD && gk_is_const(p->graph, node->arg[1]);
}

/* A copy of the bar, whose names last only as long as its block. */
static void print_copy(gk_printer *p, const gk_order *order, const bar_loop *loop, const char *head,
                       const gk_value *fetched, size_t count)
{
    bool *declared = gk_copy_in(p->task, &p->task->arena, p->declared, p->graph->nodes.count, sizeof(bool));
    gk_open_block(p, head);
    for (size_t i = 0; i < count; i++) {
        gk_print_assignment(p, fetched[i], gk_format(p->task, "fetched%u[i]", fetched[i]));
        p->early[fetched[i]] = true;
    }
    print_bar(p, order, loop, true);
    for (size_t i = 0; i < count; i++) p->early[fetched[i]] = false;
    p->declared = declared;
}

/* Takes `group` bars at a time, up to `limit`. Their first load of each series comes before any other work,
 * and brings in what the lagged ones read. */
static void print_groups(gk_printer *p, const gk_order *order, const bar_loop *loop, int group,
                         const char *limit)
{
    GK_LIST(gk_value) fetched = {0};
    bool *seen = GK_NEW(p->task, bool, p->plan->series.count);
    for (const gk_action *action = loop->first; action < loop->last && group > 1; action++) {
        const gk_node *node = gk_at(p->graph, action->v);
        bool plain = false;
        for (size_t i = 0; i < loop->loads.count; i++) plain |= loop->loads.at[i] == action->v;
        if (action->kind != GK_DO || !(plain || (p->base && has_constant_lag(p, node))) ||
            seen[node->index] || fetched.count == FEW_LOADS)
            continue;
        seen[node->index] = true;
        GK_PUSH(p->task, fetched) = action->v;
    }
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    gk_open_block(p, gk_format(p->task, "while (at.bar < %s)", limit));
    for (size_t i = 0; i < fetched.count; i++) {
        const gk_node *node = gk_at(p->graph, fetched.at[i]);
        GK_LINE(p, "%s fetched%u[%d] = {0};", node->type == GK_NARROW ? "float" : "double", fetched.at[i],
                group);
        GK_LINE(p, "GK_UNROLL(%d)", group);
        GK_LINE(p, "for (int i = 0; i < %d; i++, at.bar += stride)", group);
        GK_LINE(p, "    if (at.bar < %s) fetched%u[i] = %s;", limit, fetched.at[i], gk_print_value(p, node));
        GK_LINE(p, "at.bar -= %d * stride;", group);
    }
    GK_LINE(p, "GK_UNROLL(%d)", group);
    print_copy(
        p, order, loop,
        gk_format(p->task, "for (int i = 0; i < %d && at.bar < %s; i++, at.bar += stride)", group, limit),
        fetched.at, fetched.count);
    gk_close_block(p);
}

/* Sets `edge` and `inner` around the bars on which every constant lag lies within its series. */
static bool find_inner_bars(gk_printer *p)
{
    size_t count = p->plan->series.count, lags = 0;
    double *least = GK_NEW(p->task, double, count), *most = GK_NEW(p->task, double, count);
    gk_value *setting = GK_NEW(p->task, gk_value, count);
    GK_EACH_NODE (v, p->graph) {
        const gk_node *node = gk_at(p->graph, v);
        if (!has_constant_lag(p, node)) continue;
        lags++;
        setting[node->index] = node->arg[0];
        least[node->index] = fmin(least[node->index], gk_lag_f64(gk_at(p->graph, node->arg[1])->number));
        most[node->index] = fmax(most[node->index], gk_lag_f64(gk_at(p->graph, node->arg[1])->number));
    }
    if (lags < MANY_LAGS) return false;
    GK_LINE(p, "%s", "int32_t edge = 0, inner = end;");
    for (size_t i = 0; i < count; i++) {
        if (!setting[i]) continue;
        GK_LINE(p, "gk_find_edges(s%zu, %.0f, %.0f, stride, end, &edge, &inner);", i, least[i], most[i]);
        GK_LINE(p, "gk_prefetch_chunk(s%zu, at.bar, end, stride, (uint32_t)%s);", i,
                gk_operand(p, setting[i]));
    }
    return true;
}

/* Where a thread takes neighbouring bars, several of them share their loads. */
static void print_neighbours(gk_printer *p, const gk_order *order, const bar_loop *loop)
{
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    gk_open_block(
        p,
        gk_format(p->task, "for (int32_t start = at.bar; stride == 1 && start + %d <= inner; start = at.bar)",
                  NEIGHBOURS));
    GK_LINE(p, "GK_UNROLL(%d)", NEIGHBOURS);
    p->base = "start";
    p->offset = "i";
    print_copy(p, order, loop, gk_format(p->task, "for (int i = 0; i < %d; i++, at.bar++)", NEIGHBOURS), NULL,
               0);
    gk_close_block(p);
}

/* A filter checks its lags only at the edges. */
static void print_in_any_order(gk_printer *p, const gk_order *order, const bar_loop *loop,
                               const gk_routine *routine)
{
    int group = routine->last_only ? 1 : routine->cost <= 12 ? 8 : routine->cost <= 2 * SHORT_COST ? 4 : 1;
    if (routine->last_only) /* it may share its launch with variants that need every bar */
        GK_LINE(p, "%s", "at.bar += (end - 1 - at.bar) / stride * stride;");
    if (group == 1 || !find_inner_bars(p)) {
        print_groups(p, order, loop, group, "end");
        return;
    }
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    gk_open_block(p, "for (; at.bar < end; edge = end)");
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    print_copy(p, order, loop, "for (; at.bar < edge; at.bar += stride)", NULL, 0);
    const gk_shape *data = p->plan->series.at;
    if ((data->in_array ? data->pitch : p->plan->lanes) >= GK_FEW_LANES) print_neighbours(p, order, loop);
    p->base = "at.bar";
    p->offset = "0";
    print_groups(p, order, loop, 4, "inner");
    p->base = NULL;
    gk_close_block(p);
}

const char *gk_print_cuda(const gk_plan *plan, const gk_order *order, const gk_routine *routine)
{
    const gk_graph *graph = order->graph;
    gk_printer p = {.task = graph->task, .plan = plan, .graph = graph, .indent = 1};
    p.declared = GK_NEW(p.task, bool, graph->nodes.count);
    p.early = GK_NEW(p.task, bool, graph->nodes.count);
    bar_loop loop = find_bar_loop(&p, order);
    GK_LINE(&p, "%s", "gk_place at = {lane, bar};");
    gk_open_series(&p);
    gk_print_actions(&p, order->actions.at, loop.first, routine->parallel);
    for (const gk_action *save = loop.last + 1; save < order->actions.at + order->actions.count; save++) {
        gk_value saved = gk_at(graph, save->v)->arg[0];
        if (!p.declared[saved] && !gk_is_const(graph, saved)) gk_print_assignment(&p, saved, "0");
    }
    if (routine->parallel) {
        print_in_any_order(&p, order, &loop, routine);
    } else {
        open_cursors(&p, &loop);
        if (!plan->streamed && routine->cost <= SHORT_COST && loop.loads.count <= FEW_LOADS)
            print_by_fours(&p, order, &loop);
        print_bar_by_bar(&p, order, &loop);
    }
    gk_print_actions(&p, loop.last + 1, order->actions.at + order->actions.count, routine->parallel);
    return p.out.at;
}
