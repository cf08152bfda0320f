/* Builds the CPU's vector interpreter for each instruction set, and picks the best that the processor has. */
#include "runtime/backend/engine.h"

#include "kernels/ops/execute.h"
#include "runtime/backend/cpu/account.h"
#include "runtime/backend/cpu/targets.h"

#include <assert.h>

enum {
    LINE = 64,
    BLOCK_BYTES = 512,
    ROW_BYTES = 2 * BLOCK_BYTES, /* with more, a strategy's rows would outgrow the L1 cache */
    MANY_SLOTS = 48,             /* with more, a row is one block, for the same reason */
    ROW_PITCH = GK_CPU_ROW_PITCH * sizeof(double),
    QUICK = 2 /* up to this cost, an operation also runs on a block's padding */
};

#define EITHER(id)                                                                                           \
    case 2 * GK_OP_##id + GK_TYPE_F64:                                                                       \
    case 2 * GK_OP_##id + GK_TYPE_F32

/* Storing its row takes most of an instruction's time, so these pairs are fused if only the second reads the
 * first's result. X(first, second, side): side is 1 if that is the right operand and the order matters. */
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

/* How neighbouring lanes index a series. In a grid they mostly read the same value, or consecutive ones. */
typedef enum { SAME, RISING, SCATTERED } pattern;

/* The parameter tuple that each lane of a LOAD reads, which is the same on every bar. */
typedef struct {
    int32_t at[ROW_BYTES / sizeof(float)];
    uint8_t of_line[ROW_BYTES / LINE], of_row; /* the pattern of each cache line, and of the whole row */
} tuples;

/* The words that the lanes of a BIT last read, which serve 32 bars. */
typedef struct {
    const uint32_t *row; /* of the series */
    uint32_t lane;       /* the first */
    uint32_t of_lane[ROW_BYTES / sizeof(float)];
} words;

/* An instruction with the addresses of its rows. In a pair, `d`, `other` and `c` belong to the second. */
typedef struct {
    void *d, *a, *b, *c;
    union {
        void *other;
        words *words;
        tuples *read; /* of a LOAD, and of the CELL or CONST that fills them in */
    };
    const gk_insn *insn;
    uint8_t handler;
} decoded;

/* Slot s has row s + 1, so that GK_NO_SLOT wraps around to a spare row 0. */
static void *row_of(char *slots, uint16_t slot)
{
    return slots + (size_t)(uint16_t)(slot + 1) * ROW_PITCH;
}

static decoded decode(const gk_insn *insn, bool is_f32, char *slots)
{
    const int own = is_f32 ? GK_TYPE_F32 : GK_TYPE_F64, type = is_f32 ? GK_TYPE_F32 : insn->type;
    const gk_insn *next = insn + 1;
    decoded made = {row_of(slots, insn->dst), .insn = insn, .handler = (uint8_t)(2 * insn->op + type)};
    if (insn->op == GK_OP_CONST) return made;
    made.a = row_of(slots, insn->op == GK_OP_ACCOUNT ? 1 : insn->a);
    made.b = row_of(slots, insn->b);
    made.c = row_of(slots, insn->c);
    if (!gk_is_single_use(*insn) || type != own || next->type != own || !gk_is_pure(next->op) ||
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
#define IS_F32 true
#define NAMED(name) name##_floats
#define TYPED(name) gk_##name##_f32
#include "runtime/backend/cpu/vector_loop.h"
#undef SLOT
#undef BITS
#undef IS_F32
#undef NAMED
#undef TYPED

#define SLOT double
#define BITS uint64_t
#define IS_F32 false
#define NAMED(name) name##_doubles
#define TYPED(name) gk_##name##_f64
#include "runtime/backend/cpu/vector_loop.h"

typedef void interpreter(const decoded *code, bool is_f32, const gk_launch_args *args, gk_coord at,
                         int32_t end, size_t lanes);

#define INTERPRETER(name, account, ...)                                                                      \
    static __attribute__((__VA_ARGS__)) void name(const decoded *code, bool is_f32,                          \
                                                  const gk_launch_args *args, gk_coord at, int32_t end,      \
                                                  size_t lanes)                                              \
    {                                                                                                        \
        if (is_f32)                                                                                          \
            run_floats(code, args, at, end, lanes, account);                                                 \
        else                                                                                                 \
            run_doubles(code, args, at, end, lanes, account);                                                \
    }

INTERPRETER(run_plain, gk_account_row_plain, noinline)
#ifdef GK_WITH_AVX
INTERPRETER(run_avx2, gk_account_row_avx2, GK_AVX2)
INTERPRETER(run_avx512, gk_account_row_avx512, GK_AVX512)
#endif

void gk_cpu_item(gk_task *task, const gk_routine *routine, const gk_launch_args *args, uint32_t item)
{
    const gk_lane_range range = gk_item_range(args, item);
    if (routine->team) {
        gk_cpu_teams(task, routine, args, item);
        return;
    }
    if (range.count == 1 && !args->across_bars) {
        gk_cpu_lane(task, routine, args, item);
        return;
    }
    char *slots = GK_NEW(task, char, ((size_t)routine->slots + 1) * ROW_PITCH + LINE);
    slots += -(uintptr_t)slots % LINE;
    const uint32_t width = (routine->slots > MANY_SLOTS && !args->across_bars ? BLOCK_BYTES : ROW_BYTES) /
                           (routine->is_f32 ? sizeof(float) : sizeof(double));
    decoded *code = GK_NEW(task, decoded, routine->count);
    tuples **of_slot = GK_NEW(task, tuples *, routine->slots);
    for (uint32_t i = routine->count; i--;) {
        const gk_insn *insn = &routine->code[i];
        code[i] = decode(insn, routine->is_f32, slots);
        if (insn->op == GK_OP_CELL || insn->op == GK_OP_CONST) code[i].read = of_slot[insn->dst];
        if (insn->op == GK_OP_BIT) code[i].words = GK_NEW(task, words, 1);
        if (insn->op != GK_OP_LOAD || args->across_bars) continue;
        if (!of_slot[insn->a]) of_slot[insn->a] = GK_NEW(task, tuples, 1);
        code[i].read = of_slot[insn->a];
    }
    interpreter *run = GK_WIDEST(run_plain, run_avx2, run_avx512);
    for (uint32_t done = 0; done < range.count; done += width)
        run(code, routine->is_f32, args, (gk_coord){range.first + done, gk_item_begin(args, item)},
            gk_item_end(args, item), GK_MIN(width, range.count - done));
}
