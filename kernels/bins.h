/* Bins, and the faults that lanes report. A bin is a whole part and a fraction of 64 bits each, so sums are
 * exact and their order changes nothing. ops.h includes this. */

#define GK_TWO_TO_53                                                                                         \
    9007199254740992.0 /* no weight or total reaches it, so every whole one is exact in f64 */
#define GK_TWO_TO_64 18446744073709551616.0

/* whole + fraction / 2^64, in two's complement. */
typedef struct {
    uint64_t whole, fraction;
} gk_fixed;

#ifdef __CUDACC__
#define gk_fetch_add(address, n) (uint64_t) atomicAdd((unsigned long long *)(address), n)
#define gk_lower_to(address, n) atomicMin((unsigned long long *)(address), n)
#else
#define gk_fetch_add(address, n) __atomic_fetch_add(address, n, __ATOMIC_RELAXED)
GK_INLINE void gk_lower_to(uint64_t *address, uint64_t n)
{
    uint64_t old = __atomic_load_n(address, __ATOMIC_RELAXED);
    while (n < old &&
           !__atomic_compare_exchange_n(address, &old, n, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}
#endif

GK_INLINE void gk_fail_if(const gk_frame *frame, int32_t bar, uint32_t reason, bool fails)
{
    if (fails) gk_lower_to(&frame->report->fault, (uint64_t)bar << 32 | reason);
}

GK_INLINE gk_fixed gk_negated(gk_fixed x)
{
    gk_fixed minus = {0 - x.whole - (x.fraction != 0), 0 - x.fraction};
    return minus;
}

/* Cut towards 0. The weight is below 2^53 in size. */
GK_INLINE gk_fixed gk_to_fixed(double weight)
{
    double size = fabs(weight), whole = floor(size);
    gk_fixed x = {(uint64_t)whole, (uint64_t)((size - whole) * GK_TWO_TO_64)};
    return weight < 0 ? gk_negated(x) : x;
}

/* `bin` counts those of all lanes, and x is below 2^62 in size. A sum that passes 2^62 is reported here,
 * before it can wrap round; the host checks the totals. */
GK_INLINE void gk_add_to_bin(const gk_frame *frame, uint64_t bin, gk_fixed x)
{
    if (x.fraction) {
        uint64_t old = gk_fetch_add(frame->fractions + bin, x.fraction);
        x.whole += old + x.fraction < old;
        if (!old) gk_lower_to(&frame->report->only_whole, 0);
    }
    if (x.whole && (gk_fetch_add(frame->wholes + bin, x.whole) + x.whole + ((uint64_t)1 << 62)) >> 63)
        gk_lower_to(&frame->report->fault, GK_OVERFLOW | bin);
}

/* Adds to bin floor(i) of the lane's `count` bins from `first` on. NaN adds nothing, and nor does an i
 * outside. */
GK_OUTLINE void gk_tally(const gk_frame *frame, uint32_t lane, uint32_t first, double i, double weight,
                         double count)
{
    if (!(i >= 0 && i < count && fabs(weight) > 0)) return;
    uint64_t bin = lane * frame->bin_pitch + first + (uint32_t)i;
    if (fabs(weight) < GK_TWO_TO_53)
        gk_add_to_bin(frame, bin, gk_to_fixed(weight));
    else
        gk_lower_to(&frame->report->fault, GK_OVERFLOW | bin);
}
