/* Lowers lookups (a program's `table`), which it can only read, and bins, which it can only add to. */
#include "compiler/lower/lower.h"

/* Like parameters, lookups and bins are visible in the whole program, including its functions. */
void gk_declare_lookup_or_bins(gk_lowering *lo, const gk_ast *ast)
{
    gk_module *module = lo->module;
    const gk_ast *name = ast->a;
    if (gk_find_variable(lo, name->text)) gk_refuse(lo, name->span, "'%s' is declared twice", name->text);
    if (module->lookups.count + module->bins.count == GK_MAX_OUTPUTS)
        gk_refuse(lo, name->span, "a program has at most %d tables and bins", GK_MAX_OUTPUTS);
    gk_variable *variable = gk_declare(lo, name->text, name->span);
    if (ast->kind == GK_AST_BINS) {
        variable->kind = GK_BINS_NAME;
        variable->number = (uint32_t)module->bins.count;
        GK_PUSH(lo->task, module->bins) = (gk_declared_bins){name->text, name->span, 0};
        return;
    }
    variable->kind = GK_LOOKUP_NAME;
    variable->now = (gk_binding){
        gk_add(lo->graph, (gk_node){.op = GK_OP_LOOKUP, .index = module->lookups.count}), GK_SET};
    GK_PUSH(lo->task, module->lookups) = (gk_declared_lookup){name->text, name->span, {0}};
}

static void list_entries(gk_lowering *lo, gk_values *values, const gk_ast *list)
{
    double *entries = GK_NEW(lo->task, double, list->count);
    values->list = entries;
    GK_EACH (item, list) entries[values->count++] = gk_constant(lo, item, "a table's");
}

/* The variable's value becomes the number of bins. */
static void size_bins(gk_lowering *lo, gk_variable *variable, const gk_ast *ast)
{
    gk_sink check = {.name = "the number of bins", .span = ast->b->span, .least = 1, .most = GK_MAX_BINS};
    gk_sink output = {.kind = GK_SINK_BINS, .name = variable->name, .span = ast->span};
    gk_value count =
        gk_checked(lo, gk_expression(lo, ast->b), check, &lo->module->bins.at[variable->number].size);
    gk_value start = ast->c ? gk_expression(lo, ast->c) : gk_const(lo->graph, 0);
    if (ast->c) gk_need_invariant(lo, start, ast->c->span, "the starting value of bins");
    gk_add_sink(lo, output, count, NULL);
    gk_add_sink(lo, output, start, NULL);
    variable->now = (gk_binding){count, GK_SET};
}

void gk_define_lookup_or_bins(gk_lowering *lo, const gk_ast *ast)
{
    gk_variable *variable = gk_find_variable(lo, ast->a->text);
    if (ast->kind == GK_AST_BINS)
        size_bins(lo, variable, ast);
    else if (ast->b)
        list_entries(lo, &lo->module->lookups.at[gk_at(lo->graph, variable->now.value)->index].values,
                     ast->b);
}

gk_value gk_lookup_named(gk_lowering *lo, const gk_ast *ast)
{
    if (ast->kind != GK_AST_NAME || (!lo->module->lookups.count && !lo->trial)) return 0;
    const gk_variable *variable = gk_find_variable(lo, ast->text);
    if (!variable) return 0;
    int op = gk_at(lo->graph, variable->now.value)->op;
    /* An argument of a function that is never called could be a lookup. */
    bool may_be_one = lo->trial && op == GK_OP_CELL && variable->kind == GK_PLAIN;
    return op == GK_OP_LOOKUP || may_be_one ? variable->now.value : 0;
}

gk_value gk_read_entry(gk_lowering *lo, gk_value lookup, const gk_ast *index)
{
    gk_node entry = {.op = GK_OP_ENTRY, .index = gk_at(lo->graph, lookup)->index, .arg = {0, lookup}};
    entry.arg[0] = gk_expression(lo, index);
    return gk_emit_node(lo, entry);
}

/* The weight, or 0 before --from and where the guard fails. The conditions that depend on loops get a SELECT
 * of their own, outermost, because passes/histogram.c looks for that form. */
static gk_value guarded(gk_lowering *lo, gk_value weight)
{
    gk_graph *graph = lo->graph;
    gk_value zero = gk_const(graph, 0),
             first = gk_add(graph, (gk_node){.op = GK_OP_OPTION, .index = GK_OPTION_FIRST_BAR});
    gk_value started = gk_op2(lo, GK_OP_OR, gk_op2(lo, GK_OP_EQ, first, zero),
                              gk_op2(lo, GK_OP_LE, first, gk_add(graph, (gk_node){.op = GK_OP_BAR})));
    weight = gk_select(lo, gk_op2(lo, GK_OP_AND, started, gk_guard_of(lo, 0, 0)), weight, zero);
    return gk_select(lo, gk_guard_of(lo, 1, GK_MAX_LOOPS), weight, zero);
}

bool gk_add_to_bins(gk_lowering *lo, const gk_ast *target, const char *update, gk_value weight)
{
    const gk_ast *name = target->kind == GK_AST_INDEX ? target->a : target;
    const gk_variable *bins =
        lo->module->bins.count && name->kind == GK_AST_NAME ? gk_find_variable(lo, name->text) : NULL;
    if (!bins || bins->kind != GK_BINS_NAME) return false;
    if (name == target || !update || !strchr("+-", *update))
        gk_refuse(lo, target->span, "bins take only '+=' and '-=', as in '%s[i] += 1'", name->text);
    if (bins->now.state != GK_SET && !lo->trial)
        gk_refuse(lo, name->span, "the bins '%s' are declared further on; move that before their first use",
                  name->text);
    gk_node addition = {.op = GK_OP_BIN_ADD, .index = bins->number, .arg = {0, 0, bins->now.value}};
    addition.arg[0] = gk_expression(lo, target->b);
    lo->exact = true;
    addition.arg[1] = guarded(lo, *update == '-' ? gk_op2(lo, GK_OP_NEG, weight, 0) : weight);
    gk_emit_node(lo, addition);
    lo->exact = false;
    return true;
}
