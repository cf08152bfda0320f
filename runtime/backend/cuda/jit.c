/* The `jit` mode. A work's routines are dealt out to a few CUDA files. The cubin of each is taken from the
 * context if that has it, else from the cache on disk, and else from NVRTC, which runs on all cores. */
#include "runtime/backend/cuda/gpu.h"

#include "kernels/ops/across.h"
#include "runtime/backend/cuda/nvrtc_loader.h"
#include "runtime/base/text.h"
#include "runtime/base/threads.h"

#include <pthread.h>
#include <string.h>

enum {
    ROUTINES_PER_CUBIN = 48, /* NVRTC's start is then a small part of its time */
    BARS_PER_LANE = 64,      /* at least, where bars can be cut; a filter reads some twice at each cut */
    BARS_PER_THREAD = 16,    /* likewise, where threads take neighbouring bars */
    BLOCKS_WANTED = 128      /* for each processor */
};

typedef struct {
    const gk_work *work;
    size_t first, last; /* its routines */
    const char *source;
    gk_cache_key key;
    const void *image;
    const char *complaint; /* about the cache */
    bool compiled;
    cudaKernel_t kernel;
    gk_launch_args layout;
    uint32_t threads;
} cubin;

typedef struct {
    cubin *cubins;
    size_t count;
} jit_work;

typedef struct {
    gk_context *ctx;
    const gk_gpu *gpu;
    cubin **missing;
    pthread_t caller;
    double asked;
    atomic_bool cancelled;
} building;

/* The progress callback is only ever called on the caller's own thread. */
static int should_stop(void *user, void *unused)
{
    (void)unused;
    building *b = user;
    if (b->ctx->progress && pthread_equal(pthread_self(), b->caller) && gk_now() > b->asked + 0.1) {
        b->asked = gk_now();
        if (b->ctx->progress(b->ctx->progress_user, NAN)) b->cancelled = true;
    }
    return b->cancelled;
}

static void build(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    building *b = user;
    cubin *m = b->missing[index];
    const gk_gpu *gpu = b->gpu;
    size_t size;
    const void *stored = gk_cache_read(task, m->key, &size);
    m->compiled = !stored;
    m->image = stored ? gk_copy_in(task, keep, stored, size, 1)
                      : gk_nvrtc_compile(task, keep, gpu->nvrtc, gpu->architecture, m->source, should_stop, b,
                                         &size);
    const char *complaint = stored ? NULL : gk_cache_write(task, m->key, m->image, size);
    if (complaint) m->complaint = gk_copy_text(task, keep, complaint);
}

static cudaKernel_t loaded(const gk_gpu *gpu, gk_cache_key key)
{
    for (const gk_loaded_cubin *m = gpu->cubins; m < gpu->cubins + gpu->cubin_count; m++)
        if (m->key.low == key.low && m->key.high == key.high) return m->kernel;
    return NULL;
}

static void load(gk_engine *engine, cubin *m)
{
    gk_gpu *gpu = engine->gpu;
    engine->figures[GK_CACHE_MISSES] += m->compiled;
    if (m->complaint && !gpu->cache_warned)
        gk_notify(
            engine->ctx,
            "warning: compiled kernels cannot be kept (%s); set GK_CACHE_DIR to a folder that can be written",
            m->complaint);
    gpu->cache_warned |= m->complaint != NULL;
    if ((m->kernel = loaded(gpu, m->key))) return;
    gk_loaded_cubin *slot = &gpu->cubins[gpu->cubin_count];
    *slot = (gk_loaded_cubin){0};
    GK_CUDA(engine->task, cudaLibraryLoadData(&slot->library, m->image, NULL, NULL, 0, NULL, NULL, 0));
    gpu->cubin_count++;
    GK_CUDA(engine->task, cudaLibraryGetKernel(&slot->kernel, slot->library, "gk_kernel"));
    slot->key = m->key;
    m->kernel = slot->kernel;
}

static void lay_out_teams(gk_engine *engine, cubin *m, uint32_t size)
{
    const bool in_shared = GK_MEETS_IN_SHARED(size);
    const size_t blocks = in_shared ? INT32_MAX : 2 * engine->gpu->card.processors;
    const gk_lane_range *ranges = gk_lay_out_teams(engine, m->work, m->first, m->last,
                                                   in_shared ? 0 : GK_MEETING_ROOM(size), blocks, &m->layout);
    m->threads = GK_TEAM_THREADS(size);
    m->layout.ranges = gk_upload(engine, ranges, m->layout.range_count, sizeof *ranges);
}

static void lay_out_lanes(gk_engine *engine, cubin *m)
{
    const gk_work *work = m->work;
    size_t processors = engine->gpu->card.processors;
    m->layout.across_bars = work->parallel && gk_has_few_lanes(work);
    /* Narrow blocks waste less on small groups, and spread few lanes over more processors. */
    m->threads = m->layout.across_bars                     ? GK_JIT_BLOCK
                 : work->lanes < GK_JIT_BLOCK * processors ? GK_WARP
                 : work->count > 1                         ? 2 * GK_WARP
                                                           : GK_JIT_BLOCK;
    uint32_t width = m->layout.across_bars ? 1 : m->threads;
    if (m->layout.across_bars &&
        work->adjacent) { /* a block reads a piece of the array, as it lies in memory */
        width = GK_MIN(work->adjacent, GK_WARP);
        while (2 * width <= GK_WARP && width * work->bars < 4 * GK_WARP) width *= 2;
        if ((uint64_t)width * work->bars < 16 * GK_JIT_BLOCK) m->threads = GK_WARP;
    }
    const gk_lane_range *ranges =
        gk_cut_ranges(engine->task, work, m->first, m->last, width, &m->layout.range_count);
    m->layout.ranges = gk_upload(engine, ranges, m->layout.range_count, sizeof *ranges);
}

static void lay_out(gk_engine *engine, cubin *m)
{
    const uint32_t team = gk_team_of(m->work->routines + m->first, m->last - m->first);
    if (team)
        lay_out_teams(engine, m, team);
    else
        lay_out_lanes(engine, m);
    gk_report_kernel(engine, m->kernel, 0, m->work->main);
}

static jit_work *deal(gk_engine *engine, const gk_work *work)
{
    const gk_gpu *gpu = engine->gpu;
    jit_work *jit = GK_NEW(engine->task, jit_work, 1);
    jit->count = GK_MIN((work->count + ROUTINES_PER_CUBIN - 1) / ROUTINES_PER_CUBIN, GK_LOADED_CUBINS / 2);
    jit->cubins = GK_NEW(engine->task, cubin, jit->count);
    for (size_t i = 0; i < jit->count; i++) {
        cubin *m = &jit->cubins[i];
        *m = (cubin){
            .work = work, .first = work->count * i / jit->count, .last = work->count * (i + 1) / jit->count};
        m->source = gk_print_cuda_file(engine->task, work->routines + m->first, m->last - m->first);
        m->key = gk_nvrtc_key(gpu->nvrtc, gpu->architecture, m->source);
        m->kernel = loaded(gpu, m->key);
    }
    return jit;
}

void gk_prepare_jit(gk_engine *engine, gk_work *const *works, size_t count)
{
    GK_LIST(cubin *) all = {0}, missing = {0};
    for (size_t i = 0; i < count; i++) {
        jit_work *jit = works[i]->prepared = deal(engine, works[i]);
        for (cubin *m = jit->cubins; m < jit->cubins + jit->count; m++) {
            GK_PUSH(engine->task, all) = m;
            if (!m->kernel) GK_PUSH(engine->task, missing) = m;
        }
    }
    building b = {engine->ctx, engine->gpu, missing.at, pthread_self(), gk_now(), false};
    gk_parallel_for(engine->task, engine->threads, missing.count, build, &b);
    double misses = engine->figures[GK_CACHE_MISSES];
    for (size_t i = 0; i < missing.count; i++) load(engine, missing.at[i]);
    if (engine->figures[GK_CACHE_MISSES] > misses) gk_cache_trim(engine->task);
    for (size_t i = 0; i < all.count; i++) lay_out(engine, all.at[i]);
}

void gk_launch_jit(gk_engine *engine, const gk_work *work, gk_launch_args args)
{
    gk_gpu *gpu = engine->gpu;
    const jit_work *jit = work->prepared;
    size_t sides = jit->count > 1 ? GK_MIN(jit->count, GK_SIDE_STREAMS) : 0;
    gk_fork_streams(engine, sides);
    for (size_t i = 0; i < jit->count; i++) {
        const cubin *m = &jit->cubins[i];
        gk_use_layout(&args, &m->layout);
        if (args.teams.size) {
            gk_cut_chunks(&args, work->parallel, BLOCKS_WANTED * gpu->card.processors, 4);
            gk_launch(engine, m->kernel, GK_MIN(args.items, args.teams.blocks), m->threads, (void *[]){&args},
                      0, sides ? gpu->side[i % sides] : gpu->stream);
            continue;
        }
        double spare =
            (double)work->lanes * (args.end - args.begin) / (2048.0 * (double)gpu->card.processors);
        uint32_t each = (uint32_t)fmin(
            fmax(spare, 1),
            args.across_bars ? BARS_PER_THREAD
                             : BARS_PER_LANE); /* a small job is over soonest when each thread has one bar */
        gk_cut_chunks(&args, work->parallel, BLOCKS_WANTED * gpu->card.processors,
                      each * (args.across_bars ? m->threads : 1));
        if (sides)
            gk_launch(engine, m->kernel, args.items, m->threads, (void *[]){&args}, 0, gpu->side[i % sides]);
        else
            gk_launch_time_sliced(engine, work, m->kernel, m->threads, (void *[]){&args}, 0);
    }
    gk_join_streams(engine, sides);
}
