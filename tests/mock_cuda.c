/* Needs the linker to wrap dlopen, by which the runtime finds NVRTC. A "cubin" is its source. */
#include "mock_cuda.h"

#include "gather.h"
#include "host_engines.h"
#include "kernels.h"
#include "step.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(misc-unused-parameters,bugprone-reserved-identifier): the names and arguments are given
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { SHARED_BYTES = 200 << 10, HEADER = 256 /* before an allocation: its size */, MOST_KERNELS = 64 };

mock_gpu mock;

void mock_reset(void)
{
    mock = (mock_gpu){.driver = CUDART_VERSION, .memory = 1 << 30};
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
    *(void **)handle = &mock;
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
cudaError_t cudaSetDevice(int device) { return maybe(); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { return make(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return maybe(); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return give(cudaErrorNotReady); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) { return maybe(); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return make(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return maybe(); }
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) { return *ms = 0, maybe(); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *props) { return make(pool); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr name, void *to) { return maybe(); }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return destroy(pool); }
cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute name, int to) { return maybe(); }
cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return destroy(library); }
const char *cudaGetErrorString(cudaError_t error) { return "a mock failure"; }
// clang-format on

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
    *count = 1;
    return maybe();
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    *properties = (struct cudaDeviceProp){.name = "mock",
                                          .major = 9,
                                          .multiProcessorCount = 1,
                                          .sharedMemPerBlockOptin = SHARED_BYTES,
                                          .totalGlobalMem = 1 << 30};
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

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream)
{
    if (maybe()) return mock.failure;
    size_t *block = bytes > mock.memory ? NULL : malloc(HEADER + bytes);
    if (!block) return give(cudaErrorMemoryAllocation);
    mock.memory -= *block = bytes;
    mock.handles++;
    *memory = memset((char *)block + HEADER, 0x55, bytes);
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream)
{
    size_t *block = (size_t *)((char *)memory - HEADER);
    mock.memory += *block;
    free(block);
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
    if (maybe()) return mock.failure;
    for (size_t row = 0; width && row < rows; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return cudaMemcpy2DAsync(to, 0, from, 0, bytes, 1, kind, stream);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream)
{
    if (maybe()) return mock.failure;
    memset(to, byte, bytes);
    return cudaSuccess;
}

/* ---- Kernels ---- */

static const char interpreter, sweep, gather, sift;

// clang-format off
const void *gk_interpreter_kernel(gk_interpreter kind, bool narrow) { return &interpreter; }
const void *gk_sweep_kernel(void) { return &sweep; }
const void *gk_gather_kernel(void) { return &gather; }
const void *gk_sift_kernel(void) { return &sift; }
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
    const gk_frame *frame = arguments[0];
    uint32_t index = block * threads + thread;
    if (kernel == &interpreter) {
        host_interpret(frame, arguments[1], block, thread, shared);
    } else if (kernel == &sweep) {
        const gk_sweep *window = arguments[1];
        if (index < frame->units) gk_sweep_unit(frame, window, index % window->lanes, index / window->lanes);
    } else if (kernel == &gather) { /* its threads wait for one another, so here the first does it all */
        if (!thread) gk_gather_unit(frame, arguments[1], block, 0, 1, (gk_bin_tile *)shared);
    } else if (kernel == &sift) {
        const gk_sieve *sieve = arguments[1];
        uint32_t lane = sieve->first + index, *count = *(uint32_t **)arguments[3];
        if (index < sieve->count && gk_sieve_passes(frame, sieve, lane))
            gk_sieve_record(frame, sieve, lane, *(double **)arguments[2], (*count)++);
    } else {
        ((host_kernel *)kernel)(*frame, block, thread, threads);
    }
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments, size_t shared,
                             cudaStream_t stream)
{
    if (!blocks.x || !threads.x || shared > SHARED_BYTES) return give(cudaErrorInvalidConfiguration);
    if (maybe()) return mock.failure;
    mock.launches++;
    for (uint32_t block = 0; block < blocks.x; block++)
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
    *major = *minor = 0; /* so that no key is that of a real cubin */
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
    return mock.broken_nvrtc ? NVRTC_ERROR_BUILTIN_OPERATION_FAILURE : maybe_nvrtc();
}

// clang-format off
nvrtcResult nvrtcGetNumSupportedArchs(int *count) { return *count = 1, maybe_nvrtc(); }
nvrtcResult nvrtcGetSupportedArchs(int *list) { return *list = 90, maybe_nvrtc(); }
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

void *__real_dlopen(const char *name, int flags);

/* The program itself stands for the library, and exports the functions above. */
void *__wrap_dlopen(const char *name, int flags)
{
    if (!strstr(name, "libnvrtc")) return __real_dlopen(name, flags);
    return mock.no_nvrtc ? NULL : __real_dlopen(NULL, flags);
}
// NOLINTEND(misc-unused-parameters,bugprone-reserved-identifier)
