/* Searches, checks and prints bytecode. */
#include "passes.h"

#include "diag.h"
#include "ops.h"

bool gk_has_op(const gk_routine *routine, gk_op op)
{
    for (uint32_t at = 0; at < routine->count; at++)
        if (routine->code[at].op == op) return true;
    return false;
}

static bool is_sound(const gk_routine *routine, uint32_t at, size_t cells, size_t rows, size_t series)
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
               insn.index + (size_t)GK_SLIDE_HEADER + insn.shift + info->width <= rows;
    switch (insn.op) {
    case GK_OP_CELL:
    case GK_OP_SAVE: return insn.index < cells;
    case GK_OP_COLUMN:
    case GK_OP_LOAD:
    case GK_OP_STORE: return insn.index < series;
    case GK_OP_KEEP:
    case GK_OP_RECALL: return insn.shift < 32 && insn.index + ((size_t)1 << insn.shift) <= rows;
    case GK_OP_NEXT: return insn.index < at && routine->code[insn.index].op == GK_OP_BEGIN;
    case GK_OP_JUMP: return insn.index < at;
    case GK_OP_SKIP: return insn.a != GK_NO_SLOT && insn.index > at && insn.index < routine->count;
    default: return true;
    }
}

void gk_verify(gk_task *task, const gk_routine *routine, size_t cells, size_t rows, size_t series)
{
    for (uint32_t at = 0; at < routine->count; at++)
        if (!is_sound(routine, at, cells, rows, series) ||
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
        gk_print(task, out, "%s%s", info->name, insn.type == GK_NARROW ? ".f32" : "");
        if (insn.op == GK_OP_CONST) {
            gk_print(task, out, " %s\n", gk_digits(task, insn.number));
            continue;
        }
        if (!gk_is_pure(insn.op) && insn.op != GK_OP_BAR && insn.op != GK_OP_BEGIN && insn.op != GK_OP_END)
            gk_print(task, out, " #%u", insn.index);
        if (insn.op == GK_OP_SKIP) gk_print(task, out, " unless any%s", insn.shift ? "" : " not");
        const uint16_t operands[] = {insn.a, insn.b, insn.c};
        for (int k = 0; k < 3; k++)
            if (operands[k] != GK_NO_SLOT) gk_print(task, out, " s%u", operands[k]);
        gk_print(task, out, "\n");
    }
}
