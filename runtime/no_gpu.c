/* Takes the place of the GPU files in a build without the CUDA toolkit. */
#include "gpu.h"

void gk_gpu_close(gk_gpu *gpu)
{
    (void)gpu;
}
