/* The GPU as the rest of the runtime sees it, with no CUDA types. */
#ifndef GK_GPU_H
#define GK_GPU_H

typedef struct gk_gpu gk_gpu;

/* NULL is allowed. */
void gk_gpu_close(gk_gpu *gpu);

#endif
