/* The engine of both GPU modes: the device, its memory, and the kernels that are built ahead of time. */
#include "runtime/backend/cuda/gpu.h"

#include "kernels/interp/kernels.h"
#include "kernels/ops/histogram.h"
#include "runtime/backend/cuda/nvrtc_loader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 128 };

void gk_cuda(gk_task *task, cudaError_t error, const char *call)
{
    if (error == cudaSuccess) return;
    cudaGetLastError(); /* so that the host's own next check does not find it */
    if (error == cudaErrorMemoryAllocation)
        gk_fail(
            task, GK_FAULT_MACHINE,
            "the GPU is out of memory; stop what else is using it, or try another --device or --mode cpu");
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion ||
        error == cudaErrorJitCompilerNotFound || error == cudaErrorJitCompilationDisabled)
        gk_fail(
            task, GK_FAULT_MACHINE,
            "this gk has no machine code for this GPU, and the driver cannot compile its PTX (%s); update "
            "the driver, build gk on this machine, or use --mode cpu",
            cudaGetErrorString(error));
    if (error == cudaErrorInitializationError)
        gk_fail(task, GK_FAULT_MACHINE,
                "CUDA cannot start, as in a process forked from one that used it; spawn processes, or use "
                "the cpu mode");
    if (error == cudaErrorLaunchTimeout)
        gk_fail(task, GK_FAULT_MACHINE,
                "this GPU drives a display, whose watchdog ended a launch; shorten the program's loops, or "
                "use another --device or --mode cpu");
    gk_fail(task, GK_FAULT_MACHINE, "CUDA failed in %.*s: %s; --mode cpu needs no GPU",
            (int)strcspn(call, "("), call, cudaGetErrorString(error));
}

static void start(gk_task *task, void *arg)
{
    gk_gpu *gpu = arg;
    struct cudaDeviceProp properties;
    gpu->card = gk_read_card(task, gpu->device, &properties);
    memcpy(gpu->name, properties.name, sizeof gpu->name);
    gpu->architecture = gpu->card.architecture;
    gpu->memory = properties.totalGlobalMem;
    gk_use_device(task, gpu->device);
    GK_CUDA(task, cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking));
    GK_CUDA(task, cudaEventCreateWithFlags(&gpu->event, cudaEventDisableTiming));
    for (int i = 0; i < 2; i++) GK_CUDA(task, cudaEventCreateWithFlags(&gpu->clock[i], cudaEventDefault));
    if (!properties.memoryPoolsSupported) return;
    struct cudaMemPoolProps pool = {.allocType = cudaMemAllocationTypePinned,
                                    .location = {.type = cudaMemLocationTypeDevice, .id = gpu->device}};
    uint64_t kept = gpu->memory / 8; /* between tiles and runs */
    GK_CUDA(task, cudaMemPoolCreate(&gpu->pool, &pool));
    GK_CUDA(task, cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

static void free_memory(const gk_gpu *gpu, void *memory)
{
    if (gpu->pool)
        cudaFreeAsync(memory, gpu->stream);
    else
        cudaFree(memory);
}

/* Frees the copies of a table's columns, or of all columns if `table` is 0. */
static void forget_table(gk_device *device, uint64_t table)
{
    gk_gpu *gpu = (gk_gpu *)device;
    if (!gpu->resident_count || gpu->process != getpid()) return;
    void *callers = gk_borrow_device(gpu);
    for (size_t i = gpu->resident_count; i--;) {
        if (table && gpu->residents[i].table != table) continue;
        free_memory(gpu, gpu->residents[i].values);
        gpu->residents[i] = gpu->residents[--gpu->resident_count];
        gpu->evictions++;
    }
    gk_return_device(callers);
}

static void unload_cubins(gk_gpu *gpu)
{
    while (gpu->cubin_count) cudaLibraryUnload(gpu->cubins[--gpu->cubin_count].library);
    gpu->evictions++;
}

static void free_pinned(gk_gpu *gpu)
{
    if (gpu->pinned_bytes) cudaFreeHost(gpu->pinned);
    gpu->pinned_bytes = 0;
}

static void close_device(gk_device *device)
{
    gk_gpu *gpu = (gk_gpu *)device;
    if (gpu->process == getpid() && gpu->stream) {
        void *callers = gk_borrow_device(gpu);
        forget_table(device, 0);
        cudaStreamSynchronize(gpu->stream);
        unload_cubins(gpu);
        free_pinned(gpu);
        for (int i = 0; i <= GK_SIDE_STREAMS; i++)
            if (gpu->side[i]) cudaStreamDestroy(gpu->side[i]);
        if (gpu->pool) cudaMemPoolDestroy(gpu->pool);
        if (gpu->event) cudaEventDestroy(gpu->event);
        for (int i = 0; i < 2 && gpu->clock[i]; i++) cudaEventDestroy(gpu->clock[i]);
        cudaStreamDestroy(gpu->stream);
        gk_return_device(callers);
    }
    free(gpu->nvrtc);
    free(gpu);
}

struct gk_allocation {
    void *memory;
    struct gk_allocation *next;
};

static void *alloc(gk_engine *engine, size_t bytes)
{
    const gk_gpu *gpu = engine->gpu;
    struct gk_allocation *made = GK_NEW(engine->task, struct gk_allocation, 1);
    bytes = GK_MAX(bytes, 1);
    if (gpu->pool)
        GK_CUDA(engine->task, cudaMallocFromPoolAsync(&made->memory, bytes, gpu->pool, gpu->stream));
    else
        GK_CUDA(engine->task, cudaMalloc(&made->memory, bytes));
    made->next = engine->allocations;
    engine->allocations = made;
    return made->memory;
}

/* It also keeps the GPU's lists from filling up, since no launch is using them at this point. */
static void release(gk_engine *engine)
{
    gk_gpu *gpu = engine->gpu;
    if (gpu->process != getpid()) return;
    void *callers = gk_borrow_device(gpu);
    gpu->copies = gpu->stream;
    for (int i = 0; i <= GK_SIDE_STREAMS; i++)
        if (gpu->side[i]) cudaStreamSynchronize(gpu->side[i]);
    cudaStreamSynchronize(gpu->stream);
    for (; engine->allocations; engine->allocations = engine->allocations->next)
        free_memory(gpu, engine->allocations->memory);
    size_t resident = 0;
    for (size_t i = 0; i < gpu->resident_count; i++) resident += gpu->residents[i].bytes;
    if (resident > gpu->memory / 2 || gpu->resident_count > GK_RESIDENT_COLUMNS / 2)
        forget_table(&gpu->base, 0);
    if (gpu->cubin_count > GK_LOADED_CUBINS / 4) unload_cubins(gpu);
    gk_return_device(callers);
}

static bool resume(gk_engine *engine)
{
    if (engine->gpu->process != getpid()) return false;
    gk_use_device(engine->task, engine->gpu->device);
    return engine->gpu->evictions == engine->evictions;
}

static void wait_for(gk_engine *engine)
{
    GK_CUDA(engine->task, cudaStreamSynchronize(engine->gpu->copies));
}

static void start_clock(gk_engine *engine)
{
    GK_CUDA(engine->task, cudaEventRecord(engine->gpu->clock[0], engine->gpu->stream));
}

static double overlap(gk_engine *engine, void (*work)(void *), void *user)
{
    gk_gpu *gpu = engine->gpu;
    float milliseconds;
    GK_CUDA(engine->task, cudaEventRecord(gpu->clock[1], gpu->stream));
    gpu->copies = gk_side_stream(engine, GK_SIDE_STREAMS);
    work(user);
    gpu->copies = gpu->stream;
    wait_for(engine);
    GK_CUDA(engine->task, cudaEventElapsedTime(&milliseconds, gpu->clock[0], gpu->clock[1]));
    return milliseconds / 1e3;
}

static void copy(gk_engine *engine, void *to, const void *from, size_t bytes, gk_direction direction)
{
    GK_CUDA(engine->task, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, engine->gpu->copies));
    if (direction == GK_FROM_ENGINE) wait_for(engine);
}

/* A GPU reads pinned memory five times as fast as any other. Pinning takes about as long as the first use of
 * any new memory, so the buffer is kept for later runs. Reusing it means waiting for the stream, which
 * costs a small copy more than it gains. */
static void *upload_buffer(gk_engine *engine, size_t bytes)
{
    enum { MEGABYTE = 1 << 20 };
    gk_gpu *gpu = engine->gpu;
    if (bytes < MEGABYTE) return GK_NEW(engine->task, char, bytes);
    wait_for(engine); /* the copy before may still be reading it */
    if (bytes <= gpu->pinned_bytes) return gpu->pinned;
    free_pinned(gpu);
    bytes = (bytes + MEGABYTE - 1) / MEGABYTE * MEGABYTE;
    GK_CUDA(engine->task, cudaMallocHost(&gpu->pinned, bytes));
    gpu->pinned_bytes = bytes;
    return gpu->pinned;
}

static void fill(gk_engine *engine, void *to, int byte, size_t bytes)
{
    GK_CUDA(engine->task, cudaMemsetAsync(to, byte, bytes, engine->gpu->stream));
}

static const void *upload_cached(gk_engine *engine, uint64_t table, uint32_t column, const void *values,
                                 size_t bytes)
{
    gk_gpu *gpu = engine->gpu;
    for (const gk_resident *r = gpu->residents; r < gpu->residents + gpu->resident_count; r++)
        if (r->table == table && r->column == column) return r->values;
    void *memory = alloc(engine, bytes);
    copy(engine, memory, values, bytes, GK_TO_ENGINE);
    if (gpu->resident_count == GK_RESIDENT_COLUMNS) return memory;
    engine->allocations = engine->allocations->next; /* it now outlives the tile */
    gpu->residents[gpu->resident_count++] = (gk_resident){table, column, memory, bytes};
    return memory;
}

/* A kernel that met a stray address would spoil CUDA for the caller's whole process. */
static void check_pointer(gk_engine *engine, const char *name, const void *values)
{
    const gk_gpu *gpu = engine->gpu;
    struct cudaPointerAttributes place;
    GK_CUDA(engine->task, cudaPointerGetAttributes(&place, values));
    if (place.type != cudaMemoryTypeDevice && place.type != cudaMemoryTypeManaged)
        gk_fail(engine->task, GK_FAULT_USAGE, "'%s' is not in the memory of a GPU", name);
    if (place.type == cudaMemoryTypeDevice && place.device != gpu->device)
        gk_fail(engine->task, GK_FAULT_USAGE, "'%s' is on GPU %d, and the job's device is %d", name,
                place.device, gpu->device);
}

static void follow_stream(gk_engine *engine, void *stream)
{
    const gk_gpu *gpu = engine->gpu;
    if (cudaStreamQuery(stream) == cudaSuccess) return;
    cudaGetLastError();
    GK_CUDA(engine->task, cudaEventRecord(gpu->event, stream));
    GK_CUDA(engine->task, cudaStreamWaitEvent(gpu->stream, gpu->event, 0));
}

static void copy_rows(gk_engine *engine, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                      size_t width, size_t rows)
{
    cudaStream_t stream = engine->gpu->copies;
    GK_CUDA(engine->task,
            cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, rows, cudaMemcpyDefault, stream));
}

void gk_report_kernel(gk_engine *engine, const void *kernel, size_t shared, bool main)
{
    struct cudaFuncAttributes attributes;
    GK_CUDA(engine->task, cudaFuncGetAttributes(&attributes, kernel));
    double *figures = engine->figures;
    if (!main) return;
    figures[GK_REGISTERS] = fmax(figures[GK_REGISTERS], attributes.numRegs);
    figures[GK_SHARED_BYTES] = fmax(figures[GK_SHARED_BYTES], (double)(attributes.sharedSizeBytes + shared));
    figures[GK_LOCAL_BYTES] = fmax(figures[GK_LOCAL_BYTES], (double)attributes.localSizeBytes);
}

static bool is_compiled(const gk_engine *engine, const gk_work *work)
{
    return engine->mode == GK_JIT && !work->once;
}

static void prepare(gk_engine *engine, gk_work *const *works, size_t count)
{
    gk_gpu *gpu = engine->gpu;
    GK_LIST(gk_work *) compiled = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_compiled(engine, works[i])) {
            GK_PUSH(engine->task, compiled) = works[i];
            continue;
        }
        gk_prepare_interp(engine, gpu->card, works[i]);
        const gk_interp_launch *code = &((const gk_interp_work *)works[i]->prepared)->code;
        const void *kernel = gk_interpreter_kernel(code->kind, code->is_f32);
        GK_CUDA(engine->task, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                   (int)gpu->card.shared_bytes));
        gk_report_kernel(engine, kernel, code->shared_bytes, works[i]->main);
    }
    if (compiled.count) gk_prepare_jit(engine, compiled.at, compiled.count);
    gk_report_kernel(engine, gk_window_pass_kernel(), 0, false);
    engine->evictions = gpu->evictions;
    wait_for(engine);
}

static void launch_bars(gk_engine *engine, const gk_work *work, gk_launch_args args)
{
    gk_gpu *gpu = engine->gpu;
    if (is_compiled(engine, work)) {
        gk_launch_jit(engine, work, args);
        return;
    }
    gk_interp_launch *code = &((gk_interp_work *)work->prepared)->code;
    uint32_t threads, blocks = gk_shape_interp(gpu->card, work, &args, &threads);
    const void *kernel = gk_interpreter_kernel(code->kind, code->is_f32);
    if (code->kind >= GK_THREAD_SHARED)
        gk_launch(engine, kernel, blocks, threads, (void *[]){&args, code}, code->shared_bytes, gpu->stream);
    else
        gk_launch_time_sliced(engine, work, kernel, threads, (void *[]){&args, code}, code->shared_bytes);
}

/* A time tile is never shorter than the longest window, and so may take long. Under a watchdog it is cut into
 * several launches. */
static void launch(gk_engine *engine, const gk_work *work, gk_launch_args args)
{
    const int32_t end = args.end;
    double most = INFINITY;
    if (engine->gpu->card.watchdog && !work->once) {
        double cost = 1;
        for (size_t i = 0; i < work->count; i++) cost = fmax(cost, work->routines[i].cost);
        const double lanes = fmax((double)work->lanes, work->parallel ? 1 : engine->busy_lanes);
        most = 4 * ceil(engine->launch_work / (lanes * cost) / 4); /* see GK_ALIGNED_BAR */
    }
    do {
        args.end = (int32_t)fmin(args.begin + most, end);
        launch_bars(engine, work, args);
    } while ((args.begin = args.end) < end);
}

/* A chunk starts by summing up to a window's length on each side, so it is at least that long. */
static void window_pass(gk_engine *engine, const gk_window_pass *window, gk_launch_args args)
{
    gk_gpu *gpu = engine->gpu;
    args.range_count = window->lanes;
    gk_cut_chunks(&args, true, 2048 * gpu->card.processors, GK_MAX(window->longest / 2, 8));
    gk_launch(engine, gk_window_pass_kernel(), (args.items + BLOCK - 1) / BLOCK, BLOCK,
              (void *[]){&args, (void *)window}, 0, gpu->stream);
}

static void add_to_bins(gk_engine *engine, gk_histogram runs, gk_launch_args args)
{
    gk_gpu *gpu = engine->gpu;
    size_t bytes = gk_cut_tiles(&runs, &args, gpu->card.shared_bytes, 2 * gpu->card.processors);
    GK_CUDA(engine->task,
            cudaFuncSetAttribute(gk_histogram_kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 (int)gpu->card.shared_bytes));
    gk_launch(engine, gk_histogram_kernel(), args.items, GK_HISTOGRAM_BLOCK, (void *[]){&args, &runs}, bytes,
              gpu->stream);
}

static size_t filter_top(gk_engine *engine, const gk_top_filter *filter, gk_launch_args args, double *records)
{
    uint32_t count, *counter = (uint32_t *)(records + (size_t)filter->count * (filter->cells + 1));
    fill(engine, counter, 0, sizeof count);
    gk_launch(engine, gk_top_filter_kernel(), (filter->count + BLOCK - 1) / BLOCK, BLOCK,
              (void *[]){&args, (void *)filter, &records, &counter}, 0, engine->gpu->stream);
    copy(engine, &count, counter, sizeof count, GK_FROM_ENGINE);
    return count;
}

static gk_gpu *find_or_start(gk_task *task, gk_context *ctx, int device, size_t repeat)
{
    for (gk_gpu *gpu = (gk_gpu *)ctx->devices; gpu; gpu = (gk_gpu *)gpu->base.next) {
        if (gpu->process != getpid())
            gk_fail(
                task, GK_FAULT_MACHINE,
                "CUDA cannot be used in a process forked from one that used it; spawn processes, or use the "
                "cpu mode");
        if (gpu->device == device && gpu->repeat == repeat) return gpu;
    }
    gk_gpu *gpu = gk_new_handle(task, sizeof *gpu);
    gpu->base = (gk_device){ctx->devices, forget_table, close_device};
    gpu->process = getpid();
    gpu->device = device;
    gpu->repeat = repeat;
    if (!gk_try(task, start, gpu)) return (gk_gpu *)(ctx->devices = &gpu->base);
    close_device(&gpu->base);
    gk_fail(task, task->fault, "%s", task->message);
}

/* See gk_engine. On the reference card, a processor does JIT_WORK or INTERP_WORK in that time, and the first
 * is also all the f64 that it can do. A display stands still during a launch, so there they are shorter. */
static double launch_work(const gk_card *card, gk_mode mode)
{
    static const double JIT_WORK = 8e9, INTERP_WORK = 2e9;
    const gk_slowdown slow = gk_slowdown_of(card);
    return fmin((mode == GK_JIT ? JIT_WORK : INTERP_WORK) / slow.instruction, JIT_WORK / slow.f64) *
           (double)gk_reference_card.processors / (card->watchdog ? 4 : 1);
}

static size_t count_among(const gk_gpus *gpus, size_t end, int device)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++) count += gpus->at[i] == device;
    return count;
}

void gk_open_gpu(gk_engine *engine, const gk_gpus *gpus, size_t index)
{
    gk_task *task = engine->task;
    const int device = gpus->at[index];
    const double sharers = (double)count_among(gpus, gpus->count, device);
    gk_gpu *gpu = engine->gpu = find_or_start(task, engine->ctx, device, count_among(gpus, index, device));
    size_t available, total;
    uint64_t pooled = 0;
    gk_use_device(task, device);
    GK_CUDA(task, cudaMemGetInfo(&available, &total));
    if (gpu->pool)
        GK_CUDA(task, cudaMemPoolGetAttribute(gpu->pool, cudaMemPoolAttrReservedMemCurrent, &pooled));
    if (engine->mode == GK_JIT && !gpu->nvrtc) gpu->nvrtc = gk_open_nvrtc(task);
    engine->call = (gk_engine_calls){.alloc = alloc,
                                     .release = release,
                                     .resume = resume,
                                     .copy = copy,
                                     .copy_rows = copy_rows,
                                     .upload_buffer = upload_buffer,
                                     .fill = fill,
                                     .upload_cached = upload_cached,
                                     .check_pointer = check_pointer,
                                     .follow_stream = follow_stream,
                                     .prepare = prepare,
                                     .launch = launch,
                                     .window_pass = window_pass,
                                     .add_to_bins = add_to_bins,
                                     .filter_top = filter_top,
                                     .wait = wait_for,
                                     .start_clock = start_clock,
                                     .overlap = overlap};
    gpu->copies = gpu->stream;
    memcpy(engine->device, gpu->name, sizeof engine->device);
    engine->most_lanes = 3 << 20;
    engine->most_bytes = fmin((double)(available + pooled) / 3 / sharers, 8e9);
    engine->series_bytes = fmin(engine->most_bytes / 2, 2.2e9);
    engine->launch_work = launch_work(&gpu->card, engine->mode);
    engine->speed = 1 / gk_slowdown_of(&gpu->card).f64 / sharers;
    engine->busy_lanes = (engine->mode == GK_JIT ? 256 : 1024) * (double)gpu->card.processors;
}
