/* Shared by the files that lower a syntax tree to a module.
 *
 * Calls are inlined, and branches are if-converted: both sides are evaluated, and a SELECT merges what they
 * assign. That is why an indicator advances on every bar, even inside an `if`. */
#pragma once

#include "compiler/ir/module.h"

enum { GK_MAX_VALUES = 16 /* that a function returns */, GK_MAX_ARGUMENTS = 64, GK_MAX_LOOPS = 16 };

typedef struct {
    gk_value value; /* NaN where it is not assigned */
    enum { GK_UNSET, GK_MAYBE_SET, GK_SET } state;
} gk_binding;

/* A read of a variable's history, which is completed once its value at the end of the bar is known. `node` is
 * the PAST or, in a `when` block, the PHI that holds the value from one of the block's bars to the next. */
typedef struct {
    gk_value node, clock;
    gk_span span;
} gk_past;

/* A guard is the list of conditions under which a statement takes effect, from the innermost outwards. */
typedef struct gk_guard_test {
    gk_value test;
    bool holds;
    const struct gk_guard_test *outer;
} gk_guard_test;

typedef struct {
    const char *name;
    enum { GK_PLAIN, GK_VAR, GK_PARAM, GK_COUNTER, GK_LOOKUP_NAME, GK_BINS_NAME } kind;
    uint32_t number; /* for bins, their index in the module */
    int buffer;      /* N of bufN, or -1 */
    struct gk_scope *scope;
    gk_span span; /* where it is first assigned */
    gk_binding now;
    gk_value phi;
    GK_LIST(gk_past) pasts; /* the reads of its history */
    uint32_t stamp;         /* scratch, so that a walk visits it only once */
    size_t merge_index;     /* scratch, for gk_if_convert */
} gk_variable;

/* The top level, or one call. */
typedef struct gk_scope {
    struct gk_scope *caller;
    const gk_ast *fn;
    bool in_prelude, on_account, closed; /* `on_account`: part of the account or of an order, and so f64 */
    int loops_outside;                   /* how many loops are around the call */
    uint32_t call_site;
    gk_map names; /* maps a name to its index in `variables`, plus 1 */
    GK_LIST(gk_variable *) variables;
    gk_variable *returned[GK_MAX_VALUES], *done;
    uint32_t value_count, returns_seen;
} gk_scope;

typedef struct {
    gk_variable *variable;
    gk_binding binding;
} gk_change;

typedef struct {
    uint32_t count;
    gk_value at[GK_MAX_VALUES];
} gk_returned;

typedef struct {
    gk_task *task;
    const gk_prelude *prelude;
    gk_module *module;
    gk_graph *graph;
    gk_scope *scope, *top, *account;
    gk_map functions, inputs, calls;
    GK_LIST(const gk_ast *) own_functions;
    GK_LIST(gk_returned) call_values;
    GK_LIST(gk_change) undo;
    GK_LIST(gk_value) sink_values;
    GK_LIST(gk_value) buffer_indices;
    GK_LIST(gk_variable *) sink_variables; /* for each sink, NULL or the variable that it reads */
    gk_variable *last_assigned, *last_declared;
    gk_map *called;     /* the names of the program's functions that have been lowered */
    bool trial;         /* only the uncalled functions are being lowered, to find their errors */
    bool without_books; /* _keeps_books is known to be 0 */
    int buffers;        /* one more than the highest bufN named */

    const gk_guard_test *guard;
    gk_value invariant_guard; /* the part of `guard` that is the same on every bar */
    gk_value clock;           /* in a `when` block, true on the bars where it runs; else 0 */
    GK_LIST(gk_past) clocks;  /* the test of each `when` */
    bool exact;               /* the nodes being emitted stay f64 */
    int choices, loops, nesting;
    gk_value loop, passes;        /* the innermost loop; the product of the counts known before the run */
    gk_value data_passes;         /* the product of the counts of the loops whose bounds come from the data */
    const gk_ast *looped;         /* the program's call inside that loop, if one is being lowered */
    struct gk_choosing *choosing; /* the innermost `choose` around the expression being lowered */
    uint32_t stamp;
    size_t work;

    /* The call by which the program entered the prelude. Errors inside the prelude point at it. */
    const gk_ast *entry;
    const gk_value *entry_values;
    const gk_ast *const *entry_arguments;
    size_t entry_count;
} gk_lowering;

/* ---- scope.c: names and if-conversion ---- */

gk_span gk_blame(const gk_lowering *lo, gk_span span);
#define gk_refuse(lo, span, ...)                                                                             \
    gk_fail_at((lo)->task, &(lo)->module->source, gk_blame(lo, span), __VA_ARGS__)
int gk_buffer_number(const char *name);
void gk_open_scope(gk_lowering *lo, gk_scope *scope, const gk_ast *body);
void gk_close_scope(gk_lowering *lo);
gk_variable *gk_declare(gk_lowering *lo, const char *name, gk_span span);
gk_variable *gk_hidden_variable(gk_lowering *lo, double initial);
gk_variable *gk_find_variable_in(const gk_scope *scope, const char *name);
gk_variable *gk_find_variable(gk_lowering *lo, const char *name);
uint32_t gk_add_call_site(gk_lowering *lo, const gk_scope *scope, const char *name, const char *suffix);
void gk_start_state(gk_lowering *lo, gk_variable *variable, gk_value initial);
gk_binding gk_current(gk_lowering *lo, gk_variable *variable);
gk_value gk_read(gk_lowering *lo, gk_variable *variable, gk_span span);
void gk_assign(gk_lowering *lo, gk_variable *variable, gk_value value);
void gk_rebind(gk_lowering *lo, gk_variable *variable, gk_binding binding);

/* The AND of the guard's conditions whose loop depth is from `least` to `most`. */
gk_value gk_guard_of(gk_lowering *lo, int least, int most);

/* Calls visit for each NAME that the statements assign, and for `buf[i]`. */
typedef void gk_visit_fn(gk_lowering *lo, const gk_ast *statement, const gk_ast *target, void *user);
void gk_each_target(gk_lowering *lo, const gk_ast *statements, gk_visit_fn *visit, void *user);

/* Lowers `yes` where `test` holds and `no` elsewhere, and selects between what the two give. */
typedef gk_value gk_arm_fn(gk_lowering *lo, const gk_ast *ast);
gk_value gk_if_convert(gk_lowering *lo, gk_value test, gk_arm_fn *arm, const gk_ast *yes, const gk_ast *no);

/* ---- expression.c ---- */

gk_value gk_emit_node(gk_lowering *lo, gk_node node);
gk_value gk_op2(gk_lowering *lo, gk_op op, gk_value a, gk_value b);
gk_value gk_select(gk_lowering *lo, gk_value test, gk_value yes, gk_value no);
gk_value gk_operator(gk_lowering *lo, const char *text, gk_value a, gk_value b);
gk_value gk_expression(gk_lowering *lo, const gk_ast *ast);
gk_value gk_condition(gk_lowering *lo, const gk_ast *ast);
void gk_write_buffer(gk_lowering *lo, const gk_ast *target, const char *update, gk_value value);
bool gk_is_buffer_index(gk_lowering *lo, const gk_ast *ast);
void gk_spend(gk_lowering *lo, size_t steps, gk_span span);
void gk_descend(gk_lowering *lo, gk_span span);
double gk_constant(gk_lowering *lo, const gk_ast *ast, const char *what);

/* ---- history.c: history, and `when` ---- */

gk_value gk_history(gk_lowering *lo, const gk_ast *ast);
gk_value gk_look_around(gk_lowering *lo, gk_value x, gk_value lag, gk_value center, gk_span span);
void gk_end_bar(gk_lowering *lo, gk_variable *variable);
void gk_when(gk_lowering *lo, const gk_ast *ast);
void gk_check_clocks(gk_lowering *lo);

/* ---- across.c: operations across symbols ---- */

/* Lowers a primitive such as _xsum(x, group), or gives 0 if the call is of no such primitive. */
gk_value gk_across(gk_lowering *lo, const gk_ast *call, const gk_value *arg, bool has_group);
void gk_check_portfolio_results(gk_lowering *lo);

/* ---- lookups.c: lookups and bins ---- */

void gk_declare_lookup_or_bins(gk_lowering *lo, const gk_ast *ast);
void gk_define_lookup_or_bins(gk_lowering *lo, const gk_ast *ast);

/* The lookup that `ast` names, or 0. */
gk_value gk_lookup_named(gk_lowering *lo, const gk_ast *ast);
gk_value gk_read_entry(gk_lowering *lo, gk_value table, const gk_ast *index);

/* Lowers `h[i] += weight`. Gives false, having done nothing, if the target is not a bin. */
bool gk_add_to_bins(gk_lowering *lo, const gk_ast *target, const char *update, gk_value weight);

/* ---- check.c: numbers that are known before the run ---- */

uint32_t gk_add_sink(gk_lowering *lo, gk_sink sink, gk_value value, gk_variable *variable);
void gk_need_invariant(gk_lowering *lo, gk_value v, gk_span span, const char *what);
gk_value gk_is_whole(gk_lowering *lo, gk_value v);
gk_value gk_passes_check(gk_lowering *lo, const gk_sink *check, gk_value v);

/* Adds a check of v before the run, and sets *site to its sink. Use the result in place of v. */
gk_value gk_checked(gk_lowering *lo, gk_value v, gk_sink check, uint32_t *site);

/* Refuses the run, with the message `cause`, if v is `number` in any lane. v must not vary between bars. */
void gk_forbid(gk_lowering *lo, gk_value v, double number, gk_span span, const char *cause);

/* Makes the run fail, with the message `cause`, on any bar where `test` and the guard both hold. */
void gk_fail_where(gk_lowering *lo, gk_value test, gk_span span, const char *cause);
void gk_warn_of_zero_buffers(gk_lowering *lo);

/* ---- choice.c ---- */

gk_value gk_choose(gk_lowering *lo, const gk_ast *call);

/* Lowers the program's call of `between`, from inside it. `bounds` has its first value, its last and its
 * step. */
gk_value gk_between(gk_lowering *lo, const gk_value *bounds);
void gk_name_choices(gk_lowering *lo);

/* ---- call.c, loop.c, statement.c ---- */

gk_returned gk_call(gk_lowering *lo, const gk_ast *call);
gk_returned gk_inline(gk_lowering *lo, const gk_ast *fn, bool in_prelude, const gk_value *values);
const gk_ast *gk_find_function(const gk_lowering *lo, const char *name, bool *in_prelude);
void gk_need_no_loop(gk_lowering *lo, gk_span span);
bool gk_is_order(const gk_ast *fn);
void gk_loop(gk_lowering *lo, const gk_ast *ast);
gk_value gk_statements(gk_lowering *lo, const gk_ast *first);
void gk_top_level(gk_lowering *lo);
