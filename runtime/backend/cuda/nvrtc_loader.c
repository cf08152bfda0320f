/* Finds NVRTC on the loader's path, else where pip puts NVIDIA's wheel of it, and else where the toolkit was
 * when gk was built. It may be any release of gk's major version of CUDA: if the process has loaded one
 * already, as PyTorch does, that is the one that the loader gives. */
#include "runtime/backend/cuda/nvrtc_loader.h"

#include "gk.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// clang-format off
#define FUNCTIONS(X)                                                                                         \
    X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) X(nvrtcGetErrorString)            \
    X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram)                                      \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)                                                          \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

#if CUDART_VERSION >= 13000
#define WHEEL "nvidia-cuda-nvrtc"
#else
#define WHEEL "nvidia-cuda-nvrtc-cu12"
#endif

enum { MAJOR = CUDART_VERSION / 1000, MOST_ARCHITECTURES = 256 };

struct gk_nvrtc {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
    X(nvrtcSetFlowCallback) /* NULL before 12.8, whose compiles cannot be cancelled */
#undef X
    gk_nvrtc_origin origin;
    int count, architectures[MOST_ARCHITECTURES];
};

/* NVRTC's own cache would open the driver, and by default it raises the whole process's stack limit. */
static const struct {
    const char *text;
    int since; /* the first release that has it, as in CUDART_VERSION */
} options[] = {{"--fmad=false", 0},
               {"-w", 0},
               {"--modify-stack-limit=false", 0},
               {"-minimal", 12040},
               {"--no-cache", 12090}};

static const char *folder_of(gk_task *task, const char *path)
{
    const char *slash = strrchr(path, '/');
    return gk_format(task, "%.*s", slash ? (int)(slash - path) : 0, path);
}

/* Opens the first file that `pattern` matches from the folder of `file`, if that is an absolute path. */
static void *open_near(gk_task *task, const char *file, const char *pattern)
{
    if (*file != '/') return NULL;
    gk_text whole = {0};
    for (const char *c = folder_of(task, file); *c; c++)
        gk_print(task, &whole, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    glob_t found;
    if (glob(gk_print(task, &whole, "/%s", pattern), 0, NULL, &found)) return NULL;
    void *library = dlopen(found.gl_pathv[0], RTLD_NOW | RTLD_LOCAL);
    globfree(&found);
    return library;
}

/* pip puts libgk in site-packages/gk, and gkrun in the folder bin of the same prefix. */
static void *open_wheel(gk_task *task, const char *name)
{
    const char *inside = MAJOR > 12 ? gk_format(task, "nvidia/cu%d/lib/%s", MAJOR, name)
                                    : gk_format(task, "nvidia/cuda_nvrtc/lib/%s", name);
    Dl_info unused;
    struct link_map *own;
    void *library = dladdr1(options, &unused, (void **)&own, RTLD_DL_LINKMAP)
                        ? open_near(task, own->l_name, gk_format(task, "../%s", inside))
                        : NULL;
    char program[PATH_MAX] = "";
    if (library || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return library;
    return open_near(task, program, gk_format(task, "../lib*/python3*/*-packages/%s", inside));
}

gk_nvrtc *gk_open_nvrtc(gk_task *task)
{
    const char *name = gk_format(task, "libnvrtc.so.%d", MAJOR);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) library = open_wheel(task, name);
    if (!library) library = dlopen(gk_format(task, "%s/%s", GK_CUDA_LIBRARIES, name), RTLD_NOW | RTLD_LOCAL);
    gk_nvrtc found = {0};
    gk_nvrtc_origin *origin = &found.origin;
    Dl_info file;
    bool whole = library != NULL;
#define X(name) whole = whole && (*(void **)&found.name = dlsym(library, #name));
    FUNCTIONS(X)
#undef X
    whole = whole && dladdr(*(void **)&found.nvrtcVersion, &file) &&
            !found.nvrtcVersion(&origin->major, &origin->minor) &&
            !found.nvrtcGetNumSupportedArchs(&found.count) && found.count > 0 &&
            found.count <= MOST_ARCHITECTURES && !found.nvrtcGetSupportedArchs(found.architectures);
    if (!whole)
        gk_fail(task, GK_FAULT_MACHINE,
                "the jit mode needs %s; run pip install '" WHEEL "==%d.*', or put its folder on "
                "LD_LIBRARY_PATH, or use --mode interp",
                name, MAJOR);
    *(void **)&found.nvrtcSetFlowCallback = dlsym(library, "nvrtcSetFlowCallback");
    origin->path = file.dli_fname;
    /* Away from the loader's path, it finds its built-ins only if they are loaded already. */
    open_near(task, origin->path,
              gk_format(task, "libnvrtc-builtins.so.%d.%d", origin->major, origin->minor));
    gk_nvrtc *nvrtc = malloc(sizeof *nvrtc);
    if (!nvrtc) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    return memcpy(nvrtc, &found, sizeof found);
}

gk_nvrtc_origin gk_origin_of_nvrtc(const gk_nvrtc *nvrtc)
{
    return nvrtc->origin;
}

gk_cache_key gk_nvrtc_key(const gk_nvrtc *nvrtc, int architecture, const char *source)
{
    const int numbers[] = {architecture, nvrtc->origin.major, nvrtc->origin.minor, CUDART_VERSION};
    gk_cache_key key =
        gk_cache_mix(gk_cache_mix((gk_cache_key){0}, numbers, sizeof numbers), GK_VERSION, sizeof GK_VERSION);
    for (size_t i = 0; i < GK_COUNT(options); i++)
        key = gk_cache_mix(key, options[i].text, strlen(options[i].text));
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
    int count = 1;
    for (size_t i = 0; i < GK_COUNT(options); i++)
        if (1000 * nvrtc->origin.major + 10 * nvrtc->origin.minor >= options[i].since)
            all[count++] = options[i].text;
    check(task, c, nvrtc->nvrtcCompileProgram(c->program, count, all));
    check(task, c, (native ? nvrtc->nvrtcGetCUBINSize : nvrtc->nvrtcGetPTXSize)(c->program, &c->size));
    c->image = gk_alloc_in(task, c->keep, c->size, 1);
    check(task, c, (native ? nvrtc->nvrtcGetCUBIN : nvrtc->nvrtcGetPTX)(c->program, c->image));
}

void *gk_nvrtc_compile(gk_task *task, gk_arena *keep, const gk_nvrtc *nvrtc, int architecture,
                       const char *source, gk_stop_fn *stop, void *user, size_t *size)
{
    compiling c = {.nvrtc = nvrtc, .keep = keep, .architecture = architecture};
    check(task, &c, nvrtc->nvrtcCreateProgram(&c.program, source, "gk.cu", 0, NULL, NULL));
    if (stop && nvrtc->nvrtcSetFlowCallback) nvrtc->nvrtcSetFlowCallback(c.program, stop, user);
    gk_fault fault = gk_try(task, compile, &c);
    nvrtc->nvrtcDestroyProgram(&c.program);
    if (fault) gk_fail(task, fault, "%s", task->message);
    *size = c.size;
    return c.image;
}
