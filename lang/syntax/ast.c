/* Builds and prints syntax trees. */
#include "lang/syntax/ast.h"

static void note_child(gk_parser *p, gk_ast *parent, const gk_ast *child)
{
    if (!child) return;
    parent->height = GK_MAX(parent->height, child->height + 1);
    if (parent->height > GK_MAX_DEPTH)
        gk_fail_at(p->task, p->source, child->span, "nested more than %d levels deep; give parts of it names",
                   GK_MAX_DEPTH);
}

gk_ast *gk_ast_new(gk_parser *p, gk_span span, gk_ast_kind kind, const char *text, gk_ast *a, gk_ast *b,
                   gk_ast *c)
{
    gk_ast *node = GK_NEW(p->task, gk_ast, 1);
    *node = (gk_ast){.kind = kind, .height = 1, .span = span, .text = text, .a = a, .b = b, .c = c};
    note_child(p, node, a);
    note_child(p, node, b);
    note_child(p, node, c);
    return node;
}

gk_ast *gk_ast_append(gk_parser *p, gk_span span, gk_ast *list, gk_ast *item)
{
    if (!list) list = gk_ast_new(p, span, GK_AST_LIST, NULL, NULL, NULL, NULL);
    list->span = span;
    if (!item) return list;
    *(list->last ? &list->last->next : &list->a) = item;
    list->last = item;
    list->count++;
    note_child(p, list, item);
    return list;
}

static void print(gk_task *task, gk_text *out, const gk_ast *node, int depth)
{
    static const char *const kinds[] = {
#define X(kind) #kind,
        GK_AST_KINDS(X)
#undef X
    };
    for (; node; node = node->next) {
        const char *text = node->kind == GK_AST_NUMBER ? gk_digits(task, node->number) : node->text;
        gk_print(task, out, "%*s%s%s%s\n", 2 * depth, "", kinds[node->kind], text ? " " : "",
                 text ? text : "");
        print(task, out, node->a, depth + 1);
        print(task, out, node->b, depth + 1);
        print(task, out, node->c, depth + 1);
    }
}

void gk_print_ast(gk_task *task, gk_text *out, const gk_ast *statements)
{
    print(task, out, statements->a, 0);
}
