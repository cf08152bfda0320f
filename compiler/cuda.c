/* Prints an order of actions as CUDA C, in which every value is a local variable. The text is calls of the
 * functions in kernels/ and numbers: no name from a program or its data appears in it. */
#include "printer.h"

#include "diag.h"

#include <string.h>

extern const char gk_kernel_text[]; /* kernels/generated.h with its includes */

static const char *c_type(const gk_node *node)
{
    return node->logic ? "bool" : node->type == GK_NARROW ? "float" : "double";
}

const char *gk_operand(const gk_printer *p, gk_value v)
{
    if (!v) return "0";
    double x = gk_at(p->graph, v)->number;
    if (!gk_is_const(p->graph, v)) return gk_format(p->task, "v%u", v);
    if (!isfinite(x)) return isnan(x) ? "GK_NAN" : x > 0 ? "GK_INF" : "-GK_INF";
    const char *digits = gk_digits(p->task, x);
    return strpbrk(digits, ".e") ? digits : gk_format(p->task, "%s.0", digits);
}

static const char *test(const gk_printer *p, gk_value v)
{
    const gk_node *node = gk_at(p->graph, v);
    if (node->logic) return gk_operand(p, v);
    return gk_format(p->task, "gk_holds_%s(%s)", node->type == GK_NARROW ? "f32" : "f64", gk_operand(p, v));
}

static const char *clock_of(const gk_printer *p, gk_value bars)
{
    return bars ? gk_format(p->task, "gk_on_bar(at, %s)", gk_operand(p, bars)) : "at";
}

const char *gk_print_value(const gk_printer *p, const gk_node *node)
{
    gk_task *task = p->task;
    const gk_op_info *info = &gk_ops[node->op];
    const char *type = node->type == GK_NARROW ? "f32" : "f64";
    const char *a = gk_operand(p, node->arg[0]), *b = gk_operand(p, node->arg[1]),
               *c = gk_operand(p, node->arg[2]);
    unsigned index = (unsigned)node->index;
    if (info->width)
        return gk_format(task, "gk_slide%s_%s(%d /* %s */, frame, at, %u, %s, %s, (int32_t)%s)",
                         node->shift ? "_when" : "", type, node->op, info->name, index, a, b, c);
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
        if (p->base && gk_is_const(p->graph, node->arg[1]))
            return gk_format(task, "gk_load_%s(gk_cursor(s%u, %s, (uint32_t)%s), %s - gk_lag_f64(%s), 0)",
                             type, index, p->base, a, p->offset, b);
        return gk_format(task, "gk_load_past_%s(s%u, at.bar - gk_lag_f64(%s), (uint32_t)%s)", type, index, b,
                         a);
    case GK_OP_STORE:
        return gk_format(task, "*gk_address_%s(s%u, %s) = %s", type, index,
                         node->arg[1] ? gk_format(task, "gk_in_array(at, %s)", b) : "at", a);
    case GK_OP_ENTRY: return gk_format(task, "gk_entry_%s(frame, %u, %s, %s)", type, index, a, b);
    case GK_OP_TALLY: return gk_format(task, "gk_tally(frame, at.lane, %u, %s, %s, %s)", index, a, b, c);
    case GK_OP_FAIL:
        return gk_format(task, "gk_fail_if(frame, at.bar, %u, %s)", index, test(p, node->arg[0]));
    case GK_OP_KEEP:
        return gk_format(task, "gk_keep_%s(frame, %s, %u, %d, %s)", type, clock_of(p, node->arg[1]), index,
                         node->shift, a);
    case GK_OP_RECALL:
        return gk_format(task, "gk_recall_%s(frame, %s, %u, %d, gk_lag_f64(%s))", type,
                         clock_of(p, node->arg[2]), index, node->shift, b);
    default:
        if (info->inputs == 2) return gk_format(task, "gk_%s_%s(%s, %s)", info->name, type, a, b);
        return gk_format(task, "gk_%s_%s(%s)", info->name, type, a);
    }
}

void gk_print_assignment(gk_printer *p, gk_value v, const char *value)
{
    if (p->declared[v])
        GK_LINE(p, "v%u = %s;", v, value);
    else
        GK_LINE(p, "%s v%u = %s;", c_type(gk_at(p->graph, v)), v, value);
    p->declared[v] = true;
}

/* What the plan knows of a series is stated, so that its loads need no test and little arithmetic. */
void gk_open_series(gk_printer *p)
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
        GK_LINE(p, "const gk_series s%u = {%s.values, %s, %s.end, %s, %s};", index, series,
                index < plan->columns && !plan->streamed ? "0" : gk_format(p->task, "%s.first", series),
                series,
                shape->pitch                    ? gk_format(p->task, "%u", shape->pitch)
                : plan->spaces.at[shape->space] ? gk_format(p->task, "%s.pitch", series)
                                                : "1",
                shape->type == GK_NARROW ? "GK_NARROW" : "GK_WIDE");
        opened[index] = true;
    }
}

void gk_open_block(gk_printer *p, const char *head)
{
    GK_LINE(p, "%s {", head);
    p->indent++;
}

void gk_close_block(gk_printer *p)
{
    p->indent--;
    GK_LINE(p, "%s", "}");
}

void gk_print_actions(gk_printer *p, const gk_action *first, const gk_action *last, bool parallel)
{
    for (const gk_action *action = first; action < last; action++) {
        const gk_node *node = gk_at(p->graph, action->v);
        const char *guard =
            node->op == GK_OP_SAVE && parallel ? "if (at.bar - stride == frame->end - 1) " : "";
        switch (action->kind) {
        case GK_DO:
            if (gk_ops[node->op].flags & GK_EFFECT)
                GK_LINE(p, "%s%s;", guard, gk_print_value(p, node));
            else if (node->op != GK_OP_CONST && !p->early[action->v])
                gk_print_assignment(p, action->v, gk_print_value(p, node));
            break;
        case GK_MOVE: gk_print_assignment(p, action->v, gk_operand(p, action->from)); break;
        case GK_WHILE: GK_LINE(p, "if (!%s) break;", test(p, action->v)); break;
        case GK_IF:
            gk_open_block(p, gk_format(p->task, "if (%s%s)", action->holds ? "" : "!", test(p, action->v)));
            break;
        case GK_LOOP: gk_open_block(p, "for (;;)"); break;
        case GK_END: gk_close_block(p); break;
        case GK_BARS: break;
        }
    }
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
