/* Whole backtests, each written by hand for one strategy. strategies.py makes their indicators, runs them and
 * checks gk against them. They are plain C++ but for CUDA's keywords and indices, so that a test can run them
 * on the host. None of them handles ruin or a missing price, since the benchmark's data leads to neither.
 *
 * Except for `rules`, a kernel sweeps two parameters of 512 values each. The lanes of a block share the value
 * whose indicators they read, which blockIdx.x picks, and differ in the other. Lanes are stored in gk's
 * order. */
constexpr double FEE = 0.001, CASH = 10000;
constexpr int VALUES = 512, LANES = VALUES * VALUES;

struct alignas(16) Bar {
    double open, high, low, close;
};

/* One symbol's account, with the sums behind gk's ten results. */
struct Account {
    double balance = CASH, equity = CASH, held = 0, cost = 0, peak = CASH, worst = 1;
    double total = 0, squares = 0, falls = 0, won = 0, lost = 0;
    int trades = 0, wins = 0, exposed = 0;

    __device__ void open(double units, double price)
    {
        held = units, cost = price;
        balance -= FEE * (fabs(units) * price);
    }

    /* `earlier` is what resizing has made on this trade. The compiler drops an addition of -0. */
    __device__ void close(double price, double earlier = -0.0)
    {
        double gain = held * (price - cost), profit = gain - FEE * (fabs(held) * (price + cost)) + earlier;
        balance += gain - FEE * (fabs(held) * price);
        trades++, wins += profit > 0, won += fmax(profit, 0.0), lost -= fmin(profit, 0.0), held = 0;
    }

    /* Goes to `units`, which is on the side of the position. Gives the profit on the units given up. */
    __device__ double resize(double units, double price)
    {
        double part = held - units, fee = FEE * (fabs(part) * price), profit = 0;
        if (fabs(units) > fabs(held)) {
            balance -= fee;
            cost -= (price - cost) * (part / units);
        } else {
            double gain = part * (price - cost);
            balance += gain - fee;
            profit = gain - FEE * (fabs(part) * (price + cost));
        }
        held = units;
        return profit;
    }

    __device__ double worth(double price) const
    {
        return balance + held * (price - cost);
    }

    /* Values the account at a close. A bar on which the equity stands still adds nothing to the sums. */
    __device__ void value(double price)
    {
        double now = worth(price);
        if (now != equity) {
            double r = (now - equity) / equity;
            total += r, squares += r * r, equity = now;
            if (r < 0) falls += r * r;
            peak = fmax(peak, now);
            if (now < worst * peak) worst = now / peak;
        }
        exposed += held != 0;
    }

    /* `out` is [result][lane]. It leaves out total_return and cagr, which follow from the equity. */
    __device__ void store(double *out, int lane, int lanes, int bars)
    {
        double n = bars - 1, yearly = total / n * sqrt(252.0);
        double all[] = {equity,
                        yearly / sqrt((squares - total * total / n) / (n - 1)),
                        yearly / sqrt(falls / n),
                        1 - worst,
                        (double)trades,
                        (double)wins / trades,
                        won / lost,
                        (double)exposed / bars};
        for (int i = 0; i < 8; i++) out[(long)i * lanes + lane] = all[i];
    }
};

/* workloads/reversion.gk. A block shares one trend. `signs` is [trend][bar], with 1 for a close above the
 * trend, plus 2 for a close above the 5-bar mean. */
extern "C" __global__ void reversion(const Bar *bar, const double *rsi, const unsigned char *signs, int bars,
                                     double *out)
{
    int level = blockIdx.y * blockDim.x + threadIdx.x, trend = blockIdx.x, since = 0, order = 0;
    double oversold = (500 + 5 * level) / 100.0;
    const unsigned char *sign = signs + (long)trend * bars;
    Account a;
    for (int t = 0; t < bars; t++) {
        Bar p = bar[t];
        if (order > 0) a.open(a.balance / (p.open * (1 + FEE)), p.open), since = t;
        if (order < 0) a.close(p.open);
        a.value(p.close);
        int s = sign[t];
        order = a.held != 0 ? -((s & 2) || t - since >= 5) : s == 1 && rsi[t] < oversold;
    }
    a.store(out, level * VALUES + trend, LANES, bars);
}

struct alignas(16) Channel {
    double upper, lower;
};

/* workloads/breakout.gk. A block shares one channel, and `channels` is [length][bar]. The best price and the
 * stop are multiplied by the trade's side, so that higher is better for long and short alike. */
extern "C" __global__ void breakout(const Bar *bar, const double *atr, const Channel *channels, int bars,
                                    double *out)
{
    int step = blockIdx.y * blockDim.x + threadIdx.x;
    const Channel *channel = channels + (long)blockIdx.x * bars;
    double atrs = (100 + step) / 100.0, best = 0, distance = 0, side = 1;
    Account a;
    for (int t = 1; t < bars; t++) {
        Bar p = bar[t];
        Channel edge = channel[t - 1];
        double start = p.open, before = bar[t - 1].close;
        bool buys = edge.upper - before < before - edge.lower;
        if ((buys ? p.high >= edge.upper : p.low <= edge.lower) && a.held == 0) {
            double risk = atrs * atr[t - 1], units = 0.01 * a.equity / risk;
            if (units * before <= 10 * a.equity) {
                side = buys ? 1 : -1, start = buys ? fmax(p.open, edge.upper) : fmin(p.open, edge.lower);
                best = side * start, distance = risk;
                a.open(side * units, start);
            }
        }
        if (a.held != 0) {
            double stop = best - distance;
            if ((side > 0 ? p.low : -p.high) <= stop) a.close(side * fmin(side * start, stop));
            best = fmax(best, side > 0 ? p.high : -p.low);
        }
        a.value(p.close);
    }
    a.store(out, blockIdx.x * VALUES + step, LANES, bars);
}

/* workloads/sampled/rules.gk. A lane's five genes are the numbers of its three conditions to enter and its
 * one to leave, and then its patience. `truths` is [word][condition], with 32 bars to a word. `bars` has to
 * be a multiple of 32, and `lanes` of the block's size. */
extern "C" __global__ void rules(const Bar *bar, const unsigned *truths, int conditions, const int *genes,
                                 int lanes, int bars, double *out)
{
    int lane = blockIdx.x * blockDim.x + threadIdx.x, since = 0, order = 0;
    const int *gene = genes + 5 * lane;
    int x = gene[0], y = gene[1], z = gene[2], w = gene[3], patience = gene[4];
    Account a;
    for (int first = 0; first < bars; first += 32, truths += conditions) {
        /* The program's flat() takes the place of a long() on the same bar. */
        unsigned leaves = truths[w], enters = truths[x] & truths[y] & truths[z] & ~leaves;
        for (int t = first; t < first + 32; t++, enters >>= 1, leaves >>= 1) {
            Bar p = bar[t];
            if (order > 0) a.open(a.balance / (p.open * (1 + FEE)), p.open), since = t;
            if (order < 0) a.close(p.open);
            a.value(p.close);
            order = a.held != 0 ? -((leaves & 1) || t - since >= patience) : enters & 1;
        }
    }
    a.store(out, lane, lanes, bars);
}

/* examples/volatility.gk. A block shares one lookback. `signs` is [lookback][bar], with 2 plus the sign of
 * the momentum on a bar that places an order, and 0 on the others. */
extern "C" __global__ void volatility(const Bar *__restrict__ bar, const double *__restrict__ deviation,
                                      const unsigned char *__restrict__ signs, int bars, double *out)
{
    int step = blockIdx.y * blockDim.x + threadIdx.x;
    const unsigned char *sign = signs + (long)blockIdx.x * bars;
    double risk = (100 + step) / 2000.0, resized = 0;
    Account a;
    for (int t = 1; t < bars; t++) {
        double close = bar[t].close;
        if (int s = sign[t - 1]) {
            double open = bar[t].open, weight = (s - 2) * fmin(2.0, risk / deviation[t - 1]);
            bool same_side = weight * a.held > 0;
            if (!same_side && a.held != 0) a.close(open, resized), resized = 0;
            double units = weight * a.worth(open) / (open * (1 + FEE));
            if (same_side)
                resized += a.resize(units, open);
            else
                a.open(units, open);
        }
        a.value(close);
    }
    a.store(out, blockIdx.x * VALUES + step, LANES, bars);
}

/* The deviation is NaN on a bar that places no order. */
struct alignas(16) Band {
    double middle, deviation;
};

/* What a trade of `side` makes for each unit of money, if it opens at `limit` on a bar that reaches both
 * bands. It ends at its stop if the bar reaches that, and otherwise in the middle. */
__device__ double outcome(double side, double limit, double middle, double worst_price)
{
    double stop = limit + (limit - middle), end = side * worst_price <= side * stop ? stop : middle;
    return (side * (end - limit) - FEE * (end + limit)) / limit;
}

/* examples/bands.gk. A block shares one length, and `all_bands` is [length][bar]. Like gk, it takes the worst
 * path through a bar. The stop and the take-profit are multiplied by the trade's side. */
extern "C" __global__ void bands(const Bar *__restrict__ bar, const Band *__restrict__ all_bands, int bars,
                                 double *out)
{
    int step = blockIdx.y * blockDim.x + threadIdx.x;
    const Band *band = all_bands + (long)blockIdx.x * bars;
    double width = (200 + step) / 200.0, side = 1, stop = 0;
    Account a;
    for (int t = 1; t < bars; t++) {
        Bar p = bar[t];
        Band b = band[t - 1];
        double start = p.open, lower = b.middle - width * b.deviation, upper = b.middle + width * b.deviation;
        bool buys = p.low <= lower, sells = p.high >= upper, may_gain = true;
        if (a.held == 0 && (buys || sells)) {
            bool both = buys && sells;
            if (both && p.open > lower)
                buys = p.open < upper &&
                       outcome(1, lower, b.middle, p.low) <= outcome(-1, upper, b.middle, p.high);
            double limit = buys ? lower : upper;
            side = buys ? 1 : -1, start = buys ? fmin(p.open, lower) : fmax(p.open, upper);
            stop = side * (limit + (limit - b.middle));
            a.open(side * a.balance / (start * (1 + FEE)), start);
            /* The path may have passed the middle before the entry. That counts if it leaves less equity. */
            may_gain = both || start == p.open || side * (b.middle - p.close) <= FEE * b.middle;
        }
        if (a.held != 0) {
            double from = side * start, gain = side * b.middle;
            bool loses = (side > 0 ? p.low : -p.high) <= stop && (from <= stop || from < gain);
            bool gains = (side > 0 ? p.high : -p.low) >= gain && may_gain;
            if (loses || gains) a.close(side * (loses ? fmin(from, stop) : fmax(from, gain)));
        }
        a.value(p.close);
    }
    a.store(out, blockIdx.x * VALUES + step, LANES, bars);
}

/* examples/futures.gk. A block shares one fast average. `fasts` is [length][bar] and `slows` is
 * [bar][length], so a warp reads one number of the first and adjacent numbers of the second. It reads them
 * before it values the account, which hides the wait. */
extern "C" __global__ void futures(const Bar *__restrict__ bar, const double *__restrict__ fasts,
                                   const double *__restrict__ slows, int bars, double *out)
{
    int step = blockIdx.y * blockDim.x + threadIdx.x, side = 0, order = 0;
    const double *fast = fasts + (long)blockIdx.x * bars, *slow = slows + step;
    Account a;
    for (int t = 0; t < bars; t++, slow += VALUES) {
        double close = bar[t].close, f = fast[t], s = *slow;
        if (order) {
            if (side) a.close(bar[t].open);
            a.open(2 * order, bar[t].open);
            side = order, order = 0;
        }
        a.value(close);
        int wanted = f > s ? 1 : f < s ? -1 : side;
        if (wanted != side && 2 * close <= 10 * a.equity) order = wanted;
    }
    a.store(out, blockIdx.x * VALUES + step, LANES, bars);
}

/* workloads/cross.gk, whose averages are laid out and read as those of `futures` are. */
extern "C" __global__ void cross(const Bar *__restrict__ bar, const double *__restrict__ fasts,
                                 const double *__restrict__ slows, int bars, double *out)
{
    int step = blockIdx.y * blockDim.x + threadIdx.x, side = 0, order = 0;
    const double *fast = fasts + (long)blockIdx.x * bars, *slow = slows + step;
    double gap = nan("");
    Account a;
    for (int t = 0; t < bars; t++, slow += VALUES) {
        double close = bar[t].close, f = fast[t], s = *slow, before = gap;
        if (order) {
            double open = bar[t].open;
            if (side) a.close(open);
            a.open(order * a.balance / (open * (1 + FEE)), open);
            side = order, order = 0;
        }
        a.value(close);
        gap = f - s;
        if (gap * before <= 0) order = gap > 0 ? side <= 0 : gap < 0 ? -(side >= 0) : 0;
    }
    a.store(out, blockIdx.x * VALUES + step, LANES, bars);
}
