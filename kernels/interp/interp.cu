/* The kernels that are built ahead of time. The runtime, which is C, launches them by address. */
#include "kernels/interp/kernels.h"
#include "kernels/interp/thread.cuh"
#include "kernels/ops/histogram.h"

namespace
{

template <gk_interpreter KIND, class T>
__global__ void __maxnreg__(GK_MOST_REGISTERS(KIND))
    interpreter(const __grid_constant__ gk_launch_args args, const __grid_constant__ gk_interp_launch code)
{
    extern __shared__ __align__(GK_VECTOR) char shared[];
    gk::interpret<KIND, T>(&args, code, blockIdx.x, threadIdx.x, shared);
}

__global__ void window_pass(const __grid_constant__ gk_launch_args args,
                            const __grid_constant__ gk_window_pass window)
{
    uint32_t item = blockIdx.x * blockDim.x + threadIdx.x;
    if (item < args.items) gk_window_pass_item(&args, &window, item % window.lanes, 1, item / window.lanes);
}

__global__ void __launch_bounds__(GK_HISTOGRAM_BLOCK)
    add_to_bins(const __grid_constant__ gk_launch_args args, const __grid_constant__ gk_histogram runs)
{
    extern __shared__ __align__(GK_VECTOR) char shared[];
    gk_histogram_item(&args, &runs, blockIdx.x, threadIdx.x, GK_HISTOGRAM_BLOCK, (gk_bin_tile *)shared);
}

__global__ void filter_top(const __grid_constant__ gk_launch_args args,
                           const __grid_constant__ gk_top_filter filter, double *records, uint32_t *count)
{
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x, lane = filter.first + index;
    if (index < filter.count && gk_top_filter_passes(&args, &filter, lane))
        gk_top_filter_record(&args, &filter, lane, records, atomicAdd(count, 1));
}

} // namespace

const void *gk_interpreter_kernel(gk_interpreter kind, bool is_f32)
{
#define X(KIND, T)                                                                                           \
    if (kind == KIND && is_f32 == (sizeof(T) == sizeof(float))) return (const void *)interpreter<KIND, T>;
    GK_INTERPRETERS(X)
#undef X
    return nullptr;
}

const void *gk_window_pass_kernel(void)
{
    return (const void *)window_pass;
}

const void *gk_histogram_kernel(void)
{
    return (const void *)add_to_bins;
}

const void *gk_top_filter_kernel(void)
{
    return (const void *)filter_top;
}
