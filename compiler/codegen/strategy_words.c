/* Translates bytecode to the strategy interpreter's words (see kernels/interp/interp.h). Each comparison sets
 * a bit of one register, and any word can test several of those bits. So `and`, `or` and `not` need no words:
 * this only notes, for each truth, the condition that it stands for. */
#include "compiler/codegen/words.h"

enum {
    MULTIPLIES = GK_COMPUTES | GK_ROW_OF_MINUS_0, /* adding -0 changes no number */
    MOST_ROWS = 256,
    MOST_TESTED = 6,     /* bits in a condition, so that a long chain of `and` frees its bits as it goes */
    SPARE_BIT = 31,      /* which a word that only jumps sets */
    FURTHEST_MERGE = 64, /* instructions from a SELECT to the one that it is merged into */
    MOST_WORDS = 1 << (32 - GK_WORD_NUMBER)
};

/* Holds where the bits `care` are as in `want`; or if it is negated, everywhere else. */
typedef struct {
    uint32_t care, want;
    bool negated;
} condition;

typedef struct {
    bool is_number;  /* it is read as a number, and so has to be in its row */
    bool is_carried; /* it may be read on the next bar */
    bool varies;     /* something other than a CELL or a CONST sets it */
    bool is_touched; /* a word of the bar has used its row so far */
    uint32_t row;    /* plus 1; 0 until it has one */
    bool is_known;   /* `when` is its truth */
    bool is_pending; /* its SELECT has no word yet, and would give the slot `chosen` where `when` holds */
    condition when;
    uint32_t chosen;
} slot;

typedef struct {
    gk_task *task;
    const gk_routine *routine;
    uint32_t first_insn;
    bool keeps_truths; /* in bits; otherwise each goes to a row, which is slower but never runs out of bits */
    bool has_loops, unfit;
    bool *is_target;
    slot *slots;
    gk_strategy_words words, bits, feeds;
    uint32_t form, rows;
    uint32_t taken;         /* the bits that the instruction at hand has taken */
    uint32_t skipped_until; /* the instructions before this one may be jumped over */
    bool is_open;           /* the last word is a comparison to which a jump can be added */
} translation;

static uint32_t operand(gk_insn insn, int k)
{
    return insn.op == GK_OP_CONST ? GK_NO_SLOT : (const uint16_t[]){insn.a, insn.b, insn.c}[k];
}

static bool reads(gk_insn insn, uint32_t s)
{
    return operand(insn, 0) == s || operand(insn, 1) == s || operand(insn, 2) == s;
}

static void find_roles(translation *t)
{
    for (const gk_insn *insn = t->routine->code; insn->op != GK_OP_END; insn++) {
        for (int k = 0; k < 3; k++)
            if (operand(*insn, k) != GK_NO_SLOT && !gk_reads_truth(*insn, k))
                t->slots[operand(*insn, k)].is_number = true;
        if (insn->op == GK_OP_CELL || insn->op == GK_OP_COPY)
            t->slots[insn->dst].is_carried = t->slots[insn->dst].is_number = true;
        if (insn->dst != GK_NO_SLOT && insn->op != GK_OP_CELL && insn->op != GK_OP_CONST)
            t->slots[insn->dst].varies = true;
        if (insn->op == GK_OP_SKIP || insn->op == GK_OP_JUMP) t->is_target[insn->index] = true;
        if (insn->op == GK_OP_ACCOUNT) t->form = insn->index;
        t->has_loops |= insn->op == GK_OP_JUMP;
        t->unfit |= insn->op == GK_OP_BIN_ADD || insn->op == GK_OP_FAIL;
        for (uint32_t s = 1; insn->op == GK_OP_ACCOUNT && s <= insn->variables; s++)
            t->slots[s] = (slot){.is_number = true, .is_carried = true, .varies = true, .row = ++t->rows};
    }
}

/* ---- Words ---- */

static uint32_t row_of(translation *t, uint32_t s)
{
    if (s == GK_NO_SLOT) return GK_ROW_OF_0;
    if (!t->slots[s].row) t->slots[s].row = ++t->rows;
    t->slots[s].is_touched = true;
    return t->slots[s].row - 1;
}

static gk_strategy_word *last_word(const translation *t)
{
    return &t->words.at[t->words.count - 1];
}

static gk_strategy_word *emit(translation *t, uint32_t does, uint32_t a, uint32_t b, uint32_t result)
{
    const uint32_t rows =
        a << 8 * GK_BYTE_A | a << 8 * GK_BYTE_OTHER_A | b << 8 * GK_BYTE_B | result << 8 * GK_BYTE_RESULT;
    GK_PUSH(t->task, t->words) = (gk_strategy_word){.rows = rows, .does = does};
    t->is_open = false;
    return last_word(t);
}

/* Emits a word that copies the row `yes` where the condition holds, and `no` elsewhere. */
static void emit_choice(translation *t, condition c, uint32_t yes, uint32_t no, uint32_t result)
{
    gk_strategy_word *word = emit(t, MULTIPLIES, c.negated ? no : yes, GK_ROW_OF_1, result);
    word->rows ^= (yes ^ no) << 8 * GK_BYTE_OTHER_A;
    word->care = c.care, word->want = c.want;
}

/* Gives the last word a bit that no slot's condition needs, and gives the condition that this bit is set. */
static condition give_bit(translation *t)
{
    uint32_t needed = t->taken | ((1U << t->bits.count) - 1) | 1U << SPARE_BIT;
    for (const slot *s = t->slots; s < t->slots + t->routine->slots; s++)
        if (s->is_known || s->is_pending) needed |= s->when.care;
    t->unfit |= needed == UINT32_MAX;
    const int bit = t->unfit ? 0 : __builtin_ctz(~needed);
    last_word(t)->does |= (uint32_t)bit;
    t->taken |= 1U << bit;
    return (condition){1U << bit, 1U << bit, false};
}

static condition compare(translation *t, uint32_t outcomes, uint32_t a, uint32_t b)
{
    emit(t, GK_COMPARES | outcomes, a, b, 0);
    t->is_open = true;
    return give_bit(t);
}

/* ---- Conditions ---- */

static condition negate(condition c)
{
    if (__builtin_popcount(c.care) == 1) return (condition){c.care, c.want ^ c.care, false};
    return (condition){c.care, c.want, !c.negated};
}

static condition in_one_bit(translation *t, condition c)
{
    gk_strategy_word *word = emit(t, GK_COMPARES | GK_IF_MET, 0, 0, 0);
    word->care = c.care, word->want = c.want;
    return c.negated ? negate(give_bit(t)) : give_bit(t);
}

static condition both(translation *t, condition x, condition y)
{
    if (x.negated || __builtin_popcount(x.care) > MOST_TESTED) x = in_one_bit(t, x);
    if (y.negated || __builtin_popcount(y.care) > MOST_TESTED || ((x.want ^ y.want) & x.care & y.care))
        y = in_one_bit(t, y);
    return (condition){x.care | y.care, x.want | y.want, false};
}

static condition truth_of(translation *t, uint32_t s)
{
    if (t->slots[s].is_known) return t->slots[s].when;
    return compare(t, GK_IF_LESS | GK_IF_GREATER, row_of(t, s), GK_ROW_OF_0);
}

/* The condition for an instruction that gives a truth. */
static condition translate_logic(translation *t, gk_insn insn, uint32_t bit)
{
    if (insn.op == GK_OP_BIT) return (condition){1U << bit, 1U << bit, false};
    if (insn.op == GK_OP_NOT) return negate(truth_of(t, insn.a));
    if (insn.op == GK_OP_AND || insn.op == GK_OP_OR) {
        const condition x = truth_of(t, insn.a), y = truth_of(t, insn.b);
        return insn.op == GK_OP_AND ? both(t, x, y) : negate(both(t, negate(x), negate(y)));
    }
    const uint32_t a = row_of(t, insn.a);
    if (insn.op == GK_OP_ISNAN) return negate(compare(t, GK_IF_EQUAL, a, a));
    const uint32_t outcomes = (insn.op != GK_OP_EQ ? GK_IF_LESS : 0) |
                              (insn.op == GK_OP_NE ? GK_IF_GREATER : 0) |
                              (insn.op == GK_OP_EQ || insn.op == GK_OP_LE ? GK_IF_EQUAL : 0);
    return compare(t, outcomes, a, row_of(t, insn.b));
}

/* ---- SELECTs ----
 *
 * An assignment under several `if`s is a SELECT for each of them, and all fall back on the old value. One
 * word can test all their conditions, so an inner one is left pending until the outermost. */

static bool is_read_later(const gk_insn *from, uint32_t s)
{
    while (!reads(*from, s) && from->dst != s && from->op != GK_OP_END) from++;
    return reads(*from, s);
}

/* Whether only a SELECT that falls back on `other` reads what `select` gives, while both its values last. */
static bool can_wait(const translation *t, const gk_insn *select, uint32_t chosen, uint32_t other)
{
    const uint32_t own = select->dst;
    if (t->has_loops || !t->keeps_truths || t->slots[own].is_carried || own == other) return false;
    for (const gk_insn *next = select + 1; next < select + FURTHEST_MERGE && next->op != GK_OP_NEXT; next++) {
        if (reads(*next, own))
            return next->op == GK_OP_SELECT && next->a != own &&
                   ((next->b == own && next->c == other) || (next->c == own && next->b == other)) &&
                   (next->dst == own || !is_read_later(next + 1, own));
        if (next->dst == chosen || next->dst == other || next->dst == own) break;
        if (gk_ops[next->op].flags & GK_EFFECT) break; /* its word overwrites slot 0 */
    }
    return false;
}

static void translate_select(translation *t, const gk_insn *insn)
{
    condition c = truth_of(t, insn->a);
    const bool swaps = t->slots[insn->c].is_pending ||
                       (!t->slots[insn->b].is_pending && can_wait(t, insn, insn->c, insn->b));
    const uint32_t other = swaps ? insn->b : insn->c;
    uint32_t chosen = swaps ? insn->c : insn->b;
    if (swaps) c = negate(c);
    if (t->slots[chosen].is_pending) {
        c = both(t, c, t->slots[chosen].when);
        t->slots[chosen].is_pending = false;
        chosen = t->slots[chosen].chosen;
    }
    slot *result = &t->slots[insn->dst];
    result->is_known = false;
    result->is_pending = can_wait(t, insn, chosen, other);
    result->when = c, result->chosen = chosen;
    if (!result->is_pending) emit_choice(t, c, row_of(t, chosen), row_of(t, other), row_of(t, insn->dst));
}

/* ---- The other instructions ---- */

/* Until the routine is complete, a jump's target is an instruction of the bytecode. */
static void translate_jump(translation *t, gk_insn insn)
{
    condition jumps = {0}; /* always */
    if (insn.op == GK_OP_SKIP) jumps = insn.wanted_truth ? negate(truth_of(t, insn.a)) : truth_of(t, insn.a);
    gk_strategy_word *word = t->is_open ? last_word(t) : emit(t, GK_COMPARES | SPARE_BIT, 0, 0, 0);
    word->does |= (jumps.negated ? GK_JUMPS_UNLESS_MET : GK_JUMPS_IF_MET) | insn.index << GK_WORD_NUMBER;
    word->care = jumps.care, word->want = jumps.want;
    t->skipped_until = GK_MAX(t->skipped_until, insn.index);
    t->is_open = false;
}

/* Has the interpreter read a series at the start of each bar. It can go straight to its slot unless the
 * slot's old value is still needed. */
static void add_feed(translation *t, gk_insn insn, uint32_t index)
{
    const slot *own = &t->slots[insn.dst];
    const bool is_direct = !own->is_touched && !(own->is_carried && index < t->skipped_until);
    const uint32_t result = row_of(t, insn.dst), row = is_direct ? result : t->rows++;
    GK_PUSH(t->task, t->feeds) = (gk_strategy_word){row_of(t, insn.a), .care = row, .want = insn.index};
    if (!is_direct) emit(t, MULTIPLIES, row, GK_ROW_OF_1, result);
}

static void translate_value(translation *t, gk_insn insn, uint32_t index)
{
    const bool is_f32 = insn.type == GK_TYPE_F32;
    const bool loads = (insn.op == GK_OP_COLUMN || insn.op == GK_OP_LOAD) && insn.b == GK_NO_SLOT && !is_f32;
    if (loads && t->feeds.count < GK_STRATEGY_FEEDS && !t->has_loops &&
        (insn.a == GK_NO_SLOT || !t->slots[insn.a].varies)) {
        add_feed(t, insn, index);
        return;
    }
    const uint32_t a = row_of(t, operand(insn, 0)), b = row_of(t, operand(insn, 1)),
                   c = row_of(t, operand(insn, 2));
    const uint32_t result = row_of(t, insn.dst == GK_NO_SLOT ? 0 : insn.dst);
    const bool is_short = gk_is_pure(insn.op) && !(gk_ops[insn.op].flags & GK_BULKY);
    const uint32_t op = loads ? GK_OP_LOAD : is_short ? insn.op + is_f32 * GK_OP_COUNT : GK_OP_END;
    switch (op) {
    case GK_OP_ADD: emit(t, GK_COMPUTES | b, a, GK_ROW_OF_1, result); break;
    case GK_OP_SUB: emit(t, GK_COMPUTES | a, b, GK_ROW_OF_MINUS_1, result); break;
    case GK_OP_MUL: emit(t, MULTIPLIES, a, b, result); break;
    case GK_OP_COPY: emit(t, MULTIPLIES, a, GK_ROW_OF_1, result); break;
    case GK_OP_NEG: emit(t, MULTIPLIES, a, GK_ROW_OF_MINUS_1, result); break;
    default:
        emit(t, GK_IS_SLOW | c | op << GK_WORD_NUMBER, a, b, result)->want =
            loads ? insn.index : t->first_insn + index;
    }
}

/* The number of the bit that stands for a BIT instruction, or GK_MOST_BITS if it has none. */
static uint32_t bit_of(const translation *t, gk_insn insn)
{
    for (uint32_t i = 0; i < t->bits.count; i++)
        if (t->bits.at[i].want == insn.index && t->bits.at[i].rows == t->slots[insn.a].row - 1) return i;
    return GK_MOST_BITS;
}

static void translate(translation *t, const gk_insn *insn, uint32_t index)
{
    const uint32_t bit = insn->op == GK_OP_BIT ? bit_of(t, *insn) : 0;
    /* The bar's number, 0 and 1 are in fixed rows. */
    const bool has_row = insn->op == GK_OP_BAR || (insn->op == GK_OP_CONST && !signbit(insn->number) &&
                                                   (insn->number == 0 || insn->number == 1));
    t->taken = 0;
    if (insn->op == GK_OP_SKIP || insn->op == GK_OP_JUMP) {
        translate_jump(t, *insn);
    } else if (gk_ops[insn->op].flags & GK_CONTROL) {
        if (insn->op != GK_OP_ACCOUNT) emit(t, GK_STOPS, 0, 0, 0);
        for (uint32_t s = 0; s < t->routine->slots; s++) t->slots[s].is_touched = false;
    } else if (has_row) {
        t->slots[insn->dst].row = 1 + (insn->op == GK_OP_BAR ? GK_ROW_OF_BAR : (uint32_t)insn->number);
    } else if (insn->op == GK_OP_SELECT) {
        translate_select(t, insn);
    } else if ((gk_ops[insn->op].flags & GK_LOGIC) && bit < GK_MOST_BITS) {
        const condition c = translate_logic(t, *insn, bit);
        slot *result = &t->slots[insn->dst];
        result->when = c;
        result->is_known = t->keeps_truths && !result->is_carried;
        if (result->is_number || !result->is_known)
            emit_choice(t, c, GK_ROW_OF_1, GK_ROW_OF_0, row_of(t, insn->dst));
    } else {
        translate_value(t, *insn, index);
        if (insn->dst != GK_NO_SLOT) t->slots[insn->dst].is_known = false;
    }
}

/* ---- The routine ---- */

/* Gives the number of the first word of each instruction. */
static const uint32_t *translate_all(translation *t)
{
    const gk_insn *code = t->routine->code;
    uint32_t *starts = GK_NEW(t->task, uint32_t, t->routine->count);
    t->slots = GK_NEW(t->task, slot, t->routine->slots);
    t->is_target = GK_NEW(t->task, bool, t->routine->count);
    find_roles(t);
    for (uint32_t i = 0; i < t->routine->count; i++)
        if (code[i].op == GK_OP_BIT && t->bits.count < GK_MOST_BITS && bit_of(t, code[i]) == GK_MOST_BITS)
            GK_PUSH(t->task, t->bits) = (gk_strategy_word){row_of(t, code[i].a), .want = code[i].index};
    for (uint32_t i = 0; i < t->routine->count && t->rows <= MOST_ROWS; i++) {
        starts[i] = (uint32_t)t->words.count;
        t->is_open &= !t->is_target[i];
        translate(t, &code[i], i);
    }
    return starts;
}

static void append(gk_task *task, gk_strategy_words *words, gk_strategy_words more)
{
    GK_EACH_IN (gk_strategy_word, word, more) GK_PUSH(task, *words) = *word;
}

/* A routine that runs out of bits is translated again, with its truths in rows. */
size_t gk_translate_strategy(gk_task *task, gk_strategy_words *words, const gk_routine *routine,
                             uint32_t first_insn)
{
    for (int keeps_truths = 2; keeps_truths-- && routine->count < MOST_WORDS;) {
        translation t = {task,
                         routine,
                         first_insn,
                         .keeps_truths = keeps_truths,
                         .form = UINT32_MAX,
                         .rows = GK_FIRST_VARIABLE_ROW};
        const uint32_t *starts = translate_all(&t);
        const uint32_t bits = (uint32_t)t.bits.count, feeds = (uint32_t)t.feeds.count,
                       first = 1 + bits + feeds;
        const uint32_t rows = t.rows + (bits + 1) / 2;
        if (t.unfit || rows > MOST_ROWS || first + t.words.count > MOST_WORDS) continue;
        GK_EACH_IN (gk_strategy_word, word, t.words)
            if (word->does & (GK_JUMPS_IF_MET | GK_JUMPS_UNLESS_MET))
                word->does = word->does % (1 << GK_WORD_NUMBER) |
                             (first + starts[word->does >> GK_WORD_NUMBER]) << GK_WORD_NUMBER;
        GK_PUSH(task, *words) = (gk_strategy_word){t.form, bits, t.rows, feeds}; /* a gk_strategy_header */
        append(task, words, t.bits);
        append(task, words, t.feeds);
        append(task, words, t.words);
        return (size_t)rows * GK_WARP * sizeof(double);
    }
    return SIZE_MAX;
}
