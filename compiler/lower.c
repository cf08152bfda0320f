/* Source to unit: gathers what a program declares, lowers it, and settles its outputs. */
#include "lower.h"

static void declare_function(gk_lowering *lo, const gk_ast *fn)
{
    uint32_t *index = gk_map_slot(lo->task, &lo->functions, fn->a->text, strlen(fn->a->text));
    if (*index) gk_refuse(lo, fn->a->span, "the function '%s' is defined twice", fn->a->text);
    GK_PUSH(lo->task, lo->own_functions) = fn;
    *index = (uint32_t)lo->own_functions.count;
    if (fn->b->count > GK_MAX_ARGUMENTS)
        gk_refuse(lo, fn->a->span, "a function takes at most %d arguments", GK_MAX_ARGUMENTS);
    GK_EACH (formal, fn->b)
        for (const gk_ast *other = fn->b->a; other != formal; other = other->next)
            if (!strcmp(other->text, formal->text))
                gk_refuse(lo, formal->span, "'%s' stands twice among the arguments", formal->text);
}

static void declare_parameter(gk_lowering *lo, const gk_ast *name)
{
    if (gk_lookup(lo, name->text))
        gk_refuse(lo, name->span, "%s'%s' is declared twice",
                  gk_lookup(lo, name->text)->kind == GK_PARAM ? "the parameter " : "", name->text);
    if (lo->unit->params.count == GK_MAX_PARAMS)
        gk_refuse(lo, name->span, "a program has at most %d parameters", GK_MAX_PARAMS);
    gk_variable *variable = gk_declare(lo, name->text, name->span);
    variable->kind = GK_PARAM;
    variable->now =
        (gk_binding){gk_add(lo->graph, (gk_node){.op = GK_OP_CELL, .index = lo->unit->params.count}), GK_SET};
    GK_PUSH(lo->task, lo->unit->params).name = name->text;
}

/* These hold for the whole program, wherever they stand. */
static void declarations(gk_lowering *lo)
{
    bool has_precision = false;
    GK_EACH (ast, lo->unit->ast) {
        if (ast->kind == GK_AST_FN) declare_function(lo, ast);
        if (ast->kind == GK_AST_PARAM) declare_parameter(lo, ast->a);
        if (ast->kind == GK_AST_TABLE || ast->kind == GK_AST_BINS) gk_declare_array(lo, ast);
        if (ast->kind != GK_AST_PRECISION) continue;
        lo->unit->f32 = !strcmp(ast->a->text, "f32");
        if (!lo->unit->f32 && strcmp(ast->a->text, "f64") != 0)
            gk_refuse(lo, ast->a->span, "the precision is f32 or f64");
        if (has_precision) gk_refuse(lo, ast->span, "the precision is set twice");
        has_precision = true;
    }
}

/* Finds the highest buffer named and the first order. */
static void survey(gk_lowering *lo, const gk_ast *ast)
{
    for (; ast; ast = ast->next) {
        int buffer = ast->kind == GK_AST_NAME ? gk_buffer_number(ast->text) : -1;
        if (buffer >= GK_MAX_BUFFERS)
            gk_refuse(lo, ast->span, "the highest buffer is buf%d", GK_MAX_BUFFERS - 1);
        lo->buffers = GK_MAX(lo->buffers, buffer + 1);
        if (ast->kind == GK_AST_CALL && !lo->entry) {
            bool in_prelude;
            const gk_ast *fn = gk_find_function(lo, ast->a->text, &in_prelude);
            if (fn && in_prelude && gk_is_order(fn)) lo->entry = ast;
        }
        if (ast->a) survey(lo, ast->a);
        if (ast->b) survey(lo, ast->b);
        if (ast->c) survey(lo, ast->c);
    }
}

/* Each argument is like a parameter, which is accepted anywhere. Functions tend to call earlier ones, so
 * going backwards lowers few of them twice. */
static void try_uncalled(gk_lowering *lo)
{
    gk_value values[GK_MAX_ARGUMENTS], unknown = gk_add(lo->graph, (gk_node){.op = GK_OP_CELL});
    for (size_t i = 0; i < GK_MAX_ARGUMENTS; i++) values[i] = unknown;
    for (size_t i = lo->own_functions.count; i--;) {
        const gk_ast *fn = lo->own_functions.at[i];
        if (!gk_map_get(lo->called, fn->a->text, strlen(fn->a->text))) gk_inline(lo, fn, false, values);
    }
}

static void settle_outputs(gk_lowering *lo)
{
    bool has_output = lo->unit->strategy || lo->unit->bins.count;
    gk_map taken[2] = {{0}};
    for (size_t i = 0; i < lo->unit->roots.count; i++) {
        const gk_root *root = &lo->unit->roots.at[i];
        gk_variable *variable = lo->root_variables.at[i];
        if (variable) lo->root_values.at[i] = gk_read(lo, variable, root->span);
        if (root->kind != GK_ROOT_OUT && root->kind != GK_ROOT_RESULT) continue;
        if ((*gk_map_slot(lo->task, &taken[root->kind == GK_ROOT_OUT], root->name, strlen(root->name)))++)
            gk_refuse(lo, root->span, "'%s' is already %s", root->name,
                      root->kind == GK_ROOT_OUT ? "an out" : "a result");
        if (taken[root->kind == GK_ROOT_OUT].count > GK_MAX_OUTPUTS)
            gk_refuse(lo, root->span, "a program has at most %d outs, and as many results", GK_MAX_OUTPUTS);
        has_output = true;
    }
    gk_variable *last = lo->last_assigned ? lo->last_assigned : lo->last_declared;
    if (!has_output && !last)
        gk_refuse(lo, (gk_span){0},
                  "the program gives nothing: assign a name, or add an 'out' or a 'result'");
    if (!has_output)
        gk_add_root(lo, (gk_root){.kind = GK_ROOT_OUT, .name = last->name, .span = last->span},
                    last->now.value, NULL);
}

void gk_top_level(gk_lowering *lo)
{
    const gk_ast *order = lo->entry;
    lo->top->caller = lo->scope;
    gk_open_scope(lo, lo->top, lo->unit->ast);
    if (lo->trial) {
        try_uncalled(lo);
    } else {
        gk_statements(lo, lo->unit->ast->a);
        settle_outputs(lo);
    }
    gk_close_scope(lo);
    lo->entry = order;
    lo->entry_count = 0;
}

/* Roots are kept in the order in which they were met, since nodes refer to them by number. */
static void finish(gk_lowering *lo)
{
    gk_unit *unit = lo->unit;
    for (size_t i = 0; i < unit->roots.count; i++)
        gk_append(lo->graph, (gk_node){.op = GK_OP_ROOT, .index = i, .arg = {lo->root_values.at[i]}});
    for (size_t i = 0; i < lo->top->variables.count; i++)
        GK_PUSH(lo->task, unit->names) = lo->top->variables.at[i]->name;
    const uint64_t *params = lo->buffer_indices.count ? gk_find_params(lo->graph) : NULL;
    for (size_t i = 0; params && i < lo->buffer_indices.count; i++)
        unit->index_params |= params[lo->buffer_indices.at[i]];
    gk_check_clocks(lo);
    gk_warn_of_zero_buffers(lo);
}

/* Fills in a unit that has its source and tree, and counts the functions that were left out. */
static size_t lower(gk_lowering lo, gk_unit *unit)
{
    gk_scope top = {0};
    lo.unit = unit;
    lo.graph = unit->graph = gk_graph_new(lo.task, GK_UNTYPED, 127);
    lo.scope = lo.top = &top;
    lo.fixed_guard = lo.passes = lo.data_passes = gk_const(lo.graph, 1);
    declarations(&lo);
    survey(&lo, unit->ast);
    unit->strategy = lo.entry != NULL;
    if (unit->strategy) { /* the account runs the program in its midst */
        gk_scope outside = {.in_prelude = true};
        bool in_prelude;
        lo.scope = &outside;
        gk_add_origin(&lo, &outside, "_account", "()");
        gk_inline(&lo, gk_find_function(&lo, "_account", &in_prelude), true, NULL);
    } else {
        lo.scope = NULL;
        gk_top_level(&lo);
    }
    lo.scope = &top;
    if (!lo.trial) finish(&lo);
    return lo.own_functions.count - lo.called->count;
}

gk_unit *gk_lower(gk_task *task, const gk_prelude *prelude, const gk_source *source)
{
    gk_map called = {0};
    gk_lowering start = {.task = task, .prelude = prelude, .called = &called};
    gk_unit bare = {.source = *source, .ast = gk_parse(task, source)};
    gk_unit *unit = gk_copy_in(task, &task->arena, &bare, 1, sizeof bare);
    if (lower(start, unit)) {
        gk_arena mark = task->arena;
        start.trial = true;
        lower(start, &bare);
        gk_arena_rewind(&task->arena, mark);
    }
    return unit;
}
