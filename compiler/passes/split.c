/* Splits a stage into a prologue, a body and an epilogue, which pass values on through cells. Only the body
 * runs on every bar. The prologue gets what never varies, and the epilogue what only the results need. */
#include "compiler/passes/passes.h"

#include "kernels/ops/ops.h"

enum { SHORT_HISTORY = 4 /* a history of up to this many bars is a chain of PHIs, not a ring */ };

static bool is_data(const gk_plan *plan, const gk_graph *graph, gk_value v)
{
    return !(v & GK_LATER) && gk_is_data(plan, gk_at(graph, v));
}

static gk_value previous(gk_graph *graph, gk_value v, int type)
{
    return gk_add(graph, (gk_node){.op = GK_OP_PHI, .type = (uint8_t)type, .arg = {gk_const(graph, NAN), v}});
}

static uint32_t take_rows(gk_task *task, uint32_t *taken, uint64_t rows)
{
    if (*taken + rows > INT32_MAX)
        gk_fail(task, GK_FAULT_INPUT, "the program's windows and histories hold over 2^31 values in a lane");
    *taken += (uint32_t)rows;
    return *taken - (uint32_t)rows;
}

gk_node gk_new_ring(gk_task *task, uint32_t *rows, uint32_t lookback)
{
    gk_node ring = {.op = GK_OP_KEEP};
    while (1U << ring.ring_bits <= lookback) ring.ring_bits++;
    ring.index = take_rows(task, rows, 1U << ring.ring_bits);
    return ring;
}

gk_value gk_recall(gk_graph *graph, gk_value kept, gk_value lag)
{
    gk_node recall = *gk_at(graph, kept);
    recall.op = GK_OP_RECALL;
    recall.arg[2] = recall.arg[1];
    recall.arg[1] = lag;
    recall.arg[0] = kept;
    return gk_add(graph, recall);
}

/* Replaces a PAST by PHIs or a ring. `rings` lets the passes of an unrolled loop share one ring. */
static gk_value history(const gk_plan *plan, gk_graph *to, gk_node past, gk_parts *parts, gk_map *rings)
{
    gk_value x = past.arg[0], lag = past.arg[1];
    if (gk_is_const(to, lag) && plan->maxima[past.site] <= SHORT_HISTORY && !past.arg[2]) {
        for (int bars = (int)gk_at(to, lag)->number; bars > 0; bars--) x = previous(to, x, past.type);
        return x & GK_LATER ? gk_const(to, NAN) : x; /* x[0] of a variable is never read from here */
    }
    if (x & GK_LATER) lag = gk_add(to, (gk_node){.op = GK_OP_SUB, .arg = {lag, gk_const(to, 1)}});
    const uint32_t key[] = {past.site, x, past.arg[2]};
    gk_value *kept =
        gk_map_slot(to->task, rings, gk_copy_in(to->task, &to->task->arena, key, 1, sizeof key), sizeof key);
    if (!*kept) {
        gk_node ring = gk_new_ring(to->task, &parts->rows, plan->maxima[past.site]);
        ring.type = past.type;
        ring.arg[0] = x & GK_LATER ? previous(to, x, past.type) : x;
        if (past.arg[2]) ring.arg[1] = gk_count_bars(to, past.arg[2]);
        *kept = gk_add(to, ring);
    }
    return gk_recall(to, *kept, lag);
}

/* Gives history and windows their storage. */
static gk_graph *alloc_state(const gk_plan *plan, const gk_graph *graph, gk_parts *parts)
{
    bool in_order = false;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        in_order |= gk_carries(node) || (node->op == GK_OP_PAST && !is_data(plan, graph, node->arg[0]));
    }
    gk_copy copy = gk_copy_start(graph, graph->effort, NULL);
    gk_graph *to = copy.to;
    gk_map rings = {0};
    gk_copy_want_effects(&copy);
    GK_EACH_NODE (v, graph) {
        if (!copy.live[v]) continue;
        gk_node node = gk_copy_node(&copy, v);
        if (node.op == GK_OP_PAST && is_data(plan, to, node.arg[0])) {
            gk_node column = *gk_at(to, node.arg[0]);
            node = (gk_node){.op = GK_OP_LOAD,
                             .type = column.type,
                             .index = column.index,
                             .arg = {column.arg[0] ? column.arg[0] : gk_const(to, 0), node.arg[1]}};
        }
        if (node.op == GK_OP_STORE && plan->series.at[node.index].in_array)
            node.arg[1] = gk_add(to, (gk_node){.op = GK_OP_CELL, .index = plan->out_cell});
        if (gk_ops[node.op].width) {
            uint64_t length = plan->maxima[node.site];
            if (node.op == GK_OP_KTH && !plan->streamed)
                length = GK_MIN(length, (uint64_t)fmax(plan->bars, 1));
            uint64_t rows = node.in_when + GK_SLIDE_HEADER + gk_ops[node.op].width * length;
            node.index = take_rows(to->task, &parts->rows, rows);
        }
        if (node.op == GK_OP_LOAD && in_order && gk_is_const(to, node.arg[1]) &&
            gk_at(to, node.arg[1])->number == 1) {
            node.arg[1] = 0; /* a register is quicker than a second load */
            if (gk_is_const(to, node.arg[0]))
                node = (gk_node){.op = GK_OP_COLUMN, .type = node.type, .index = node.index};
            copy.map[v] = previous(to, gk_add(to, node), node.type);
        } else {
            copy.map[v] = node.op == GK_OP_PAST ? history(plan, to, node, parts, &rings) : gk_add(to, node);
        }
    }
    return gk_copy_finish(&copy);
}

typedef struct {
    const gk_graph *graph;
    gk_parts *parts;
    uint32_t *cell; /* for each value, the cell that takes it to a later part, plus 1 */
    bool *is_state; /* that cell is a PHI's, whose next value this is */
    uint8_t *cuts[GK_PARTS];
    gk_copy copy[GK_PARTS];
} splitting;

/* Cuts, in `part`, the edges to the values marked in `earlier`. */
static void cut_at(splitting *s, int part, const bool *earlier)
{
    GK_EACH_NODE (v, s->graph)
        GK_EACH_ARG (k, gk_at(s->graph, v)) s->cuts[part][v] |= earlier[gk_at(s->graph, v)->arg[k]] << k;
}

/* Copies a part. A value that it reads across a cut becomes a CELL, and is marked live in the part before. */
static void copy_part(splitting *s, int part)
{
    gk_copy *copy = &s->copy[part];
    GK_EACH_NODE (v, s->graph) {
        if (!copy->live[v]) continue;
        gk_node node = gk_copy_node(copy, v);
        const gk_value *from = gk_at(s->graph, v)->arg;
        bool is_state = node.op == GK_OP_PHI && !node.arg[2];
        if (is_state) {
            /* If the epilogue needs the state's last value, it can read the state's own cell. */
            const gk_node *start = gk_at(s->graph, from[0]), *next = gk_at(s->graph, from[1]);
            bool serves =
                s->cell[from[1]] && !s->is_state[from[1]] && next->varies && next->type == node.type;
            node.index = serves ? s->cell[from[1]] - 1 : s->parts->cells++;
            s->is_state[from[1]] |= serves;
            node.starts_whole = gk_is_small_whole(start);
            node.arg[0] = 0;
            gk_copy_want(&s->copy[GK_PROLOGUE], from[0]);
        }
        for (int k = is_state; k < 3; k++) {
            if (!(s->cuts[part][v] >> k & 1)) continue;
            if (!s->cell[from[k]]) s->cell[from[k]] = ++s->parts->cells;
            node.arg[k] = gk_add(copy->to, (gk_node){.op = GK_OP_CELL,
                                                     .type = gk_at(s->graph, from[k])->type,
                                                     .index = s->cell[from[k]] - 1});
            gk_copy_want(&s->copy[part - 1], from[k]);
        }
        copy->map[v] = gk_add(copy->to, node);
    }
    s->parts->part[part] = gk_copy_finish(copy);
}

static void save(gk_copy *copy, gk_value v, uint64_t cell)
{
    gk_append(copy->to, (gk_node){.op = GK_OP_SAVE,
                                  .type = gk_at(copy->from, v)->type,
                                  .index = cell,
                                  .arg = {copy->map[v]}});
}

gk_parts gk_split(const gk_plan *plan, const gk_graph *stage)
{
    gk_task *task = stage->task;
    gk_parts parts = {.cells = gk_tuple_cell(plan, plan->subsets.count), .rows = plan->rows};
    const gk_graph *graph = alloc_state(plan, stage, &parts);
    size_t count = graph->nodes.count;
    const uint64_t *varies = gk_find_varying(graph);
    bool *fixed = GK_NEW(task, bool, count), *kept = GK_NEW(task, bool, count);
    splitting s = {graph, &parts, GK_NEW(task, uint32_t, count), GK_NEW(task, bool, count), {0}, {{0}}};
    for (int part = 0; part < GK_PARTS; part++)
        s.copy[part] = gk_copy_start(graph, graph->effort, s.cuts[part] = GK_NEW(task, uint8_t, count));

    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        fixed[v] = !varies[v] && !node->depth && node->op != GK_OP_CONST && node->op != GK_OP_CELL;
        s.cuts[GK_BODY][v] = node->op == GK_OP_PHI && !node->arg[2];
    }
    cut_at(&s, GK_BODY, fixed);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (((gk_ops[node->op].flags & GK_EFFECT) && node->op != GK_OP_SAVE) || gk_carries(node))
            gk_copy_want(&s.copy[GK_BODY], v);
    }
    GK_EACH_NODE (v, graph) {
        const int op = gk_at(graph, v)->op;
        kept[v] = varies[v] && (s.copy[GK_BODY].live[v] || !(gk_is_pure(op) || gk_is_across(op)));
    }
    /* The epilogue repeats a test of the state, such as `held != 0`, so that the body need not keep it. */
    bool *is_saved = GK_NEW(task, bool, count);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (node->op == GK_OP_PHI && !node->arg[2]) is_saved[node->arg[1]] = true;
        if (node->op == GK_OP_NE && is_saved[node->arg[0]] && !varies[node->arg[1]]) kept[v] = false;
    }
    cut_at(&s, GK_EPILOGUE, kept);
    GK_EACH_NODE (v, graph)
        if (gk_at(graph, v)->op == GK_OP_SAVE) gk_copy_want(&s.copy[GK_EPILOGUE], v);

    for (int part = GK_PARTS; part--;) copy_part(&s, part);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (s.cell[v] && !s.is_state[v]) save(&s.copy[varies[v] ? GK_BODY : GK_PROLOGUE], v, s.cell[v] - 1);
        if (node->op == GK_OP_PHI && !node->arg[2])
            save(&s.copy[GK_PROLOGUE], node->arg[0],
                 gk_at(parts.part[GK_BODY], s.copy[GK_BODY].map[v])->index);
    }
    return parts;
}
