/* The addresses of interp.cu's kernels, for cudaLaunchKernel. The comments give each kernel's parameters. */
#pragma once

#include "kernels/interp/interp.h"

#ifdef __cplusplus
extern "C" {
#endif

const void *gk_interpreter_kernel(gk_interpreter kind, bool is_f32); /* (gk_launch_args, gk_interp_launch) */
const void *gk_window_pass_kernel(void);                             /* (gk_launch_args, gk_window_pass) */
const void *gk_histogram_kernel(void);                               /* (gk_launch_args, gk_histogram) */
const void *gk_top_filter_kernel(void); /* (gk_launch_args, gk_top_filter, double *, uint32_t *) */

#ifdef __cplusplus
}
#endif
