/* Shared by the files that turn a syntax tree into a unit.
 *
 * Calls are inlined. Both sides of a choice are evaluated, and what they assign is merged by SELECT: that is
 * why an indicator advances on every bar wherever it stands. */
#ifndef GK_LOWER_H
#define GK_LOWER_H

#include "unit.h"

#include <string.h>

enum { GK_MAX_VALUES = 16 /* that a function returns */, GK_MAX_ARGUMENTS = 64, GK_MAX_LOOPS = 16 };

/* The `shift` of a SELECT that only spares the check of a length in lanes that do not use it. */
enum { GK_SPARES = 1 };

typedef struct {
    gk_value value; /* NaN where it is not assigned */
    enum { GK_UNSET, GK_MAYBE_SET, GK_SET } state;
} gk_binding;

/* A PAST, or in a `when` the PHI that holds a value from one of its bars to the next. */
typedef struct {
    gk_value node, clock;
    gk_span span;
} gk_past;

/* The tests under which a statement takes effect, from the innermost outwards. */
typedef struct gk_guard_test {
    gk_value test;
    bool holds;
    const struct gk_guard_test *outer;
} gk_guard_test;

typedef struct {
    const char *name;
    enum { GK_PLAIN, GK_VAR, GK_PARAM, GK_COUNTER, GK_TABLE_NAME, GK_BINS_NAME } kind;
    uint32_t number; /* of bins */
    int buffer;      /* N of bufN, or -1 */
    struct gk_scope *scope;
    gk_span span; /* where it is first assigned */
    gk_binding now;
    gk_value phi;
    GK_LIST(gk_past) pasts; /* that wait for its last value */
    uint32_t stamp;         /* scratch, for visiting it once */
    size_t place;
} gk_variable;

/* The top level, or one call. */
typedef struct gk_scope {
    struct gk_scope *caller;
    const gk_ast *fn;
    bool in_prelude, on_account, closed;
    int loops_outside;
    uint32_t origin;
    gk_map names; /* to an index in `variables`, plus 1 */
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
} gk_tuple;

typedef struct {
    gk_task *task;
    const gk_prelude *prelude;
    gk_unit *unit;
    gk_graph *graph;
    gk_scope *scope, *top, *account;
    gk_map functions, inputs, calls;
    GK_LIST(const gk_ast *) own_functions;
    GK_LIST(gk_tuple) call_values;
    GK_LIST(gk_change) undo;
    GK_LIST(gk_value) root_values;
    GK_LIST(gk_value) buffer_indices;
    GK_LIST(gk_variable *) root_variables; /* beside the roots; NULL where the value is known */
    gk_variable *last_assigned, *last_declared;
    gk_map *called; /* the names of the program's functions that have been lowered */
    bool trial;     /* the others are lowered in place of the program, for their errors */
    int buffers;    /* one more than the highest bufN named */

    const gk_guard_test *guard;
    gk_value fixed_guard;    /* the part of that which is the same on every bar */
    gk_value clock;          /* in a `when`, holds on the bars that count; else 0 */
    GK_LIST(gk_past) clocks; /* the test of each `when` */
    bool exact;              /* what is emitted stays f64 */
    int choices, loops, nesting;
    gk_value loop, passes; /* the innermost loop, and how often its body runs in a bar */
    gk_value data_passes;  /* that times this, for the loops whose bounds come from the data */
    const gk_ast *looped;  /* the program's call that stands in that loop, if one is being lowered */
    uint32_t stamp;
    size_t work;

    /* The call by which the program entered the prelude, where faults inside are reported. */
    const gk_ast *entry;
    const gk_value *entry_values;
    const gk_ast *const *entry_arguments;
    size_t entry_count;
} gk_lowering;

/* ---- scope.c: names, and the merging of choices ---- */

_Noreturn void gk_refuse(gk_lowering *lo, gk_span span, const char *format, ...) GK_PRINTF(3, 4);
gk_span gk_blame(const gk_lowering *lo, gk_span span);
int gk_buffer_number(const char *name);
void gk_open_scope(gk_lowering *lo, gk_scope *scope, const gk_ast *body);
void gk_close_scope(gk_lowering *lo);
gk_variable *gk_declare(gk_lowering *lo, const char *name, gk_span span);
gk_variable *gk_hidden_variable(gk_lowering *lo, double initial);
gk_variable *gk_lookup_in(const gk_scope *scope, const char *name);
gk_variable *gk_lookup(gk_lowering *lo, const char *name);
uint32_t gk_add_origin(gk_lowering *lo, const gk_scope *scope, const char *name, const char *suffix);
void gk_start_state(gk_lowering *lo, gk_variable *variable, gk_value initial);
gk_binding gk_current(gk_lowering *lo, gk_variable *variable);
gk_value gk_read(gk_lowering *lo, gk_variable *variable, gk_span span);
void gk_assign(gk_lowering *lo, gk_variable *variable, gk_value value);
void gk_rebind(gk_lowering *lo, gk_variable *variable, gk_binding binding);

/* The guard's tests that depend on loops `least` to `most` deep, as one. */
gk_value gk_guard_of(gk_lowering *lo, int least, int most);

/* Calls visit for each NAME that the statements assign, and for `buf[i]`. */
typedef void gk_visit_fn(gk_lowering *lo, const gk_ast *statement, const gk_ast *target, void *user);
void gk_each_target(gk_lowering *lo, const gk_ast *statements, gk_visit_fn *visit, void *user);

/* Lowers `yes` where `test` holds and `no` elsewhere, and selects between what the two give. */
typedef gk_value gk_arm_fn(gk_lowering *lo, const gk_ast *ast);
gk_value gk_choose(gk_lowering *lo, gk_value test, gk_arm_fn *arm, const gk_ast *yes, const gk_ast *no);

/* ---- expression.c ---- */

gk_value gk_emit_node(gk_lowering *lo, gk_node node);
gk_value gk_op2(gk_lowering *lo, gk_op op, gk_value a, gk_value b);
gk_value gk_select(gk_lowering *lo, gk_value test, gk_value yes, gk_value no);
gk_value gk_operator(gk_lowering *lo, const char *text, gk_value a, gk_value b);
gk_value gk_expression(gk_lowering *lo, const gk_ast *ast);
gk_value gk_condition(gk_lowering *lo, const gk_ast *ast);
gk_value gk_read_name(gk_lowering *lo, const char *name, gk_span span);
void gk_write_buffer(gk_lowering *lo, const gk_ast *target, const char *update, gk_value value);
bool gk_is_buffer_index(gk_lowering *lo, const gk_ast *ast);
void gk_spend(gk_lowering *lo, size_t steps, gk_span span);
void gk_descend(gk_lowering *lo, gk_span span);
double gk_constant(gk_lowering *lo, const gk_ast *ast, const char *what);

/* ---- time.c: history, and `when` ---- */

gk_value gk_history(gk_lowering *lo, const gk_ast *ast);
gk_value gk_look_around(gk_lowering *lo, gk_value x, gk_value lag, gk_value center, gk_span span);
void gk_end_bar(gk_lowering *lo, gk_variable *variable);
void gk_when(gk_lowering *lo, const gk_ast *ast);
void gk_check_clocks(gk_lowering *lo);

/* ---- arrays.c: tables and bins ---- */

void gk_declare_array(gk_lowering *lo, const gk_ast *ast);
void gk_fill_array(gk_lowering *lo, const gk_ast *ast);

/* The table that `ast` names, or 0. */
gk_value gk_table_named(gk_lowering *lo, const gk_ast *ast);
gk_value gk_read_entry(gk_lowering *lo, gk_value table, const gk_ast *index);

/* Does nothing, and gives false, unless the target is one of some bins. */
bool gk_add_to_bins(gk_lowering *lo, const gk_ast *target, const char *update, gk_value weight);

/* ---- check.c: numbers that are known before the run ---- */

uint32_t gk_add_root(gk_lowering *lo, gk_root root, gk_value value, gk_variable *variable);
void gk_need_fixed(gk_lowering *lo, gk_value v, gk_span span, const char *what);
gk_value gk_is_whole(gk_lowering *lo, gk_value v);
gk_value gk_passes_check(gk_lowering *lo, const gk_root *check, gk_value v);

/* Has v checked before the run, and gives a value that is v wherever v is used. *site is the check's root. */
gk_value gk_checked(gk_lowering *lo, gk_value v, gk_root check, uint32_t *site);

/* Has a lane refused, for `cause`, if its v is `number`. v does not vary. */
void gk_forbid(gk_lowering *lo, gk_value v, double number, gk_span span, const char *cause);

/* Has the run fail, for `cause`, on a bar where `test` holds and the statement takes effect. */
void gk_fail_where(gk_lowering *lo, gk_value test, gk_span span, const char *cause);
void gk_warn_of_zero_buffers(gk_lowering *lo);

/* ---- call.c, loop.c, statement.c ---- */

gk_tuple gk_call(gk_lowering *lo, const gk_ast *call);
gk_tuple gk_inline(gk_lowering *lo, const gk_ast *fn, bool in_prelude, const gk_value *values);
const gk_ast *gk_find_function(const gk_lowering *lo, const char *name, bool *in_prelude);
void gk_need_no_loop(gk_lowering *lo, gk_span span);
bool gk_is_order(const gk_ast *fn);
void gk_loop(gk_lowering *lo, const gk_ast *ast);
gk_value gk_statements(gk_lowering *lo, const gk_ast *first);
void gk_top_level(gk_lowering *lo);

#endif
