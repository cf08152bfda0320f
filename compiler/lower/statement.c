/* Lowers statements. */
#include "compiler/lower/lower.h"

static void need_top_level(gk_lowering *lo, const gk_ast *ast, const char *word)
{
    if (lo->scope == lo->account || (lo->scope == lo->top && !lo->choices && !lo->loops)) return;
    gk_refuse(lo, ast->span, "'%s' stands at the top level, not inside a block or a function", word);
}

static gk_variable *target_variable(gk_lowering *lo, const gk_ast *target)
{
    const gk_ast *name = target->kind == GK_AST_INDEX ? target->a : target;
    if (gk_lookup_named(lo, name) && !lo->trial)
        gk_refuse(lo, target->span, "'%s' is a table, and cannot be assigned", name->text);
    if (target->kind != GK_AST_NAME)
        gk_refuse(lo, target->span,
                  target->kind == GK_AST_INDEX ? "history cannot be assigned; only a name or buf[i] can"
                                               : "only a name or buf[i] can be assigned");
    if (strchr(target->text, '.'))
        gk_refuse(lo, target->span, "'%s' is a column of a second symbol, and cannot be assigned",
                  target->text);
    gk_variable *variable = gk_find_variable(lo, target->text);
    if (variable->kind == GK_PARAM || variable->kind == GK_COUNTER)
        gk_refuse(lo, target->span, "'%s' is %s, and cannot be assigned", target->text,
                  variable->kind == GK_PARAM ? "a parameter" : "a loop's counter");
    return variable;
}

static void assignment(gk_lowering *lo, const gk_ast *ast)
{
    gk_returned values = {1, {0}};
    if (ast->b->kind == GK_AST_CALL)
        values = gk_call(lo, ast->b);
    else
        values.at[0] = gk_expression(lo, ast->b);
    if (!values.count) gk_refuse(lo, ast->b->span, "'%s' gives no value", ast->b->a->text);
    if (values.count != ast->a->count)
        gk_refuse(lo, ast->span, "%u name%s on the left, but the right gives %u value%s", ast->a->count,
                  ast->a->count == 1 ? " is" : "s are", values.count, values.count == 1 ? "" : "s");
    const gk_value *value = values.at;
    GK_EACH (target, ast->a) {
        if (gk_is_buffer_index(lo, target)) {
            gk_write_buffer(lo, target, ast->text, *value++);
            continue;
        }
        if (gk_add_to_bins(lo, target, ast->text, *value)) continue; /* `+=` has only one target */
        gk_variable *variable = target_variable(lo, target);
        if (lo->scope == lo->top) lo->last_assigned = variable;
        gk_assign(lo, variable,
                  ast->text ? gk_operator(lo, ast->text, gk_read(lo, variable, target->span), *value)
                            : *value);
        value++;
    }
}

static void declare_var(gk_lowering *lo, const gk_ast *ast)
{
    gk_need_no_loop(lo, ast->span);
    gk_value initial = gk_expression(lo, ast->b);
    gk_need_invariant(lo, initial, ast->b->span, "the starting value of a var");
    gk_variable *variable = target_variable(lo, ast->a);
    if (variable->phi || variable->now.state != GK_UNSET || variable->span.start != ast->a->span.start)
        gk_refuse(lo, ast->a->span, "'%s' is already in use; declare it once, before its first use",
                  variable->name);
    if (lo->scope == lo->top) lo->last_declared = variable;
    gk_start_state(lo, variable, initial);
}

static double constant(gk_lowering *lo, const gk_ast *ast)
{
    return gk_constant(lo, ast, "a parameter's");
}

static void parameter(gk_lowering *lo, const gk_ast *ast)
{
    const gk_ast *given = ast->b;
    gk_values values = {0};
    if (given->kind == GK_AST_RANGE) {
        double first = constant(lo, given->a), last = constant(lo, given->b);
        const char *fault = gk_make_range(first, last, given->c ? constant(lo, given->c) : 1, &values);
        if (fault) gk_refuse(lo, given->span, "%s", fault);
    } else {
        double *list = GK_NEW(lo->task, double, given->count + 1);
        for (const gk_ast *item = given->kind == GK_AST_LIST ? given->a : given; item; item = item->next)
            list[values.count++] = constant(lo, item);
        values.list = list;
    }
    lo->module->params.at[gk_at(lo->graph, gk_find_variable(lo, ast->a->text)->now.value)->index].values =
        values;
}

/* Lowers `out` and `result`. The sink takes the name's value at the end of the bar. */
static void output(gk_lowering *lo, const gk_ast *ast)
{
    bool series = ast->kind == GK_AST_OUT, own = lo->scope == lo->top;
    if (ast->b) assignment(lo, ast);
    GK_EACH (name, ast->a) {
        if (name->kind != GK_AST_NAME)
            gk_refuse(lo, name->span, "this needs a name, as in '%s x = ...'", series ? "out" : "result");
        gk_sink sink = {.kind = series ? GK_SINK_OUT : GK_SINK_RESULT,
                        .name = name->text,
                        .span = gk_blame(lo, name->span)};
        if (!own)
            sink.kind = series ? GK_SINK_EQUITY : name->text[0] == '_' ? GK_SINK_INTERNAL : GK_SINK_METRIC;
        gk_variable *variable = own ? gk_find_variable(lo, name->text) : NULL;
        gk_add_sink(lo, sink, variable ? 0 : gk_expression(lo, name), variable);
    }
}

static void return_statement(gk_lowering *lo, const gk_ast *ast)
{
    gk_scope *scope = lo->scope;
    if (scope == lo->top) gk_refuse(lo, ast->span, "'return' stands only in a function");
    if (lo->loops > scope->loops_outside) gk_refuse(lo, ast->span, "'return' cannot stand inside a loop");
    if (ast->next) gk_refuse(lo, ast->next->span, "this follows a 'return', and would never run");
    if (ast->a->count > GK_MAX_VALUES)
        gk_refuse(lo, ast->span, "a function returns at most %d values", GK_MAX_VALUES);
    gk_returned values = {0};
    if (ast->a->count == 1 && ast->a->a->kind == GK_AST_CALL)
        values = gk_call(lo, ast->a->a);
    else
        GK_EACH (item, ast->a) values.at[values.count++] = gk_expression(lo, item);
    if (!values.count) gk_refuse(lo, ast->a->span, "'%s' gives no value", ast->a->a->a->text);
    if (scope->returns_seen++ && values.count != scope->value_count)
        gk_refuse(lo, ast->span, "this returns %u values, and an earlier 'return' %u", values.count,
                  scope->value_count);
    scope->value_count = values.count;
    if (!scope->done) scope->done = gk_hidden_variable(lo, 0);
    gk_assign(lo, scope->done, gk_const(lo->graph, 1));
    for (uint32_t i = 0; i < values.count; i++) {
        if (!scope->returned[i]) scope->returned[i] = gk_hidden_variable(lo, NAN);
        gk_assign(lo, scope->returned[i], values.at[i]);
    }
}

static void statement(gk_lowering *lo, const gk_ast *ast)
{
    switch (ast->kind) {
    case GK_AST_ASSIGN: assignment(lo, ast); break;
    case GK_AST_VAR: declare_var(lo, ast); break;
    case GK_AST_IF:
        gk_if_convert(lo, gk_condition(lo, ast->a), gk_statements, ast->b->a, ast->c ? ast->c->a : NULL);
        break;
    case GK_AST_FOR: gk_loop(lo, ast); break;
    case GK_AST_WHEN: gk_when(lo, ast); break;
    case GK_AST_TABLE:
    case GK_AST_BINS:
        need_top_level(lo, ast, ast->kind == GK_AST_TABLE ? "table" : "bins");
        gk_define_lookup_or_bins(lo, ast);
        break;
    case GK_AST_RETURN: return_statement(lo, ast); break;
    case GK_AST_FN: need_top_level(lo, ast, "fn"); break;
    case GK_AST_PRECISION: need_top_level(lo, ast, "precision"); break;
    case GK_AST_PARAM:
        need_top_level(lo, ast, "param");
        parameter(lo, ast);
        break;
    case GK_AST_OUT:
    case GK_AST_RESULT:
        need_top_level(lo, ast, ast->kind == GK_AST_OUT ? "out" : "result");
        output(lo, ast);
        break;
    case GK_AST_REQUIRE: {
        need_top_level(lo, ast, "require");
        gk_value test = gk_condition(lo, ast->a);
        gk_need_invariant(lo, test, ast->a->span, "a requirement");
        gk_add_sink(lo, (gk_sink){.kind = GK_SINK_REQUIRE, .name = "require", .span = ast->span}, test, NULL);
        break;
    }
    case GK_AST_CALL: {
        bool in_prelude;
        if (!gk_call(lo, ast).count || (gk_find_function(lo, ast->a->text, &in_prelude) && !in_prelude))
            break;
    }
    /* fall through */
    default: gk_refuse(lo, ast->span, "this value is not used; assign it, as in 'out x = ...'");
    }
}

gk_value gk_statements(gk_lowering *lo, const gk_ast *first)
{
    for (const gk_ast *ast = first; ast; ast = ast->next) {
        uint32_t returns = lo->scope->returns_seen;
        gk_descend(lo, ast->span);
        statement(lo, ast);
        bool may_have_left = ast->next && lo->scope->returns_seen != returns;
        if (may_have_left) gk_if_convert(lo, lo->scope->done->now.value, gk_statements, NULL, ast->next);
        lo->nesting--;
        if (may_have_left) break;
    }
    return 0;
}
