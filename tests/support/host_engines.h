/* The GPU modes without a GPU: each runs a job through that mode's planning and its code, built for the host
 * and run a thread at a time. */
#ifndef GK_HOST_ENGINES_H
#define GK_HOST_ENGINES_H

#include "gk.h"
#include "kernels/interp/interp.h"

void use_host_interp(gk_job *job);

/* Runs the C compiler for each stage of each tile. */
void use_host_jit(gk_job *job);

/* One thread of an interpreter, and of generated code. Code that does not build gives NULL, and is left where
 * the C compiler's message says. */
void host_interpret(const gk_launch_args *args, const gk_interp_launch *code, uint32_t block, uint32_t thread,
                    char *shared);
typedef void host_kernel(gk_launch_args args, uint32_t item, uint32_t thread, uint32_t threads);
host_kernel *host_build(const char *source);

#endif
