/* Launches, and the streams that they go to. */
#include "runtime/backend/cuda/gpu.h"

enum {
    HALVES = 2,
    MOST_SLICES = 32,
    MANY_WAVES = 6,    /* with more, the idle last wave costs less than the slices would */
    LEAST_BARS = 256,  /* in a slice, to repay its launch */
    LEAST_COST = 50000 /* of a slice for one lane, to repay the reloading of its state */
};

cudaStream_t gk_side_stream(gk_engine *engine, size_t index)
{
    cudaStream_t *side = &engine->gpu->side[index];
    if (!*side) GK_CUDA(engine->task, cudaStreamCreateWithFlags(side, cudaStreamNonBlocking));
    return *side;
}

static void follow(gk_engine *engine, cudaStream_t later, cudaStream_t earlier)
{
    cudaEvent_t event = engine->gpu->event;
    GK_CUDA(engine->task, cudaEventRecord(event, earlier));
    GK_CUDA(engine->task, cudaStreamWaitEvent(later, event, 0));
}

void gk_fork_streams(gk_engine *engine, size_t sides)
{
    for (size_t i = 0; i < sides; i++) follow(engine, gk_side_stream(engine, i), engine->gpu->stream);
}

void gk_join_streams(gk_engine *engine, size_t sides)
{
    const gk_gpu *gpu = engine->gpu;
    for (size_t i = 0; i < sides; i++) follow(engine, gpu->stream, gpu->side[i]);
}

void gk_launch(gk_engine *engine, const void *kernel, uint32_t blocks, uint32_t threads, void **arguments,
               size_t shared, cudaStream_t stream)
{
    GK_CUDA(engine->task,
            cudaLaunchKernel(kernel, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, arguments, shared, stream));
}

/* Blocks that take all the bars run in waves, and the last wave leaves most of the card idle. To avoid that,
 * this splits the grid in two, and launches short time slices of each half on its own CUDA stream. One half
 * then fills the room that the other's last blocks leave. The lanes also keep in step, and find shared series
 * in the cache. */
void gk_launch_time_sliced(gk_engine *engine, const gk_work *work, const void *kernel, uint32_t threads,
                           void **arguments, size_t shared)
{
    const gk_gpu *gpu = engine->gpu;
    gk_launch_args *args = arguments[0];
    const gk_launch_args all = *args;
    const int32_t bars = all.end - all.begin,
                  least = (int32_t)fmax(LEAST_COST / work->routines->cost, LEAST_BARS);
    const int32_t slice = (GK_MAX(bars / MOST_SLICES, least) + 3) / 4 * 4; /* see GK_ALIGNED_BAR */
    int resident = 0;
    if (!work->parallel && bars >= 2 * slice)
        GK_CUDA(engine->task,
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, (int)threads, shared));
    const size_t wave = (size_t)resident * gpu->card.processors;
    if (all.items <= wave || all.items > MANY_WAVES * wave) {
        gk_launch(engine, kernel, all.items, threads, arguments, shared, gpu->stream);
        return;
    }
    gk_fork_streams(engine, HALVES);
    for (; args->begin < all.end; args->begin = args->end) {
        args->chunk = GK_MIN(slice, all.end - args->begin);
        args->end = args->begin + args->chunk;
        for (uint32_t i = 0, first = 0; i < HALVES; i++, first += args->items) {
            args->ranges = all.ranges + first;
            args->items = args->range_count = (all.items - first) / (HALVES - i);
            gk_launch(engine, kernel, args->items, threads, arguments, shared, gpu->side[i]);
        }
    }
    gk_join_streams(engine, HALVES);
}
