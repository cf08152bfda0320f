/* Prints an order of actions as CUDA C, in which every value is a local variable. The text is calls of the
 * functions in kernels/ and numbers: no name from a program or its data appears in it. */
#include "passes.h"

#include "diag.h"

#include <string.h>

extern const char gk_kernel_text[]; /* kernels/generated.h with its includes */

typedef struct {
    gk_task *task;
    const gk_graph *graph;
    gk_text out;
    bool *declared;
    int indent;
} printer;

static const char *c_type(const gk_node *node)
{
    return node->type == GK_NARROW ? "float" : "double";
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
    switch (node->op) {
    case GK_OP_PHI:
    case GK_OP_CELL: return gk_format(task, "*gk_row(frame->cells, frame, %u, at.lane)", index);
    case GK_OP_SAVE: return gk_format(task, "*gk_row(frame->cells, frame, %u, at.lane) = %s", index, a);
    case GK_OP_EXIT: return a;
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
        if (info->inputs == 3) return gk_format(task, "gk_%s_%s(%s, %s, %s)", info->name, type, a, b, c);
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
static void open_series(printer *p, const gk_plan *plan)
{
    bool *opened = GK_NEW(p->task, bool, plan->series.count);
    GK_EACH_NODE (v, p->graph) {
        const gk_node *node = gk_at(p->graph, v);
        unsigned index = (unsigned)node->index;
        if ((node->op != GK_OP_COLUMN && node->op != GK_OP_LOAD && node->op != GK_OP_STORE) || opened[index])
            continue;
        const gk_shape *shape = &plan->series.at[index];
        const char *series = gk_format(p->task, "frame->series[%u]", index);
        LINE(p, "const gk_series s%u = {GK_ALIGNED(%s.values), %s, %s, %s};", index, series,
             index < plan->columns ? "0" : gk_format(p->task, "GK_ALIGNED_BAR(%s.first)", series),
             plan->spaces.at[shape->space] ? gk_format(p->task, "%s.pitch", series) : "1",
             shape->type == GK_NARROW ? "GK_NARROW" : "GK_WIDE");
        opened[index] = true;
    }
}

/* Values that are set under an IF and read after it. */
static void declare_skippable(printer *p, const gk_order *order)
{
    int open = 0;
    for (const gk_action *action = order->actions.at; action < order->actions.at + order->actions.count;
         action++) {
        open += (action->kind == GK_IF) -
                (action->kind == GK_END && order->actions.at[action->from].kind == GK_IF);
        if (open && action->kind == GK_DO) assign(p, action->v, "0");
    }
}

static void open_bars(printer *p, const gk_order *order, const gk_routine *routine)
{
    GK_EACH_NODE (v, p->graph) {
        gk_value saved = gk_at(p->graph, v)->arg[0];
        if (gk_at(p->graph, v)->op == GK_OP_SAVE && !p->declared[saved] && !gk_is_const(p->graph, saved))
            assign(p, saved, "0");
    }
    LINE(p, "GK_UNROLL(%d)", routine->cost <= 8 ? 8 : routine->cost <= 48 ? 4 : routine->cost <= 96 ? 2 : 1);
    LINE(p, "for (; at.bar < end; at.bar += %s) {", routine->parallel ? "stride" : "1");
    p->indent++;
    declare_skippable(p, order);
}

const char *gk_print_cuda(const gk_plan *plan, const gk_order *order, const gk_routine *routine)
{
    const gk_graph *graph = order->graph;
    printer p = {graph->task, graph, {0}, GK_NEW(graph->task, bool, graph->nodes.count), 1};
    LINE(&p, "gk_place at = {lane, %s};", routine->parallel ? "bar" : "GK_ALIGNED_BAR(bar)");
    open_series(&p, plan);
    for (const gk_action *action = order->actions.at; action < order->actions.at + order->actions.count;
         action++) {
        const gk_node *node = gk_at(graph, action->v);
        switch (action->kind) {
        case GK_DO:
            if (gk_ops[node->op].flags & GK_EFFECT)
                LINE(&p, "%s%s;",
                     node->op == GK_OP_SAVE && routine->parallel ? "if (at.bar - stride == frame->end - 1) "
                                                                 : "",
                     expression(&p, node));
            else if (node->op != GK_OP_CONST)
                assign(&p, action->v, expression(&p, node));
            break;
        case GK_MOVE: assign(&p, action->v, operand(&p, action->from)); break;
        case GK_BARS: open_bars(&p, order, routine); break;
        case GK_WHILE: LINE(&p, "if (!gk_holds_f64(%s)) break;", operand(&p, action->v)); break;
        case GK_IF:
            LINE(&p, "if (%sgk_holds_%s(%s)) {", action->holds ? "" : "!",
                 node->type == GK_NARROW ? "f32" : "f64", operand(&p, action->v));
            p.indent++;
            break;
        case GK_LOOP:
            LINE(&p, "%s", "for (;;) {");
            p.indent++;
            break;
        case GK_END:
            p.indent--;
            LINE(&p, "%s", "}");
            break;
        }
    }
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
