/* The addresses of interp.cu's kernels, for cudaLaunchKernel. */
#ifndef GK_KERNELS_H
#define GK_KERNELS_H

#include "interp.h"

#ifdef __cplusplus
extern "C" {
#endif

const void *gk_interpreter_kernel(gk_interpreter kind, bool narrow); /* (gk_frame, gk_interp_launch) */
const void *gk_sweep_kernel(void);                                   /* (gk_frame, gk_sweep) */
const void *gk_gather_kernel(void);                                  /* (gk_frame, gk_gathering) */
const void *gk_sift_kernel(void); /* (gk_frame, gk_sieve, double *records, uint32_t *count) */

#ifdef __cplusplus
}
#endif
#endif
