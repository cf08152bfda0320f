/* The CPU's interpreter, which runs each instruction over a row of lanes, or of bars. cpu_machine.c includes
 * this once with SLOT as float, for routines that are all f32, and once with double.
 *
 * A row is a few blocks, each of which a quick operation does in straight-line vector instructions. When only
 * n places are in use, the rest of their last block repeats the last of them: those then take the same
 * branches, and never drift into subnormal numbers, which are slow. */

#define ROW(name) ((SLOT *)__builtin_assume_aligned(now->name, LINE))
#define PLACES (ROW_BYTES / sizeof(SLOT))
#define BLOCK (BLOCK_BYTES / sizeof(SLOT))
#define IN_LINE (LINE / sizeof(SLOT))
#define WHOLE(n) (((n) + BLOCK - 1) / BLOCK * BLOCK)

/* Over n places, and over their blocks. Each reads and writes one place of its rows at a time, so the rows
 * may be the same. */
#define EACH _Pragma("GCC ivdep") for (size_t i = 0; i < n; i++)
#define ALL                                                                                                  \
    for (size_t block = 0; block < n; block += BLOCK)                                                        \
    _Pragma("GCC ivdep") UNROLLED for (size_t i = block, left = BLOCK; left; i++, left--)

/* The first `set` of n places have values. */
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
    if (whole && series.type == GK_WIDE && type == GK_WIDE) {
        ALL d[i] = (SLOT)FROM(doubles);
        return;
    }
    if (whole) n = WHOLE(n);
    if (series.type == GK_NARROW)
        EACH d[i] = FROM(floats);
    else if (type == GK_NARROW)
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

static void NAMED(survey)(settings *read, const SLOT *values, size_t n)
{
    for (size_t i = 0; i < WHOLE(n); i++) read->at[i] = (int32_t)values[i];
    for (size_t i = 0; i < WHOLE(n); i += IN_LINE)
        read->of_line[i / IN_LINE] = NAMED(pattern_of)(values + i, IN_LINE);
    read->of_row = NAMED(pattern_of)(values, WHOLE(n));
}

GK_INLINE void NAMED(gather)(gk_series series, int type, int64_t start, SLOT *d, const settings *read,
                             size_t n)
{
    enum { AHEAD = 6 /* bars: the processor does not follow rows so far apart */ };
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

/* The bars from `row` of the series on, with NaN for those that it does not have. */
GK_INLINE void NAMED(read_bars)(gk_series series, int type, int64_t row, int64_t setting, SLOT *d, size_t n)
{
    const int64_t from = GK_MIN(GK_MAX(-row, 0), (int64_t)n);
    const int64_t to = GK_MIN((int64_t)series.end - series.first - row, (int64_t)n);
    const int64_t start = (row + from) * series.pitch + setting;
    if (from || to < (int64_t)n) ALL d[i] = GK_NAN;
    if (to > from && series.pitch == 1)
        NAMED(read)(series, type, start, 1, d + from, NULL, (size_t)(to - from), false);
    else if (to > from)
        NAMED(read)(series, type, start, series.pitch, d + from, NULL, (size_t)(to - from), false);
    NAMED(pad)(d, n, n);
}

/* A LOAD or COLUMN, unless its places look back by different amounts. */
GK_INLINE bool NAMED(load)(const gk_frame *frame, const decoded *now, gk_place at, size_t n)
{
    const gk_insn *insn = now->insn;
    SLOT *d = ROW(d);
    const SLOT *a = ROW(a), *b = ROW(b);
    const gk_series series = frame->series[insn->index];
    if (insn->b != GK_NO_SLOT && !NAMED(rises_by)(b, 0, WHOLE(n))) return false;
    const int32_t bar = at.bar - (insn->b == GK_NO_SLOT ? 0 : gk_lag_f64(b[0]));
    const int64_t row = (int64_t)bar - series.first;
    if (frame->across_bars)
        NAMED(read_bars)(series, insn->type, row, insn->op == GK_OP_LOAD ? (int64_t)a[0] : 0, d, n);
    else if (!gk_has_bar(series, bar))
        ALL d[i] = GK_NAN;
    else if (insn->op == GK_OP_COLUMN)
        NAMED(read)(series, insn->type, row * series.pitch, 0, d, NULL, n, true);
    else
        NAMED(gather)(series, insn->type, row * series.pitch, d, now->read, n);
    return true;
}

/* A STORE, unless it is across bars and to a setting that changes between them. */
GK_INLINE bool NAMED(store)(const gk_frame *frame, const gk_insn *insn, gk_place at, const SLOT *a,
                            const SLOT *b, size_t n)
{
    const gk_series series = frame->series[insn->index];
    const size_t step = frame->across_bars ? series.pitch : 1;
    const bool regular = insn->b == GK_NO_SLOT || NAMED(rises_by)(b, !frame->across_bars, n);
    if (!regular && frame->across_bars) return false;
    if (insn->b != GK_NO_SLOT) at.lane = regular ? (uint32_t)b[0] : 0;
    float *floats = gk_address_f32(series, at);
    double *doubles = gk_address_f64(series, at);
    if (regular && step == 1 && insn->type == GK_NARROW)
        EACH floats[i] = (float)a[i];
    else if (regular && step == 1)
        EACH doubles[i] = a[i];
    else if (insn->type == GK_NARROW)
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

/* What the rest has left, a lane at a time. */
static __attribute__((noinline)) void NAMED(step)(const gk_frame *frame, gk_insn insn, gk_place at, SLOT *d,
                                                  const SLOT *a, const SLOT *b, const SLOT *c, size_t n)
{
    const uint32_t across = frame->across_bars != 0;
    if (insn.op == GK_OP_ENTRY)
        EACH d[i] = (SLOT)GK_BY_TYPE(insn.type, entry, frame, insn.index, a[i], b[i]);
    else
        for (size_t i = 0; i < n; i++, at.lane += !across, at.bar += (int32_t)across) {
            double value = gk_step(frame, insn, at, a[i], b[i], c[i], true);
            if (insn.dst != GK_NO_SLOT) d[i] = (SLOT)value;
        }
    if (insn.dst != GK_NO_SLOT) NAMED(pad)(d, n, n);
}

/* Runs n lanes, or across bars one, from `at` to the bar `end`. */
GK_INLINE void NAMED(run)(const decoded *code, const gk_frame *frame, gk_place at, int32_t end, size_t n)
{
    const int32_t across = frame->across_bars != 0;
    if (across) n = GK_MIN(PLACES, (size_t)(end - at.bar));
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
        case 2 * GK_OP_##id + GK_WIDE: if (NARROW) __builtin_unreachable(); PURE(gk_##name##_f64, inputs, cost) \
        case 2 * GK_OP_##id + GK_NARROW: PURE(gk_##name##_f32, inputs, cost)
#include "ops.def"
        EITHER(CONST): {
            const SLOT number = (SLOT)insn->number;
            ALL d[i] = number;
            if (now->read) NAMED(survey)(now->read, d, n);
            continue;
        }
        EITHER(BEGIN): continue;
        EITHER(END): return;
        EITHER(JUMP): next = code + insn->index; continue;
        EITHER(SKIP):
            if (!NAMED(any_is)(ROW(a), insn->shift, n)) next = code + insn->index;
            continue;
        EITHER(NEXT):
            if (end - at.bar <= (across ? (int32_t)n : 1)) continue;
            at.bar += across ? (int32_t)n : 1;
            if (across) n = GK_MIN(PLACES, (size_t)(end - at.bar));
            next = code + insn->index + 1;
            continue;
        EITHER(BAR):
            if (across)
                ALL d[i] = (SLOT)(at.bar + GK_MIN((int32_t)i, (int32_t)n - 1));
            else
                ALL d[i] = (SLOT)at.bar;
            continue;
        EITHER(CELL): {
            const double *cell = gk_row(frame->cells, frame, insn->index, at.lane);
            if (across) d[0] = (SLOT)*cell;
            else EACH d[i] = (SLOT)cell[i];
            NAMED(pad)(d, across ? 1 : n, n);
            if (now->read) NAMED(survey)(now->read, d, n);
            continue;
        }
        EITHER(SAVE): {
            if (across) break;
            double *cell = gk_row(frame->cells, frame, insn->index, at.lane);
            const SLOT *a = ROW(a);
            if (at.bar == frame->end - 1) EACH cell[i] = a[i];
            continue;
        }
        EITHER(COLUMN):
        EITHER(LOAD):
            if (NAMED(load)(frame, now, at, n)) continue;
            break;
        EITHER(STORE):
            if (NAMED(store)(frame, insn, at, ROW(a), ROW(b), n)) continue;
            break;
        default: break;
        }
        // clang-format on
        NAMED(step)(frame, *insn, at, d, ROW(a), ROW(b), ROW(c), n);
    }
#undef ROW
#undef PURE
#undef PAIR
}

#undef PLACES
#undef BLOCK
#undef IN_LINE
#undef WHOLE
#undef EACH
#undef ALL
