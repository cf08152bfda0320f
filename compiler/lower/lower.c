/* Lowers source to a module: collects the declarations, lowers the statements, and resolves the outputs. */
#include "compiler/lower/lower.h"

#include "compiler/lower/hints.h"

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
    if (gk_find_variable(lo, name->text))
        gk_refuse(lo, name->span, "%s'%s' is declared twice",
                  gk_find_variable(lo, name->text)->kind == GK_PARAM ? "the parameter " : "", name->text);
    if (lo->module->params.count == GK_MAX_PARAMS)
        gk_refuse(lo, name->span, "a program has at most %d parameters", GK_MAX_PARAMS);
    gk_variable *variable = gk_declare(lo, name->text, name->span);
    variable->kind = GK_PARAM;
    variable->now = (gk_binding){
        gk_add(lo->graph, (gk_node){.op = GK_OP_CELL, .index = lo->module->params.count}), GK_SET};
    GK_PUSH(lo->task, lo->module->params).name = name->text;
}

/* Declarations apply to the whole program, wherever they stand. */
static void declarations(gk_lowering *lo)
{
    bool has_precision = false;
    GK_EACH (ast, lo->module->ast) {
        if (ast->kind == GK_AST_FN) declare_function(lo, ast);
        if (ast->kind == GK_AST_PARAM) declare_parameter(lo, ast->a);
        if (ast->kind == GK_AST_TABLE || ast->kind == GK_AST_BINS) gk_declare_lookup_or_bins(lo, ast);
        if (ast->kind != GK_AST_PRECISION) continue;
        lo->module->f32 = !strcmp(ast->a->text, "f32");
        if (!lo->module->f32 && strcmp(ast->a->text, "f64") != 0)
            gk_refuse(lo, ast->a->span, "the precision is f32 or f64");
        if (has_precision) gk_refuse(lo, ast->span, "the precision is set twice");
        has_precision = true;
    }
}

/* Finds the highest buffer that the program names, and puts its first order, if any, in `lo->entry`. */
static void prescan(gk_lowering *lo, const gk_ast *ast)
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
        if (ast->a) prescan(lo, ast->a);
        if (ast->b) prescan(lo, ast->b);
        if (ast->c) prescan(lo, ast->c);
    }
}

/* Lowers the functions that nothing calls, for their errors. Their arguments are passed as parameters, which
 * are valid anywhere. Functions tend to call earlier ones, so going backwards lowers few of them twice. */
static void try_uncalled(gk_lowering *lo)
{
    gk_value values[GK_MAX_ARGUMENTS], unknown = gk_add(lo->graph, (gk_node){.op = GK_OP_CELL});
    for (size_t i = 0; i < GK_MAX_ARGUMENTS; i++) values[i] = unknown;
    for (size_t i = lo->own_functions.count; i--;) {
        const gk_ast *fn = lo->own_functions.at[i];
        if (!gk_map_get(lo->called, fn->a->text, strlen(fn->a->text))) gk_inline(lo, fn, false, values);
    }
}

static void resolve_outputs(gk_lowering *lo)
{
    bool has_output = lo->module->strategy || lo->module->bins.count;
    gk_map taken[2] = {{0}};
    for (size_t i = 0; i < lo->module->sinks.count; i++) {
        const gk_sink *sink = &lo->module->sinks.at[i];
        gk_variable *variable = lo->sink_variables.at[i];
        if (variable) lo->sink_values.at[i] = gk_read(lo, variable, sink->span);
        if (sink->kind != GK_SINK_OUT && sink->kind != GK_SINK_RESULT) continue;
        if ((*gk_map_slot(lo->task, &taken[sink->kind == GK_SINK_OUT], sink->name, strlen(sink->name)))++)
            gk_refuse(lo, sink->span, "'%s' is already %s", sink->name,
                      sink->kind == GK_SINK_OUT ? "an out" : "a result");
        if (taken[sink->kind == GK_SINK_OUT].count > GK_MAX_OUTPUTS)
            gk_refuse(lo, sink->span, "a program has at most %d outs, and as many results", GK_MAX_OUTPUTS);
        has_output = true;
    }
    gk_variable *last = lo->last_assigned ? lo->last_assigned : lo->last_declared;
    if (!has_output && !last)
        gk_refuse(lo, (gk_span){0},
                  "the program gives nothing: assign a name, or add an 'out' or a 'result'");
    if (!has_output)
        gk_add_sink(lo, (gk_sink){.kind = GK_SINK_OUT, .name = last->name, .span = last->span},
                    last->now.value, NULL);
}

void gk_top_level(gk_lowering *lo)
{
    const gk_ast *order = lo->entry;
    lo->top->caller = lo->scope;
    gk_open_scope(lo, lo->top, lo->module->ast);
    if (lo->trial) {
        try_uncalled(lo);
    } else {
        gk_statements(lo, lo->module->ast->a);
        resolve_outputs(lo);
    }
    gk_close_scope(lo);
    lo->entry = order;
    lo->entry_count = 0;
}

/* Sinks keep the order in which they were added, since nodes refer to them by number. */
static void finish(gk_lowering *lo)
{
    gk_module *module = lo->module;
    for (size_t i = 0; i < module->sinks.count; i++)
        gk_append(lo->graph, (gk_node){.op = GK_OP_SINK, .index = i, .arg = {lo->sink_values.at[i]}});
    for (size_t i = 0; i < lo->top->variables.count; i++)
        GK_PUSH(lo->task, module->names) = lo->top->variables.at[i]->name;
    const uint64_t *params = lo->buffer_indices.count ? gk_find_params(lo->graph) : NULL;
    for (size_t i = 0; params && i < lo->buffer_indices.count; i++)
        module->index_params |= params[lo->buffer_indices.at[i]];
    gk_name_choices(lo);
    gk_check_clocks(lo);
    if (module->portfolio) gk_check_portfolio_results(lo);
    gk_warn_of_zero_buffers(lo);
    gk_warn_of_early_exits(lo->task, module);
}

/* Fills in a module that has its source and tree. Gives the number of functions that were never called. */
static size_t lower(gk_lowering lo, gk_module *module)
{
    gk_scope top = {0};
    lo.module = module;
    lo.graph = module->graph = gk_graph_new(lo.task, GK_UNTYPED, 127);
    lo.scope = lo.top = &top;
    lo.invariant_guard = lo.passes = lo.data_passes = gk_const(lo.graph, 1);
    declarations(&lo);
    prescan(&lo, module->ast);
    module->strategy = lo.entry != NULL;
    if (module->strategy) { /* lower the account, which calls the program through _program() */
        gk_scope outside = {.in_prelude = true};
        bool in_prelude;
        lo.scope = &outside;
        gk_add_call_site(&lo, &outside, "_account", "()");
        gk_inline(&lo, gk_find_function(&lo, "_account", &in_prelude), true, NULL);
    } else {
        lo.scope = NULL;
        gk_top_level(&lo);
    }
    lo.scope = &top;
    if (!lo.trial) finish(&lo);
    return lo.own_functions.count - lo.called->count;
}

static gk_module *lower_source(gk_task *task, const gk_prelude *prelude, const gk_source *source,
                               bool without_books, bool portfolio)
{
    gk_map called = {0};
    gk_lowering start = {.task = task, .prelude = prelude, .called = &called, .without_books = without_books};
    gk_module bare = {.source = *source, .ast = gk_parse(task, source), .portfolio = portfolio};
    gk_module *module = gk_copy_in(task, &task->arena, &bare, 1, sizeof bare);
    if (lower(start, module)) {
        gk_arena mark = task->arena;
        start.trial = true;
        lower(start, &bare);
        gk_arena_rewind(&task->arena, mark);
    }
    return module;
}

gk_module *gk_lower(gk_task *task, const gk_prelude *prelude, const gk_source *source)
{
    return lower_source(task, prelude, source, false, false);
}

gk_module *gk_lower_without_books(gk_task *task, const gk_prelude *prelude, const gk_source *source)
{
    return lower_source(task, prelude, source, true, false);
}

gk_module *gk_lower_portfolio(gk_task *task, const gk_prelude *prelude, const gk_source *source)
{
    return lower_source(task, prelude, source, false, true);
}
