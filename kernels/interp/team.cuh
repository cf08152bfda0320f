/* The team interpreter, for a routine with operations across symbols; see kernels/ops/across.h. A block runs
 * a work item. Each thread takes its lanes in turn up to the next such operation, where the block meets. No
 * branch or loop of a program has one inside it, so all lanes arrive at the same one. */
#pragma once

#include "kernels/interp/common.cuh"
#include "kernels/ops/across.h"

namespace gk
{

/* Runs a lane from `pc` to the next instruction that the whole block takes together, and gives where that is.
 * Its slots are `pitch` apart. */
GK_METHOD uint32_t run_alone(const gk_launch_args *args, const gk_insn *code, uint32_t pc, gk_coord at,
                             double *slots, size_t pitch)
{
    auto operand = [&](uint16_t index) { return index == GK_NO_SLOT ? 0 : slots[index * pitch]; };
    for (;;) {
        const gk_insn insn = code[pc];
        if (insn.op == GK_OP_END || insn.op == GK_OP_NEXT || gk_is_across(insn.op)) return pc;
        pc++;
        if (insn.op == GK_OP_CONST) {
            slots[insn.dst * pitch] = insn.number;
        } else if (insn.op == GK_OP_JUMP || insn.op == GK_OP_SKIP) {
            if (insn.op == GK_OP_JUMP || gk_holds_f64(operand(insn.a)) != (insn.wanted_truth != 0))
                pc = insn.index;
        } else if (insn.op != GK_OP_BEGIN) {
            const double value =
                step<true>(args, code + pc - 1, at, operand(insn.a), operand(insn.b), operand(insn.c));
            if (insn.dst != GK_NO_SLOT) slots[insn.dst * pitch] = value;
        }
    }
}

/* `slots` is [slot][lane]. A thread past the item's last lane has none to run, so it looks for the next
 * stop. */
GK_METHOD void run_team_item(const gk_launch_args *args, const gk_insn *all_code, uint32_t item,
                             gk_meeting *meeting, double *slots, uint32_t thread, uint32_t threads)
{
    const gk_lane_range range = gk_item_range(args, item);
    const gk_insn *code = all_code + range.routine;
    const size_t pitch = GK_TEAM_WIDTH(meeting->size);
    for (int32_t bar = gk_item_begin(args, item), pc = 0;; pc++) {
        uint32_t stop = (uint32_t)pc;
        for (uint32_t i = thread; i < range.count; i += threads)
            stop = run_alone(args, code, (uint32_t)pc, {range.first + i, bar}, slots + i, pitch);
        while (code[stop].op != GK_OP_END && code[stop].op != GK_OP_NEXT && !gk_is_across(code[stop].op))
            stop++;
        const gk_insn insn = code[pc = (int32_t)stop];
        if (insn.op == GK_OP_END) return;
        if (insn.op == GK_OP_NEXT) {
            if (bar + 1 < gk_item_end(args, item)) bar++, pc = (int32_t)insn.index;
            continue;
        }
        const bool grouped = insn.b != GK_NO_SLOT;
        for (uint32_t i = thread; i < range.count; i += threads)
            gk_hand_in(meeting, insn.op, grouped, i, slots[insn.a * pitch + i],
                       grouped ? slots[insn.b * pitch + i] : 0);
        gk_meet(meeting, insn.op, grouped, true);
        for (uint32_t i = thread; i < range.count; i += threads) {
            const double value = gk_take_out(meeting, insn.op, grouped, i);
            slots[insn.dst * pitch + i] = insn.type == GK_TYPE_F32 ? (float)value : value;
        }
        gk_part(meeting, insn.op, grouped);
    }
}

/* A block's share of the teams' memory has the room in which it meets, and then its slots. */
GK_METHOD void run_team_interpreter(const gk_launch_args *args, const gk_interp_launch &code, uint32_t block,
                                    uint32_t thread, uint32_t threads)
{
    const gk_teams teams = args->teams;
    gk_meeting meeting = {
        teams.memory + (size_t)block * teams.doubles, teams.size, 0, false, false, 0, nullptr};
    for (uint32_t item = block; item < args->items; item += teams.blocks)
        run_team_item(args, code.code, item, &meeting, meeting.room + GK_MEETING_ROOM(teams.size), thread,
                      threads);
}

} // namespace gk
