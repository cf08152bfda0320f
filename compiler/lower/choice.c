/* Lowers `choose` and `between`. With the program's functions written out, each call is a parameter of its
 * own, so a space of programs is one program. */
#include "compiler/lower/lower.h"

enum { MOST_ARGUMENTS = 1000 };

/* A `choose` whose arguments are being lowered. */
typedef struct gk_choosing {
    uint32_t param, number; /* of the argument at hand */
    const gk_ast *argument;
    gk_value *values, invariant_guard;
} gk_choosing;

static gk_value cell_of(gk_lowering *lo, size_t param)
{
    return gk_add(lo->graph, (gk_node){.op = GK_OP_CELL, .index = param});
}

static uint32_t add_choice(gk_lowering *lo, const gk_ast *call, const gk_scope *scope)
{
    if (lo->loops)
        gk_refuse(lo, call->span,
                  "'%s' cannot stand inside a loop, since a lane makes each choice once; assign it to a name "
                  "before the loop",
                  call->a->text);
    if (lo->module->params.count >= GK_MAX_PARAMS && !lo->trial)
        gk_refuse(lo, call->span,
                  "a program has at most %d parameters and choices, with its calls written out",
                  GK_MAX_PARAMS);
    GK_PUSH(lo->task, lo->module->params) = (gk_param){.call = call,
                                                       .call_site = scope->call_site,
                                                       .parent = lo->choosing ? lo->choosing->param + 1 : 0,
                                                       .place = lo->choosing ? lo->choosing->number : 0};
    return (uint32_t)lo->module->params.count - 1;
}

gk_value gk_between(gk_lowering *lo, const gk_value *bounds)
{
    const uint32_t param = add_choice(lo, lo->entry, lo->scope->caller);
    for (int i = 0; i < 3; i++) {
        if (gk_is_const(lo->graph, bounds[i])) continue;
        if (lo->trial)
            return cell_of(lo, param); /* it may be an argument of a function that is never called */
        gk_fail_at(lo->task, &lo->module->source, lo->entry_arguments[i]->span,
                   "the bounds and the step of 'between' must be constants");
    }
    const char *fault =
        gk_make_range(gk_at(lo->graph, bounds[0])->number, gk_at(lo->graph, bounds[1])->number,
                      gk_at(lo->graph, bounds[2])->number, &lo->module->params.at[param].values);
    if (fault) gk_refuse(lo, lo->entry->span, "%s", fault);
    return cell_of(lo, param);
}

/* Only the argument that is picked may place an order. But the lengths in all of them are checked in every
 * lane, as those of a function's arguments are. So a window does not come to depend on the choice, and the
 * arguments can share it. */
static gk_value lower_argument(gk_lowering *lo, const gk_ast *argument)
{
    gk_choosing *own = lo->choosing;
    lo->invariant_guard = own->invariant_guard;
    const gk_value v = gk_expression(lo, argument);
    return own->values[own->number] = v;
}

/* Lowers the arguments from this one on. gk_if_convert calls it for both sides. */
static gk_value pick(gk_lowering *lo, const gk_ast *argument)
{
    gk_choosing *own = lo->choosing;
    if (argument == own->argument) return lower_argument(lo, argument);
    own->number += own->argument != NULL;
    own->argument = argument;
    if (!argument->next) return lower_argument(lo, argument);
    const gk_value test = gk_op2(lo, GK_OP_EQ, cell_of(lo, own->param), gk_const(lo->graph, own->number));
    return gk_if_convert(lo, test, pick, argument, argument->next);
}

static bool calls_own_function(const gk_lowering *lo, const gk_ast *ast)
{
    for (; ast; ast = ast->next) {
        if (ast->kind == GK_AST_CALL && gk_map_get(&lo->functions, ast->a->text, strlen(ast->a->text)))
            return true;
        if (calls_own_function(lo, ast->a) || calls_own_function(lo, ast->b) ||
            calls_own_function(lo, ast->c))
            return true;
    }
    return false;
}

/* Among constants, the parameter's value is the constant itself. Otherwise it is an argument's number. */
gk_value gk_choose(gk_lowering *lo, const gk_ast *call)
{
    const uint32_t count = call->b->count;
    if (!count || count > MOST_ARGUMENTS)
        gk_refuse(lo, call->span, "'choose' takes 1 to %d values to choose among", MOST_ARGUMENTS);
    GK_EACH (argument, call->b)
        if (argument->kind == GK_AST_NAMED)
            gk_refuse(lo, argument->span, "the arguments of 'choose' have no names");
    gk_choosing own = {.param = add_choice(lo, call, lo->scope),
                       .values = GK_NEW(lo->task, gk_value, count + 1),
                       .invariant_guard = lo->invariant_guard};
    gk_choosing *outer = lo->choosing;
    lo->choosing = &own;
    own.values[count] = pick(lo, call->b->a);
    lo->choosing = outer;

    bool constants = !calls_own_function(lo, call->b->a); /* which might place an order */
    double *list = GK_NEW(lo->task, double, count);
    for (uint32_t i = 0; i < count; i++) {
        constants &= gk_is_const(lo->graph, own.values[i]);
        list[i] = gk_at(lo->graph, own.values[i])->number;
    }
    gk_param *param = &lo->module->params.at[own.param];
    param->values = (gk_values){.count = count, .list = constants ? list : NULL, .step = 1, .scale = 1};
    if (constants) return cell_of(lo, own.param);
    param->arguments = own.values;
    lo->invariant_guard = gk_const(lo->graph, 1);
    gk_checked(lo, cell_of(lo, own.param),
               (gk_sink){.name = "the number of the argument chosen", .span = call->span, .most = count - 1},
               NULL);
    lo->invariant_guard = own.invariant_guard;
    return own.values[count];
}

/* ---- Names ---- */

/* Names each choice that is all of an assignment, or of a named argument, after that. */
static void name_after_targets(gk_module *module, const gk_ast *ast)
{
    for (; ast; ast = ast->next) {
        const bool assigns = ast->kind == GK_AST_ASSIGN && !ast->text && ast->a->a->kind == GK_AST_NAME;
        const gk_ast *value = assigns ? ast->b : ast->kind == GK_AST_NAMED ? ast->a : NULL;
        for (size_t i = 0; value && value->kind == GK_AST_CALL && i < module->params.count; i++)
            if (module->params.at[i].call == value)
                module->params.at[i].name = assigns ? ast->a->a->text : ast->text;
        name_after_targets(module, ast->a);
        name_after_targets(module, ast->b);
        name_after_targets(module, ast->c);
    }
}

static uint32_t *uses_of(gk_lowering *lo, gk_map *uses, const char *name)
{
    return gk_map_slot(lo->task, uses, name, strlen(name));
}

void gk_name_choices(gk_lowering *lo)
{
    static const char *const taken[] = {"choice", "symbol",  "program", "place",
                                        "score",  "p_value", "time",    "bar"};
    gk_module *module = lo->module;
    gk_param *params = module->params.at;
    if (!module->params.count || !params[module->params.count - 1].call) return;
    name_after_targets(module, module->ast);
    gk_map uses = {0}, numbers = {0};
    for (size_t i = 0; i < GK_COUNT(taken); i++) ++*uses_of(lo, &uses, taken[i]);
    for (size_t i = 0; i < module->sinks.count; i++) ++*uses_of(lo, &uses, module->sinks.at[i].name);
    for (size_t i = 0; i < module->params.count; i++) {
        if (!params[i].name) params[i].name = "choice";
        ++*uses_of(lo, &uses, params[i].name);
    }
    for (size_t i = 0; i < module->params.count; i++) {
        const char *stem = params[i].name;
        if (!params[i].call || *uses_of(lo, &uses, stem) == 1) continue;
        do params[i].name = gk_format(lo->task, "%s_%u", stem, ++*uses_of(lo, &numbers, stem));
        while (*uses_of(lo, &uses, params[i].name));
    }
}
