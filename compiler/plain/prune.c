/* Drops dead statements. A name is live if any live statement reads it, wherever that stands. */
#include "compiler/lower/lower.h"
#include "compiler/plain/plain.h"

typedef struct {
    gk_rewriter *r;
    gk_map live;
} pruning;

static bool is_live_name(const pruning *p, const char *name)
{
    return gk_map_get(&p->live, name, strlen(name)) ||
           (gk_buffer_number(name) >= 0 && gk_map_get(&p->live, "buf", 3));
}

static void mark_names(pruning *p, const gk_ast *ast)
{
    if (!ast) return;
    if (ast->kind == GK_AST_NAME) *gk_map_slot(p->r->task, &p->live, ast->text, strlen(ast->text)) = 1;
    if (ast->kind != GK_AST_CALL)
        GK_EACH (item, ast) mark_names(p, item);
    mark_names(p, ast->b);
    mark_names(p, ast->c);
}

static bool visit_all(pruning *p, gk_ast *statements, bool drops);

/* Whether a statement is live, given the names known to be live so far. If it is, the names in it become live
 * too. */
static bool visit(pruning *p, gk_ast *ast, bool drops)
{
    bool live = true;
    if (ast->kind == GK_AST_IF || ast->kind == GK_AST_WHEN || ast->kind == GK_AST_FOR) {
        const gk_ast *head = ast->kind == GK_AST_FOR ? ast->b : ast->a;
        live = ast->kind != GK_AST_FOR && visit_all(p, ast->b, drops);
        live = visit_all(p, ast->c, drops) || live || gk_has_effects(p->r, head);
        if (live) mark_names(p, head);
        return live;
    }
    if (ast->kind == GK_AST_ASSIGN || ast->kind == GK_AST_VAR || ast->kind == GK_AST_CALL)
        live = gk_has_effects(p->r, ast) || (ast->kind == GK_AST_VAR && is_live_name(p, ast->a->text));
    if (ast->kind == GK_AST_ASSIGN)
        GK_EACH (target, ast->a) live = live || is_live_name(p, target->text);
    if (live) mark_names(p, ast);
    return live;
}

static bool visit_all(pruning *p, gk_ast *statements, bool drops)
{
    bool any = false;
    gk_ast *first = statements->a;
    if (drops) *statements = (gk_ast){.kind = GK_AST_LIST};
    for (gk_ast *ast = first, *next; ast; ast = next) {
        next = ast->next;
        if (!visit(p, ast, drops)) continue;
        any = true;
        if (drops) gk_append_ast(statements, ast);
    }
    return any;
}

void gk_prune(gk_rewriter *r, gk_ast *statements)
{
    pruning p = {.r = r};
    for (size_t before = SIZE_MAX; before != p.live.count;) {
        before = p.live.count;
        visit_all(&p, statements, false);
    }
    visit_all(&p, statements, true);
}

static void declare_lost(gk_rewriter *r, const gk_ast *ast, const gk_ast *after, gk_ast *statements)
{
    if (!ast || ast->kind == GK_AST_FN) return;
    if (ast->kind == GK_AST_LIST)
        GK_EACH (item, ast) declare_lost(r, item, after, statements);
    if (ast->kind == GK_AST_IF || ast->kind == GK_AST_WHEN) declare_lost(r, ast->b, after, statements);
    declare_lost(r, ast->c, after, statements);
    if (ast->kind != GK_AST_ASSIGN) return;
    GK_EACH (target, ast->a) {
        if (target->kind != GK_AST_NAME || gk_count_writes(after, target->text)) continue;
        const bool is_buffer = after == statements && gk_buffer_number(target->text) >= 0;
        gk_ast *name = gk_new_ast(r, GK_AST_NAME, target->text, NULL, NULL);
        gk_ast *start = gk_new_ast(r, GK_AST_ASSIGN, NULL, gk_new_ast(r, GK_AST_LIST, NULL, name, NULL),
                                   gk_new_number(r, is_buffer ? 0 : NAN));
        start->next = statements->a;
        statements->a = start;
        if (!statements->count++) statements->last = start;
    }
}

void gk_declare_lost_names(gk_rewriter *r, const gk_ast *before, const gk_ast *after, gk_ast *statements)
{
    declare_lost(r, before->kind == GK_AST_FN ? before->c : before, after, statements);
}
