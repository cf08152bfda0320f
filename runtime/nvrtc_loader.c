/* Finds NVRTC on the loader's path, or else where the toolkit was when gk was built. */
#include "nvrtc_loader.h"

#include "gk.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X)                                                                                         \
    X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) X(nvrtcGetErrorString)            \
    X(nvrtcCreateProgram) X(nvrtcSetFlowCallback) X(nvrtcCompileProgram) X(nvrtcDestroyProgram)              \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)                                                          \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

enum { MOST_ARCHITECTURES = 256 };

struct gk_nvrtc {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
#undef X
    int version[2], count, architectures[MOST_ARCHITECTURES];
};

/* NVRTC's own cache would open the driver, and by default it raises the whole process's stack limit. */
static const char *const options[] = {"--fmad=false", "-minimal", "-w",
#if CUDART_VERSION >= 12090
                                      "--no-cache",
#endif
                                      "--modify-stack-limit=false"};

gk_nvrtc *gk_open_nvrtc(gk_task *task)
{
    const int major = CUDART_VERSION / 1000, minor = CUDART_VERSION % 1000 / 10;
    const char *name = gk_format(task, "libnvrtc.so.%d", major);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) { /* away from the path, it finds its built-ins only if they are loaded already */
        dlopen(gk_format(task, "%s/libnvrtc-builtins.so.%d.%d", GK_CUDA_LIBRARIES, major, minor),
               RTLD_NOW | RTLD_LOCAL);
        library = dlopen(gk_format(task, "%s/%s", GK_CUDA_LIBRARIES, name), RTLD_NOW | RTLD_LOCAL);
    }
    gk_nvrtc found = {0};
    bool whole = library != NULL;
#define X(name) whole = whole && (*(void **)&found.name = dlsym(library, #name));
    FUNCTIONS(X)
#undef X
    whole = whole && !found.nvrtcVersion(&found.version[0], &found.version[1]) &&
            !found.nvrtcGetNumSupportedArchs(&found.count) && found.count > 0 &&
            found.count <= MOST_ARCHITECTURES && !found.nvrtcGetSupportedArchs(found.architectures);
    if (!whole)
        gk_fail(task, GK_FAULT_MACHINE,
                "the jit mode needs %s, from the CUDA toolkit; put its folder on LD_LIBRARY_PATH, or use "
                "--mode interp",
                name);
    gk_nvrtc *nvrtc = malloc(sizeof *nvrtc);
    if (!nvrtc) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    return memcpy(nvrtc, &found, sizeof found);
}

gk_cache_key gk_nvrtc_key(const gk_nvrtc *nvrtc, int architecture, const char *source)
{
    const int numbers[] = {architecture, nvrtc->version[0], nvrtc->version[1], CUDART_VERSION};
    gk_cache_key key =
        gk_cache_mix(gk_cache_mix((gk_cache_key){0}, numbers, sizeof numbers), GK_VERSION, sizeof GK_VERSION);
    for (size_t i = 0; i < GK_COUNT(options); i++) key = gk_cache_mix(key, options[i], strlen(options[i]));
    return gk_cache_mix(key, source, strlen(source));
}

typedef struct {
    const gk_nvrtc *nvrtc;
    gk_arena *keep;
    nvrtcProgram program;
    int architecture;
    void *image;
    size_t size;
} compiling;

static void check(gk_task *task, const compiling *c, nvrtcResult result)
{
    size_t size = 0;
    if (result == NVRTC_SUCCESS) return;
    if (result == NVRTC_ERROR_CANCELLED) gk_fail(task, GK_FAULT_CANCEL, "cancelled");
    if (c->program) c->nvrtc->nvrtcGetProgramLogSize(c->program, &size);
    char *log = GK_NEW(task, char, size + 1);
    if (size) c->nvrtc->nvrtcGetProgramLog(c->program, log);
    gk_fail(task, GK_FAULT_MACHINE, "NVRTC failed (%s); --mode interp does without it\n%s",
            c->nvrtc->nvrtcGetErrorString(result), log);
}

static void compile(gk_task *task, void *arg)
{
    compiling *c = arg;
    const gk_nvrtc *nvrtc = c->nvrtc;
    int nearest = nvrtc->architectures[0];
    for (int i = 0; i < nvrtc->count; i++)
        if (nvrtc->architectures[i] <= c->architecture) nearest = nvrtc->architectures[i];
    bool native = nearest == c->architecture;
    const char *all[GK_COUNT(options) + 1] = {
        gk_format(task, "-arch=%s_%d", native ? "sm" : "compute", nearest)};
    memcpy(all + 1, options, sizeof options);
    check(task, c, nvrtc->nvrtcCompileProgram(c->program, GK_COUNT(all), all));
    check(task, c, (native ? nvrtc->nvrtcGetCUBINSize : nvrtc->nvrtcGetPTXSize)(c->program, &c->size));
    c->image = gk_alloc_in(task, c->keep, c->size, 1);
    check(task, c, (native ? nvrtc->nvrtcGetCUBIN : nvrtc->nvrtcGetPTX)(c->program, c->image));
}

void *gk_nvrtc_compile(gk_task *task, gk_arena *keep, const gk_nvrtc *nvrtc, int architecture,
                       const char *source, gk_stop_fn *stop, void *user, size_t *size)
{
    compiling c = {.nvrtc = nvrtc, .keep = keep, .architecture = architecture};
    check(task, &c, nvrtc->nvrtcCreateProgram(&c.program, source, "gk.cu", 0, NULL, NULL));
    if (stop) nvrtc->nvrtcSetFlowCallback(c.program, stop, user);
    gk_fault fault = gk_try(task, compile, &c);
    nvrtc->nvrtcDestroyProgram(&c.program);
    if (fault) gk_fail(task, fault, "%s", task->message);
    *size = c.size;
    return c.image;
}
