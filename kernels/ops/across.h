/* The operations across symbols. A team is the lanes that differ only in their symbol. They are neighbours,
 * and they stop together at such an operation, where each hands in its operands: x, and for most a group y.
 *
 * gk_across_one defines every operation, by a loop over the team. A large team's sum has another order, that
 * of gk_fold, which suits both a warp and a CPU's vectors. The rest of this file is how a block of GPU
 * threads meets. */
#pragma once

#include "kernels/ops/ops.h"

enum { GK_SMALL_TEAM = 32, GK_FOLD = 32 /* a warp */, GK_MOST_TEAM_THREADS = 512 };

/* A block of a GPU runs one large team, or several small ones. It has so many lanes and threads. A thread
 * takes four lanes of a large team, so that they share the work that is the same for all symbols. */
#define GK_TEAM_WIDTH(size) ((size) > GK_SMALL_TEAM ? (size) : 128 / (size) * (size))
#define GK_TEAM_THREADS(size)                                                                                \
    ((size) <= GK_SMALL_TEAM ? 128 : (size) > 2048 ? 512 : ((size) + 127) / 128 * 32)

/* The result of lane i, in a team of n. `y` is NULL where there are no groups. */
GK_INLINE double gk_across_one(int op, const double *x, const double *y, uint32_t n, uint32_t i)
{
    const double own = x[i], group = y ? y[i] : 0;
    double total = op == GK_OP_XMAX ? GK_NAN : 0;
    uint32_t count = 0;
#define GK_EACH_MEMBER                                                                                       \
    for (uint32_t j = 0; j < n; j++)                                                                         \
        if (!y || y[j] == group)
    switch (op) {
    case GK_OP_XAT: return group >= 0 && group < n && group == floor(group) ? x[(uint32_t)group] : GK_NAN;
    case GK_OP_XANY: GK_EACH_MEMBER count |= gk_holds_f64(x[j]); return count;
    case GK_OP_XSUM: GK_EACH_MEMBER total += x[j] == x[j] ? x[j] : 0; return total;
    case GK_OP_XMAX: GK_EACH_MEMBER total = gk_fmax_f64(total, x[j]); return total;
    case GK_OP_XRANK: GK_EACH_MEMBER count += (uint32_t)(x[j] < own) + (x[j] <= own); break;
    default: GK_EACH_MEMBER count += (x[j] > own) | ((x[j] == own) & (j < i));
    }
#undef GK_EACH_MEMBER
    return own != own || group != group ? GK_NAN : op == GK_OP_XRANK ? (count + 1) / 2.0 : count;
}

/* Whether the result comes from gk_fold, and is the same for the whole team. */
GK_INLINE bool gk_folds(int op, bool grouped, uint32_t n)
{
    return (op == GK_OP_XSUM || op == GK_OP_XMAX || op == GK_OP_XANY) && !grouped && n > GK_SMALL_TEAM;
}

/* Whether the result is found by sorting the team. */
GK_INLINE bool gk_sorts(int op, bool grouped, uint32_t n)
{
    return n > GK_SMALL_TEAM && op != GK_OP_XAT && !gk_folds(op, grouped, n);
}

GK_INLINE bool gk_ranks(int op)
{
    return op == GK_OP_XRANK || op == GK_OP_XPLACE;
}

/* Keys are in the order of their numbers, with NaN last. Both zeros have the same. */
#define GK_LAST_KEY (~(uint64_t)0)
GK_INLINE uint64_t gk_sort_key(double x)
{
    const uint64_t bits = gk_bits_f64(x + 0.0);
    return x != x ? GK_LAST_KEY : bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

GK_INLINE double gk_fold_none(int op)
{
    return op == GK_OP_XMAX ? GK_NAN : 0;
}

GK_INLINE double gk_fold_two(int op, double a, double b)
{
    return op == GK_OP_XSUM ? a + b : gk_fmax_f64(a, b);
}

GK_INLINE double gk_fold_in(int op, double partial, double x)
{
    return gk_fold_two(op, partial, op == GK_OP_XANY ? gk_holds_f64(x) : op == GK_OP_XSUM && x != x ? 0 : x);
}

#ifndef __CUDACC__
/* This has the order of a GPU's block. Each thread folds its own lanes. In each warp, the upper half of the
 * threads is then folded into the lower, until one is left. Last, the warps are folded in turn. */
GK_INLINE double gk_fold(int op, const double *x, uint32_t n)
{
    const uint32_t threads = GK_TEAM_THREADS(n);
    double total = gk_fold_none(op), partial[GK_FOLD];
    for (uint32_t first = 0; first < threads; first += GK_FOLD) {
        const double *next = x + first, *end = x + n;
        for (int j = 0; j < GK_FOLD; j++) partial[j] = gk_fold_none(op);
        for (; end - next >= GK_FOLD; next += end - next > threads ? threads : end - next)
#pragma GCC unroll 8
            for (int j = 0; j < GK_FOLD; j++) partial[j] = gk_fold_in(op, partial[j], next[j]);
        for (int j = 0; j < end - next; j++) partial[j] = gk_fold_in(op, partial[j], next[j]);
#pragma GCC unroll 5
        for (int gap = GK_FOLD / 2; gap; gap /= 2)
#pragma GCC unroll 4
            for (int j = 0; j < gap; j++) partial[j] = gk_fold_two(op, partial[j], partial[j + gap]);
        total = gk_fold_two(op, total, partial[0]);
    }
    return total;
}
#endif

/* ---- A block of threads ----
 *
 * For an operation, every thread calls gk_hand_in for each of its lanes, then gk_meet, then gk_take_out for
 * each of its lanes, and then gk_part. On the host, the first thread of a block takes all the lanes. */

#ifdef __CUDACC__
#define GK_BLOCK_THREADS(threads) (threads)
#define GK_TAKES_PART(thread) true
#define GK_SHARE_OF(i, n) for (uint32_t i = threadIdx.x; i < (n); i += GK_TEAM_THREADS(n))
#else
#define GK_BLOCK_THREADS(threads) 1
#define GK_TAKES_PART(thread) ((thread) == 0)
#define GK_SHARE_OF(i, n) for (uint32_t i = 0; i < (n); i++)
#endif

/* A block meets in so many doubles: each lane's x, each lane's y, two lists of lanes for sorting, and two
 * sets of the warps' folds. */
#define GK_MEETING_ROOM(size) (3 * GK_TEAM_WIDTH(size) + 2 * GK_MOST_TEAM_THREADS / GK_FOLD)
#define GK_MEETS_IN_SHARED(size) (GK_MEETING_ROOM(size) <= 6 << 10) /* generated code does */

typedef struct {
    double *room;
    uint32_t size;         /* of a team */
    uint32_t turn;         /* which set the warps' folds go to, so that a fold needs only one barrier */
    bool begun, holds;     /* this thread has handed in a lane; and one that holds */
    double folded;         /* its own lanes before the block meets, and afterwards all */
    const uint32_t *order; /* the lanes, once they are sorted */
} gk_meeting;

/* Lanes are numbered within the block. What the team is sorted by is handed in as keys. */
GK_INLINE void gk_hand_in(gk_meeting *m, int op, bool grouped, uint32_t lane, double x, double y)
{
#ifdef __CUDACC__
    if (gk_folds(op, grouped, m->size)) {
        m->holds |= op == GK_OP_XANY && gk_holds_f64(x);
        m->folded = gk_fold_in(op, m->begun ? m->folded : gk_fold_none(op), x);
        m->begun = true;
        return;
    }
#endif
    if (gk_sorts(op, grouped, m->size)) {
        if (gk_ranks(op)) x = gk_from_bits_f64(gk_sort_key(op == GK_OP_XPLACE ? -x : x));
        y = gk_from_bits_f64(gk_sort_key(y));
        ((uint32_t *)(m->room + 2 * (uint64_t)m->size))[lane] = lane;
    }
    m->room[lane] = x;
    if (grouped) m->room[GK_TEAM_WIDTH(m->size) + lane] = y;
}

GK_INLINE double gk_fold_block(gk_meeting *m, int op)
{
#ifdef __CUDACC__
    if (op == GK_OP_XANY) return __syncthreads_or(m->holds) != 0;
    double *warps = m->room + 3 * m->size + (m->turn ^= GK_MOST_TEAM_THREADS / GK_FOLD), total = m->folded;
    for (int gap = GK_FOLD / 2; gap; gap /= 2)
        total = gk_fold_two(op, total, __shfl_down_sync(~0U, total, gap));
    if (threadIdx.x % GK_FOLD == 0) warps[threadIdx.x / GK_FOLD] = total;
    GK_BARRIER();
    total = gk_fold_none(op);
    for (uint32_t i = 0; i < GK_TEAM_THREADS(m->size) / GK_FOLD; i++)
        total = gk_fold_two(op, total, warps[i]);
    return total;
#else
    return gk_fold(op, m->room, m->size);
#endif
}

/* Lanes are sorted by their group, for a rank or a place then by their value, and last by their number. */
typedef struct {
    uint64_t group, value;
    uint32_t lane;
} gk_sort_keys;

GK_INLINE gk_sort_keys gk_keys_of(const gk_meeting *m, int op, bool grouped, uint32_t lane)
{
    const gk_sort_keys keys = {grouped ? gk_bits_f64(m->room[m->size + lane]) : 0,
                               gk_ranks(op) ? gk_bits_f64(m->room[lane]) : 0, lane};
    return keys;
}

/* How many of `count` sorted lanes come before these keys. */
GK_INLINE uint32_t gk_count_before(const gk_meeting *m, int op, bool grouped, const uint32_t *lanes,
                                   uint32_t count, gk_sort_keys keys)
{
    uint32_t low = 0;
    while (low < count) {
        const uint32_t middle = (low + count) / 2;
        const gk_sort_keys other = gk_keys_of(m, op, grouped, lanes[middle]);
        const bool before =
            (other.group < keys.group) |
            ((other.group == keys.group) &
             ((other.value < keys.value) | ((other.value == keys.value) & (other.lane < keys.lane))));
        low = before ? middle + 1 : low;
        count = before ? count : middle;
    }
    return low;
}

/* A merge sort, in which each lane finds its place by a search of the neighbouring run. */
GK_INLINE void gk_sort_team(gk_meeting *m, int op, bool grouped)
{
    const uint32_t n = m->size;
    uint32_t *lists = (uint32_t *)(m->room + 2 * (uint64_t)n), from = 0;
    for (uint32_t run = 1; run < n; run *= 2, from = n - from) {
        GK_SHARE_OF (i, n) {
            const uint32_t lane = lists[from + i], other = (i ^ run) & ~(run - 1);
            const uint32_t count = other >= n ? 0 : n - other < run ? n - other : run;
            const uint32_t before = gk_count_before(m, op, grouped, lists + from + (count ? other : 0), count,
                                                    gk_keys_of(m, op, grouped, lane));
            lists[n - from + (i & ~run) + before] = lane;
        }
        GK_BARRIER();
    }
    m->order = lists + from;
}

/* Leaves the fold of each group in place of the x of its first lane. */
GK_INLINE void gk_fold_groups(const gk_meeting *m, int op)
{
    const uint32_t n = m->size, *order = m->order;
    GK_SHARE_OF (i, n) {
        const uint64_t group = gk_keys_of(m, op, true, order[i]).group;
        if (i && gk_keys_of(m, op, true, order[i - 1]).group == group) continue;
        double total = gk_fold_none(op);
        for (uint32_t j = i; j < n && gk_keys_of(m, op, true, order[j]).group == group; j++)
            total = gk_fold_in(op, total, m->room[order[j]]);
        m->room[order[i]] = total;
    }
    GK_BARRIER();
}

/* The block may pass an ungrouped fold by, with `needed` false, if every x is NaN. */
GK_INLINE void gk_meet(gk_meeting *m, int op, bool grouped, bool needed)
{
    if (gk_folds(op, grouped, m->size)) {
        m->folded = needed ? gk_fold_block(m, op) : gk_fold_none(op);
        m->begun = m->holds = false;
        return;
    }
    GK_BARRIER();
    if (!gk_sorts(op, grouped, m->size)) return;
    gk_sort_team(m, op, grouped);
    if (!gk_ranks(op)) gk_fold_groups(m, op);
}

GK_INLINE double gk_take_sorted(const gk_meeting *m, int op, bool grouped, uint32_t lane)
{
    gk_sort_keys keys = gk_keys_of(m, op, grouped, lane);
    if (keys.group == GK_LAST_KEY || keys.value == GK_LAST_KEY)
        return gk_ranks(op) ? GK_NAN : gk_fold_none(op);
    const gk_sort_keys least = {keys.group, 0, 0};
    const uint32_t first = grouped ? gk_count_before(m, op, grouped, m->order, m->size, least) : 0;
    if (!gk_ranks(op)) return m->room[m->order[first]];
    if (op == GK_OP_XRANK) keys.lane = 0;
    const uint32_t before = gk_count_before(m, op, grouped, m->order, m->size, keys) - first;
    if (op == GK_OP_XPLACE) return before;
    keys.lane = m->size;
    return (before + gk_count_before(m, op, grouped, m->order, m->size, keys) - first + 1) / 2.0;
}

GK_INLINE double gk_take_out(const gk_meeting *m, int op, bool grouped, uint32_t lane)
{
    if (gk_folds(op, grouped, m->size)) return m->folded;
    if (gk_sorts(op, grouped, m->size)) return gk_take_sorted(m, op, grouped, lane);
    const uint32_t first = m->size > GK_SMALL_TEAM ? 0 : lane / m->size * m->size;
    const double *x = m->room + first;
    return grouped ? gk_across_one(op, x, x + GK_TEAM_WIDTH(m->size), m->size, lane - first)
                   : gk_across_one(op, x, 0, m->size, lane - first);
}

GK_INLINE void gk_part(const gk_meeting *m, int op, bool grouped)
{
    if (!gk_folds(op, grouped, m->size)) GK_BARRIER();
}
