/* An addition to a bin is an atomic operation on main memory, and with few lanes the threads would contend
 * for the same bins. So this pass makes the last stage store additions as runs, which kernels/ops/histogram.h
 * then adds up. A run is one addition, or a whole loop of the form `for k in a..b step s { h[k] += w }`. */
#include "compiler/passes/passes.h"

enum { MOST_LANES = 64, MOST_HISTOGRAMS = 16, FEW_BINS = 1 << 16 /* fit in a tile or two */ };

#define MOST_VISITS 2e9 /* of tiles x bars, since every tile of bins reads every bar's run */

/* Whether v is first + pass * step. If so, sets those two fields of the run. */
static bool is_counter(const gk_graph *graph, gk_value v, gk_value pass, gk_value *run)
{
    const gk_node *sum = gk_at(graph, v);
    if (sum->op != GK_OP_ADD || sum->type != GK_TYPE_F64) return false;
    int k = gk_at(graph, sum->arg[0])->depth ? 0 : 1;
    const gk_node *product = gk_at(graph, sum->arg[k]);
    run[GK_RUN_FIRST] = sum->arg[1 - k];
    if (sum->arg[k] == pass) return true;
    if (product->op != GK_OP_MUL || (product->arg[0] != pass && product->arg[1] != pass)) return false;
    run[GK_RUN_STEP] = product->arg[product->arg[0] == pass];
    return product->type == GK_TYPE_F64;
}

/* Whether the addition can be a run. If so, sets the run's fields; one that is left unset is the number 1. */
static bool find_run(const gk_plan *plan, const gk_graph *graph, const gk_node *addition, gk_value *run)
{
    if (addition->op != GK_OP_BIN_ADD || !gk_is_const(graph, addition->arg[2])) return false;
    double tiles = gk_at(graph, addition->arg[2])->number / FEW_BINS;
    run[GK_RUN_FIRST] = addition->arg[0];
    run[GK_RUN_WEIGHT] = addition->arg[1];
    if (!addition->depth) return tiles <= 1;
    const gk_node *choice = gk_at(graph, addition->arg[1]), *test = gk_at(graph, choice->arg[0]);
    const gk_node *pass = gk_at(graph, test->arg[0]);
    bool counted = addition->depth == 1 && choice->op == GK_OP_SELECT && pass->op == GK_OP_PHI &&
                   pass->arg[2] && gk_at(graph, pass->arg[2])->arg[1] == choice->arg[0];
    if (!counted || !gk_is_const(graph, choice->arg[2]) || gk_at(graph, choice->arg[2])->number != 0 ||
        !is_counter(graph, addition->arg[0], test->arg[0], run))
        return false;
    run[GK_RUN_COUNT] = test->arg[1];
    run[GK_RUN_WEIGHT] = choice->arg[1];
    for (int field = 0; field < GK_RUN_FIELDS; field++)
        if (gk_at(graph, run[field])->depth) return false;
    return tiles <= 1 || tiles * plan->bars <= MOST_VISITS;
}

static void store_run(gk_plan *plan, gk_copy *copy, const gk_node *addition, const gk_value *run)
{
    gk_task *task = copy->to->task;
    gk_histogram histogram = {.first_bin = (uint32_t)addition->index,
                              .bins = (uint32_t)gk_at(copy->from, addition->arg[2])->number};
    for (int field = 0; field < GK_RUN_FIELDS; field++) {
        const gk_node *node = gk_at(copy->from, run[field]);
        histogram.number[field] = node->op == GK_OP_CONST ? node->number : 1;
        if (!run[field] || node->op == GK_OP_CONST) continue;
        gk_append(copy->to, (gk_node){.op = GK_OP_STORE,
                                      .type = node->type,
                                      .index = plan->series.count,
                                      .arg = {copy->map[run[field]]}});
        GK_PUSH(task, plan->series) = (gk_shape){.type = node->type, .subset = GK_ALL_PARAMS, .planes = 1};
        histogram.series[field] = (uint32_t)plan->series.count;
    }
    GK_PUSH(task, plan->histograms) = histogram;
}

gk_graph *gk_extract_histograms(gk_plan *plan, gk_graph *graph)
{
    if (plan->lanes > MOST_LANES) return graph;
    gk_copy copy = gk_copy_start(graph, graph->effort, NULL);
    GK_EACH_NODE (v, graph) {
        gk_value run[GK_RUN_FIELDS] = {0};
        if (plan->histograms.count < MOST_HISTOGRAMS && find_run(plan, graph, gk_at(graph, v), run))
            store_run(plan, &copy, gk_at(graph, v), run);
        else
            copy.map[v] = gk_add(copy.to, gk_copy_node(&copy, v));
    }
    return gk_specialize(graph->task, gk_copy_finish(&copy), 0, NULL);
}
