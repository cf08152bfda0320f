/* The one launch that a context keeps; see repeat.c. */
#include "gpu_state.h"

#include <unistd.h>

void gk_gpu_drop_launch(gk_gpu *gpu)
{
    while (gpu->kept.count) cudaFreeAsync(gpu->kept.memory[--gpu->kept.count], gpu->stream);
    gpu->kept.number = 0;
}

uint64_t gk_gpu_keep_launch(gk_engine *engine)
{
    gk_gpu *gpu = engine->ctx->gpu;
    size_t count = 0;
    for (const gk_allocation *a = gpu->tile.allocations; a; a = a->next) count++;
    if (gpu->tile.launches != 1 || count > GK_KEPT_ALLOCATIONS) return 0;
    gk_gpu_drop_launch(gpu);
    for (; gpu->tile.allocations; gpu->tile.allocations = gpu->tile.allocations->next)
        gpu->kept.memory[gpu->kept.count++] = gpu->tile.allocations->memory;
    gpu->kept.launch = gpu->tile.last;
    return gpu->kept.number = ++engine->ctx->tables_made; /* unique in the context, even if it changes GPU */
}

bool gk_gpu_has_launch(gk_engine *engine, uint64_t number)
{
    gk_gpu *gpu = engine->ctx->gpu;
    if (!gpu || !number || gpu->kept.number != number || gpu->process != getpid()) return false;
    GK_CUDA(engine->task, cudaSetDevice(gpu->device));
    engine->call = gk_gpu_calls;
    engine->device = gpu->name;
    return true;
}

void gk_gpu_launch_again(gk_engine *engine)
{
    gk_gpu *gpu = engine->ctx->gpu;
    gk_launched *launch = &gpu->kept.launch;
    gk_launch(engine, launch->kernel, launch->blocks, launch->threads,
              (void *[]){&launch->frame, &launch->code}, launch->shared, gpu->stream);
    gpu->tile.launches = 0;
    engine->call.wait(engine);
}
