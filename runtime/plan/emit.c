/* Prints a planned batch for --emit. */
#include "runtime/plan/planner.h"

static void print_legend(const gk_batch *batch, gk_text *out)
{
    gk_task *task = batch->lanes->task;
    const gk_grid *grid = &batch->lanes->grid;
    const gk_module *module = grid->module;
    const gk_outputs *outputs = &batch->lanes->outputs;
    const gk_plan *plan = &batch->plan;
    for (size_t i = 0; i < module->params.count; i++)
        if (grid->bound[i].op == GK_OP_CELL)
            gk_print(task, out, "# cell %u is the parameter %s\n", (unsigned)grid->bound[i].index,
                     module->params.at[i].name);
    for (size_t i = 0; i < outputs->results.count; i++)
        gk_print(task, out, "# cell %zu is the result %s\n", plan->params + i, outputs->results.at[i]);
    for (uint32_t i = 0; i < plan->columns; i++)
        gk_print(task, out, "# series %u is the column %s\n", i, module->inputs.at[i].name);
    for (size_t i = 0; i < outputs->outs.count; i++)
        gk_print(task, out, "# series %zu is the out %s\n", plan->columns + i, outputs->outs.at[i]);
}

static void print_stages(const gk_batch *batch, gk_text *out)
{
    static const char *const parts[] = {"setup", "step", "finish"};
    gk_task *task = batch->lanes->task;
    const gk_plan *plan = &batch->plan;
    for (size_t i = 0; i <= plan->stages.count; i++) {
        const gk_stage stage = gk_stage_at(plan, i);
        gk_print(task, out, "\nstage %zu, %.0f lanes\n", i,
                 gk_count_tuples(plan, plan->subsets.at[stage.subset]));
        for (int part = 0; part < GK_PARTS; part++) {
            const gk_routine *routine = &batch->stages[i].part[part];
            if (routine->idle) continue;
            gk_print(task, out, "%s, %u slots%s\n", parts[part], routine->slots,
                     part == GK_BODY && routine->parallel ? ", bars in any order" : "");
            gk_print_bytecode(task, out, routine);
        }
        if (stage.window_pass.op == GK_OP_BIT)
            gk_print(task, out, "series %u = the bits of series %u\n", stage.window_pass.output,
                     stage.window_pass.input[0]);
        else if (stage.is_window)
            gk_print(task, out, "series %u = %s of series %u, over as many bars as cell %u says\n",
                     stage.window_pass.output, gk_ops[stage.window_pass.op].name, stage.window_pass.input[0],
                     stage.window_pass.length_cell);
    }
    for (size_t i = 0; i < plan->histograms.count; i++) {
        static const char *const fields[GK_RUN_FIELDS] = {"first", "step", "count", "weight"};
        const gk_histogram *runs = &plan->histograms.at[i];
        gk_print(task, out, "gather into %u bins from bin %u", runs->bins, runs->first_bin);
        for (int k = 0; k < GK_RUN_FIELDS; k++)
            gk_print(task, out, ", %s = %s", fields[k],
                     runs->series[k] ? gk_format(task, "series %u", runs->series[k] - 1)
                                     : gk_digits(task, runs->number[k]));
        gk_print(task, out, "\n");
    }
}

const char *gk_print_stage(const gk_batch *batch, const char *stage)
{
    gk_task *task = batch->lanes->task;
    gk_text out = {0};
    if (!strcmp(stage, "cuda")) {
        GK_LIST(gk_routine) bodies = {0};
        for (size_t i = 0; i <= batch->plan.stages.count; i++)
            if (!batch->stages[i].part[GK_BODY].idle) GK_PUSH(task, bodies) = batch->stages[i].part[GK_BODY];
        return gk_print_cuda_file(task, bodies.at, bodies.count);
    }
    if (!strcmp(stage, "ast")) {
        gk_print_ast(task, &out, batch->lanes->grid.module->ast);
    } else if (!strcmp(stage, "ir")) {
        print_legend(batch, &out);
        gk_print_graph(&out, batch->graph);
    } else if (!strcmp(stage, "bytecode")) {
        print_legend(batch, &out);
        print_stages(batch, &out);
    } else {
        gk_fail(task, GK_FAULT_USAGE, "--emit takes one of: ast ir bytecode cuda; got '%.100s'", stage);
    }
    return out.at;
}
