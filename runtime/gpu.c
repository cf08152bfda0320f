/* The engine of both GPU modes: the device, its memory, and the kernels that are built ahead of time. */
#include "gpu_state.h"

#include "gather.h"
#include "kernels.h"
#include "nvrtc_loader.h"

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
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion)
        gk_fail(
            task, GK_FAULT_MACHINE,
            "this gk was not built for this GPU; build it on this machine, or set CMAKE_CUDA_ARCHITECTURES");
    gk_fail(task, GK_FAULT_MACHINE, "CUDA failed in %.*s: %s; --mode cpu needs no GPU",
            (int)strcspn(call, "("), call, cudaGetErrorString(error));
}

static void find_device(gk_task *task, int device)
{
    int count = 0, driver = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    cudaDriverGetVersion(&driver);
    cudaGetLastError();
    if (error == cudaErrorInsufficientDriver && !driver)
        gk_fail(task, GK_FAULT_MACHINE,
                "there is no NVIDIA driver on this machine; install one, or use --mode cpu");
    if (error == cudaErrorInsufficientDriver)
        gk_fail(
            task, GK_FAULT_MACHINE,
            "the NVIDIA driver is for CUDA %d.%d, and gk was built with %d.%d; update it, or use --mode cpu",
            driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    if (error == cudaErrorNoDevice)
        gk_fail(task, GK_FAULT_MACHINE,
                "the driver sees no GPU; check CUDA_VISIBLE_DEVICES, or use --mode cpu");
    if (error == cudaErrorInitializationError)
        gk_fail(task, GK_FAULT_MACHINE,
                "CUDA cannot start, as in a process forked from one that used it; spawn processes, or use "
                "the cpu mode");
    gk_cuda(task, error, "cudaGetDeviceCount");
    if (device >= count)
        gk_fail(task, GK_FAULT_MACHINE, "there is no GPU %d; --device takes 0 to %d here", device, count - 1);
}

static void start(gk_task *task, void *arg)
{
    gk_gpu *gpu = arg;
    struct cudaDeviceProp properties;
    find_device(task, gpu->device);
    GK_CUDA(task, cudaSetDevice(gpu->device));
    GK_CUDA(task, cudaGetDeviceProperties(&properties, gpu->device));
    memcpy(gpu->name, properties.name, sizeof gpu->name);
    gpu->architecture = 10 * properties.major + properties.minor;
    gpu->card = (gk_card){(size_t)properties.multiProcessorCount, properties.sharedMemPerBlockOptin};
    gpu->memory = properties.totalGlobalMem;
    GK_CUDA(task, cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking));
    GK_CUDA(task, cudaEventCreateWithFlags(&gpu->event, cudaEventDisableTiming));
    for (int i = 0; i < 2; i++) GK_CUDA(task, cudaEventCreateWithFlags(&gpu->clock[i], cudaEventDefault));
    struct cudaMemPoolProps pool = {.allocType = cudaMemAllocationTypePinned,
                                    .location = {.type = cudaMemLocationTypeDevice, .id = gpu->device}};
    uint64_t kept = gpu->memory / 8; /* between tiles and runs */
    GK_CUDA(task, cudaMemPoolCreate(&gpu->pool, &pool));
    GK_CUDA(task, cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

void gk_gpu_forget(gk_gpu *gpu, uint64_t table)
{
    for (size_t i = gpu && gpu->process == getpid() ? gpu->resident_count : 0; i--;) {
        if (table && gpu->residents[i].table != table) continue;
        cudaFreeAsync(gpu->residents[i].values, gpu->stream);
        gpu->residents[i] = gpu->residents[--gpu->resident_count];
    }
}

static void unload_modules(gk_gpu *gpu)
{
    gk_gpu_drop_launch(gpu);
    while (gpu->module_count) cudaLibraryUnload(gpu->modules[--gpu->module_count].library);
}

void gk_gpu_close(gk_gpu *gpu)
{
    if (!gpu) return;
    if (gpu->process == getpid() && gpu->stream) {
        gk_gpu_forget(gpu, 0);
        cudaStreamSynchronize(gpu->stream);
        unload_modules(gpu);
        for (int i = 0; i <= GK_SIDE_STREAMS; i++)
            if (gpu->side[i]) cudaStreamDestroy(gpu->side[i]);
        if (gpu->pool) cudaMemPoolDestroy(gpu->pool);
        if (gpu->event) cudaEventDestroy(gpu->event);
        for (int i = 0; i < 2 && gpu->clock[i]; i++) cudaEventDestroy(gpu->clock[i]);
        cudaStreamDestroy(gpu->stream);
    }
    free(gpu->nvrtc);
    free(gpu);
}

static void *alloc(gk_engine *engine, size_t bytes)
{
    gk_tile_memory *tile = &engine->ctx->gpu->tile;
    gk_gpu *gpu = engine->ctx->gpu;
    gk_allocation *made = GK_NEW(engine->task, gk_allocation, 1);
    GK_CUDA(engine->task, cudaMallocFromPoolAsync(&made->memory, GK_MAX(bytes, 1), gpu->pool, gpu->stream));
    made->next = tile->allocations;
    tile->allocations = made;
    return made->memory;
}

/* Also keeps the context's lists from filling up, at a time when nothing in them is in use. */
static void release(gk_engine *engine)
{
    gk_tile_memory *tile = &engine->ctx->gpu->tile;
    gk_gpu *gpu = engine->ctx->gpu;
    gpu->copies = gpu->stream;
    for (int i = 0; i <= GK_SIDE_STREAMS; i++)
        if (gpu->side[i]) cudaStreamSynchronize(gpu->side[i]);
    cudaStreamSynchronize(gpu->stream);
    for (const gk_allocation *a = tile->allocations; a; a = a->next) cudaFreeAsync(a->memory, gpu->stream);
    *tile = (gk_tile_memory){0};
    size_t resident = 0;
    for (size_t i = 0; i < gpu->resident_count; i++) resident += gpu->residents[i].bytes;
    if (resident > gpu->memory / 2 || gpu->resident_count > GK_RESIDENT_COLUMNS / 2) gk_gpu_forget(gpu, 0);
    if (gpu->module_count > GK_LOADED_MODULES / 4) unload_modules(gpu);
}

static void wait_for(gk_engine *engine)
{
    GK_CUDA(engine->task, cudaStreamSynchronize(engine->ctx->gpu->copies));
}

static void start_clock(gk_engine *engine)
{
    GK_CUDA(engine->task, cudaEventRecord(engine->ctx->gpu->clock[0], engine->ctx->gpu->stream));
}

static double meanwhile(gk_engine *engine, void (*work)(void *), void *user)
{
    gk_gpu *gpu = engine->ctx->gpu;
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
    GK_CUDA(engine->task, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, engine->ctx->gpu->copies));
    if (direction == GK_FROM_ENGINE) wait_for(engine);
}

static void fill(gk_engine *engine, void *to, int byte, size_t bytes)
{
    GK_CUDA(engine->task, cudaMemsetAsync(to, byte, bytes, engine->ctx->gpu->stream));
}

static const void *share(gk_engine *engine, uint64_t table, uint32_t column, const void *values, size_t bytes)
{
    gk_gpu *gpu = engine->ctx->gpu;
    for (const gk_resident *r = gpu->residents; r < gpu->residents + gpu->resident_count; r++)
        if (r->table == table && r->column == column) return r->values;
    void *memory = alloc(engine, bytes);
    copy(engine, memory, values, bytes, GK_TO_ENGINE);
    if (gpu->resident_count == GK_RESIDENT_COLUMNS) return memory;
    gk_tile_memory *tile = &engine->ctx->gpu->tile;
    tile->allocations = tile->allocations->next; /* it now outlives the tile */
    gpu->residents[gpu->resident_count++] = (gk_resident){table, column, memory, bytes};
    return memory;
}

/* A kernel that met a stray address would spoil CUDA for the caller's whole process. */
static void borrow(gk_engine *engine, const char *name, const void *values, void *stream)
{
    const gk_gpu *gpu = engine->ctx->gpu;
    struct cudaPointerAttributes place;
    GK_CUDA(engine->task, cudaPointerGetAttributes(&place, values));
    if (place.type != cudaMemoryTypeDevice && place.type != cudaMemoryTypeManaged)
        gk_fail(engine->task, GK_FAULT_USAGE, "'%s' is not in the memory of a GPU", name);
    if (place.type == cudaMemoryTypeDevice && place.device != gpu->device)
        gk_fail(engine->task, GK_FAULT_USAGE, "'%s' is on GPU %d, and the job's device is %d", name,
                place.device, gpu->device);
    if (cudaStreamQuery(stream) == cudaSuccess) return;
    cudaGetLastError();
    GK_CUDA(engine->task, cudaEventRecord(gpu->event, stream));
    GK_CUDA(engine->task, cudaStreamWaitEvent(gpu->stream, gpu->event, 0));
}

static void copy_rows(gk_engine *engine, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                      size_t width, size_t rows)
{
    cudaStream_t stream = engine->ctx->gpu->copies;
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
    gk_gpu *gpu = engine->ctx->gpu;
    GK_LIST(gk_work *) compiled = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_compiled(engine, works[i])) {
            GK_PUSH(engine->task, compiled) = works[i];
            continue;
        }
        gk_prepare_interp(engine, gpu->card, works[i]);
        const gk_interp_launch *code = &((const gk_interp_work *)works[i]->prepared)->code;
        const void *kernel = gk_interpreter_kernel(code->kind, code->narrow);
        GK_CUDA(engine->task, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                   (int)gpu->card.shared_bytes));
        gk_report_kernel(engine, kernel, code->shared_bytes, works[i]->main);
    }
    if (compiled.count) gk_prepare_jit(engine, compiled.at, compiled.count);
    gk_report_kernel(engine, gk_sweep_kernel(), 0, false);
    wait_for(engine);
}

static void launch(gk_engine *engine, const gk_work *work, gk_frame frame)
{
    gk_gpu *gpu = engine->ctx->gpu;
    if (is_compiled(engine, work)) {
        gk_launch_jit(engine, work, frame);
        return;
    }
    gk_interp_launch *code = &((gk_interp_work *)work->prepared)->code;
    uint32_t threads, blocks = gk_shape_interp(gpu->card, work, &frame, &threads);
    const void *kernel = gk_interpreter_kernel(code->kind, code->narrow);
    if (code->kind >= GK_SOLO)
        gk_launch(engine, kernel, blocks, threads, (void *[]){&frame, code}, code->shared_bytes, gpu->stream);
    else
        gk_launch_in_turns(engine, work, kernel, threads, (void *[]){&frame, code}, code->shared_bytes);
    gpu->tile.last.code = *code;
}

/* A chunk starts by summing up to a window's length on each side, so it is at least that long. */
static void sweep(gk_engine *engine, const gk_sweep *window, gk_frame frame)
{
    gk_gpu *gpu = engine->ctx->gpu;
    frame.strip_count = window->lanes;
    gk_cut_chunks(&frame, true, 2048 * gpu->card.processors, GK_MAX(window->longest / 2, 8));
    gk_launch(engine, gk_sweep_kernel(), (frame.units + BLOCK - 1) / BLOCK, BLOCK,
              (void *[]){&frame, (void *)window}, 0, gpu->stream);
}

static void gather(gk_engine *engine, gk_gathering runs, gk_frame frame)
{
    gk_gpu *gpu = engine->ctx->gpu;
    size_t bytes = gk_cut_tiles(&runs, &frame, gpu->card.shared_bytes, 2 * gpu->card.processors);
    GK_CUDA(engine->task,
            cudaFuncSetAttribute(gk_gather_kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 (int)gpu->card.shared_bytes));
    gk_launch(engine, gk_gather_kernel(), frame.units, GK_GATHER_BLOCK, (void *[]){&frame, &runs}, bytes,
              gpu->stream);
}

static size_t sift(gk_engine *engine, const gk_sieve *sieve, gk_frame frame, double *records)
{
    gk_tile_memory *tile = &engine->ctx->gpu->tile;
    size_t record = (sieve->cells + 1) * sizeof(double);
    if (tile->record_bytes < sieve->count * record) {
        tile->record_bytes = sieve->count * record;
        tile->records = alloc(engine, tile->record_bytes + sizeof(uint32_t));
    }
    uint32_t count, *counter = (uint32_t *)((char *)tile->records + tile->record_bytes);
    fill(engine, counter, 0, sizeof count);
    gk_launch(engine, gk_sift_kernel(), (sieve->count + BLOCK - 1) / BLOCK, BLOCK,
              (void *[]){&frame, (void *)sieve, &tile->records, &counter}, 0, engine->ctx->gpu->stream);
    copy(engine, &count, counter, sizeof count, GK_FROM_ENGINE);
    if (count) copy(engine, records, tile->records, count * record, GK_FROM_ENGINE);
    return count;
}

const gk_engine_calls gk_gpu_calls = {alloc,    release,     copy,      fill,   share,
                                      prepare,  launch,      sweep,     gather, sift,
                                      wait_for, start_clock, meanwhile, borrow, copy_rows};

static gk_gpu *started(gk_task *task, gk_context *ctx, int device)
{
    if (ctx->gpu && ctx->gpu->process != getpid())
        gk_fail(task, GK_FAULT_MACHINE,
                "CUDA cannot be used in a process forked from one that used it; spawn processes, or use the "
                "cpu mode");
    if (ctx->gpu && ctx->gpu->device == device) return ctx->gpu;
    gk_gpu_close(ctx->gpu);
    gk_gpu *gpu = ctx->gpu = calloc(1, sizeof *gpu);
    if (!gpu) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    gpu->process = getpid();
    gpu->device = device;
    if (!gk_try(task, start, gpu)) return gpu;
    gk_gpu_close(gpu);
    ctx->gpu = NULL;
    gk_fail(task, task->fault, "%s", task->message);
}

void gk_open_gpu(gk_engine *engine, int device)
{
    gk_task *task = engine->task;
    gk_gpu *gpu = started(task, engine->ctx, device);
    size_t available, total;
    uint64_t pooled;
    GK_CUDA(task, cudaSetDevice(device));
    GK_CUDA(task, cudaMemGetInfo(&available, &total));
    GK_CUDA(task, cudaMemPoolGetAttribute(gpu->pool, cudaMemPoolAttrReservedMemCurrent, &pooled));
    if (engine->mode == GK_JIT && !gpu->nvrtc) gpu->nvrtc = gk_open_nvrtc(task);
    engine->call = gk_gpu_calls;
    gpu->copies = gpu->stream;
    engine->device = gpu->name;
    engine->most_lanes = 3 << 20;
    engine->most_bytes = fmin((double)(available + pooled) / 3, 8e9);
    engine->series_bytes = fmin(engine->most_bytes / 2, 2.2e9);
    engine->launch_work = (engine->mode == GK_JIT ? 8e9 : 2e9) * (double)gpu->card.processors;
    engine->busy_lanes = (engine->mode == GK_JIT ? 256 : 1024) * (double)gpu->card.processors;
}
