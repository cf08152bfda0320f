/* The host's half of the `interp` mode, which needs no CUDA: it picks an interpreter and a launch shape, and
 * translates bytecode for the team interpreter. */
#ifndef GK_GPU_INTERP_H
#define GK_GPU_INTERP_H

#include "engine.h"
#include "interp.h"

typedef GK_LIST(gk_word) gk_words;

typedef struct {
    gk_interpreter kind;
    bool narrow, across_bars;
} gk_team_shape;

/* Appends the words of a routine whose code starts at `first_insn`. Gives the shared memory that a warp
 * needs, or SIZE_MAX if this kind of team cannot run the routine. */
size_t gk_translate(gk_task *task, gk_words *words, const gk_routine *routine, uint32_t first_insn,
                    gk_team_shape shape);

typedef struct {
    size_t processors;
    size_t shared_bytes; /* that a block may have */
} gk_card;

typedef struct {
    gk_interp_launch code;
    gk_frame layout; /* its strips */
    uint32_t width;  /* of a strip, or of a pass across bars */
} gk_interp_work;

/* Puts a work's code and strips in the engine's memory, and a gk_interp_work in work->prepared. */
void gk_prepare_interp(gk_engine *engine, gk_card card, gk_work *work);

/* Completes the frame of a launch, and gives the number of blocks and of threads in one. */
uint32_t gk_shape_interp(gk_card card, const gk_work *work, gk_frame *frame, uint32_t *threads);

#endif
