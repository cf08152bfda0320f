/* Finds the machine's GPUs, says why gk cannot run on one, and makes one the thread's current device. */
#include "runtime/backend/cuda/gpu.h"

#include "runtime/backend/cuda/nvrtc_loader.h"

#include <cuda.h>
#include <stdlib.h>

/* The arguments for "%d.%d". */
#define CUDA_RELEASE(version) (version) / 1000, (version) % 1000 / 10
#define CAPABILITY(architecture) (architecture) / 10, (architecture) % 10

static cudaError_t count_devices(int *count, int *driver)
{
    *count = *driver = 0;
    const cudaError_t error = cudaGetDeviceCount(count);
    cudaDriverGetVersion(driver);
    cudaGetLastError();
    return error;
}

int gk_count_gpus(void)
{
    int count, driver;
    const cudaError_t error = count_devices(&count, &driver);
    return !error ? count : error == cudaErrorNoDevice || !driver ? 0 : -1;
}

static void need_device(gk_task *task, int device)
{
    int count, driver;
    const cudaError_t error = count_devices(&count, &driver);
    if (error == cudaErrorInsufficientDriver && !driver)
        gk_fail(task, GK_FAULT_MACHINE,
                "there is no NVIDIA driver on this machine; install one, or use --mode cpu");
    if (error == cudaErrorInsufficientDriver)
        gk_fail(
            task, GK_FAULT_MACHINE,
            "the NVIDIA driver is for CUDA %d.%d, and gk was built with %d.%d; update it, or use --mode cpu",
            CUDA_RELEASE(driver), CUDA_RELEASE(CUDART_VERSION));
    if (error == cudaErrorNoDevice)
        gk_fail(task, GK_FAULT_MACHINE,
                "the driver sees no GPU; check CUDA_VISIBLE_DEVICES, or use --mode cpu");
    gk_cuda(task, error, "cudaGetDeviceCount");
    if (device >= count)
        gk_fail(task, GK_FAULT_MACHINE, "there is no GPU %d; --device takes 0 to %d here", device, count - 1);
}

static gk_card read_card(gk_task *task, int device, struct cudaDeviceProp *properties)
{
    int kilohertz, ratio, watchdog;
    GK_CUDA(task, cudaGetDeviceProperties(properties, device));
    GK_CUDA(task, cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, device));
    GK_CUDA(task, cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device));
    GK_CUDA(task, cudaDeviceGetAttribute(&watchdog, cudaDevAttrKernelExecTimeout, device));
    return (gk_card){(size_t)properties->multiProcessorCount,
                     properties->sharedMemPerBlockOptin,
                     10 * properties->major + properties->minor,
                     kilohertz > 0 ? 1e3 * kilohertz : gk_reference_card.clock,
                     GK_MAX(ratio, 1),
                     watchdog != 0};
}

gk_card gk_read_card(gk_task *task, int device, struct cudaDeviceProp *properties)
{
    need_device(task, device);
    const gk_card card = read_card(task, device, properties);
    if (card.architecture < gk_ptx_architecture)
        gk_fail(task, GK_FAULT_MACHINE,
                "GPU %d, the %s, has compute capability %d.%d, and this gk needs %d.%d or later; use another "
                "--device, or --mode cpu",
                device, properties->name, CAPABILITY(card.architecture), CAPABILITY(gk_ptx_architecture));
    return card;
}

gk_card gk_find_card(gk_task *task, const gk_context *ctx, int device)
{
    for (const gk_gpu *gpu = (gk_gpu *)ctx->devices; gpu; gpu = (gk_gpu *)gpu->base.next)
        if (gpu->device == device) return gpu->card;
    return gk_read_card(task, device, &(struct cudaDeviceProp){0});
}

/* ---- The current device ----
 *
 * What is saved is the driver's context, and not the device's number. A thread that has never used CUDA has
 * no context, and setting its device back to 0 would start a GPU that nobody asked for. */

static _Atomic(__typeof__(cuCtxGetCurrent) *) get_context;
static _Atomic(__typeof__(cuCtxSetCurrent) *) set_context;

static void find_context_calls(gk_task *task)
{
    __typeof__(cuCtxGetCurrent) *get = NULL;
    __typeof__(cuCtxSetCurrent) *set = NULL;
    GK_CUDA(task, cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", (void **)&get, 12000, 0, NULL));
    GK_CUDA(task, cudaGetDriverEntryPointByVersion("cuCtxSetCurrent", (void **)&set, 12000, 0, NULL));
    if (!get || !set) gk_cuda(task, cudaErrorSymbolNotFound, "cudaGetDriverEntryPointByVersion");
    set_context = set;
    get_context = get;
}

static void *current_context(void)
{
    CUcontext context = NULL;
    get_context(&context);
    return context;
}

void gk_return_device(void *callers)
{
    set_context(callers);
}

void *gk_borrow_device(const gk_gpu *gpu)
{
    void *callers = current_context();
    cudaSetDevice(gpu->device);
    return callers;
}

void gk_use_device(gk_task *task, int device)
{
    if (!get_context) find_context_calls(task);
    gk_at_leave(gk_return_device, current_context());
    GK_CUDA(task, cudaSetDevice(device));
}

/* ---- The description ---- */

/* Machine code also runs on the later minor versions of its architecture. */
static bool has_cubin(int architecture)
{
    for (const int *cubin = gk_cubin_architectures; *cubin; cubin++)
        if (*cubin / 10 == architecture / 10 && *cubin <= architecture) return true;
    return false;
}

typedef struct {
    int device;
    const char *text;
} fact;

static void describe_nvrtc(gk_task *task, void *arg)
{
    gk_nvrtc *nvrtc = gk_open_nvrtc(task);
    const gk_nvrtc_origin origin = gk_origin_of_nvrtc(nvrtc);
    free(nvrtc);
    ((fact *)arg)->text = gk_format(task, "%d.%d, in %s", origin.major, origin.minor, origin.path);
}

static void describe_gpu(gk_task *task, void *arg)
{
    fact *f = arg;
    struct cudaDeviceProp properties;
    const gk_card card = read_card(task, f->device, &properties);
    f->text =
        gk_format(task, "%s, compute capability %d.%d, %zu processors, %.0f GiB, f64 at 1/%d of f32%s%s%s",
                  properties.name, CAPABILITY(card.architecture), card.processors,
                  (double)properties.totalGlobalMem / (1 << 30), card.f64_ratio,
                  card.watchdog ? ", with a display's watchdog" : "",
                  properties.memoryPoolsSupported ? "" : ", without memory pools",
                  card.architecture < gk_ptx_architecture || has_cubin(card.architecture)
                      ? ""
                      : "; the driver compiles gk's PTX for it, which makes the first run slow");
}

void gk_describe_gpus(gk_task *task, gk_fact_fn *fn, void *user)
{
    gk_text built = {0};
    gk_print(task, &built, "CUDA %d.%d, and compute capability %d.%d or later", CUDA_RELEASE(CUDART_VERSION),
             CAPABILITY(gk_ptx_architecture));
    for (const int *cubin = gk_cubin_architectures; *cubin; cubin++)
        gk_print(task, &built, "%s %d.%d", cubin == gk_cubin_architectures ? "; machine code for" : ",",
                 CAPABILITY(*cubin));
    fn(user, "built for", built.at);

    int count, driver;
    if (count_devices(&count, &driver)) count = 0;
    fn(user, "driver", driver ? gk_format(task, "for CUDA %d.%d", CUDA_RELEASE(driver)) : "not found");
    fact f = {0};
    fn(user, "nvrtc", gk_try(task, describe_nvrtc, &f) ? "not found" : f.text);
    for (; f.device < count; f.device++) {
        const char *name = gk_format(task, "gpu %d", f.device);
        fn(user, name, gk_try(task, describe_gpu, &f) ? task->message : f.text);
    }
    task->fault = GK_FAULT_NONE; /* each failure above has been told */
}
