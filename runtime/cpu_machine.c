/* Builds the CPU's interpreter for each width of vector, and picks the one that the processor has. */
#include "engine.h"

#include "step.h"

static __attribute__((noinline)) double step_one(const gk_frame *frame, gk_insn insn, gk_place at, double a,
                                                 double b, double c)
{
    return gk_step(frame, insn, at, a, b, c, false);
}

#define SLOT float
#define NARROW true
#define NAMED(name) name##_floats
#include "cpu_vector.h"
#undef SLOT
#undef NARROW
#undef NAMED

#define SLOT double
#define NARROW false
#define NAMED(name) name##_doubles
#include "cpu_vector.h"

#define MACHINE(name, ...)                                                                                   \
    static __attribute__((__VA_ARGS__)) void name(const gk_routine *routine, const gk_frame *frame,          \
                                                  uint32_t unit, void *slots, size_t width)                  \
    {                                                                                                        \
        if (routine->narrow)                                                                                 \
            run_floats(routine, frame, unit, slots, width);                                                  \
        else                                                                                                 \
            run_doubles(routine, frame, unit, slots, width);                                                 \
    }

MACHINE(run_plain, noinline)
#ifdef __x86_64__
MACHINE(run_avx2, target("avx2,fma"))
MACHINE(run_avx512, target("avx2,fma,avx512f,avx512vl,avx512dq,avx512bw"))
#endif

void gk_cpu_unit(gk_task *task, const gk_routine *routine, const gk_frame *frame, uint32_t unit)
{
    enum { LINE = 64, PER_LINE = LINE / sizeof(float) };
    size_t width = frame->across_bars ? GK_CPU_WIDTH : gk_unit_strip(frame, unit).count;
    if (width == 1) {
        gk_cpu_lane(task, routine, frame, unit);
        return;
    }
    width = ((width + PER_LINE - 1) / PER_LINE | 1) * PER_LINE; /* no two rows alias in the cache */
    char *slots = GK_NEW(task, char, routine->slots *width * sizeof(double) + LINE);
    slots += -(uintptr_t)slots % LINE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        bool widest = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
        (widest ? run_avx512 : run_avx2)(routine, frame, unit, slots, width);
        return;
    }
#endif
    run_plain(routine, frame, unit, slots, width);
}
