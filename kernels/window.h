/* Windows that never subtract. ops.h includes this once for each precision.
 *
 * Time is cut into blocks of the window's length n, from bar 0. A window is the tail of one block, summed
 * from right to left, joined to the head of the next, summed from left to right:
 *
 *         |  .  .  x  x  x  |  x  x  .  .  .  |         n = 5
 *                  <------     --->
 *                   tail       head, which starts with the anchor
 *
 * The anchor, the first value of the head, lies in every window that ends in its block. Sums are taken of
 * the differences from it, so a flat window sums to exactly 0 and a high price level cancels nothing.
 *
 * gk_slide computes a bar at a time and gk_sweep_chunk a stretch of bars. Both make the same calls to
 * gk_term, gk_join and gk_finish, and so give the same bits. */

#ifndef GK_SLIDE_HEADER
#define GK_SLIDE_HEADER 5 /* rows of lane memory before the ring: the head's three parts and two anchors */

GK_INLINE int gk_window_width(int op)
{
    switch (op) {
// clang-format off
#define GK_WINDOW(id, name, inputs, width) case GK_OP_##id: return width;
#include "ops.def"
        // clang-format on
    }
    return 0;
}

/* In a `when`, n is 0 on the bars that are left out, and a row before the header counts the others. */
GK_INLINE bool gk_enter_when(const gk_frame *frame, gk_place *at, uint32_t row, int32_t n)
{
    if (!n) return false;
    double *count = gk_row(frame->memory, frame, row, at->lane);
    at->bar = *count > 0 ? (int32_t)*count : 0;
    *count = at->bar + 1;
    return true;
}
#endif

/* What a run of values comes to; or two inputs of one bar. */
typedef struct {
    GK_REAL part[3];
} GK_TYPED(partial);
#define GK_PARTIAL GK_TYPED(partial)

GK_INLINE GK_PARTIAL GK_TYPED(parts)(GK_REAL a, GK_REAL b, GK_REAL c)
{
    GK_PARTIAL p = {{a, b, c}};
    return p;
}

GK_INLINE GK_PARTIAL GK_TYPED(empty)(int op)
{
    return GK_TYPED(parts)(op == GK_OP_PEAK || op == GK_OP_AGE ? (GK_REAL)-GK_INF : 0, 0, 0);
}

GK_INLINE GK_PARTIAL GK_TYPED(anchor)(GK_PARTIAL in)
{
    GK_REAL x = in.part[0], y = in.part[1];
    return GK_TYPED(parts)(GK_TYPED(abs)(x) < GK_INF ? x : 0, GK_TYPED(abs)(y) < GK_INF ? y : 0, 0);
}

/* The part of one bar, `offset` bars after the anchor's. */
GK_INLINE GK_PARTIAL GK_TYPED(term)(int op, GK_PARTIAL in, GK_PARTIAL anchor, int32_t offset)
{
    GK_REAL dx = in.part[0] - anchor.part[0], dy = in.part[1] - anchor.part[1];
    switch (op) {
    case GK_OP_MEAN: return GK_TYPED(parts)(dx, 0, 0);
    case GK_OP_TREND: return GK_TYPED(parts)(dx, dx * (GK_REAL)offset, 0);
    case GK_OP_COV: return GK_TYPED(parts)(dx, dy, dx * dy);
    case GK_OP_AGE: return GK_TYPED(parts)(in.part[0], (GK_REAL)offset, 0);
    default: return GK_TYPED(parts)(in.part[0], 0, 0);
    }
}

GK_INLINE GK_PARTIAL GK_TYPED(join)(int op, GK_PARTIAL older, GK_PARTIAL newer)
{
    GK_REAL a = older.part[0], b = newer.part[0];
    if (op == GK_OP_PEAK || op == GK_OP_AGE)
        return GK_TYPED(parts)(GK_TYPED(max)(a, b), a > b ? older.part[1] : newer.part[1], 0);
    return GK_TYPED(parts)(a + b, older.part[1] + newer.part[1], older.part[2] + newer.part[2]);
}

/* The window of n values that ends `offset` bars after the anchor's. */
GK_INLINE GK_REAL GK_TYPED(finish)(int op, GK_PARTIAL all, GK_PARTIAL anchor, int32_t offset, int32_t length)
{
    GK_REAL a = all.part[0], b = all.part[1], n = (GK_REAL)length, end = (GK_REAL)offset;
    switch (op) {
    case GK_OP_MEAN: return a == 0 ? anchor.part[0] : GK_LIBM(fma)(anchor.part[0], n, a) / n;
    case GK_OP_TREND: return b - (end - (n - 1) / 2) * a;
    case GK_OP_COV: return (all.part[2] - a * b / n) / n;
    case GK_OP_AGE: return a != a ? a : end - b;
    default: return a;
    }
}

GK_INLINE GK_PARTIAL GK_TYPED(get_rows)(const double *rows, uint64_t pitch, int width)
{
    return GK_TYPED(parts)((GK_REAL)rows[0], width > 1 ? (GK_REAL)rows[pitch] : 0,
                           width > 2 ? (GK_REAL)rows[2 * pitch] : 0);
}

GK_INLINE void GK_TYPED(set_rows)(double *rows, uint64_t pitch, int width, GK_PARTIAL p)
{
    rows[0] = p.part[0];
    if (width > 1) rows[pitch] = p.part[1];
    if (width > 2) rows[2 * pitch] = p.part[2];
}

/* One bar of a window kept in lane memory from `row` on. Its ring holds the inputs of this block up to the
 * bar, and past that the tails of the block before. */
GK_INLINE GK_REAL GK_TYPED(slide)(int op, const gk_frame *frame, gk_place at, uint32_t row, GK_REAL x,
                                  GK_REAL y, int32_t n)
{
    const int width = gk_window_width(op);
    const uint64_t pitch = frame->pitch, step = pitch * (uint64_t)width;
    double *head_rows = gk_row(frame->memory, frame, row, at.lane), *anchor_rows = head_rows + 3 * pitch;
    double *ring = head_rows + GK_SLIDE_HEADER * pitch;
    int32_t offset = at.bar % n;
    GK_PARTIAL in = GK_TYPED(parts)(x, y, 0), head = GK_TYPED(empty)(op), tail = head, anchor;
    if (offset) {
        anchor = GK_TYPED(get_rows)(anchor_rows, pitch, 2);
        head = GK_TYPED(get_rows)(head_rows, pitch, width);
        if (offset < n - 1) tail = GK_TYPED(get_rows)(ring + (uint64_t)(offset + 1) * step, pitch, width);
    } else {
        anchor = GK_TYPED(anchor)(in);
        GK_TYPED(set_rows)(anchor_rows, pitch, 2, anchor);
        for (int32_t i = n - 1; i > 0; i--) {
            GK_PARTIAL old = GK_TYPED(get_rows)(ring + (uint64_t)i * step, pitch, width);
            tail = GK_TYPED(join)(op, GK_TYPED(term)(op, old, anchor, i - n), tail);
            GK_TYPED(set_rows)(ring + (uint64_t)i * step, pitch, width, tail);
        }
    }
    head = GK_TYPED(join)(op, head, GK_TYPED(term)(op, in, anchor, offset));
    GK_TYPED(set_rows)(head_rows, pitch, width, head);
    GK_TYPED(set_rows)(ring + (uint64_t)offset * step, pitch, width, in);
    return GK_TYPED(finish)(op, GK_TYPED(join)(op, tail, head), anchor, offset, n);
}

/* The same in a `when`. */
GK_INLINE GK_REAL GK_TYPED(slide_when)(int op, const gk_frame *frame, gk_place at, uint32_t row, GK_REAL x,
                                       GK_REAL y, int32_t n)
{
    return gk_enter_when(frame, &at, row, n) ? GK_TYPED(slide)(op, frame, at, row + 1, x, y, n) : GK_NAN;
}

/* Bars begin..end-1 of one lane of a sweep: tails on the way down, heads on the way up. Lanes of different
 * lengths stay in step, so their writes are neighbours. */
GK_INLINE void GK_TYPED(sweep_chunk)(int op, const gk_frame *frame, const gk_sweep *sweep, uint32_t lane,
                                     int32_t begin, int32_t end)
{
    const int width = gk_window_width(op);
    const gk_series xs = frame->series[sweep->input[0]], ys = frame->series[sweep->input[1]];
    const gk_series outs = frame->series[sweep->output];
    const uint32_t x = (uint32_t)*gk_row(frame->cells, frame, sweep->input_cell[0], lane);
    const uint32_t y = (uint32_t)*gk_row(frame->cells, frame, sweep->input_cell[1], lane);
    const int32_t n = (int32_t)*gk_row(frame->cells, frame, sweep->length_cell, lane);
    const int64_t plane = sweep->plane;
#define GK_INPUT(bar)                                                                                        \
    GK_TYPED(parts)(GK_TYPED(load_past)(xs, bar, x), op == GK_OP_COV ? GK_TYPED(load_past)(ys, bar, y) : 0, 0)

    int32_t last = (end - 1) % n, offset;
    GK_PARTIAL anchor = GK_TYPED(anchor)(GK_INPUT(end - 1 - last)), tail = GK_TYPED(empty)(op);
    for (offset = n - 2; offset >= last; offset--)
        tail = GK_TYPED(join)(
            op, GK_TYPED(term)(op, GK_INPUT(end - last + offset - n), anchor, offset + 1 - n), tail);
    gk_place at = {lane, end - 1};
    GK_REAL *out = GK_TYPED(address)(outs, at);
    for (;; offset--, out -= outs.pitch) {
        out[0] = tail.part[0];
        if (width > 1) out[plane] = tail.part[1];
        if (width > 2) out[2 * plane] = tail.part[2];
        if (--at.bar < begin) break;
        GK_PARTIAL in = GK_INPUT(at.bar + 1 - n);
        if (offset < 0) {
            offset = n - 1;
            anchor = GK_TYPED(anchor)(in);
            tail = GK_TYPED(empty)(op);
        } else {
            tail = GK_TYPED(join)(op, GK_TYPED(term)(op, in, anchor, offset + 1 - n), tail);
        }
    }

    GK_PARTIAL head = GK_TYPED(empty)(op);
    int32_t first = begin % n;
    for (offset = 0; offset < first; offset++)
        head = GK_TYPED(join)(op, head, GK_TYPED(term)(op, GK_INPUT(begin - first + offset), anchor, offset));
    for (int32_t bar = begin; bar < end; bar++, offset++, out += outs.pitch) {
        GK_PARTIAL in = GK_INPUT(bar);
        if (offset == n) {
            offset = 0;
            anchor = GK_TYPED(anchor)(in);
            head = GK_TYPED(empty)(op);
        }
        head = GK_TYPED(join)(op, head, GK_TYPED(term)(op, in, anchor, offset));
        tail = GK_TYPED(parts)(out[0], width > 1 ? out[plane] : 0, width > 2 ? out[2 * plane] : 0);
        out[0] = GK_TYPED(finish)(op, GK_TYPED(join)(op, tail, head), anchor, offset, n);
    }
#undef GK_INPUT
}

#undef GK_PARTIAL
