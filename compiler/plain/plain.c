/* See plain.h. */
#include "compiler/plain/plain.h"

#include "compiler/lower/lower.h"

static gk_ast *declaration(gk_rewriter *r, gk_ast_kind kind, const char *name, gk_ast *value)
{
    return gk_new_ast(r, kind, NULL, gk_new_ast(r, GK_AST_NAME, name, NULL, NULL), value);
}

static bool calls(const gk_rewriter *r, const gk_ast *ast, const void *variant)
{
    return gk_variant_called(r, ast) == variant;
}

/* Gives the variants that the statements call, directly or not. Each was added after those that it calls. */
static gk_ast *find_functions(gk_rewriter *r, const gk_ast *statements)
{
    gk_ast *used = gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL);
    for (size_t i = r->variants.count; i--;) {
        const gk_fn_variant *variant = &r->variants.at[i];
        if (!gk_any_node(r, statements, calls, variant) && !gk_any_node(r, used, calls, variant)) continue;
        variant->fn->next = used->a;
        used->a = variant->fn;
    }
    return used;
}

static bool is_read(const gk_ast *functions, const gk_ast *statements, const char *name)
{
    return gk_count_reads(functions, name) || gk_count_reads(statements, name);
}

static gk_ast *declare(gk_rewriter *r, const gk_ast *functions, const gk_ast *statements,
                       const gk_values *lookups)
{
    const gk_module *module = r->module;
    gk_ast *head = gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL);
    if (r->is_f32) gk_append_ast(head, declaration(r, GK_AST_PRECISION, "f32", NULL));
    for (size_t i = 0; i < module->params.count && !module->params.at[i].call; i++)
        if (is_read(functions, statements, module->params.at[i].name))
            gk_append_ast(head, declaration(r, GK_AST_PARAM, module->params.at[i].name,
                                            gk_new_number(r, r->params[i])));
    for (size_t i = 0; i < module->lookups.count; i++) {
        enum { MOST_LISTED = 100000 /* more would not fit in a program, and are left to --table */ };
        const gk_values *values = lookups[i].count ? &lookups[i] : &module->lookups.at[i].values;
        if (!is_read(functions, statements, module->lookups.at[i].name)) continue;
        const bool lists = values->count && (values->count <= MOST_LISTED || !lookups[i].count);
        gk_ast *list = lists ? gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL) : NULL;
        for (uint64_t k = 0; list && k < values->count; k++)
            gk_append_ast(list, gk_new_number(r, gk_value_at(values, k)));
        gk_append_ast(head, declaration(r, GK_AST_TABLE, module->lookups.at[i].name, list));
    }
    return head;
}

static bool is_output(const gk_rewriter *r, const gk_ast *ast, const void *user)
{
    (void)r, (void)user;
    return ast->kind == GK_AST_OUT || ast->kind == GK_AST_RESULT || ast->kind == GK_AST_BINS;
}

static bool raise_to_buffer(const gk_rewriter *r, const gk_ast *ast, const void *highest)
{
    (void)r;
    if (ast->kind == GK_AST_NAME) *(int *)highest = GK_MAX(*(int *)highest, gk_buffer_number(ast->text));
    return false;
}

static int highest_buffer(const gk_rewriter *r, const gk_ast *statements)
{
    int highest = -1;
    gk_any_node(r, statements, raise_to_buffer, &highest);
    return highest;
}

const char *gk_write_plain(gk_task *task, const gk_prelude *prelude, const gk_module *module,
                           const double *params, const gk_values *lookups, bool f32)
{
    gk_graph graph = *module->graph;
    graph.task = task;
    gk_rewriter r = {.task = task,
                     .prelude = prelude,
                     .module = module,
                     .graph = &graph,
                     .params = params,
                     .is_f32 = f32 ? gk_find_f32(&graph) : NULL};
    gk_ast *statements = gk_specialize_tree(&r);
    /* Without an output, a program gives the name that it assigns last, which pruning could change. */
    for (size_t i = 0; i < module->sinks.count && !gk_any_node(&r, statements, is_output, NULL); i++)
        if (module->sinks.at[i].kind == GK_SINK_OUT)
            gk_append_ast(statements, declaration(&r, GK_AST_OUT, module->sinks.at[i].name, NULL));
    gk_prune(&r, statements);
    const gk_ast *functions = find_functions(&r, statements);
    const gk_ast *parts[] = {declare(&r, functions, statements, lookups), functions, statements};

    gk_text text = {0};
    for (size_t i = 0; i < GK_COUNT(parts); i++) {
        gk_print(task, &text, "%s", text.count && parts[i]->a ? "\n" : "");
        gk_unparse(task, &text, parts[i]->a);
    }
    const int highest = highest_buffer(&r, module->ast);
    if (gk_count_reads(statements, "buf") && highest_buffer(&r, statements) < highest)
        gk_print(task, &text, "if 0 { last_buffer = buf%d } # buf[i] reaches this far\n", highest);
    if (module->strategy && !gk_any_node(&r, statements, gk_calls_order, NULL) &&
        !gk_any_node(&r, functions, gk_calls_order, NULL))
        gk_print(task, &text, "if 0 { long() } # this lane places no order\n");
    return text.at;
}
