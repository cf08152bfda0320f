/* Lowers tables, which a program can only read, and bins, which it can only add to. */
#include "lower.h"

/* Like a parameter, either holds for the whole program, and its functions see it. */
void gk_declare_array(gk_lowering *lo, const gk_ast *ast)
{
    gk_unit *unit = lo->unit;
    const gk_ast *name = ast->a;
    if (gk_lookup(lo, name->text)) gk_refuse(lo, name->span, "'%s' is declared twice", name->text);
    if (unit->tables.count + unit->bins.count == GK_MAX_OUTPUTS)
        gk_refuse(lo, name->span, "a program has at most %d tables and bins", GK_MAX_OUTPUTS);
    gk_variable *variable = gk_declare(lo, name->text, name->span);
    if (ast->kind == GK_AST_BINS) {
        variable->kind = GK_BINS_NAME;
        variable->number = (uint32_t)unit->bins.count;
        GK_PUSH(lo->task, unit->bins) = (gk_declared_bins){name->text, name->span, 0};
        return;
    }
    variable->kind = GK_TABLE_NAME;
    variable->now =
        (gk_binding){gk_add(lo->graph, (gk_node){.op = GK_OP_TABLE, .index = unit->tables.count}), GK_SET};
    GK_PUSH(lo->task, unit->tables) = (gk_declared_table){name->text, name->span, {0}};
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
    gk_root check = {.name = "the number of bins", .span = ast->b->span, .least = 1, .most = GK_MAX_BINS};
    gk_root output = {.kind = GK_ROOT_BINS, .name = variable->name, .span = ast->span};
    gk_value count =
        gk_checked(lo, gk_expression(lo, ast->b), check, &lo->unit->bins.at[variable->number].size);
    gk_value start = ast->c ? gk_expression(lo, ast->c) : gk_const(lo->graph, 0);
    if (ast->c) gk_need_fixed(lo, start, ast->c->span, "the starting value of bins");
    gk_add_root(lo, output, count, NULL);
    gk_add_root(lo, output, start, NULL);
    variable->now = (gk_binding){count, GK_SET};
}

void gk_fill_array(gk_lowering *lo, const gk_ast *ast)
{
    gk_variable *variable = gk_lookup(lo, ast->a->text);
    if (ast->kind == GK_AST_BINS)
        size_bins(lo, variable, ast);
    else if (ast->b)
        list_entries(lo, &lo->unit->tables.at[gk_at(lo->graph, variable->now.value)->index].values, ast->b);
}

gk_value gk_table_named(gk_lowering *lo, const gk_ast *ast)
{
    if (ast->kind != GK_AST_NAME || (!lo->unit->tables.count && !lo->trial)) return 0;
    const gk_variable *variable = gk_lookup(lo, ast->text);
    if (!variable) return 0;
    int op = gk_at(lo->graph, variable->now.value)->op;
    bool may_be_one =
        lo->trial && op == GK_OP_CELL && variable->kind == GK_PLAIN; /* an argument never given */
    return op == GK_OP_TABLE || may_be_one ? variable->now.value : 0;
}

gk_value gk_read_entry(gk_lowering *lo, gk_value table, const gk_ast *index)
{
    gk_node entry = {.op = GK_OP_ENTRY, .index = gk_at(lo->graph, table)->index, .arg = {0, table}};
    entry.arg[0] = gk_expression(lo, index);
    return gk_emit_node(lo, entry);
}

/* The test of the innermost loop comes last and alone, where gather.c looks for it. */
static gk_value guarded(gk_lowering *lo, gk_value weight)
{
    gk_graph *graph = lo->graph;
    gk_value zero = gk_const(graph, 0),
             first = gk_add(graph, (gk_node){.op = GK_OP_SETTING, .index = GK_SET_FIRST_BAR});
    gk_value started = gk_op2(lo, GK_OP_OR, gk_op2(lo, GK_OP_EQ, first, zero),
                              gk_op2(lo, GK_OP_LE, first, gk_add(graph, (gk_node){.op = GK_OP_BAR})));
    weight = gk_select(lo, gk_op2(lo, GK_OP_AND, started, gk_guard_of(lo, 0, 0)), weight, zero);
    return gk_select(lo, gk_guard_of(lo, 1, GK_MAX_LOOPS), weight, zero);
}

bool gk_add_to_bins(gk_lowering *lo, const gk_ast *target, const char *update, gk_value weight)
{
    const gk_ast *name = target->kind == GK_AST_INDEX ? target->a : target;
    const gk_variable *bins =
        lo->unit->bins.count && name->kind == GK_AST_NAME ? gk_lookup(lo, name->text) : NULL;
    if (!bins || bins->kind != GK_BINS_NAME) return false;
    if (name == target || !update || !strchr("+-", *update))
        gk_refuse(lo, target->span, "bins take only '+=' and '-=', as in '%s[i] += 1'", name->text);
    if (bins->now.state != GK_SET && !lo->trial)
        gk_refuse(lo, name->span, "the bins '%s' are declared further on; move that before their first use",
                  name->text);
    gk_node tally = {.op = GK_OP_TALLY, .index = bins->number, .arg = {0, 0, bins->now.value}};
    tally.arg[0] = gk_expression(lo, target->b);
    lo->exact = true;
    tally.arg[1] = guarded(lo, *update == '-' ? gk_op2(lo, GK_OP_NEG, weight, 0) : weight);
    gk_emit_node(lo, tally);
    lo->exact = false;
    return true;
}
