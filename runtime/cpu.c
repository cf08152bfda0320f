/* The `cpu` mode: units of work go to threads, and memory is the task's. */
#include "engine.h"

#include "gather.h"
#include "step.h"
#include "threads.h"

#include <sys/mman.h>

enum {
    WORK_PER_THREAD = 1 << 19, /* additions that repay the start of a thread */
    SWEEP_LANES = 8,           /* neighbours that write the same cache lines */
    SWEEP_CHUNK = 512,
    TILE_BYTES = 512 << 10 /* of bins: within a core's second cache */
};

typedef struct {
    const gk_work *work;
    const gk_sweep *sweep;
    gk_frame frame;
} launching;

static size_t threads_for(const gk_engine *engine, double work)
{
    return (size_t)fmin((double)engine->threads, 1 + work / WORK_PER_THREAD);
}

/* Large blocks ask for huge pages, since each bar of a wide series is on another small one. */
static void *alloc(gk_engine *engine, size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20 };
    if (bytes < HUGE_PAGE) return GK_NEW(engine->task, char, bytes);
    size_t whole = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    char *memory = GK_NEW(engine->task, char, whole + HUGE_PAGE);
    memory += -(uintptr_t)memory % HUGE_PAGE;
    (void)madvise(memory, whole, MADV_HUGEPAGE);
    return memory;
}

static void nothing(gk_engine *engine)
{
    (void)engine;
}

static void copy(gk_engine *engine, void *to, const void *from, size_t bytes, gk_direction direction)
{
    (void)engine, (void)direction;
    memcpy(to, from, bytes);
}

static void fill(gk_engine *engine, void *to, int byte, size_t bytes)
{
    (void)engine;
    memset(to, byte, bytes);
}

static const void *share(gk_engine *engine, uint64_t table, uint32_t column, const void *values, size_t bytes)
{
    (void)engine, (void)table, (void)column, (void)bytes;
    return values;
}

static void borrow(gk_engine *engine, const char *name, const void *values, void *stream)
{
    (void)engine, (void)name, (void)values, (void)stream;
}

static void copy_rows(gk_engine *engine, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                      size_t width, size_t rows)
{
    (void)engine;
    for (size_t row = 0; row < rows; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
}

static void prepare(gk_engine *engine, gk_work *const *works, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        gk_work *work = works[i];
        gk_frame *layout = work->prepared = GK_NEW(engine->task, gk_frame, 1);
        /* Every thread gets as many strips, and a strip whole vectors. */
        size_t rounds = (work->lanes + engine->threads * GK_CPU_WIDTH - 1) / (engine->threads * GK_CPU_WIDTH);
        size_t width =
            work->parallel ? GK_CPU_WIDTH : (work->lanes - 1) / (rounds * engine->threads) / 16 * 16 + 16;
        layout->across_bars = work->parallel && !work->once && gk_has_few_lanes(work);
        layout->strips = gk_cut_strips(engine->task, work, 0, work->count,
                                       layout->across_bars ? 1 : (uint32_t)width, &layout->strip_count);
    }
}

static void run_unit(gk_task *task, gk_arena *keep, size_t unit, void *user)
{
    (void)keep;
    const launching *l = user;
    gk_cpu_unit(task, &l->work->routines[gk_unit_strip(&l->frame, (uint32_t)unit).routine], &l->frame,
                (uint32_t)unit);
}

static void launch(gk_engine *engine, const gk_work *work, gk_frame frame)
{
    const gk_frame *layout = work->prepared;
    double lanes = (double)work->lanes + (layout->across_bars ? 0 : 16.0 * layout->strip_count);
    size_t threads =
        threads_for(engine, lanes * (frame.end - frame.begin) * work->routines[work->count / 2].cost);
    gk_use_layout(&frame, layout);
    gk_cut_chunks(&frame, work->parallel, 4 * threads - 3, frame.across_bars ? GK_CPU_WIDTH : 4);
    gk_parallel_for(engine->task, threads, frame.units, run_unit, &(launching){work, NULL, frame});
}

GK_INLINE void sweep_lanes(const launching *l, uint32_t unit)
{
    uint32_t first = unit % l->frame.strip_count * SWEEP_LANES;
    for (uint32_t lane = first; lane < GK_MIN(first + SWEEP_LANES, l->sweep->lanes); lane++)
        gk_sweep_unit(&l->frame, l->sweep, lane, unit / l->frame.strip_count);
}

#ifdef __x86_64__
static __attribute__((target("fma"))) void sweep_with_fma(const launching *l, uint32_t unit)
{
    sweep_lanes(l, unit);
}
#endif

static void sweep_unit(gk_task *task, gk_arena *keep, size_t unit, void *user)
{
    (void)task, (void)keep;
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma")) {
        sweep_with_fma(user, (uint32_t)unit);
        return;
    }
#endif
    sweep_lanes(user, (uint32_t)unit);
}

/* A chunk starts by summing up to a window's length on each side, so it is several windows long. */
static void sweep(gk_engine *engine, const gk_sweep *window, gk_frame frame)
{
    size_t threads = threads_for(engine, 30.0 * window->lanes * (frame.end - frame.begin));
    frame.strip_count = (window->lanes + SWEEP_LANES - 1) / SWEEP_LANES;
    gk_cut_chunks(&frame, true, UINT32_MAX, GK_MAX(4 * window->longest, SWEEP_CHUNK));
    gk_parallel_for(engine->task, threads, frame.units, sweep_unit, &(launching){NULL, window, frame});
}

typedef struct {
    gk_gathering runs;
    gk_frame frame;
    size_t bytes;
} gathering;

static void gather_unit(gk_task *task, gk_arena *keep, size_t unit, void *user)
{
    (void)keep;
    const gathering *g = user;
    gk_gather_unit(&g->frame, &g->runs, (uint32_t)unit, 0, 1, (gk_bin_tile *)GK_NEW(task, char, g->bytes));
}

static void gather(gk_engine *engine, gk_gathering runs, gk_frame frame)
{
    size_t threads = threads_for(engine, 30.0 * runs.lanes * ((double)runs.bins + frame.end - frame.begin));
    gathering g = {runs, frame, 0};
    g.bytes = gk_cut_tiles(&g.runs, &g.frame, TILE_BYTES, threads);
    gk_parallel_for(engine->task, threads, g.frame.units, gather_unit, &g);
}

static size_t sift(gk_engine *engine, const gk_sieve *sieve, gk_frame frame, double *records)
{
    (void)engine;
    size_t count = 0;
    for (uint32_t lane = sieve->first; lane < sieve->first + sieve->count; lane++)
        if (gk_sieve_passes(&frame, sieve, lane)) gk_sieve_record(&frame, sieve, lane, records, count++);
    return count;
}

void gk_open_cpu(gk_engine *engine)
{
    engine->call = (gk_engine_calls){alloc,  nothing, copy,    fill, share, prepare, launch,   sweep,
                                     gather, sift,    nothing, NULL, NULL,  borrow,  copy_rows};
    engine->on_host = true;
    engine->device =
        gk_format(engine->task, "%zu thread%s", engine->threads, engine->threads == 1 ? "" : "s");
    engine->most_lanes = 1 << 18;
    engine->most_bytes = 256 << 20;
    engine->series_bytes = (double)(4 << 20) * (double)GK_MIN(engine->threads, 8);
    engine->launch_work = 2e8 * (double)engine->threads;
    engine->busy_lanes = 32.0 * (double)engine->threads;
}
