/* Lowers the operations across symbols, and finds which values are the same for every symbol. */
#include "compiler/lower/lower.h"

gk_value gk_across(gk_lowering *lo, const gk_ast *call, const gk_value *arg, bool has_group)
{
    gk_op op = GK_OP_XSUM;
    while (gk_is_across(op) && strcmp(gk_ops[op].name, call->a->text + 1) != 0) op++;
    if (!strcmp(call->a->text, "_symbol")) op = GK_OP_SYMBOL;
    if (op != GK_OP_SYMBOL && !gk_is_across(op)) return 0;
    /* The passes of a loop may differ between symbols, which could then not meet. */
    if (op != GK_OP_SYMBOL && lo->loops)
        gk_fail_at(lo->task, &lo->module->source, lo->looped ? lo->looped->span : gk_blame(lo, call->span),
                   "a function across symbols cannot stand inside a loop; call it before");
    if (!lo->scope->on_account && !lo->module->across) lo->module->across = &lo->entry->span;
    return gk_emit_node(lo, (gk_node){.op = op, .arg = {arg[0], has_group || op == GK_OP_XAT ? arg[1] : 0}});
}

static uint64_t differs_rule(const gk_graph *graph, gk_value v, const uint64_t *facts, const void *user)
{
    const gk_module *module = user;
    const gk_node *node = gk_at(graph, v);
    switch (node->op) {
    case GK_OP_COLUMN: return module->inputs.at[node->index].kind != GK_FROM_TIME;
    case GK_OP_OPTION: return node->index == GK_OPTION_LAST_PRICE;
    case GK_OP_SYMBOL:
    case GK_OP_XRANK:
    case GK_OP_XPLACE: return true;
    default:
        return (!gk_is_across(node->op) && facts[node->arg[0]]) || facts[node->arg[1]] || facts[node->arg[2]];
    }
}

void gk_check_portfolio_results(gk_lowering *lo)
{
    const gk_module *module = lo->module;
    const uint64_t *differs = gk_propagate(lo->graph, differs_rule, module);
    for (size_t i = 0; i < module->sinks.count; i++) {
        const gk_sink *sink = &module->sinks.at[i];
        if (sink->kind == GK_SINK_RESULT && differs[lo->sink_values.at[i]])
            gk_fail_at(
                lo->task, &module->source, sink->span,
                "'%s' can differ between symbols, and a portfolio has one row for them all; make it an "
                "xmean(...) or an xsum(...)",
                sink->name);
    }
}
