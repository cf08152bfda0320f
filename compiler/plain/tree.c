/* Builds the nodes of a rewritten tree, and answers questions about trees. */
#include "compiler/lower/lower.h"
#include "compiler/plain/plain.h"

gk_ast *gk_new_ast(gk_rewriter *r, gk_ast_kind kind, const char *text, gk_ast *a, gk_ast *b)
{
    gk_ast *node = GK_NEW(r->task, gk_ast, 1);
    *node = (gk_ast){.kind = kind, .text = text, .b = b};
    if (kind == GK_AST_LIST && a)
        gk_append_ast(node, a);
    else
        node->a = a;
    return node;
}

gk_ast *gk_new_number(gk_rewriter *r, double number)
{
    gk_ast *node = gk_new_ast(r, GK_AST_NUMBER, NULL, NULL, NULL);
    node->number = number;
    return node;
}

void gk_append_ast(gk_ast *list, gk_ast *item)
{
    item->next = NULL;
    *(list->last ? &list->last->next : &list->a) = item;
    list->last = item;
    list->count++;
}

/* The history of a variable is of its value at the end of each bar. A sign makes it that of its value
 * here. */
gk_ast *gk_new_index(gk_rewriter *r, const gk_ast *scope, gk_ast *x, gk_ast *index)
{
    if (x->kind == GK_AST_NAME && gk_count_writes(scope->kind == GK_AST_FN ? scope->c : scope, x->text))
        x = gk_new_ast(r, GK_AST_OPERATOR, "+", x, NULL);
    return gk_new_ast(r, GK_AST_INDEX, NULL, x, index);
}

static bool assigns(const gk_ast *ast)
{
    return ast->kind == GK_AST_ASSIGN || ((ast->kind == GK_AST_OUT || ast->kind == GK_AST_RESULT) && ast->b);
}

size_t gk_count_reads(const gk_ast *ast, const char *name)
{
    if (!ast) return 0;
    size_t count = gk_is_name(ast, name) + gk_count_reads(ast->b, name) + gk_count_reads(ast->c, name);
    const bool declares = ast->kind == GK_AST_CALL || ast->kind == GK_AST_VAR || ast->kind == GK_AST_FOR ||
                          ast->kind == GK_AST_FN;
    if (assigns(ast) && !ast->text) {
        GK_EACH (target, ast->a) count += target->kind == GK_AST_NAME ? 0 : gk_count_reads(target, name);
    } else if (!declares) {
        GK_EACH (item, ast) count += gk_count_reads(item, name);
    }
    return count;
}

/* A var counts twice, since it also takes a value from the bar before. So does a name that is updated. */
size_t gk_count_writes(const gk_ast *ast, const char *name)
{
    size_t count = 0;
    if (!ast) return 0;
    if (ast->kind == GK_AST_VAR || ast->kind == GK_AST_FOR) count = 2 * (size_t)gk_is_name(ast->a, name);
    if (assigns(ast))
        GK_EACH (target, ast->a) count += (ast->text ? 2 : 1) * (size_t)gk_is_name(target, name);
    if (ast->kind == GK_AST_FN)
        GK_EACH (formal, ast->b) count += !strcmp(formal->text, name);
    if (ast->kind == GK_AST_LIST)
        GK_EACH (item, ast) count += item->kind == GK_AST_FN ? 0 : gk_count_writes(item, name);
    if (ast->kind == GK_AST_IF || ast->kind == GK_AST_WHEN) count += gk_count_writes(ast->b, name);
    return count + gk_count_writes(ast->c, name);
}

bool gk_any_node(const gk_rewriter *r, const gk_ast *ast, gk_ast_test *test, const void *user)
{
    if (!ast) return false;
    if (test(r, ast, user) || gk_any_node(r, ast->b, test, user) || gk_any_node(r, ast->c, test, user))
        return true;
    GK_EACH (item, ast)
        if (gk_any_node(r, item, test, user)) return true;
    return false;
}

bool gk_calls_order(const gk_rewriter *r, const gk_ast *ast, const void *user)
{
    (void)user;
    if (ast->kind != GK_AST_CALL || gk_variant_called(r, ast)) return false;
    const uint32_t index = gk_map_get(&r->prelude->names, ast->a->text, strlen(ast->a->text));
    return index && gk_is_order(r->prelude->functions.at[index - 1]);
}

static bool is_effect(const gk_rewriter *r, const gk_ast *ast, const void *user)
{
    (void)user;
    if (assigns(ast))
        GK_EACH (target, ast->a)
            if (target->kind == GK_AST_INDEX) return true;
    const gk_fn_variant *own = gk_variant_called(r, ast);
    return own ? own->has_effects : gk_calls_order(r, ast, NULL);
}

bool gk_has_effects(const gk_rewriter *r, const gk_ast *ast)
{
    return gk_any_node(r, ast, is_effect, NULL);
}
