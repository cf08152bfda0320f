/* Lowers expressions: names, operators and buffers by index. */
#include "compiler/lower/lower.h"

gk_value gk_emit_node(gk_lowering *lo, gk_node node)
{
    node.exact |= lo->scope->on_account || lo->exact;
    if (node.exact) node.type = GK_TYPE_F64;
    return gk_add(lo->graph, node);
}

gk_value gk_op2(gk_lowering *lo, gk_op op, gk_value a, gk_value b)
{
    return gk_emit_node(lo, (gk_node){.op = op, .arg = {a, b}});
}

gk_value gk_select(gk_lowering *lo, gk_value test, gk_value yes, gk_value no)
{
    return gk_emit_node(lo, (gk_node){.op = GK_OP_SELECT, .arg = {test, yes, no}});
}

/* Converts v to 1 or 0, by a comparison in v's own precision. */
static gk_value truth(gk_lowering *lo, gk_value v)
{
    return gk_at(lo->graph, v)->logic ? v : gk_op2(lo, GK_OP_NE, v, gk_const(lo->graph, 0));
}

gk_value gk_condition(gk_lowering *lo, const gk_ast *ast)
{
    return truth(lo, gk_expression(lo, ast));
}

gk_value gk_operator(gk_lowering *lo, const char *text, gk_value a, gk_value b)
{
    static const struct {
        const char *text;
        gk_op op;
    } operators[] = {{"+", GK_OP_ADD},   {"-", GK_OP_SUB}, {"*", GK_OP_MUL}, {"/", GK_OP_DIV},
                     {"%", GK_OP_MOD},   {"<", GK_OP_LT},  {">", GK_OP_LT},  {"<=", GK_OP_LE},
                     {">=", GK_OP_LE},   {"==", GK_OP_EQ}, {"!=", GK_OP_NE}, {"or", GK_OP_OR},
                     {"and", GK_OP_AND}, {"**", GK_OP_POW}};
    if (!b) return *text == '+' ? a : gk_op2(lo, *text == '-' ? GK_OP_NEG : GK_OP_NOT, a, 0);
    size_t i = 0;
    while (i + 1 < GK_COUNT(operators) && strcmp(operators[i].text, text) != 0) i++;
    gk_op op = operators[i].op;
    if (op == GK_OP_POW && gk_is_const(lo->graph, b) && gk_at(lo->graph, b)->number == 2)
        return gk_op2(lo, GK_OP_MUL, a, a);
    return *text == '>' ? gk_op2(lo, op, b, a) : gk_op2(lo, op, a, b);
}

/* Evaluates both sides, but the left guards the right's checks: `j > 0 and x[j - 1]` is valid at j = 0. */
static gk_value logic(gk_lowering *lo, const gk_ast *ast)
{
    gk_value a = gk_condition(lo, ast->a), outer = lo->invariant_guard;
    if (!gk_at(lo->graph, a)->varies)
        lo->invariant_guard =
            gk_op2(lo, GK_OP_AND, outer, *ast->text == 'a' ? a : gk_op2(lo, GK_OP_NOT, a, 0));
    gk_value b = gk_condition(lo, ast->b);
    lo->invariant_guard = outer;
    return gk_operator(lo, ast->text, a, b);
}

static int index_in(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(names[i], name)) return (int)i;
    return -1;
}

static gk_value column(gk_lowering *lo, const char *name, gk_span span)
{
    static const char *const calendar[] = {GK_CALENDAR};
    int field = index_in(calendar, GK_COUNT(calendar), name), number = gk_buffer_number(name);
    gk_input input = {GK_BY_NAME, name, 0, gk_blame(lo, span), NULL};
    if (field >= 0 || number >= 0) input.kind = field >= 0 ? GK_FROM_TIME : GK_BY_NUMBER;
    if (field >= 0 || number >= 0) input.number = (uint32_t)GK_MAX(field, number);
    if (lo->scope->on_account && strcmp(name, "close") != 0) input.kind = GK_OR_CLOSE;
    /* Counting the NUL in the key keeps the account's inputs, which can fall back on `close`, apart. */
    uint32_t *index = gk_map_slot(lo->task, &lo->inputs, name, strlen(name) + (input.kind == GK_OR_CLOSE));
    if (!*index) {
        GK_PUSH(lo->task, lo->module->inputs) = input;
        *index = (uint32_t)lo->module->inputs.count;
    }
    return gk_emit_node(lo, (gk_node){.op = GK_OP_COLUMN, .type = GK_TYPE_F32, .index = *index - 1});
}

static gk_value read_name(gk_lowering *lo, const char *name, gk_span span)
{
    static const char *const account[] = {GK_ACCOUNT_VALUES};
    static const char *const options[] = {
#define GK_OPTION(id, name, ...) name,
#include "compiler/ir/account_options.def"
    };
    gk_variable *variable = gk_find_variable(lo, name);
    if (!variable && index_in(account, GK_COUNT(account), name) >= 0)
        variable = gk_find_variable_in(lo->account, name);
    if (variable) return gk_read(lo, variable, span);
    if (!strcmp(name, "bar")) return gk_add(lo->graph, (gk_node){.op = GK_OP_BAR});
    if (!strcmp(name, "nan")) return gk_const(lo->graph, NAN);
    int option = lo->scope->in_prelude ? index_in(options, GK_COUNT(options), name) : -1;
    if (lo->scope->in_prelude && !strcmp(name, "_keeps_books")) option = GK_KEEPS_BOOKS;
    if (lo->scope->in_prelude && !strcmp(name, "_branches_alone")) option = GK_BRANCHES_ALONE;
    if (option == GK_KEEPS_BOOKS && lo->without_books) return gk_const(lo->graph, 0);
    if (lo->scope->in_prelude && !strcmp(name, "_portfolio"))
        return gk_const(lo->graph, lo->module->portfolio);
    if (option >= 0) return gk_add(lo->graph, (gk_node){.op = GK_OP_OPTION, .index = (uint64_t)option});
    if (gk_buffer_number(name) >= 0 && gk_find_variable_in(lo->top, name))
        gk_refuse(lo, span, "a function cannot see the program's '%s'; pass it as an argument", name);
    return column(lo, name, span);
}

bool gk_is_buffer_index(gk_lowering *lo, const gk_ast *ast)
{
    return ast->kind == GK_AST_INDEX && ast->a->kind == GK_AST_NAME && !strcmp(ast->a->text, "buf") &&
           !gk_find_variable(lo, "buf");
}

/* Lowers the i of buf[i]. Unless it comes from the data, it is checked before the run. */
static gk_value buffer_index(gk_lowering *lo, const gk_ast *ast)
{
    if (lo->scope != lo->top)
        gk_refuse(lo, ast->span, "a function cannot see the program's buffers; pass a value as an argument");
    if (!lo->buffers)
        gk_refuse(lo, ast->span, "buf[...] picks among buf0, buf1 and so on, but the program names none");
    gk_value index = gk_expression(lo, ast->b);
    gk_spend(lo, gk_is_const(lo->graph, index) ? 0 : 4 * (size_t)lo->buffers, ast->span);
    if (gk_at(lo->graph, index)->varies) return index;
    index = gk_checked(
        lo, index, (gk_sink){.name = "a buffer index", .span = ast->b->span, .most = lo->buffers - 1}, NULL);
    GK_PUSH(lo->task, lo->buffer_indices) = index;
    return index;
}

static gk_value picks(gk_lowering *lo, gk_value index, int number)
{
    return gk_op2(lo, GK_OP_EQ, index, gk_const(lo->graph, number));
}

/* A chain of SELECTs, which folds away once the index is known. */
static gk_value read_buffer(gk_lowering *lo, gk_value index, gk_span span)
{
    gk_value v = 0;
    for (int i = lo->buffers; i--;) {
        if (gk_is_const(lo->graph, index) && gk_at(lo->graph, index)->number != i) continue;
        gk_value held = read_name(lo, gk_format(lo->task, "buf%d", i), span);
        if (!v && gk_at(lo->graph, index)->varies) v = gk_const(lo->graph, NAN);
        v = v ? gk_select(lo, picks(lo, index, i), held, v) : held;
    }
    return v;
}

void gk_write_buffer(gk_lowering *lo, const gk_ast *target, const char *update, gk_value value)
{
    gk_value index = buffer_index(lo, target), column_hit = gk_const(lo->graph, -1);
    for (int i = 0; i < lo->buffers; i++) {
        if (gk_is_const(lo->graph, index) && gk_at(lo->graph, index)->number != i) continue;
        gk_variable *variable = gk_find_variable(lo, gk_format(lo->task, "buf%d", i));
        gk_value hit = picks(lo, index, i);
        if (variable && variable->buffer >= 0) {
            gk_value old = gk_current(lo, variable).value;
            gk_assign(lo, variable,
                      gk_select(lo, hit, update ? gk_operator(lo, update, old, value) : value, old));
        } else {
            column_hit = gk_select(lo, hit, gk_const(lo->graph, i), column_hit);
        }
    }
    if (!gk_at(lo->graph, index)->varies)
        gk_checked(lo, column_hit, (gk_sink){.name = "", .span = target->span, .least = -1, .most = -1},
                   NULL);
}

/* Counts work against a limit. Inlining, buf[i] and nested branches can make a short program enormous. */
void gk_spend(gk_lowering *lo, size_t steps, gk_span span)
{
    if ((lo->work += steps) > 4 * (size_t)GK_MAX_NODES || lo->graph->nodes.count > GK_MAX_NODES)
        gk_refuse(lo, span, "the program is too large: with its calls written out it has over %d operations",
                  GK_MAX_NODES);
}

void gk_descend(gk_lowering *lo, gk_span span)
{
    gk_spend(lo, 1, span);
    if (++lo->nesting > 2 * GK_MAX_DEPTH)
        gk_refuse(lo, span, "calls and expressions are nested more than %d levels deep", 2 * GK_MAX_DEPTH);
}

static gk_value evaluate(gk_lowering *lo, const gk_ast *ast)
{
    if (ast->kind == GK_AST_NUMBER) return gk_const(lo->graph, ast->number);
    if (ast->kind == GK_AST_NAME) return read_name(lo, ast->text, ast->span);
    if (ast->kind == GK_AST_CHOICE)
        return gk_if_convert(lo, gk_condition(lo, ast->a), gk_expression, ast->b, ast->c);
    if (gk_is_buffer_index(lo, ast)) return read_buffer(lo, buffer_index(lo, ast), ast->span);
    if (ast->kind == GK_AST_INDEX) {
        gk_value lookup = gk_lookup_named(lo, ast->a);
        return lookup ? gk_read_entry(lo, lookup, ast->b) : gk_history(lo, ast);
    }
    if (ast->kind == GK_AST_CALL) {
        gk_returned values = gk_call(lo, ast);
        if (!values.count) gk_refuse(lo, ast->span, "'%s' gives no value", ast->a->text);
        if (values.count > 1)
            gk_refuse(lo, ast->span, "'%s' gives %u values; assign them to as many names, as in 'a, b = ...'",
                      ast->a->text, values.count);
        return values.at[0];
    }
    if (!strcmp(ast->text, "and") || !strcmp(ast->text, "or")) return logic(lo, ast);
    gk_value a = gk_expression(lo, ast->a);
    return gk_operator(lo, ast->text, a, ast->b ? gk_expression(lo, ast->b) : 0);
}

gk_value gk_expression(gk_lowering *lo, const gk_ast *ast)
{
    gk_descend(lo, ast->span);
    gk_value v = evaluate(lo, ast);
    lo->nesting--;
    return v;
}

double gk_constant(gk_lowering *lo, const gk_ast *ast, const char *what)
{
    gk_value v = gk_expression(lo, ast);
    if (!gk_is_const(lo->graph, v)) gk_refuse(lo, ast->span, "%s values must be constants", what);
    return gk_at(lo->graph, v)->number;
}
