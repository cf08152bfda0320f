/* Chooses the form of the native account (see compiler/native/account.c) that a strategy runs in. */
#include "runtime/plan/planner.h"

extern const gk_account_form gk_account_forms[]; /* ended by one without variables */

static bool has_options(const gk_account_form *form, const gk_node *options)
{
    for (int i = 0; i < GK_OPTION_COUNT; i++) {
        const bool is_const = options[i].op == GK_OP_CONST;
        if (form->fixed >> i & 1 && !(is_const && options[i].number == gk_option_defaults[i])) return false;
        if (form->read >> i & 1 && !is_const) return false;
    }
    return true;
}

/* The account stays bytecode where it has to do more than a form does: run in a team, list its trades,
 * explain a warning, or be saved with a stream. */
bool gk_may_use_account(const gk_batch *batch)
{
    return batch->mode != GK_JIT && !batch->lanes->team.size && !batch->saved &&
           batch->lanes->job->optimize && !batch->lanes->outputs.trades && !batch->lanes->job->explains;
}

/* It also does in a program that looks ahead, where the compiler has to see all that feeds a value; and in
 * one that can fail, which needs the GPU interpreter with atomic operations. */
const gk_account_form *gk_choose_account(const gk_batch *batch, const gk_grid *grid)
{
    const gk_module *module = grid->module;
    if (!module->strategy || !gk_may_use_account(batch) || gk_find_fallible(module) ||
        gk_find_look_ahead(grid))
        return NULL;
    const gk_names *results = &batch->lanes->outputs.results;
    bool needs_costs = false;
    for (size_t i = 0; i < results->count; i++) needs_costs |= gk_is_cost(results->at[i]);
    for (const gk_account_form *form = gk_account_forms; form->variables; form++)
        if (!(module->orders & ~form->orders) && form->has_costs >= needs_costs &&
            has_options(form, batch->options))
            return form;
    return NULL;
}
