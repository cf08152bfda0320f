/* Makes a program's state plain to see, for streams. It runs before any optimization, so that which traces
 * there are depends on the program's text alone. The optimizer may then drop the storage of a trace, but only
 * of one that no output depends on or that never leaves its start. */
#include "trace.h"

#include <string.h>

/* "ema()#2/_smooth()/mean" is the var `mean` of the call of _smooth in the program's second call of ema. */
static const char **name_origins(gk_task *task, const gk_unit *unit)
{
    const char **paths = GK_NEW(task, const char *, unit->origins.count + 1);
    gk_map seen = {0};
    paths[0] = "";
    for (size_t i = 0; i < unit->origins.count; i++) {
        const gk_origin *origin = &unit->origins.at[i];
        const char *path = gk_format(task, "%s%s%s%s", paths[origin->call], origin->call ? "/" : "",
                                     origin->name, origin->suffix);
        uint32_t count = ++*gk_map_slot(task, &seen, path, strlen(path));
        paths[i + 1] = count == 1 ? path : gk_format(task, "%s#%u", path, count);
    }
    return paths;
}

typedef struct {
    gk_graph *to;
    gk_plan *plan;
    gk_traces *traces;
} tracing;

static gk_trace *add_trace(tracing *t, const char *name, uint32_t depth)
{
    gk_trace *trace = &GK_PUSH(t->to->task, t->traces->all);
    *trace = (gk_trace){.name = name, .depth = depth, .start = NAN};
    return trace;
}

/* Gives the newest trace its PHI. */
static gk_value hold(tracing *t, gk_node phi)
{
    phi.site = (uint32_t)t->traces->all.count;
    gk_trace *trace = &t->traces->all.at[phi.site - 1];
    trace->in_phi = true;
    if (gk_is_const(t->to, phi.arg[0])) trace->start = gk_at(t->to, phi.arg[0])->number;
    return gk_add(t->to, phi);
}

/* Adds the trace that counts the bars of a `when`, and gives its PHI; or 0 without a clock. */
static gk_value count_bars(tracing *t, const char *name, gk_value clock)
{
    if (!clock) return 0;
    gk_trace *trace = add_trace(t, gk_format(t->to->task, "%s/bars", name), 1);
    gk_value count = gk_count_bars(t->to, clock);
    trace->in_phi = true;
    trace->start = 0;
    gk_at(t->to, count)->site = (uint32_t)t->traces->all.count;
    return count;
}

static gk_value keep(tracing *t, gk_trace *trace, gk_value x, uint8_t type, gk_value bars)
{
    gk_node ring = gk_new_ring(t->to->task, &t->plan->rows, trace->depth);
    ring.type = type;
    ring.arg[0] = x;
    ring.arg[1] = bars;
    trace->clock = gk_at(t->to, bars)->site;
    trace->row = (uint32_t)ring.index;
    trace->ring = 1U << ring.shift;
    return gk_add(t->to, ring);
}

static gk_value trace_history(tracing *t, gk_node past, const char *name)
{
    gk_value x = past.arg[0], lag = past.arg[1], bars = count_bars(t, name, past.arg[2]);
    gk_trace *trace = add_trace(t, name, GK_MAX(t->plan->reach[past.site], 1));
    bool just_last = !bars && gk_is_const(t->to, lag) && gk_at(t->to, lag)->number == 1;
    if (just_last || (x & GK_LATER)) {
        x = hold(t, (gk_node){.op = GK_OP_PHI, .type = past.type, .arg = {gk_const(t->to, NAN), x}});
        if (just_last) return x;
        lag = gk_add(t->to, (gk_node){.op = GK_OP_SUB, .arg = {lag, gk_const(t->to, 1)}});
    }
    return gk_recall(t->to, keep(t, trace, x, past.type, bars), lag);
}

/* A window's own rows hold partial results, from which its inputs cannot be had back. */
static gk_value trace_window(tracing *t, gk_node node, const char *name)
{
    gk_task *task = t->to->task;
    gk_node choice = *gk_at(t->to, node.arg[2]); /* in a `when`: its clock ? the length : 0 */
    gk_value bars = count_bars(t, name, node.shift ? choice.arg[0] : 0);
    gk_traced_window window = {.node = node,
                               .first_trace = (uint32_t)t->traces->all.count,
                               .length_cell = t->plan->params + t->plan->results++};
    for (int k = 0; k < gk_ops[node.op].inputs; k++) {
        gk_trace *trace = add_trace(t, gk_format(task, "%s/%c", name, "xy"[k]), t->plan->reach[node.site]);
        node.arg[k] = keep(t, trace, node.arg[k], node.type, bars);
    }
    gk_append(t->to, (gk_node){.op = GK_OP_SAVE,
                               .index = window.length_cell,
                               .arg = {bars ? choice.arg[1] : node.arg[2]}});
    GK_PUSH(task, t->traces->windows) = window;
    return gk_add(t->to, node);
}

gk_graph *gk_trace_state(gk_plan *plan, const gk_unit *unit, const gk_graph *graph, gk_traces *traces)
{
    const char **paths = name_origins(graph->task, unit);
    gk_copy copy = gk_copy_start(graph, GK_VERBATIM, NULL);
    tracing t = {copy.to, plan, traces};
    GK_EACH_NODE (v, graph) {
        gk_node node = gk_copy_node(&copy, v);
        if (node.op == GK_OP_PAST || gk_ops[node.op].width) {
            const char *name = paths[unit->roots.at[node.site].origin];
            copy.map[v] = (node.op == GK_OP_PAST ? trace_history : trace_window)(&t, node, name);
        } else if (gk_carries(&node)) {
            add_trace(&t, paths[node.site], 1);
            copy.map[v] = hold(&t, node);
        } else {
            copy.map[v] = gk_add(copy.to, node);
        }
    }
    return gk_copy_finish(&copy);
}

void gk_locate_traces(const gk_plan *plan, const gk_unit *unit, const gk_graph *graph, gk_traces *traces)
{
    const gk_graph *step = gk_split(plan, graph).part[GK_STEP];
    const gk_node **placed = GK_NEW(graph->task, const gk_node *, unit->roots.count);
    GK_EACH_NODE (v, step) {
        const gk_node *node = gk_at(step, v);
        if (gk_ops[node->op].width) placed[node->site] = node;
        if (node->op == GK_OP_PHI && gk_carries(node))
            traces->all.at[node->site - 1].cell = (uint32_t)node->index;
    }
    size_t kept = 0;
    for (size_t i = 0; i < traces->windows.count; i++) {
        gk_traced_window window = traces->windows.at[i];
        if (!placed[window.node.site]) continue;
        window.node = *placed[window.node.site];
        traces->windows.at[kept++] = window;
    }
    traces->windows.count = kept;
}
