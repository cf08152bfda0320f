/* The GPU modes as the rest of the runtime sees them, with no CUDA types. */
#ifndef GK_GPU_H
#define GK_GPU_H

#include "engine.h"

typedef struct gk_gpu gk_gpu;

/* Makes `engine`, whose mode is set, that of a GPU, starting CUDA if the context has not. Fails with
 * GK_FAULT_MACHINE, and the reason, where the mode cannot run. */
void gk_open_gpu(gk_engine *engine, int device);

/* If the tile at hand has made just one launch, keeps that and its memory in place of the last kept, and
 * gives its number. Else gives 0. */
uint64_t gk_gpu_keep_launch(gk_engine *engine);

/* If the engine's context still has that launch, gives the engine its calls, and nothing more. */
bool gk_gpu_has_launch(gk_engine *engine, uint64_t number);

/* Makes it, and waits. */
void gk_gpu_launch_again(gk_engine *engine);

/* Frees the GPU's copies of a table's columns, or of all if `table` is 0. In both, `gpu` may be NULL. */
void gk_gpu_forget(gk_gpu *gpu, uint64_t table);
void gk_gpu_close(gk_gpu *gpu);

#endif
