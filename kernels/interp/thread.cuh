/* The thread interpreter, for populations: each thread runs its own routine, for one lane.
 *
 * Threads of a warp that take different branches run one after another. To avoid branching, a thread computes
 * all the GK_COMMON operations and keeps the result that its instruction asks for. The main loop alternates
 * between a run of such instructions and a run of the others, so the threads mostly stay together. */
#pragma once

#include "kernels/interp/strategy.cuh"
#include "kernels/interp/team.cuh"
#include "kernels/interp/warp.cuh"

namespace gk
{

/* A short instruction is four bytes: op, dst, a, b. A COLUMN has its index in the last two, and a NEXT in the
 * last three. An instruction that does not fit becomes LONG, and is read from the bytecode. */
constexpr uint32_t LONG = 0xff;

template <class T> GK_METHOD uint32_t shorten(gk_insn insn)
{
    bool own_type = sizeof(T) == sizeof(float) || insn.type == GK_TYPE_F64,
         fits = own_type && insn.dst <= 0xff;
    uint32_t b = insn.b == GK_NO_SLOT ? insn.a : insn.b;
    if (insn.op == GK_OP_NEXT) return insn.op | insn.index << 8;
    if (insn.op == GK_OP_COLUMN && fits) return insn.op | insn.dst << 8 | insn.index << 16;
    if (insn.op > LAST_INLINED || insn.op == GK_OP_SELECT || !fits || (insn.a | b) > 0xff) return LONG;
    return insn.op | insn.dst << 8 | (uint32_t)insn.a << 16 | b << 24;
}

template <class T> GK_METHOD T apply_common(uint32_t op, T a, T b)
{
    T result = a;
    GK_UNROLLED for (uint32_t each = 0; each <= LAST_COMMON; each++)
    {
        if (each == GK_OP_COPY) continue; /* the result starts as that */
        T candidate = apply<T>((int)each, a, b, 0);
        result = op == each ? candidate : result;
    }
    return result;
}

GK_OUTLINE void run_account(const gk_launch_args *args, uint32_t form, gk_coord at, double *slots,
                            size_t pitch)
{
    gk_run_account(args, form, GK_STRATEGY_FORMS(GK_STRATEGY_FULL), at, slots, pitch);
}

/* The thread's slots are `pitch` apart. With SHORT, it first copies its routine to `shorts`, likewise. */
template <class T, bool SHORT>
GK_METHOD void run_thread_interpreter(const gk_launch_args *args, const gk_insn *all_code, uint32_t item,
                                      T *slots, uint32_t *shorts, uint64_t pitch)
{
    const gk_lane_range range = gk_item_range(args, item);
    const gk_insn *code = all_code + range.routine;
    const int32_t end = gk_item_end(args, item);
    gk_coord at = {range.first, gk_item_begin(args, item)};
    for (uint32_t i = 0; SHORT && (!i || code[i - 1].op != GK_OP_END); i++)
        shorts[i * pitch] = shorten<T>(code[i]);
    auto slot = [&](uint32_t index) -> T & { return slots[index * pitch]; };
    auto operand = [&](uint16_t index) { return index == GK_NO_SLOT ? 0 : slot(index); };

    for (uint32_t pc = 0, bits = SHORT ? shorts[0] : LONG;;) {
        while ((bits & 0xff) <= LAST_COMMON) {
            uint32_t ahead = shorts[++pc * pitch];
            slot(bits >> 8 & 0xff) = apply_common<T>(bits & 0xff, slot(bits >> 16 & 0xff), slot(bits >> 24));
            bits = ahead;
        }
        do {
            uint32_t op = bits & 0xff, here = pc++;
            if (op == GK_OP_COLUMN) {
                slot(bits >> 8 & 0xff) = value_of<T>(args->series[bits >> 16], at.bar, 0);
            } else if (op == GK_OP_NEXT) {
                if (at.bar + 1 < end) at.bar++, pc = (bits >> 8) + 1;
            } else if (op != LONG) {
                slot(bits >> 8 & 0xff) = apply_inline<T>(op, slot(bits >> 16 & 0xff), slot(bits >> 24));
            } else {
                const gk_insn insn = code[here];
                if (insn.op == GK_OP_END) return;
                if (insn.op == GK_OP_CONST) {
                    slot(insn.dst) = (T)insn.number;
                } else if (insn.op == GK_OP_NEXT) {
                    if (at.bar + 1 < end) at.bar++, pc = insn.index + 1;
                } else if (insn.op == GK_OP_JUMP || insn.op == GK_OP_SKIP) {
                    if (insn.op == GK_OP_JUMP || gk_holds_f64(slot(insn.a)) != (insn.wanted_truth != 0))
                        pc = insn.index;
                } else if (insn.op == GK_OP_ACCOUNT) {
                    if constexpr (sizeof(T) == sizeof(double))
                        run_account(args, insn.index, at, &slot(1), pitch);
                } else if (insn.op != GK_OP_BEGIN) {
                    T value = (T)step<!SHORT>(args, code + here, at, operand(insn.a), operand(insn.b),
                                              operand(insn.c));
                    if (insn.dst != GK_NO_SLOT) slot(insn.dst) = value;
                }
            }
            bits = SHORT ? shorts[pc * pitch] : LONG;
        } while ((bits & 0xff) > LAST_COMMON);
    }
}

/* The body of every interpreter kernel. */
template <gk_interpreter KIND, class T>
GK_METHOD void interpret(const gk_launch_args *args, const gk_interp_launch &code, uint32_t block,
                         uint32_t thread, char *shared)
{
    const uint32_t item = block * GK_THREAD_BLOCK + thread;
    if constexpr (KIND == GK_THREAD_SHARED) {
        T *slots = (T *)shared;
        uint32_t *shorts = (uint32_t *)(slots + code.slots * GK_THREAD_BLOCK);
        if (item < args->items)
            run_thread_interpreter<T, true>(args, code.code, item, slots + thread, shorts + thread,
                                            GK_THREAD_BLOCK);
    } else if constexpr (KIND == GK_THREAD_GLOBAL) {
        for (uint32_t own = item; item < code.spill_threads && own < args->items; own += code.spill_threads)
            run_thread_interpreter<T, false>(args, code.code, own, (T *)code.spill + item, nullptr,
                                             code.spill_threads);
    } else if constexpr (KIND == GK_THREAD_TEAMS) {
        if (GK_TAKES_PART(thread))
            run_team_interpreter(args, code, block, thread, GK_BLOCK_THREADS(blockDim.x));
    } else if constexpr (GK_STRATEGY_FORMS(KIND) > 0) {
        strategy_interpreter<KIND> strategy;
        strategy.run(args, code, block, thread, shared);
    } else {
        warp_interpreter<T, KIND> warp;
        warp.run(args, code, block, (int32_t)thread, shared);
    }
}

/* Every kernel: X(kind, type of a slot). */
// clang-format off
#define GK_INTERPRETERS(X) \
    X(GK_WARP_LARGE, float)   X(GK_WARP_LARGE, double) \
    X(GK_WARP_SMALL, float)   X(GK_WARP_SMALL, double) \
    X(GK_WARP_TINY, float)    X(GK_WARP_TINY, double) \
    X(GK_WARP_GENERAL, float) X(GK_WARP_GENERAL, double) \
    X(GK_STRATEGY_LIGHT, double) X(GK_STRATEGY_MEDIUM, double) X(GK_STRATEGY_FULL, double) \
    X(GK_THREAD_SHARED, float) X(GK_THREAD_SHARED, double) X(GK_THREAD_GLOBAL, double) X(GK_THREAD_TEAMS, double)
// clang-format on

} // namespace gk
