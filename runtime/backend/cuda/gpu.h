/* Shared by the files that call CUDA. */
#pragma once

#include "runtime/backend/cuda/interp.h"
#include "runtime/base/cache.h"

#include <cuda_runtime_api.h>
#include <sys/types.h>

enum { GK_SIDE_STREAMS = 8, GK_RESIDENT_COLUMNS = 4096, GK_LOADED_CUBINS = 4096 };

/* A column of a table, whose copy stays on the GPU between runs. */
typedef struct {
    uint64_t table;
    uint32_t column;
    void *values;
    size_t bytes;
} gk_resident;

typedef struct {
    gk_cache_key key;
    cudaLibrary_t library;
    cudaKernel_t kernel;
} gk_loaded_cubin;

/* What a context keeps of one GPU between runs. */
typedef struct gk_gpu {
    gk_device base;
    pid_t process;
    int device, architecture;
    size_t repeat; /* how often --device had named it before; each time has streams and memory of its own */
    char name[256];
    gk_card card;
    size_t memory;
    cudaStream_t stream,
        side[GK_SIDE_STREAMS + 1]; /* these overlap launches, and the last overlaps a download */
    cudaStream_t copies;           /* `stream`, or that last one during such a download */
    cudaEvent_t event, clock[2];
    cudaMemPool_t pool; /* NULL on a GPU that has none, as some virtual ones */
    void *pinned;       /* host memory, from which large uploads are copied */
    size_t pinned_bytes;
    gk_resident residents[GK_RESIDENT_COLUMNS];
    gk_loaded_cubin cubins[GK_LOADED_CUBINS];
    size_t resident_count, cubin_count;
    uint64_t evictions; /* how often some of those two were dropped, which an open tile may have been using */
    struct gk_nvrtc *nvrtc;
    bool cache_warned;
} gk_gpu;

/* What the kernels were compiled for, as cmake/architectures.cmake chose. The list ends with 0. */
extern const int gk_ptx_architecture, gk_cubin_architectures[];

/* Fails the task, saying what to do, unless `error` is cudaSuccess. */
void gk_cuda(gk_task *task, cudaError_t error, const char *call);
#define GK_CUDA(task, call) gk_cuda(task, call, #call)

/* Has CUDA load a kernel now, and not in its first launch. If it is the main one, this reports its
 * resources. */
void gk_report_kernel(gk_engine *engine, const void *kernel, size_t shared, bool main);

/* ---- devices.c ---- */

/* As gk_find_card, and also gives the rest of what the card reports. */
gk_card gk_read_card(gk_task *task, int device, struct cudaDeviceProp *properties);

/* Makes a GPU the thread's current device. The caller gets its own back when its call of the library ends. */
void gk_use_device(gk_task *task, int device);

/* The same for clean-up, which may come outside any task. Pass what the first gives to the second. */
void *gk_borrow_device(const gk_gpu *gpu);
void gk_return_device(void *callers);

/* ---- launch.c ---- */

cudaStream_t gk_side_stream(gk_engine *engine, size_t index);

/* The first makes some side streams wait for the main one, and the second makes the main one wait for
 * them. */
void gk_fork_streams(gk_engine *engine, size_t sides);
void gk_join_streams(gk_engine *engine, size_t sides);

/* The first argument of every kernel is a gk_launch_args. */
void gk_launch(gk_engine *engine, const void *kernel, uint32_t blocks, uint32_t threads, void **arguments,
               size_t shared, cudaStream_t stream);

/* Launches a block for each work item on the main stream, or does so in time slices where that pays. */
void gk_launch_time_sliced(gk_engine *engine, const gk_work *work, const void *kernel, uint32_t threads,
                           void **arguments, size_t shared);

/* ---- jit.c ---- */

void gk_prepare_jit(gk_engine *engine, gk_work *const *works, size_t count);
void gk_launch_jit(gk_engine *engine, const gk_work *work, gk_launch_args args);
