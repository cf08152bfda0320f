/* Constant folding and local rewrites. Each holds for every input: NaN, infinities and -0 too. */
#include "compiler/ir/ir.h"

#include "kernels/ops/ops.h"

static double rounded(double x, int type)
{
    return type == GK_TYPE_F32 ? (float)x : x;
}

/* Whether v is this very constant: -0 is not 0. */
static bool is(const gk_graph *graph, gk_value v, double number)
{
    return gk_is_const(graph, v) && gk_at(graph, v)->index == gk_bits_f64(number);
}

/* v as an operation of this type sees it. */
static gk_value seen_as(gk_graph *graph, gk_value v, int type)
{
    const gk_node *node = gk_at(graph, v);
    if (node->op == GK_OP_CONST) return node->arbitrary ? v : gk_const(graph, rounded(node->number, type));
    if (type == GK_TYPE_F64 || node->type == GK_TYPE_F32 || node->logic) return v;
    return gk_add(graph, (gk_node){.op = GK_OP_COPY, .type = GK_TYPE_F32, .arg = {v}});
}

static gk_value fold(gk_graph *graph, const gk_node *node)
{
    GK_EACH_ARG (k, node) {
        if (!gk_is_const(graph, node->arg[k])) return 0;
    }
    double a = gk_at(graph, node->arg[0])->number, b = gk_at(graph, node->arg[1])->number;
    double c = gk_at(graph, node->arg[2])->number;
    if (node->type == GK_TYPE_F64) return gk_const(graph, gk_apply_f64(node->op, a, b, c));
    return gk_const(graph, gk_apply_f32(node->op, (float)a, (float)b, (float)c));
}

/* Whether the operand's own rounding adds nothing to its user's. */
static bool transparent(const gk_node *operand, const gk_node *user)
{
    return operand->type == GK_TYPE_F64 || user->type == GK_TYPE_F32;
}

static gk_value simplify_select(gk_graph *graph, gk_node *node)
{
    gk_value *arg = node->arg;
    const gk_node *test = gk_at(graph, arg[0]);
    if (test->op == GK_OP_CONST) return seen_as(graph, arg[gk_holds_f64(test->number) ? 1 : 2], node->type);
    if (test->op == GK_OP_NOT && gk_at(graph, test->arg[0])->logic)
        return gk_add(
            graph, (gk_node){.op = GK_OP_SELECT, .type = node->type, .arg = {test->arg[0], arg[2], arg[1]}});
    for (int k = 1; k <= 2; k++) {
        const gk_node *arm = gk_at(graph, arg[k]);
        if (arm->op == GK_OP_SELECT && arm->arg[0] == arg[0] && transparent(arm, node)) arg[k] = arm->arg[k];
    }
    if (arg[1] == arg[2]) return seen_as(graph, arg[1], node->type);
    if (test->logic && is(graph, arg[1], 1) && is(graph, arg[2], 0)) return arg[0];

    /* n == 0 ? x : x[n], where x is the value at the end of the bar */
    const gk_node *past = gk_at(graph, arg[2]);
    if (past->op == GK_OP_PAST && past->arg[0] == arg[1] && test->op == GK_OP_EQ &&
        test->arg[0] == past->arg[1] && is(graph, test->arg[1], 0))
        return seen_as(graph, arg[2], node->type);
    return 0;
}

/* A constant is b, if the operation commutes. */
static gk_value simplify_binary(gk_graph *graph, gk_node *node)
{
    gk_value a = node->arg[0], b = node->arg[1];
    bool nan = is(graph, a, NAN) || is(graph, b, NAN), logic = gk_at(graph, a)->logic;
    bool known = gk_is_const(graph, b), holds = known && gk_holds_f64(gk_at(graph, b)->number);
    int op = node->op, exponent;
    if (op == GK_OP_AND || op == GK_OP_OR) {
        if (known && holds == (op == GK_OP_OR)) return gk_const(graph, holds);
        return logic && (known || a == b) ? a : 0;
    }
    if (op == GK_OP_FMIN || op == GK_OP_FMAX) return nan || a == b ? seen_as(graph, a, node->type) : 0;
    if (nan && op != GK_OP_POW) return gk_const(graph, gk_ops[op].flags & GK_LOGIC ? 0 : NAN);
    const gk_node *left = gk_at(graph, a);
    if ((gk_ops[op].flags & GK_LOGIC) && left->op == GK_OP_ADD && is(graph, left->arg[1], 0) &&
        transparent(left, node))
        return gk_add(
            graph,
            (gk_node){.op = node->op, .type = node->type, .arg = {left->arg[0], b}}); /* -0 compares as 0 */
    if (op == GK_OP_NE && logic && is(graph, b, 0)) return a;
    if (((op == GK_OP_MUL || op == GK_OP_DIV) && is(graph, b, 1)) || (op == GK_OP_SUB && is(graph, b, 0)) ||
        (op == GK_OP_ADD && is(graph, b, -0.0)) || ((op == GK_OP_MIN || op == GK_OP_MAX) && a == b))
        return seen_as(graph, a, node->type);
    if (op == GK_OP_DIV && logic && left->varies && !gk_at(graph, b)->varies && !gk_at(graph, b)->depth) {
        gk_node choice = {.op = GK_OP_SELECT, .type = node->type, .arg = {a}}; /* as in xtop(x, n) / n */
        for (int k = 1; k <= 2; k++)
            choice.arg[k] = gk_add(
                graph, (gk_node){.op = GK_OP_DIV, .type = node->type, .arg = {gk_const(graph, k == 1), b}});
        return gk_add(graph, choice);
    }
    if (op == GK_OP_DIV && known && frexp(gk_at(graph, b)->number, &exponent) == 0.5 && exponent > -100 &&
        exponent < 100) {
        node->op = GK_OP_MUL;
        node->arg[1] = gk_const(graph, 1 / gk_at(graph, b)->number);
    }
    return 0;
}

gk_value gk_simplify(gk_graph *graph, gk_node *node)
{
    gk_value *arg = node->arg;
    const gk_node *first = gk_at(graph, arg[0]);
    if (node->op == GK_OP_EXIT && (first->op != GK_OP_PHI || first->arg[2] != arg[1])) return arg[0];
    if (graph->effort == GK_UNTYPED && gk_is_pure(node->op) && node->type == GK_TYPE_F64)
        return fold(graph, node);
    if (graph->effort != GK_OPTIMAL) return 0;
    if (node->op == GK_OP_PAST && (is(graph, arg[1], 0) || is(graph, arg[0], NAN))) return arg[0];
    if (node->op == GK_OP_XSUM && is(graph, arg[0], 0)) return arg[0];
    if (node->op == GK_OP_ENTRY && first->op == GK_OP_CONST) {
        gk_launch_args lookups = {.entries_f64 = graph->entries};
        double entry =
            gk_entry_f64(&lookups, (uint32_t)node->index, first->number, gk_at(graph, arg[1])->number);
        return gk_const(graph, rounded(entry, node->type));
    }
    if (!gk_is_pure(node->op)) return 0;

    if (node->op == GK_OP_COPY && gk_is_arbitrary(graph, arg[0])) return arg[0];
    for (int k = 1; k <= 2 && node->op == GK_OP_SELECT; k++)
        if (gk_is_arbitrary(graph, arg[k])) return seen_as(graph, arg[3 - k], node->type);
    gk_value folded = fold(graph, node);
    if (folded) return folded;
    if (node->op == GK_OP_COPY)
        return node->type == GK_TYPE_F64 || first->type == GK_TYPE_F32 || first->logic ? arg[0] : 0;
    GK_EACH_ARG (k, node) {
        arg[k] = seen_as(graph, arg[k], node->type); /* a rounding of its own, which can leave the bar loop */
    }
    if (node->op == GK_OP_SELECT) return simplify_select(graph, node);
    if ((gk_ops[node->op].flags & GK_COMMUTES) &&
        (gk_is_const(graph, arg[0]) || (arg[0] > arg[1] && !gk_is_const(graph, arg[1])))) {
        gk_value swap = arg[0];
        arg[0] = arg[1];
        arg[1] = swap;
    }
    return arg[1] ? simplify_binary(graph, node) : 0;
}
