/* Searches, checks and prints bytecode. */
#include "compiler/codegen/codegen.h"

#include "kernels/ops/ops.h"
#include "lang/base/diag.h"

bool gk_has_op(const gk_routine *routine, gk_op op)
{
    for (uint32_t at = 0; at < routine->count; at++)
        if (routine->code[at].op == op) return true;
    return false;
}

bool gk_has_across(const gk_routine *routine)
{
    for (uint32_t at = 0; at < routine->count; at++)
        if (gk_is_across(routine->code[at].op)) return true;
    return false;
}

uint32_t gk_team_of(const gk_routine *routines, size_t count)
{
    uint32_t team = 0;
    for (size_t i = 0; i < count; i++) team = GK_MAX(team, routines[i].team);
    return team;
}

static bool is_valid(const gk_routine *routine, uint32_t at, size_t cells, size_t rows, size_t series)
{
    gk_insn insn = routine->code[at];
    if (insn.op >= GK_OP_COUNT || (gk_ops[insn.op].flags & GK_GRAPH)) return false;
    const gk_op_info *info = &gk_ops[insn.op];
    if ((insn.dst < routine->slots) == ((info->flags & (GK_EFFECT | GK_CONTROL)) != 0)) return false;
    if (insn.op == GK_OP_CONST) return true;
    const uint16_t operands[] = {insn.a, insn.b, insn.c};
    for (int k = 0; k < 3; k++)
        if (operands[k] >= routine->slots && (operands[k] != GK_NO_SLOT || k < info->inputs)) return false;
    if (info->width)
        return insn.c != GK_NO_SLOT &&
               insn.index + (size_t)GK_SLIDE_HEADER + insn.in_when + info->width <= rows;
    if (gk_is_across(insn.op)) return insn.a != GK_NO_SLOT && routine->team;
    switch (insn.op) {
    case GK_OP_CELL:
    case GK_OP_SAVE: return insn.index < cells;
    case GK_OP_COLUMN:
    case GK_OP_LOAD:
    case GK_OP_BIT:
    case GK_OP_STORE: return insn.index < series;
    case GK_OP_KEEP:
    case GK_OP_RECALL: return insn.ring_bits < 32 && insn.index + ((size_t)1 << insn.ring_bits) <= rows;
    case GK_OP_NEXT: return insn.index < at && routine->code[insn.index].op == GK_OP_BEGIN;
    case GK_OP_ACCOUNT: return insn.variables < routine->slots;
    case GK_OP_JUMP: return insn.index < at;
    case GK_OP_SKIP: return insn.a != GK_NO_SLOT && insn.index > at && insn.index < routine->count;
    default: return true;
    }
}

void gk_verify(gk_task *task, const gk_routine *routine, size_t cells, size_t rows, size_t series)
{
    for (uint32_t at = 0; at < routine->count; at++)
        if (!is_valid(routine, at, cells, rows, series) ||
            (routine->code[at].op == GK_OP_END) != (at + 1 == routine->count))
            gk_fail(task, GK_FAULT_MACHINE,
                    "gk made a faulty instruction (number %u); please report this program", at);
}

void gk_print_bytecode(gk_task *task, gk_text *out, const gk_routine *routine)
{
    for (uint32_t at = 0; at < routine->count; at++) {
        gk_insn insn = routine->code[at];
        const gk_op_info *info = &gk_ops[insn.op];
        gk_print(task, out, "%4u  ", at);
        if (insn.dst != GK_NO_SLOT) gk_print(task, out, "s%u = ", insn.dst);
        gk_print(task, out, "%s%s", info->name, insn.type == GK_TYPE_F32 ? ".f32" : "");
        if (insn.op == GK_OP_CONST) {
            gk_print(task, out, " %s\n", gk_digits(task, insn.number));
            continue;
        }
        if (!gk_is_pure(insn.op) && !(info->flags & GK_NO_INDEX)) gk_print(task, out, " #%u", insn.index);
        if (insn.op == GK_OP_SKIP) gk_print(task, out, " unless any%s", insn.wanted_truth ? "" : " not");
        const uint16_t operands[] = {insn.a, insn.b, insn.c};
        for (int k = 0; k < 3; k++)
            if (operands[k] != GK_NO_SLOT) gk_print(task, out, " s%u", operands[k]);
        gk_print(task, out, "\n");
    }
}
