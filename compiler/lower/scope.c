/* Tracks the value of each name at the statement being lowered. Assignments inside a branch go to an undo
 * log, so that both sides start from the same bindings and can then be merged. */
#include "compiler/lower/lower.h"

gk_span gk_blame(const gk_lowering *lo, gk_span span)
{
    return lo->scope->in_prelude && lo->entry ? lo->entry->span : span;
}

int gk_buffer_number(const char *name)
{
    if (strncmp(name, "buf", 3) != 0 || !name[3] || (name[3] == '0' && name[4])) return -1;
    int number = 0;
    for (const char *digit = name + 3; *digit; digit++) {
        if (*digit < '0' || *digit > '9') return -1;
        number = GK_MIN(10 * number + (*digit - '0'), GK_MAX_BUFFERS);
    }
    return number;
}

gk_variable *gk_hidden_variable(gk_lowering *lo, double initial)
{
    gk_variable *variable = GK_NEW(lo->task, gk_variable, 1);
    *variable = (gk_variable){.buffer = -1, .scope = lo->scope, .now.value = gk_const(lo->graph, initial)};
    return variable;
}

gk_variable *gk_declare(gk_lowering *lo, const char *name, gk_span span)
{
    gk_scope *scope = lo->scope;
    gk_variable *variable = gk_hidden_variable(lo, NAN);
    variable->name = name;
    variable->span = span;
    GK_PUSH(lo->task, scope->variables) = variable;
    *gk_map_slot(lo->task, &scope->names, name, strlen(name)) = (uint32_t)scope->variables.count;
    return variable;
}

gk_variable *gk_find_variable_in(const gk_scope *scope, const char *name)
{
    uint32_t index = scope ? gk_map_get(&scope->names, name, strlen(name)) : 0;
    return index ? scope->variables.at[index - 1] : NULL;
}

gk_variable *gk_find_variable(gk_lowering *lo, const char *name)
{
    gk_variable *variable = gk_find_variable_in(lo->scope, name);
    if (variable) return variable;
    if (lo->scope->in_prelude) return lo->scope->on_account ? gk_find_variable_in(lo->account, name) : NULL;
    variable = gk_find_variable_in(lo->top, name);
    return variable && (variable->kind == GK_PARAM || variable->kind >= GK_LOOKUP_NAME) ? variable : NULL;
}

void gk_each_target(gk_lowering *lo, const gk_ast *statements, gk_visit_fn *visit, void *user)
{
    GK_EACH (ast, statements) {
        gk_ast_kind kind = ast->kind;
        if (kind == GK_AST_VAR) visit(lo, ast, ast->a, user);
        if ((kind == GK_AST_ASSIGN || kind == GK_AST_OUT || kind == GK_AST_RESULT) && ast->b)
            GK_EACH (target, ast->a) visit(lo, ast, target, user);
        if (kind == GK_AST_IF || kind == GK_AST_WHEN) gk_each_target(lo, ast->b, visit, user);
        if ((kind == GK_AST_IF || kind == GK_AST_FOR) && ast->c) gk_each_target(lo, ast->c, visit, user);
    }
}

static void declare_target(gk_lowering *lo, const gk_ast *statement, const gk_ast *target, void *user)
{
    (void)statement, (void)user;
    if (target->kind != GK_AST_NAME || gk_find_variable_in(lo->scope, target->text)) return;
    if (lo->scope->on_account && gk_find_variable_in(lo->account, target->text)) return;
    gk_variable *variable = gk_declare(lo, target->text, target->span);
    if (lo->scope == lo->top) variable->buffer = gk_buffer_number(target->text);
}

/* A name that is assigned anywhere in a scope is local to all of it, so such names are declared first. */
void gk_open_scope(gk_lowering *lo, gk_scope *scope, const gk_ast *body)
{
    lo->scope = scope;
    scope->loops_outside = lo->loops;
    gk_each_target(lo, body, declare_target, NULL);
}

/* A name that is read outside its scope is taken for a column. This adds a hint in case the data lacks it. */
static void explain_column(gk_lowering *lo, const gk_variable *variable)
{
    uint32_t input = gk_map_get(&lo->inputs, variable->name, strlen(variable->name));
    if (!input || lo->scope->in_prelude) return;
    const char **advice = &lo->module->inputs.at[input - 1].advice;
    if (variable->kind == GK_COUNTER)
        *advice = "; a counter ends with its loop";
    else if (lo->scope == lo->top)
        *advice = "; a function sees the program's own values only as arguments";
}

/* The scope's variables now have their final values for the bar, which their state and history can take. */
void gk_close_scope(gk_lowering *lo)
{
    gk_scope *scope = lo->scope;
    for (size_t i = 0; i < scope->variables.count; i++) {
        explain_column(lo, scope->variables.at[i]);
        gk_end_bar(lo, scope->variables.at[i]);
    }
    scope->closed = true;
    lo->scope = scope->caller;
}

/* Rounds a value that goes into a var or a buffer to the program's precision. */
static gk_value stored(gk_lowering *lo, const gk_variable *variable, gk_value value)
{
    if (variable->scope->on_account) return value;
    return gk_add(lo->graph, (gk_node){.op = GK_OP_COPY, .type = GK_TYPE_F32, .arg = {value}});
}

uint32_t gk_add_call_site(gk_lowering *lo, const gk_scope *scope, const char *name, const char *suffix)
{
    GK_PUSH(lo->task, lo->module->call_sites) = (gk_call_site){scope->call_site, name, suffix, NULL};
    return (uint32_t)lo->module->call_sites.count;
}

void gk_start_state(gk_lowering *lo, gk_variable *variable, gk_value initial)
{
    bool exact = variable->scope->on_account;
    variable->kind = GK_VAR;
    variable->phi = gk_append(lo->graph, (gk_node){.op = GK_OP_PHI,
                                                   .type = exact ? GK_TYPE_F64 : GK_TYPE_F32,
                                                   .exact = exact,
                                                   .arg = {stored(lo, variable, initial), GK_LATER}});
    gk_at(lo->graph, variable->phi)->site = gk_add_call_site(lo, variable->scope, variable->name, "");
    variable->now = (gk_binding){variable->phi, GK_SET};
}

gk_binding gk_current(gk_lowering *lo, gk_variable *variable)
{
    if (variable->buffer >= 0 && !variable->phi) gk_start_state(lo, variable, gk_const(lo->graph, 0));
    return variable->now;
}

gk_value gk_read(gk_lowering *lo, gk_variable *variable, gk_span span)
{
    gk_binding now = gk_current(lo, variable);
    const char *name = variable->name;
    if (variable->kind == GK_BINS_NAME)
        gk_refuse(lo, span, "bins cannot be read, only added to, as in '%s[i] += 1'", name);
    if (gk_at(lo->graph, now.value)->op == GK_OP_LOOKUP) {
        name = lo->module->lookups.at[gk_at(lo->graph, now.value)->index].name;
        gk_refuse(lo, span, "'%s' is a table, and a number is needed here, such as %s[0]", name, name);
    }
    if (now.state == GK_SET) return now.value;
    static const char *const prices[] = {"open", "high", "low", "close", "volume"};
    for (size_t i = 0; now.state == GK_UNSET && i < GK_COUNT(prices); i++)
        if (!strcmp(name, prices[i]))
            gk_refuse(lo, span, "assigning '%s' hides the column of that name; assign to another name", name);
    static const char *const of_account[] = {GK_ACCOUNT_VALUES};
    for (size_t i = 0; lo->account && now.state == GK_UNSET && i < GK_COUNT(of_account); i++)
        if (!strcmp(name, of_account[i]))
            gk_refuse(lo, span, "assigning '%s' hides the account's own, and changes nothing in it; %s", name,
                      strcmp(name, "equity") ? "only orders change the position"
                                             : "pay(amount) takes money from it");
    gk_refuse(lo, span, "'%s' %s here; to keep its value from bar to bar, first declare it with 'var %s = 0'",
              name, now.state == GK_UNSET ? "has no value yet" : "may not have been assigned", name);
}

void gk_rebind(gk_lowering *lo, gk_variable *variable, gk_binding binding)
{
    gk_change old = {variable, gk_current(lo, variable)};
    if (lo->choices) GK_PUSH(lo->task, lo->undo) = old;
    variable->now = binding;
}

void gk_assign(gk_lowering *lo, gk_variable *variable, gk_value value)
{
    gk_current(lo, variable);
    gk_rebind(lo, variable, (gk_binding){variable->phi ? stored(lo, variable, value) : value, GK_SET});
}

typedef struct {
    gk_variable *variable;
    gk_binding side[2];
} gk_merge;

typedef GK_LIST(gk_merge) gk_merges;

gk_value gk_guard_of(gk_lowering *lo, int least, int most)
{
    gk_value all = 0;
    for (const gk_guard_test *each = lo->guard; each; each = each->outer) {
        int depth = gk_at(lo->graph, each->test)->depth;
        if (depth < least || depth > most) continue;
        gk_value test = each->holds ? each->test : gk_op2(lo, GK_OP_NOT, each->test, 0);
        all = all ? gk_op2(lo, GK_OP_AND, all, test) : test;
    }
    return all ? all : gk_const(lo->graph, 1);
}

/* Lowers one side, records in `merges` the bindings that it changed, and then undoes those changes. */
static gk_value lower_side(gk_lowering *lo, gk_value test, gk_arm_fn *arm, const gk_ast *ast, int side,
                           gk_merges *merges)
{
    const gk_guard_test guard = {test, !side, lo->guard};
    gk_value invariant_guard = lo->invariant_guard;
    size_t mark = lo->undo.count;
    lo->guard = &guard;
    if (!gk_at(lo->graph, test)->varies)
        lo->invariant_guard =
            gk_op2(lo, GK_OP_AND, invariant_guard, side ? gk_op2(lo, GK_OP_NOT, test, 0) : test);
    lo->choices++;
    gk_value value = arm(lo, ast);
    lo->choices--;
    lo->guard = guard.outer;
    lo->invariant_guard = invariant_guard;

    uint32_t merged = ++lo->stamp, seen = ++lo->stamp;
    for (size_t i = 0; i < merges->count; i++) {
        merges->at[i].variable->stamp = merged;
        merges->at[i].variable->merge_index = i;
    }
    /* A variable's first entry in the log has its binding from before the branch. */
    for (size_t i = mark; i < lo->undo.count; i++) {
        gk_change change = lo->undo.at[i];
        gk_variable *variable = change.variable;
        if (variable->scope->closed || variable->stamp == seen) continue;
        if (variable->stamp != merged) {
            variable->merge_index = merges->count;
            GK_PUSH(lo->task, *merges) = (gk_merge){variable, {change.binding, change.binding}};
        }
        merges->at[variable->merge_index].side[side] = variable->now;
        variable->stamp = seen;
        variable->now = change.binding;
    }
    lo->undo.count = mark;
    return value;
}

/* Where the dead side is a name, it can still be why the choice is f32: nz(0.1, close) has to round as it
 * would with a parameter for 0.1. So it becomes the second operand of a COPY, which gk_bind reads only for
 * its type. A SELECT would make streams save the dead value's state. The account needs none of this, being
 * f64. */
static gk_value lower_live_side(gk_lowering *lo, gk_arm_fn *arm, const gk_ast *live, const gk_ast *dead)
{
    const gk_value value = arm(lo, live);
    if (lo->scope->on_account || !dead || dead->kind != GK_AST_NAME) return value;
    const gk_value unused = arm(lo, dead);
    if (!gk_at(lo->graph, unused)->varies) return value; /* only what varies can be f32 */
    const gk_value typed =
        gk_append(lo->graph, (gk_node){.op = GK_OP_COPY, .exact = lo->exact, .arg = {value, unused}});
    gk_at(lo->graph, typed)->varies = gk_at(lo->graph, value)->varies;
    return typed;
}

gk_value gk_if_convert(gk_lowering *lo, gk_value test, gk_arm_fn *arm, const gk_ast *yes, const gk_ast *no)
{
    /* A dead branch of the program is still lowered, for its errors. One of the prelude need not be. */
    if (lo->scope->in_prelude && gk_is_const(lo->graph, test)) {
        const bool holds = gk_at(lo->graph, test)->number != 0;
        return lower_live_side(lo, arm, holds ? yes : no, holds ? no : yes);
    }
    gk_merges merges = {0};
    gk_value a = lower_side(lo, test, arm, yes, 0, &merges), b = lower_side(lo, test, arm, no, 1, &merges);
    if (merges.count) gk_spend(lo, merges.count, (yes ? yes : no)->span);
    for (size_t i = 0; i < merges.count; i++) {
        const gk_merge *merge = &merges.at[i];
        gk_node select = {.op = GK_OP_SELECT,
                          .exact = merge->variable->scope->on_account,
                          .arg = {test, merge->side[0].value, merge->side[1].value}};
        bool agree = merge->side[0].state == merge->side[1].state;
        gk_rebind(lo, merge->variable,
                  (gk_binding){gk_emit_node(lo, select), agree ? merge->side[0].state : GK_MAYBE_SET});
    }
    return a ? gk_select(lo, test, a, b) : 0;
}
