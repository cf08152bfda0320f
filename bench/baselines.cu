/* Hand-written kernels for the workloads, which gk is timed against. Blocks have 128 threads. */
constexpr int BLOCK = 128;
#define LANE(count)                                                                                          \
    int i = blockIdx.x * BLOCK + threadIdx.x;                                                                \
    if (i >= (count)) return;
#define SHARED(s) slots[(s)*BLOCK + threadIdx.x]

/* three.gk with one fixed choice of operands, in registers. */
extern "C" __global__ void three_registers(const float4 *__restrict__ p, int bars, int lanes,
                                           const float *start, float *out)
{
    LANE(lanes)
    float b0 = 1.5f, b1 = start[i];
    auto step = [&](float b2) { b1 = (b1 + b2) * (b0 - b2); };
#pragma unroll 4
    for (int j = 0; j < bars / 4; j++) {
        float4 v = p[j];
        step(v.x), step(v.y), step(v.z), step(v.w);
    }
    out[i] = b1;
}

/* three.gk with each lane's own operands, and the buffers in shared memory. */
extern "C" __global__ void three_shared(const float *__restrict__ p, int bars, int lanes, const float *start,
                                        const unsigned char *operands, float *out)
{
    __shared__ float slots[5 * BLOCK];
    LANE(lanes)
    int o[6];
    for (int k = 0; k < 6; k++) o[k] = operands[k * lanes + i];
    SHARED(0) = 1.5f, SHARED(1) = start[i], SHARED(3) = SHARED(4) = 0;
    for (int j = 0; j < bars; j++) {
        SHARED(2) = p[j];
        SHARED(3) = SHARED(o[0]) + SHARED(o[1]);
        SHARED(4) = SHARED(o[2]) - SHARED(o[3]);
        SHARED(1) = SHARED(o[4]) * SHARED(o[5]);
    }
    out[i] = SHARED(1);
}

/* chain.gk in registers. `start` is [buffer][lane], for buffers 1 to 5. */
extern "C" __global__ void chain_registers(const float *__restrict__ p, int bars, int lanes,
                                           const float *start, float *out)
{
    LANE(lanes)
    float b1 = start[i], b2 = start[lanes + i], b3 = start[2 * lanes + i], b4 = start[3 * lanes + i],
          b5 = start[4 * lanes + i];
#pragma unroll 4
    for (int j = 0; j < bars; j++) {
        float b0 = p[j];
        b1 = (b0 - b1) * b4 + b1;
        b2 = (b0 - b2) * b5 + b2;
        float b6 = b1 - b2;
        b3 = fminf((b6 * b6 + b3) * b4, b0);
        float b7 = fminf(fmaxf(b6, b3) * b5 + b1 - b6, b0);
        b7 = fmaxf(((b7 + b2) * b4 - b3) * b5, b6);
        b1 = fminf(b7 * b4 + b1, b0);
    }
    out[i] = b1;
}

/* Each thread runs its own program of 24 instructions. An instruction is four bytes: the operation (add,
 * subtract, multiply, fmin or fmax), dst, a and b. The thread computes all five and keeps one. */
extern "C" __global__ void branch_free(const float *__restrict__ p, int bars, int lanes, const float *start,
                                       const unsigned *programs, float *out)
{
    constexpr int OPS = 24, SLOTS = 8;
    __shared__ float slots[SLOTS * BLOCK];
    __shared__ unsigned code[OPS * BLOCK];
    LANE(lanes)
    for (int k = 0; k < OPS; k++) code[k * BLOCK + threadIdx.x] = programs[i * OPS + k];
    for (int s = 0; s < SLOTS; s++) SHARED(s) = start[i * SLOTS + s];
    for (int j = 0; j < bars; j++) {
        SHARED(0) = p[j];
#pragma unroll 4
        for (int k = 0; k < OPS; k++) {
            unsigned w = code[k * BLOCK + threadIdx.x], op = w & 255;
            float a = SHARED(w >> 16 & 255), b = SHARED(w >> 24);
            float sum = a + (op & 1 ? -b : b), extreme = op & 1 ? fminf(a, b) : fmaxf(a, b);
            SHARED(w >> 8 & 255) = op < 2 ? sum : op == 2 ? a * b : extreme;
        }
    }
    out[i] = SHARED(1);
}

/* sweep.gk with running sums. No window is longer than 1,288 bars. */
extern "C" __global__ void sweep(const double *__restrict__ close, const double *__restrict__ ret, int bars,
                                 int lanes, const int *fast, const int *slow, double *out)
{
    LANE(lanes)
    int f = fast[i], s = slow[i];
    double a = 0, b = 0, held = 0, total = 0, squares = 0, equity = 1, peak = 1, worst = 1, tf = f, ts = s;
    auto step = [&](int t, bool warm) {
        double x = close[t];
        a += x - (warm || t >= f ? close[t - f] : 0);
        b += x - (warm || t >= s ? close[t - s] : 0);
        double want = !warm && t < s - 1 ? 0 : a * ts > b * tf ? 1 : -1;
        double r = held * ret[t] - 0.0002 * fabs(want - held);
        held = want;
        equity *= 1 + r;
        peak = equity > peak ? equity : peak;
        if (equity < worst * peak) worst = equity / peak;
        total += r;
        squares += r * r;
    };
    for (int t = 0; t < 1288; t++) step(t, false);
#pragma unroll 8
    for (int t = 1288; t < bars; t++) step(t, true);
    out[4 * i] = equity, out[4 * i + 1] = worst, out[4 * i + 2] = total, out[4 * i + 3] = squares;
}
