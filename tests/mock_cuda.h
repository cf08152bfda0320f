/* A stand-in for the CUDA runtime, NVRTC and the kernels of interp.cu, linked in their place. Its GPU is the
 * host: memory is the C library's, and kernels run as in host_engines.h, so answers can be checked. */
#ifndef GK_MOCK_CUDA_H
#define GK_MOCK_CUDA_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

typedef struct {
    cudaError_t start; /* what counting the devices gives */
    int driver;        /* its CUDA version, or 0 for none */
    bool no_nvrtc, broken_nvrtc;
    size_t memory;        /* bytes free */
    bool (*fails)(void);  /* is asked by each call that can fail */
    cudaError_t failure;  /* what that call then gives */
    _Atomic long handles; /* allocations, streams, events, pools, libraries and programs that are alive */
    long launches;
    long compiles;      /* by NVRTC */
    cudaError_t unread; /* what cudaGetLastError would give */
} mock_gpu;

extern mock_gpu mock;

/* A machine on which everything works. */
void mock_reset(void);

#endif
