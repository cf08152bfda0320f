/* See across.h. */
#include "runtime/backend/cpu/across.h"

#include "kernels/ops/across.h"
#include "runtime/backend/cpu/targets.h"

enum { FEW_TO_SORT = 24 };

gk_cpu_meeting gk_new_cpu_meeting(gk_task *task, uint32_t size)
{
    uint64_t *words = GK_NEW(task, uint64_t, 3 * (size_t)size);
    return (gk_cpu_meeting){
        .size = size, .keys = words, .order = words + size, .spare = words + 2 * (size_t)size};
}

/* ---- Sorting. An item has half of a key in its high 32 bits, and its lane in the low ones. ---- */

/* Keeps the order of items whose halves are equal. */
static void sort_by_half(uint64_t *items, uint64_t *spare, uint32_t count)
{
    if (count <= FEW_TO_SORT) {
        for (uint32_t i = 1, at; i < count; i++) {
            const uint64_t item = items[i];
            for (at = i; at && items[at - 1] >> 32 > item >> 32; at--) items[at] = items[at - 1];
            items[at] = item;
        }
        return;
    }
    uint32_t starts[4][256] = {{0}}, totals[4] = {0};
    for (uint32_t i = 0; i < count; i++)
        for (int digit = 0; digit < 4; digit++) starts[digit][items[i] >> (32 + 8 * digit) & 255]++;
    uint64_t *from = items, *to = spare;
    for (int digit = 0, shift = 32; digit < 4; digit++, shift += 8) {
        uint32_t *start = starts[digit];
        if (start[*from >> shift & 255] == count) continue;
        for (int value = 0; value < 256; value++)
            start[value] = (totals[digit] += start[value]) - start[value];
        for (uint32_t i = 0; i < count; i++) to[start[from[i] >> shift & 255]++] = from[i];
        uint64_t *sorted = to;
        to = from, from = sorted;
    }
    if (from != items) memcpy(items, from, count * sizeof *items);
}

/* Sorts the first `count` of the meeting's order by sign * values[lane], and keeps the order of equal ones.
 * Few values agree in the high half of their keys, so the low half is only looked at for those. */
static void sort(const gk_cpu_meeting *m, const double *values, double sign, uint32_t count)
{
    uint64_t *order = m->order;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t lane = (uint32_t)order[i];
        m->keys[lane] = gk_sort_key(sign * values[lane]);
        order[i] = m->keys[lane] >> 32 << 32 | lane;
    }
    sort_by_half(order, m->spare, count);
    for (uint32_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && order[end] >> 32 == order[first] >> 32) end++;
        if (end - first == 1) continue;
        for (uint32_t i = first; i < end; i++)
            order[i] = m->keys[(uint32_t)order[i]] << 32 | (uint32_t)order[i];
        sort_by_half(order + first, m->spare, end - first);
    }
}

/* ---- One large team ---- */

/* `members` are the lanes of one group: for a rank or a place in that order, and else in their own. */
static void settle_group(const gk_cpu_meeting *m, int op, const uint64_t *members, uint32_t count)
{
    const double *x = m->x;
    if (op == GK_OP_XPLACE) {
        for (uint32_t i = 0; i < count; i++) m->results[(uint32_t)members[i]] = i;
    } else if (op == GK_OP_XRANK) {
        for (uint32_t first = 0, end = 1; first < count; first = end++) {
            while (end < count && x[(uint32_t)members[end]] == x[(uint32_t)members[first]]) end++;
            for (uint32_t i = first; i < end; i++) m->results[(uint32_t)members[i]] = (first + end + 1) / 2.0;
        }
    } else {
        double total = gk_fold_none(op);
        for (uint32_t i = 0; i < count; i++) total = gk_fold_in(op, total, x[(uint32_t)members[i]]);
        for (uint32_t i = 0; i < count; i++) m->results[(uint32_t)members[i]] = total;
    }
}

static void settle_by_sorting(const gk_cpu_meeting *m, int op, bool grouped)
{
    const bool ranks = gk_ranks(op);
    const uint64_t *order = m->order;
    uint32_t count = 0;
    for (uint32_t lane = 0; lane < m->size; lane++) {
        m->results[lane] = ranks || op == GK_OP_XMAX ? GK_NAN : 0;
        m->order[count] = lane;
        count += !(ranks && isnan(m->x[lane])) && !(grouped && isnan(m->y[lane]));
    }
    if (ranks) sort(m, m->x, op == GK_OP_XPLACE ? -1 : 1, count);
    if (grouped) sort(m, m->y, 1, count);
    for (uint32_t first = 0, end; first < count; first = end) {
        end = grouped ? first + 1 : count;
        while (end < count && m->y[(uint32_t)order[end]] == m->y[(uint32_t)order[first]]) end++;
        settle_group(m, op, order + first, end - first);
    }
}

/* ---- Any team ---- */

/* With `op` a constant, the loops become vector code. */
GK_INLINE double fold(int op, const double *x, uint32_t size)
{
    uint64_t holding = 0;
    if (op != GK_OP_XANY)
        return size > GK_SMALL_TEAM ? gk_fold(op, x, size) : gk_across_one(op, x, NULL, size, 0);
    for (size_t i = 0; i < size; i++) holding += gk_holds_f64(x[i]) ? 1 : 0;
    return holding != 0;
}

#define FOLDER(name, ...)                                                                                    \
    static __attribute__((__VA_ARGS__)) double name(int op, const double *x, uint32_t size)                  \
    {                                                                                                        \
        return op == GK_OP_XSUM   ? fold(GK_OP_XSUM, x, size)                                                \
               : op == GK_OP_XANY ? fold(GK_OP_XANY, x, size)                                                \
                                  : fold(GK_OP_XMAX, x, size);                                               \
    }

FOLDER(fold_plain, noinline)
#ifdef GK_WITH_AVX
FOLDER(fold_avx2, GK_AVX2)
FOLDER(fold_avx512, GK_AVX512)
#endif

double gk_fold_on_cpu(const gk_cpu_meeting *m, gk_insn insn)
{
    const double all = GK_WIDEST(fold_plain, fold_avx2, fold_avx512)(insn.op, m->x, m->size);
    return insn.type == GK_TYPE_F32 ? (float)all : all;
}

void gk_meet_on_cpu(const gk_cpu_meeting *m, gk_insn insn, uint32_t lanes)
{
    const bool grouped = insn.b != GK_NO_SLOT;
    const uint32_t size = m->size;
    for (uint32_t first = 0; first < lanes; first += size) {
        gk_cpu_meeting team = *m;
        team.x += first, team.y += first, team.results += first;
        if (gk_folds(insn.op, grouped, UINT32_MAX)) {
            const double all = gk_fold_on_cpu(&team, insn);
            for (uint32_t i = 0; i < size; i++) team.results[i] = all;
        } else if (gk_sorts(insn.op, grouped, size)) {
            settle_by_sorting(&team, insn.op, grouped);
        } else {
            for (uint32_t i = 0; i < size; i++)
                team.results[i] = gk_across_one(insn.op, team.x, grouped ? team.y : NULL, size, i);
        }
    }
    for (uint32_t i = 0; insn.type == GK_TYPE_F32 && i < lanes; i++) m->results[i] = (float)m->results[i];
}
