/* Translates bytecode to the team interpreter's words: finds a place for each slot, and leaves out the
 * fetches and stores that the accumulator makes needless. */
#include "gpu_interp.h"

typedef struct {
    uint8_t place;
    bool placed, narrow; /* `narrow`: it holds an f32, as of the instruction at hand */
    uint16_t offset;
    double heat;
} slot;

typedef struct {
    gk_task *task;
    const gk_routine *routine;
    gk_team_shape shape;
    gk_words *words;
    slot *slots;
    slot scratch; /* the first row, if gk_step needs it for the accumulator */
    size_t bytes;
    size_t result; /* the word that made the last one */
    uint32_t held; /* the slot whose value the accumulator has */
} translation;

static size_t value_size(const translation *t)
{
    return t->shape.narrow ? sizeof(float) : sizeof(double);
}

static bool is_scalar(const translation *t, gk_insn insn)
{
    return insn.op == GK_OP_CONST || ((gk_ops[insn.op].flags & GK_UNIFORM) && !t->shape.across_bars);
}

static bool has_operands(gk_insn insn)
{
    return insn.op != GK_OP_CONST;
}

/* Among f64 slots, a quick f32 operation on f32 values is the f64 one, rounded: f64 has over twice the
 * digits. */
static bool needs_step(const translation *t, gk_insn insn)
{
    const gk_op_info *info = &gk_ops[insn.op];
    if (info->width || (insn.op >= GK_OP_KEEP && insn.op <= GK_OP_FAIL)) return true;
    if (insn.op == GK_OP_STORE) return insn.b != GK_NO_SLOT;
    if (!gk_is_pure(insn.op) || info->cost > GK_QUICK) return gk_is_pure(insn.op);
    if (t->shape.narrow || insn.type == GK_WIDE || insn.op == GK_OP_COPY) return false;
    const uint16_t operands[] = {insn.a, insn.b, insn.c};
    for (int k = 0; k < GK_MIN(info->inputs, 3); k++)
        if (!t->slots[operands[k]].narrow) return true;
    return false;
}

static void note_result(translation *t, gk_insn insn)
{
    if (insn.dst == GK_NO_SLOT) return;
    bool exact =
        insn.op == GK_OP_CONST && !((float)insn.number < insn.number || (float)insn.number > insn.number);
    t->slots[insn.dst].narrow = insn.type == GK_NARROW || exact || (gk_ops[insn.op].flags & GK_LOGIC);
}

/* Memory is given out on first use: slot 0 often needs none. */
static uint16_t offset_of(translation *t, slot *s)
{
    if (!s->placed && s->place <= GK_IN_SCALAR) {
        s->offset = (uint16_t)(t->bytes / GK_VECTOR); /* too many bytes are refused afterwards */
        t->bytes += GK_WARP * (s->place == GK_IN_ROW ? (size_t)GK_VECTOR * t->shape.vectors : value_size(t));
    }
    s->placed = true;
    return s->offset;
}

/* The slots that the bar loop touches most go to registers. What may be skipped counts for less. */
static void choose_places(translation *t)
{
    const gk_routine *routine = t->routine;
    uint32_t skipped_until = 0, held = GK_NO_SLOT;
    double weight = 0;
    for (uint32_t i = 0; i < routine->count; i++) {
        gk_insn insn = routine->code[i];
        if (insn.op == GK_OP_BEGIN || insn.op == GK_OP_NEXT) weight = insn.op == GK_OP_BEGIN;
        const uint16_t touched[] = {insn.dst, insn.a, insn.b, insn.c};
        for (int k = 0; k < (has_operands(insn) ? 4 : 1); k++) {
            if (touched[k] == GK_NO_SLOT) continue;
            if (!k || touched[k] != held)
                t->slots[touched[k]].heat += i < skipped_until ? weight / 8 : weight;
        }
        if (needs_step(t, insn)) offset_of(t, &t->scratch);
        if (is_scalar(t, insn)) t->slots[insn.dst].place = GK_IN_SCALAR;
        if (insn.op == GK_OP_SKIP && routine->code[insn.index - 1].op != GK_OP_JUMP)
            skipped_until = GK_MAX(skipped_until, insn.index);
        if (!is_scalar(t, insn)) held = insn.dst;
        note_result(t, insn);
    }
    for (int hot = 0; hot < GK_HOT && !t->scratch.placed; hot++) {
        slot *best = NULL;
        for (slot *s = t->slots + 1; s < t->slots + routine->slots; s++)
            if (s->place == GK_IN_ROW && (!best || s->heat > best->heat)) best = s;
        if (best) best->place = (uint8_t)(GK_IN_HOT + hot);
    }
}

static uint16_t address(translation *t, slot *s)
{
    return s->place >= GK_IN_HOT ? 1 + s->place - GK_IN_HOT : GK_FIRST_ROW + offset_of(t, s);
}

static void emit(translation *t, gk_word word)
{
    GK_PUSH(t->task, *t->words) = word;
}

/* Has the word that made the last result store it. Slot 0 is stored only when its reader turns out to need
 * that. */
static void store_result(translation *t, uint32_t dst)
{
    t->words->at[t->result].to = address(t, &t->slots[dst]);
}

/* A word that starts with slot `a` in the accumulator. */
static gk_word starting_with(translation *t, uint32_t a)
{
    if (a == GK_NO_SLOT || a == t->held) return (gk_word){0};
    if (t->held == 0) store_result(t, 0);
    t->held = a;
    if (t->slots[a].place != GK_IN_SCALAR) return (gk_word){.from = address(t, &t->slots[a])};
    emit(t, (gk_word){.handler = GK_H_PURE(GK_OP_COPY, 0) + GK_IN_SCALAR, .b = offset_of(t, &t->slots[a])});
    return (gk_word){0};
}

/* The place of a further operand. */
static uint32_t locate(translation *t, uint32_t operand, uint16_t *offset)
{
    if (operand == t->held) return GK_IN_ACCUMULATOR;
    *offset = offset_of(t, &t->slots[operand]);
    return t->slots[operand].place;
}

static void translate_step(translation *t, gk_insn insn, uint32_t index)
{
    if (t->held == 0 && (insn.b == 0 || insn.c == 0)) store_result(t, 0);
    gk_word word = starting_with(t, insn.a);
    uint16_t offsets[2] = {0};
    const uint16_t others[] = {insn.b, insn.c};
    for (int k = 0; k < 2; k++)
        if (others[k] != GK_NO_SLOT)
            offsets[k] = offset_of(t, &t->slots[others[k]]) + (t->slots[others[k]].place == GK_IN_SCALAR);
    emit(t, (gk_word){GK_H_STEP, word.from, offsets[0], 0, offsets[1], index});
}

static void translate_pure(translation *t, gk_insn insn)
{
    const gk_op_info *info = &gk_ops[insn.op];
    bool swap = info->inputs == 2 && insn.a != t->held &&
                (insn.b == t->held || t->slots[insn.a].place == GK_IN_SCALAR ||
                 (t->slots[insn.a].place >= GK_IN_HOT && t->slots[insn.b].place == GK_IN_ROW));
    gk_word word = insn.op == GK_OP_COPY ? (gk_word){0} : starting_with(t, swap ? insn.b : insn.a);
    if (insn.op == GK_OP_SELECT)
        word.handler = GK_H_SELECT(locate(t, insn.c, &word.c)) + locate(t, insn.b, &word.b);
    else
        word.handler = GK_H_PURE(insn.op, swap && !(info->flags & GK_COMMUTES)) +
                       locate(t, swap || info->inputs == 1 ? insn.a : insn.b, &word.b);
    emit(t, word);
}

static void translate_other(translation *t, gk_insn insn)
{
    static const uint16_t handlers[GK_OP_COUNT] = {[GK_OP_LOAD] = GK_H_LOAD,
                                                   [GK_OP_STORE] = GK_H_STORE,
                                                   [GK_OP_CELL] = GK_H_CELL,
                                                   [GK_OP_SAVE] = GK_H_SAVE,
                                                   [GK_OP_COLUMN] = GK_H_COLUMN,
                                                   [GK_OP_BAR] = GK_H_BAR,
                                                   [GK_OP_SKIP] = GK_H_SKIP_UNLESS_FALSE,
                                                   [GK_OP_JUMP] = GK_H_JUMP,
                                                   [GK_OP_NEXT] = GK_H_NEXT,
                                                   [GK_OP_END] = GK_H_END};
    gk_word word = starting_with(t, insn.a);
    word.handler = insn.op == GK_OP_SKIP && insn.shift ? GK_H_SKIP_UNLESS_TRUE : handlers[insn.op];
    word.index = insn.index;
    if (insn.op == GK_OP_LOAD && insn.b != GK_NO_SLOT)
        word.handler = GK_H_LOAD_PAST + locate(t, insn.b, &word.b);
    emit(t, word);
}

static void translate_scalar(translation *t, gk_insn insn, uint32_t index)
{
    gk_word word = {GK_H_SCALAR_CONST, .b = offset_of(t, &t->slots[insn.dst]), .index = index};
    if (insn.op == GK_OP_BAR) word.handler = GK_H_SCALAR_BAR;
    if (insn.op == GK_OP_COLUMN) {
        word.handler =
            !t->shape.narrow && insn.type == GK_NARROW ? GK_H_SCALAR_NARROW_COLUMN : GK_H_SCALAR_COLUMN;
        word.index = insn.index;
    }
    emit(t, word);
    if (t->held == insn.dst) t->held = GK_NO_SLOT;
}

static void translate(translation *t, gk_insn insn, uint32_t index)
{
    if (is_scalar(t, insn)) {
        translate_scalar(t, insn, index);
        return;
    }
    bool stepped = needs_step(t, insn);
    if (stepped)
        translate_step(t, insn, index);
    else if (gk_is_pure(insn.op))
        translate_pure(t, insn);
    else
        translate_other(t, insn);
    bool rounds = !t->shape.narrow && insn.type == GK_NARROW && !(gk_ops[insn.op].flags & GK_LOGIC) &&
                  insn.op != GK_OP_CELL;
    if (insn.dst == GK_NO_SLOT) {
        if (t->held == 0) t->held = GK_NO_SLOT;
        return;
    }
    if (rounds && !stepped) emit(t, (gk_word){.handler = GK_H_NARROW});
    t->result = t->words->count - 1;
    if (insn.dst) store_result(t, insn.dst);
    t->held = insn.dst;
}

size_t gk_translate(gk_task *task, gk_words *words, const gk_routine *routine, uint32_t first_insn,
                    gk_team_shape shape)
{
    translation t = {task, routine, shape, words, GK_NEW(task, slot, routine->slots), {0}, 0, 0, GK_NO_SLOT};
    size_t first = words->count;
    uint32_t *starts = GK_NEW(task, uint32_t, routine->count + 1);
    bool *is_target = GK_NEW(task, bool, routine->count);
    choose_places(&t);
    for (const gk_insn *insn = routine->code; insn < routine->code + routine->count; insn++)
        if (insn->op == GK_OP_SKIP || insn->op == GK_OP_JUMP || insn->op == GK_OP_NEXT)
            is_target[insn->index] = true;
    for (uint32_t i = 0; i < routine->count; i++) {
        starts[i] = (uint32_t)(words->count - first);
        if (is_target[i]) t.held = GK_NO_SLOT;
        if (routine->code[i].op != GK_OP_BEGIN) translate(&t, routine->code[i], first_insn + i);
        note_result(&t, routine->code[i]);
    }
    for (gk_word *word = words->at + first; word < words->at + words->count; word++)
        if (word->handler >= GK_H_SKIP_UNLESS_FALSE && word->handler <= GK_H_NEXT)
            word->index = starts[word->index];
    emit(&t, (gk_word){.handler = GK_H_END}); /* the interpreter reads a word ahead */
    return t.bytes;
}
