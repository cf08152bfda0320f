/* Lowers `for`. Lanes run a loop together until the last of them has finished it. So each variable that the
 * loop carries from pass to pass is updated by a SELECT on the lane's own condition, `active`. */
#include "compiler/lower/lower.h"

#define MOST_DATA_PASSES 2147483648.0

typedef struct {
    gk_variable *variable;
    gk_binding before;
    gk_value phi;
} carried_variable;

typedef struct {
    carried_variable *at;
    size_t count, room;
    bool buffers; /* every buffer is in the list already */
} carried_list;

static gk_value loop_phi(gk_lowering *lo, gk_value initial, bool exact)
{
    return gk_append(lo->graph,
                     (gk_node){.op = GK_OP_PHI, .exact = exact, .arg = {initial, GK_LATER, lo->loop}});
}

static void carry(gk_lowering *lo, gk_variable *variable, carried_list *carried)
{
    if (!variable || variable->stamp == lo->stamp || variable->kind > GK_VAR ||
        gk_at(lo->graph, variable->now.value)->op == GK_OP_LOOKUP)
        return;
    variable->stamp = lo->stamp;
    gk_binding before = gk_current(lo, variable);
    gk_value phi = loop_phi(lo, before.value, variable->scope->on_account);
    gk_at(lo->graph, phi)->varies = true; /* assume so, as the body is not lowered yet */
    GK_PUSH(lo->task, *carried) = (carried_variable){variable, before, phi};
    gk_rebind(lo, variable, (gk_binding){phi, before.state});
}

static void carry_target(gk_lowering *lo, const gk_ast *statement, const gk_ast *target, void *user)
{
    (void)statement;
    carried_list *carried = user;
    if (target->kind == GK_AST_NAME) carry(lo, gk_find_variable(lo, target->text), carried);
    if (carried->buffers || !gk_is_buffer_index(lo, target)) return;
    carried->buffers = true;
    for (int i = 0; i < lo->buffers; i++) {
        gk_variable *variable = gk_find_variable(lo, gk_format(lo->task, "buf%d", i));
        if (variable && variable->buffer >= 0) carry(lo, variable, carried);
    }
    gk_spend(lo, (size_t)lo->buffers, target->span);
}

/* The number of passes that the range asks for, or NaN if a bound is NaN. */
static gk_value count_passes(gk_lowering *lo, const gk_ast *range, gk_value first, gk_value last,
                             gk_value step)
{
    static const char endless[] = "a step of 0 never reaches the end of the range";
    gk_graph *graph = lo->graph;
    gk_value zero = gk_const(graph, 0);
    if (gk_at(graph, step)->varies)
        gk_fail_where(lo, gk_op2(lo, GK_OP_EQ, step, zero), range->c->span, endless);
    else if (range->c)
        gk_forbid(lo, step, 0, range->c->span, endless);
    /* The margin lets 0..0.3 step 0.1 reach its end. Counting in whole numbers is exact. */
    gk_value exact = gk_op2(lo, GK_OP_AND, gk_is_whole(lo, first), gk_is_whole(lo, step));
    gk_value steps = gk_op2(lo, GK_OP_DIV, gk_op2(lo, GK_OP_SUB, last, first), step);
    gk_value whole = gk_op2(lo, GK_OP_ADD, gk_op2(lo, GK_OP_FLOOR, steps, 0), gk_const(graph, 1));
    gk_value near = gk_op2(lo, GK_OP_FLOOR, gk_op2(lo, GK_OP_ADD, steps, gk_const(graph, 1 + 1e-9)), 0);
    gk_value count = gk_select(lo, exact, whole, near);
    return gk_select(lo, gk_op2(lo, GK_OP_EQ, step, zero), gk_const(graph, INFINITY),
                     gk_op2(lo, GK_OP_MAX, count, zero));
}

/* Adds a check of the count before the run. Gives the count, or 0 if it fails, so that validation ends. */
static gk_value checked_before_run(gk_lowering *lo, const gk_ast *range, gk_value count, uint32_t *site)
{
    gk_sink check = {.name = lo->loops ? "the number of passes, with those of the outer loops,"
                                       : "the number of passes",
                     .span = range->span,
                     .most = GK_MAX_LENGTH};
    gk_value total = gk_op2(lo, GK_OP_MUL, count, lo->passes);
    gk_checked(lo, total, check, site);
    lo->passes = total;
    return gk_select(lo, gk_passes_check(lo, &check, total), count, gk_const(lo->graph, 0));
}

/* The same, with a check on every bar. Validation has no data, so there a count from the data is 1. */
static gk_value checked_each_bar(gk_lowering *lo, const gk_ast *range, gk_value count)
{
    gk_graph *graph = lo->graph;
    bool varies = gk_at(graph, count)->varies;
    if (varies) lo->data_passes = gk_op2(lo, GK_OP_MUL, lo->data_passes, count);
    gk_value total = gk_op2(lo, GK_OP_MUL, lo->data_passes, lo->passes);
    gk_value too_many = gk_op2(lo, GK_OP_LT, gk_const(graph, MOST_DATA_PASSES), total);
    gk_fail_where(lo, too_many, range->span, "this loop would make more than 2^31 passes in a bar");
    gk_value validating = gk_add(graph, (gk_node){.op = GK_OP_OPTION, .index = GK_VALIDATING});
    return gk_select(lo, validating, varies ? gk_const(graph, 1) : count,
                     gk_select(lo, too_many, gk_const(graph, 0), count));
}

/* Reduces each check in the body to one value: the first invalid one of any pass, or else the largest. */
static void reduce_checks(gk_lowering *lo, size_t first_sink, gk_value active)
{
    for (size_t i = first_sink; i < lo->module->sinks.count; i++) {
        const gk_sink *check = &lo->module->sinks.at[i];
        gk_value v = lo->sink_values.at[i];
        if (gk_at(lo->graph, v)->depth < lo->loops) continue; /* this also skips a FAULT */
        gk_value phi = loop_phi(lo, gk_const(lo->graph, check->least), false);
        gk_value worst = gk_select(lo, gk_passes_check(lo, check, v), gk_op2(lo, GK_OP_MAX, phi, v), v);
        gk_value next =
            gk_select(lo, gk_op2(lo, GK_OP_AND, active, gk_passes_check(lo, check, phi)), worst, phi);
        gk_at(lo->graph, phi)->arg[1] = next;
        lo->sink_values.at[i] = phi;
    }
}

static gk_value after(gk_lowering *lo, gk_value phi)
{
    return gk_add(lo->graph, (gk_node){.op = GK_OP_EXIT, .arg = {phi, lo->loop}});
}

static void run_body(gk_lowering *lo, const gk_ast *ast, gk_value counter_value)
{
    const char *name = ast->a->text;
    const gk_variable *hidden = gk_find_variable(lo, name);
    if (hidden && (hidden->kind == GK_COUNTER || hidden->kind == GK_PARAM))
        gk_refuse(lo, ast->a->span, "'%s' is already %s", name,
                  hidden->kind == GK_PARAM ? "a parameter" : "the counter of an outer loop");
    uint32_t outer = gk_map_get(&lo->scope->names, name, strlen(name));
    gk_variable *counter = gk_declare(lo, name, ast->a->span);
    counter->kind = GK_COUNTER;
    counter->now = (gk_binding){counter_value, GK_SET};
    gk_statements(lo, ast->c->a);
    *gk_map_slot(lo->task, &lo->scope->names, name, strlen(name)) = outer;
}

void gk_loop(gk_lowering *lo, const gk_ast *ast)
{
    gk_graph *graph = lo->graph;
    gk_value outer_loop = lo->loop, outer_passes = lo->passes, outer_data_passes = lo->data_passes;
    gk_value one = gk_const(graph, 1), first = gk_expression(lo, ast->b->a);
    gk_value step = ast->b->c ? gk_expression(lo, ast->b->c) : one, last = gk_expression(lo, ast->b->b);
    gk_node loop = {.op = GK_OP_LOOP, .arg = {outer_loop, GK_LATER}};
    lo->exact = true;
    gk_value count = count_passes(lo, ast->b, first, last, step);
    loop.data_bounds = gk_at(graph, count)->varies;
    if (!loop.data_bounds) count = checked_before_run(lo, ast->b, count, &loop.site);
    bool runs = gk_is_const(graph, count) && gk_at(graph, count)->number > 0;
    if (loop.data_bounds || gk_at(graph, lo->data_passes)->varies)
        count = checked_each_bar(lo, ast->b, count);
    if (++lo->loops > GK_MAX_LOOPS)
        gk_refuse(lo, ast->a->span, "loops are nested more than %d deep", GK_MAX_LOOPS);
    lo->loop = gk_append(graph, loop);
    gk_value pass = loop_phi(lo, gk_const(graph, 0), true);
    gk_at(graph, pass)->varies = loop.data_bounds;
    gk_value active = gk_op2(lo, GK_OP_LT, pass, count);
    gk_value counter = gk_op2(lo, GK_OP_ADD, first, gk_op2(lo, GK_OP_MUL, pass, step));
    gk_at(graph, lo->loop)->arg[1] = active;
    lo->exact = false;

    carried_list carried = {0};
    lo->stamp++;
    gk_each_target(lo, ast->c, carry_target, &carried);
    /* The body may place an order, which sets the account's names that start with `_`. */
    for (size_t i = 0; lo->account && !lo->scope->in_prelude && i < lo->account->variables.count; i++)
        if (lo->account->variables.at[i]->name[0] == '_') carry(lo, lo->account->variables.at[i], &carried);
    size_t first_sink = lo->module->sinks.count;
    const gk_guard_test guard = {active, true, lo->guard};
    lo->guard = &guard;
    run_body(lo, ast, counter);
    lo->guard = guard.outer;

    for (size_t i = 0; i < carried.count; i++) {
        const carried_variable *c = &carried.at[i];
        gk_node next = {.op = GK_OP_SELECT,
                        .exact = c->variable->scope->on_account,
                        .arg = {active, c->variable->now.value, c->phi}};
        gk_value v = gk_emit_node(lo, next);
        gk_at(graph, c->phi)->arg[1] = v;
    }
    reduce_checks(lo, first_sink, active);
    gk_value next_pass = gk_op2(lo, GK_OP_ADD, pass, one);
    gk_at(graph, pass)->arg[1] = next_pass;

    for (size_t i = 0; i < carried.count; i++) {
        const carried_variable *c = &carried.at[i];
        gk_binding end = c->variable->now;
        gk_rebind(
            lo, c->variable,
            (gk_binding){after(lo, c->phi), runs || end.state == c->before.state ? end.state : GK_MAYBE_SET});
    }
    for (size_t i = first_sink; i < lo->module->sinks.count; i++)
        if (gk_at(graph, lo->sink_values.at[i])->depth == lo->loops)
            lo->sink_values.at[i] = after(lo, lo->sink_values.at[i]);
    lo->loops--;
    lo->loop = outer_loop;
    lo->passes = outer_passes;
    lo->data_passes = outer_data_passes;
}
