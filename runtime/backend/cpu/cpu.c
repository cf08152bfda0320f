/* The `cpu` mode: work items go to threads, and its memory is the task's. */
#include "runtime/backend/engine.h"

#include "kernels/ops/across.h"
#include "kernels/ops/execute.h"
#include "kernels/ops/histogram.h"
#include "runtime/base/threads.h"

#include <stdio.h>
#include <sys/mman.h>

enum {
    WORK_PER_THREAD = 1 << 19, /* additions that repay the start of a thread */
    PASS_CHUNK = 512,
    TILE_BYTES = 512 << 10 /* of bins: within a core's second cache */
};

typedef struct {
    const gk_work *work;
    const gk_window_pass *window_pass;
    gk_launch_args args;
} launching;

static size_t threads_for(const gk_engine *engine, double work)
{
    return (size_t)fmin((double)engine->threads, 1 + work / WORK_PER_THREAD);
}

/* Large blocks ask for huge pages, since each bar of a wide series would be on another small page. */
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

static const void *upload_cached(gk_engine *engine, uint64_t table, uint32_t column, const void *values,
                                 size_t bytes)
{
    (void)engine, (void)table, (void)column, (void)bytes;
    return values;
}

static bool resume(gk_engine *engine)
{
    (void)engine;
    return true;
}

/* Only tests give the host's memory as the device's. */
static void check_pointer(gk_engine *engine, const char *name, const void *values)
{
    (void)engine, (void)name, (void)values;
}

static void follow_stream(gk_engine *engine, void *stream)
{
    (void)engine, (void)stream;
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
        gk_launch_args *layout = work->prepared = GK_NEW(engine->task, gk_launch_args, 1);
        /* Every thread gets the same number of ranges, and each range is a whole number of vectors. */
        size_t rounds = (work->lanes + engine->threads * GK_CPU_WIDTH - 1) / (engine->threads * GK_CPU_WIDTH);
        size_t width =
            work->parallel ? GK_CPU_WIDTH : (work->lanes - 1) / (rounds * engine->threads) / 16 * 16 + 16;
        layout->across_bars = work->parallel && !work->once && gk_has_few_lanes(work);
        const uint32_t team = gk_team_of(work->routines, work->count);
        if (team)
            layout->across_bars = false, width = team > GK_SMALL_TEAM ? team : GK_MAX(width / team, 1) * team;
        layout->ranges = gk_cut_ranges(engine->task, work, 0, work->count,
                                       layout->across_bars ? 1 : (uint32_t)width, &layout->range_count);
    }
}

static void run_item(gk_task *task, gk_arena *keep, size_t item, void *user)
{
    (void)keep;
    const launching *l = user;
    gk_cpu_item(task, &l->work->routines[gk_item_range(&l->args, (uint32_t)item).routine], &l->args,
                (uint32_t)item);
}

void gk_run_once_on_cpu(gk_task *task, const gk_routine *routine, gk_launch_args args, size_t lanes)
{
    gk_lane_range range = {0};
    args.ranges = &range;
    args.range_count = args.items = args.chunk = 1;
    args.end = args.begin + 1;
    for (gk_arena mark = task->arena; range.first < lanes; range.first += range.count) {
        range.count = (uint32_t)GK_MIN(GK_CPU_WIDTH, lanes - range.first);
        gk_cpu_item(task, routine, &args, 0);
        gk_arena_rewind(&task->arena, mark);
    }
}

static void launch(gk_engine *engine, const gk_work *work, gk_launch_args args)
{
    if (args.end - args.begin == 1 && work->count == 1 && work->lanes <= GK_CPU_WIDTH) {
        gk_run_once_on_cpu(engine->task, work->routines, args,
                           work->lanes); /* so that a stream allocates nothing */
        return;
    }
    const gk_launch_args *layout = work->prepared;
    double lanes = (double)work->lanes + (layout->across_bars ? 0 : 16.0 * layout->range_count);
    size_t threads =
        threads_for(engine, lanes * (args.end - args.begin) * work->routines[work->count / 2].cost);
    gk_use_layout(&args, layout);
    gk_cut_chunks(&args, work->parallel, 4 * threads - 3, args.across_bars ? GK_CPU_WIDTH : 4);
    gk_parallel_for(engine->task, threads, args.items, run_item, &(launching){work, NULL, args});
}

/* Whether the lanes from `first` on have the same length and neighbouring inputs, as those of symbols do. */
static bool are_alike(const launching *l, uint32_t first)
{
    const gk_window_pass *pass = l->window_pass;
    const double *n = gk_row(l->args.cells, &l->args, pass->length_cell, first);
    const double *x = gk_row(l->args.cells, &l->args, pass->input_cell[0], first);
    const double *y = gk_row(l->args.cells, &l->args, pass->input_cell[1], first);
    bool alike = first + GK_PASS_LANES <= pass->lanes;
    if (pass->op == GK_OP_BIT) return alike;
    for (int i = 0; alike && i < GK_PASS_LANES; i++) alike = n[i] == *n && x[i] == *x + i && y[i] == *y + i;
    return alike;
}

GK_INLINE void window_pass_lanes(const launching *l, uint32_t item, bool vectors)
{
    const uint32_t first = item % l->args.range_count * GK_PASS_LANES, chunk = item / l->args.range_count;
    if (vectors && are_alike(l, first))
        gk_window_pass_item(&l->args, l->window_pass, first, GK_PASS_LANES, chunk);
    else
        for (uint32_t lane = first; lane < GK_MIN(first + GK_PASS_LANES, l->window_pass->lanes); lane++)
            gk_window_pass_item(&l->args, l->window_pass, lane, 1, chunk);
}

#ifdef __x86_64__
static __attribute__((target("avx2,fma"))) void window_pass_with_fma(const launching *l, uint32_t item)
{
    window_pass_lanes(l, item, true);
}
#endif

static void window_pass_item(gk_task *task, gk_arena *keep, size_t item, void *user)
{
    (void)task, (void)keep;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        window_pass_with_fma(user, (uint32_t)item);
        return;
    }
#endif
    window_pass_lanes(user, (uint32_t)item, false);
}

/* A chunk starts by summing up to a window's length on each side, so it is several windows long. Packing the
 * bits of many lanes is bound by memory instead. It takes one word's bars at a time, so that consecutive
 * items read along the same rows. */
static void window_pass(gk_engine *engine, const gk_window_pass *window, gk_launch_args args)
{
    size_t threads = threads_for(engine, 30.0 * window->lanes * (args.end - args.begin));
    args.range_count = (window->lanes + GK_PASS_LANES - 1) / GK_PASS_LANES;
    const bool by_words = window->op == GK_OP_BIT && args.range_count > 1;
    gk_cut_chunks(&args, true, UINT32_MAX, by_words ? 32 : GK_MAX(4 * window->longest, PASS_CHUNK));
    gk_parallel_for(engine->task, threads, args.items, window_pass_item, &(launching){NULL, window, args});
}

typedef struct {
    gk_histogram runs;
    gk_launch_args args;
    size_t bytes;
} histogram;

static void histogram_item(gk_task *task, gk_arena *keep, size_t item, void *user)
{
    (void)keep;
    const histogram *g = user;
    gk_histogram_item(&g->args, &g->runs, (uint32_t)item, 0, 1, (gk_bin_tile *)GK_NEW(task, char, g->bytes));
}

static void add_to_bins(gk_engine *engine, gk_histogram runs, gk_launch_args args)
{
    size_t threads = threads_for(engine, 30.0 * runs.lanes * ((double)runs.bins + args.end - args.begin));
    histogram g = {runs, args, 0};
    g.bytes = gk_cut_tiles(&g.runs, &g.args, TILE_BYTES, threads);
    gk_parallel_for(engine->task, threads, g.args.items, histogram_item, &g);
}

static size_t filter_top(gk_engine *engine, const gk_top_filter *filter, gk_launch_args args, double *records)
{
    (void)engine;
    size_t count = 0;
    for (uint32_t lane = filter->first; lane < filter->first + filter->count; lane++)
        if (gk_top_filter_passes(&args, filter, lane))
            gk_top_filter_record(&args, filter, lane, records, count++);
    return count;
}

void gk_open_cpu(gk_engine *engine)
{
    engine->call = (gk_engine_calls){.alloc = alloc,
                                     .release = nothing,
                                     .resume = resume,
                                     .copy = copy,
                                     .copy_rows = copy_rows,
                                     .fill = fill,
                                     .upload_cached = upload_cached,
                                     .check_pointer = check_pointer,
                                     .follow_stream = follow_stream,
                                     .prepare = prepare,
                                     .launch = launch,
                                     .window_pass = window_pass,
                                     .add_to_bins = add_to_bins,
                                     .filter_top = filter_top,
                                     .wait = nothing};
    engine->on_host = true;
    snprintf(engine->device, sizeof engine->device, "%zu thread%s", engine->threads,
             engine->threads == 1 ? "" : "s");
    engine->speed = 1;
    engine->most_lanes = 1 << 18;
    engine->most_bytes = 256 << 20;
    engine->series_bytes = (double)(4 << 20) * (double)GK_MIN(engine->threads, 8);
    engine->launch_work = 2e8 * (double)engine->threads;
    engine->busy_lanes = 32.0 * (double)engine->threads;
}
