/* kernels/interp.cu's interpreters, for the host. */
#include "solo.cuh"

extern "C" void host_interpret(const gk_frame *frame, const gk_interp_launch *code, uint32_t block,
                               uint32_t thread, char *shared)
{
#define X(KIND, T)                                                                                           \
    if (code->kind == KIND && code->narrow == (sizeof(T) == sizeof(float)))                                  \
        gk::interpret<KIND, T>(frame, *code, block, thread, shared);
    GK_INTERPRETERS(X)
}
