/* kernels/interp.cu's interpreters, for the host. */
#include "kernels/interp/thread.cuh"

extern "C" void host_interpret(const gk_launch_args *args, const gk_interp_launch *code, uint32_t block,
                               uint32_t thread, char *shared)
{
#define X(KIND, T)                                                                                           \
    if (code->kind == KIND && code->is_f32 == (sizeof(T) == sizeof(float)))                                  \
        gk::interpret<KIND, T>(args, *code, block, thread, shared);
    GK_INTERPRETERS(X)
}
