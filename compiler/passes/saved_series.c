/* Gives a program's state the names and storage by which a stream saves it. This runs before any
 * optimization, so that the set of saved series depends only on the program's text. The optimizer may later
 * drop the storage of one, but only if no output depends on it or it never leaves its starting value. */
#include "compiler/passes/saved_series.h"

/* "ema()#2/_smooth()/mean" is the var `mean` of the call of _smooth in the program's second call of ema. */
static const char **name_call_sites(gk_task *task, const gk_module *module)
{
    const char **paths = GK_NEW(task, const char *, module->call_sites.count + 1);
    gk_map seen = {0};
    paths[0] = "";
    for (size_t i = 0; i < module->call_sites.count; i++) {
        const gk_call_site *call_site = &module->call_sites.at[i];
        const char *path = gk_format(task, "%s%s%s%s", paths[call_site->call], call_site->call ? "/" : "",
                                     call_site->name, call_site->suffix);
        uint32_t count = ++*gk_map_slot(task, &seen, path, strlen(path));
        paths[i + 1] = count == 1 ? path : gk_format(task, "%s#%u", path, count);
    }
    return paths;
}

typedef struct {
    gk_graph *to;
    gk_plan *plan;
    gk_saved_state *saved;
} exposing;

static gk_saved_series *add_series(exposing *t, const char *name, uint32_t depth)
{
    gk_saved_series *series = &GK_PUSH(t->to->task, t->saved->all);
    *series = (gk_saved_series){.name = name, .depth = depth, .start = NAN};
    return series;
}

/* Adds the PHI that holds the latest value of the series that was added last. */
static gk_value hold(exposing *t, gk_node phi)
{
    phi.site = (uint32_t)t->saved->all.count;
    gk_saved_series *series = &t->saved->all.at[phi.site - 1];
    series->in_phi = true;
    /* A state that lacks the series stands for its starting value, so the optimizer must not choose that. */
    if (gk_is_arbitrary(t->to, phi.arg[0])) phi.arg[0] = gk_const(t->to, NAN);
    if (gk_is_const(t->to, phi.arg[0])) series->start = gk_at(t->to, phi.arg[0])->number;
    return gk_add(t->to, phi);
}

/* Adds a saved series that counts the bars of a `when` block, and gives its PHI. Gives 0 with no clock. */
static gk_value count_bars(exposing *t, const char *name, gk_value clock)
{
    if (!clock) return 0;
    gk_saved_series *series = add_series(t, gk_format(t->to->task, "%s/bars", name), 1);
    gk_value count = gk_count_bars(t->to, clock);
    series->in_phi = true;
    series->start = 0;
    gk_at(t->to, count)->site = (uint32_t)t->saved->all.count;
    return count;
}

static gk_value keep(exposing *t, gk_saved_series *series, gk_value x, uint8_t type, gk_value bars)
{
    gk_node ring = gk_new_ring(t->to->task, &t->plan->rows, series->depth);
    ring.type = type;
    ring.arg[0] = x;
    ring.arg[1] = bars;
    series->clock = gk_at(t->to, bars)->site;
    series->row = (uint32_t)ring.index;
    series->ring = 1U << ring.ring_bits;
    return gk_add(t->to, ring);
}

static gk_value expose_history(exposing *t, gk_node past, const char *name)
{
    gk_value x = past.arg[0], lag = past.arg[1], bars = count_bars(t, name, past.arg[2]);
    gk_saved_series *series = add_series(t, name, GK_MAX(t->plan->maxima[past.site], 1));
    bool just_last = !bars && gk_is_const(t->to, lag) && gk_at(t->to, lag)->number == 1;
    if (just_last || (x & GK_LATER)) {
        x = hold(t, (gk_node){.op = GK_OP_PHI, .type = past.type, .arg = {gk_const(t->to, NAN), x}});
        if (just_last) return x;
        lag = gk_add(t->to, (gk_node){.op = GK_OP_SUB, .arg = {lag, gk_const(t->to, 1)}});
    }
    return gk_recall(t->to, keep(t, series, x, past.type, bars), lag);
}

/* A window's own state is partial results, from which its inputs cannot be recovered, so rings keep those. */
static gk_value expose_window(exposing *t, gk_node node, const char *name)
{
    gk_task *task = t->to->task;
    gk_node choice = *gk_at(t->to, node.arg[2]); /* in a `when`: its clock ? the length : 0 */
    const int inputs = node.op == GK_OP_KTH ? 0 : gk_ops[node.op].inputs; /* see share_inputs */
    gk_value bars = count_bars(t, name, node.in_when && inputs ? choice.arg[0] : 0);
    gk_saved_window window = {.node = node,
                              .first_series = (uint32_t)t->saved->all.count,
                              .length_cell = t->plan->params + t->plan->results++};
    for (int k = 0; k < inputs; k++) {
        gk_saved_series *series =
            add_series(t, gk_format(task, "%s/%c", name, "xy"[k]), t->plan->maxima[node.site]);
        node.arg[k] = keep(t, series, node.arg[k], node.type, bars);
    }
    gk_append(t->to, (gk_node){.op = GK_OP_SAVE,
                               .index = window.length_cell,
                               .arg = {node.in_when ? choice.arg[1] : node.arg[2]}});
    GK_PUSH(task, t->saved->windows) = window;
    return gk_add(t->to, node);
}

static bool is_same_length(const gk_graph *graph, const gk_node *a, const gk_node *b)
{
    if (!a->in_when || !b->in_when) return a->arg[2] == b->arg[2];
    return !memcmp(gk_at(graph, a->arg[2])->arg, gk_at(graph, b->arg[2])->arg, sizeof a->arg);
}

/* A KTH saves nothing of its own. The prelude puts a PEAK beside each, which has the same input. */
static void share_inputs(const exposing *t)
{
    GK_EACH_IN (gk_saved_window, kth, t->saved->windows) {
        if (kth->node.op != GK_OP_KTH) continue;
        GK_EACH_IN (const gk_saved_window, peak, t->saved->windows)
            if (peak->node.op == GK_OP_PEAK && peak->node.arg[0] == kth->node.arg[0] &&
                is_same_length(t->to, &peak->node, &kth->node))
                kth->first_series = peak->first_series;
    }
}

gk_graph *gk_expose_state(gk_plan *plan, const gk_module *module, const gk_graph *graph,
                          gk_saved_state *saved)
{
    const char **paths = name_call_sites(graph->task, module);
    gk_copy copy = gk_copy_start(graph, GK_VERBATIM, NULL);
    exposing t = {copy.to, plan, saved};
    GK_EACH_NODE (v, graph) {
        gk_node node = gk_copy_node(&copy, v);
        if (node.op == GK_OP_PAST || gk_ops[node.op].width) {
            const char *name = paths[module->sinks.at[node.site].call_site];
            copy.map[v] = (node.op == GK_OP_PAST ? expose_history : expose_window)(&t, node, name);
        } else if (gk_carries(&node)) {
            add_series(&t, paths[node.site], 1);
            copy.map[v] = hold(&t, node);
        } else {
            copy.map[v] = gk_add(copy.to, node);
        }
    }
    share_inputs(&t);
    return gk_copy_finish(&copy);
}

void gk_locate_state(const gk_plan *plan, const gk_module *module, const gk_graph *graph,
                     gk_saved_state *saved)
{
    const gk_graph *body = gk_split(plan, graph).part[GK_BODY];
    const gk_node **placed = GK_NEW(graph->task, const gk_node *, module->sinks.count);
    GK_EACH_NODE (v, body) {
        const gk_node *node = gk_at(body, v);
        if (gk_ops[node->op].width) placed[node->site] = node;
        if (node->op == GK_OP_PHI && gk_carries(node))
            saved->all.at[node->site - 1].cell = (uint32_t)node->index;
    }
    size_t kept = 0;
    for (size_t i = 0; i < saved->windows.count; i++) {
        gk_saved_window window = saved->windows.at[i];
        if (!placed[window.node.site]) continue;
        window.node = *placed[window.node.site];
        saved->windows.at[kept++] = window;
    }
    saved->windows.count = kept;
}
