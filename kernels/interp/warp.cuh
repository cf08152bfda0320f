/* The warp interpreter; see interp.h and handlers.def. It is plain C++, so that tests can run it on the host,
 * one thread at a time.
 *
 * A thread holds K values of each slot. Value k belongs to lane k * 32 + thread of the warp's lane range.
 * When running across bars it belongs to that bar instead, and each pass through the routine covers K * 32
 * bars. A row is laid out [vector][thread], so every access is 16 bytes wide and free of bank conflicts.
 * Threads share no data except the scalars. */
#pragma once

#include "kernels/interp/common.cuh"

namespace gk
{

#ifdef __CUDACC__
#define GK_ANY_THREAD(test) __any_sync(~0U, test)
#define GK_ALL_ARRIVE() __syncwarp()
/* Hides how an address was computed, or the assembler would recompute it in every handler. */
#define GK_KEPT(address)                                                                                     \
    (char *)__cvta_shared_to_generic(                                                                        \
        __shfl_sync(~0U, (uint32_t)__cvta_generic_to_shared(address), threadIdx.x))
/* These hide a value from the optimizer, so that it cannot move arithmetic across this point. */
#define GK_OPAQUE(pointer) asm volatile("" : "+l"(pointer))
#define GK_OPAQUE_FIELD(field) asm volatile("" : "+r"(field))
constexpr int THREADS_AT_ONCE = GK_WARP;
#else
#define GK_ANY_THREAD(test) (test)
#define GK_ALL_ARRIVE() (void)0
#define GK_KEPT(address) (address)
#define GK_OPAQUE(pointer) (void)0
#define GK_OPAQUE_FIELD(field) (void)0
constexpr int THREADS_AT_ONCE = 1;
#endif
#define GK_EACH_VALUE GK_UNROLLED for (int k = 0; k < K; k++)

template <class T> GK_METHOD int32_t lag_of(T bars)
{
    return sizeof(T) == sizeof(float) ? gk_lag_f32((float)bars) : gk_lag_f64(bars);
}

GK_OUTLINE double step_pure(int op, int type, double a, double b, double c)
{
    return GK_BY_TYPE(type, apply, op, a, b, c);
}

/* A gk_word in four registers, straight from one load. A handler unpacks only the fields that it needs. */
struct packed {
    uint32_t part[4];

    static GK_METHOD packed at(const gk_word *word)
    {
#ifdef __CUDACC__
        const uint4 loaded = __ldg((const uint4 *)word);
        return {{loaded.x, loaded.y, loaded.z, loaded.w}};
#else
        return {{word->a | (uint32_t)word->b << 16, word->mask | (uint32_t)word->to << 16, word->next,
                 word->index}};
#endif
    }

    /* A shift and a mask would be merged with the scaling of the offset, and cost one more instruction. */
    GK_METHOD uint32_t half(int index) const
    {
#ifdef __CUDACC__
        return __byte_perm(part[index / 2], 0, index % 2 ? 0x4432 : 0x4410);
#else
        return part[index / 2] >> index % 2 * 16 & 0xffff;
#endif
    }

    // clang-format off
    GK_METHOD uint32_t a() const { return half(0); }
    GK_METHOD uint32_t b() const { return half(1); }
    GK_METHOD uint32_t mask() const { return half(2); }
    GK_METHOD uint32_t to() const { return half(3); }
    GK_METHOD uint32_t next() const { return part[2]; }
    GK_METHOD uint32_t index() const { return part[3]; }
    // clang-format on
};

template <int ACTION, int WITH = 0, int WITHOUT = 0>
constexpr bool is_pure = ACTION < 64 && pure_ops<WITH, WITHOUT> >> ACTION % 64 & 1;

/* Whether a word with this action may store the accumulator in the row `to`. STEP writes that row itself. */
template <int ACTION>
constexpr bool stores = !is_pure<ACTION, GK_LOGIC> && ACTION != GK_OP_NEXT && ACTION != GK_OP_SKIP &&
                        ACTION != GK_OP_STEP && ACTION != GK_OP_BIT;

static_assert(GK_H_END < GK_H_JUMP, "a handler's number is a byte");

template <class T, gk_interpreter KIND> struct warp_interpreter {
    static constexpr int WIDTH = GK_VECTOR / sizeof(T), K = GK_WARP_VECTORS(KIND) * WIDTH;
    static constexpr int REGISTERS = KIND == GK_WARP_GENERAL ? 1 : GK_IN_ROW;
    template <class Value, int COUNT> struct alignas(COUNT * sizeof(Value)) vector {
        Value value[COUNT];
    };
    static constexpr int INDICES = K < 4 ? K : 4; /* 32-bit integers in a vector */

    /* Each thread runs one feed. Most feeds copy a series of type T, which they read one bar early to hide
     * the latency. To save a branch, a thread with no feed copies an arbitrary number to the spare bytes at
     * offset 0. The remaining feeds give the bar's number, or convert a series of another type by way of
     * f32. */
    enum source { COPIED, FROM_F32, FROM_F64, FROM_BAR };
    struct feed {
        const T *at;
        T early;
        uint32_t step, to;
        source from;
        const char *other;
    };

    const gk_launch_args *args;
    const gk_insn *code;
    char *scalars, *rows, *masks; /* the addresses of offset 0, for this thread */
    uint32_t lane;                /* of the thread's first value */
    int32_t bar;                  /* likewise */
    int32_t remaining;            /* lanes (or bars) left, from the thread's first value on */
    uint32_t active;              /* a bit for each value that has a lane (or bar) */
    int32_t passes;
    bool across_bars;
    bool converts; /* some feed is not a plain copy */
    feed feeds[GK_MOST_FEEDS / THREADS_AT_ONCE];
    const gk_word *words; /* of the routine */
    packed word;
    T registers[REGISTERS][K];

    GK_METHOD bool is_active(int k) const
    {
        return active >> k & 1;
    }

    GK_METHOD void set_remaining(int32_t count)
    {
        remaining = count;
        active = (1U << (count >= K * GK_WARP ? K : (count + GK_WARP - 1) / GK_WARP)) - 1;
    }

    /* The lane and bar of value k. Inactive values repeat the last active one, so reads stay in bounds. */
    GK_METHOD gk_coord coord(int k) const
    {
        int32_t ahead = k * GK_WARP < remaining ? k * GK_WARP : remaining - 1;
        return across_bars ? gk_coord{lane, bar + ahead} : gk_coord{lane + (uint32_t)ahead, bar};
    }

    /* ---- Shared memory ---- */

    template <class Value, int COUNT> GK_METHOD vector<Value, COUNT> &part(uint32_t offset, int index) const
    {
        return *(vector<Value, COUNT> *)(rows + offset * GK_GRAIN + index * GK_WARP * GK_VECTOR);
    }

    template <class Value, int COUNT> GK_METHOD void read_row(uint32_t offset, Value (&values)[K]) const
    {
        GK_UNROLLED for (int i = 0; i < K / COUNT; i++)
        {
            vector<Value, COUNT> loaded = part<Value, COUNT>(offset, i);
            GK_UNROLLED for (int j = 0; j < COUNT; j++) values[i * COUNT + j] = loaded.value[j];
        }
    }

    template <class Value, int COUNT>
    GK_METHOD void write_row(uint32_t offset, const Value (&values)[K]) const
    {
        GK_UNROLLED for (int i = 0; i < K / COUNT; i++)
        {
            vector<Value, COUNT> written;
            GK_UNROLLED for (int j = 0; j < COUNT; j++) written.value[j] = values[i * COUNT + j];
            part<Value, COUNT>(offset, i) = written;
        }
    }

    GK_METHOD T &scalar(uint32_t offset) const
    {
        return *(T *)(scalars + offset * GK_GRAIN);
    }

    GK_METHOD uint32_t &mask_at(uint32_t offset) const
    {
        return *(uint32_t *)(masks + (offset & ~GK_INVERTED) * GK_GRAIN);
    }

    static GK_METHOD uint32_t as_read(uint32_t mask, uint32_t offset)
    {
        return mask ^ -(offset & GK_INVERTED);
    }

    GK_METHOD uint32_t mask(uint32_t offset) const
    {
        return as_read(mask_at(offset), offset);
    }

    template <int WHERE> GK_METHOD void get(uint32_t offset, T (&values)[K]) const
    {
        if constexpr (WHERE == GK_IN_ROW) {
            read_row<T, WIDTH>(offset, values);
        } else if constexpr (WHERE == GK_IN_SCALAR) {
            T loaded = scalar(offset);
            GK_EACH_VALUE values[k] = loaded;
        } else {
            GK_EACH_VALUE values[k] = registers[WHERE][k];
        }
    }

    /* ---- Series ---- */

    /* Testing the series' type once, outside the loop, lets all of a thread's loads be in flight together. */
    template <class Where> GK_METHOD void read_series(T (&d)[K], Where where) const
    {
        gk_series series = args->series[word.index()];
        if (series.type == GK_TYPE_F32) {
            series.type = GK_TYPE_F32;
            GK_EACH_VALUE d[k] = where(series, k);
        } else {
            series.type = GK_TYPE_F64;
            GK_EACH_VALUE d[k] = where(series, k);
        }
    }

    GK_METHOD void load_past(T (&d)[K], const T (&tuples)[K], const T (&lag)[K]) const
    {
        read_series(d, [&](gk_series series, int k) {
            int32_t then = coord(k).bar - lag_of(lag[k]);
            T value =
                value_of<T>(series, gk_has_bar(series, then) ? then : series.first, (uint32_t)tuples[k]);
            return gk_has_bar(series, then) ? value : (T)GK_NAN;
        });
    }

    /* Neighbouring lanes read neighbouring values, so each thread prefetches for only one of its lanes. */
    GK_METHOD void gather(T (&d)[K]) const
    {
        uint32_t tuples[K], own = lane % K;
        read_row<uint32_t, INDICES>(word.a(), tuples);
        uint32_t ahead = part<uint32_t, INDICES>(word.a(), own / INDICES).value[own % INDICES];
        const gk_series series = args->series[word.index()];
        if (series.type == GK_TYPE_F32)
            gather_from<float>(d, series, tuples, ahead);
        else
            gather_from<double>(d, series, tuples, ahead);
    }

    template <class Stored>
    GK_METHOD void gather_from(T (&d)[K], gk_series series, const uint32_t (&tuples)[K], uint32_t ahead) const
    {
        const Stored *row =
            (const Stored *)series.values + (uint64_t)(uint32_t)(bar - series.first) * series.pitch;
        GK_OPAQUE(row);
        GK_EACH_VALUE d[k] = (T)GK_READ_ONLY(row + tuples[k]);
        series.type = sizeof(Stored) == sizeof(float) ? GK_TYPE_F32 : GK_TYPE_F64;
        gk_prefetch(series, bar, ahead);
    }

    GK_METHOD uint32_t read_bits() const
    {
        uint32_t tuples[K], truths = 0;
        read_row<uint32_t, INDICES>(word.a(), tuples);
        const gk_series series = args->series[word.index()];
        GK_EACH_VALUE truths |= (uint32_t)gk_load_bit(series, bar, tuples[k]) << k;
        return truths;
    }

    template <class Stored> GK_METHOD void write(const T (&values)[K], Stored *first, uint32_t pitch) const
    {
        GK_EACH_VALUE if (is_active(k)) first[(uint64_t)k * GK_WARP * pitch] = (Stored)values[k];
    }

    GK_METHOD void store(const T (&values)[K]) const
    {
        gk_series series = args->series[word.index()];
        if (sizeof(T) == sizeof(float) || series.type == GK_TYPE_F32)
            write(values, gk_address_f32(series, {lane, bar}), across_bars ? series.pitch : 1);
        else
            write(values, gk_address_f64(series, {lane, bar}), across_bars ? series.pitch : 1);
    }

    GK_METHOD void scatter(const T (&values)[K], const T (&tuples)[K]) const
    {
        gk_series series = args->series[word.index()];
        GK_EACH_VALUE if (is_active(k))
        {
            gk_coord at = {(uint32_t)tuples[k], coord(k).bar};
            if (sizeof(T) == sizeof(float) || series.type == GK_TYPE_F32)
                *gk_address_f32(series, at) = (float)values[k];
            else
                *gk_address_f64(series, at) = values[k];
        }
    }

    GK_METHOD feed idle_feed() const
    {
        return {(const T *)code, 0, 0, 0, COPIED, nullptr};
    }

    GK_METHOD feed start_feed(packed what) const
    {
        feed f = idle_feed();
        f.to = what.a();
        f.from = FROM_BAR;
        if (what.b() == GK_FEED_BAR) return f;
        const gk_series series = args->series[what.index()];
        const bool is_f32 = sizeof(T) == sizeof(float);
        f.other = gk_locate(series, bar, 0);
        f.from = series.type == GK_TYPE_F32          ? (is_f32 ? COPIED : FROM_F32)
                 : is_f32 || what.b() == GK_TYPE_F32 ? FROM_F64
                                                     : COPIED;
        if (f.from != COPIED) return f;
        return {(const T *)f.other, GK_READ_ONLY((const T *)f.other), 1, f.to, COPIED, nullptr};
    }

    template <class Stored> static GK_METHOD Stored take(feed &f)
    {
        f.other += sizeof(Stored);
        return GK_READ_ONLY((const Stored *)f.other - 1);
    }

    GK_METHOD void run_feed(feed &f, bool may_convert) const
    {
        scalar(f.to) = f.early;
        f.at += passes > 1 ? f.step : 0;
        f.early = GK_READ_ONLY(f.at);
        if (may_convert && f.from != COPIED)
            scalar(f.to) = f.from == FROM_BAR   ? (T)bar
                           : f.from == FROM_F32 ? take<float>(f)
                                                : (float)take<double>(f);
    }

    GK_METHOD void run_feeds()
    {
        GK_ALL_ARRIVE();
        if (converts)
            GK_UNROLLED for (feed &f : feeds) run_feed(f, true);
        else
            GK_UNROLLED for (feed &f : feeds) run_feed(f, false);
        GK_ALL_ARRIVE();
    }

    /* ---- Handlers ---- */

    GK_METHOD T &element(uint32_t offset, int k) const
    {
        return part<T, WIDTH>(offset, k / WIDTH).value[k % WIDTH];
    }

    GK_METHOD T operand(uint32_t offset, int k) const
    {
        return offset & GK_IS_SCALAR ? scalar(offset - GK_IS_SCALAR) : element(offset, k);
    }

    GK_METHOD void step_each()
    {
        const gk_insn *insn = code + word.index();
        GK_ROLLED for (int k = 0; k < K; k++)
        {
            T a = operand(word.a(), k), b = operand(word.b(), k), c = operand(word.mask(), k);
            if constexpr (KIND < GK_WARP_GENERAL)
                element(word.to(), k) = (T)step_pure(insn->op, insn->type, a, b, c);
            else if (is_active(k))
                element(word.to(), k) = (T)step<KIND == GK_WARP_GENERAL>(args, insn, coord(k), a, b, c);
        }
        get<GK_IN_ROW>(word.to(), registers[GK_IN_A]);
    }

    GK_METHOD void jump_if(bool wanted)
    {
        GK_OPAQUE_FIELD(word.part[3]);
        if (wanted) word.part[2] = word.index();
    }

    /* Writes the word's mask, and jumps if the word has a target and the mask is false in every lane. */
    GK_METHOD void decide(uint32_t truths)
    {
        mask_at(word.mask()) = truths;
        if (word.index()) jump_if(!GK_ANY_THREAD(as_read(truths, word.mask()) & active));
    }

    GK_METHOD void next_pass()
    {
        if (!--passes) return;
        jump_if(true);
        bar += across_bars ? K * GK_WARP : 1;
        if (across_bars)
            set_remaining(remaining - K * GK_WARP);
        else
            run_feeds();
    }

    template <int OP> GK_METHOD void pure(T (&d)[K], const T (&a)[K], const T (&b)[K])
    {
        if constexpr (OP == GK_OP_AND) {
            decide(mask(word.a()) & mask(word.b()));
        } else if constexpr (OP == GK_OP_OR) {
            decide(mask(word.a()) | mask(word.b()));
        } else if constexpr (OP == GK_OP_SELECT) {
            const uint32_t truths = mask(word.mask());
            GK_EACH_VALUE d[k] = truths >> k & 1 ? a[k] : b[k];
        } else if constexpr (is_pure<OP, GK_LOGIC>) {
            uint32_t truths = 0;
            GK_EACH_VALUE if (apply<T>(OP, a[k], b[k], 0) != 0) truths |= 1U << k;
            decide(truths);
        } else {
            GK_EACH_VALUE d[k] = apply<T>(OP, a[k], b[k], 0);
        }
    }

    template <int WHERE> static constexpr bool exists = WHERE < REGISTERS || WHERE >= GK_IN_ROW;

    template <int ACTION, int D, int A, int B> GK_METHOD void handle()
    {
        T(&d)[K] = registers[D], a[K], b[K];
        /* Otherwise the compiler hoists these handlers' common address arithmetic into every dispatch. */
        if constexpr (ACTION == GK_OP_CONST || ACTION == GK_OP_STEP || ACTION == GK_OP_GATHER ||
                      ACTION == GK_OP_BIT)
            GK_OPAQUE_FIELD(word.part[3]);
        get<A>(word.a(), a);
        get<B>(word.b(), b);
        if constexpr (is_pure<ACTION>) {
            pure<ACTION>(d, a, b);
        } else if constexpr (ACTION == GK_OP_NUMBER) {
            const uint32_t truths = mask(word.mask());
            GK_EACH_VALUE d[k] = truths >> k & 1 ? 1 : 0;
        } else if constexpr (ACTION == GK_OP_TO_F32) {
            GK_EACH_VALUE d[k] = (float)a[k];
        } else if constexpr (ACTION == GK_OP_CONST) {
            scalar(word.a()) = (T)code[word.index()].number;
        } else if constexpr (ACTION == GK_OP_FEED) {
            feed once = start_feed(word);
            GK_ALL_ARRIVE();
            run_feed(once, true);
        } else if constexpr (ACTION == GK_OP_KEEP) {
            GK_EACH_VALUE if (is_active(k)) gk_keep_f64(args, coord(k), word.index(), word.mask(), a[k]);
        } else if constexpr (ACTION == GK_OP_RECALL) {
            GK_EACH_VALUE d[k] = (T)gk_recall_f64(args, coord(k), word.index(), word.mask(), lag_of(a[k]));
        } else if constexpr (ACTION == GK_OP_CELL) {
            GK_EACH_VALUE d[k] = (T)*gk_row(args->cells, args, word.index(), coord(k).lane);
        } else if constexpr (ACTION == GK_OP_INDEX) {
            uint32_t tuples[K];
            GK_EACH_VALUE tuples[k] = (uint32_t)*gk_row(args->cells, args, word.index(), coord(k).lane);
            write_row<uint32_t, INDICES>(word.a(), tuples);
        } else if constexpr (ACTION == GK_OP_SAVE) {
            GK_EACH_VALUE if (is_active(k) && coord(k).bar == args->end - 1) *
                gk_row(args->cells, args, word.index(), coord(k).lane) = a[k];
        } else if constexpr (ACTION == GK_OP_BAR) {
            GK_EACH_VALUE d[k] = (T)coord(k).bar;
        } else if constexpr (ACTION == GK_OP_COLUMN) {
            read_series(d, [&](gk_series series, int k) {
                series.pitch = 1;
                if (!k)
                    gk_prefetch(series, bar + K * GK_WARP + (bar % GK_WARP) * (K - 1), 0); /* the next pass */
                return is_active(k) ? value_of<T>(series, bar + k * GK_WARP, 0) : 0;
            });
        } else if constexpr (ACTION == GK_OP_GATHER) {
            gather(d);
        } else if constexpr (ACTION == GK_OP_LOAD) {
            read_series(d, [&](gk_series series, int k) {
                return value_of<T>(series, coord(k).bar, (uint32_t)a[k]);
            });
        } else if constexpr (ACTION == GK_OP_LOAD_PAST) {
            load_past(d, a, b);
        } else if constexpr (ACTION == GK_OP_STORE) {
            store(a);
        } else if constexpr (ACTION == GK_OP_SCATTER) {
            scatter(a, b);
        } else if constexpr (ACTION == GK_OP_ENTRY) {
            if (active) /* this test stops the compiler from hoisting the NaN into every dispatch */
                GK_EACH_VALUE d[k] = sizeof(T) == sizeof(float)
                                         ? (T)gk_entry_f32(args, word.index(), a[k], b[k])
                                         : (T)gk_entry_f64(args, word.index(), a[k], b[k]);
        } else if constexpr (ACTION == GK_OP_BIT) {
            mask_at(word.mask()) = read_bits();
        } else if constexpr (ACTION == GK_OP_STEP) {
            step_each();
        } else if constexpr (ACTION == GK_OP_SKIP) {
            jump_if(!GK_ANY_THREAD(mask(word.mask()) & active));
        } else if constexpr (ACTION == GK_OP_NEXT) {
            if constexpr (A != GK_IN_A) write_row<T, WIDTH>(word.b(), a);
            next_pass();
        }
        /* Reconverge after any possible branch, or the assembler treats every dispatch as divergent. */
        if constexpr (!is_pure<ACTION, 0, GK_BRANCHES | GK_BULKY> && ACTION != GK_OP_GATHER) GK_ALL_ARRIVE();
    }

    GK_METHOD void start(const gk_word *routine, uint32_t thread)
    {
        GK_UNROLLED for (int i = 0; i < REGISTERS; i++) GK_EACH_VALUE registers[i][k] = 0;
        word = packed::at(routine);
        words = routine;
        converts = false;
        GK_UNROLLED for (uint32_t i = 0; i < GK_MOST_FEEDS / THREADS_AT_ONCE; i++)
        {
            const uint32_t own = i * THREADS_AT_ONCE + thread % THREADS_AT_ONCE;
            feeds[i] = own < word.a() ? start_feed(packed::at(routine + 1 + own)) : idle_feed();
            converts |= GK_ANY_THREAD(feeds[i].from != COPIED);
        }
        run_feeds();
    }

    GK_METHOD void dispatch()
    {
        for (;;) {
            const uint8_t handler = (uint8_t)word.next();
            word = packed::at((const gk_word *)((const char *)words + (word.next() >> 8)));
            switch (handler) {
#define GK_HANDLER(action, d, a, b)                                                                          \
    case GK_HANDLER_NAME(action, d, a, b):                                                                   \
        if constexpr (!exists<GK_IN_##d> || !exists<GK_IN_##a> || !exists<GK_IN_##b>)                        \
            return;                                                                                          \
        else                                                                                                 \
            handle<GK_OP_##action, GK_IN_##d, GK_IN_##a, GK_IN_##b>();                                       \
        if (GK_IN_##d == GK_IN_A && stores<GK_OP_##action> && word.to())                                     \
            write_row<T, WIDTH>(word.to(), registers[GK_IN_A]);                                              \
        continue;
#include "kernels/interp/handlers.def"
            case GK_H_JUMP: jump_if(true); continue;
            default: return;
            }
        }
    }

    /* Runs one work item. `shared` is this warp's shared memory. */
    GK_METHOD void run(const gk_launch_args *launch, const gk_interp_launch &routines, uint32_t item,
                       int32_t thread, char *shared)
    {
        args = launch;
        code = routines.code;
        const gk_lane_range range = gk_item_range(args, item);
        across_bars = args->across_bars;
        scalars = GK_KEPT(shared);
        rows = GK_KEPT(shared + thread * GK_VECTOR);
        masks = GK_KEPT(shared + thread * sizeof(uint32_t));
        lane = range.first + (across_bars ? 0 : thread);
        bar = gk_item_begin(args, item) + (across_bars ? thread : 0);
        const int32_t bars = gk_item_end(args, item) - gk_item_begin(args, item);
        passes = across_bars ? (bars - 1) / (K * GK_WARP) + 1 : bars;
        set_remaining((across_bars ? bars : (int32_t)range.count) - thread);
        start(routines.words + range.routine, (uint32_t)thread);
        dispatch();
    }
};

} // namespace gk
