/* Lengths, indices and loop counts must be known before the run. Each gets a sink, which the runtime
 * evaluates and validates for every lane before the first bar. Constants are also checked here, at once. */
#include "compiler/lower/hints.h"
#include "compiler/lower/lower.h"

void gk_enforce(gk_task *task, const gk_source *source, const gk_sink *check, double got, const char *lane)
{
    if (gk_check_holds(check, got)) return;
    const char *where = *lane ? gk_format(task, " (where %s)", lane) : "";
    if (check->forbids) gk_fail_at(task, source, check->span, "%s%s", check->name, where);
    if (check->most < 0) /* gk_write_buffer's check: the column that is written, or -1 */
        gk_fail_at(task, source, check->span, "buf%s is a column of the data, and cannot be written%s",
                   gk_digits(task, got), where);
    const char *rule = got != floor(got)    ? "a whole number"
                       : got < check->least ? gk_format(task, "at least %.0f", check->least)
                                            : gk_format(task, "at most %.0f", check->most);
    gk_fail_at(task, source, check->span, "%s must be %s, got %s%s", check->name, rule, gk_digits(task, got),
               where);
}

uint32_t gk_add_sink(gk_lowering *lo, gk_sink sink, gk_value value, gk_variable *variable)
{
    GK_PUSH(lo->task, lo->module->sinks) = sink;
    GK_PUSH(lo->task, lo->sink_values) = value;
    GK_PUSH(lo->task, lo->sink_variables) = variable;
    return (uint32_t)lo->module->sinks.count - 1;
}

/* Where to report an error in v. Inside the prelude, that is the program's argument that v came from. */
static gk_span span_of(const gk_lowering *lo, gk_value v, gk_span span)
{
    if (!lo->scope->in_prelude) return span;
    for (size_t i = lo->entry_count; i--;)
        if (lo->entry_values[i] == v && lo->entry_arguments[i]) return lo->entry_arguments[i]->span;
    return gk_blame(lo, span);
}

/* Follows the varying operands of v to their source, and tells whether that is a loop or the bars. */
static bool varies_by_loop(const gk_graph *graph, gk_value v)
{
    const gk_node *node = gk_at(graph, v);
    while (node->op != GK_OP_EXIT && node->op != GK_OP_PHI && !gk_carries(node)) {
        int k = 0;
        while (k < 3 && !gk_at(graph, node->arg[k])->varies) k++;
        if (k == 3) return false;
        node = gk_at(graph, node->arg[k]);
    }
    return !gk_carries(node);
}

void gk_need_invariant(gk_lowering *lo, gk_value v, gk_span span, const char *what)
{
    if (!gk_at(lo->graph, v)->varies) return;
    const char *called = lo->scope->in_prelude && lo->entry ? lo->entry->a->text : "";
    const bool has_since = !strcmp(called, "highest") || !strcmp(called, "lowest");
    gk_fail_at(
        lo->task, &lo->module->source, span_of(lo, v, span),
        "%s must be made of constants and parameters, but %s%s", what,
        varies_by_loop(lo->graph, v) ? "a loop changes this" : "this can change from bar to bar",
        has_since ? gk_format(lo->task, "; for the bars since an event, write %s_since(condition, x)", called)
                  : "");
}

gk_value gk_is_whole(gk_lowering *lo, gk_value v)
{
    return gk_op2(lo, GK_OP_EQ, v, gk_op2(lo, GK_OP_FLOOR, v, 0));
}

gk_value gk_passes_check(gk_lowering *lo, const gk_sink *check, gk_value v)
{
    gk_value above = gk_op2(lo, GK_OP_LE, gk_const(lo->graph, check->least), v);
    gk_value below = gk_op2(lo, GK_OP_LE, v, gk_const(lo->graph, check->most));
    gk_value whole = gk_is_whole(lo, v);
    return gk_op2(lo, GK_OP_AND, whole, gk_op2(lo, GK_OP_AND, above, below));
}

static gk_value add_check(gk_lowering *lo, gk_value v, gk_sink check, uint32_t *site)
{
    check.kind = GK_SINK_CHECK;
    /* A lane that does not take this branch passes, so that `n > 0 ? sma(x, n) : x` is valid for n = 0. */
    const gk_node *guard = gk_at(lo->graph, lo->invariant_guard);
    if (guard->op != GK_OP_CONST || guard->number == 0)
        v = gk_emit_node(lo, (gk_node){.op = GK_OP_SELECT,
                                       .guards_check = true,
                                       .arg = {lo->invariant_guard, v, gk_const(lo->graph, check.least)}});
    if (gk_is_const(lo->graph, v))
        gk_enforce(lo->task, &lo->module->source, &check, gk_at(lo->graph, v)->number, "");
    uint32_t sink = gk_add_sink(lo, check, v, NULL);
    if (site) *site = sink;
    return v;
}

gk_value gk_checked(gk_lowering *lo, gk_value v, gk_sink check, uint32_t *site)
{
    gk_need_invariant(lo, v, check.span, check.name);
    check.span = span_of(lo, v, check.span);
    return add_check(lo, v, check, site);
}

void gk_forbid(gk_lowering *lo, gk_value v, double number, gk_span span, const char *cause)
{
    add_check(lo, gk_op2(lo, GK_OP_EQ, v, gk_const(lo->graph, number)),
              (gk_sink){.name = cause, .span = span_of(lo, v, span), .forbids = true}, NULL);
}

void gk_fail_where(gk_lowering *lo, gk_value test, gk_span span, const char *cause)
{
    gk_sink reason = {.kind = GK_SINK_FAULT, .name = cause, .span = gk_blame(lo, span)};
    gk_value fails = gk_op2(lo, GK_OP_AND, test, gk_guard_of(lo, 0, GK_MAX_LOOPS));
    gk_emit_node(
        lo, (gk_node){
                .op = GK_OP_FAIL, .exact = true, .index = gk_add_sink(lo, reason, 0, NULL), .arg = {fails}});
}

/* Whether a value can be anything but 0 (or NaN, as 0 * inf is). */
static uint64_t may_be_nonzero(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    uint64_t a = facts[node->arg[0]], b = facts[node->arg[1]];
    switch (node->op) {
    case GK_OP_CONST: return node->number != 0;
    case GK_OP_MUL: return a && b;
    case GK_OP_SELECT: return b || facts[node->arg[2]];
    case GK_OP_ADD:
    case GK_OP_SUB:
    case GK_OP_PHI: return a || b;
    case GK_OP_COPY:
    case GK_OP_NEG:
    case GK_OP_ABS:
    case GK_OP_SQRT:
    case GK_OP_DIV:
    case GK_OP_EXIT: return a;
    default: return true;
    }
}

void gk_warn_of_zero_buffers(gk_lowering *lo)
{
    const uint64_t *nonzero = lo->buffers ? gk_propagate(lo->graph, may_be_nonzero, NULL) : NULL;
    for (size_t i = 0; nonzero && i < lo->top->variables.count; i++) {
        const gk_variable *variable = lo->top->variables.at[i];
        if (variable->buffer < 0 || nonzero[variable->phi] || lo->module->warnings.count >= GK_MOST_WARNINGS)
            continue;
        const char *cause = gk_format(lo->task,
                                      "%s can never leave 0: a buffer that is assigned starts at 0, and is "
                                      "not column %d of the data",
                                      variable->name, variable->buffer);
        GK_PUSH(lo->task, lo->module->warnings) =
            gk_point_at(lo->task, &lo->module->source, variable->span, "warning", cause);
    }
}
