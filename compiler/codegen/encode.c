/* Allocates a slot to each value, and turns scheduled actions into bytecode. */
#include "compiler/codegen/codegen.h"

#define FOREVER UINT32_MAX

typedef struct {
    const gk_graph *graph;
    const gk_action *actions;
    size_t count;
    const gk_account_form *account;
    const uint32_t *pinned;
    uint32_t *defined, *last_use; /* for each value, an action's index (`defined` is that plus 1) */
    uint32_t *closed;             /* for each action that opens a block, the index of its END */
    gk_value *next_phi;           /* for each value, the PHI that it updates, or 0 */
    uint32_t *moved, *source;     /* for each PHI, the action that updates it, and the new value */
    uint32_t *is_number;          /* for each value, whether it is computed with, and not only tested */
    gk_value *borrowed_phi;       /* for each value, the PHI whose slot it borrows, or 0 */
    uint32_t *slot;
    GK_LIST(uint32_t) free_slots[2]; /* for numbers, and for truths, which may be held as bit masks */
    GK_LIST(gk_insn) code;
    uint32_t slots;
} encoding;

/* Gives a node whose operands are the values that the action reads. An EXIT's loop is not a value. */
static gk_node reads(const encoding *e, gk_action action)
{
    if (action.kind == GK_MOVE) return (gk_node){.arg = {action.from}};
    if (action.kind == GK_IF || action.kind == GK_WHILE) return (gk_node){.arg = {action.v}};
    gk_node node = *gk_at(e->graph, action.v);
    if (action.kind != GK_DO || node.op == GK_OP_PHI) return (gk_node){0};
    if (node.op == GK_OP_EXIT) node.arg[1] = 0;
    return node;
}

/* A value that is read in a loop, and set before it, lives to the end of that loop. */
static void find_lifetimes(encoding *e)
{
    uint32_t loops[UINT8_MAX + 1], depth = 0;
    for (uint32_t i = 0; i < e->count; i++)
        if (e->actions[i].kind == GK_END) e->closed[e->actions[i].from] = i;
    for (uint32_t i = 0; i < e->count; i++) {
        gk_action action = e->actions[i];
        if (action.kind == GK_LOOP) loops[depth++] = i;
        if (action.kind == GK_END && depth && action.from == loops[depth - 1]) depth--;
        bool is_update = action.kind == GK_MOVE && e->defined[action.v];
        if (is_update)
            e->next_phi[action.from] = action.v, e->moved[action.v] = i, e->source[action.v] = action.from;
        if (action.kind == GK_DO || (action.kind == GK_MOVE && !is_update)) e->defined[action.v] = i + 1;
        gk_node node = reads(e, action);
        GK_EACH_ARG (k, &node) {
            const gk_node *read = gk_at(e->graph, node.arg[k]);
            bool tests = action.kind == GK_IF || action.kind == GK_WHILE || node.op == GK_OP_AND ||
                         node.op == GK_OP_OR || node.op == GK_OP_NOT || (node.op == GK_OP_SELECT && !k);
            e->is_number[node.arg[k]] |= !tests;
            if (read->op == GK_OP_PHI && (node.op == GK_OP_EXIT || node.op == GK_OP_SAVE)) continue;
            uint32_t until = node.op == GK_OP_SAVE ? FOREVER
                             : read->depth < depth ? e->closed[loops[read->depth]]
                                                   : i;
            e->last_use[node.arg[k]] = GK_MAX(e->last_use[node.arg[k]], until);
        }
    }
}

static uint32_t new_slot(encoding *e)
{
    if (e->slots == GK_MAX_SLOTS)
        gk_fail(e->graph->task, GK_FAULT_INPUT, "the program holds more than %d values at once",
                GK_MAX_SLOTS);
    return e->slots++;
}

/* Whether v needs a slot that is never reused: because it lasts from bar to bar, or because it is the same in
 * all lanes and an interpreter may keep a single copy. */
static bool is_lasting(const encoding *e, gk_value v)
{
    int op = gk_at(e->graph, v)->op;
    return op == GK_OP_CELL || op == GK_OP_PHI || (gk_ops[op].flags & GK_UNIFORM) ||
           e->last_use[v] == FOREVER;
}

/* Whether v can be computed straight into its PHI, because the old value has no reader left. */
static bool updates_in_place(const encoding *e, gk_value v)
{
    const gk_node *node = gk_at(e->graph, v), *phi = gk_at(e->graph, e->next_phi[v]);
    bool computed = node->op != GK_OP_CELL && node->op != GK_OP_PHI && !(gk_ops[node->op].flags & GK_UNIFORM);
    return e->next_phi[v] && computed && node->depth == phi->depth &&
           e->last_use[e->next_phi[v]] < e->defined[v] &&
           (phi->type == GK_TYPE_F64 || node->type == GK_TYPE_F32);
}

static bool is_truth(const encoding *e, gk_value v)
{
    return (gk_ops[gk_at(e->graph, v)->op].flags & GK_LOGIC) && !e->is_number[v];
}

/* A SELECT that writes to the slot it reads can be skipped when its test fails. So a SELECT that changes a
 * PHI's value borrows the PHI's slot, even if more changes follow on the same bar. Gives that PHI, or 0 if
 * its slot is not free for all of v's life. */
static gk_value find_vacant_phi(const encoding *e, gk_value v, uint32_t at)
{
    const gk_node *node = gk_at(e->graph, v);
    for (int k = 1; k < 3 && node->op == GK_OP_SELECT && !node->depth; k++) {
        gk_value old = node->arg[k], phi = e->moved[old] ? old : e->borrowed_phi[old], next = e->source[phi];
        if (!phi || gk_at(e->graph, phi)->depth || e->last_use[old] != at) continue;
        bool early = e->next_phi[next] == phi && updates_in_place(e, next);
        if (e->last_use[v] < (early ? e->defined[next] : e->moved[phi])) return phi;
    }
    return 0;
}

static bool only_next_reads(const encoding *e, gk_value v, uint32_t at)
{
    return e->last_use[v] == at + 1 && e->actions[at + 1].kind != GK_END;
}

static uint32_t slot_for(encoding *e, gk_value v, uint32_t at)
{
    if (e->pinned[v]) return e->pinned[v];
    if (updates_in_place(e, v)) return e->slot[e->next_phi[v]];
    if (is_lasting(e, v)) return new_slot(e);
    bool truth = is_truth(e, v);
    if (!truth && only_next_reads(e, v, at)) return 0;
    e->borrowed_phi[v] = find_vacant_phi(e, v, at);
    if (e->borrowed_phi[v]) return e->slot[e->borrowed_phi[v]];
    return e->free_slots[truth].count ? e->free_slots[truth].at[--e->free_slots[truth].count] : new_slot(e);
}

static void emit(encoding *e, gk_insn insn)
{
    GK_PUSH(e->graph->task, e->code) = insn;
}

static gk_insn control(gk_op op, uint32_t target)
{
    return (gk_insn){
        .op = op, .dst = GK_NO_SLOT, .a = GK_NO_SLOT, .b = GK_NO_SLOT, .c = GK_NO_SLOT, .index = target};
}

static void encode_value(encoding *e, gk_action action, uint32_t at, gk_insn insn)
{
    const gk_node *node = gk_at(e->graph, action.v);
    if (e->defined[action.v] == at + 1 && !(gk_ops[node->op].flags & GK_EFFECT))
        e->slot[action.v] = slot_for(e, action.v, at);
    insn.op = action.kind == GK_MOVE || node->op == GK_OP_EXIT ? GK_OP_COPY
              : node->op == GK_OP_PHI                          ? GK_OP_CELL
                                                               : node->op;
    insn.type = node->type;
    insn.dst = (uint16_t)e->slot[action.v];
    insn.modifier = is_truth(e, action.v) ? only_next_reads(e, action.v, at) : node->modifier;
    insn.index = insn.op == GK_OP_COPY ? 0 : (uint32_t)node->index;
    if (node->op == GK_OP_CONST) insn.number = node->number;
    if (action.kind == GK_DO || insn.dst != insn.a) emit(e, insn);
}

/* Whether the action changes nothing when the IF `opening` is skipped, so that one jump can skip both. */
static bool skips_with(const encoding *e, gk_action action, gk_action opening)
{
    const gk_node *node = gk_at(e->graph, action.v);
    if (action.kind != GK_DO || node->op != GK_OP_SELECT || node->arg[0] != opening.v) return false;
    gk_value kept = node->arg[opening.holds ? 2 : 1];
    return e->slot[action.v] && e->slot[action.v] == e->slot[kept] &&
           (node->type == GK_TYPE_F64 || gk_at(e->graph, kept)->type == GK_TYPE_F32);
}

static void encode_actions(encoding *e)
{
    gk_task *task = e->graph->task;
    uint32_t *start = GK_NEW(task, uint32_t, e->count), exits[UINT8_MAX + 1] = {0}, loops = 0;
    const gk_action *ended = NULL; /* the IF that has just ended, while its SKIP can be extended */
    gk_value *dying = GK_NEW(task, gk_value, e->count),
             *next_dying = GK_NEW(task, gk_value, e->graph->nodes.count);
    for (uint32_t i = 0; i < e->count; i++) {
        gk_action action = e->actions[i];
        gk_node read = reads(e, action);
        gk_insn insn = control(GK_OP_SKIP, 0);
        insn.a = (uint16_t)e->slot[read.arg[0]];
        insn.b = (uint16_t)e->slot[read.arg[1]];
        insn.c = (uint16_t)e->slot[read.arg[2]];
        insn.wanted_truth = action.holds;
        for (gk_value v = dying[i]; v; v = next_dying[v])
            GK_PUSH(task, e->free_slots[is_truth(e, v)]) = e->slot[v];
        start[i] = (uint32_t)e->code.count;
        if (action.kind == GK_WHILE) exits[loops++] = start[i];
        if (action.kind == GK_IF || action.kind == GK_WHILE) emit(e, insn);
        if (action.kind == GK_BARS) emit(e, control(GK_OP_BEGIN, 0));
        if (action.kind == GK_BARS && e->account) {
            emit(e, control(GK_OP_ACCOUNT, e->account->number));
            e->code.at[e->code.count - 1].variables = (uint16_t)e->account->variable_count;
        }
        if (action.kind == GK_DO || action.kind == GK_MOVE) encode_value(e, action, i, insn);
        if (action.kind == GK_DO && e->last_use[action.v] && e->slot[action.v] && !is_lasting(e, action.v) &&
            !updates_in_place(e, action.v) && !e->borrowed_phi[action.v]) {
            next_dying[action.v] = dying[e->last_use[action.v]];
            dying[e->last_use[action.v]] = action.v;
        }
        if (ended && !skips_with(e, action, *ended)) ended = NULL;
        if (ended) e->code.at[start[ended - e->actions]].index = (uint32_t)e->code.count;
        if (action.kind != GK_END) continue;
        int opened = e->actions[action.from].kind;
        if (opened == GK_IF) ended = &e->actions[action.from];
        if (opened != GK_IF)
            emit(e, control(opened == GK_BARS ? GK_OP_NEXT : GK_OP_JUMP, start[action.from]));
        if (opened != GK_BARS)
            e->code.at[opened == GK_IF ? start[action.from] : exits[--loops]].index = (uint32_t)e->code.count;
    }
    emit(e, control(GK_OP_END, 0));
}

/* Estimates the cost of a bar. It assumes that an IF runs on one bar in four, and that a loop whose bounds
 * come from the data makes 64 passes. *in_f32 gets the part that neither takes nor gives an f64. */
static double cost_of(const encoding *e, const uint32_t *maxima, double *in_f32)
{
    double cost = 0, *weight = GK_NEW(e->graph->task, double, e->count), now = 0;
    for (size_t i = 0; i < e->count; i++) {
        gk_action action = e->actions[i];
        const gk_node *node = gk_at(e->graph, action.v);
        weight[i] = now;
        if (action.kind == GK_DO) cost += now * gk_ops[node->op].cost;
        if (action.kind == GK_DO && node->type == GK_TYPE_F32 &&
            (!node->arg[0] || gk_at(e->graph, node->arg[0])->type == GK_TYPE_F32))
            *in_f32 += now * gk_ops[node->op].cost;
        if (action.kind == GK_BARS) now = 1;
        if (action.kind == GK_IF) now /= 4;
        if (action.kind == GK_LOOP)
            now = node->data_bounds ? 64 * fmax(now, 1) : maxima ? maxima[node->site] : 1;
        if (action.kind == GK_END) now = weight[action.from];
    }
    return fmax(cost, 1);
}

gk_routine gk_encode(const gk_order *order, const uint32_t *maxima, const gk_account_form *account)
{
    const gk_graph *graph = order->graph;
    size_t values = graph->nodes.count, count = order->actions.count;
    uint32_t *arrays = GK_NEW(graph->task, uint32_t, 8 * values + count);
    encoding e = {.graph = graph,
                  .actions = order->actions.at,
                  .count = count,
                  .account = account,
                  .pinned = order->pinned,
                  .slots = 1 + (account ? account->variable_count : 0)};
    e.defined = arrays;
    e.last_use = arrays + values;
    e.next_phi = arrays + 2 * values;
    e.slot = arrays + 3 * values;
    e.moved = arrays + 4 * values;
    e.source = arrays + 5 * values;
    e.is_number = arrays + 6 * values;
    e.borrowed_phi = arrays + 7 * values;
    e.closed = arrays + 8 * values;
    for (size_t v = 0; v < values; v++) e.slot[v] = GK_NO_SLOT;
    e.code.at = GK_NEW(graph->task, gk_insn, e.code.room = count + 2);
    find_lifetimes(&e);
    encode_actions(&e);

    double in_f32 = 0;
    const double cost = cost_of(&e, maxima, &in_f32) + (account ? account->cost : 0);
    gk_routine routine = {e.code.at, (uint32_t)e.code.count,    e.slots, true, true, values == 1, true,
                          cost,      .f32_share = in_f32 / cost};
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        routine.parallel &= !gk_carries(node);
        routine.last_only &=
            !gk_carries(node) && (node->op == GK_OP_SAVE || !(gk_ops[node->op].flags & GK_EFFECT));
        routine.is_f32 &= node->type == GK_TYPE_F32 || node->op == GK_OP_CONST || node->op == GK_OP_CELL;
    }
    return routine;
}
