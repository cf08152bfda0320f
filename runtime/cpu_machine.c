/* Builds the CPU's interpreter for each width of vector, and picks the one that the processor has. */
#include "engine.h"

#include "step.h"

#include <assert.h>

enum {
    LINE = 64,
    BLOCK_BYTES = 512,
    ROW_BYTES = 2 * BLOCK_BYTES,  /* with more, a strategy's rows would outgrow the first cache */
    ROW_PITCH = ROW_BYTES + LINE, /* so that no two rows are a multiple of 4 KiB apart */
    QUICK = 2                     /* the highest cost of an operation that is not worth stopping short */
};

/* With a sanitizer's checks, the unrolled rows and the wider machines would take many minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CHECKED
#endif
#if defined(__x86_64__) && !defined(CHECKED)
#define WIDER_MACHINES
#endif

#if defined(__clang__) || defined(CHECKED)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif
#define EITHER(id)                                                                                           \
    case 2 * GK_OP_##id + GK_WIDE:                                                                           \
    case 2 * GK_OP_##id + GK_NARROW

/* Storing its row is most of an instruction's time. So these pairs run as one, when only the second reads the
 * first: X(first, second, 1 if as its right operand and that matters). */
#define PAIRS_FROM(X, first)                                                                                 \
    X(first, ADD, 0)                                                                                         \
    X(first, MUL, 0) X(first, SUB, 0) X(first, SUB, 1) X(first, LT, 0) X(first, LT, 1) X(first, ABS, 0)
#define PAIRS_FROM_TEST(X, test) X(test, SELECT, 0) X(test, AND, 0) X(test, ADD, 0)
// clang-format off
#define PAIRS(X) \
    PAIRS_FROM(X, ADD) PAIRS_FROM(X, SUB) PAIRS_FROM(X, MUL) PAIRS_FROM_TEST(X, LT) PAIRS_FROM_TEST(X, LE) \
    X(EQ, SELECT, 0) X(ISNAN, SELECT, 0) X(NE, ADD, 0) X(ABS, MUL, 0)
// clang-format on
#define PAIR_CASE(first, second, side) PAIR_##first##_##second##_##side

enum {
    BEFORE_PAIRS = 2 * GK_OP_COUNT,
#define X(first, second, side) PAIR_CASE(first, second, side),
    PAIRS(X)
#undef X
        CASES
};
static_assert(CASES <= UINT8_MAX, "a case is a byte");

/* Neighbouring lanes of a grid mostly have the same setting, or neighbouring ones. */
typedef enum { SAME, RISING, SCATTERED } pattern;

/* The settings that a LOAD reads, which are the same on every bar. */
typedef struct {
    int32_t at[ROW_BYTES / sizeof(float)];
    uint8_t of_line[ROW_BYTES / LINE], of_row; /* patterns */
} settings;

/* An instruction with its rows found. Of a pair, `d`, `other` and `c` are the second's. */
typedef struct {
    void *d, *a, *b, *c;
    union {
        void *other;
        settings *read; /* of a LOAD, and of the CELL or CONST that fills them in */
    };
    const gk_insn *insn;
    uint8_t handler;
} decoded;

/* Slot s has row s + 1, so that GK_NO_SLOT is a spare at the front. */
static void *row_of(char *slots, uint16_t slot)
{
    return slots + (size_t)(uint16_t)(slot + 1) * ROW_PITCH;
}

static decoded decode(const gk_insn *insn, bool narrow, char *slots)
{
    const int own = narrow ? GK_NARROW : GK_WIDE, type = narrow ? GK_NARROW : insn->type;
    const gk_insn *next = insn + 1;
    decoded made = {row_of(slots, insn->dst), .insn = insn, .handler = (uint8_t)(2 * insn->op + type)};
    if (insn->op == GK_OP_CONST) return made;
    made.a = row_of(slots, insn->a);
    made.b = row_of(slots, insn->b);
    made.c = row_of(slots, insn->c);
    if (!gk_is_fleeting(*insn) || type != own || next->type != own || !gk_is_pure(next->op) ||
        (next->a == insn->dst) == (next->b == insn->dst) || next->c == insn->dst)
        return made;
    const int on_right = next->a != insn->dst && !(gk_ops[next->op].flags & GK_COMMUTES);
    decoded pair = {row_of(slots, next->dst),
                    made.a,
                    made.b,
                    row_of(slots, next->c),
                    {row_of(slots, next->a == insn->dst ? next->b : next->a)},
                    insn,
                    0};
#define X(first, second, side)                                                                               \
    if (insn->op == GK_OP_##first && next->op == GK_OP_##second && on_right == (side))                       \
        pair.handler = PAIR_CASE(first, second, side);
    PAIRS(X)
#undef X
    return pair.handler ? pair : made;
}

#define SLOT float
#define BITS uint32_t
#define NARROW true
#define NAMED(name) name##_floats
#define TYPED(name) gk_##name##_f32
#include "cpu_vector.h"
#undef SLOT
#undef BITS
#undef NARROW
#undef NAMED
#undef TYPED

#define SLOT double
#define BITS uint64_t
#define NARROW false
#define NAMED(name) name##_doubles
#define TYPED(name) gk_##name##_f64
#include "cpu_vector.h"

typedef void machine(const decoded *code, bool narrow, const gk_frame *frame, gk_place at, int32_t end,
                     size_t lanes);

#define MACHINE(name, ...)                                                                                   \
    static __attribute__((__VA_ARGS__)) void name(const decoded *code, bool narrow, const gk_frame *frame,   \
                                                  gk_place at, int32_t end, size_t lanes)                    \
    {                                                                                                        \
        if (narrow)                                                                                          \
            run_floats(code, frame, at, end, lanes);                                                         \
        else                                                                                                 \
            run_doubles(code, frame, at, end, lanes);                                                        \
    }

MACHINE(run_plain, noinline)
#ifdef WIDER_MACHINES
MACHINE(run_avx2, target("avx2,fma"))
MACHINE(run_avx512, target("avx2,fma,avx512f,avx512vl,avx512dq,avx512bw"))
#endif

static machine *best_machine(void)
{
#ifdef WIDER_MACHINES
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        bool widest = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
        return widest ? run_avx512 : run_avx2;
    }
#endif
    return run_plain;
}

void gk_cpu_unit(gk_task *task, const gk_routine *routine, const gk_frame *frame, uint32_t unit)
{
    const gk_strip strip = gk_unit_strip(frame, unit);
    if (strip.count == 1 && !frame->across_bars) {
        gk_cpu_lane(task, routine, frame, unit);
        return;
    }
    char *slots = GK_NEW(task, char, ((size_t)routine->slots + 1) * ROW_PITCH + LINE);
    slots += -(uintptr_t)slots % LINE;
    const uint32_t width = ROW_BYTES / (routine->narrow ? sizeof(float) : sizeof(double));
    decoded *code = GK_NEW(task, decoded, routine->count);
    settings **of_slot = GK_NEW(task, settings *, routine->slots);
    for (uint32_t i = routine->count; i--;) {
        const gk_insn *insn = &routine->code[i];
        code[i] = decode(insn, routine->narrow, slots);
        if (insn->op == GK_OP_CELL || insn->op == GK_OP_CONST) code[i].read = of_slot[insn->dst];
        if (insn->op != GK_OP_LOAD || frame->across_bars) continue;
        if (!of_slot[insn->a]) of_slot[insn->a] = GK_NEW(task, settings, 1);
        code[i].read = of_slot[insn->a];
    }
    machine *run = best_machine();
    for (uint32_t done = 0; done < strip.count; done += width)
        run(code, routine->narrow, frame, (gk_place){strip.first + done, gk_unit_begin(frame, unit)},
            gk_unit_end(frame, unit), GK_MIN(width, strip.count - done));
}
