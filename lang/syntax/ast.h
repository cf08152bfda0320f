/* The syntax tree. The parser checks only the syntax; compiler/lower/ resolves names and checks meaning. */
#pragma once

#include "lang/base/diag.h"

enum { GK_MAX_SOURCE = 4 << 20, GK_MAX_NAME = 255, GK_MAX_DEPTH = 1000 };

// clang-format off
/*      kind       text       a          b          c */
#define GK_AST_KINDS(X)                                                                                      \
    X(NUMBER)   /*                                        */                                                 \
    X(NAME)     /* name                                   */                                                 \
    X(OPERATOR) /* operator   operand    operand?         */                                                 \
    X(CHOICE)   /*            condition  value      value */                                                 \
    X(INDEX)    /*            value      index            */                                                 \
    X(CALL)     /*            NAME       LIST             */                                                 \
    X(NAMED)    /* name       value?                          a named argument, a formal, or `*`  */         \
    X(RANGE)    /*            first      last       step? */                                                 \
    X(LIST)     /*            first                           items are linked by `next` */                  \
    X(ASSIGN)   /* operator?  LIST       value            */                                                 \
    X(VAR)      /*            NAME       value            */                                                 \
    X(PARAM)    /*            NAME       value, RANGE or LIST */                                             \
    X(REQUIRE)  /*            condition                   */                                                 \
    X(IF)       /*            condition  LIST       LIST? */                                                 \
    X(FOR)      /*            NAME       RANGE      LIST  */                                                 \
    X(WHEN)     /*            condition  LIST             */                                                 \
    X(TABLE)    /*            NAME       LIST?            */                                                 \
    X(BINS)     /*            NAME       count      start? */                                                \
    X(FN)       /*            NAME       LIST       LIST  */                                                 \
    X(RETURN)   /*            LIST                        */                                                 \
    X(OUT)      /*            LIST       value?           */                                                 \
    X(RESULT)   /*            LIST       value?           */                                                 \
    X(PRECISION) /*           NAME                        */
// clang-format on

typedef enum {
#define X(kind) GK_AST_##kind,
    GK_AST_KINDS(X)
#undef X
} gk_ast_kind;

typedef struct gk_ast {
    gk_ast_kind kind;
    uint32_t height, count; /* the depth of this subtree; the number of a LIST's items */
    gk_span span;
    const char *text;
    double number;
    struct gk_ast *a, *b, *c, *next, *last;
} gk_ast;

#define GK_EACH(item, list) for (const gk_ast *item = (list)->a; item; item = item->next)

/* Gives the LIST of a program's statements, in the task's arena. */
const gk_ast *gk_parse(gk_task *task, const gk_source *source);

/* Finds the first `most` numbers in a program's text, and gives how many there are of those. */
size_t gk_scan_numbers(gk_task *task, const gk_source *source, gk_span *spans, double *values, size_t most);

void gk_print_ast(gk_task *task, gk_text *out, const gk_ast *statements);

/* Writes a statement, and those that follow it, as a program's text. */
void gk_unparse(gk_task *task, gk_text *out, const gk_ast *first);

/* ---- For the scanner and the grammar ---- */

typedef struct {
    gk_task *task;
    const gk_source *source;
    uint32_t offset;
    GK_LIST(uint32_t) open; /* the offsets of brackets not yet closed */
    gk_ast *program;
} gk_parser;

gk_ast *gk_ast_new(gk_parser *p, gk_span span, gk_ast_kind kind, const char *text, gk_ast *a, gk_ast *b,
                   gk_ast *c);

/* Adds `item`, unless it is NULL, to `list`, or to a new list if that is NULL. */
gk_ast *gk_ast_append(gk_parser *p, gk_span span, gk_ast *list, gk_ast *item);
