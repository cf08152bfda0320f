/* Sliding windows. They never subtract an old value from a running sum, so no rounding error builds up and a
 * NaN leaves with its bar. ops.h includes this once for each precision.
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
 * gk_slide computes one bar at a time, and gk_window_pass_chunk many bars at once. Both make the same calls
 * to gk_term, gk_join and gk_finish, and so give the same bits.
 *
 * The k-th smallest value cannot be joined from parts, so it only slides, in its own way: see kth.h. */

#ifndef GK_SLIDE_HEADER
#define GK_SLIDE_HEADER 5 /* rows of lane memory before the ring: the head's three parts and two anchors */

#include "kernels/ops/kth.h"

#if defined(__CUDACC__) || defined(__clang__)
#define GK_INDEPENDENT
#else
#define GK_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif
#ifdef __CUDACC__
#define GK_PASS_LANES 1 /* that a window pass can take at a time */
#else
#define GK_PASS_LANES 16
#endif

GK_INLINE int gk_window_width(int op)
{
    switch (op) {
// clang-format off
#define GK_WINDOW(id, name, inputs, width) case GK_OP_##id: return width;
#include "kernels/abi/ops.def"
        // clang-format on
    }
    return 0;
}

/* Gives false on a bar that a `when` block skips, which n = 0 signals. Otherwise replaces the bar's number
 * with the count of earlier bars on which the block ran, which is kept in `row`, before the header. */
GK_INLINE bool gk_enter_when(const gk_launch_args *args, gk_coord *at, uint32_t row, int32_t n)
{
    if (!n) return false;
    double *count = gk_row(args->memory, args, row, at->lane);
    at->bar = *count > 0 ? (int32_t)*count : 0;
    *count = at->bar + 1;
    return true;
}
#endif

/* The partial result for some consecutive bars. The type also carries one bar's inputs, or the anchors. */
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

/* The partial result for a single bar, which is `offset` bars after the anchor. */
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

/* Turns the partial result for a whole window, which ends `offset` bars after the anchor, into its value. */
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

/* Advances a window by one bar. Its state is in lane memory from `row` on. Up to this bar's offset, the ring
 * holds the inputs of the current block; after that, it holds the tails of the previous block. */
GK_INLINE GK_REAL GK_TYPED(slide)(int op, const gk_launch_args *args, gk_coord at, uint32_t row, GK_REAL x,
                                  GK_REAL y, int32_t n)
{
    if (op == GK_OP_KTH) return (GK_REAL)gk_slide_kth(args, at, row, x, y, n);
    const int width = gk_window_width(op);
    const uint64_t pitch = args->pitch, step = pitch * (uint64_t)width;
    double *head_rows = gk_row(args->memory, args, row, at.lane), *anchor_rows = head_rows + 3 * pitch;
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

/* gk_slide inside a `when` block. */
GK_INLINE GK_REAL GK_TYPED(slide_when)(int op, const gk_launch_args *args, gk_coord at, uint32_t row,
                                       GK_REAL x, GK_REAL y, int32_t n)
{
    return gk_enter_when(args, &at, row, n) ? GK_TYPED(slide)(op, args, at, row + 1, x, y, n) : GK_NAN;
}

/* The same part of several lanes lies side by side here, so that a loop over the lanes becomes vector
 * code. */
typedef struct {
    GK_REAL part[3][GK_PASS_LANES];
} GK_TYPED(partials);

#define GK_EACH_LANE GK_INDEPENDENT for (int i = 0; i < lanes; i++)
#define GK_GET(p) GK_TYPED(parts)((p).part[0][i], (p).part[1][i], (p).part[2][i])
#define GK_SET(p, value)                                                                                     \
    GK_EACH_LANE                                                                                             \
    {                                                                                                        \
        const GK_PARTIAL set = value;                                                                        \
        (p).part[0][i] = set.part[0], (p).part[1][i] = set.part[1], (p).part[2][i] = set.part[2];            \
    }
#define GK_READ(bar)                                                                                         \
    GK_TYPED(read_lanes)(xs, bar, x, in.part[0], lanes);                                                     \
    if (op == GK_OP_COV) GK_TYPED(read_lanes)(ys, bar, y, in.part[1], lanes)
#define GK_TERM(offset) GK_TYPED(term)(op, GK_GET(in), GK_GET(anchor), offset)

GK_INLINE void GK_TYPED(read_lanes)(gk_series series, int32_t bar, uint32_t first, GK_REAL *to, int lanes)
{
    const char *row = gk_locate(series, bar, first);
    if (!gk_has_bar(series, bar))
        GK_EACH_LANE to[i] = GK_NAN;
    else if (series.type == GK_TYPE_F32)
        GK_EACH_LANE to[i] = (GK_REAL)GK_READ_ONLY((const float *)row + i);
    else
        GK_EACH_LANE to[i] = (GK_REAL)GK_READ_ONLY((const double *)row + i);
}

/* Computes bars begin..end-1 of one lane, or of several neighbouring lanes that have the same length and
 * neighbouring inputs. A backward loop writes each bar's tail to the output, and a forward loop joins the
 * head to it. Threads with different lengths stay on the same bar, so their writes are neighbours in
 * memory. */
GK_INLINE void GK_TYPED(window_pass_chunk)(int op, const gk_launch_args *args, const gk_window_pass *pass,
                                           uint32_t lane, int lanes, int32_t begin, int32_t end)
{
    if (op == GK_OP_KTH) return;
    const int width = gk_window_width(op);
    const gk_series xs = args->series[pass->input[0]], ys = args->series[pass->input[1]];
    const gk_series outs = args->series[pass->output];
    const uint32_t x = (uint32_t)*gk_row(args->cells, args, pass->input_cell[0], lane);
    const uint32_t y = (uint32_t)*gk_row(args->cells, args, pass->input_cell[1], lane);
    const int32_t n = (int32_t)*gk_row(args->cells, args, pass->length_cell, lane);
    const int64_t plane = pass->plane;
    GK_TYPED(partials) in = {{{0}}}, anchor = in, sum = in;

    int32_t last = (end - 1) % n, offset;
    GK_READ(end - 1 - last);
    GK_SET(anchor, GK_TYPED(anchor)(GK_GET(in)))
    GK_SET(sum, GK_TYPED(empty)(op))
    /* Every bar before bar 0 is NaN, so one stands for them all. */
    const int32_t oldest = end < n ? n - 2 : last;
    for (offset = n - 2; offset >= oldest; offset--) {
        GK_READ(end - last + offset - n);
        GK_SET(sum, GK_TYPED(join)(op, GK_TERM(offset + 1 - n), GK_GET(sum)))
    }
    gk_coord at = {lane, end - 1};
    GK_REAL *out = GK_TYPED(address)(outs, at);
    for (offset = last - 1;; offset--, out -= outs.pitch) {
        for (int k = 0; k < width; k++) GK_EACH_LANE out[k * plane + i] = sum.part[k][i];
        if (--at.bar < begin) break;
        GK_READ(at.bar + 1 - n);
        if (offset < 0) {
            offset = n - 1;
            GK_SET(anchor, GK_TYPED(anchor)(GK_GET(in)))
            GK_SET(sum, GK_TYPED(empty)(op))
        } else {
            GK_SET(sum, GK_TYPED(join)(op, GK_TERM(offset + 1 - n), GK_GET(sum)))
        }
    }

    const int32_t first = begin % n;
    GK_SET(sum, GK_TYPED(empty)(op))
    for (offset = 0; offset < first; offset++) {
        GK_READ(begin - first + offset);
        GK_SET(sum, GK_TYPED(join)(op, GK_GET(sum), GK_TERM(offset)))
    }
    for (int32_t bar = begin; bar < end; bar++, offset++, out += outs.pitch) {
        GK_READ(bar);
        if (offset == n) {
            offset = 0;
            GK_SET(anchor, GK_TYPED(anchor)(GK_GET(in)))
            GK_SET(sum, GK_TYPED(empty)(op))
        }
        GK_SET(sum, GK_TYPED(join)(op, GK_GET(sum), GK_TERM(offset)))
        GK_EACH_LANE
        {
            GK_PARTIAL tail =
                GK_TYPED(parts)(out[i], width > 1 ? out[plane + i] : 0, width > 2 ? out[2 * plane + i] : 0);
            out[i] = GK_TYPED(finish)(op, GK_TYPED(join)(op, tail, GK_GET(sum)), GK_GET(anchor), offset, n);
        }
    }
}

#undef GK_EACH_LANE
#undef GK_GET
#undef GK_SET
#undef GK_READ
#undef GK_TERM
#undef GK_PARTIAL
