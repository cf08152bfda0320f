/* The operations across symbols on the CPU. They give what kernels/ops/across.h defines, but sort a large
 * team where that would loop over it for each lane. */
#pragma once

#include "kernels/abi/bytecode.h"
#include "lang/base/task.h"

/* The operands and the results of the lanes, and memory for sorting a team. */
typedef struct {
    uint32_t size; /* of a team */
    const double *x, *y;
    double *results;
    uint64_t *keys, *order, *spare;
} gk_cpu_meeting;

gk_cpu_meeting gk_new_cpu_meeting(gk_task *task, uint32_t size);

/* The result of an ungrouped sum, maximum or vote in the first team. */
double gk_fold_on_cpu(const gk_cpu_meeting *m, gk_insn insn);

/* Sets the results of the first `lanes` lanes from their x and y. */
void gk_meet_on_cpu(const gk_cpu_meeting *m, gk_insn insn, uint32_t lanes);
