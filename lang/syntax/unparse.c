/* Writes a syntax tree as the text of a program, with no more brackets than the grammar needs. */
#include "lang/syntax/ast.h"

#include <math.h>

/* How tightly each form binds, as in parser.y. */
enum { ANY, CHOICE, OR, AND, NOT, COMPARE, SUM, PRODUCT, SIGN, POWER, ATOM };

typedef struct {
    gk_task *task;
    gk_text *out;
} writer;

#define PUT(w, ...) gk_print((w)->task, (w)->out, __VA_ARGS__)

static int binding_of(const gk_ast *ast)
{
    if (ast->kind == GK_AST_NUMBER)
        return isinf(ast->number) ? PRODUCT : signbit(ast->number) && !isnan(ast->number) ? SIGN : ATOM;
    if (ast->kind != GK_AST_OPERATOR) return ast->kind == GK_AST_CHOICE ? CHOICE : ATOM;
    if (!ast->b) return *ast->text == 'n' ? NOT : SIGN;
    if (!strcmp(ast->text, "**")) return POWER;
    if (strchr("ao", *ast->text)) return *ast->text == 'a' ? AND : OR;
    return strchr("+-", *ast->text) ? SUM : strchr("*/%", *ast->text) ? PRODUCT : COMPARE;
}

static void expression(const writer *w, const gk_ast *ast, int least);

/* Writes `before`, and then the expression if there is one. */
static void part(const writer *w, const char *before, const gk_ast *ast, int least)
{
    if (!ast) return;
    PUT(w, "%s", before);
    expression(w, ast, least);
}

static void enclosed(const writer *w, const char *open, const gk_ast *ast, const char *close)
{
    part(w, open, ast, ANY);
    PUT(w, "%s", close);
}

/* Puts it in brackets if it binds less tightly than `least`. */
static void expression(const writer *w, const gk_ast *ast, int least)
{
    const int own = binding_of(ast);
    if (own < least) PUT(w, "(");
    switch (ast->kind) {
    case GK_AST_NUMBER:
        PUT(w, "%s",
            !isinf(ast->number) ? gk_digits(w->task, ast->number)
            : ast->number > 0   ? "1 / 0"
                                : "-1 / 0");
        break;
    case GK_AST_OPERATOR:
        if (!ast->b) {
            part(w, own == NOT ? "not " : ast->text, ast->a, own == NOT ? NOT : POWER);
            break;
        }
        expression(w, ast->a, own + (own == COMPARE || own == POWER));
        part(w, gk_format(w->task, " %s ", ast->text), ast->b, own + (own != POWER));
        break;
    case GK_AST_CHOICE:
        expression(w, ast->a, OR);
        part(w, " ? ", ast->b, OR);
        part(w, " : ", ast->c, CHOICE);
        break;
    case GK_AST_INDEX:
    case GK_AST_CALL:
        expression(w, ast->a, ATOM);
        enclosed(w, ast->kind == GK_AST_CALL ? "(" : "[", ast->b, ast->kind == GK_AST_CALL ? ")" : "]");
        break;
    case GK_AST_RANGE:
        expression(w, ast->a, ANY);
        part(w, "..", ast->b, ANY);
        part(w, " step ", ast->c, ANY);
        break;
    case GK_AST_LIST:
        GK_EACH (item, ast) part(w, item == ast->a ? "" : ", ", item, ANY);
        break;
    default: /* a name, or a named argument */ PUT(w, "%s", ast->text); part(w, " = ", ast->a, ANY);
    }
    if (own < least) PUT(w, ")");
}

static void statement(const writer *w, const gk_ast *ast, int depth);

/* A block of one plain statement stays on its line. */
static void block(const writer *w, const gk_ast *list, int depth)
{
    const gk_ast *first = list->a;
    const bool brief = !first || (!first->next && first->kind != GK_AST_IF && first->kind != GK_AST_FOR &&
                                  first->kind != GK_AST_WHEN);
    PUT(w, " {");
    GK_EACH (ast, list) {
        PUT(w, "%s%*s", brief ? " " : "\n", brief ? 0 : 4 * (depth + 1), "");
        statement(w, ast, depth + 1);
    }
    PUT(w, "%s%*s}", brief ? " " : "\n", brief ? 0 : 4 * depth, "");
}

static void statement(const writer *w, const gk_ast *ast, int depth)
{
    static const char *const words[] = {[GK_AST_ASSIGN] = "",        [GK_AST_VAR] = "var ",
                                        [GK_AST_PARAM] = "param ",   [GK_AST_REQUIRE] = "require ",
                                        [GK_AST_IF] = "if ",         [GK_AST_FOR] = "for ",
                                        [GK_AST_WHEN] = "when ",     [GK_AST_TABLE] = "table ",
                                        [GK_AST_BINS] = "bins ",     [GK_AST_FN] = "fn ",
                                        [GK_AST_RETURN] = "return ", [GK_AST_OUT] = "out ",
                                        [GK_AST_RESULT] = "result ", [GK_AST_PRECISION] = "precision "};
    if (!words[ast->kind]) {
        expression(w, ast, ANY);
        return;
    }
    part(w, words[ast->kind], ast->a, ANY);
    switch (ast->kind) {
    case GK_AST_IF:
    case GK_AST_WHEN:
        block(w, ast->b, depth);
        if (!ast->c || !ast->c->a) break;
        PUT(w, " else");
        if (ast->c->a->kind != GK_AST_IF || ast->c->a->next) {
            block(w, ast->c, depth);
            break;
        }
        PUT(w, " ");
        statement(w, ast->c->a, depth);
        break;
    case GK_AST_FOR:
    case GK_AST_FN:
        enclosed(w, ast->kind == GK_AST_FN ? "(" : " in ", ast->b, ast->kind == GK_AST_FN ? ")" : "");
        block(w, ast->c, depth);
        break;
    case GK_AST_BINS:
        enclosed(w, "[", ast->b, "]");
        part(w, " = ", ast->c, ANY);
        break;
    default:
        if (ast->b && ast->b->kind == GK_AST_LIST)
            enclosed(w, " = [", ast->b, "]");
        else
            part(w, gk_format(w->task, " %s= ", ast->text ? ast->text : ""), ast->b, ANY);
    }
}

void gk_unparse(gk_task *task, gk_text *out, const gk_ast *first)
{
    const writer w = {task, out};
    for (const gk_ast *ast = first; ast; ast = ast->next) {
        statement(&w, ast, 0);
        PUT(&w, "\n");
    }
}
