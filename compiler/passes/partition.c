/* Cuts a graph into stages. Where an edge is cut, an earlier stage stores the operand as a series, once for
 * each tuple of the axes that it depends on, and the user loads it. That serves three ends:
 *
 *   - sma(close, fast) in a grid of fast x slow is computed once for each fast;
 *   - sma(close, 20) in many lines of a population is computed once, as equal stages are merged;
 *   - work that carries no state gets a stage of its own, whose bars can run in parallel.
 *
 * No cut lies on a cycle, so the stages have an order. */
#include "compiler/passes/passes.h"

#include <xxhash.h>

enum {
    MAX_WINDOWS = 128, /* in a program, and 4 times as many series; the rest stays within the lanes */
    MAX_POOLED = 1024, /* stages that the lines of a population share */
    MOST_FIXED = 4096, /* tuples in a series whose pitch is fixed */
    MIN_REUSE = 8,     /* lanes for each tuple */
    SORT_REUSE = 4,    /* a rank is so slow that it is worth sharing among this many times fewer */
    MIN_COST = 6,      /* of a value that is worth its load */
    MIN_BIT_COST = 3
};

/* As GK_PUSH, but in the plan's arena, which outlasts the task that compiles one line of a population. */
#define PLAN_PUSH(s, list)                                                                                   \
    (*((list).at = grow_in_plan(s, (list).at, (list).count, &(list).room, sizeof *(list).at),                \
       &(list).at[(list).count++]))

typedef struct {
    gk_plan *plan;
    const gk_module *module;
    const gk_graph *graph;
    const uint64_t *params, *horizon, *carried, *level;
    bool *is_window_pass, *stored;
    uint8_t *cuts;    /* see gk_copy */
    uint32_t *series; /* that has the value, plus 1 */
    bool *serial;     /* its bars have to run in order, even given the cuts so far */
    uint32_t *bits;   /* the series that has its truth as bits, plus 1 */
    bool in_order;    /* the last stage is serial */
    bool has_teams;   /* the graph has operations across symbols */
    size_t stored_count;
} partitioning;

static void *grow_in_plan(const partitioning *s, void *items, size_t count, size_t *room, size_t size)
{
    if (count < *room) return items;
    void *moved = gk_alloc_in(s->graph->task, s->plan->arena, 2 * count + 8, size);
    *room = 2 * count + 8;
    return count ? memcpy(moved, items, count * size) : moved;
}

double gk_count_tuples(const gk_plan *plan, uint64_t axes)
{
    double count = 1;
    for (uint32_t axis = 0; axis < plan->params; axis++)
        if (axes & gk_axis_bit(axis)) count *= (double)plan->value_counts[axis];
    return fmin(count, plan->lanes);
}

/* ---- Choosing the cuts ---- */

/* The highest node that a value depends on. If that is not below the value's user, there may be a cycle. */
static uint64_t horizon_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    (void)user;
    uint64_t last =
        gk_at(graph, v)->op == GK_OP_PINNED ? UINT32_MAX : v; /* the native account reads any order */
    GK_EACH_ARG (k, gk_at(graph, v))
        last = GK_MAX(last, GK_MAX(facts[gk_at(graph, v)->arg[k]], gk_at(graph, v)->arg[k]));
    return last;
}

static bool may_feed_back(const partitioning *s, gk_value v)
{
    const gk_node *node = gk_at(s->graph, v);
    return s->horizon[node->arg[0]] >= v || (gk_ops[node->op].width && s->horizon[node->arg[1]] >= v);
}

/* Whether a value needs its bars to run in order, given the window passes. In a population, a window of such
 * a value is no pass: its input would be a stage of one lane, which takes its bars one at a time. */
static uint64_t carried_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const partitioning *s = user;
    const gk_node *node = gk_at(graph, v);
    if (s->is_window_pass[v]) return s->plan->population && (facts[node->arg[0]] || facts[node->arg[1]]);
    if (gk_carries(node) || (node->op == GK_OP_PAST && may_feed_back(s, v))) return true;
    return facts[node->arg[0]] || facts[node->arg[1]] || facts[node->arg[2]];
}

/* How many cuts lie on the longest path to a value. Stages run in the order of that. */
static uint64_t level_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const partitioning *s = user;
    uint64_t level = 0;
    GK_EACH_ARG (k, gk_at(graph, v))
        level = GK_MAX(level, facts[gk_at(graph, v)->arg[k]] + (s->cuts[v] >> k & 1));
    return level;
}

/* A stage of a population runs on the tuples of all the lines, even of those that do not use it. That only
 * pays if the numbers of the templates make few tuples. */
static bool has_many_tuples(const partitioning *s, gk_value v)
{
    const uint64_t hidden = s->params[v] & s->plan->hidden;
    return (hidden & ~s->plan->lengths) || (hidden & (hidden - 1));
}

/* Whether the lanes would read v as a bit, if it were shared. Each then loads one word for 32 bars. */
static bool is_bit(const partitioning *s, gk_value v)
{
    return s->plan->packs_bits && s->in_order && gk_at(s->graph, v)->logic;
}

static bool worth_sharing(const partitioning *s, gk_value user, gk_value v, double cost)
{
    const gk_plan *plan = s->plan;
    const gk_node *node = gk_at(s->graph, v);
    /* A bit costs a lane next to nothing, so it pays even in place of one load and one comparison. */
    if (gk_at(s->graph, user)->op == GK_OP_PINNED) return false;
    if (!node->varies || node->depth || cost < (is_bit(s, v) ? MIN_BIT_COST : MIN_COST)) return false;
    /* Whether another line wants the value is not known yet, so only a loop's result is worth the gamble. */
    if (plan->population) return node->op == GK_OP_EXIT && !s->carried[v] && !has_many_tuples(s, v);
    bool is_output = gk_ops[gk_at(s->graph, user)->op].flags & GK_EFFECT;
    double own = gk_count_tuples(plan, s->params[v]);
    double users = fmin(is_output ? plan->lanes : gk_count_tuples(plan, s->params[user]), plan->reusers);
    /* A stage that carries state takes its bars one by one, however few lanes it has. */
    if (s->serial[v])
        return MIN_REUSE * own <= users && (plan->lanes >= plan->serial_lanes || own <= plan->host_lanes);
    if (s->has_teams && cost >= gk_ops[GK_OP_XRANK].cost) users *= SORT_REUSE;
    return MIN_REUSE * own <= users || (s->carried[user] && 64 * users < plan->saturation_lanes);
}

static bool worth_looking_back(const partitioning *s, gk_value past)
{
    const gk_node *node = gk_at(s->graph, past);
    gk_value v = node->arg[0];
    double own = gk_count_tuples(s->plan, s->params[v]);
    if (may_feed_back(s, past) || node->arg[2] || gk_is_data(s->plan, gk_at(s->graph, v)) ||
        has_many_tuples(s, v))
        return false;
    return (!s->carried[v] && own < s->plan->saturation_lanes) ||
           (!s->plan->population && MIN_REUSE * own <= gk_count_tuples(s->plan, s->params[past]));
}

/* Whether v reads later bars of a value that has to be computed first. */
static bool looks_ahead(const partitioning *s, gk_value v)
{
    const gk_node *node = gk_at(s->graph, v);
    return node->op == GK_OP_PAST && node->looks_ahead && !gk_is_data(s->plan, gk_at(s->graph, node->arg[0]));
}

/* The first subset tells all the lanes apart, though it leaves out the axes of account options, which follow
 * from the symbol. A value that depends on those too still belongs to it: only a stage of that subset can
 * read its series, whose values are in the order of the tile's lanes. */
static uint32_t subset_of(const partitioning *s, gk_value v)
{
    gk_plan *plan = s->plan;
    const uint64_t all = plan->subsets.at[GK_ALL_PARAMS];
    if ((s->params[v] & all) == all) return GK_ALL_PARAMS;
    uint32_t subset = 0;
    while (subset < plan->subsets.count && plan->subsets.at[subset] != s->params[v]) subset++;
    if (subset == plan->subsets.count) PLAN_PUSH(s, plan->subsets) = s->params[v];
    return subset;
}

static void cut(partitioning *s, gk_value user, int k)
{
    gk_value v = gk_at(s->graph, user)->arg[k];
    s->cuts[user] |= 1 << k;
    if (s->series[v] || s->stored[v]) return;
    s->stored[v] = true;
    s->stored_count++;
    subset_of(s, v); /* the cells of every stage depend on how many subsets there are */
}

/* A team reads a whole row of each series on every bar. So what is one quick step from a stored value, such
 * as a price with its fee, is better computed again. That cuts the step, so it must not lie on a cycle. */
static void recompute_quick_values(partitioning *s)
{
    const gk_graph *graph = s->graph;
    bool *quick = GK_NEW(graph->task, bool, graph->nodes.count);
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        quick[v] = s->stored[v] && gk_is_pure(node->op) && gk_ops[node->op].cost == 1 && !node->arg[2];
        GK_EACH_ARG (k, node) quick[v] &= s->stored[node->arg[k]] || gk_is_const(graph, node->arg[k]);
        GK_EACH_ARG (k, node) quick[v] &= s->horizon[node->arg[k]] < v;
        quick[v] &= !s->stored[node->arg[0]] || !s->stored[node->arg[1]];
        GK_EACH_ARG (k, node)
            if (s->is_window_pass[v] || node->op == GK_OP_PAST) quick[node->arg[k]] = false;
    }
    GK_EACH_NODE (v, graph) {
        GK_EACH_ARG (k, gk_at(graph, v)) {
            const gk_value arg = gk_at(graph, v)->arg[k];
            if (quick[arg]) s->cuts[v] &= ~(1 << k);
            if (quick[v] && !quick[arg] && s->stored[arg]) s->cuts[v] |= 1 << k;
        }
        s->stored[v] &= !quick[v];
    }
}

/* Without `windows`, it cuts only where a value looks ahead, which cannot be done within a lane. */
static void choose_cuts(partitioning *s, size_t windows)
{
    const gk_graph *graph = s->graph;
    const size_t count = graph->nodes.count, most = 4 * windows;
    s->is_window_pass = GK_NEW(graph->task, bool, count);
    s->stored = GK_NEW(graph->task, bool, count);
    s->cuts = GK_NEW(graph->task, uint8_t, count);
    s->series = GK_NEW(graph->task, uint32_t, count);
    s->bits = GK_NEW(graph->task, uint32_t, count);
    s->serial = GK_NEW(graph->task, bool, count);
    s->stored_count = 0;
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (gk_is_data(s->plan, node) && !s->plan->series.at[node->index].in_array)
            s->series[v] = (uint32_t)node->index + 1;
        windows -= s->is_window_pass[v] = gk_ops[node->op].width && node->op != GK_OP_KTH && !node->in_when &&
                                          windows && !may_feed_back(s, v) && !has_many_tuples(s, v);
        if (looks_ahead(s, v) && may_feed_back(s, v))
            gk_fail_at(graph->task, &s->module->source, s->module->sinks.at[node->site].span,
                       "a center above 0 reads later bars, so all that feeds it must be assigned before it");
        s->plan->looks_ahead |= looks_ahead(s, v);
    }
    s->carried = gk_propagate(graph, carried_rule, s);
    GK_EACH_NODE (v, graph) {
        s->is_window_pass[v] &= !s->carried[v];
        s->in_order |= s->carried[v] && (gk_ops[gk_at(graph, v)->op].flags & GK_EFFECT);
    }
    double *cost = GK_NEW(graph->task, double, count); /* of recomputing a value from the series */
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        cost[v] = gk_ops[node->op].cost;
        s->serial[v] = s->carried[v] && (gk_carries(node) || node->op == GK_OP_PAST ||
                                         node->op == GK_OP_PHI || node->op == GK_OP_LOOP);
        GK_EACH_ARG (k, node) {
            gk_value arg = node->arg[k];
            bool room = s->stored_count < most, is_series = s->is_window_pass[arg] || s->series[arg];
            bool wanted =
                s->is_window_pass[v] ? k < 2
                : node->op == GK_OP_PAST
                    ? k == 0 && (is_series || looks_ahead(s, v) || (room && worth_looking_back(s, v)))
                    : s->is_window_pass[arg] || (room && worth_sharing(s, v, arg, cost[arg]));
            if (wanted) cut(s, v, k);
            s->serial[v] |= !wanted && s->serial[arg];
            cost[v] += wanted ? 1 : arg >= v ? MIN_COST : gk_at(graph, arg)->varies ? cost[arg] : 0;
        }
    }
    if (s->has_teams) recompute_quick_values(s);
    s->level = gk_propagate(graph, level_rule, s);
}

/* ---- Making the stages ---- */

/* Reads the stored value v, `lag` bars ago if that is given. */
static gk_value load(const partitioning *s, gk_graph *to, gk_value v, gk_value lag)
{
    gk_node node = {
        .op = GK_OP_LOAD, .type = gk_at(s->graph, v)->type, .index = s->series[v] - 1, .arg = {0, lag}};
    uint32_t cell = gk_tuple_cell(s->plan, s->plan->series.at[node.index].subset);
    if (s->params[v])
        node.arg[0] = gk_add(to, (gk_node){.op = GK_OP_CELL, .index = cell});
    else if (lag)
        node.arg[0] = gk_const(to, 0);
    else
        node.op = GK_OP_COLUMN;
    return gk_add(to, node);
}

/* Copies what has been asked of `copy`, with a load in place of each edge that is cut. */
static gk_graph *extract(const partitioning *s, gk_copy *copy)
{
    GK_EACH_NODE (v, s->graph) {
        if (!copy->live[v]) continue;
        gk_node node = gk_copy_node(copy, v);
        const gk_value *from = gk_at(s->graph, v)->arg;
        if (node.op == GK_OP_PAST && s->cuts[v]) {
            copy->map[v] = load(s, copy->to, from[0], node.arg[1]);
            continue;
        }
        for (int k = 0; k < 3; k++) {
            if (!(s->cuts[v] >> k & 1)) continue;
            node.arg[k] = load(s, copy->to, from[k], 0);
            if (!s->bits[from[k]]) continue;
            const gk_value tuple =
                gk_add(copy->to,
                       (gk_node){.op = GK_OP_CELL, .index = gk_tuple_cell(s->plan, subset_of(s, from[k]))});
            node.arg[k] = gk_add(copy->to, (gk_node){.op = GK_OP_BIT,
                                                     .type = gk_at(s->graph, from[k])->type,
                                                     .index = s->bits[from[k]] - 1,
                                                     .arg = {tuple}});
        }
        copy->map[v] = gk_add(copy->to, node);
    }
    return gk_copy_finish(copy);
}

static gk_value with_constant(gk_graph *graph, gk_op op, gk_value v, double number)
{
    return gk_add(graph, (gk_node){.op = op, .arg = {v, gk_const(graph, number)}});
}

static gk_stage window_stage(const partitioning *s, gk_value v)
{
    const gk_plan *plan = s->plan;
    const gk_node *node = gk_at(s->graph, v);
    gk_window_pass pass = {.op = node->op, .type = node->type, .longest = plan->maxima[node->site]};
    for (int k = 0; k < 2; k++) {
        pass.input[k] = s->series[node->arg[k] ? node->arg[k] : node->arg[0]] - 1;
        pass.input_cell[k] = gk_tuple_cell(plan, plan->series.at[pass.input[k]].subset);
    }
    pass.length_cell = gk_tuple_cell(plan, plan->subsets.count);
    gk_copy copy = gk_copy_start(s->graph, s->graph->effort, s->cuts);
    gk_copy_want(&copy, node->arg[2]);
    gk_graph *graph = extract(s, &copy);
    gk_value length = copy.map[node->arg[2]];
    if (plan->population) /* the stage also meets the tuples of other lines, on which this length is
                           * unchecked */
        length = with_constant(graph, GK_OP_FMIN, with_constant(graph, GK_OP_FMAX, length, 1), pass.longest);
    gk_append(graph, (gk_node){.op = GK_OP_SAVE, .index = pass.length_cell, .arg = {length}});
    return (gk_stage){.graph = graph, .is_window = true, .window_pass = pass};
}

/* Its STOREs are numbered from 0, until it is known whether the stage is new. */
static gk_stage value_stage(const partitioning *s, const gk_value *values, size_t count)
{
    gk_copy copy = gk_copy_start(s->graph, s->graph->effort, s->cuts);
    for (size_t i = 0; i < count; i++) gk_copy_want(&copy, values[i]);
    gk_graph *graph = extract(s, &copy);
    for (size_t i = 0; i < count; i++)
        gk_append(graph, (gk_node){.op = GK_OP_STORE,
                                   .type = gk_at(s->graph, values[i])->type,
                                   .index = i,
                                   .arg = {copy.map[values[i]]}});
    return (gk_stage){.graph = gk_remove_delays(s->plan, graph)};
}

/* The numbers of a module's sinks mean nothing to another module, so the maxima stand in for them. */
static void identify(const partitioning *s, gk_stage *stage)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(&stage->window_pass, sizeof stage->window_pass, stage->subset);
    GK_EACH_NODE (v, stage->graph) {
        struct {
            gk_node node;
            XXH128_hash_t before;
        } key = {.before = hash};
        memcpy(&key.node, gk_at(stage->graph, v), offsetof(gk_node, site));
        if (key.node.op == GK_OP_PAST || gk_ops[key.node.op].width)
            key.node.site = s->plan->maxima[gk_at(stage->graph, v)->site];
        hash = XXH3_128bits(&key, sizeof key);
    }
    memcpy(stage->identity, &hash, sizeof hash);
}

/* Generated code that knows a series' pitch spends nothing on finding its rows. The pitch is coarse, so that
 * most changes to a grid leave the code as it is. It is no power of two, since such rows would share a few
 * cache sets. */
static uint32_t fixed_pitch(const partitioning *s, gk_value v)
{
    double tuples = gk_count_tuples(s->plan, s->params[v]);
    uint32_t pitch = 64;
    if (!s->plan->fixes_pitches || !s->params[v] || tuples > MOST_FIXED) return 0;
    while (pitch < tuples) pitch *= 2;
    return pitch + 16;
}

/* Gives a new stage its series, and moves it to the plan's arena. */
static void append_stage(const partitioning *s, gk_stage stage, const gk_value *values, size_t count)
{
    gk_plan *plan = s->plan;
    gk_task *task = s->graph->task;
    stage.first_series = stage.window_pass.output = (uint32_t)plan->series.count;
    for (size_t i = 0; i < count; i++) {
        const gk_node *node = gk_at(s->graph, values[i]);
        PLAN_PUSH(s, plan->series) = (gk_shape){.type = node->type,
                                                .subset = stage.subset,
                                                .planes = stage.is_window ? gk_ops[node->op].width : 1,
                                                .pitch = fixed_pitch(s, values[i])};
    }
    GK_EACH_NODE (v, stage.graph)
        if (gk_at(stage.graph, v)->op == GK_OP_STORE) gk_at(stage.graph, v)->index += stage.first_series;
    stage.graph = gk_graph_in(task, plan->arena, stage.graph);
    stage.maxima = plan->population
                       ? gk_copy_in(task, plan->arena, plan->maxima, s->module->sinks.count, sizeof(uint32_t))
                       : plan->maxima;
    PLAN_PUSH(s, plan->stages) = stage;
}

/* Finds or adds the stage that stores the values. Gives false if it is new, and the plan has `most`
 * already. */
static bool add_stage(const partitioning *s, const gk_value *values, size_t count, size_t most)
{
    const gk_plan *plan = s->plan;
    gk_stage stage = s->is_window_pass[*values] ? window_stage(s, *values) : value_stage(s, values, count);
    stage.subset = subset_of(s, *values);
    identify(s, &stage);
    size_t index = 0;
    while (index < plan->stages.count &&
           memcmp(plan->stages.at[index].identity, stage.identity, sizeof stage.identity) != 0)
        index++;
    if (index == plan->stages.count && index >= most) return false;
    if (index == plan->stages.count) append_stage(s, stage, values, count);
    for (size_t i = 0; i < count; i++)
        s->series[values[i]] = plan->stages.at[index].first_series + (uint32_t)i + 1;
    return true;
}

static bool share_a_stage(const partitioning *s, gk_value a, gk_value b)
{
    return !s->is_window_pass[a] && !s->is_window_pass[b] && !s->plan->population &&
           s->level[a] == s->level[b] && s->params[a] == s->params[b] && s->carried[a] == s->carried[b];
}

static bool add_stages(const partitioning *s, size_t most)
{
    gk_value *stored = GK_NEW(s->graph->task, gk_value, 2 * s->stored_count),
             *group = stored + s->stored_count;
    size_t count = 0;
    GK_EACH_NODE (v, s->graph)
        if (s->stored[v]) stored[count++] = v;
    for (uint64_t level = 0, done = 0; done < count; level++)
        for (size_t i = 0; i < count; i++) {
            if (s->series[stored[i]] || s->level[stored[i]] != level) continue;
            size_t members = 0;
            for (size_t k = i; k < count; k++)
                if (k == i || share_a_stage(s, stored[i], stored[k])) group[members++] = stored[k];
            if (!add_stage(s, group, members, most)) return false;
            done += members;
        }
    return true;
}

/* Adds a pass that packs a shared truth into bits, for the last stage to read. */
static void pack_bits(const partitioning *s, gk_value v)
{
    if (!is_bit(s, v) || s->bits[v]) return;
    const uint32_t subset = subset_of(s, v), cell = gk_tuple_cell(s->plan, subset), truths = s->series[v] - 1;
    gk_stage stage = {
        .graph = gk_graph_new(s->graph->task, GK_VERBATIM, 0),
        .subset = subset,
        .is_window = true,
        .window_pass = {
            .op = GK_OP_BIT, .longest = 128, .input = {truths, truths}, .input_cell = {cell, cell}}};
    append_stage(s, stage, &v, 1);
    s->bits[v] = (uint32_t)s->plan->series.count;
    s->plan->series.at[s->bits[v] - 1] = (gk_shape){GK_TYPE_BITS, subset, 0, 1, fixed_pitch(s, v), false};
}

bool gk_may_share(const gk_graph *graph)
{
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        if (gk_ops[node->op].width || node->op == GK_OP_LOOP || (node->op == GK_OP_PAST && node->looks_ahead))
            return true;
    }
    return false;
}

gk_graph *gk_partition(gk_plan *plan, const gk_module *module, gk_graph *graph)
{
    bool has_teams = false;
    GK_EACH_NODE (v, graph) has_teams |= gk_is_across(gk_at(graph, v)->op);
    if (has_teams && graph->effort == GK_OPTIMAL) graph = gk_gate_ranks(graph);
    partitioning s = {.plan = plan,
                      .module = module,
                      .graph = graph,
                      .params = gk_find_params(graph),
                      .has_teams = has_teams};
    s.horizon = gk_propagate(graph, horizon_rule, NULL);
    choose_cuts(&s, MAX_WINDOWS);
    if (!add_stages(&s, plan->population ? MAX_POOLED : SIZE_MAX)) {
        choose_cuts(&s, 0);
        add_stages(&s, SIZE_MAX);
    }
    GK_EACH_NODE (v, graph) {
        const gk_node *node = gk_at(graph, v);
        for (int k = 0; k < 2 && (s.is_window_pass[v] || node->op == GK_OP_PAST); k++) {
            uint32_t *halo = s.cuts[v] >> k & 1 ? &plan->series.at[s.series[node->arg[k]] - 1].halo : NULL;
            if (halo) *halo = GK_MAX(*halo, plan->maxima[node->site]);
        }
    }
    gk_copy copy = gk_copy_start(graph, graph->effort, s.cuts);
    gk_copy_want_effects(&copy);
    GK_EACH_NODE (v, graph)
        GK_EACH_ARG (k, gk_at(graph, v))
            if (copy.live[v] && s.cuts[v] >> k & 1 && gk_at(graph, v)->op != GK_OP_PAST)
                pack_bits(&s, gk_at(graph, v)->arg[k]);
    return extract(&s, &copy);
}
