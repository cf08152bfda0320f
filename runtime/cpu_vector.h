/* The CPU's interpreter, which runs each instruction over a row of lanes, or of bars. cpu_machine.c includes
 * this once with SLOT as float, for routines that are all f32, and once with double. */

/* The loops below read and write one position of their rows at a time, so the rows may be the same. */
#define EACH _Pragma("GCC ivdep") for (size_t i = 0; i < n; i++)

GK_INLINE void NAMED(pure)(gk_insn insn, SLOT *d, const SLOT *a, const SLOT *b, const SLOT *c, size_t n)
{
#define ROWS_1 (a[i])
#define ROWS_2 (a[i], b[i])
#define ROWS_3 (a[i], b[i], c[i])
    switch (insn.op) {
#define GK_PURE(id, name, inputs, cost, flags)                                                               \
    case GK_OP_##id:                                                                                         \
        if (NARROW || insn.type == GK_NARROW)                                                                \
            EACH d[i] = gk_##name##_f32 ROWS_##inputs;                                                       \
        else                                                                                                 \
            EACH d[i] = (SLOT)gk_##name##_f64 ROWS_##inputs;                                                 \
        break;
#include "ops.def"
    default: break;
    }
}

/* d[i] = the series' value `start + i * step + at[i]`, with at[i] taken as 0 if there is no `at`. */
GK_INLINE void NAMED(read)(gk_series series, int type, int64_t start, int64_t step, SLOT *d,
                           const int32_t *at, size_t n)
{
    const float *floats = (const float *)series.values + start;
    const double *doubles = (const double *)series.values + start;
    if (series.type == GK_NARROW)
        EACH d[i] = floats[(int64_t)i * step + (at ? at[i] : 0)];
    else if (type == GK_NARROW)
        EACH d[i] = (float)doubles[(int64_t)i * step + (at ? at[i] : 0)];
    else
        EACH d[i] = (SLOT)doubles[(int64_t)i * step + (at ? at[i] : 0)];
}

/* Neighbouring lanes of a grid mostly have the same setting, or neighbouring ones. */
GK_INLINE void NAMED(gather)(gk_series series, int type, int64_t start, SLOT *d, const SLOT *settings,
                             size_t n)
{
    enum { LINE = 64, AHEAD = 2 /* bars: the processor does not follow rows so far apart */ };
    int32_t at[GK_CPU_WIDTH], first = (int32_t)settings[0], differ = 0, stray = 0;
    EACH
    {
        at[i] = (int32_t)settings[i];
        differ |= at[i] - first;
        stray |= at[i] - first - (int32_t)i;
    }
    const char *later =
        gk_locate(series, series.first + AHEAD, (uint32_t)first) + start * (int64_t)gk_type_size(series.type);
    for (size_t byte = 0; byte < (stray ? 1 : n * gk_type_size(series.type)); byte += LINE)
        __builtin_prefetch(later + byte, 0, 2);
    if (!differ)
        NAMED(read)(series, type, start + first, 0, d, NULL, n);
    else if (!stray)
        NAMED(read)(series, type, start + first, 1, d, NULL, n);
    else
        NAMED(read)(series, type, start, 0, d, at, n);
}

GK_INLINE bool NAMED(all_equal)(const SLOT *a, size_t n)
{
    int differ = 0;
    EACH differ |= a[i] != a[0];
    return !differ;
}

GK_INLINE bool NAMED(consecutive)(const SLOT *a, size_t n)
{
    int stray = 0;
    EACH stray |= a[i] != a[0] + (SLOT)(int32_t)i;
    return !stray;
}

/* Does the common loads and stores a row at a time. */
GK_INLINE bool NAMED(transfer)(const gk_frame *frame, gk_insn insn, gk_place at, SLOT *d, const SLOT *a,
                               const SLOT *b, size_t n)
{
    gk_series series = frame->series[insn.index];
    if (insn.op == GK_OP_STORE) {
        size_t step = frame->across_bars ? series.pitch : 1;
        if (insn.b != GK_NO_SLOT && !frame->across_bars && !NAMED(consecutive)(b, n)) return false;
        if (insn.b != GK_NO_SLOT) at.lane = (uint32_t)b[0];
        float *floats = gk_address_f32(series, at);
        double *doubles = gk_address_f64(series, at);
        if (insn.type == GK_NARROW && step == 1)
            EACH floats[i] = (float)a[i];
        else if (step == 1)
            EACH doubles[i] = a[i];
        return step == 1;
    }
    if (insn.b != GK_NO_SLOT && !NAMED(all_equal)(b, n)) return false;
    int64_t row = (int64_t)at.bar - (insn.b == GK_NO_SLOT ? 0 : gk_lag_f64(b[0])) - series.first;
    int64_t start = row * series.pitch;
    if (row < 0 || series.first + row + (frame->across_bars ? (int64_t)n : 1) > series.end) return false;
    if (frame->across_bars && insn.op == GK_OP_LOAD) start += (int64_t)a[0];
    if (frame->across_bars && series.pitch == 1)
        NAMED(read)(series, insn.type, start, 1, d, NULL, n);
    else if (frame->across_bars)
        NAMED(read)(series, insn.type, start, series.pitch, d, NULL, n);
    else if (insn.op == GK_OP_COLUMN)
        NAMED(read)(series, insn.type, start, 0, d, NULL, n);
    else
        NAMED(gather)(series, insn.type, start, d, a, n);
    return true;
}

GK_INLINE bool NAMED(any_is)(const SLOT *a, size_t n, bool truth)
{
    int holding = 0, failing = 0;
    if (truth)
        EACH holding |= gk_holds_f64(a[i]);
    else
        EACH failing |= !gk_holds_f64(a[i]);
    return holding || failing;
}

/* `slots` has a row for each slot, `width` values apart. */
GK_INLINE void NAMED(run)(const gk_routine *routine, const gk_frame *frame, uint32_t unit, SLOT *slots,
                          size_t width)
{
    const gk_strip strip = gk_unit_strip(frame, unit);
    const int32_t end = gk_unit_end(frame, unit), across = frame->across_bars != 0;
    gk_place at = {strip.first, gk_unit_begin(frame, unit)};
    size_t n = across ? GK_MIN(GK_CPU_WIDTH, (size_t)(end - at.bar)) : strip.count;
#define ROW(slot) (slots + ((slot) == GK_NO_SLOT ? 0 : (size_t)(slot)*width))
    for (const gk_insn *next = routine->code;;) {
        const gk_insn insn = *next++;
        SLOT *d = ROW(insn.dst);
        if (insn.op == GK_OP_CONST) {
            EACH d[i] = (SLOT)insn.number;
            continue;
        }
        const SLOT *a = ROW(insn.a), *b = ROW(insn.b), *c = ROW(insn.c);
        switch (insn.op) {
#define GK_PURE(id, ...) case GK_OP_##id:
#include "ops.def"
            NAMED(pure)(insn, d, a, b, c, n);
            continue;
        case GK_OP_BEGIN: continue;
        case GK_OP_END: return;
        case GK_OP_JUMP: next = routine->code + insn.index; continue;
        case GK_OP_SKIP:
            if (!NAMED(any_is)(a, n, insn.shift)) next = routine->code + insn.index;
            continue;
        case GK_OP_NEXT:
            if (end - at.bar <= (across ? (int32_t)n : 1)) continue;
            at.bar += across ? (int32_t)n : 1;
            if (across) n = GK_MIN(GK_CPU_WIDTH, (size_t)(end - at.bar));
            next = routine->code + insn.index + 1;
            continue;
        case GK_OP_BAR: EACH d[i] = (SLOT)(at.bar + across * (int32_t)i); continue;
        case GK_OP_CELL:
        case GK_OP_SAVE: {
            double *cell = gk_row(frame->cells, frame, insn.index, at.lane);
            if (across) break;
            if (insn.op == GK_OP_CELL)
                EACH d[i] = (SLOT)cell[i];
            else if (at.bar == frame->end - 1)
                EACH cell[i] = a[i];
            continue;
        }
        case GK_OP_COLUMN:
        case GK_OP_LOAD:
        case GK_OP_STORE:
            if (NAMED(transfer)(frame, insn, at, d, a, b, n)) continue;
            break;
        default: break;
        }
        for (size_t i = 0; i < n; i++) {
            gk_place own = {at.lane + (uint32_t)(across ? 0 : i), at.bar + across * (int32_t)i};
            double value = step_one(frame, insn, own, a[i], b[i], c[i]);
            if (insn.dst != GK_NO_SLOT) d[i] = (SLOT)value;
        }
    }
#undef ROW
}

#undef EACH
