/* The solo interpreter, for populations: each thread runs a routine of its own, for one lane.
 *
 * Threads at different instructions would take turns. So the commonest operations are all computed and one
 * result is kept, and a warp alternates between a run of those and a run of the others. */
#pragma once

#include "team.cuh"

namespace gk
{

/* An instruction in four bytes: op, dst, a, b. A COLUMN has its index in the last two and a NEXT in the last
 * three. One that does not fit is LONG, and is read from the bytecode. */
constexpr uint32_t LONG = 0xff, LAST_COMMON = GK_OP_COPY;

template <int OP> constexpr bool quick = OP <= GK_OP_SQRT;

template <class T> GK_METHOD uint32_t shorten(gk_insn insn)
{
    bool own_type = sizeof(T) == sizeof(float) || insn.type == GK_WIDE, fits = own_type && insn.dst <= 0xff;
    uint32_t b = insn.b == GK_NO_SLOT ? insn.a : insn.b;
    if (insn.op == GK_OP_NEXT) return insn.op | insn.index << 8;
    if (insn.op == GK_OP_COLUMN && fits) return insn.op | insn.dst << 8 | insn.index << 16;
    if (insn.op > GK_OP_SQRT || insn.op == GK_OP_SELECT || !fits || (insn.a | b) > 0xff) return LONG;
    return insn.op | insn.dst << 8 | (uint32_t)insn.a << 16 | b << 24;
}

template <class T> GK_METHOD T common(uint32_t op, T a, T b)
{
    T result = a;
    GK_UNROLLED for (uint32_t each = 0; each < LAST_COMMON; each++)
    {
        T candidate = apply<T>((int)each, a, b, 0);
        result = op == each ? candidate : result;
    }
    return result;
}

template <class T> GK_METHOD T quick_operation(uint32_t op, T a, T b)
{
    switch (op) {
        // clang-format off
#define GK_PURE(id, name, inputs, cost, flags) case GK_OP_##id: if constexpr (quick<GK_OP_##id>) return apply<T>(GK_OP_##id, a, b, 0); break;
#include "ops.def"
        // clang-format on
    }
    return 0;
}

/* The thread's slots are `pitch` apart, and so are its short instructions, if it has them. */
template <class T, bool SHORT>
GK_METHOD void run_solo(const gk_frame *frame, const gk_insn *all_code, uint32_t unit, T *slots,
                        uint32_t *words, uint64_t pitch)
{
    const gk_strip strip = gk_unit_strip(frame, unit);
    const gk_insn *code = all_code + strip.routine;
    const int32_t end = gk_unit_end(frame, unit);
    gk_place at = {strip.first, gk_unit_begin(frame, unit)};
    for (uint32_t i = 0; SHORT && (!i || code[i - 1].op != GK_OP_END); i++)
        words[i * pitch] = shorten<T>(code[i]);
    auto slot = [&](uint32_t index) -> T & { return slots[index * pitch]; };
    auto operand = [&](uint16_t index) { return index == GK_NO_SLOT ? 0 : slot(index); };

    for (uint32_t pc = 0, word = SHORT ? words[0] : LONG;;) {
        while ((word & 0xff) <= LAST_COMMON) {
            uint32_t ahead = words[++pc * pitch];
            slot(word >> 8 & 0xff) = common<T>(word & 0xff, slot(word >> 16 & 0xff), slot(word >> 24));
            word = ahead;
        }
        do {
            uint32_t op = word & 0xff, here = pc++;
            if (op == GK_OP_COLUMN) {
                slot(word >> 8 & 0xff) = value_of<T>(frame->series[word >> 16], at.bar, 0);
            } else if (op == GK_OP_NEXT) {
                if (at.bar + 1 < end) at.bar++, pc = (word >> 8) + 1;
            } else if (op != LONG) {
                slot(word >> 8 & 0xff) = quick_operation<T>(op, slot(word >> 16 & 0xff), slot(word >> 24));
            } else {
                const gk_insn insn = code[here];
                if (insn.op == GK_OP_END) return;
                if (insn.op == GK_OP_CONST) {
                    slot(insn.dst) = (T)insn.number;
                } else if (insn.op == GK_OP_NEXT) {
                    if (at.bar + 1 < end) at.bar++, pc = insn.index + 1;
                } else if (insn.op == GK_OP_JUMP || insn.op == GK_OP_SKIP) {
                    if (insn.op == GK_OP_JUMP || gk_holds_f64(slot(insn.a)) != (insn.shift != 0))
                        pc = insn.index;
                } else if (insn.op != GK_OP_BEGIN) {
                    T value = (T)step<!SHORT>(frame, code + here, at, operand(insn.a), operand(insn.b),
                                              operand(insn.c));
                    if (insn.dst != GK_NO_SLOT) slot(insn.dst) = value;
                }
            }
            word = SHORT ? words[pc * pitch] : LONG;
        } while ((word & 0xff) > LAST_COMMON);
    }
}

/* What one thread of one block does, for each kind of interpreter. */
template <gk_interpreter KIND, class T>
GK_METHOD void interpret(const gk_frame *frame, const gk_interp_launch &code, uint32_t block, uint32_t thread,
                         char *shared)
{
    const uint32_t unit = block * GK_SOLO_BLOCK + thread;
    if constexpr (KIND == GK_SOLO) {
        T *slots = (T *)shared;
        uint32_t *words = (uint32_t *)(slots + code.slots * GK_SOLO_BLOCK);
        if (unit < frame->units)
            run_solo<T, true>(frame, code.code, unit, slots + thread, words + thread, GK_SOLO_BLOCK);
    } else if constexpr (KIND == GK_SOLO_GLOBAL) {
        for (uint32_t own = unit; unit < code.spill_threads && own < frame->units; own += code.spill_threads)
            run_solo<T, false>(frame, code.code, own, (T *)code.spill + unit, nullptr, code.spill_threads);
    } else {
        team<T, KIND> warp;
        warp.run(frame, code, block, (int32_t)thread, shared);
    }
}

/* Every kernel: X(kind, type of a slot). */
// clang-format off
#define GK_INTERPRETERS(X) \
    X(GK_TEAM_LARGE, float)   X(GK_TEAM_LARGE, double) \
    X(GK_TEAM_SMALL, float)   X(GK_TEAM_SMALL, double) \
    X(GK_TEAM_TINY, float)    X(GK_TEAM_TINY, double) \
    X(GK_TEAM_GENERAL, float) X(GK_TEAM_GENERAL, double) \
    X(GK_SOLO, float)         X(GK_SOLO, double)         X(GK_SOLO_GLOBAL, double)
// clang-format on

} // namespace gk
