/* Translates bytecode to the words that the warp interpreter runs. */
#pragma once

#include "compiler/codegen/codegen.h"
#include "kernels/interp/interp.h"

typedef GK_LIST(gk_word) gk_words;

typedef struct {
    gk_interpreter kind;
    bool is_f32, across_bars;
} gk_warp_shape;

/* Appends the words of a routine whose bytecode starts at `first_insn`. Gives the bytes of shared memory that
 * a warp needs, or SIZE_MAX if this kind of interpreter cannot run the routine. */
size_t gk_translate(gk_task *task, gk_words *words, const gk_routine *routine, uint32_t first_insn,
                    gk_warp_shape shape);
