/* examples/sieve.gk on one core, in blocks that fit the L2 cache. `next` starts as the offsets, and
 * `out` as zeros. */
void sieve(const int *prime, const int *logp, int *next, int primes, int bins, int *out)
{
    enum { BLOCK = 1 << 17 };
    for (int first = 0; first < bins; first += BLOCK) {
        int end = bins - first < BLOCK ? bins : first + BLOCK;
        for (int i = 0; i < primes; i++) {
            int k = next[i];
            for (const int p = prime[i], weight = logp[i]; k < end; k += p) out[k] -= weight;
            next[i] = k;
        }
    }
}
