/* The CPU's interpreter for a lone lane whose bars run in order, where rows of one value would be all
 * overhead. */
#include "engine.h"

#include "step.h"

/* One place on, so that GK_NO_SLOT is a spare slot at the front. */
#define SLOT(name) slots[(uint16_t)(insn->name + 1)]
#define OPERANDS_1(type) ((type)SLOT(a))
#define OPERANDS_2(type) ((type)SLOT(a), (type)SLOT(b))
#define OPERANDS_3(type) ((type)SLOT(a), (type)SLOT(b), (type)SLOT(c))
#define EITHER(id)                                                                                           \
    case 2 * GK_OP_##id + GK_WIDE:                                                                           \
    case 2 * GK_OP_##id + GK_NARROW

static __attribute__((noinline)) double step(const gk_frame *frame, const gk_insn *insn, gk_place at,
                                             const double *slots)
{
    return gk_step(frame, *insn, at, SLOT(a), SLOT(b), SLOT(c), true);
}

GK_INLINE void run(const gk_insn *code, const gk_frame *frame, uint32_t unit, double *slots)
{
    const int32_t end = gk_unit_end(frame, unit);
    gk_place at = {gk_unit_strip(frame, unit).first, gk_unit_begin(frame, unit)};
    for (const gk_insn *next = code;;) {
        const gk_insn *insn = next++;
        // clang-format off
        switch (2 * insn->op + insn->type) {
#define GK_PURE(id, name, inputs, cost, flags)                                                               \
        case 2 * GK_OP_##id + GK_WIDE: SLOT(dst) = gk_##name##_f64 OPERANDS_##inputs(double); break;         \
        case 2 * GK_OP_##id + GK_NARROW: SLOT(dst) = gk_##name##_f32 OPERANDS_##inputs(float); break;
#include "ops.def"
        EITHER(CONST): SLOT(dst) = insn->number; break;
        EITHER(CELL): SLOT(dst) = *gk_row(frame->cells, frame, insn->index, at.lane); break;
        EITHER(SAVE):
            if (at.bar == frame->end - 1) *gk_row(frame->cells, frame, insn->index, at.lane) = SLOT(a);
            break;
        EITHER(SKIP): if (gk_holds_f64(SLOT(a)) != insn->shift) next = code + insn->index; break;
        EITHER(JUMP): next = code + insn->index; break;
        EITHER(NEXT): if (at.bar + 1 < end) at.bar++, next = code + insn->index + 1; break;
        EITHER(BEGIN): break;
        EITHER(END): return;
        default: SLOT(dst) = step(frame, insn, at, slots);
        }
        // clang-format on
    }
}

#ifdef __x86_64__
static __attribute__((target("avx2,fma"))) void run_with_fma(const gk_insn *code, const gk_frame *frame,
                                                             uint32_t unit, double *slots)
{
    run(code, frame, unit, slots);
}
#endif

void gk_cpu_lane(gk_task *task, const gk_routine *routine, const gk_frame *frame, uint32_t unit)
{
    double *slots = GK_NEW(task, double, routine->slots + 1);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        run_with_fma(routine->code, frame, unit, slots);
        return;
    }
#endif
    run(routine->code, frame, unit, slots);
}
