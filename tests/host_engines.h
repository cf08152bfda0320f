/* The GPU modes without a GPU: each runs a job through that mode's planning and its code, built for the host
 * and run a thread at a time. */
#ifndef GK_HOST_ENGINES_H
#define GK_HOST_ENGINES_H

#include "gk.h"

void use_host_interp(gk_job *job);

/* Runs the C compiler for each stage of each tile. */
void use_host_jit(gk_job *job);

#endif
