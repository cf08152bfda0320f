/* The CPU's vector interpreter, which runs each instruction over a row of lanes, or of bars. vector.c
 * includes this twice: with SLOT as float, for routines that are all f32, and as double.
 *
 * A row is a few blocks, and a quick operation does a whole block in straight-line vector code. When only n
 * elements are in use, the rest of the last block is padded with copies of the last one. The padding then
 * takes the same branches as real data, and never drifts into subnormal numbers, which are slow. */

#define ROW(name) ((SLOT *)__builtin_assume_aligned(now->name, LINE))
#define ROW_LENGTH (ROW_BYTES / sizeof(SLOT))
#define BLOCK (BLOCK_BYTES / sizeof(SLOT))
#define IN_LINE (LINE / sizeof(SLOT))
#define WHOLE(n) (((n) + BLOCK - 1) / BLOCK * BLOCK)

/* EACH loops over n elements, and ALL over their whole blocks. An iteration touches only element i of each
 * row, so the rows may alias. */
#define EACH _Pragma("GCC ivdep") for (size_t i = 0; i < n; i++)
#define ALL                                                                                                  \
    for (size_t block = 0; block < n; block += BLOCK)                                                        \
    _Pragma("GCC ivdep") GK_CPU_UNROLLED for (size_t i = block, left = BLOCK; left; i++, left--)

/* Repeats element set - 1 up to the end of the block that holds element n - 1. */
GK_INLINE void NAMED(pad)(SLOT *d, size_t set, size_t n)
{
    const SLOT last = d[set - 1];
    for (size_t i = set; i < WHOLE(n); i++) d[i] = last;
}

/* d[i] = the series' value `start + i * step + at[i]`, with at[i] taken as 0 if there is no `at`. */
GK_INLINE void NAMED(read)(gk_series series, int type, int64_t start, int64_t step, SLOT *d,
                           const int32_t *at, size_t n, bool whole)
{
    const float *floats = (const float *)series.values + start;
    const double *doubles = (const double *)series.values + start;
#define FROM(values) values[(int64_t)i * step + (at ? at[i] : 0)]
    if (whole && series.type == GK_TYPE_F64 && type == GK_TYPE_F64) {
        ALL d[i] = (SLOT)FROM(doubles);
        return;
    }
    if (whole) n = WHOLE(n);
    if (series.type == GK_TYPE_F32)
        EACH d[i] = FROM(floats);
    else if (type == GK_TYPE_F32)
        EACH d[i] = (float)FROM(doubles);
    else
        EACH d[i] = (SLOT)FROM(doubles);
#undef FROM
}

GK_INLINE bool NAMED(rises_by)(const SLOT *a, int step, size_t n)
{
    BITS stray = 0;
    EACH stray |= TYPED(bits)(a[i]) ^ TYPED(bits)(a[0] + (SLOT)(step * (int32_t)i));
    return !stray;
}

static pattern NAMED(pattern_of)(const SLOT *values, size_t n)
{
    return NAMED(rises_by)(values, 0, n) ? SAME : NAMED(rises_by)(values, 1, n) ? RISING : SCATTERED;
}

static void NAMED(find_patterns)(tuples *read, const SLOT *values, size_t n)
{
    for (size_t i = 0; i < WHOLE(n); i++) read->at[i] = (int32_t)values[i];
    for (size_t i = 0; i < WHOLE(n); i += IN_LINE)
        read->of_line[i / IN_LINE] = NAMED(pattern_of)(values + i, IN_LINE);
    read->of_row = NAMED(pattern_of)(values, WHOLE(n));
}

GK_INLINE void NAMED(gather)(gk_series series, int type, int64_t start, SLOT *d, const tuples *read, size_t n)
{
    enum { AHEAD = 6 /* bars; the hardware does not prefetch rows that are so far apart */ };
    const int32_t *at = read->at;
    const size_t size = gk_type_size(series.type);
    const char *later = gk_locate(series, series.first + AHEAD, (uint32_t)at[0]) + start * (int64_t)size;
    __builtin_prefetch(later, 0, 2);
    if (read->of_row == SAME) {
        NAMED(read)(series, type, start + at[0], 0, d, NULL, n, true);
    } else if (read->of_row == RISING) {
        for (size_t byte = LINE; byte <= WHOLE(n) * size; byte += LINE)
            __builtin_prefetch(later + byte, 0, 2);
        NAMED(read)(series, type, start + at[0], 1, d, NULL, n, true);
    } else {
        for (size_t i = 0; i < WHOLE(n); i += IN_LINE)
            if (read->of_line[i / IN_LINE] == SAME)
                NAMED(read)(series, type, start + at[i], 0, d + i, NULL, IN_LINE, false);
            else if (read->of_line[i / IN_LINE] == RISING)
                NAMED(read)(series, type, start + at[i], 1, d + i, NULL, IN_LINE, false);
            else
                NAMED(read)(series, type, start, 0, d + i, at + i, IN_LINE, false);
    }
}

/* Reads n bars from `row` of the series on, with NaN for those that it does not have. */
GK_INLINE void NAMED(read_bars)(gk_series series, int type, int64_t row, int64_t tuple, SLOT *d, size_t n)
{
    const int64_t from = GK_MIN(GK_MAX(-row, 0), (int64_t)n);
    const int64_t to = GK_MIN((int64_t)series.end - series.first - row, (int64_t)n);
    const int64_t start = (row + from) * series.pitch + tuple;
    if (from || to < (int64_t)n) ALL d[i] = GK_NAN;
    if (to > from && series.pitch == 1)
        NAMED(read)(series, type, start, 1, d + from, NULL, (size_t)(to - from), false);
    else if (to > from)
        NAMED(read)(series, type, start, series.pitch, d + from, NULL, (size_t)(to - from), false);
    NAMED(pad)(d, n, n);
}

/* Runs a LOAD whose lanes have different lags. */
GK_INLINE void NAMED(read_past)(gk_series series, int32_t bar, SLOT *d, const SLOT *tuples, const SLOT *lags,
                                size_t n)
{
    const double *values = series.values;
    for (size_t i = 0; i < WHOLE(n); i++) {
        const int32_t row = bar - gk_lag_f64(lags[i]) - series.first;
        const bool has = (uint32_t)row < (uint32_t)(series.end - series.first);
        const double value = values[(int64_t)(has ? row : 0) * series.pitch + (int32_t)tuples[i]];
        d[i] = has ? (SLOT)value : (SLOT)GK_NAN;
    }
}

/* Runs a LOAD or COLUMN. Gives false, for the slow path, if it has no quick way to follow different lags. */
GK_INLINE bool NAMED(load)(const gk_launch_args *args, const decoded *now, gk_coord at, size_t n)
{
    const gk_insn *insn = now->insn;
    SLOT *d = ROW(d);
    const SLOT *a = ROW(a), *b = ROW(b);
    const gk_series series = args->series[insn->index];
    if (insn->b != GK_NO_SLOT && !NAMED(rises_by)(b, 0, WHOLE(n))) {
        if (args->across_bars || series.type != GK_TYPE_F64 || insn->type != GK_TYPE_F64) return false;
        NAMED(read_past)(series, at.bar, d, a, b, n);
        return true;
    }
    const int32_t bar = at.bar - (insn->b == GK_NO_SLOT ? 0 : gk_lag_f64(b[0]));
    const int64_t row = (int64_t)bar - series.first;
    if (args->across_bars)
        NAMED(read_bars)(series, insn->type, row, insn->op == GK_OP_LOAD ? (int64_t)a[0] : 0, d, n);
    else if (!gk_has_bar(series, bar))
        ALL d[i] = GK_NAN;
    else if (insn->op == GK_OP_COLUMN)
        NAMED(read)(series, insn->type, row * series.pitch, 0, d, NULL, n, true);
    else
        NAMED(gather)(series, insn->type, row * series.pitch, d, now->read, n);
    return true;
}

/* Runs a STORE. Gives false, for the slow path, if it runs across bars and its operand b varies. */
GK_INLINE bool NAMED(store)(const gk_launch_args *args, const gk_insn *insn, gk_coord at, const SLOT *a,
                            const SLOT *b, size_t n)
{
    const gk_series series = args->series[insn->index];
    const size_t step = args->across_bars ? series.pitch : 1;
    const bool regular = insn->b == GK_NO_SLOT || NAMED(rises_by)(b, !args->across_bars, n);
    if (!regular && args->across_bars) return false;
    if (insn->b != GK_NO_SLOT) at.lane = regular ? (uint32_t)b[0] : 0;
    float *floats = gk_address_f32(series, at);
    double *doubles = gk_address_f64(series, at);
    if (regular && step == 1 && insn->type == GK_TYPE_F32)
        EACH floats[i] = (float)a[i];
    else if (regular && step == 1)
        EACH doubles[i] = a[i];
    else if (insn->type == GK_TYPE_F32)
        for (size_t i = 0; i < n; i++) floats[regular ? i * step : (uint32_t)b[i]] = (float)a[i];
    else
        for (size_t i = 0; i < n; i++) doubles[regular ? i * step : (uint32_t)b[i]] = a[i];
    return true;
}

GK_INLINE bool NAMED(any_is)(const SLOT *a, bool truth, size_t n)
{
    BITS found = 0;
    if (truth)
        ALL found |= TYPED(holds)(a[i]) ? 1 : 0;
    else
        ALL found |= TYPED(holds)(a[i]) ? 0 : 1;
    return found;
}

/* The slow path, which runs any instruction one element at a time. */
static __attribute__((noinline)) void NAMED(step)(const gk_launch_args *args, gk_insn insn, gk_coord at,
                                                  SLOT *d, const SLOT *a, const SLOT *b, const SLOT *c,
                                                  size_t n)
{
    const uint32_t across = args->across_bars != 0;
    if (insn.op == GK_OP_ENTRY)
        EACH d[i] = (SLOT)GK_BY_TYPE(insn.type, entry, args, insn.index, a[i], b[i]);
    else
        for (size_t i = 0; i < n; i++, at.lane += !across, at.bar += (int32_t)across) {
            double value = gk_execute(args, insn, at, a[i], b[i], c[i], true);
            if (insn.dst != GK_NO_SLOT) d[i] = (SLOT)value;
        }
    if (insn.dst != GK_NO_SLOT) NAMED(pad)(d, n, n);
}

/* Runs n lanes from `at` up to the bar `end`. Across bars it runs one lane, and n counts bars instead. */
GK_INLINE void NAMED(run)(const decoded *code, const gk_launch_args *args, gk_coord at, int32_t end, size_t n,
                          gk_account_row *account)
{
    const int32_t across = args->across_bars != 0;
    if (across) n = GK_MIN(ROW_LENGTH, (size_t)(end - at.bar));
    if (!n) __builtin_unreachable();
#define ROWS_1 (a[i])
#define ROWS_2 (a[i], b[i])
#define ROWS_3 (a[i], b[i], c[i])
#define PURE(function, inputs, cost)                                                                         \
    {                                                                                                        \
        const SLOT *a = ROW(a), *b = ROW(b), *c = ROW(c);                                                    \
        (void)b, (void)c;                                                                                    \
        if ((cost) <= QUICK) {                                                                               \
            ALL d[i] = (SLOT)function ROWS_##inputs;                                                         \
        } else {                                                                                             \
            EACH d[i] = (SLOT)function ROWS_##inputs;                                                        \
            NAMED(pad)(d, n, n);                                                                             \
        }                                                                                                    \
        continue;                                                                                            \
    }
#define PAIR(first, second, side)                                                                            \
    case PAIR_CASE(first, second, side): {                                                                   \
        const SLOT *a = ROW(a), *b = ROW(b), *c = ROW(c), *other = ROW(other);                               \
        next++;                                                                                              \
        ALL                                                                                                  \
        {                                                                                                    \
            SLOT x = TYPED(apply)(GK_OP_##first, a[i], b[i], 0);                                             \
            d[i] = TYPED(apply)(GK_OP_##second, (side) ? other[i] : x, (side) ? x : other[i], c[i]);         \
        }                                                                                                    \
        continue;                                                                                            \
    }
    for (const decoded *next = code;;) {
        const decoded *now = next++;
        const gk_insn *insn = now->insn;
        SLOT *d = ROW(d);
        // clang-format off
        switch (now->handler) {
        PAIRS(PAIR)
#define GK_PURE(id, name, inputs, cost, flags)                                                               \
        case 2 * GK_OP_##id + GK_TYPE_F64: if (IS_F32) __builtin_unreachable(); PURE(gk_##name##_f64, inputs, cost) \
        case 2 * GK_OP_##id + GK_TYPE_F32: PURE(gk_##name##_f32, inputs, cost)
#include "kernels/abi/ops.def"
        EITHER(CONST): {
            const SLOT number = (SLOT)insn->number;
            ALL d[i] = number;
            if (now->read) NAMED(find_patterns)(now->read, d, n);
            continue;
        }
        EITHER(BEGIN): continue;
        EITHER(ACCOUNT): account(args, insn->index, at, now->a, n, WHOLE(n)); continue;
        EITHER(END): return;
        EITHER(JUMP): next = code + insn->index; continue;
        EITHER(SKIP):
            if (!NAMED(any_is)(ROW(a), insn->wanted_truth, n)) next = code + insn->index;
            continue;
        EITHER(NEXT):
            if (end - at.bar <= (across ? (int32_t)n : 1)) continue;
            at.bar += across ? (int32_t)n : 1;
            if (across) n = GK_MIN(ROW_LENGTH, (size_t)(end - at.bar));
            next = code + insn->index + 1;
            continue;
        EITHER(BAR):
            if (across)
                ALL d[i] = (SLOT)(at.bar + GK_MIN((int32_t)i, (int32_t)n - 1));
            else
                ALL d[i] = (SLOT)at.bar;
            continue;
        EITHER(CELL): {
            const double *cell = gk_row(args->cells, args, insn->index, at.lane);
            if (across) d[0] = (SLOT)*cell;
            else EACH d[i] = (SLOT)cell[i];
            NAMED(pad)(d, across ? 1 : n, n);
            if (now->read) NAMED(find_patterns)(now->read, d, n);
            continue;
        }
        EITHER(SAVE): {
            if (across) break;
            double *cell = gk_row(args->cells, args, insn->index, at.lane);
            const SLOT *a = ROW(a);
            if (at.bar == args->end - 1) EACH cell[i] = a[i];
            continue;
        }
        EITHER(BIT): {
            if (across) break;
            const gk_series series = args->series[insn->index];
            const uint32_t *row = gk_bits_word(series, at.bar, 0), mask = gk_bit_mask(series, at.bar);
            uint32_t *word = now->words->of_lane;
            if (now->words->row != row || now->words->lane != at.lane)
                for (size_t i = 0; i < WHOLE(n); i++) word[i] = row[(int32_t)ROW(a)[i]];
            now->words->row = row;
            now->words->lane = at.lane;
            ALL d[i] = (SLOT)(int32_t)((word[i] & mask) != 0);
            continue;
        }
        EITHER(COLUMN):
        EITHER(LOAD):
            if (NAMED(load)(args, now, at, n)) continue;
            break;
        EITHER(STORE):
            if (NAMED(store)(args, insn, at, ROW(a), ROW(b), n)) continue;
            break;
        default: break;
        }
        // clang-format on
        NAMED(step)(args, *insn, at, d, ROW(a), ROW(b), ROW(c), n);
    }
#undef ROW
#undef PURE
#undef PAIR
}

#undef ROW_LENGTH
#undef BLOCK
#undef IN_LINE
#undef WHOLE
#undef EACH
#undef ALL
