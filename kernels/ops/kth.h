/* The k-th smallest value of a sliding window, in time that grows as the logarithm of its length n.
 *
 * The window's k smallest values are a heap with the largest on top, which is the answer. The others are a
 * heap with the smallest on top. The two share n places, from opposite ends:
 *
 *         | top  .  .  .  |  .  .  .  .  .  top |
 *           lower ----->     <----------- upper
 *
 * A bar's slot is its number modulo n, so its value takes over from the one that leaves. After the header,
 * lane memory has three rows for each i below n: the value at place i, its slot, and the place of slot i.
 *
 * A NaN empties the window. Until it is full again, all its values stay in the lower heap, so b bars touch
 * only the rows of i below b. */
#pragma once

typedef struct {
    double *rows;
    uint64_t pitch;
    int32_t n;
    bool upper;
} gk_heap;

enum { GK_HEAP_VALUE, GK_HEAP_SLOT, GK_HEAP_PLACE, GK_HEAP_ROWS };

GK_INLINE double *gk_heap_row(gk_heap heap, int32_t i, int field)
{
    return heap.rows + (uint64_t)(GK_HEAP_ROWS * i + field) * heap.pitch;
}

/* Turns an index in the heap into a place, or a place into an index. */
GK_INLINE int32_t gk_heap_place(gk_heap heap, int32_t index)
{
    return heap.upper ? heap.n - 1 - index : index;
}

/* The upper heap holds its values negated, so that both have their largest on top. */
GK_INLINE double gk_heap_get(gk_heap heap, int32_t index, int field)
{
    return *gk_heap_row(heap, gk_heap_place(heap, index), field);
}

GK_INLINE void gk_heap_set(gk_heap heap, int32_t index, double value, double slot)
{
    const int32_t place = gk_heap_place(heap, index);
    *gk_heap_row(heap, place, GK_HEAP_VALUE) = value;
    *gk_heap_row(heap, place, GK_HEAP_SLOT) = slot;
    *gk_heap_row(heap, (int32_t)slot, GK_HEAP_PLACE) = place;
}

/* Fills the hole at `index` in a heap of `size` values, moving it up or down to where the value belongs. */
GK_INLINE void gk_heap_put(gk_heap heap, int32_t size, int32_t index, double value, double slot)
{
    for (;;) {
        int32_t next = (index - 1) / 2;
        if (!index || gk_heap_get(heap, next, GK_HEAP_VALUE) >= value) {
            next = 2 * index + 1;
            if (next + 1 < size)
                next += gk_heap_get(heap, next + 1, GK_HEAP_VALUE) > gk_heap_get(heap, next, GK_HEAP_VALUE);
            if (next >= size || gk_heap_get(heap, next, GK_HEAP_VALUE) <= value) break;
        }
        gk_heap_set(heap, index, gk_heap_get(heap, next, GK_HEAP_VALUE),
                    gk_heap_get(heap, next, GK_HEAP_SLOT));
        index = next;
    }
    gk_heap_set(heap, index, value, slot);
}

/* Moves the top of a heap of `size` values to the other heap, when the two fill all n places. */
GK_INLINE void gk_heap_hand_over(gk_heap heap, int32_t size)
{
    const double value = gk_heap_get(heap, 0, GK_HEAP_VALUE), slot = gk_heap_get(heap, 0, GK_HEAP_SLOT);
    gk_heap_put(heap, size - 1, 0, gk_heap_get(heap, size - 1, GK_HEAP_VALUE),
                gk_heap_get(heap, size - 1, GK_HEAP_SLOT));
    heap.upper = !heap.upper;
    gk_heap_put(heap, heap.n - size + 1, heap.n - size, -value, slot);
}

/* Advances the window by one bar. The header's first two rows count its values and those of the lower heap.
 * k may change from bar to bar, and is taken as 1 unless it is from 1 to n. A zero has no sign. */
GK_INLINE double gk_slide_kth(const gk_launch_args *args, gk_coord at, uint32_t row, double x, double k,
                              int32_t n)
{
    double *counted = gk_row(args->memory, args, row, at.lane), *below = counted + args->pitch;
    int32_t count = *counted > 0 ? (int32_t)*counted : 0, lower = count ? (int32_t)*below : 0;
    if (x != x) {
        *counted = 0;
        return x;
    }
    gk_heap heap = {gk_row(args->memory, args, row + GK_SLIDE_HEADER, at.lane), args->pitch, n, false};
    const int32_t slot = at.bar % n, wanted = k >= 1 && k <= n ? (int32_t)k : 1;
    const int32_t place = count == n ? (int32_t)*gk_heap_row(heap, slot, GK_HEAP_PLACE) : lower++;
    if (count < n) *counted = ++count;
    heap.upper = place >= lower;
    gk_heap_put(heap, heap.upper ? n - lower : lower, gk_heap_place(heap, place), heap.upper ? -x : x, slot);
    const double *top = gk_heap_row(heap, 0, GK_HEAP_VALUE);
    const double *upper_top = gk_heap_row(heap, n - 1, GK_HEAP_VALUE);
    while (count == n && (lower != wanted || (lower < n && -*upper_top < *top))) {
        heap.upper = lower < wanted;
        gk_heap_hand_over(heap, heap.upper ? n - lower : lower);
        lower += heap.upper ? 1 : -1;
    }
    *below = lower;
    return count == n ? *top + 0.0 : GK_NAN;
}
