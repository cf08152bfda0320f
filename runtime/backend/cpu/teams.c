/* The CPU's interpreter for a routine with operations across symbols. It runs each instruction over all the
 * lanes of a work item, which are one large team or several small ones.
 *
 * Much of a portfolio's bar is the same for all its symbols: the equity, its statistics, and whether any
 * order waits. So a slot whose lanes all have one value holds just that number, and what is computed only
 * from such slots is computed once. */
#include "runtime/backend/engine.h"

#include "kernels/ops/across.h"
#include "kernels/ops/execute.h"
#include "runtime/backend/cpu/across.h"
#include "runtime/backend/cpu/targets.h"

enum { LINE = 64, MOST_UNROLLED_COST = 2 /* of an operation whose loop over a row is unrolled */ };

typedef struct {
    const double *row; /* `own`, or a row of a series; NULL while there is only the number */
    double *own, number;
    bool same;   /* every lane has the number */
    bool rising; /* lane i has the number plus i */
} slot;

typedef struct {
    const gk_launch_args *args;
    gk_cpu_meeting meeting;
    gk_coord at; /* of the first lane */
    size_t lanes;
    double *spare;
} machine;

#define EACH _Pragma("GCC ivdep") for (size_t i = 0; i < n; i++)
#define EACH_UNROLLED _Pragma("GCC ivdep") GK_CPU_UNROLLED for (size_t i = 0; i < n; i++)

GK_INLINE void set_number(slot *s, double number)
{
    if (!s->same || gk_bits_f64(s->number) != gk_bits_f64(number))
        *s = (slot){.own = s->own, .number = number, .same = true};
}

/* Gives the slot's own row, for the caller to fill. */
GK_INLINE double *set_row(slot *s)
{
    *s = (slot){.row = s->own, .own = s->own};
    return s->own;
}

GK_INLINE const double *row_of(slot *s, size_t n)
{
    if (s->row) return s->row;
    double *own = s->own;
    const double number = s->number;
    EACH_UNROLLED own[i] = number;
    return s->row = own;
}

GK_INLINE void copy(slot *to, const slot *from, size_t n)
{
    if (from->same)
        set_number(to, from->number);
    else if (from->row != from->own)
        *to = (slot){.row = from->row, .own = to->own};
    else if (to != from)
        memcpy(set_row(to), from->row, n * sizeof *to->own);
}

/* A row of truths is often the same in all lanes. Where it is not, this usually stops early. */
GK_INLINE void notice_if_same(slot *s, size_t lanes)
{
    enum { AT_ONCE = 64 };
    const double number = *s->row;
    for (size_t first = 0; first < lanes; first += AT_ONCE) {
        const double *row = s->row + first;
        const size_t n = GK_MIN(AT_ONCE, lanes - first);
        uint64_t unlike = 0;
        EACH_UNROLLED unlike |= gk_bits_f64(row[i]) ^ gk_bits_f64(number);
        if (unlike) return;
    }
    s->same = true;
    s->number = number;
}

GK_INLINE bool any_is(const slot *s, bool truth, size_t n)
{
    if (s->same) return gk_holds_f64(s->number) == truth;
    const double *row = s->row;
    uint64_t holding = 0;
    EACH_UNROLLED holding += gk_holds_f64(row[i]) ? 1 : 0;
    return holding != (truth ? 0 : n);
}

GK_INLINE void read_cell(const machine *m, const gk_insn *insn, slot *to)
{
    const size_t n = m->lanes;
    const double *cell = gk_row(m->args->cells, m->args, insn->index, m->at.lane);
    uint64_t unlike = 0, stray = 0;
    EACH
    {
        unlike |= gk_bits_f64(cell[i]) ^ gk_bits_f64(*cell);
        stray |= gk_bits_f64(cell[i]) ^ gk_bits_f64(*cell + (int32_t)i);
    }
    memcpy(set_row(to), cell, n * sizeof *cell);
    to->number = *cell;
    to->same = !unlike;
    to->rising = !stray;
}

/* Runs a LOAD whose lanes all have the same lag. */
GK_INLINE void load(const machine *m, const gk_insn *insn, slot *to, const slot *tuples, double lag)
{
    const size_t n = m->lanes;
    const gk_series series = m->args->series[insn->index];
    const int32_t bar = m->at.bar - gk_lag_f64(lag);
    const double *at = tuples->row;
    if (!gk_has_bar(series, bar)) {
        set_number(to, NAN);
    } else if (series.type == GK_TYPE_F32 || insn->type == GK_TYPE_F32) {
        double *d = set_row(to);
        EACH d[i] = gk_load_f32(series, bar, (uint32_t)at[i]);
    } else if (tuples->rising) {
        *to = (slot){.row = (const double *)gk_locate(series, bar, (uint32_t)tuples->number), .own = to->own};
    } else {
        const double *values = (const double *)gk_locate(series, bar, 0);
        double *d = set_row(to);
        EACH d[i] = values[(int32_t)at[i]];
    }
}

/* Runs a BIT whose lanes read neighbouring values, from `first` on. */
GK_INLINE void load_bits(const machine *m, const gk_insn *insn, slot *to, uint32_t first)
{
    const size_t n = m->lanes;
    const gk_series series = m->args->series[insn->index];
    const uint32_t *words = gk_bits_word(series, m->at.bar, first), mask = gk_bit_mask(series, m->at.bar);
    uint32_t unlike = 0;
    EACH_UNROLLED unlike |= words[i] ^ *words;
    if (unlike & mask) {
        double *row = set_row(to);
        EACH row[i] = (int32_t)((words[i] & mask) != 0);
    } else {
        set_number(to, (*words & mask) != 0);
    }
}

static void meet(machine *m, const gk_insn *insn, slot *to, slot *x, slot *y)
{
    const bool grouped = insn->b != GK_NO_SLOT;
    if (x->same && isnan(x->number)) {
        set_number(to, gk_ranks(insn->op) || insn->op == GK_OP_XAT ? NAN : gk_fold_none(insn->op));
        return;
    }
    if (x->same && insn->op == GK_OP_XANY && !grouped) {
        set_number(to, gk_holds_f64(x->number));
        return;
    }
    m->meeting.x = row_of(x, m->lanes);
    m->meeting.y = grouped ? row_of(y, m->lanes) : m->meeting.x;
    if (m->lanes == m->meeting.size && gk_folds(insn->op, grouped, UINT32_MAX)) {
        set_number(to, gk_fold_on_cpu(&m->meeting, *insn));
        return;
    }
    m->meeting.results = m->spare;
    gk_meet_on_cpu(&m->meeting, *insn, (uint32_t)m->lanes);
    m->spare = to->own;
    *to = (slot){.row = m->meeting.results, .own = m->meeting.results};
}

static __attribute__((noinline)) double execute(const machine *m, const gk_insn *insn, uint32_t lane,
                                                double a, double b, double c)
{
    return gk_execute(m->args, *insn, (gk_coord){m->at.lane + lane, m->at.bar}, a, b, c, true);
}

GK_INLINE void run_rows(const machine *m, const gk_insn *insn, double *d, const double *a, const double *b,
                        const double *c)
{
    const size_t n = m->lanes;
#define ROWS_1 (a[i])
#define ROWS_2 (a[i], b[i])
#define ROWS_3 (a[i], b[i], c[i])
    // clang-format off
    switch (2 * insn->op + insn->type) {
#define GK_PURE(id, name, inputs, cost, flags)                                                               \
    case 2 * GK_OP_##id + GK_TYPE_F64:                                                                       \
        if ((cost) <= MOST_UNROLLED_COST) EACH_UNROLLED d[i] = gk_##name##_f64 ROWS_##inputs;                \
        else EACH d[i] = gk_##name##_f64 ROWS_##inputs;                                                      \
        return;                                                                                              \
    case 2 * GK_OP_##id + GK_TYPE_F32: EACH d[i] = gk_##name##_f32 ROWS_##inputs; return;
#include "kernels/abi/ops.def"
    default: break;
    }
    // clang-format on
    if (insn->op == GK_OP_STORE && insn->type == GK_TYPE_F64)
        memcpy(gk_address_f64(m->args->series[insn->index], m->at), a, n * sizeof *a);
    else if (insn->op == GK_OP_SAVE && m->at.bar == m->args->end - 1)
        memcpy(gk_row(m->args->cells, m->args, insn->index, m->at.lane), a, n * sizeof *a);
    else if (insn->op != GK_OP_SAVE)
        for (uint32_t i = 0; i < n; i++) d[i] = execute(m, insn, i, a[i], b[i], c[i]);
}

/* Runs an instruction that is no jump. Slot s is slots[s + 1], so that GK_NO_SLOT wraps around to a 0. */
GK_INLINE void step(machine *m, const gk_insn *insn, slot *slots, slot *unused)
{
    const size_t n = m->lanes;
    const int op = insn->op;
    slot *d = insn->dst == GK_NO_SLOT ? unused : slots + insn->dst + 1;
    if (op == GK_OP_CONST || op == GK_OP_BAR) {
        set_number(d, op == GK_OP_BAR ? m->at.bar : insn->number);
        return;
    }
    slot *a = slots + (uint16_t)(insn->a + 1), *b = slots + (uint16_t)(insn->b + 1),
         *c = slots + (uint16_t)(insn->c + 1);
    const bool same = a->same && b->same && c->same;
    const bool reads = op == GK_OP_COLUMN || op == GK_OP_LOAD || op == GK_OP_BIT || op == GK_OP_ENTRY;
    if (a->same && insn->type == GK_TYPE_F64 && op == GK_OP_SELECT) {
        copy(d, gk_holds_f64(a->number) ? b : c, n);
    } else if (same && insn->type == GK_TYPE_F64 && gk_is_pure(op)) {
        set_number(d, gk_apply_f64(op, a->number, b->number, c->number));
    } else if (same && (gk_is_pure(op) || reads)) {
        set_number(d, execute(m, insn, 0, a->number, b->number, c->number));
    } else if (op == GK_OP_CELL) {
        read_cell(m, insn, d);
    } else if (op == GK_OP_LOAD && b->same) {
        load(m, insn, d, a, b->number);
    } else if (op == GK_OP_BIT && a->rising) {
        load_bits(m, insn, d, (uint32_t)a->number);
    } else if (gk_is_across(op)) {
        meet(m, insn, d, a, b);
    } else {
        const double *x = row_of(a, n), *y = row_of(b, n), *z = row_of(c, n);
        run_rows(m, insn, set_row(d), x, y, z);
        if (gk_ops[op].flags & GK_LOGIC) notice_if_same(d, n);
    }
}

GK_INLINE void run(machine *m, const gk_routine *routine, slot *slots, int32_t end)
{
    for (const gk_insn *next = routine->code; next->op != GK_OP_END;) {
        const gk_insn *insn = next++;
        bool jumps = insn->op == GK_OP_JUMP;
        if (insn->op == GK_OP_SKIP)
            jumps = !any_is(slots + insn->a + 1, insn->wanted_truth, m->lanes);
        else if (insn->op == GK_OP_NEXT)
            m->at.bar += jumps = m->at.bar + 1 < end;
        else if (!jumps && insn->op != GK_OP_BEGIN)
            step(m, insn, slots, slots + routine->slots + 1);
        if (jumps) next = routine->code + insn->index;
    }
}

typedef void interpreter(machine *m, const gk_routine *routine, slot *slots, int32_t end);

#define INTERPRETER(name, ...)                                                                               \
    static __attribute__((__VA_ARGS__)) void name(machine *m, const gk_routine *routine, slot *slots,        \
                                                  int32_t end)                                               \
    {                                                                                                        \
        run(m, routine, slots, end);                                                                         \
    }

INTERPRETER(run_plain, noinline)
#ifdef GK_WITH_AVX
INTERPRETER(run_avx2, GK_AVX2)
INTERPRETER(run_avx512, GK_AVX512)
#endif

void gk_cpu_teams(gk_task *task, const gk_routine *routine, const gk_launch_args *args, uint32_t item)
{
    const gk_lane_range range = gk_item_range(args, item);
    const size_t count = (size_t)routine->slots + 2, pitch = ((range.count + 7) / 8 | 1) * (size_t)LINE;
    char *rows = GK_NEW(task, char, (count + 1) * pitch + LINE);
    rows += -(uintptr_t)rows % LINE;
    slot *slots = GK_NEW(task, slot, count);
    for (size_t i = 0; i < count; i++) slots[i] = (slot){.own = (double *)(rows + i * pitch), .same = true};
    machine m = {args,
                 gk_new_cpu_meeting(task, routine->team),
                 {range.first, gk_item_begin(args, item)},
                 range.count,
                 (double *)(rows + count * pitch)};
    interpreter *best = GK_WIDEST(run_plain, run_avx2, run_avx512);
    best(&m, routine, slots, gk_item_end(args, item));
}
