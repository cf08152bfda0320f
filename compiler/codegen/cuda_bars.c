/* Prints a routine's loop over bars, in the form that keeps the most loads in flight. */
#include "compiler/codegen/printer.h"

#include "kernels/ops/ops.h"

enum { SHORT_COST = 128, SHORT_LENGTH = 128, FEW_LOADS = 8, MANY_LAGS = 3, NEIGHBOURS = 16 };
enum { MOST_NEXT_BAR_LOADS = 16 /* each takes registers for a second value */ };

/* The loop over bars, as actions first..last-1. */
typedef struct {
    const gk_action *first, *last;
    GK_LIST(gk_value) loads; /* the loads with no lag that are not under an IF or in an inner loop */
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

/* Prints the body of the loop and closes its block. Values that are set under an IF are declared first, since
 * they are read after it. */
static void print_bar(gk_printer *p, const gk_order *order, const bar_loop *loop, bool parallel)
{
    int open = 0;
    bool merges = false;
    for (const gk_action *action = loop->first; action < loop->last; action++) {
        open += (action->kind == GK_IF) -
                (action->kind == GK_END && order->actions.at[action->from].kind == GK_IF);
        const bool is_select = action->kind == GK_DO && gk_at(p->graph, action->v)->op == GK_OP_SELECT;
        merges = action->kind == GK_END || (merges && is_select);
        if ((open || merges) && action->kind == GK_DO && !p->early[action->v])
            gk_print_assignment(p, action->v, "0");
    }
    gk_print_actions(p, loop->first, loop->last, parallel);
    gk_close_block(p);
}

/* A long routine is short of registers, so it loads a column from its origin, and keeps no cursor for it. */
static void drop_columns(const gk_printer *p, bar_loop *loop)
{
    size_t kept = 0;
    for (size_t i = 0; i < loop->loads.count; i++)
        if (gk_at(p->graph, loop->loads.at[i])->op == GK_OP_LOAD) loop->loads.at[kept++] = loop->loads.at[i];
    loop->loads.count = kept;
}

/* Opens a loop over the words of the series of bits, which all start on the same bar. Gives whether there are
 * any. */
static bool open_words(gk_printer *p)
{
    bool any = false, *seen = GK_NEW(p->task, bool, p->plan->series.count);
    GK_EACH_NODE (v, p->graph) {
        const gk_node *node = gk_at(p->graph, v);
        const unsigned index = (unsigned)node->index;
        if (node->op != GK_OP_BIT || seen[index]) continue;
        seen[index] = true;
        if (!any) gk_open_block(p, "while (at.bar < end)");
        if (!any) GK_LINE(p, "uint32_t mask = gk_bit_mask(s%u, at.bar);", index);
        GK_LINE(p, "const uint32_t w%u = GK_READ_ONLY(gk_bits_word(s%u, at.bar, (uint32_t)%s));", index,
                index, gk_operand(p, node->arg[0]));
        any = true;
    }
    return any;
}

/* Declares a cursor for each of the loop's loads, so that finding its address costs one addition a bar. */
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

static const char *load_at_cursor(const gk_printer *p, gk_value v)
{
    return gk_format(p->task, "gk_load_%s(c%u, 0, 0)",
                     gk_at(p->graph, v)->type == GK_TYPE_F32 ? "f32" : "f64", v);
}

static void print_bar_by_bar(gk_printer *p, const gk_order *order, const bar_loop *loop)
{
    const bool loads_next_bar = p->plan->loads_next_bar && loop->loads.count <= MOST_NEXT_BAR_LOADS;
    for (const gk_value *v = loop->loads.at; loads_next_bar && v < loop->loads.at + loop->loads.count; v++)
        GK_LINE(p, "%s next%u = at.bar < end ? %s : 0;",
                gk_at(p->graph, *v)->type == GK_TYPE_F32 ? "float" : "double", *v, load_at_cursor(p, *v));
    const bool by_words = open_words(p);
    if (by_words) gk_print_frequency(p, 1.0 / 32);
    GK_LINE(p, "%s", "GK_UNROLL(1)");
    gk_open_block(p, by_words ? "for (; mask && at.bar < end; at.bar++, mask <<= 1)"
                              : "for (; at.bar < end; at.bar++)");
    gk_print_frequency(p, 1);
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        gk_print_assignment(p, v, loads_next_bar ? gk_format(p->task, "next%u", v) : load_at_cursor(p, v));
        if (gk_at(p->graph, v)->op == GK_OP_LOAD) GK_LINE(p, "gk_prefetch(c%u, 0, 0);", v);
        GK_LINE(p, "c%u = gk_cursor(c%u, 1, 0);", v, v);
        if (loads_next_bar) GK_LINE(p, "if (at.bar + 1 < end) next%u = %s;", v, load_at_cursor(p, v));
    }
    print_bar(p, order, loop, false);
    if (by_words) gk_close_block(p);
}

/* A short routine would mostly wait for its loads, so this loop loads four bars before it runs them. */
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
        bool is_f32 = p->plan->series.at[gk_at(p->graph, v)->index].type == GK_TYPE_F32;
        gk_print_assignment(p, v, gk_format(p->task, "four%u.%s[i]", v, is_f32 ? "f32" : "f64"));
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

/* Prints one more copy of the body under the loop header `head`. Its variables are local to that block. */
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

/* Prints a loop that takes `group` bars at a time, up to `limit`. It starts each group with one load of each
 * series for all those bars, which also brings into the cache what the lagged loads will read. */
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
        GK_LINE(p, "%s fetched%u[%d] = {0};", node->type == GK_TYPE_F32 ? "float" : "double", fetched.at[i],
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

/* Prints code that finds the bars edge..inner-1, on which every constant lag lies inside its series and needs
 * no bounds check. Gives false if there are too few such lags for that to pay. */
static bool find_inner_bars(gk_printer *p)
{
    size_t count = p->plan->series.count, lags = 0;
    double *least = GK_NEW(p->task, double, count), *most = GK_NEW(p->task, double, count);
    gk_value *tuple = GK_NEW(p->task, gk_value, count);
    GK_EACH_NODE (v, p->graph) {
        const gk_node *node = gk_at(p->graph, v);
        if (!has_constant_lag(p, node)) continue;
        lags++;
        tuple[node->index] = node->arg[0];
        least[node->index] = fmin(least[node->index], gk_lag_f64(gk_at(p->graph, node->arg[1])->number));
        most[node->index] = fmax(most[node->index], gk_lag_f64(gk_at(p->graph, node->arg[1])->number));
    }
    if (lags < MANY_LAGS) return false;
    GK_LINE(p, "%s", "int32_t edge = 0, inner = end;");
    for (size_t i = 0; i < count; i++) {
        if (!tuple[i]) continue;
        GK_LINE(p, "gk_find_edges(s%zu, %.0f, %.0f, stride, end, &edge, &inner);", i, least[i], most[i]);
        GK_LINE(p, "gk_prefetch_chunk(s%zu, at.bar, end, stride, (uint32_t)%s);", i, gk_operand(p, tuple[i]));
    }
    return true;
}

/* When a thread takes consecutive bars, unrolling lets the compiler reuse one bar's loads for the next. */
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

/* A filter, which has many constant lags, gets two loops: only the one for its edges checks the bounds. */
static void print_in_any_order(gk_printer *p, const gk_order *order, const bar_loop *loop,
                               const gk_routine *routine)
{
    int group = routine->last_only ? 1 : routine->cost <= 12 ? 8 : routine->cost <= 2 * SHORT_COST ? 4 : 1;
    if (routine->last_only) /* skip to the last bar here, as other routines of the launch may need all */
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
    gk_printer p = {
        .task = graph->task, .plan = plan, .graph = graph, .actions = order->actions.at, .indent = 1};
    p.declared = GK_NEW(p.task, bool, graph->nodes.count);
    p.early = GK_NEW(p.task, bool, graph->nodes.count);
    bar_loop loop = find_bar_loop(&p, order);
    /* Bars that run in order are those of the whole launch. Saying so spares a register and a test of
     * divergence. */
    if (!routine->parallel) GK_LINE(&p, "%s", "bar = args->begin, end = args->end;");
    GK_LINE(&p, "%s", "gk_coord at = {lane, bar};");
    p.keeps_words = p.in_order = !routine->parallel;
    gk_find_counts(&p);
    gk_open_series(&p);
    gk_print_actions(&p, order->actions.at, loop.first, routine->parallel);
    for (const gk_action *save = loop.last + 1; save < order->actions.at + order->actions.count; save++) {
        gk_value saved = gk_at(graph, save->v)->arg[0];
        if (!p.declared[saved] && !gk_is_const(graph, saved)) gk_print_assignment(&p, saved, "0");
    }
    if (routine->parallel) {
        print_in_any_order(&p, order, &loop, routine);
    } else {
        const bool is_short =
            routine->cost <= SHORT_COST && routine->count <= SHORT_LENGTH && !gk_has_op(routine, GK_OP_BIT);
        if (!is_short) drop_columns(&p, &loop);
        p.tells_frequencies = !is_short;
        open_cursors(&p, &loop);
        if (!plan->streamed && is_short && loop.loads.count <= FEW_LOADS) print_by_fours(&p, order, &loop);
        print_bar_by_bar(&p, order, &loop);
    }
    gk_print_actions(&p, loop.last + 1, order->actions.at + order->actions.count, routine->parallel);
    return p.out.at;
}
