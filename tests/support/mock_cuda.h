/* A stand-in for the CUDA runtime, NVRTC and the kernels of interp.cu, linked in their place. Its GPU is the
 * host: memory is the C library's, and kernels run as in host_engines.h, so answers can be checked. */
#ifndef GK_MOCK_CUDA_H
#define GK_MOCK_CUDA_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

enum { MOCK_CARDS = 4, MOCK_NO_DEVICE = -1 };

typedef struct {
    const char *name;
    int architecture, processors, megahertz, f64_ratio, shared_kib;
    bool watchdog, no_pools;
    const void *pinned; /* its one block of pinned memory */
} mock_card;

typedef struct {
    cudaError_t start; /* what counting the devices gives */
    int driver;        /* its CUDA version, or 0 for none */
    int count;
    mock_card cards[MOCK_CARDS];
    int current; /* the thread's device; using the stream or memory of another aborts the test */
    bool no_nvrtc, broken_nvrtc;
    int nvrtc;            /* its version, as in CUDART_VERSION */
    bool idle;            /* launches are counted but do not run, so a job can be of any size */
    size_t memory;        /* bytes free */
    bool (*fails)(void);  /* is asked by each call that can fail */
    cudaError_t failure;  /* what that call then gives */
    _Atomic long handles; /* allocations, streams, events, pools, libraries and programs that are alive */
    size_t most_pinned;   /* bytes, in one block */
    long launches;
    long threads_on[MOCK_CARDS]; /* in launches of any kernel but the interpreter */
    int most_bars;               /* of any launch */
    unsigned started;            /* a bit for each card that has been made current */
    unsigned busy;               /* a bit for each card with a launch that nobody has waited for */
    int most_busy;               /* cards at one time */
    long compiles;               /* by NVRTC */
    char target[32];             /* the last compile's first option */
    cudaError_t unread;          /* what cudaGetLastError would give */
} mock_gpu;

extern mock_gpu mock;

/* A machine on which everything works. */
void mock_reset(void);

#endif
