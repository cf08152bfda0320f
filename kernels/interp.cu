/* The kernels that are built ahead of time. The runtime, which is C, launches them by address. */
#include "gather.h"
#include "kernels.h"
#include "solo.cuh"

namespace
{

template <gk_interpreter KIND, class T>
__global__ void __maxnreg__(KIND == GK_TEAM_LARGE ? 128
                            : KIND < GK_SOLO      ? 96
                                                  : 64)
    interpreter(const __grid_constant__ gk_frame frame, const __grid_constant__ gk_interp_launch code)
{
    extern __shared__ __align__(GK_VECTOR) char shared[];
    gk::interpret<KIND, T>(&frame, code, blockIdx.x, threadIdx.x, shared);
}

__global__ void sweep(const __grid_constant__ gk_frame frame, const __grid_constant__ gk_sweep window)
{
    uint32_t unit = blockIdx.x * blockDim.x + threadIdx.x;
    if (unit < frame.units) gk_sweep_unit(&frame, &window, unit % window.lanes, unit / window.lanes);
}

__global__ void __launch_bounds__(GK_GATHER_BLOCK)
    gather(const __grid_constant__ gk_frame frame, const __grid_constant__ gk_gathering runs)
{
    extern __shared__ __align__(GK_VECTOR) char shared[];
    gk_gather_unit(&frame, &runs, blockIdx.x, threadIdx.x, GK_GATHER_BLOCK, (gk_bin_tile *)shared);
}

__global__ void sift(const __grid_constant__ gk_frame frame, const __grid_constant__ gk_sieve sieve,
                     double *records, uint32_t *count)
{
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x, lane = sieve.first + index;
    if (index < sieve.count && gk_sieve_passes(&frame, &sieve, lane))
        gk_sieve_record(&frame, &sieve, lane, records, atomicAdd(count, 1));
}

} // namespace

const void *gk_interpreter_kernel(gk_interpreter kind, bool narrow)
{
#define X(KIND, T)                                                                                           \
    if (kind == KIND && narrow == (sizeof(T) == sizeof(float))) return (const void *)interpreter<KIND, T>;
    GK_INTERPRETERS(X)
#undef X
    return nullptr;
}

const void *gk_sweep_kernel(void)
{
    return (const void *)sweep;
}

const void *gk_gather_kernel(void)
{
    return (const void *)gather;
}

const void *gk_sift_kernel(void)
{
    return (const void *)sift;
}
