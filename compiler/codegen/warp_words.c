/* Translates bytecode to the warp interpreter's words (see kernels/interp/interp.h). It decides which slots
 * live in registers, and picks for each instruction a handler that takes its operands from where they are. */
#include "compiler/codegen/words.h"

enum {
    CANDIDATES = 6,       /* how many of the busiest slots are tried in each register */
    JUMPS = 1 << 8,       /* a flag in `next`, until `chain`: the word can jump */
    MOST_WORDS = 1 << 20, /* that a link can reach */
    DISPATCH = 3          /* what a word costs, in accesses to a row */
};

/* Each handler's number, plus 1. */
static const uint8_t handlers[GK_ACTIONS][GK_IN_ROW][GK_OPERAND_KINDS][GK_OPERAND_KINDS] = {
#define GK_HANDLER(action, d, a, b)                                                                          \
    [GK_OP_##action][GK_IN_##d][GK_IN_##a][GK_IN_##b] = GK_HANDLER_NAME(action, d, a, b) + 1,
#include "kernels/interp/handlers.def"
};

/* What is true of a slot throughout the routine. */
typedef struct {
    gk_operand_kind kind;
    bool number; /* it is needed as a number, and not only as a mask or as a GATHER's index */
    bool tuple;  /* a GATHER reads it */
    bool varies; /* something other than a CELL sets it */
    double heat; /* reads and writes a bar */
} role;

/* A slot's storage and current contents. An offset is 0 until its first use, as slot 0 often needs none. */
typedef struct {
    uint16_t value, mask, tuples;
    bool is_f32;    /* it holds an f32 at the current instruction */
    bool inverted;  /* its mask holds the negation of its truth */
    uint32_t epoch; /* its mask is up to date if this is the translation's epoch */
} slot;

enum { SPARES = 3 }; /* extra slots, for operands that must be copied to a row */

typedef struct {
    gk_task *task;
    const gk_routine *routine;
    uint32_t first_insn;
    gk_warp_shape shape;
    role *roles;
    bool *is_target;
    double *weights; /* how often each instruction runs on a bar */
    uint32_t feeds;
    bool unfit; /* only GK_WARP_GENERAL can run the routine */

    /* The rest is reset for each attempt. Until `chain` runs, a word's `next` is its own handler. */
    gk_words words;
    slot *slots;
    uint32_t *starts;
    size_t bytes;
    size_t result;  /* the word that last set the accumulator */
    uint32_t held;  /* the slot whose value is in the accumulator */
    uint32_t epoch; /* goes up at each jump target, where masks may be stale */
    uint32_t fed;
    double weight, cost;
} translation;

/* ---- Instructions ---- */

static bool is_feed(const translation *t, gk_insn insn)
{
    return (gk_ops[insn.op].flags & GK_UNIFORM) && insn.op != GK_OP_CONST && !t->shape.across_bars;
}

static bool is_logic(gk_insn insn)
{
    return gk_ops[insn.op].flags & GK_LOGIC;
}

static bool is_gather(const translation *t, gk_insn insn)
{
    return (insn.op == GK_OP_LOAD || insn.op == GK_OP_BIT) && insn.b == GK_NO_SLOT && !t->shape.across_bars &&
           !t->roles[insn.a].varies;
}

static bool is_mixed(const translation *t, gk_insn insn)
{
    return !t->shape.is_f32 && insn.type == GK_TYPE_F32;
}

static bool has_handler(int action)
{
    return handlers[action][GK_IN_A][GK_IN_A][GK_IN_A] || handlers[action][GK_IN_A][GK_IN_A][GK_IN_ROW];
}

/* Whether the instruction needs the slow path, STEP. In a routine of f64 slots, an f32 operation on f32
 * values does not: f64 has over twice the digits, so rounding the f64 result gives the same bits. */
static bool needs_step(const translation *t, gk_insn insn)
{
    if (gk_ops[insn.op].flags & GK_CONTROL) return false;
    if (!has_handler(insn.op) || (insn.op == GK_OP_BIT && !is_gather(t, insn))) return true;
    if ((insn.op == GK_OP_KEEP && insn.b != GK_NO_SLOT) || (insn.op == GK_OP_RECALL && insn.c != GK_NO_SLOT))
        return true;
    if (!is_mixed(t, insn) || insn.op == GK_OP_COPY) return false;
    const uint16_t operands[] = {insn.a, insn.b, insn.c};
    int rounded = gk_is_pure(insn.op)      ? gk_ops[insn.op].inputs
                  : insn.op == GK_OP_ENTRY ? 2
                                           : insn.op == GK_OP_KEEP;
    for (int k = 0; k < GK_MIN(rounded, 3); k++)
        if (!t->slots[operands[k]].is_f32) return true;
    return false;
}

static void note_type(translation *t, gk_insn insn)
{
    if (insn.dst == GK_NO_SLOT) return;
    bool exact =
        insn.op == GK_OP_CONST && !((float)insn.number < insn.number || (float)insn.number > insn.number);
    t->slots[insn.dst].is_f32 = insn.type == GK_TYPE_F32 || exact || is_logic(insn);
}

/* Finds the jump targets and weights. Code that a SKIP can pass over is taken to run on one bar in eight. */
static void find_paths(translation *t)
{
    const gk_insn *code = t->routine->code;
    double weight = 0;
    for (uint32_t i = 0, skipped_until = 0; i < t->routine->count; i++) {
        gk_insn insn = code[i];
        if (insn.op == GK_OP_BEGIN || insn.op == GK_OP_NEXT) weight = insn.op == GK_OP_BEGIN;
        t->weights[i] = i < skipped_until ? weight / 8 : weight;
        if (insn.op == GK_OP_SKIP && code[insn.index - 1].op != GK_OP_JUMP)
            skipped_until = GK_MAX(skipped_until, insn.index);
        if (insn.op == GK_OP_SKIP || insn.op == GK_OP_JUMP || insn.op == GK_OP_NEXT)
            t->is_target[insn.index] = true;
        if (insn.dst != GK_NO_SLOT && insn.op != GK_OP_CELL) t->roles[insn.dst].varies = true;
    }
}

static void find_roles(translation *t)
{
    for (uint32_t s = 0; s < t->routine->slots + SPARES; s++) t->roles[s].kind = GK_IN_ROW;
    for (uint32_t i = 0; i < t->routine->count; i++) {
        gk_insn insn = t->routine->code[i];
        bool stepped = needs_step(t, insn);
        const uint16_t operands[] = {insn.a, insn.b, insn.c};
        for (int k = 0; k < 3 && insn.op != GK_OP_CONST; k++) {
            if (operands[k] == GK_NO_SLOT) continue;
            role *read = &t->roles[operands[k]];
            read->tuple |= is_gather(t, insn);
            read->number |= !is_gather(t, insn) && (stepped || !gk_reads_truth(insn, k) || !read->varies);
            read->heat += t->weights[i];
        }
        t->unfit |= stepped && !gk_is_pure(insn.op) && t->shape.kind < GK_WARP_GENERAL;
        t->feeds += is_feed(t, insn) && t->feeds < GK_MOST_FEEDS;
        note_type(t, insn);
        if (insn.dst == GK_NO_SLOT) continue;
        role *set = &t->roles[insn.dst];
        set->number |= set->varies && (stepped || !is_logic(insn));
        set->heat += t->weights[i];
        if (insn.op == GK_OP_CONST || is_feed(t, insn)) set->kind = GK_IN_SCALAR;
    }
}

/* ---- Shared memory ---- */

static uint16_t reserve(translation *t, uint16_t *offset, size_t bytes)
{
    if (*offset) return *offset;
    *offset = (uint16_t)(t->bytes / GK_GRAIN); /* gk_translate checks for overflow */
    t->bytes += bytes;
    return *offset;
}

static size_t row_bytes(const translation *t)
{
    return (size_t)GK_WARP * GK_VECTOR * GK_WARP_VECTORS(t->shape.kind);
}

static uint16_t offset_of(translation *t, uint32_t s)
{
    return reserve(t, &t->slots[s].value, t->roles[s].kind == GK_IN_ROW ? row_bytes(t) : GK_VECTOR);
}

static uint16_t mask_of(translation *t, uint32_t s)
{
    return reserve(t, &t->slots[s].mask, GK_WARP * sizeof(uint32_t));
}

static uint16_t tuples_of(translation *t, uint32_t s)
{
    return reserve(t, &t->slots[s].tuples,
                   GK_MAX(row_bytes(t) / (t->shape.is_f32 ? 1 : 2), (size_t)GK_WARP * GK_VECTOR));
}

/* ---- Words ---- */

static void emit(translation *t, int handler, gk_word word)
{
    word.next |= (uint32_t)handler;
    GK_PUSH(t->task, t->words) = word;
    t->cost += DISPATCH * t->weight;
}

static void emit_bare(translation *t, int action, gk_word word)
{
    emit(t, handlers[action][GK_IN_A][GK_IN_A][GK_IN_A] - 1, word);
}

static void store_result(translation *t, uint32_t s)
{
    t->words.at[t->result].to = offset_of(t, s);
    t->cost += t->weight;
}

/* Before the accumulator is overwritten, stores slot 0, which normally lives only there, in its row. */
static void free_accumulator(translation *t)
{
    if (t->held == 0 && !t->words.at[t->result].to) store_result(t, 0);
}

/* An action on the slots a and b, either of which may be GK_NO_SLOT. */
typedef struct {
    int action;
    uint32_t a, b;
    gk_word word;
} request;

typedef struct {
    gk_operand_kind d, a, b;
    bool swapped;
    int cost; /* 0 if there is no handler */
} form;

/* Where s can be read: in the accumulator (option 0) or its own storage. GK_OPERAND_KINDS if not there. */
static int kind_for(const translation *t, uint32_t s, int option, uint32_t held)
{
    if (!option) return s == held || s == GK_NO_SLOT ? GK_IN_A : GK_OPERAND_KINDS;
    bool stored = s != GK_NO_SLOT && (s != 0 || held != 0 || t->words.at[t->result].to);
    return stored ? (int)t->roles[s].kind : GK_OPERAND_KINDS;
}

/* Finds the cheapest handler for the request, supposing that the accumulator holds the slot `held`. */
static form choose_form(const translation *t, request r, gk_operand_kind wanted, uint32_t held)
{
    bool commutes =
        r.action == GK_OP_SELECT || (r.action < GK_OP_COUNT && (gk_ops[r.action].flags & GK_COMMUTES));
    form best = {0};
    for (int choice = 0; choice < (commutes ? 16 : 8); choice++) {
        bool swapped = choice & 8;
        gk_operand_kind d = choice & 4 ? GK_IN_A : wanted;
        int a = kind_for(t, swapped ? r.b : r.a, choice & 1, held);
        int b = kind_for(t, swapped ? r.a : r.b, choice & 2, held);
        if (a == GK_OPERAND_KINDS || b == GK_OPERAND_KINDS || !handlers[r.action][d][a][b]) continue;
        int cost = 1 + DISPATCH * (d != wanted) + (a == GK_IN_ROW) + (b == GK_IN_ROW);
        if (!best.cost || cost < best.cost) best = (form){d, a, b, swapped, cost};
    }
    return best;
}

static void emit_form(translation *t, request r, form f)
{
    if (f.a >= GK_IN_ROW) r.word.a = offset_of(t, f.swapped ? r.b : r.a);
    if (f.b >= GK_IN_ROW) r.word.b = offset_of(t, f.swapped ? r.a : r.b);
    if (f.swapped && r.action == GK_OP_SELECT) r.word.mask ^= GK_INVERTED;
    emit(t, handlers[r.action][f.d][f.a][f.b] - 1, r.word);
    t->cost += t->weight * ((f.a == GK_IN_ROW) + (f.b == GK_IN_ROW));
}

static void fetch(translation *t, uint32_t s)
{
    free_accumulator(t);
    request copy = {GK_OP_COPY, s, GK_NO_SLOT, {0}};
    emit_form(t, copy, choose_form(t, copy, GK_IN_A, t->held));
    t->result = t->words.count - 1;
    t->held = s;
}

/* Gives s if it lives in a row. Otherwise copies it to a spare slot, and gives that. */
static uint32_t in_row(translation *t, uint32_t s, uint32_t spare)
{
    free_accumulator(t);
    if (t->roles[s].kind == GK_IN_ROW) return s;
    fetch(t, s);
    store_result(t, t->routine->slots + spare);
    return t->routine->slots + spare;
}

/* Emits the request and any copies that it needs. Gives where the result is: `wanted` or the accumulator. */
static gk_operand_kind perform(translation *t, request r, gk_operand_kind wanted)
{
    form f = choose_form(t, r, wanted, t->held);
    if (!f.cost) {
        free_accumulator(t);
        bool by_a = choose_form(t, r, wanted, r.a).cost, by_b = choose_form(t, r, wanted, r.b).cost;
        if (!by_a && !by_b) r.b = in_row(t, r.b, 0);
        uint32_t needed = by_b && !by_a ? r.b : r.a;
        if (t->held != needed) fetch(t, needed);
        f = choose_form(t, r, wanted, t->held);
    }
    emit_form(t, r, f);
    return f.d;
}

/* Moves the last word's result from `at`, where `perform` left it, to the slot dst. */
static void deliver(translation *t, gk_operand_kind at, uint32_t dst)
{
    gk_operand_kind kind = t->roles[dst].kind;
    if (at != GK_IN_A) {
        if (t->held == dst || t->held == 0) t->held = GK_NO_SLOT;
        return;
    }
    t->result = t->words.count - 1;
    t->held = dst;
    if (kind != GK_IN_ROW)
        emit(t, handlers[GK_OP_COPY][kind][GK_IN_A][GK_IN_A] - 1, (gk_word){0});
    else if (dst)
        store_result(t, dst);
}

/* Gives the `mask` field with which a word can test slot s. Emits a test first if that mask is stale. */
static uint16_t truth_of(translation *t, uint32_t s)
{
    slot *tested = &t->slots[s];
    if (t->roles[s].number && tested->epoch != t->epoch) {
        perform(t, (request){GK_OP_NOT, s, GK_NO_SLOT, {.mask = mask_of(t, s)}}, GK_IN_A);
        tested->inverted = true;
        tested->epoch = t->epoch;
    }
    return mask_of(t, s) | (tested->inverted ? GK_INVERTED : 0);
}

/* ---- The kinds of instruction ---- */

static void translate_logic(translation *t, gk_insn insn)
{
    request r = {insn.op, insn.a, insn.b, {.mask = mask_of(t, insn.dst)}};
    if (insn.op == GK_OP_AND || insn.op == GK_OP_OR) {
        r.word.a = truth_of(t, insn.a);
        r.word.b = truth_of(t, insn.b);
        emit_bare(t, insn.op, r.word);
    } else if (insn.op == GK_OP_BIT) {
        emit_bare(t, GK_OP_BIT, (gk_word){tuples_of(t, insn.a), .mask = r.word.mask, .index = insn.index});
    } else if (insn.op == GK_OP_NOT && !t->roles[insn.a].number) {
        r.word.a = r.word.b = truth_of(t, insn.a) ^ GK_INVERTED;
        emit_bare(t, GK_OP_AND, r.word);
    } else {
        perform(t, r, GK_IN_A);
    }
    t->slots[insn.dst].inverted = false;
    t->slots[insn.dst].epoch = t->epoch;
    if (!t->roles[insn.dst].number) return;
    emit_bare(t, GK_OP_NUMBER, (gk_word){.mask = r.word.mask});
    deliver(t, GK_IN_A, insn.dst);
}

static void translate_step(translation *t, gk_insn insn, uint32_t index)
{
    const uint16_t operands[] = {insn.a, insn.b, insn.c};
    uint16_t offsets[3] = {0};
    for (uint32_t k = 0; k < 3; k++) {
        if (operands[k] == GK_NO_SLOT) continue;
        offsets[k] = t->roles[operands[k]].kind == GK_IN_SCALAR ? offset_of(t, operands[k]) | GK_IS_SCALAR
                                                                : offset_of(t, in_row(t, operands[k], k));
    }
    bool own_row = insn.dst != GK_NO_SLOT && t->roles[insn.dst].kind == GK_IN_ROW;
    uint16_t to = offset_of(t, own_row ? insn.dst : 0);
    emit_bare(t, GK_OP_STEP,
              (gk_word){offsets[0], offsets[1], offsets[2], to, .index = t->first_insn + index});
    t->held = GK_NO_SLOT;
    if (insn.dst != GK_NO_SLOT) deliver(t, GK_IN_A, insn.dst);
}

static void translate_scalar(translation *t, gk_insn insn, uint32_t index)
{
    gk_word word = {offset_of(t, insn.dst), insn.op == GK_OP_BAR ? GK_FEED_BAR : insn.type,
                    .index = insn.index};
    if (insn.op == GK_OP_CONST)
        emit_bare(t, GK_OP_CONST, (gk_word){word.a, .index = t->first_insn + index});
    else if (t->fed < t->feeds)
        t->words.at[++t->fed] = word;
    else
        emit_bare(t, GK_OP_FEED, word);
    if (t->held == insn.dst) t->held = GK_NO_SLOT;
}

/* A bar often ends by copying P or Q to a row, for the next bar. NEXT has handlers that absorb that copy. */
static void translate_next(translation *t, gk_word word, uint32_t index)
{
    const gk_word last = t->words.at[t->words.count - 1];
    gk_operand_kind from = GK_IN_A;
    for (gk_operand_kind kind = GK_IN_P; kind <= GK_IN_Q && !t->is_target[index]; kind++)
        if (last.to && last.next + 1 == handlers[GK_OP_COPY][GK_IN_A][kind][GK_IN_A]) from = kind;
    if (from != GK_IN_A) {
        t->words.count--;
        t->cost -= DISPATCH * t->weights[index - 1];
        t->held = GK_NO_SLOT;
        word.b = last.to;
    }
    emit(t, handlers[GK_OP_NEXT][GK_IN_A][from][GK_IN_A] - 1, word);
}

/* Until `chain` runs, a jump's `index` is that of a bytecode instruction. A SKIP is merged into the previous
 * word if that word has just computed its mask. */
static void translate_control(translation *t, gk_insn insn, uint32_t index)
{
    gk_word word = {.next = JUMPS, .index = insn.index};
    if (insn.op == GK_OP_END) emit(t, GK_H_END, (gk_word){0});
    if (insn.op == GK_OP_JUMP) emit(t, GK_H_JUMP, word);
    if (insn.op == GK_OP_NEXT) translate_next(t, word, index);
    if (insn.op != GK_OP_SKIP) return;
    size_t before = t->words.count;
    word.mask = truth_of(t, insn.a) ^ (insn.wanted_truth ? 0 : GK_INVERTED);
    bool just_set = !t->roles[insn.a].number && t->routine->code[index - 1].dst == insn.a &&
                    t->routine->code[index - 1].op != GK_OP_BIT && !t->is_target[index];
    if (!just_set && t->words.count == before) {
        emit_bare(t, GK_OP_SKIP, word);
        return;
    }
    gk_word *setter = &t->words.at[t->words.count - 1];
    *setter = (gk_word){setter->a, setter->b, word.mask, 0, setter->next | JUMPS, word.index};
}

static request request_for(translation *t, gk_insn insn)
{
    request r = {insn.op, insn.a, insn.b, {.mask = insn.ring_bits, .index = insn.index}};
    if (insn.op == GK_OP_SELECT) return (request){insn.op, insn.b, insn.c, {.mask = truth_of(t, insn.a)}};
    if (insn.op == GK_OP_RECALL) return (request){insn.op, insn.b, GK_NO_SLOT, r.word};
    if (insn.op == GK_OP_LOAD && insn.b != GK_NO_SLOT) r.action = GK_OP_LOAD_PAST;
    if (insn.op == GK_OP_STORE && insn.b != GK_NO_SLOT) r.action = GK_OP_SCATTER;
    if (!is_gather(t, insn)) return r;
    r.word.a = tuples_of(t, insn.a);
    return (request){GK_OP_GATHER, GK_NO_SLOT, GK_NO_SLOT, r.word};
}

static void translate_value(translation *t, gk_insn insn)
{
    if (insn.dst == GK_NO_SLOT) {
        perform(t, request_for(t, insn), GK_IN_A);
        return;
    }
    const role *dst = &t->roles[insn.dst];
    if (dst->tuple) emit_bare(t, GK_OP_INDEX, (gk_word){tuples_of(t, insn.dst), .index = insn.index});
    if (!dst->number) return;
    bool exact =
        insn.op == GK_OP_CELL || insn.op == GK_OP_SELECT || insn.op == GK_OP_KEEP || insn.op == GK_OP_RECALL;
    bool rounds = is_mixed(t, insn) && !exact;
    gk_operand_kind at =
        perform(t, request_for(t, insn), rounds || dst->kind == GK_IN_ROW ? GK_IN_A : dst->kind);
    if (rounds) emit_bare(t, GK_OP_TO_F32, (gk_word){0});
    deliver(t, at, insn.dst);
}

static void translate(translation *t, gk_insn insn, uint32_t index)
{
    bool stepped = needs_step(t, insn);
    if (gk_ops[insn.op].flags & GK_CONTROL)
        translate_control(t, insn, index);
    else if (insn.op == GK_OP_CONST || is_feed(t, insn))
        translate_scalar(t, insn, index);
    else if (stepped)
        translate_step(t, insn, index);
    else if (is_logic(insn))
        translate_logic(t, insn);
    else
        translate_value(t, insn);
    if (t->held == 0 && insn.dst != 0) t->held = GK_NO_SLOT;
    if (insn.dst != GK_NO_SLOT && (stepped || !is_logic(insn))) t->slots[insn.dst].epoch = 0;
    note_type(t, insn);
}

/* ---- The routine ---- */

/* Translates the routine with the current choice of registers, and gives the estimated cost of a bar. */
static double attempt(translation *t)
{
    for (uint32_t s = 0; s < t->routine->slots + SPARES; s++) t->slots[s] = (slot){0};
    t->words.count = t->result = t->fed = 0;
    t->bytes = GK_SPARE;
    t->held = GK_NO_SLOT;
    t->epoch = 1;
    t->cost = 0;
    for (uint32_t i = 0; i <= t->feeds; i++) GK_PUSH(t->task, t->words) = (gk_word){.a = (uint16_t)t->feeds};
    for (uint32_t i = 0; i < t->routine->count; i++) {
        t->starts[i] = (uint32_t)t->words.count;
        t->weight = t->weights[i];
        if (t->is_target[i]) t->held = GK_NO_SLOT, t->epoch++;
        translate(t, t->routine->code[i], i);
    }
    return t->cost;
}

/* Chooses the slots for P and Q. The gain depends on which handlers exist, so each busy slot is tried. */
static void fill_registers(translation *t)
{
    role *busiest[CANDIDATES] = {0};
    for (role *r = t->roles + 1; r < t->roles + t->routine->slots; r++) {
        role *moving = r->number && r->kind == GK_IN_ROW && r->heat > 0 ? r : NULL;
        for (int i = 0; i < CANDIDATES && moving; i++) {
            role *other = busiest[i];
            if (!other || moving->heat > other->heat) busiest[i] = moving, moving = other;
        }
    }
    double least = attempt(t);
    for (gk_operand_kind kind = GK_IN_P; kind <= GK_IN_Q; kind++) {
        role *best = NULL;
        for (int i = 0; i < CANDIDATES && busiest[i]; i++) {
            if (busiest[i]->kind != GK_IN_ROW) continue;
            busiest[i]->kind = kind;
            if (attempt(t) < least) least = t->cost, best = busiest[i];
            busiest[i]->kind = GK_IN_ROW;
        }
        if (best) best->kind = kind;
    }
}

static uint32_t link_to(const translation *t, size_t word)
{
    return (uint32_t)(word * sizeof(gk_word) << 8) | (uint8_t)t->words.at[word].next;
}

/* Appends the words to `words`, with their `next` fields and jump targets turned into links. */
static void chain(const translation *t, gk_words *words)
{
    for (uint32_t i = 0, first = 1 + t->feeds; i < t->words.count; i++) {
        gk_word word = t->words.at[i];
        if (word.next & JUMPS) word.index = link_to(t, t->starts[word.index]);
        word.next = link_to(t, GK_MIN(GK_MAX(i + 1, first), t->words.count - 1));
        GK_PUSH(t->task, *words) = word;
    }
}

size_t gk_translate(gk_task *task, gk_words *words, const gk_routine *routine, uint32_t first_insn,
                    gk_warp_shape shape)
{
    translation t = {.task = task, .routine = routine, .first_insn = first_insn, .shape = shape};
    t.roles = GK_NEW(task, role, routine->slots + SPARES);
    t.slots = GK_NEW(task, slot, routine->slots + SPARES);
    t.is_target = GK_NEW(task, bool, routine->count);
    t.weights = GK_NEW(task, double, routine->count);
    t.starts = GK_NEW(task, uint32_t, routine->count);
    find_paths(&t);
    find_roles(&t);
    if (t.unfit) return SIZE_MAX;
    if (shape.kind != GK_WARP_GENERAL) fill_registers(&t);
    attempt(&t);
    chain(&t, words);
    return t.bytes / GK_GRAIN > UINT16_MAX || t.words.count > MOST_WORDS ? SIZE_MAX : t.bytes;
}
