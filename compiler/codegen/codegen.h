/* Turns a scheduled graph into a routine: bytecode for the interpreters, and CUDA C for the jit. */
#pragma once

#include "compiler/passes/passes.h"

typedef struct {
    const gk_insn *code;
    uint32_t count, slots;
    bool is_f32;      /* every slot can be an f32 */
    bool parallel;    /* its bars can run in any order */
    bool idle;        /* it does nothing */
    bool last_only;   /* it has no state and only saves results, so only the last bar need run */
    double cost;      /* of one bar of one lane, in additions */
    double f32_share; /* of that, which needs no unit for f64 */
    const char *cuda;
    uint32_t team; /* how many lanes meet at its operations across symbols; 0 if it has none */
} gk_routine;

/* Whether this instruction's result is read by the next instruction and by no other. */
static inline bool gk_is_single_use(gk_insn insn)
{
    return !insn.dst || ((gk_ops[insn.op].flags & GK_LOGIC) && insn.single_use);
}

/* `account` is the form whose variables the order has pinned, or NULL. */
gk_routine gk_encode(const gk_order *order, const uint32_t *maxima, const gk_account_form *account);

bool gk_has_op(const gk_routine *routine, gk_op op);
bool gk_has_across(const gk_routine *routine);

/* The largest `team` of some routines. */
uint32_t gk_team_of(const gk_routine *routines, size_t count);

/* Fails unless every slot, cell, row, series and jump is in bounds. The interpreters do not check them. */
void gk_verify(gk_task *task, const gk_routine *routine, size_t cells, size_t rows, size_t series);
void gk_print_bytecode(gk_task *task, gk_text *out, const gk_routine *routine);

/* The routine as the body of a function of (args, lane, bar, end, stride). It is valid as CUDA and as C11. */
const char *gk_print_cuda(const gk_plan *plan, const gk_order *order, const gk_routine *routine);

enum { GK_JIT_BLOCK = 128, GK_FEW_LANES = 32 /* too few to fill a warp, or a row of the CPU */ };

/* As gk_print_cuda, for a routine with teams. The lanes of a team differ only in the axes `by_symbol`, one of
 * which has their number. */
const char *gk_print_cuda_teams(const gk_plan *plan, const gk_order *order, const gk_routine *routine,
                                const gk_graph *prologue, uint32_t symbol_axis, uint64_t by_symbol);

/* A self-contained file with the kernel gk_kernel, in which a lane range with routine i runs routines[i]. */
const char *gk_print_cuda_file(gk_task *task, const gk_routine *routines, size_t count);
