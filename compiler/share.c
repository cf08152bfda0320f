/* Cuts a graph into stages. Where an edge is cut, an earlier stage stores the operand as a series, once for
 * each setting of the parameters that it depends on, and the user loads it. That serves two ends:
 *
 *   - sma(close, fast) in a grid of fast x slow is computed once for each fast;
 *   - work that carries no state gets a stage of its own, which runs across bars.
 *
 * No cut lies on a cycle, so the stages have an order. */
#include "passes.h"

enum {
    MAX_WINDOWS = 128, /* and as many other series; the rest stays within the lanes */
    MOST_FIXED = 4096, /* settings */
    MIN_REUSE = 8,     /* lanes for each setting */
    MIN_COST = 6       /* of a value worth its load */
};

typedef struct {
    gk_plan *plan;
    const gk_graph *graph;
    const uint64_t *params, *horizon, *carried, *level;
    bool *swept;      /* a window that is a stage */
    uint8_t *cuts;    /* see gk_copy */
    uint32_t *series; /* of a value that is stored, plus 1 */
} sharing;

double gk_count_settings(const gk_plan *plan, uint64_t params)
{
    double count = 1;
    for (; params; params &= params - 1) count *= (double)plan->value_counts[__builtin_ctzll(params)];
    return fmin(count, plan->lanes);
}

/* The last node that a value depends on. */
static uint64_t horizon_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    uint64_t last = v;
    GK_EACH_ARG (k, gk_at(graph, v))
        last = GK_MAX(last, GK_MAX(facts[gk_at(graph, v)->arg[k]], gk_at(graph, v)->arg[k]));
    return last;
}

static bool may_feed_back(const sharing *s, gk_value v)
{
    const gk_node *node = gk_at(s->graph, v);
    return s->horizon[node->arg[0]] >= v || (gk_ops[node->op].width && s->horizon[node->arg[1]] >= v);
}

static uint64_t carried_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const sharing *s = user;
    const gk_node *node = gk_at(graph, v);
    if (s->swept[v]) return false;
    if (gk_carries(node) || (node->op == GK_OP_PAST && may_feed_back(s, v))) return true;
    return facts[node->arg[0]] || facts[node->arg[1]] || facts[node->arg[2]];
}

static uint64_t level_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const sharing *s = user;
    uint64_t level = 0;
    GK_EACH_ARG (k, gk_at(graph, v))
        level = GK_MAX(level, facts[gk_at(graph, v)->arg[k]] + (s->cuts[v] >> k & 1));
    return level;
}

static bool worth_sharing(const sharing *s, gk_value user, gk_value v, double cost)
{
    const gk_plan *plan = s->plan;
    const gk_node *node = gk_at(s->graph, v);
    if (!node->varies || node->depth || cost < MIN_COST) return false;
    bool is_output = gk_ops[gk_at(s->graph, user)->op].flags & GK_EFFECT;
    double own = gk_count_settings(plan, s->params[v]);
    double users = is_output ? plan->lanes : gk_count_settings(plan, s->params[user]);
    /* A stage that carries state takes its bars one by one, however few lanes it has. */
    if (s->carried[v]) return MIN_REUSE * own <= users && plan->lanes >= plan->crowd;
    return MIN_REUSE * own <= users || (s->carried[user] && 64 * users < plan->crowd);
}

static bool worth_looking_back(const sharing *s, gk_value past)
{
    gk_value v = gk_at(s->graph, past)->arg[0];
    double own = gk_count_settings(s->plan, s->params[v]);
    const gk_node *node = gk_at(s->graph, past);
    if (may_feed_back(s, past) || node->arg[2] || gk_is_data(s->plan, gk_at(s->graph, v))) return false;
    return (!s->carried[v] && own < s->plan->crowd) ||
           MIN_REUSE * own <= gk_count_settings(s->plan, s->params[past]);
}

/* At a value that has to be computed first. */
static bool looks_ahead(const sharing *s, gk_value v)
{
    const gk_node *node = gk_at(s->graph, v);
    return node->op == GK_OP_PAST && node->shift && !gk_is_data(s->plan, gk_at(s->graph, node->arg[0]));
}

static uint32_t space_of(sharing *s, gk_value v)
{
    gk_plan *plan = s->plan;
    uint32_t space = 0;
    while (space < plan->spaces.count && plan->spaces.at[space] != s->params[v]) space++;
    if (space == plan->spaces.count) GK_PUSH(s->graph->task, plan->spaces) = s->params[v];
    return space;
}

/* Generated code that knows a series' pitch spends nothing on finding its rows. The pitch is coarse, so that
 * most changes to a grid leave the code as it is; and no power of two, since such rows would share a few
 * cache sets. */
static uint32_t fixed_pitch(const sharing *s, gk_value v)
{
    double settings = gk_count_settings(s->plan, s->params[v]);
    uint32_t pitch = 64;
    if (!s->plan->fixes_pitches || !s->params[v] || settings > MOST_FIXED) return 0;
    while (pitch < settings) pitch *= 2;
    return pitch + 16;
}

static void cut(sharing *s, gk_value user, int k)
{
    const gk_node *node = gk_at(s->graph, user);
    gk_value v = node->arg[k];
    const gk_node *operand = gk_at(s->graph, v);
    s->cuts[user] |= 1 << k;
    if (!s->series[v]) {
        gk_shape shape = {operand->type,     space_of(s, v), 0, s->swept[v] ? gk_ops[operand->op].width : 1,
                          fixed_pitch(s, v), false};
        GK_PUSH(s->graph->task, s->plan->series) = shape;
        s->series[v] = (uint32_t)s->plan->series.count;
    }
    uint32_t *lead = &s->plan->series.at[s->series[v] - 1].lead;
    if (s->swept[user] || node->op == GK_OP_PAST) *lead = GK_MAX(*lead, s->plan->reach[node->site]);
}

static void choose_cuts(sharing *s)
{
    const gk_graph *graph = s->graph;
    size_t most = s->plan->series.count + 4 * (size_t)MAX_WINDOWS;
    double *cost = GK_NEW(graph->task, double, graph->nodes.count);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        cost[v] = gk_ops[node->op].cost;
        GK_EACH_ARG (k, node) {
            gk_value arg = node->arg[k];
            bool room = s->plan->series.count < most,
                 is_series = s->swept[arg] || gk_at(graph, arg)->op == GK_OP_COLUMN;
            bool wanted =
                s->swept[v] ? k < 2
                : node->op == GK_OP_PAST
                    ? k == 0 && (is_series || looks_ahead(s, v) || (room && worth_looking_back(s, v)))
                    : s->swept[arg] || (room && worth_sharing(s, v, arg, cost[arg]));
            if (wanted) cut(s, v, k);
            cost[v] += wanted ? 1 : arg >= v ? MIN_COST : gk_at(graph, arg)->varies ? cost[arg] : 0;
        }
    }
}

/* Reads the stored value v, `lag` bars ago if that is given. */
static gk_value load(const sharing *s, gk_graph *to, gk_value v, gk_value lag)
{
    gk_node node = {
        .op = GK_OP_LOAD, .type = gk_at(s->graph, v)->type, .index = s->series[v] - 1, .arg = {0, lag}};
    if (s->params[v])
        node.arg[0] =
            gk_add(to, (gk_node){.op = GK_OP_CELL,
                                 .index = gk_setting_cell(s->plan, s->plan->series.at[node.index].space)});
    else if (lag)
        node.arg[0] = gk_const(to, 0);
    else
        node.op = GK_OP_COLUMN;
    return gk_add(to, node);
}

static gk_graph *extract(const sharing *s, gk_copy *copy)
{
    GK_EACH_NODE (v, s->graph) {
        if (!copy->live[v]) continue;
        gk_node node = gk_copy_node(copy, v);
        const gk_value *from = gk_at(s->graph, v)->arg;
        if (node.op == GK_OP_PAST && s->cuts[v]) {
            copy->map[v] = load(s, copy->to, from[0], node.arg[1]);
            continue;
        }
        for (int k = 0; k < 3; k++)
            if (s->cuts[v] >> k & 1) node.arg[k] = load(s, copy->to, from[k], 0);
        copy->map[v] = gk_add(copy->to, node);
    }
    return gk_copy_finish(copy);
}

static gk_stage window_stage(const sharing *s, gk_value v)
{
    const gk_plan *plan = s->plan;
    const gk_node *node = gk_at(s->graph, v);
    gk_sweep sweep = {
        .op = node->op, .type = node->type, .longest = plan->reach[node->site], .output = s->series[v] - 1};
    for (int k = 0; k < 2; k++) {
        sweep.input[k] = s->series[node->arg[k] ? node->arg[k] : node->arg[0]] - 1;
        sweep.input_cell[k] = gk_setting_cell(plan, plan->series.at[sweep.input[k]].space);
    }
    sweep.length_cell = gk_setting_cell(plan, plan->spaces.count);
    gk_copy copy = gk_copy_start(s->graph, s->graph->effort, s->cuts);
    gk_copy_want(&copy, node->arg[2]);
    gk_graph *graph = extract(s, &copy);
    gk_append(graph,
              (gk_node){.op = GK_OP_SAVE, .index = sweep.length_cell, .arg = {copy.map[node->arg[2]]}});
    return (gk_stage){graph, plan->series.at[sweep.output].space, true, sweep};
}

static bool alike(const sharing *s, gk_value a, gk_value b)
{
    return !s->swept[b] && s->level[a] == s->level[b] && s->params[a] == s->params[b] &&
           s->carried[a] == s->carried[b];
}

/* One stage for `waiting[0]` and its like, which it strikes from the list. */
static gk_stage value_stage(const sharing *s, gk_value *waiting, size_t count)
{
    gk_value first = waiting[0];
    gk_copy copy = gk_copy_start(s->graph, s->graph->effort, s->cuts);
    for (size_t i = 0; i < count; i++)
        if (waiting[i] && alike(s, first, waiting[i])) gk_copy_want(&copy, waiting[i]);
    gk_graph *graph = extract(s, &copy);
    for (size_t i = 0; i < count; i++) {
        gk_value v = waiting[i];
        if (!v || !alike(s, first, v)) continue;
        gk_append(graph, (gk_node){.op = GK_OP_STORE,
                                   .type = gk_at(s->graph, v)->type,
                                   .index = s->series[v] - 1,
                                   .arg = {copy.map[v]}});
        waiting[i] = 0;
    }
    return (gk_stage){.graph = graph, .space = s->plan->series.at[s->series[first] - 1].space};
}

static void add_stages(const sharing *s)
{
    gk_task *task = s->graph->task;
    GK_LIST(gk_value) waiting = {0};
    uint64_t highest = 0;
    GK_EACH_NODE (v, s->graph) {
        if (s->series[v] <= s->plan->columns) continue;
        GK_PUSH(task, waiting) = v;
        highest = GK_MAX(highest, s->level[v]);
    }
    for (uint64_t level = 0; level <= highest; level++)
        for (size_t i = 0; i < waiting.count; i++) {
            gk_value v = waiting.at[i];
            if (!v || s->level[v] != level) continue;
            gk_stage stage =
                s->swept[v] ? window_stage(s, v) : value_stage(s, waiting.at + i, waiting.count - i);
            GK_PUSH(task, s->plan->stages) = stage;
        }
}

int64_t gk_share(gk_plan *plan, gk_graph *graph)
{
    gk_task *task = graph->task;
    size_t count = graph->nodes.count, windows = 0;
    sharing s = {.plan = plan, .graph = graph, .params = gk_find_params(graph)};
    s.horizon = gk_spread(graph, horizon_rule, NULL);
    s.swept = GK_NEW(task, bool, count);
    s.cuts = GK_NEW(task, uint8_t, count);
    s.series = GK_NEW(task, uint32_t, count);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (node->op == GK_OP_COLUMN) s.series[v] = (uint32_t)node->index + 1;
        windows += s.swept[v] =
            gk_ops[node->op].width && !node->shift && windows < MAX_WINDOWS && !may_feed_back(&s, v);
        if (looks_ahead(&s, v) && may_feed_back(&s, v)) return node->site;
        plan->looks_ahead |= looks_ahead(&s, v);
    }
    s.carried = gk_spread(graph, carried_rule, &s);
    choose_cuts(&s);
    s.level = gk_spread(graph, level_rule, &s);
    add_stages(&s);
    gk_copy copy = gk_copy_start(graph, graph->effort, s.cuts);
    gk_copy_want_effects(&copy);
    gk_stage last = {.graph = extract(&s, &copy), .space = GK_EVERY_LANE};
    GK_PUSH(task, plan->stages) = last;
    return -1;
}
