/* Lowers history and `when`. A `when` block has a clock: a value that is true on the bars where it runs.
 * Inside the block, state and history advance only on those bars. */
#include "compiler/lower/lower.h"

static void need_loop_invariant(gk_lowering *lo, gk_value v, gk_span span)
{
    if (gk_at(lo->graph, v)->depth)
        gk_refuse(lo, span, "this needs the history of a value that changes within a loop");
}

/* Makes `next` the PHI's next value, but only on the clock's bars if there is a clock. */
static void advance(gk_lowering *lo, gk_value phi, gk_value next, gk_value clock)
{
    if (clock) next = gk_add(lo->graph, (gk_node){.op = GK_OP_SELECT, .arg = {clock, next, phi}});
    gk_at(lo->graph, phi)->arg[1] = next;
}

void gk_end_bar(gk_lowering *lo, gk_variable *variable)
{
    gk_value last = gk_current(lo, variable).value;
    if (variable->phi) advance(lo, variable->phi, last, lo->clock);
    for (size_t i = 0; i < variable->pasts.count; i++) {
        const gk_past *past = &variable->pasts.at[i];
        need_loop_invariant(lo, last, past->span);
        if (past->clock)
            advance(lo, past->node, last, past->clock);
        else
            gk_at(lo->graph, past->node)->arg[0] = last;
    }
}

/* The history of `variable`, or of x if that is NULL. The caller handles a lag of 0. Under a clock, a PHI
 * holds the value from the block's previous bar, and the PAST reads the history of that PHI. */
static gk_value look_back(gk_lowering *lo, gk_variable *variable, gk_value x, gk_node past, gk_span span)
{
    gk_graph *graph = lo->graph;
    gk_past waiting = {0, lo->clock, span};
    if (lo->clock) {
        gk_node held = {.op = GK_OP_PHI, .arg = {gk_const(graph, NAN), GK_LATER}};
        held.site = gk_add_call_site(lo, lo->scope, variable ? variable->name : "", "[when]");
        past.arg[0] = waiting.node = gk_append(graph, held);
        past.arg[1] = gk_op2(lo, GK_OP_SUB, past.arg[1], gk_const(graph, 1));
        past.arg[2] = lo->clock;
        if (!variable) advance(lo, waiting.node, x, lo->clock);
    } else {
        past.arg[0] = variable ? GK_LATER : x;
    }
    bool just_held = lo->clock && gk_is_const(graph, past.arg[1]) && gk_at(graph, past.arg[1])->number == 0;
    gk_value v = just_held ? waiting.node : gk_emit_node(lo, past);
    if (!lo->clock) waiting.node = v;
    if (variable) GK_PUSH(lo->task, variable->pasts) = waiting;
    return v;
}

/* Lowers x[n]. `now` is the current value of x, or 0 for a name that is not yet assigned. */
static gk_value history(gk_lowering *lo, gk_variable *variable, gk_value now, gk_value n, gk_span span,
                        gk_span index)
{
    gk_sink check = {.name = !now && !gk_is_const(lo->graph, n)
                                 ? "the history index of a name that is not yet assigned"
                                 : "a history index",
                     .span = index,
                     .least = !now,
                     .most = GK_MAX_LENGTH,
                     .call_site = gk_add_call_site(lo, lo->scope, variable ? variable->name : "", "[]")};
    gk_node past = {.op = GK_OP_PAST};
    n = past.arg[1] = gk_checked(lo, n, check, &past.site);
    gk_value v = look_back(lo, variable, now, past, span);
    if (!now || !(variable || lo->clock) || gk_is_const(lo->graph, n)) return v;
    return gk_select(lo, gk_op2(lo, GK_OP_EQ, n, gk_const(lo->graph, 0)), now, v);
}

gk_value gk_history(gk_lowering *lo, const gk_ast *ast)
{
    gk_variable *variable = ast->a->kind == GK_AST_NAME ? gk_find_variable(lo, ast->a->text) : NULL;
    if (variable && variable->kind > GK_VAR) variable = NULL;
    gk_value x = variable ? 0 : gk_expression(lo, ast->a), n = gk_expression(lo, ast->b);
    if (gk_is_const(lo->graph, n) && gk_at(lo->graph, n)->number == 0)
        return x ? x : gk_expression(lo, ast->a);
    need_loop_invariant(lo, x, ast->span);
    if (variable && gk_current(lo, variable).state == GK_SET) x = variable->now.value;
    return history(lo, variable, x, n, ast->span, ast->b->span);
}

gk_value gk_look_around(gk_lowering *lo, gk_value x, gk_value lag, gk_value center, gk_span span)
{
    gk_sink center_check = {.name = "the center", .span = span, .most = GK_MOST_AHEAD};
    gk_sink check = {.name = "a history index", .span = span, .least = -GK_MOST_AHEAD, .most = GK_MAX_LENGTH};
    gk_node past = {.op = GK_OP_PAST, .looks_ahead = true, .arg = {x}};
    need_loop_invariant(lo, x, span);
    gk_value checked = gk_checked(lo, center, center_check, &check.ahead);
    const char *cause = lo->module->strategy ? "a center above 0 reads later bars, which a strategy must not"
                        : lo->clock ? "a center above 0 reads later bars, which a 'when' block cannot"
                                    : NULL;
    if (cause) gk_forbid(lo, gk_op2(lo, GK_OP_EQ, center, gk_const(lo->graph, 0)), 0, span, cause);
    if (cause || (gk_is_const(lo->graph, checked) && gk_at(lo->graph, checked)->number == 0))
        return history(lo, NULL, x, lag, span, span);
    check.ahead++;
    check.call_site = gk_add_call_site(lo, lo->scope, "", "[]");
    past.arg[1] = gk_checked(lo, gk_op2(lo, GK_OP_SUB, lag, checked), check, &past.site);
    return gk_emit_node(lo, past);
}

/* A name that a `when` is the first to assign is a var that starts as NaN. */
static void declare_implicit_var(gk_lowering *lo, const gk_ast *statement, const gk_ast *target, void *user)
{
    (void)user;
    gk_variable *variable = target->kind == GK_AST_NAME ? gk_find_variable(lo, target->text) : NULL;
    bool is_first = variable && variable->kind == GK_PLAIN && gk_current(lo, variable).state == GK_UNSET;
    if (is_first && statement->kind != GK_AST_VAR && variable->span.start == target->span.start)
        gk_start_state(lo, variable, gk_const(lo->graph, NAN));
}

static gk_value run_block(gk_lowering *lo, const gk_ast *block)
{
    gk_value outer = lo->clock, test = lo->guard->test;
    if (!block) return 0;
    gk_node both = {.op = GK_OP_AND, .exact = true, .arg = {test, outer ? outer : test}};
    lo->clock = gk_emit_node(lo, both);
    gk_statements(lo, block->a);
    lo->clock = outer;
    return 0;
}

void gk_when(gk_lowering *lo, const gk_ast *ast)
{
    if (lo->loops > lo->scope->loops_outside)
        gk_refuse(lo, ast->a->span, "a 'when' cannot stand inside a loop");
    gk_need_no_loop(lo, ast->span);
    gk_value test = gk_condition(lo, ast->a);
    GK_PUSH(lo->task, lo->clocks) = (gk_past){.node = test, .span = gk_blame(lo, ast->a->span)};
    gk_each_target(lo, ast->b, declare_implicit_var, NULL);
    gk_if_convert(lo, test, run_block, ast->b, NULL);
}

enum { OF_PARAMETER = 1, OF_ACCOUNT = 2 };

static uint64_t lane_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    const gk_node *node = gk_at(graph, v);
    if (node->op == GK_OP_CELL) return OF_PARAMETER;
    if (node->op == GK_OP_OPTION && node->index != GK_VALIDATING) return OF_ACCOUNT;
    if (gk_is_account_variable(node)) return OF_ACCOUNT;
    if (node->op == GK_OP_SELECT && node->guards_check) return facts[node->arg[1]];
    return facts[node->arg[0]] | facts[node->arg[1]] | facts[node->arg[2]];
}

/* A clock must depend on the data alone, so that all lanes run or skip its block together. */
void gk_check_clocks(gk_lowering *lo)
{
    const uint64_t *needs = lo->clocks.count ? gk_propagate(lo->graph, lane_rule, NULL) : NULL;
    for (size_t i = 0; needs && i < lo->clocks.count; i++)
        if (needs[lo->clocks.at[i].node])
            gk_refuse(
                lo, lo->clocks.at[i].span,
                "the condition of a 'when' must depend on the data alone, and this depends on %s; use 'if'",
                needs[lo->clocks.at[i].node] & OF_ACCOUNT ? "the account" : "a parameter");
}
