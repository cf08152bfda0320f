/* Shared by the files that call CUDA. */
#ifndef GK_GPU_STATE_H
#define GK_GPU_STATE_H

#include "cache.h"
#include "gpu.h"
#include "gpu_interp.h"

#include <cuda_runtime_api.h>
#include <sys/types.h>

enum { GK_SIDE_STREAMS = 8, GK_RESIDENT_COLUMNS = 4096, GK_LOADED_MODULES = 4096, GK_KEPT_ALLOCATIONS = 16 };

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
} gk_module;

typedef struct gk_allocation {
    void *memory;
    struct gk_allocation *next;
} gk_allocation;

typedef struct {
    const void *kernel;
    uint32_t blocks, threads;
    size_t shared;
    gk_frame frame;
    gk_interp_launch code; /* of an interpreter */
} gk_launched;

/* A launch that can be made again, and the memory that it reads. */
typedef struct {
    uint64_t number; /* 0 for none */
    gk_launched launch;
    void *memory[GK_KEPT_ALLOCATIONS];
    size_t count;
} gk_kept_launch;

/* What the tile at hand has of the GPU's memory. The list is in its task's arena. */
typedef struct {
    gk_allocation *allocations;
    double *records; /* of the sieve, followed by their count */
    size_t record_bytes, launches;
    gk_launched last;
} gk_tile_memory;

/* What a context keeps between runs. */
struct gk_gpu {
    pid_t process;
    int device, architecture;
    char name[256];
    gk_card card;
    size_t memory;
    cudaStream_t stream, side[GK_SIDE_STREAMS + 1]; /* these overlap launches, and the last a download */
    cudaStream_t copies;                            /* `stream`, or a side one while its launches run */
    cudaEvent_t event, clock[2];
    cudaMemPool_t pool;
    gk_tile_memory tile;
    gk_kept_launch kept;
    gk_resident residents[GK_RESIDENT_COLUMNS];
    gk_module modules[GK_LOADED_MODULES];
    size_t resident_count, module_count;
    struct gk_nvrtc *nvrtc;
    bool cache_warned;
};

/* Fails the task, saying what to do, unless `error` is cudaSuccess. */
void gk_cuda(gk_task *task, cudaError_t error, const char *call);
#define GK_CUDA(task, call) gk_cuda(task, call, #call)

/* Has CUDA load a kernel now rather than in its first launch, and reports its resources if it is the main
 * one. */
void gk_report_kernel(gk_engine *engine, const void *kernel, size_t shared, bool main);

extern const gk_engine_calls gk_gpu_calls;

/* ---- gpu_launch.c ---- */

cudaStream_t gk_side_stream(gk_engine *engine, size_t index);

/* The first side streams go on from the main one, and then the main one from them. */
void gk_fork_streams(gk_engine *engine, size_t sides);
void gk_join_streams(gk_engine *engine, size_t sides);

/* The first argument of every kernel is a frame. */
void gk_launch(gk_engine *engine, const void *kernel, uint32_t blocks, uint32_t threads, void **arguments,
               size_t shared, cudaStream_t stream);

/* A block for each unit, on the main stream; or in turns, where the routines carry state and that pays. */
void gk_launch_in_turns(gk_engine *engine, const gk_work *work, const void *kernel, uint32_t threads,
                        void **arguments, size_t shared);

/* ---- gpu_repeat.c ---- */

void gk_gpu_drop_launch(gk_gpu *gpu);

/* ---- gpu_jit.c ---- */

void gk_prepare_jit(gk_engine *engine, gk_work *const *works, size_t count);
void gk_launch_jit(gk_engine *engine, const gk_work *work, gk_frame frame);

#endif
