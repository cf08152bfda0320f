/* NVRTC, opened when it is first needed, so that gk starts on a machine without it. It needs no GPU. */
#ifndef GK_NVRTC_LOADER_H
#define GK_NVRTC_LOADER_H

#include "runtime/base/cache.h"

typedef struct gk_nvrtc gk_nvrtc;

/* The caller frees the result. The library stays loaded: it cannot be unloaded safely. */
gk_nvrtc *gk_open_nvrtc(gk_task *task);

typedef struct {
    int major, minor;
    const char *path; /* lasts as long as the process */
} gk_nvrtc_origin;

gk_nvrtc_origin gk_origin_of_nvrtc(const gk_nvrtc *nvrtc);

/* Covers everything that decides the result of gk_nvrtc_compile. `architecture` is 90 for sm_90. */
gk_cache_key gk_nvrtc_key(const gk_nvrtc *nvrtc, int architecture, const char *source);

/* Is asked now and then during a compile whether to give it up. */
typedef int gk_stop_fn(void *user, void *unused);

/* Gives a cubin in `keep`, or PTX for a GPU newer than NVRTC. May run on several threads at once. */
void *gk_nvrtc_compile(gk_task *task, gk_arena *keep, const gk_nvrtc *nvrtc, int architecture,
                       const char *source, gk_stop_fn *stop, void *user, size_t *size);

#endif
