/* Copies a program's tree with one lane's choices made. A branch that constants then decide gives way to the
 * side taken. In f32 most branches stay, since the side not taken can be why a value is rounded. */
#include "compiler/lower/lower.h"
#include "compiler/plain/plain.h"

typedef struct {
    const char *name;
    double value;
} known;

/* The program, or one call of a function. */
typedef struct {
    gk_rewriter *r;
    const gk_ast *scope; /* the FN, or the program's LIST */
    uint32_t call_site;
    int whens; /* how many `when` blocks enclose the statement that is being copied */
    GK_LIST(known) constants;
} frame;

static gk_ast *copy(frame *f, const gk_ast *ast);
static void copy_statements(frame *f, const gk_ast *list, gk_ast *into, bool always_runs);

/* ---- Constants ---- */

static bool value_of_name(const frame *f, const char *name, double *value)
{
    const gk_module *module = f->r->module;
    for (size_t i = 0; i < f->constants.count; i++)
        if (!strcmp(f->constants.at[i].name, name)) return *value = f->constants.at[i].value, true;
    for (size_t i = 0; i < module->params.count && !module->params.at[i].call; i++)
        if (!strcmp(module->params.at[i].name, name))
            return *value = f->r->params[i], !gk_count_writes(f->scope, name);
    return false;
}

static bool is_constant(const frame *f, const gk_ast *ast, double *value)
{
    double a, b = 0;
    if (ast->kind == GK_AST_NUMBER) return *value = ast->number, true;
    if (ast->kind == GK_AST_NAME) return value_of_name(f, ast->text, value);
    if (ast->kind != GK_AST_OPERATOR || !is_constant(f, ast->a, &a) ||
        (ast->b && !is_constant(f, ast->b, &b)))
        return false;
    gk_lowering lo = {.graph = gk_graph_new(f->r->task, GK_UNTYPED, 4), .scope = &(gk_scope){0}};
    const gk_value v = gk_operator(&lo, ast->text, gk_const(lo.graph, a), ast->b ? gk_const(lo.graph, b) : 0);
    *value = gk_at(lo.graph, v)->number;
    return true;
}

/* Whether the test is known, and its branch can go. */
static bool is_decided(const frame *f, const gk_ast *test, bool *holds)
{
    double value;
    if (!is_constant(f, test, &value)) return false;
    *holds = value < 0 || value > 0;
    return true;
}

static void note_constant(frame *f, const char *name, const gk_ast *value, const frame *of_value)
{
    double number;
    if (gk_buffer_number(name) < 0 && is_constant(of_value, value, &number) &&
        gk_count_writes(f->scope, name) == 1)
        GK_PUSH(f->r->task, f->constants) = (known){name, number};
}

/* ---- Calls ---- */

static const gk_ast *own_function(const gk_rewriter *r, const char *name)
{
    GK_EACH (ast, r->module->ast)
        if (ast->kind == GK_AST_FN && !strcmp(ast->a->text, name)) return ast;
    return NULL;
}

static const gk_ast *argument_at(const gk_ast *call, size_t number)
{
    const gk_ast *argument = call->b->a;
    while (number--) argument = argument->next;
    return argument;
}

static uint64_t follows_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *source)
{
    const gk_value *arg = gk_at(graph, v)->arg;
    return v == *(const gk_value *)source || facts[arg[0]] || facts[arg[1]] || facts[arg[2]];
}

/* An argument that is f32 even without the choice's own history, and so has the choice rounded to that. It is
 * the one picked if that will do, or if none will. */
static size_t find_rounding(const gk_rewriter *r, const gk_param *param, size_t picked)
{
    const size_t count = param->call->b->count;
    if (!r->is_f32 || !r->is_f32[param->arguments[count]]) return picked;
    const uint64_t *follows = gk_propagate(r->graph, follows_rule, &param->arguments[count]);
    for (size_t i = 0; i < count; i++) {
        const size_t other = (picked + i) % count;
        if (r->is_f32[param->arguments[other]] && !follows[param->arguments[other]]) return other;
    }
    for (size_t i = 0; i < count; i++)
        if (r->is_f32[param->arguments[(picked + i) % count]]) return (picked + i) % count;
    return picked;
}

static gk_ast *make_choice(frame *f, const gk_param *param, double value)
{
    gk_rewriter *r = f->r;
    r->changes++;
    if (!param->arguments) return gk_new_number(r, value);
    gk_ast *chosen = copy(f, argument_at(param->call, (size_t)value));
    const size_t other = find_rounding(r, param, (size_t)value);
    if (other == (size_t)value) return chosen;
    gk_ast *rounded = gk_new_ast(r, GK_AST_CHOICE, NULL, gk_new_number(r, 1), chosen);
    rounded->c = copy(f, argument_at(param->call, other));
    return rounded;
}

/* Gives the name under which a copy of a function stands in the plain program. */
static const char *add_variant(gk_rewriter *r, gk_ast *fn)
{
    gk_text text = {0};
    gk_unparse(r->task, &text, fn);
    uint32_t *index = gk_map_slot(r->task, &r->variant_texts, text.at, text.count);
    if (*index) return r->variants.at[*index - 1].fn->a->text;
    const char *stem = fn->a->text, *name = stem;
    for (int number = 2;
         gk_map_get(&r->variant_names, name, strlen(name)) || (name != stem && own_function(r, name));)
        name = gk_format(r->task, "%.240s_%d", stem, number++);
    const bool has_effects = gk_has_effects(r, fn);
    GK_PUSH(r->task, r->variants) = (gk_fn_variant){fn, has_effects};
    *index = *gk_map_slot(r->task, &r->variant_names, name, strlen(name)) = (uint32_t)r->variants.count;
    return fn->a->text = name;
}

static uint32_t site_of(const frame *caller, const gk_ast *call)
{
    const gk_call_site *sites = caller->r->module->call_sites.at;
    uint32_t site = caller->call_site;
    while (sites[site].ast != call || sites[site].call != caller->call_site) site++;
    return site + 1;
}

/* The call's argument for a formal, which is in this position, or NULL. */
static gk_ast *find_argument(const gk_ast *call, const gk_ast *formal, size_t position)
{
    for (gk_ast *item = call->b->a; item; item = item->next, position--)
        if (item->kind == GK_AST_NAMED ? !strcmp(item->text, formal->text) : !position) return item;
    return NULL;
}

static bool is_call(const gk_rewriter *r, const gk_ast *ast, const void *user)
{
    (void)r, (void)user;
    return ast->kind == GK_AST_CALL;
}

/* Keeps the formals that the function still reads, and the call's arguments for them. */
static void drop_unused_formals(gk_rewriter *r, gk_ast *fn, gk_ast *call, gk_ast *const *given)
{
    gk_ast *formals = gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL),
           *arguments = gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL);
    bool *unused = GK_NEW(r->task, bool, fn->b->count);
    size_t i = 0;
    GK_EACH (formal, fn->b) {
        unused[i] = !gk_count_reads(fn, formal->text) && !gk_has_effects(r, given[i] ? given[i] : formal);
        i++;
    }
    i = 0;
    for (gk_ast *formal = fn->b->a, *next; formal; formal = next, i++) {
        next = formal->next;
        if (unused[i]) continue;
        gk_append_ast(formals, formal);
        if (given[i]) gk_append_ast(arguments, given[i]);
    }
    fn->b = formals;
    call->b = arguments;
}

/* A function that the lane leaves as it is stays a function. */
static gk_ast *copy_own_call(frame *caller, const gk_ast *original, const gk_ast *fn, bool as_statement)
{
    gk_rewriter *r = caller->r;
    gk_ast *call = gk_new_ast(r, GK_AST_CALL, NULL, copy(caller, original->a), copy(caller, original->b));
    const size_t changes = r->changes;
    frame f = {.r = r, .scope = fn, .call_site = site_of(caller, original)};
    gk_ast *own =
        gk_new_ast(r, GK_AST_FN, NULL, copy(&f, fn->a), gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL));
    gk_ast **given = GK_NEW(r->task, gk_ast *, fn->b->count);
    size_t position = 0;
    GK_EACH (formal, fn->b) {
        gk_ast *argument = given[own->b->count] =
            *formal->text == '*' ? NULL : find_argument(call, formal, position++);
        /* A default that is not used was never lowered, so a choice in it has no value. */
        const bool keeps_default = !argument || !gk_any_node(r, formal, is_call, NULL);
        gk_append_ast(own->b, gk_new_ast(r, GK_AST_NAMED, formal->text,
                                         keeps_default ? copy(&f, formal->a) : NULL, NULL));
        if (argument)
            note_constant(&f, formal->text, argument->kind == GK_AST_NAMED ? argument->a : argument, caller);
        if (!argument && formal->a) note_constant(&f, formal->text, own->b->last->a, &f);
    }
    copy_statements(&f, fn->c, own->c = gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL), true);
    gk_declare_lost_names(r, fn, own, own->c);
    gk_prune(r, own->c);
    gk_ast *inlined =
        r->changes == changes || as_statement ? NULL : gk_inline_call(r, caller->scope, own, given);
    if (inlined) return inlined;
    if (r->changes != changes) drop_unused_formals(r, own, call, given);
    call->a->text = add_variant(r, own);
    return call;
}

static gk_ast *copy_call(frame *f, const gk_ast *call, bool as_statement)
{
    const gk_module *module = f->r->module;
    for (size_t i = 0; i < module->params.count; i++)
        if (module->params.at[i].call == call && module->params.at[i].call_site == f->call_site)
            return make_choice(f, &module->params.at[i], f->r->params[i]);
    const gk_ast *fn = own_function(f->r, call->a->text);
    return fn ? copy_own_call(f, call, fn, as_statement)
              : gk_new_ast(f->r, GK_AST_CALL, NULL, copy(f, call->a), copy(f, call->b));
}

/* ---- Expressions ---- */

/* `and` and `or`, where one side is known. Both sides always run, so the other has to stay if it has
 * effects. */
static gk_ast *fold_logic(frame *f, gk_ast *ast)
{
    gk_rewriter *r = f->r;
    bool holds;
    gk_ast *other = is_decided(f, ast->a, &holds) ? ast->b : is_decided(f, ast->b, &holds) ? ast->a : NULL;
    if (!other || gk_has_effects(r, other)) return ast;
    r->changes++;
    if (holds == (*ast->text == 'o')) return gk_new_number(r, holds);
    const bool is_truth = other->kind == GK_AST_OPERATOR && !strchr("+-*/%", *other->text);
    return is_truth ? other : gk_new_ast(r, GK_AST_OPERATOR, "!=", other, gk_new_number(r, 0));
}

static gk_ast *copy_index(frame *f, const gk_ast *ast)
{
    gk_rewriter *r = f->r;
    gk_ast *x = copy(f, ast->a), *index = copy(f, ast->b);
    double number;
    bool is_buffer = gk_is_name(ast->a, "buf") && f->scope == r->module->ast;
    for (size_t i = 0; is_buffer && i < r->module->names.count; i++)
        is_buffer = strcmp(r->module->names.at[i], "buf") != 0;
    if (is_buffer && is_constant(f, index, &number) && number >= 0 && number < GK_MAX_BUFFERS)
        return gk_new_ast(r, GK_AST_NAME, gk_format(r->task, "buf%d", (int)number), NULL, NULL);
    return ast->a->kind == GK_AST_NAME ? gk_new_ast(r, GK_AST_INDEX, NULL, x, index)
                                       : gk_new_index(r, f->scope, x, index);
}

static gk_ast *copy(frame *f, const gk_ast *ast)
{
    gk_rewriter *r = f->r;
    if (!ast) return NULL;
    if (ast->kind == GK_AST_CALL) return copy_call(f, ast, false);
    if (ast->kind == GK_AST_INDEX) return copy_index(f, ast);
    gk_ast *own = gk_new_ast(r, ast->kind, ast->text, NULL, NULL);
    own->number = ast->number;
    if (ast->kind == GK_AST_LIST) {
        GK_EACH (item, ast) gk_append_ast(own, copy(f, item));
        return own;
    }
    own->a = copy(f, ast->a);
    bool holds;
    if (ast->kind == GK_AST_CHOICE && !r->is_f32 && is_decided(f, own->a, &holds))
        return r->changes++, copy(f, holds ? ast->b : ast->c);
    own->b = copy(f, ast->b);
    own->c = copy(f, ast->c);
    return ast->kind == GK_AST_OPERATOR && strchr("ao", *ast->text) && !r->is_f32 ? fold_logic(f, own) : own;
}

/* ---- Statements ---- */

/* Whether an `if` has to stay for this node. A var is declared whether or not its branch is taken, and in a
 * `when` an assignment can declare one. */
static bool needs_branch(const gk_rewriter *r, const gk_ast *ast, const void *user)
{
    const frame *f = user;
    return ast->kind == GK_AST_VAR || ast->kind == GK_AST_WHEN || (f->whens && ast->kind == GK_AST_ASSIGN) ||
           (r->is_f32 && (ast->kind == GK_AST_ASSIGN || ast->kind == GK_AST_RETURN));
}

static gk_ast *copy_block(frame *f, const gk_ast *list)
{
    gk_ast *own = gk_new_ast(f->r, GK_AST_LIST, NULL, NULL, NULL);
    if (list) copy_statements(f, list, own, false);
    return own;
}

static void copy_branch(frame *f, const gk_ast *ast, gk_ast *into, bool always_runs)
{
    gk_ast *test = copy(f, ast->a);
    bool holds;
    if (ast->kind == GK_AST_IF && is_decided(f, test, &holds) && !gk_any_node(f->r, ast, needs_branch, f)) {
        f->r->changes++;
        if (holds || ast->c) copy_statements(f, holds ? ast->b : ast->c, into, always_runs);
        return;
    }
    f->whens += ast->kind == GK_AST_WHEN;
    gk_ast *own = gk_new_ast(f->r, ast->kind, NULL, test, copy_block(f, ast->b));
    f->whens -= ast->kind == GK_AST_WHEN;
    own->c = copy_block(f, ast->c);
    gk_append_ast(into, own);
}

static void copy_statements(frame *f, const gk_ast *list, gk_ast *into, bool always_runs)
{
    GK_EACH (ast, list) {
        if (into->last && into->last->kind == GK_AST_RETURN) return;
        switch (ast->kind) {
        case GK_AST_FN:
        case GK_AST_PARAM:
        case GK_AST_REQUIRE:
        case GK_AST_TABLE:
        case GK_AST_PRECISION: break; /* plain.c declares what is needed */
        case GK_AST_IF:
        case GK_AST_WHEN: copy_branch(f, ast, into, always_runs); break;
        case GK_AST_CALL: gk_append_ast(into, copy_call(f, ast, true)); break;
        case GK_AST_FOR:
            gk_append_ast(into, gk_new_ast(f->r, GK_AST_FOR, NULL, copy(f, ast->a), copy(f, ast->b)));
            into->last->c = copy_block(f, ast->c);
            break;
        default:
            gk_append_ast(into, copy(f, ast));
            if (ast->kind == GK_AST_ASSIGN && always_runs && ast->a->a->kind == GK_AST_NAME)
                note_constant(f, ast->a->a->text, into->last->b, f);
        }
    }
}

gk_ast *gk_specialize_tree(gk_rewriter *r)
{
    frame f = {.r = r, .scope = r->module->ast};
    gk_ast *statements = gk_new_ast(r, GK_AST_LIST, NULL, NULL, NULL);
    copy_statements(&f, r->module->ast, statements, true);
    gk_declare_lost_names(r, r->module->ast, statements, statements);
    return statements;
}
