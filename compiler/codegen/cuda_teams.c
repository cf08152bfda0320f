/* Prints a routine that has operations across symbols; see kernels/ops/across.h.
 *
 * A thread runs EACH of the block's lanes. So the code between two meetings, a phase, stands in a loop over
 * those, and a value that a later phase needs is kept in an array. Where a block runs one team, a value that
 * is the same for all its symbols, such as the equity, is common: it is computed once, ahead of that loop. */
#include "compiler/codegen/printer.h"

#include "kernels/ops/across.h"

/* The loops over a thread's lanes are unrolled, which lets the arrays be registers, unless that makes more
 * instructions than this. Those would take too long to compile. */
enum { LONGEST_UNROLLED = 4000 };
enum { MOST_EARLY_LOADS = 3, MOST_EARLY_LANES = 4 }; /* for which a thread has registers to spare */

typedef struct {
    const gk_action *first, *last;
    bool meets; /* `last` is an operation across symbols */
} phase;

typedef struct {
    gk_printer *p;
    const gk_action *actions;
    bool parallel;
    uint32_t unrolled;
    uint32_t *first_phase, *last_phase; /* for each value, the first and the last that use it, from 1 */
    bool *common;                       /* for each value */
    bool *rising;                       /* for each value: it is a cell that goes up by 1 from lane to lane */
    bool *opens_common;                 /* for each action: it is an IF on a common test, inside only such */
} team_printer;

/* ---- What is common ---- */

typedef struct {
    uint32_t count;
    bool *same; /* for each cell, whether all symbols have the same in it before the first bar */
} team_cells;

static uint64_t differs_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const team_cells *cells = user;
    const gk_node *node = gk_at(graph, v);
    const int op = node->op;
    if (node->depth || gk_ranks(op)) return true;
    if (gk_is_across(op)) return facts[node->arg[1]];
    if (op == GK_OP_CELL || op == GK_OP_PHI)
        return node->index >= cells->count || !cells->same[node->index] || facts[node->arg[1]];
    const bool only_reads = op == GK_OP_CONST || op == GK_OP_BAR || op == GK_OP_COLUMN || op == GK_OP_LOAD ||
                            op == GK_OP_BIT || op == GK_OP_ENTRY;
    return !(only_reads || gk_is_pure(op)) || facts[node->arg[0]] || facts[node->arg[1]] ||
           facts[node->arg[2]];
}

static team_cells find_same_cells(const gk_plan *plan, const gk_graph *prologue, uint64_t by_symbol)
{
    team_cells cells = {.count = gk_tuple_cell(plan, plan->subsets.count)};
    GK_EACH_NODE (v, prologue)
        if (gk_at(prologue, v)->op == GK_OP_SAVE)
            cells.count = GK_MAX(cells.count, (uint32_t)gk_at(prologue, v)->index + 1);
    cells.same = GK_NEW(prologue->task, bool, cells.count);
    for (uint32_t axis = 0; axis < plan->params; axis++) cells.same[axis] = !(by_symbol & gk_axis_bit(axis));
    for (size_t i = 0; i < plan->subsets.count; i++)
        cells.same[gk_tuple_cell(plan, i)] = !(by_symbol & plan->subsets.at[i]);
    const uint64_t *differs = gk_propagate(prologue, differs_rule, &cells);
    GK_EACH_NODE (v, prologue) {
        const gk_node *node = gk_at(prologue, v);
        if (node->op == GK_OP_SAVE) cells.same[node->index] = !differs[node->arg[0]];
    }
    return cells;
}

/* A value under a branch that only some symbols take stays with the lanes. */
static void find_common(const team_printer *t, const gk_order *order, const team_cells *cells)
{
    const uint64_t *differs = gk_propagate(order->graph, differs_rule, cells);
    uint32_t own_blocks = 0;
    for (size_t i = 0; i < order->actions.count; i++) {
        const gk_action action = t->actions[i];
        if (action.kind == GK_DO) t->common[action.v] = !own_blocks && !differs[action.v];
        t->opens_common[i] = action.kind == GK_IF && !own_blocks && t->common[action.v];
        own_blocks += (action.kind == GK_IF || action.kind == GK_LOOP) && !t->opens_common[i];
        own_blocks -=
            action.kind == GK_END && t->actions[action.from].kind != GK_BARS && !t->opens_common[action.from];
    }
}

/* A team's tuples of a subset with the symbol lie side by side. Knowing that, the compiler needs only one
 * address for all of a thread's lanes. */
static void find_rising(const team_printer *t, uint32_t symbol_axis)
{
    const gk_plan *plan = t->p->plan;
    GK_EACH_NODE (v, t->p->graph) {
        const gk_node *node = gk_at(t->p->graph, v);
        const uint64_t subset = node->index - gk_tuple_cell(plan, 0), symbol = gk_axis_bit(symbol_axis);
        t->rising[v] = node->op == GK_OP_CELL &&
                       (node->index < plan->params
                            ? node->index == symbol_axis
                            : subset < plan->subsets.count && (plan->subsets.at[subset] & symbol));
    }
}

/* ---- A phase ---- */

static bool is_meeting(const gk_printer *p, const gk_action *action)
{
    return action->kind == GK_DO && gk_is_across(gk_at(p->graph, action->v)->op);
}

/* Gives the values that an action reads, and last the one that it sets. Constants and common values are left
 * out, since they are no variables of a lane. */
static void find_uses(const team_printer *t, const gk_action *action, gk_value uses[4])
{
    const gk_printer *p = t->p;
    const gk_node *node = gk_at(p->graph, action->v);
    memset(uses, 0, 4 * sizeof *uses);
    if (action->kind == GK_IF || action->kind == GK_WHILE) uses[0] = action->v;
    if (action->kind == GK_MOVE) uses[0] = action->from, uses[3] = action->v;
    if (action->kind == GK_DO && node->op != GK_OP_PHI)
        memcpy(uses, node->arg, (node->op == GK_OP_EXIT ? 1 : is_meeting(p, action) ? 2 : 3) * sizeof *uses);
    if (action->kind == GK_DO && !(gk_ops[node->op].flags & GK_EFFECT)) uses[3] = action->v;
    for (int k = 0; k < 4; k++)
        if (gk_is_const(p->graph, uses[k]) || t->common[uses[k]]) uses[k] = 0;
}

/* Whether v loads a row in which the values of the team lie side by side. */
static bool is_row_load(const team_printer *t, gk_value v)
{
    const gk_node *node = gk_at(t->p->graph, v);
    return node->op == GK_OP_LOAD && !node->arg[1] && t->rising[node->arg[0]];
}

/* Whether a later phase computes or loads v again, so that no register has to hold it in between. */
static bool is_recomputed(const team_printer *t, gk_value v)
{
    return t->rising[v] || (is_row_load(t, v) && !t->p->early[v]);
}

static bool is_kept(const team_printer *t, gk_value v)
{
    return t->first_phase[v] < t->last_phase[v] && !is_recomputed(t, v);
}

/* What an earlier phase left in v for the thread's lane k. */
static const char *kept(const team_printer *t, gk_value v)
{
    if (t->rising[v]) return gk_format(t->p->task, "(first%u + (int32_t)k * THREADS)", v);
    return is_recomputed(t, v) ? gk_print_value(t->p, gk_at(t->p->graph, v))
                               : gk_format(t->p->task, "kept%u[k]", v);
}

typedef enum { COMMON_VALUES = 1, LANES = 2, COMMON_MOVES = 4 } pass;

/* The passes that print an action. The common state moves on only once the lanes have read it. */
static unsigned passes_of(const team_printer *t, const gk_action *action)
{
    if (action->kind == GK_DO && t->rising[action->v]) return 0;
    if (action->kind == GK_DO) return t->common[action->v] ? COMMON_VALUES : LANES;
    if (action->kind == GK_MOVE) return t->common[action->v] ? COMMON_MOVES : LANES;
    const size_t opening = action->kind == GK_END ? action->from : (size_t)(action - t->actions);
    return t->opens_common[opening] ? COMMON_VALUES | LANES : LANES;
}

/* `known` is NULL, or a common test with the truth that it has. The blocks that then never run are left
 * out. */
static void print_pass(const team_printer *t, phase own, pass wanted, const gk_action *known)
{
    gk_action *picked = GK_NEW(t->p->task, gk_action, (size_t)(own.last - own.first) + 1), *end = picked;
    for (const gk_action *action = own.first; action < own.last; action++) {
        if (known && action->kind == GK_IF && action->v == known->v && action->holds != known->holds) {
            for (const gk_action *opening = action;
                 action->kind != GK_END || t->actions + action->from != opening;)
                action++;
        } else if (passes_of(t, action) & wanted) {
            if (action->kind == GK_END && end[-1].kind == GK_IF)
                end--;
            else
                *end++ = *action;
        }
    }
    end->kind = GK_BARS;
    t->p->sparse = wanted == LANES;
    gk_print_actions(t->p, picked, end, t->parallel);
}

static void open_lanes(const team_printer *t)
{
    GK_LINE(t->p, "GK_UNROLL(%u)", t->unrolled);
    gk_open_block(t->p, "GK_EACH_LANE");
}

/* Prints the phase's early loads, each under the common tests that guard it. A bar that skips the block of
 * the main test has too little work to hide the wait for them, so it also prefetches the next bar's. */
static void print_early_loads(const team_printer *t, phase own, const gk_action *main_test)
{
    gk_printer *p = t->p;
    const char **tests = GK_NEW(p->task, const char *, (size_t)(own.last - own.first) + 1);
    size_t depth = 0;
    tests[0] = "true";
    for (const gk_action *action = own.first; action < own.last; action++) {
        const gk_node *node = gk_at(p->graph, action->v);
        const char *test = tests[depth];
        if (t->opens_common[action - t->actions])
            tests[++depth] =
                gk_format(p->task, "%s && %s%s", test, action->holds ? "" : "!", gk_print_test(p, action->v));
        depth -= action->kind == GK_END && t->opens_common[action->from];
        if (action->kind != GK_DO || !p->early[action->v]) continue;
        /* Otherwise the values of an earlier bar would hold on to their registers. */
        GK_LINE(p, "for (uint32_t k = 0; k < EACH; k++) kept%u[k] = 0;", action->v);
        gk_open_block(p, gk_format(p->task, "if (%s)", test));
        open_lanes(t);
        GK_LINE(p, "kept%u[k] = %s;", action->v, gk_print_value(p, node));
        gk_close_block(p);
        if (!depth)
            GK_LINE(p, "if (%s%s) gk_prefetch_team(%c%u, at.bar + 1, (uint32_t)first%u);",
                    main_test && main_test->holds ? "!" : "",
                    main_test ? gk_print_test(p, main_test->v) : "true", gk_series_letter(p, node),
                    (unsigned)node->index, node->arg[0]);
        gk_close_block(p);
    }
}

/* A test that is false only if the operand is NaN in every lane. See compiler/passes/gate.c. The account's
 * sums have one too, for the bars without orders. */
static const char *needed(const team_printer *t, gk_value operand)
{
    const gk_graph *graph = t->p->graph;
    const gk_node *node = gk_at(graph, operand);
    if (node->op != GK_OP_SELECT || !t->common[node->arg[0]] || !gk_is_const(graph, node->arg[2]) ||
        !isnan(gk_at(graph, node->arg[2])->number))
        return "true";
    return gk_print_test(t->p, node->arg[0]);
}

static const char *meeting_arguments(const gk_printer *p, gk_value v)
{
    const gk_node *node = gk_at(p->graph, v);
    return gk_format(p->task, "meeting, %d /* %s */, %d", node->op, gk_ops[node->op].name, node->arg[1] != 0);
}

static void print_meeting(const team_printer *t, gk_value v)
{
    gk_printer *p = t->p;
    const gk_node *node = gk_at(p->graph, v);
    const char *cast = node->type == GK_TYPE_F32 ? "(float)" : "", *how = meeting_arguments(p, v);
    if (gk_ranks(node->op)) /* a lane that has handed in NaN takes out NaN without a look at the others */
        GK_LINE(p, "if (%s) gk_meet(%s, true);", needed(t, node->arg[0]), how);
    else
        GK_LINE(p, "gk_meet(%s, %s);", how, needed(t, node->arg[0]));
    if (t->common[v]) {
        GK_LINE(p, "v%u = %sgk_take_out(%s, 0);", v, cast, how);
    } else {
        open_lanes(t);
        GK_LINE(p, "kept%u[k] = %sgk_take_out(%s, GK_OWN_LANE);", v, cast, how);
        gk_close_block(p);
    }
    GK_LINE(p, "gk_part(%s);", how);
}

/* Prints the loop over the thread's lanes. If the phase ends at a meeting, each hands in its operands. */
static void print_lanes(const team_printer *t, phase own, uint32_t number, const gk_action *known)
{
    gk_printer *p = t->p;
    const size_t count = p->graph->nodes.count;
    bool *used = GK_NEW(p->task, bool, count), *set = GK_NEW(p->task, bool, count);
    for (const gk_action *action = own.first; action < own.last + own.meets; action++) {
        gk_value uses[4];
        find_uses(t, action, uses);
        if (action == own.last) uses[3] = 0;
        for (int k = 0; k < 4; k++) used[uses[k]] = true;
        set[uses[3]] = true;
    }
    open_lanes(t);
    GK_EACH_NODE (v, p->graph) {
        p->declared[v] = t->common[v];
        if (used[v]) gk_print_assignment(p, v, t->first_phase[v] < number ? kept(t, v) : "0");
    }
    print_pass(t, own, LANES, known);
    GK_EACH_NODE (v, p->graph)
        if (set[v] && is_kept(t, v)) GK_LINE(p, "kept%u[k] = v%u;", v, v);
    if (own.meets) {
        const gk_value *arg = gk_at(p->graph, own.last->v)->arg;
        GK_LINE(p, "gk_hand_in(%s, GK_OWN_LANE, %s, %s);", meeting_arguments(p, own.last->v),
                gk_operand(p, arg[0]), gk_operand(p, arg[1]));
    }
    gk_close_block(p);
}

/* The common IF under which the lanes have the most to do, or NULL. */
static const gk_action *find_main_test(const team_printer *t, phase own)
{
    const gk_action *best = NULL;
    size_t most = 0;
    for (const gk_action *end = own.first; end < own.last; end++) {
        if (end->kind != GK_END || !t->opens_common[end->from]) continue;
        size_t work = 0;
        for (const gk_action *action = t->actions + end->from; action < end; action++)
            work += passes_of(t, action) == LANES;
        if (work > most) best = t->actions + end->from, most = work;
    }
    return best;
}

/* The lanes get a loop for each side of the main test, so that the thread branches once and not for each. */
static void print_phase(const team_printer *t, phase own, uint32_t number)
{
    gk_printer *p = t->p;
    const gk_action *test = t->unrolled > 1 ? find_main_test(t, own) : NULL;
    print_pass(t, own, COMMON_VALUES, NULL);
    print_early_loads(t, own, test);
    for (int holds = 2; test && holds--;) {
        gk_open_block(p, holds ? gk_format(p->task, "if (%s)", gk_print_test(p, test->v)) : "else");
        print_lanes(t, own, number, &(gk_action){GK_IF, test->v, .holds = holds});
        gk_close_block(p);
    }
    if (!test) print_lanes(t, own, number, NULL);
    print_pass(t, own, COMMON_MOVES, NULL);
    if (own.meets) print_meeting(t, own.last->v);
}

/* ---- The routine ---- */

typedef GK_LIST(phase) phase_list;

/* The first is before the bars, and the last after them. */
static phase_list find_phases(const team_printer *t, const gk_action *end)
{
    phase_list phases = {0};
    const gk_action *start = t->actions;
    for (const gk_action *action = start; action < end; action++) {
        gk_value uses[4];
        find_uses(t, action, uses);
        for (int k = 0; k < 4; k++) {
            if (!t->first_phase[uses[k]]) t->first_phase[uses[k]] = (uint32_t)phases.count + 1;
            t->last_phase[uses[k]] = (uint32_t)phases.count + 1;
        }
        const bool ends_bars = action->kind == GK_END && t->actions[action->from].kind == GK_BARS;
        if (action->kind != GK_BARS && !ends_bars && !is_meeting(t->p, action)) continue;
        GK_PUSH(t->p->task, phases) = (phase){start, action, is_meeting(t->p, action)};
        start = action + 1;
        if (is_meeting(t->p, action)) t->last_phase[uses[3]] = (uint32_t)phases.count + 1;
    }
    GK_PUSH(t->p->task, phases) = (phase){start, end, false};
    return phases;
}

/* A thread runs its lanes one after another, so it would wait for a load once in each of them. The first few
 * loads of a phase are therefore made for all its lanes beforehand, and are kept as if an earlier phase had
 * made them. */
static void find_early_loads(const team_printer *t, phase own)
{
    uint32_t own_blocks = 0, count = 0;
    for (const gk_action *action = own.first; action < own.last && count < MOST_EARLY_LOADS; action++) {
        if (action->kind != GK_DO && passes_of(t, action) == LANES)
            own_blocks +=
                (uint32_t)((action->kind == GK_IF || action->kind == GK_LOOP) - (action->kind == GK_END));
        if (action->kind != GK_DO || own_blocks || !is_row_load(t, action->v)) continue;
        t->p->early[action->v] = true;
        t->first_phase[action->v]--;
        count++;
    }
}

const char *gk_print_cuda_teams(const gk_plan *plan, const gk_order *order, const gk_routine *routine,
                                const gk_graph *prologue, uint32_t symbol_axis, uint64_t by_symbol)
{
    gk_task *task = order->graph->task;
    const size_t count = order->graph->nodes.count;
    const uint32_t each = (routine->team - 1) / GK_TEAM_THREADS(routine->team) + 1;
    gk_printer p = {.task = task,
                    .plan = plan,
                    .graph = order->graph,
                    .actions = order->actions.at,
                    .indent = 1,
                    .declared = GK_NEW(task, bool, count),
                    .early = GK_NEW(task, bool, count),
                    .in_order = !routine->parallel};
    const team_printer t = {&p,
                            order->actions.at,
                            routine->parallel,
                            each * routine->count <= LONGEST_UNROLLED ? each : 1,
                            GK_NEW(task, uint32_t, count),
                            GK_NEW(task, uint32_t, count),
                            GK_NEW(task, bool, count),
                            GK_NEW(task, bool, count),
                            GK_NEW(task, bool, order->actions.count)};
    const team_cells cells = find_same_cells(plan, prologue, by_symbol);
    if (routine->team > GK_SMALL_TEAM) {
        find_common(&t, order, &cells);
        find_rising(&t, symbol_axis);
    }
    p.rising = t.rising;
    const phase_list phases = find_phases(&t, t.actions + order->actions.count);
    for (size_t i = 0; i < phases.count && t.unrolled == each && each <= MOST_EARLY_LANES; i++)
        find_early_loads(&t, phases.at[i]);
    GK_LINE(&p, "GK_OPEN_TEAM(%u)", routine->team);
    GK_LINE(&p, "%s", "gk_coord at = {range.first, bar};");
    gk_find_counts(&p);
    GK_EACH_NODE (v, p.graph) p.is_real[v] &= !t.rising[v];
    gk_open_series(&p);
    GK_EACH_NODE (v, p.graph) {
        if (t.common[v] && !gk_is_const(p.graph, v)) gk_print_assignment(&p, v, "0");
        if (t.rising[v])
            GK_LINE(&p, "const int32_t first%u = gk_first_tuple(args, %u, range, thread);", v,
                    (unsigned)gk_at(p.graph, v)->index);
        if (is_kept(&t, v)) GK_LINE(&p, "%s kept%u[EACH] = {0};", gk_c_type(&p, v), v);
    }
    for (uint32_t i = 0; i < phases.count; i++) {
        if (i + 1 == phases.count) gk_close_block(&p);
        print_phase(&t, phases.at[i], i + 1);
        if (i) continue;
        GK_LINE(&p, "%s", "GK_BARRIER();"); /* all have read the first lane's cells before it writes them */
        GK_LINE(&p, "%s", "GK_UNROLL(1)");
        gk_open_block(&p, "for (; at.bar < end; at.bar++)");
    }
    return p.out.at;
}
