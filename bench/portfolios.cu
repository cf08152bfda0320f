/* workloads/rotation.gk by hand, for 512 symbols that all have every bar. portfolios.py runs it and checks gk
 * against it. It keeps the equity, its Sharpe ratio and its drawdown, but no list of trades. Prices are
 * [bar][symbol]. */
constexpr int SYMBOLS = 512, VALUES = 64, EACH = SYMBOLS / 32;
constexpr double FEE = 0.001, CASH = 10000;

/* A block sorts one bar's momentum for one lookback, best first. */
extern "C" __global__ void ranks(const double *close, int bars, short *rank)
{
    __shared__ double key[SYMBOLS];
    __shared__ short who[SYMBOLS];
    const int bar = blockIdx.x, back = 20 + 4 * blockIdx.y, own = threadIdx.x;
    key[own] = bar >= back ? close[bar * SYMBOLS + own] / close[(bar - back) * SYMBOLS + own] : 0;
    who[own] = own;
    for (int size = 2; size <= SYMBOLS; size *= 2)
        for (int gap = size / 2; gap; gap /= 2) {
            __syncthreads();
            const int other = own ^ gap;
            if (other < own || (key[own] < key[other]) != !(own & size)) continue;
            const double own_key = key[own];
            const short own_who = who[own];
            key[own] = key[other], who[own] = who[other];
            key[other] = own_key, who[other] = own_who;
        }
    __syncthreads();
    rank[((long)blockIdx.y * bars + bar) * SYMBOLS + who[own]] = bar >= back ? own : SYMBOLS;
}

__device__ double warp_sum(double x)
{
    for (int gap = 16; gap; gap /= 2) x += __shfl_xor_sync(~0U, x, gap);
    return x;
}

/* A warp keeps one portfolio. `out` is [result][lane]. */
extern "C" __global__ void rotation(const double *open, const double *close, const short *rank, int bars,
                                    int every, double *out)
{
    const int lane = (blockIdx.x * blockDim.x + threadIdx.x) / 32, own = threadIdx.x % 32,
              top = lane % VALUES + 1;
    rank += (long)(lane / VALUES) * bars * SYMBOLS + own;
    double held[EACH] = {}, cash = CASH, equity = CASH, peak = CASH, worst = 1, total = 0, squares = 0;
    for (int bar = 1; bar < bars; bar++) {
        const double *opens = open + bar * SYMBOLS + own, *closes = close + bar * SYMBOLS + own;
        double value = 0, paid = 0;
        if ((bar - 1) % every == 0) {
            for (int i = 0; i < EACH; i++) value += held[i] * opens[32 * i];
            const double part = (cash + warp_sum(value)) / top / (1 + FEE);
            for (int i = 0; i < EACH; i++) {
                const double price = opens[32 * i],
                             units = rank[(bar - 1) * SYMBOLS + 32 * i] < top ? part / price : 0;
                paid += (units - held[i]) * price + FEE * fabs(units - held[i]) * price;
                held[i] = units;
            }
            cash -= warp_sum(paid), value = 0;
        }
        for (int i = 0; i < EACH; i++) value += held[i] * closes[32 * i];
        const double now = cash + warp_sum(value), change = (now - equity) / equity;
        total += change, squares += change * change, equity = now, peak = fmax(peak, now);
        if (now < worst * peak) worst = now / peak;
    }
    const double n = bars - 1,
                 sharpe = total / n * sqrt(252.0) / sqrt((squares - total * total / n) / (n - 1));
    const double results[] = {equity, sharpe, 1 - worst};
    if (own < 3) out[own * VALUES * VALUES + lane] = results[own];
}
