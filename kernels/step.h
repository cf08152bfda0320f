/* What a machine does for one lane. Each interpreter has faster ways for the common instructions, and gk_step
 * for the rest. */
#ifndef GK_STEP_H
#define GK_STEP_H

#include "ops.h"

#define GK_BY_TYPE(type, name, ...)                                                                          \
    ((type) == GK_NARROW ? (double)gk_##name##_f32(__VA_ARGS__) : gk_##name##_f64(__VA_ARGS__))

/* Gives the instruction's value from those of its operands. Only with `atomics` does it do TALLY and FAIL: in
 * a loop that can reach an atomic operation, the threads of a warp that part are not sure to meet again. */
GK_INLINE double gk_step(const gk_frame *frame, gk_insn insn, gk_place at, double a, double b, double c,
                         bool atomics)
{
    const int type = insn.type;
    switch (insn.op) {
    case GK_OP_CONST: return insn.number;
    case GK_OP_CELL: return *gk_row(frame->cells, frame, insn.index, at.lane);
    case GK_OP_SAVE: /* of the chunks of a lane, the last one has the last bar */
        if (at.bar == frame->end - 1) *gk_row(frame->cells, frame, insn.index, at.lane) = a;
        return a;
    case GK_OP_BAR: return at.bar;
    case GK_OP_COLUMN: return GK_BY_TYPE(type, load, frame->series[insn.index], at.bar, 0);
    case GK_OP_LOAD:
        return GK_BY_TYPE(type, load_past, frame->series[insn.index],
                          at.bar - (insn.b == GK_NO_SLOT ? 0 : gk_lag_f64(b)), (uint32_t)a);
    case GK_OP_STORE:
        if (insn.b != GK_NO_SLOT) at.lane = (uint32_t)b;
        if (type == GK_NARROW) return *gk_address_f32(frame->series[insn.index], at) = (float)a;
        return *gk_address_f64(frame->series[insn.index], at) = a;
    case GK_OP_KEEP:
        if (insn.b != GK_NO_SLOT) at.bar = (int32_t)b;
        return GK_BY_TYPE(type, keep, frame, at, insn.index, insn.shift, a);
    case GK_OP_RECALL:
        if (insn.c != GK_NO_SLOT) at.bar = (int32_t)c;
        return gk_recall_f64(frame, at, insn.index, insn.shift, gk_lag_f64(b));
    case GK_OP_ENTRY: return GK_BY_TYPE(type, entry, frame, insn.index, a, b);
    case GK_OP_TALLY:
        if (atomics) gk_tally(frame, at.lane, insn.index, a, b, c);
        return a;
    case GK_OP_FAIL:
        if (atomics) gk_fail_if(frame, at.bar, insn.index, gk_holds_f64(a));
        return a;
#define GK_WINDOW(id, name, inputs, width) case GK_OP_##id:
#include "ops.def"
        if (insn.shift && !gk_enter_when(frame, &at, insn.index++, (int32_t)c)) return GK_NAN;
        return GK_BY_TYPE(type, slide, insn.op, frame, at, insn.index, a, b, (int32_t)c);
    default: return GK_BY_TYPE(type, apply, insn.op, a, b, c);
    }
}

/* One unit of a sweep: a lane and a chunk of bars. */
GK_INLINE void gk_sweep_unit(const gk_frame *frame, const gk_sweep *sweep, uint32_t lane, uint32_t chunk)
{
    int32_t begin = frame->begin + (int32_t)chunk * frame->chunk;
    int32_t end = frame->end - begin < frame->chunk ? frame->end : begin + frame->chunk;
    switch (sweep->op) {
#define GK_WINDOW(id, name, inputs, width)                                                                   \
    case GK_OP_##id:                                                                                         \
        if (sweep->type == GK_NARROW)                                                                        \
            gk_sweep_chunk_f32(GK_OP_##id, frame, sweep, lane, begin, end);                                  \
        else                                                                                                 \
            gk_sweep_chunk_f64(GK_OP_##id, frame, sweep, lane, begin, end);                                  \
        break;
#include "ops.def"
    }
}

GK_INLINE bool gk_sieve_passes(const gk_frame *frame, const gk_sieve *sieve, uint32_t lane)
{
    return sieve->least != sieve->least ||
           sieve->sign * *gk_row(frame->cells, frame, sieve->key, lane) >= sieve->least;
}

/* A record is the lane's number, then its cells. */
GK_INLINE void gk_sieve_record(const gk_frame *frame, const gk_sieve *sieve, uint32_t lane, double *records,
                               uint64_t index)
{
    double *record = records + index * (sieve->cells + 1);
    record[0] = lane;
    for (uint32_t i = 0; i < sieve->cells; i++)
        record[i + 1] = *gk_row(frame->cells, frame, sieve->first_cell + i, lane);
}

#endif
