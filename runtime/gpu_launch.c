/* Launches, and the streams that they go to. */
#include "gpu_state.h"

enum {
    PARTIES = 2,       /* of strips, that take turns */
    TURNS = 32,        /* for each party, at most */
    MANY_WAVES = 6,    /* beside which the last matters less than the turns would cost */
    LEAST_BARS = 256,  /* of a turn, which has to repay its launch, */
    LEAST_COST = 50000 /* and the reloading of a lane's state */
};

cudaStream_t gk_side_stream(gk_engine *engine, size_t index)
{
    cudaStream_t *side = &engine->ctx->gpu->side[index];
    if (!*side) GK_CUDA(engine->task, cudaStreamCreateWithFlags(side, cudaStreamNonBlocking));
    return *side;
}

static void follow(gk_engine *engine, cudaStream_t later, cudaStream_t earlier)
{
    cudaEvent_t event = engine->ctx->gpu->event;
    GK_CUDA(engine->task, cudaEventRecord(event, earlier));
    GK_CUDA(engine->task, cudaStreamWaitEvent(later, event, 0));
}

void gk_fork_streams(gk_engine *engine, size_t sides)
{
    for (size_t i = 0; i < sides; i++) follow(engine, gk_side_stream(engine, i), engine->ctx->gpu->stream);
}

void gk_join_streams(gk_engine *engine, size_t sides)
{
    const gk_gpu *gpu = engine->ctx->gpu;
    for (size_t i = 0; i < sides; i++) follow(engine, gpu->stream, gpu->side[i]);
}

void gk_launch(gk_engine *engine, const void *kernel, uint32_t blocks, uint32_t threads, void **arguments,
               size_t shared, cudaStream_t stream)
{
    gk_tile_memory *tile = &engine->ctx->gpu->tile;
    tile->launches++;
    tile->last = (gk_launched){kernel, blocks, threads, shared, *(const gk_frame *)arguments[0], {0}};
    GK_CUDA(engine->task,
            cudaLaunchKernel(kernel, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, arguments, shared, stream));
}

/* Blocks that take all the bars run in waves, of which the last leaves most of the card idle. So parties of
 * strips take turns, of a few bars and each in its own stream: one fills the room that the other's last
 * blocks leave. The lanes then also keep in step, and find the shared series in the cache. */
void gk_launch_in_turns(gk_engine *engine, const gk_work *work, const void *kernel, uint32_t threads,
                        void **arguments, size_t shared)
{
    const gk_gpu *gpu = engine->ctx->gpu;
    gk_frame *frame = arguments[0];
    const gk_frame all = *frame;
    const int32_t bars = all.end - all.begin,
                  least = (int32_t)fmax(LEAST_COST / work->routines->cost, LEAST_BARS);
    const int32_t turn = (GK_MAX(bars / TURNS, least) + 3) / 4 * 4; /* see GK_ALIGNED_BAR */
    int resident = 0;
    if (!work->parallel && bars >= 2 * turn)
        GK_CUDA(engine->task,
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, (int)threads, shared));
    const size_t wave = (size_t)resident * gpu->card.processors;
    if (all.units <= wave || all.units > MANY_WAVES * wave) {
        gk_launch(engine, kernel, all.units, threads, arguments, shared, gpu->stream);
        return;
    }
    gk_fork_streams(engine, PARTIES);
    for (; frame->begin < all.end; frame->begin = frame->end) {
        frame->chunk = GK_MIN(turn, all.end - frame->begin);
        frame->end = frame->begin + frame->chunk;
        for (uint32_t i = 0, first = 0; i < PARTIES; i++, first += frame->units) {
            frame->strips = all.strips + first;
            frame->units = frame->strip_count = (all.units - first) / (PARTIES - i);
            gk_launch(engine, kernel, frame->units, threads, arguments, shared, gpu->side[i]);
        }
    }
    gk_join_streams(engine, PARTIES);
}
