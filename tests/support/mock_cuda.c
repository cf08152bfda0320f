/* Needs the linker to wrap dlopen and dlsym, by which the runtime finds NVRTC. A "cubin" is its source. */
#include "tests/support/mock_cuda.h"

#include "kernels/interp/kernels.h"
#include "kernels/ops/execute.h"
#include "kernels/ops/histogram.h"
#include "lang/base/task.h"
#include "tests/support/host_engines.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(misc-unused-parameters,bugprone-reserved-identifier): the names and arguments are given
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { SHARED_BYTES = 200 << 10, HEADER = 256 /* before an allocation */, MOST_KERNELS = 64 };

typedef struct {
    size_t bytes;
    const mock_card *card;
} header;

const int gk_ptx_architecture = 75, gk_cubin_architectures[] = {80, 90, 0};

mock_gpu mock;

void mock_reset(void)
{
    mock = (mock_gpu){.driver = CUDART_VERSION,
                      .count = 1,
                      .current = MOCK_NO_DEVICE,
                      .nvrtc = CUDART_VERSION,
                      .memory = 1 << 30};
    for (int i = 0; i < MOCK_CARDS; i++)
        mock.cards[i] = (mock_card){"mock", 90, 1, 1980, 2, .shared_kib = SHARED_BYTES >> 10};
}

/* A handle is the address of its card. */
static mock_card *current_card(void)
{
    if (mock.current == MOCK_NO_DEVICE) abort();
    return &mock.cards[mock.current];
}

/* A real GPU may read pinned memory at any time before the next wait. So the mock remembers the last copy
 * from it, and aborts if that memory has changed by then. */
typedef struct {
    const void *to, *from;
    size_t bytes;
} upload;

static upload last_upload;

static void need_current(const void *handle)
{
    if (handle != current_card()) abort();
    if (last_upload.bytes && memcmp(last_upload.to, last_upload.from, last_upload.bytes) != 0) abort();
    last_upload.bytes = 0;
}

static cudaError_t give(cudaError_t error)
{
    if (error) mock.unread = error;
    return error;
}

static cudaError_t maybe(void)
{
    return give(mock.fails && mock.fails() ? mock.failure : cudaSuccess);
}

static cudaError_t make(void *handle)
{
    if (maybe()) return mock.failure;
    *(void **)handle = current_card();
    mock.handles++;
    return cudaSuccess;
}

static cudaError_t destroy(const void *handle)
{
    if (!handle) return give(cudaErrorInvalidResourceHandle);
    mock.handles--;
    return cudaSuccess;
}

/* ---- The device ---- */

// clang-format off
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { return make(stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return give(cudaErrorNotReady); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) { return maybe(); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return need_current(stream), destroy(stream); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return make(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return need_current(event), maybe(); }
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) { return *ms = 0, maybe(); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr name, void *to) { return maybe(); }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return destroy(pool); }
cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute name, int to) { return maybe(); }
cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return destroy(library); }
const char *cudaGetErrorString(cudaError_t error) { return "a mock failure"; }
// clang-format on

/* Clean-up sets the device too, and cannot report a failure, so this takes effect even if it fails. */
cudaError_t cudaSetDevice(int device)
{
    mock.started |= 1U << (mock.current = device);
    return maybe();
}

static int get_context(mock_card **context)
{
    *context = mock.current == MOCK_NO_DEVICE ? NULL : current_card();
    return 0;
}

static int set_context(const mock_card *context)
{
    mock.current = context ? (int)(context - mock.cards) : MOCK_NO_DEVICE;
    return 0;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *found)
{
    *function = !strcmp(name, "cuCtxGetCurrent") ? (void *)get_context : (void *)set_context;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    need_current(stream);
    mock.busy &= ~(1U << mock.current);
    return maybe();
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = mock.unread;
    mock.unread = cudaSuccess;
    return error;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = mock.driver;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (mock.start) return give(mock.start);
    *count = mock.count;
    return maybe();
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    const mock_card *card = &mock.cards[device];
    *properties = (struct cudaDeviceProp){.major = card->architecture / 10,
                                          .minor = card->architecture % 10,
                                          .multiProcessorCount = card->processors,
                                          .sharedMemPerBlockOptin = (size_t)card->shared_kib << 10,
                                          .memoryPoolsSupported = !card->no_pools,
                                          .totalGlobalMem = 1 << 30};
    snprintf(properties->name, sizeof properties->name, "%s", card->name);
    return maybe();
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr name, int device)
{
    const mock_card *card = &mock.cards[device];
    if (name == cudaDevAttrClockRate)
        *value = 1000 * card->megahertz;
    else if (name == cudaDevAttrSingleToDoublePrecisionPerfRatio)
        *value = card->f64_ratio;
    else if (name == cudaDevAttrKernelExecTimeout)
        *value = card->watchdog;
    else
        abort();
    return maybe();
}

/* ---- Memory ---- */

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    *available = *total = mock.memory;
    return maybe();
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr name, void *value)
{
    *(uint64_t *)value = 0;
    return maybe();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *props)
{
    return current_card()->no_pools ? give(cudaErrorNotSupported) : make(pool);
}

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    if (maybe()) return mock.failure;
    header *block = bytes > mock.memory ? NULL : malloc(HEADER + bytes);
    if (!block) return give(cudaErrorMemoryAllocation);
    *block = (header){bytes, current_card()};
    mock.memory -= bytes;
    mock.handles++;
    *memory = memset((char *)block + HEADER, 0x55, mock.idle ? 0 : bytes);
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
    header *block = (header *)((char *)memory - HEADER);
    need_current(block->card);
    mock.memory += block->bytes;
    free(block);
    return destroy(&mock);
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream)
{
    need_current(pool);
    return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream)
{
    return current_card()->no_pools ? give(cudaErrorNotSupported) : cudaFree(memory);
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    if (maybe()) return mock.failure;
    if (!(*memory = malloc(bytes))) abort();
    mock.most_pinned = GK_MAX(mock.most_pinned, bytes);
    current_card()->pinned = memset(*memory, 0x55, bytes);
    mock.handles++;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *memory)
{
    need_current(current_card());
    current_card()->pinned = NULL;
    free(memory);
    return destroy(&mock);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *memory)
{
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeDevice};
    return maybe();
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t rows, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    need_current(stream);
    if (maybe()) return mock.failure;
    for (size_t row = 0; width && row < rows; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    if (cudaMemcpy2DAsync(to, 0, from, 0, bytes, 1, kind, stream)) return mock.failure;
    if (from == current_card()->pinned) last_upload = (upload){to, from, bytes};
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream)
{
    need_current(stream);
    if (maybe()) return mock.failure;
    memset(to, byte, bytes);
    return cudaSuccess;
}

/* ---- Kernels ---- */

static const char interpreter, window_pass, gather, filter_top;

// clang-format off
const void *gk_interpreter_kernel(gk_interpreter kind, bool is_f32) { return &interpreter; }
const void *gk_window_pass_kernel(void) { return &window_pass; }
const void *gk_histogram_kernel(void) { return &gather; }
const void *gk_top_filter_kernel(void) { return &filter_top; }
// clang-format on

/* Each source is built once in a process. */
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *source, enum cudaJitOption *options,
                                void **values, unsigned count, enum cudaLibraryOption *more,
                                void **more_values, unsigned more_count)
{
    static struct {
        char *source;
        host_kernel *kernel;
    } built[MOST_KERNELS];
    if (make(library)) return mock.failure;
    size_t i = 0;
    while (i < MOST_KERNELS && built[i].source && strcmp(built[i].source, source) != 0) i++;
    if (i == MOST_KERNELS) abort();
    if (!built[i].source) {
        built[i].source = strdup(source);
        built[i].kernel = host_build(source);
    }
    *library = (cudaLibrary_t)built[i].kernel;
    return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    *kernel = (cudaKernel_t)library;
    return library ? maybe() : give(cudaErrorInvalidKernelImage);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel)
{
    *attributes = (struct cudaFuncAttributes){.numRegs = 32};
    return maybe();
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads,
                                                          size_t shared)
{
    *blocks = 2;
    return maybe();
}

static void run_thread(const void *kernel, void **arguments, uint32_t block, uint32_t thread,
                       uint32_t threads)
{
    static _Alignas(HEADER) char shared[SHARED_BYTES];
    const gk_launch_args *args = arguments[0];
    uint32_t index = block * threads + thread;
    if (kernel == &interpreter) {
        host_interpret(args, arguments[1], block, thread, shared);
    } else if (kernel == &window_pass) {
        const gk_window_pass *window = arguments[1];
        if (index < args->items)
            gk_window_pass_item(args, window, index % window->lanes, 1, index / window->lanes);
    } else if (kernel == &gather) { /* its threads wait for one another, so here the first does it all */
        if (!thread) gk_histogram_item(args, arguments[1], block, 0, 1, (gk_bin_tile *)shared);
    } else if (kernel == &filter_top) {
        const gk_top_filter *filter = arguments[1];
        uint32_t lane = filter->first + index, *count = *(uint32_t **)arguments[3];
        if (index < filter->count && gk_top_filter_passes(args, filter, lane))
            gk_top_filter_record(args, filter, lane, *(double **)arguments[2], (*count)++);
    } else {
        ((host_kernel *)kernel)(*args, block, thread, threads);
    }
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments, size_t shared,
                             cudaStream_t stream)
{
    const gk_launch_args *args = arguments[0];
    need_current(stream);
    if (!blocks.x || !threads.x || shared > (size_t)current_card()->shared_kib << 10)
        return give(cudaErrorInvalidConfiguration);
    if (maybe()) return mock.failure;
    mock.launches++;
    if (kernel != &interpreter) mock.threads_on[mock.current] += (long)blocks.x * threads.x;
    mock.busy |= 1U << mock.current;
    mock.most_busy = GK_MAX(mock.most_busy, __builtin_popcount(mock.busy));
    if (kernel != &window_pass) mock.most_bars = GK_MAX(mock.most_bars, args->end - args->begin);
    for (uint32_t block = 0; !mock.idle && block < blocks.x; block++)
        for (uint32_t thread = 0; thread < threads.x; thread++)
            run_thread(kernel, arguments, block, thread, threads.x);
    return cudaSuccess;
}

/* ---- NVRTC ---- */

static const char complaint[] = "the mock's log";

static nvrtcResult maybe_nvrtc(void)
{
    return mock.fails && mock.fails() ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = mock.nvrtc / 1000; /* the tests have a cache of their own, so no real cubin is ever found */
    *minor = mock.nvrtc % 1000 / 10;
    return maybe_nvrtc();
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int count,
                               const char *const *headers, const char *const *names)
{
    if (maybe_nvrtc()) return NVRTC_ERROR_OUT_OF_MEMORY;
    *program = (nvrtcProgram)source;
    mock.handles++;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options)
{
    mock.compiles++;
    snprintf(mock.target, sizeof mock.target, "%s", options[0]);
    for (int i = 0; i < count; i++)
        if ((mock.nvrtc < 12090 && !strcmp(options[i], "--no-cache")) ||
            (mock.nvrtc < 12040 && !strcmp(options[i], "-minimal")))
            return NVRTC_ERROR_INVALID_OPTION;
    return mock.broken_nvrtc ? NVRTC_ERROR_BUILTIN_OPERATION_FAILURE : maybe_nvrtc();
}

static const int targets[] = {75, 80, 86, 89, 90, 120};

// clang-format off
nvrtcResult nvrtcGetNumSupportedArchs(int *count) { return *count = GK_COUNT(targets), maybe_nvrtc(); }
nvrtcResult nvrtcGetSupportedArchs(int *list) { return memcpy(list, targets, sizeof targets), maybe_nvrtc(); }
const char *nvrtcGetErrorString(nvrtcResult result) { return "a mock failure"; }
nvrtcResult nvrtcSetFlowCallback(nvrtcProgram p, int (*fn)(void *, void *), void *user) { return maybe_nvrtc(); }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram p, size_t *size) { return *size = sizeof complaint, 0; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram p, char *to) { return memcpy(to, complaint, sizeof complaint), 0; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram p, size_t *size) { return *size = strlen((char *)p) + 1, maybe_nvrtc(); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char *to) { return memcpy(to, p, strlen((char *)p) + 1), maybe_nvrtc(); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram p, size_t *size) { return nvrtcGetCUBINSize(p, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram p, char *to) { return nvrtcGetCUBIN(p, to); }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram *p) { return destroy(*p), NVRTC_SUCCESS; }
// clang-format on

void *__real_dlopen(const char *name, int flags), *__real_dlsym(void *library, const char *name);

void *__wrap_dlsym(void *library, const char *name)
{
    return mock.nvrtc < 12080 && !strcmp(name, "nvrtcSetFlowCallback") ? NULL : __real_dlsym(library, name);
}

/* The program itself stands for the library, and exports the functions above. */
void *__wrap_dlopen(const char *name, int flags)
{
    if (!strstr(name, "libnvrtc")) return __real_dlopen(name, flags);
    return mock.no_nvrtc ? NULL : __real_dlopen(NULL, flags);
}
// NOLINTEND(misc-unused-parameters,bugprone-reserved-identifier)
