/* Writes out a call whose function only names a few values and returns one. */
#include "compiler/plain/plain.h"

typedef struct {
    const char *name;
    const gk_ast *value;
} binding;

typedef struct {
    const gk_ast *caller;
    const binding *at;
    size_t count;
} bindings;

/* A copy of an expression, with each bound name replaced by its value. */
static gk_ast *substitute(gk_rewriter *r, const gk_ast *ast, bindings bound)
{
    if (!ast) return NULL;
    for (size_t i = 0; i < bound.count; i++)
        if (gk_is_name(ast, bound.at[i].name)) return substitute(r, bound.at[i].value, (bindings){0});
    gk_ast *own = gk_new_ast(r, ast->kind, ast->text, NULL, substitute(r, ast->b, bound));
    own->number = ast->number;
    own->c = substitute(r, ast->c, bound);
    if (ast->kind == GK_AST_LIST)
        GK_EACH (item, ast) gk_append_ast(own, substitute(r, item, bound));
    else
        own->a = substitute(r, ast->a, ast->kind == GK_AST_CALL ? (bindings){0} : bound);
    return ast->kind == GK_AST_INDEX && bound.caller ? gk_new_index(r, bound.caller, own->a, own->b) : own;
}

/* Whether a value can take the place of its name without being computed, or written, twice. */
static bool can_replace(const gk_ast *in, const char *name, const gk_ast *value)
{
    return value->kind == GK_AST_NUMBER || value->kind == GK_AST_NAME || gk_count_reads(in, name) <= 1;
}

static bool is_history_of(const gk_rewriter *r, const gk_ast *ast, const void *name)
{
    (void)r;
    return ast->kind == GK_AST_INDEX && gk_is_name(ast->a, name);
}

/* What the statements from `first` on return, as one expression; or NULL. */
static const gk_ast *returned(gk_rewriter *r, const gk_ast *fn, const gk_ast *first)
{
    if (!first || (first->kind != GK_AST_RETURN && first->kind != GK_AST_ASSIGN) || first->a->count != 1)
        return NULL;
    if (first->kind == GK_AST_RETURN) return first->a->a;
    const char *name = first->a->a->text;
    if (gk_count_writes(fn, name) != 1 || gk_any_node(r, fn, is_history_of, name)) return NULL;
    const gk_ast *rest = returned(r, fn, first->next);
    if (!rest || !can_replace(rest, name, first->b)) return NULL;
    return substitute(r, rest, (bindings){NULL, &(binding){name, first->b}, 1});
}

/* Whether the node is a name that the function takes from outside, and that the caller has a variable of. */
static bool is_captured(const gk_rewriter *r, const gk_ast *ast, const void *scopes)
{
    (void)r;
    const gk_ast *fn = ((const gk_ast *const *)scopes)[0], *caller = ((const gk_ast *const *)scopes)[1];
    return ast->kind == GK_AST_NAME && gk_count_writes(caller, ast->text) &&
           !gk_count_writes(fn, ast->text) && gk_count_reads(fn, ast->text);
}

gk_ast *gk_inline_call(gk_rewriter *r, const gk_ast *caller, const gk_ast *fn, gk_ast *const *given)
{
    if (gk_has_effects(r, fn) || gk_any_node(r, fn, is_captured, (const gk_ast *[]){fn, caller})) return NULL;
    const gk_ast *body = returned(r, fn, fn->c->a);
    binding *formals = GK_NEW(r->task, binding, fn->b->count);
    size_t count = 0;
    GK_EACH (formal, fn->b) {
        const gk_ast *value = *given++;
        if (*formal->text == '*') continue;
        if (value && value->kind == GK_AST_NAMED) value = value->a;
        if (!value) value = substitute(r, formal->a, (bindings){caller, formals, count});
        if (!body || gk_has_effects(r, value) || !can_replace(body, formal->text, value)) return NULL;
        formals[count++] = (binding){formal->text, value};
    }
    return substitute(r, body, (bindings){caller, formals, count});
}
