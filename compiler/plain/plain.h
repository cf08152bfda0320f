/* Writes one lane of a program as a plain program, which has no choices and gives the same results. It works
 * on the syntax tree, so that the user's names survive:
 *
 *   specialize.c  copies the tree with the lane's choices made, and takes the branches that those decide
 *   inline.c      writes out a call whose function has come down to one expression
 *   prune.c       drops what no output depends on
 *   plain.c       runs those, and adds the declarations that the program still needs
 *   tree.c        builds nodes, and answers questions about trees */
#pragma once

#include "compiler/ir/module.h"

/* `params` has the lane's value of each of the module's parameters. `lookups` has the entries of each table,
 * or a count of 0 where the text's are to stand. */
const char *gk_write_plain(gk_task *task, const gk_prelude *prelude, const gk_module *module,
                           const double *params, const gk_values *lookups, bool f32);

/* ---- Shared by the files above ---- */

/* A function as some of its calls need it. Calls that make other choices get another variant. */
typedef struct {
    gk_ast *fn;
    bool has_effects; /* it places an order, or adds to bins */
} gk_fn_variant;

typedef struct {
    gk_task *task;
    const gk_prelude *prelude;
    const gk_module *module;
    const gk_graph *graph; /* the module's, with this task */
    const double *params;
    const uint64_t *is_f32; /* of each value of the module; NULL unless the program runs in f32 */
    GK_LIST(gk_fn_variant) variants;
    gk_map variant_names, variant_texts; /* each gives an index, plus 1 */
    size_t changes;                      /* choices made and branches taken, so far */
} gk_rewriter;

gk_ast *gk_new_ast(gk_rewriter *r, gk_ast_kind kind, const char *text, gk_ast *a, gk_ast *b);
gk_ast *gk_new_number(gk_rewriter *r, double number);
void gk_append_ast(gk_ast *list, gk_ast *item);

/* The history or the entry `index` of x, which was not a name before. `scope` is x's function, or the
 * program. */
gk_ast *gk_new_index(gk_rewriter *r, const gk_ast *scope, gk_ast *x, gk_ast *index);

/* The program's statements for the lane, without its functions. Their variants are added to the list. */
gk_ast *gk_specialize_tree(gk_rewriter *r);

/* What a call of `fn` comes to, or NULL if it has to stay a call. `given` has an argument or NULL for each
 * formal. */
gk_ast *gk_inline_call(gk_rewriter *r, const gk_ast *caller, const gk_ast *fn, gk_ast *const *given);

/* Drops the dead statements of a function or the program. */
void gk_prune(gk_rewriter *r, gk_ast *statements);

/* A name whose assignments were all in branches not taken would now be a column. This gives each such name of
 * the scope `before` its starting value, at the top of `statements`, which are those of the scope `after`. */
void gk_declare_lost_names(gk_rewriter *r, const gk_ast *before, const gk_ast *after, gk_ast *statements);

/* How often a tree reads the name, and how often it gives it a value: as a target, a counter or a formal. */
size_t gk_count_reads(const gk_ast *ast, const char *name);
size_t gk_count_writes(const gk_ast *ast, const char *name);

/* Whether any node of a tree passes a test. */
typedef bool gk_ast_test(const gk_rewriter *r, const gk_ast *ast, const void *user);
bool gk_any_node(const gk_rewriter *r, const gk_ast *ast, gk_ast_test *test, const void *user);
bool gk_has_effects(const gk_rewriter *r, const gk_ast *ast);

/* A test for gk_any_node: whether the node calls one of the prelude's orders. */
bool gk_calls_order(const gk_rewriter *r, const gk_ast *ast, const void *user);

static inline bool gk_is_name(const gk_ast *ast, const char *name)
{
    return ast && ast->kind == GK_AST_NAME && !strcmp(ast->text, name);
}

static inline const gk_fn_variant *gk_variant_called(const gk_rewriter *r, const gk_ast *ast)
{
    const uint32_t index =
        ast->kind == GK_AST_CALL ? gk_map_get(&r->variant_names, ast->a->text, strlen(ast->a->text)) : 0;
    return index ? &r->variants.at[index - 1] : NULL;
}
