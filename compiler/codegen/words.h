/* Translates bytecode to the words that the warp interpreter and the strategy interpreter run. */
#pragma once

#include "compiler/codegen/codegen.h"
#include "kernels/interp/interp.h"

typedef GK_LIST(gk_word) gk_words;
typedef GK_LIST(gk_strategy_word) gk_strategy_words;

typedef struct {
    gk_interpreter kind;
    bool is_f32, across_bars;
} gk_warp_shape;

/* Appends the words of a routine whose bytecode starts at `first_insn`. Gives the bytes of shared memory that
 * a warp needs, or SIZE_MAX if this kind of interpreter cannot run the routine. */
size_t gk_translate(gk_task *task, gk_words *words, const gk_routine *routine, uint32_t first_insn,
                    gk_warp_shape shape);

/* The same for the strategy interpreter. */
size_t gk_translate_strategy(gk_task *task, gk_strategy_words *words, const gk_routine *routine,
                             uint32_t first_insn);

/* Whether the instruction only tests that operand, and does not compute with it. */
static inline bool gk_reads_truth(gk_insn insn, int operand)
{
    return insn.op == GK_OP_AND || insn.op == GK_OP_OR || insn.op == GK_OP_NOT || insn.op == GK_OP_SKIP ||
           (insn.op == GK_OP_SELECT && !operand);
}
