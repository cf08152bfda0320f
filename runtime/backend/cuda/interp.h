/* The host's half of the `interp` mode, which needs no CUDA: it picks an interpreter and a launch shape. */
#ifndef GK_GPU_INTERP_H
#define GK_GPU_INTERP_H

#include "compiler/codegen/words.h"
#include "runtime/backend/engine.h"

typedef struct {
    gk_interp_launch code;
    gk_launch_args layout; /* its lane ranges */
    uint32_t width;        /* of a lane range, or of a pass across bars */
} gk_interp_work;

/* Puts a work's code and lane ranges in the engine's memory, and a gk_interp_work in work->prepared. */
void gk_prepare_interp(gk_engine *engine, gk_card card, gk_work *work);

/* Completes the arguments of a launch, and gives the number of blocks and of threads in one. */
uint32_t gk_shape_interp(gk_card card, const gk_work *work, gk_launch_args *args, uint32_t *threads);

#endif
