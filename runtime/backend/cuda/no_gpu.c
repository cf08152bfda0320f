/* Takes the place of the files that call CUDA, in a build without its toolkit. */
#include "runtime/backend/engine.h"

gk_card gk_find_card(gk_task *task, const gk_context *ctx, int device)
{
    (void)ctx, (void)device;
    gk_fail(task, GK_FAULT_MACHINE,
            "this gk was built without the CUDA toolkit, so it has only --mode cpu; install its wheel, or "
            "build it with CUDA 12.8 or later");
}

void gk_open_gpu(gk_engine *engine, const gk_gpus *gpus, size_t index)
{
    gk_find_card(engine->task, engine->ctx, gpus->at[index]);
}

int gk_count_gpus(void)
{
    return 0;
}

void gk_describe_gpus(gk_task *task, gk_fact_fn *fn, void *user)
{
    (void)task;
    fn(user, "built for", "the CPU alone");
}
