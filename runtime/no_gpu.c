/* Takes the place of the GPU files in a build without the CUDA toolkit. */
#include "gpu.h"

void gk_gpu_close(gk_gpu *gpu)
{
    (void)gpu;
}

void gk_open_gpu(gk_engine *engine, int device)
{
    (void)device;
    gk_fail(engine->task, GK_FAULT_MACHINE,
            "this gk was built without the CUDA toolkit, so it has only --mode cpu");
}

void gk_gpu_forget(gk_gpu *gpu, uint64_t table)
{
    (void)gpu, (void)table;
}

uint64_t gk_gpu_keep_launch(gk_engine *engine)
{
    (void)engine;
    return 0;
}

bool gk_gpu_has_launch(gk_engine *engine, uint64_t number)
{
    (void)engine, (void)number;
    return false;
}

void gk_gpu_launch_again(gk_engine *engine)
{
    (void)engine;
}
