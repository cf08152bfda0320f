/* Additions to bins, and the reporting of faults; ops.h includes this. A bin is a fixed-point number with 64
 * bits on each side of the point, so a sum is exact and does not depend on the order of its additions. */

#define GK_TWO_TO_53 9007199254740992.0 /* the limit on weights and totals: whole ones are exact in f64 */
#define GK_TWO_TO_64 18446744073709551616.0

/* whole + fraction / 2^64, in two's complement. */
typedef struct {
    uint64_t whole, fraction;
} gk_fixed;

#ifdef __CUDACC__
#define gk_fetch_add(address, n) (uint64_t) atomicAdd((unsigned long long *)(address), n)
#define gk_atomic_min(address, n) atomicMin((unsigned long long *)(address), n)
#else
#define gk_fetch_add(address, n) __atomic_fetch_add(address, n, __ATOMIC_RELAXED)
GK_INLINE void gk_atomic_min(uint64_t *address, uint64_t n)
{
    uint64_t old = __atomic_load_n(address, __ATOMIC_RELAXED);
    while (n < old &&
           !__atomic_compare_exchange_n(address, &old, n, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}
#endif

GK_INLINE void gk_fail_if(const gk_launch_args *args, int32_t bar, uint32_t reason, bool fails)
{
    if (fails) gk_atomic_min(&args->status->fault, (uint64_t)bar << 32 | reason);
}

GK_INLINE gk_fixed gk_negated(gk_fixed x)
{
    gk_fixed minus = {0 - x.whole - (x.fraction != 0), 0 - x.fraction};
    return minus;
}

/* Rounds towards 0. Needs |weight| < 2^53. */
GK_INLINE gk_fixed gk_to_fixed(double weight)
{
    double size = fabs(weight), whole = floor(size);
    gk_fixed x = {(uint64_t)whole, (uint64_t)((size - whole) * GK_TWO_TO_64)};
    return weight < 0 ? gk_negated(x) : x;
}

/* Adds x, with |x| < 2^62, to the bin at this offset among the bins of all lanes. A sum that passes 2^62 is
 * reported here, before it can wrap around. The host checks the final totals against 2^53. */
GK_INLINE void gk_add_to_bin(const gk_launch_args *args, uint64_t bin, gk_fixed x)
{
    if (x.fraction) {
        uint64_t old = gk_fetch_add(args->fractions + bin, x.fraction);
        x.whole += old + x.fraction < old;
        if (!old) gk_atomic_min(&args->status->only_whole, 0);
    }
    if (x.whole && (gk_fetch_add(args->wholes + bin, x.whole) + x.whole + ((uint64_t)1 << 62)) >> 63)
        gk_atomic_min(&args->status->fault, GK_OVERFLOW | bin);
}

/* Adds `weight` to bin floor(i) of the lane's `count` bins from `first` on. Does nothing if i is out of
 * range, or if i or the weight is NaN. */
GK_OUTLINE void gk_bin_add(const gk_launch_args *args, uint32_t lane, uint32_t first, double i, double weight,
                           double count)
{
    if (!(i >= 0 && i < count && fabs(weight) > 0)) return;
    uint64_t bin = lane * args->bin_pitch + first + (uint32_t)i;
    if (fabs(weight) < GK_TWO_TO_53)
        gk_add_to_bin(args, bin, gk_to_fixed(weight));
    else
        gk_atomic_min(&args->status->fault, GK_OVERFLOW | bin);
}
