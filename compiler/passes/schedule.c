/* Orders a graph's nodes, and restores branches where they save work.
 *
 * A value that only one side of a SELECT needs belongs to the region of that test. A region that holds enough
 * work is run under an IF, just before the SELECT. That is how a division under a rare condition, or the
 * whole filling of an order, costs nothing on most bars. The body of a loop is a region too. */
#include "compiler/passes/passes.h"

enum { MIN_SKIPPED = 8 /* cost */, MAX_REGION_DEPTH = 24, USUAL_PASSES = 16 /* of a loop */ };

typedef struct {
    uint32_t parent, holds;
    gk_value test; /* 0 for the bar, or for the body of a loop */
} region_key;

typedef struct {
    region_key key;
    uint32_t depth, cost;
    gk_value loop;
    gk_value first; /* its nodes that are not yet emitted, chained through `next` */
} region;

typedef struct {
    gk_graph *graph;
    gk_order order;
    GK_LIST(region) regions;
    gk_map by_key;
    uint32_t *home, *body; /* for each node, its region, and the body of its innermost loop (or BAR) */
    gk_value *next;
    float per_bar; /* how often the block that is being emitted is guessed to run */
} scheduling;

enum { NOWHERE, BAR };

static uint32_t new_region(scheduling *s, region made)
{
    GK_PUSH(s->graph->task, s->regions) = made;
    return (uint32_t)s->regions.count - 1;
}

static uint32_t side_of(scheduling *s, uint32_t parent, gk_value test, bool holds)
{
    region made = {{parent, holds, test}, .depth = s->regions.at[parent].depth + 1};
    if (made.depth > MAX_REGION_DEPTH) return parent;
    uint32_t found = gk_map_get(&s->by_key, &made.key, sizeof made.key);
    if (found) return found;
    found = new_region(s, made);
    return *gk_map_slot(s->graph->task, &s->by_key, &s->regions.at[found].key, sizeof made.key) = found;
}

/* Notes that region `where` uses v. The home of v is the innermost region that contains all its uses. */
static void need(scheduling *s, gk_value v, uint32_t where)
{
    const region *regions = s->regions.at;
    uint32_t other = s->home[v] ? s->home[v] : where;
    while (other != where) {
        if (regions[other].depth > regions[where].depth)
            other = regions[other].key.parent;
        else
            where = regions[where].key.parent;
    }
    s->home[v] = where;
}

static void find_bodies(scheduling *s)
{
    GK_EACH_NODE (v, s->graph) {
        const gk_node *node = gk_at(s->graph, v);
        s->body[v] = node->op == GK_OP_LOOP ? new_region(s, (region){.loop = v}) : BAR;
        const gk_node *from = node->op == GK_OP_EXIT ? gk_at(s->graph, node->arg[1]) : node;
        GK_EACH_ARG (k, from) {
            gk_value arg = from->arg[k];
            if (node->op != GK_OP_LOOP && node->depth && arg < v &&
                gk_at(s->graph, arg)->depth == node->depth)
                s->body[v] = s->body[arg];
        }
        if (node->op == GK_OP_PHI && node->arg[2]) s->body[v] = s->body[node->arg[2]];
    }
}

/* The SELECTs that end one `if` stand together, and `last` is the last of them. Giving them one home lets
 * them share the regions of their sides. With different homes, the work that they have in common would run on
 * every bar. */
static void keep_together(scheduling *s, gk_value last)
{
    const gk_value test = gk_at(s->graph, last)->arg[0];
    gk_value first = last;
    for (gk_value v = last; gk_at(s->graph, v)->op == GK_OP_SELECT && s->body[v] == s->body[last]; v--) {
        if (gk_at(s->graph, v)->arg[0] != test || !s->home[v]) continue;
        need(s, last, s->home[v]);
        first = v;
    }
    for (gk_value v = first; v < last; v++)
        if (gk_at(s->graph, v)->arg[0] == test) need(s, v, s->home[last]);
}

static void find_homes(scheduling *s)
{
    const gk_graph *graph = s->graph;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        bool movable = gk_is_pure(node->op) || node->op == GK_OP_LOAD || node->op == GK_OP_BIT ||
                       node->op == GK_OP_COLUMN || node->op == GK_OP_RECALL || node->op == GK_OP_ENTRY;
        if (!movable) s->home[v] = s->body[v];
        GK_EACH_ARG (k, node) {
            if (node->arg[k] > v || node->op == GK_OP_PHI) s->home[node->arg[k]] = s->body[node->arg[k]];
        }
    }
    for (gk_value v = (gk_value)graph->nodes.count; --v;) {
        const gk_node *node = gk_at(graph, v);
        if (node->op == GK_OP_SELECT) keep_together(s, v);
        GK_EACH_ARG (k, node) {
            gk_value arg = node->arg[k];
            uint32_t where = s->body[arg] == s->body[v] ? s->home[v] : s->body[arg];
            bool is_side =
                node->op == GK_OP_SELECT && k && where == s->home[v] && s->home[arg] != s->body[arg];
            if (is_side && graph->effort == GK_OPTIMAL) {
                where = side_of(s, where, node->arg[0], k == 1);
                s->regions.at[where].cost++; /* the SELECT itself can be skipped too */
            }
            need(s, arg, where);
        }
        s->regions.at[s->home[v]].cost += gk_ops[node->op].cost;
    }
    for (size_t r = s->regions.count; --r;)
        s->regions.at[s->regions.at[r].key.parent].cost += s->regions.at[r].cost;
    for (gk_value v = (gk_value)graph->nodes.count; --v;) {
        region *home = &s->regions.at[s->home[v]];
        while (home->key.test && home->cost < MIN_SKIPPED) home = &s->regions.at[home->key.parent];
        s->next[v] = home->first;
        home->first = v;
    }
}

static gk_value act(scheduling *s, gk_action action)
{
    GK_PUSH(s->graph->task, s->order.actions) = action;
    return (gk_value)s->order.actions.count - 1;
}

/* Sets the PHIs among the nodes chained from `first` to their operand k. */
static void move_phis(scheduling *s, gk_value first, int k)
{
    for (gk_value v = first; v; v = s->next[v])
        if (gk_at(s->graph, v)->op == GK_OP_PHI && !gk_is_arbitrary(s->graph, gk_at(s->graph, v)->arg[k]))
            act(s, (gk_action){.kind = GK_MOVE, .v = v, .from = gk_at(s->graph, v)->arg[k]});
}

/* Whether the node is emitted at a fixed point, such as before the bars, rather than with its region. */
static bool is_emitted_separately(const scheduling *s, gk_value v)
{
    int op = gk_at(s->graph, v)->op;
    return op == GK_OP_CONST || op == GK_OP_CELL || op == GK_OP_PHI || op == GK_OP_LOOP || op == GK_OP_SAVE ||
           ((gk_ops[op].flags & GK_UNIFORM) && s->home[v] == BAR);
}

static void emit_region(scheduling *s, uint32_t index, gk_value before);

static void emit_loop(scheduling *s, uint32_t body)
{
    gk_value loop = s->regions.at[body].loop, first = s->regions.at[body].first,
             test = gk_at(s->graph, loop)->arg[1];
    if (!first) return;
    move_phis(s, first, 0);
    const float outside = s->per_bar;
    s->per_bar *= USUAL_PASSES;
    gk_value opening = act(s, (gk_action){.kind = GK_LOOP, .v = loop, .per_bar = s->per_bar});
    emit_region(s, body, test + 1);
    act(s, (gk_action){.kind = GK_WHILE, .v = test, .holds = true});
    emit_region(s, body, UINT32_MAX);
    move_phis(s, first, 1);
    act(s, (gk_action){.kind = GK_END, .from = opening});
    s->per_bar = outside;
}

static void emit_sides(scheduling *s, gk_value select)
{
    for (uint32_t holds = 0; holds < 2; holds++) {
        region_key key = {s->home[select], holds, gk_at(s->graph, select)->arg[0]};
        uint32_t side = gk_map_get(&s->by_key, &key, sizeof key);
        if (!s->regions.at[side].first || s->regions.at[side].first > select) continue;
        const float outside = s->per_bar;
        s->per_bar *= (float)gk_branch_odds(s->regions.at[side].cost);
        gk_value opening =
            act(s, (gk_action){.kind = GK_IF, .v = key.test, .holds = holds, .per_bar = s->per_bar});
        emit_region(s, side, select);
        act(s, (gk_action){.kind = GK_END, .from = opening});
        s->per_bar = outside;
    }
}

static void emit_region(scheduling *s, uint32_t index, gk_value before)
{
    region *here = &s->regions.at[index];
    for (gk_value v; (v = here->first) && v < before; here->first = s->next[v]) {
        const gk_node *node = gk_at(s->graph, v);
        if (node->op == GK_OP_SELECT) emit_sides(s, v);
        if (node->op == GK_OP_EXIT) emit_loop(s, s->body[node->arg[1]]);
        if (!is_emitted_separately(s, v)) act(s, (gk_action){.kind = GK_DO, .v = v});
    }
}

/* A loop is emitted at its first EXIT, so a loop that only has effects needs one added. */
static void add_exits(gk_graph *graph)
{
    bool *left = NULL;
    for (gk_value v = (gk_value)graph->nodes.count; --v;) {
        gk_node node = *gk_at(graph, v);
        gk_value loop = node.op == GK_OP_EXIT ? node.arg[1] : node.op == GK_OP_PHI ? node.arg[2] : 0;
        if (loop && !left) left = GK_NEW(graph->task, bool, v);
        if (!loop || left[loop]) continue;
        if (node.op == GK_OP_PHI)
            gk_append(graph, (gk_node){.op = GK_OP_EXIT, .type = node.type, .arg = {v, loop}});
        left[loop] = true;
    }
}

/* Copies the graph without its dead nodes. PHIs are updated one after another, so a PHI or a SAVE that reads
 * another PHI is given a COPY of it, taken before the updates. A PINNED becomes its PHI, since the native
 * account changes that in place. */
static gk_order prepare(const gk_graph *from)
{
    gk_copy copy = gk_copy_start(from, GK_VERBATIM, NULL);
    gk_copy_want_effects(&copy);
    GK_EACH_NODE (v, from)
        if (gk_carries(gk_at(from, v))) gk_copy_want(&copy, v);
    GK_EACH_NODE (v, from) {
        const gk_node node = gk_copy_node(&copy, v);
        if (copy.live[v]) copy.map[v] = node.op == GK_OP_PINNED ? node.arg[0] : gk_append(copy.to, node);
    }
    gk_graph *graph = gk_copy_finish(&copy);
    graph->effort = from->effort;
    for (gk_value v = 1, count = (gk_value)graph->nodes.count; v < count; v++) {
        int op = gk_at(graph, v)->op, k = op == GK_OP_PHI;
        gk_value read = gk_at(graph, v)->arg[k];
        if ((op != GK_OP_PHI && op != GK_OP_SAVE) || gk_at(graph, read)->op != GK_OP_PHI || read == v)
            continue;
        if (gk_at(graph, read)->depth < gk_at(graph, v)->depth) continue;
        read = gk_append(graph, (gk_node){.op = GK_OP_COPY, .type = gk_at(graph, read)->type, .arg = {read}});
        gk_at(graph, v)->arg[k] = read;
    }
    add_exits(graph);
    gk_order order = {graph, .pinned = GK_NEW(graph->task, uint32_t, 2 * graph->nodes.count)};
    GK_EACH_NODE (v, from)
        if (gk_at(from, v)->op == GK_OP_PINNED)
            order.pinned[copy.map[v]] = (uint32_t)gk_at(from, v)->index + 1;
    return order;
}

gk_order gk_schedule(const gk_graph *from)
{
    const gk_order order = prepare(from);
    gk_graph *graph = order.graph;
    size_t count = graph->nodes.count;
    uint32_t *arrays = GK_NEW(graph->task, uint32_t, 3 * count);
    scheduling s = {.graph = graph,
                    .order = order,
                    .home = arrays,
                    .body = arrays + count,
                    .next = arrays + 2 * count,
                    .per_bar = 1};
    new_region(&s, (region){0}); /* NOWHERE */
    new_region(&s, (region){0}); /* BAR */
    find_bodies(&s);
    find_homes(&s);

    gk_value first = s.regions.at[BAR].first;
    for (gk_value v = first; v; v = s.next[v]) {
        int op = gk_at(graph, v)->op;
        if (op == GK_OP_CONST || op == GK_OP_CELL || op == GK_OP_PHI)
            act(&s, (gk_action){.kind = GK_DO, .v = v});
    }
    gk_value opening = act(&s, (gk_action){.kind = GK_BARS});
    for (gk_value v = first; v; v = s.next[v])
        if (is_emitted_separately(&s, v) && (gk_ops[gk_at(graph, v)->op].flags & GK_VARIES))
            act(&s, (gk_action){.kind = GK_DO, .v = v});
    emit_region(&s, BAR, UINT32_MAX);
    move_phis(&s, first, 1);
    act(&s, (gk_action){.kind = GK_END, .from = opening});
    for (gk_value v = first; v; v = s.next[v]) {
        gk_node node = *gk_at(graph, v);
        if (node.op == GK_OP_SAVE) act(&s, (gk_action){.kind = GK_DO, .v = v});
        if (node.op != GK_OP_PHI) continue;
        gk_node save = {.op = GK_OP_SAVE, .type = node.type, .index = node.index, .arg = {v}};
        act(&s, (gk_action){.kind = GK_DO, .v = gk_append(graph, save)});
    }
    return s.order;
}
