/* Prints an order of actions as CUDA C, in which every value is a local variable. The text is calls of the
 * functions in kernels/ and numbers: no name from a program or its data appears in it. */
#include "passes.h"

#include "diag.h"

#include <string.h>

extern const char gk_kernel_text[]; /* kernels/generated.h with its includes */

enum { SHORT_COST = 128, FEW_LOADS = 8 };

typedef struct {
    gk_task *task;
    const gk_plan *plan;
    const gk_graph *graph;
    gk_text out;
    bool *declared, *early; /* `early`: a load that is made ahead of its place */
    int indent;
} printer;

static const char *c_type(const gk_node *node)
{
    return node->logic ? "bool" : node->type == GK_NARROW ? "float" : "double";
}

static const char *operand(const printer *p, gk_value v)
{
    if (!v) return "0";
    double x = gk_at(p->graph, v)->number;
    if (!gk_is_const(p->graph, v)) return gk_format(p->task, "v%u", v);
    if (!isfinite(x)) return isnan(x) ? "GK_NAN" : x > 0 ? "GK_INF" : "-GK_INF";
    const char *digits = gk_digits(p->task, x);
    return strpbrk(digits, ".e") ? digits : gk_format(p->task, "%s.0", digits);
}

static const char *test(const printer *p, gk_value v)
{
    const gk_node *node = gk_at(p->graph, v);
    if (node->logic) return operand(p, v);
    return gk_format(p->task, "gk_holds_%s(%s)", node->type == GK_NARROW ? "f32" : "f64", operand(p, v));
}

static const char *expression(const printer *p, const gk_node *node)
{
    gk_task *task = p->task;
    const gk_op_info *info = &gk_ops[node->op];
    const char *type = node->type == GK_NARROW ? "f32" : "f64";
    const char *a = operand(p, node->arg[0]), *b = operand(p, node->arg[1]), *c = operand(p, node->arg[2]);
    unsigned index = (unsigned)node->index;
    if (info->width)
        return gk_format(task, "gk_slide_%s(%d /* %s */, frame, at, %u, %s, %s, (int32_t)%s)", type, node->op,
                         info->name, index, a, b, c);
    /* Spelled as C's own logic, these stay in predicate registers. */
    if (node->op == GK_OP_NOT) return gk_format(task, "!%s", test(p, node->arg[0]));
    if (node->op == GK_OP_AND || node->op == GK_OP_OR)
        return gk_format(task, "(bool)%s %c (bool)%s", test(p, node->arg[0]),
                         node->op == GK_OP_AND ? '&' : '|', test(p, node->arg[1]));
    switch (node->op) {
    case GK_OP_PHI:
    case GK_OP_CELL: return gk_format(task, "*gk_row(frame->cells, frame, %u, at.lane)", index);
    case GK_OP_SAVE: return gk_format(task, "*gk_row(frame->cells, frame, %u, at.lane) = %s", index, a);
    case GK_OP_EXIT: return a;
    case GK_OP_SELECT: /* as a test that the compiler can match with that of an IF */
        return gk_format(task, "%s ? gk_copy_%s(%s) : gk_copy_%s(%s)", test(p, node->arg[0]), type, b, type,
                         c);
    case GK_OP_BAR: return "at.bar";
    case GK_OP_COLUMN: return gk_format(task, "gk_load_%s(s%u, at.bar, 0)", type, index);
    case GK_OP_LOAD:
        if (!node->arg[1]) return gk_format(task, "gk_load_%s(s%u, at.bar, (uint32_t)%s)", type, index, a);
        return gk_format(task, "gk_load_past_%s(s%u, at.bar - gk_lag_f64(%s), (uint32_t)%s)", type, index, b,
                         a);
    case GK_OP_STORE: return gk_format(task, "*gk_address_%s(s%u, at) = %s", type, index, a);
    case GK_OP_KEEP: return gk_format(task, "gk_keep_%s(frame, at, %u, %d, %s)", type, index, node->shift, a);
    case GK_OP_RECALL:
        return gk_format(task, "gk_recall_%s(frame, at, %u, %d, gk_lag_f64(%s))", type, index, node->shift,
                         b);
    default:
        if (info->inputs == 2) return gk_format(task, "gk_%s_%s(%s, %s)", info->name, type, a, b);
        return gk_format(task, "gk_%s_%s(%s)", info->name, type, a);
    }
}

#define LINE(p, format, ...)                                                                                 \
    gk_print((p)->task, &(p)->out, "%*s" format "\n", 4 * (p)->indent, "", __VA_ARGS__)

static void assign(printer *p, gk_value v, const char *value)
{
    if (p->declared[v])
        LINE(p, "v%u = %s;", v, value);
    else
        LINE(p, "%s v%u = %s;", c_type(gk_at(p->graph, v)), v, value);
    p->declared[v] = true;
}

/* What the plan knows of a series is stated, so that its loads need no test and little arithmetic. */
static void open_series(printer *p)
{
    const gk_plan *plan = p->plan;
    bool *opened = GK_NEW(p->task, bool, plan->series.count);
    GK_EACH_NODE (v, p->graph) {
        const gk_node *node = gk_at(p->graph, v);
        unsigned index = (unsigned)node->index;
        if ((node->op != GK_OP_COLUMN && node->op != GK_OP_LOAD && node->op != GK_OP_STORE) || opened[index])
            continue;
        const gk_shape *shape = &plan->series.at[index];
        const char *series = gk_format(p->task, "frame->series[%u]", index);
        LINE(p, "const gk_series s%u = {%s.values, %s, %s.end, %s, %s};", index, series,
             index < plan->columns && !plan->streamed ? "0" : gk_format(p->task, "%s.first", series), series,
             plan->spaces.at[shape->space] ? gk_format(p->task, "%s.pitch", series) : "1",
             shape->type == GK_NARROW ? "GK_NARROW" : "GK_WIDE");
        opened[index] = true;
    }
}

static void open_block(printer *p, const char *head)
{
    LINE(p, "%s {", head);
    p->indent++;
}

static void close_block(printer *p)
{
    p->indent--;
    LINE(p, "%s", "}");
}

static void print_actions(printer *p, const gk_action *first, const gk_action *last, bool parallel)
{
    for (const gk_action *action = first; action < last; action++) {
        const gk_node *node = gk_at(p->graph, action->v);
        const char *guard =
            node->op == GK_OP_SAVE && parallel ? "if (at.bar - stride == frame->end - 1) " : "";
        switch (action->kind) {
        case GK_DO:
            if (gk_ops[node->op].flags & GK_EFFECT)
                LINE(p, "%s%s;", guard, expression(p, node));
            else if (node->op != GK_OP_CONST && !p->early[action->v])
                assign(p, action->v, expression(p, node));
            break;
        case GK_MOVE: assign(p, action->v, operand(p, action->from)); break;
        case GK_WHILE: LINE(p, "if (!%s) break;", test(p, action->v)); break;
        case GK_IF:
            open_block(p, gk_format(p->task, "if (%s%s)", action->holds ? "" : "!", test(p, action->v)));
            break;
        case GK_LOOP: open_block(p, "for (;;)"); break;
        case GK_END: close_block(p); break;
        case GK_BARS: break;
        }
    }
}

/* The loop over bars, as actions first..last-1. */
typedef struct {
    const gk_action *first, *last;
    GK_LIST(gk_value) loads; /* those of this very bar that every bar makes */
} bar_loop;

static bar_loop find_bar_loop(const printer *p, const gk_order *order)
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
static void print_bar(printer *p, const gk_order *order, const bar_loop *loop, bool parallel)
{
    int open = 0;
    for (const gk_action *action = loop->first; action < loop->last; action++) {
        open += (action->kind == GK_IF) -
                (action->kind == GK_END && order->actions.at[action->from].kind == GK_IF);
        if (open && action->kind == GK_DO) assign(p, action->v, "0");
    }
    print_actions(p, loop->first, loop->last, parallel);
    close_block(p);
}

/* The loop's loads go through cursors, which cost an addition a bar. */
static void open_cursors(printer *p, const bar_loop *loop)
{
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        const gk_node *node = gk_at(p->graph, v);
        LINE(p, "gk_series c%u = gk_cursor(s%u, at.bar, (uint32_t)%s);", v, (unsigned)node->index,
             operand(p, node->arg[0]));
        p->early[v] = true;
    }
}

static void print_bar_by_bar(printer *p, const gk_order *order, const bar_loop *loop)
{
    LINE(p, "%s", "GK_UNROLL(1)");
    open_block(p, "for (; at.bar < end; at.bar++)");
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        assign(p, v,
               gk_format(p->task, "gk_load_%s(c%u, 0, 0)",
                         gk_at(p->graph, v)->type == GK_NARROW ? "f32" : "f64", v));
        if (gk_at(p->graph, v)->op == GK_OP_LOAD) LINE(p, "gk_prefetch(c%u, 0, 0);", v);
        LINE(p, "c%u = gk_cursor(c%u, 1, 0);", v, v);
    }
    print_bar(p, order, loop, false);
}

/* A short program would spend its time waiting for loads, so it makes four bars' at once. */
static void print_by_fours(printer *p, const gk_order *order, const bar_loop *loop)
{
    bool *declared = gk_copy_in(p->task, &p->task->arena, p->declared, p->graph->nodes.count, sizeof(bool));
    LINE(p, "%s", "GK_UNROLL(1)");
    open_block(p, "while (at.bar < GK_ALIGNED_BAR(end))");
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        LINE(p, "const gk_four four%u = gk_%s_four(c%u);", v, gk_ops[gk_at(p->graph, v)->op].name, v);
        if (gk_at(p->graph, v)->op == GK_OP_LOAD) LINE(p, "gk_prefetch_four(c%u, lane);", v);
        LINE(p, "c%u = gk_cursor(c%u, 4, 0);", v, v);
    }
    LINE(p, "%s", "GK_UNROLL(4)");
    open_block(p, "for (int i = 0; i < 4; i++, at.bar++)");
    for (size_t i = 0; i < loop->loads.count; i++) {
        gk_value v = loop->loads.at[i];
        bool narrow = p->plan->series.at[gk_at(p->graph, v)->index].type == GK_NARROW;
        assign(p, v, gk_format(p->task, "four%u.%s[i]", v, narrow ? "narrow" : "wide"));
    }
    print_bar(p, order, loop, false);
    close_block(p);
    p->declared = declared;
}

const char *gk_print_cuda(const gk_plan *plan, const gk_order *order, const gk_routine *routine)
{
    const gk_graph *graph = order->graph;
    printer p = {.task = graph->task, .plan = plan, .graph = graph, .indent = 1};
    p.declared = GK_NEW(p.task, bool, graph->nodes.count);
    p.early = GK_NEW(p.task, bool, graph->nodes.count);
    bar_loop loop = find_bar_loop(&p, order);
    LINE(&p, "%s", "gk_place at = {lane, bar};");
    open_series(&p);
    print_actions(&p, order->actions.at, loop.first, routine->parallel);
    for (const gk_action *save = loop.last + 1; save < order->actions.at + order->actions.count; save++) {
        gk_value saved = gk_at(graph, save->v)->arg[0];
        if (!p.declared[saved] && !gk_is_const(graph, saved)) assign(&p, saved, "0");
    }
    if (routine->parallel) {
        LINE(&p, "GK_UNROLL(%d)", routine->cost <= 12 ? 8 : routine->cost <= 48 ? 4 : 1);
        open_block(&p,
                   "for (int32_t left = (end - bar - 1) / stride + 1; left > 0; left--, at.bar += stride)");
        print_bar(&p, order, &loop, true);
    } else {
        open_cursors(&p, &loop);
        if (!plan->streamed && routine->cost <= SHORT_COST && loop.loads.count <= FEW_LOADS)
            print_by_fours(&p, order, &loop);
        print_bar_by_bar(&p, order, &loop);
    }
    print_actions(&p, loop.last + 1, order->actions.at + order->actions.count, routine->parallel);
    return p.out.at;
}

const char *gk_print_module(gk_task *task, const gk_routine *routines, size_t count)
{
    gk_text out = {0};
    gk_print(
        task, &out,
        "/* Generated by gk. Compile it with --fmad=false. The program follows gk's own functions. */\n%s",
        gk_kernel_text);
    for (size_t i = 0; i < count; i++)
        gk_print(
            task, &out,
            "\nGK_INLINE void gk_routine_%zu(const gk_frame *frame, uint32_t lane, int32_t bar, int32_t end, "
            "int32_t stride)\n{\n%s}\n",
            i, routines[i].cuda);
    gk_print(task, &out, "\nGK_KERNEL(%d)\n{\n    GK_TAKE_UNIT\n    switch (routine) {\n", GK_JIT_BLOCK);
    for (size_t i = 0; i < count; i++)
        gk_print(task, &out, "    case %zu: gk_routine_%zu(frame, lane, bar, end, stride); break;\n", i, i);
    gk_print(task, &out, "    }\n}\n");
    return out.at;
}
