/* Runs any instruction for one lane. Each interpreter has fast paths for the common instructions, and falls
 * back on gk_execute for the rest. The work of the window pass and the top-k filter is also here. */
#pragma once

#include "kernels/ops/ops.h"

#define GK_BY_TYPE(type, name, ...)                                                                          \
    ((type) == GK_TYPE_F32 ? (double)gk_##name##_f32(__VA_ARGS__) : gk_##name##_f64(__VA_ARGS__))

/* Computes the instruction from the values of its operands. Without `atomics` it leaves out BIN_ADD and FAIL,
 * because the threads of a warp may fail to reconverge in a loop that contains an atomic operation. */
GK_INLINE double gk_execute(const gk_launch_args *args, gk_insn insn, gk_coord at, double a, double b,
                            double c, bool atomics)
{
    const int type = insn.type;
    switch (insn.op) {
    case GK_OP_CONST: return insn.number;
    case GK_OP_CELL: return *gk_row(args->cells, args, insn.index, at.lane);
    case GK_OP_SAVE: /* only the chunk that has the last bar saves */
        if (at.bar == args->end - 1) *gk_row(args->cells, args, insn.index, at.lane) = a;
        return a;
    case GK_OP_BAR: return at.bar;
    case GK_OP_COLUMN: return GK_BY_TYPE(type, load, args->series[insn.index], at.bar, 0);
    case GK_OP_LOAD:
        return GK_BY_TYPE(type, load_past, args->series[insn.index],
                          at.bar - (insn.b == GK_NO_SLOT ? 0 : gk_lag_f64(b)), (uint32_t)a);
    case GK_OP_BIT: return gk_load_bit(args->series[insn.index], at.bar, (uint32_t)a);
    case GK_OP_STORE:
        if (insn.b != GK_NO_SLOT) at.lane = (uint32_t)b;
        if (type == GK_TYPE_F32) return *gk_address_f32(args->series[insn.index], at) = (float)a;
        return *gk_address_f64(args->series[insn.index], at) = a;
    case GK_OP_KEEP:
        if (insn.b != GK_NO_SLOT) at.bar = (int32_t)b;
        return GK_BY_TYPE(type, keep, args, at, insn.index, insn.ring_bits, a);
    case GK_OP_RECALL:
        if (insn.c != GK_NO_SLOT) at.bar = (int32_t)c;
        return gk_recall_f64(args, at, insn.index, insn.ring_bits, gk_lag_f64(b));
    case GK_OP_ENTRY: return GK_BY_TYPE(type, entry, args, insn.index, a, b);
    case GK_OP_BIN_ADD:
        if (atomics) gk_bin_add(args, at.lane, insn.index, a, b, c);
        return a;
    case GK_OP_FAIL:
        if (atomics) gk_fail_if(args, at.bar, insn.index, gk_holds_f64(a));
        return a;
#define GK_WINDOW(id, name, inputs, width) case GK_OP_##id:
#include "kernels/abi/ops.def"
        if (insn.in_when && !gk_enter_when(args, &at, insn.index++, (int32_t)c)) return GK_NAN;
        return GK_BY_TYPE(type, slide, insn.op, args, at, insn.index, a, b, (int32_t)c);
    default: return GK_BY_TYPE(type, apply, insn.op, a, b, c);
    }
}

/* Packs bars begin..end-1 of a series of truths into bits. `begin` is the first bar of a word. */
GK_INLINE void gk_pack_bits(gk_series truths, gk_series bits, uint32_t lane, int lanes, int32_t begin,
                            int32_t end)
{
    for (; begin < end; begin += 32) {
        uint32_t words[GK_PASS_LANES] = {0};
        float row[GK_PASS_LANES];
        for (int32_t k = 0; k < 32 && k < end - begin; k++) {
            gk_read_lanes_f32(truths, begin + k, lane, row, lanes);
            GK_INDEPENDENT for (int i = 0; i < lanes; i++) words[i] |= (uint32_t)(row[i] != 0) << k;
        }
        for (int i = 0; i < lanes; i++) gk_bits_word(bits, begin, lane)[i] = words[i];
    }
}

/* One work item of a window pass: one lane, or `lanes` that are alike, over one chunk of bars. */
GK_INLINE void gk_window_pass_item(const gk_launch_args *args, const gk_window_pass *window_pass,
                                   uint32_t lane, int lanes, uint32_t chunk)
{
    int32_t begin = args->begin + (int32_t)chunk * args->chunk;
    int32_t end = args->end - begin < args->chunk ? args->end : begin + args->chunk;
    switch (window_pass->op) {
    case GK_OP_BIT:
        gk_pack_bits(args->series[window_pass->input[0]], args->series[window_pass->output], lane, lanes,
                     begin, end);
        break;
#define GK_WINDOW(id, name, inputs, width)                                                                   \
    case GK_OP_##id:                                                                                         \
        if (window_pass->type == GK_TYPE_F32)                                                                \
            gk_window_pass_chunk_f32(GK_OP_##id, args, window_pass, lane, lanes, begin, end);                \
        else                                                                                                 \
            gk_window_pass_chunk_f64(GK_OP_##id, args, window_pass, lane, lanes, begin, end);                \
        break;
#include "kernels/abi/ops.def"
    }
}

GK_INLINE bool gk_top_filter_passes(const gk_launch_args *args, const gk_top_filter *filter, uint32_t lane)
{
    return filter->least != filter->least ||
           filter->sign * *gk_row(args->cells, args, filter->key, lane) >= filter->least;
}

/* A record is the lane's number, then its cells. */
GK_INLINE void gk_top_filter_record(const gk_launch_args *args, const gk_top_filter *filter, uint32_t lane,
                                    double *records, uint64_t index)
{
    double *record = records + index * (filter->cells + 1);
    record[0] = lane;
    for (uint32_t i = 0; i < filter->cells; i++)
        record[i + 1] = *gk_row(args->cells, args, filter->first_cell + i, lane);
}
