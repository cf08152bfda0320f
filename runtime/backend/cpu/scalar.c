/* The CPU's interpreter for a single lane whose bars must run in order, which cannot fill a vector. */
#include "runtime/backend/engine.h"

#include "kernels/ops/execute.h"
#include "runtime/backend/cpu/account.h"

/* Slot s is at index s + 1, so that GK_NO_SLOT wraps around to a spare slot at index 0. */
#define SLOT(name) slots[(uint16_t)(insn->name + 1)]
#define OPERANDS_1(type) ((type)SLOT(a))
#define OPERANDS_2(type) ((type)SLOT(a), (type)SLOT(b))
#define OPERANDS_3(type) ((type)SLOT(a), (type)SLOT(b), (type)SLOT(c))
#define EITHER(id)                                                                                           \
    case 2 * GK_OP_##id + GK_TYPE_F64:                                                                       \
    case 2 * GK_OP_##id + GK_TYPE_F32

static __attribute__((noinline)) double step(const gk_launch_args *args, const gk_insn *insn, gk_coord at,
                                             const double *slots)
{
    return gk_execute(args, *insn, at, SLOT(a), SLOT(b), SLOT(c), true);
}

GK_INLINE void run(const gk_insn *code, const gk_launch_args *args, uint32_t item, double *slots)
{
    const int32_t end = gk_item_end(args, item);
    gk_coord at = {gk_item_range(args, item).first, gk_item_begin(args, item)};
    for (const gk_insn *next = code;;) {
        const gk_insn *insn = next++;
        // clang-format off
        switch (2 * insn->op + insn->type) {
#define GK_PURE(id, name, inputs, cost, flags)                                                               \
        case 2 * GK_OP_##id + GK_TYPE_F64: SLOT(dst) = gk_##name##_f64 OPERANDS_##inputs(double); break;         \
        case 2 * GK_OP_##id + GK_TYPE_F32: SLOT(dst) = gk_##name##_f32 OPERANDS_##inputs(float); break;
#include "kernels/abi/ops.def"
        EITHER(CONST): SLOT(dst) = insn->number; break;
        case 2 * GK_OP_COLUMN + GK_TYPE_F64: SLOT(dst) = gk_load_f64(args->series[insn->index], at.bar, 0); break;
        case 2 * GK_OP_STORE + GK_TYPE_F64:
            if (insn->b != GK_NO_SLOT) step(args, insn, at, slots);
            else *gk_address_f64(args->series[insn->index], at) = SLOT(a);
            break;
        EITHER(CELL): SLOT(dst) = *gk_row(args->cells, args, insn->index, at.lane); break;
        EITHER(SAVE):
            if (at.bar == args->end - 1) *gk_row(args->cells, args, insn->index, at.lane) = SLOT(a);
            break;
        EITHER(SKIP): if (gk_holds_f64(SLOT(a)) != insn->wanted_truth) next = code + insn->index; break;
        EITHER(JUMP): next = code + insn->index; break;
        EITHER(NEXT): if (at.bar + 1 < end) at.bar++, next = code + insn->index + 1; break;
        EITHER(ACCOUNT): gk_account_row_plain(args, insn->index, at, &slots[2], 1, 1); break;
        EITHER(BEGIN): break;
        EITHER(END): return;
        default: SLOT(dst) = step(args, insn, at, slots);
        }
        // clang-format on
    }
}

#ifdef __x86_64__
static __attribute__((target("avx2,fma"))) void run_with_fma(const gk_insn *code, const gk_launch_args *args,
                                                             uint32_t item, double *slots)
{
    run(code, args, item, slots);
}
#endif

void gk_cpu_lane(gk_task *task, const gk_routine *routine, const gk_launch_args *args, uint32_t item)
{
    double *slots = GK_NEW(task, double, routine->slots + 1);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        run_with_fma(routine->code, args, item, slots);
        return;
    }
#endif
    run(routine->code, args, item, slots);
}
