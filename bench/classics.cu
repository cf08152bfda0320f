/* The plain ways to write the loop and the sieve, which gk is timed against. */

/* examples/loop.gk, with N fixed when it is compiled. */
template <int N> __device__ void loop(const float *in, int count, float *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float x = in[i], y = 0;
    for (int j = 0; j < N; j++) {
        x += sqrtf((float)j);
        y = sqrtf(fabsf(x)) + sinf(x) + cosf(x);
    }
    out[i] = y;
}

#define LOOP(N)                                                                                              \
    extern "C" __global__ void loop_##N(const float *in, int count, float *out)                              \
    {                                                                                                        \
        loop<N>(in, count, out);                                                                             \
    }
LOOPS

/* examples/sieve.gk. A block has a tile of bins in shared memory, and each thread takes primes in turn. */
extern "C" __global__ void sieve(const int *prime, const int *logp, const int *offset, int primes, int bins,
                                 int *out)
{
    constexpr int TILE = 12288;
    __shared__ int tile[TILE];
    const int first = blockIdx.x * TILE, width = min(TILE, bins - first);
    for (int k = threadIdx.x; k < width; k += blockDim.x) tile[k] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < primes; i += blockDim.x) {
        const int p = prime[i], weight = logp[i], start = offset[i] - first;
        for (int k = start >= 0 ? start : p - 1 - (-start - 1) % p; k < width; k += p)
            atomicSub(tile + k, weight);
    }
    __syncthreads();
    for (int k = threadIdx.x; k < width; k += blockDim.x) out[first + k] = tile[k];
}
