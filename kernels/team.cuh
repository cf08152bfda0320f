/* The team interpreter; see interp.h and handlers.def. It is plain C++, so that tests can run it on the host
 * a thread at a time.
 *
 * A thread's k-th value belongs to item k * 32 + thread of its warp's unit: a lane, or across bars a bar. A
 * row is laid out [vector][thread], so every access to it is 16 bytes wide and free of bank conflicts. Only
 * feeds are written by one thread and read by another. */
#pragma once

#include "interp.h"
#include "step.h"

namespace gk
{

#ifdef __CUDACC__
#define GK_METHOD __device__ __forceinline__
#define GK_UNROLLED _Pragma("unroll")
#define GK_ROLLED _Pragma("unroll 1")
#define GK_ANY_THREAD(test) __any_sync(~0U, test)
#define GK_ALL_ARRIVE() __syncwarp()
/* The same address, which the assembler would otherwise work out afresh in every handler. */
#define GK_KEPT(address)                                                                                     \
    (char *)__cvta_shared_to_generic(                                                                        \
        __shfl_sync(~0U, (uint32_t)__cvta_generic_to_shared(address), threadIdx.x))
/* Keeps the compiler from merging what is done with a pointer, or a word's field, before and after. */
#define GK_OPAQUE(pointer) asm volatile("" : "+l"(pointer))
#define GK_OPAQUE_FIELD(field) asm volatile("" : "+r"(field))
constexpr int THREADS_AT_ONCE = GK_WARP;
#else
#define GK_METHOD inline
#define GK_UNROLLED
#define GK_ROLLED
#define GK_ANY_THREAD(test) (test)
#define GK_ALL_ARRIVE() (void)0
#define GK_KEPT(address) (address)
#define GK_OPAQUE(pointer) (void)0
#define GK_OPAQUE_FIELD(field) (void)0
constexpr int THREADS_AT_ONCE = 1;
#endif
#define GK_EACH_VALUE GK_UNROLLED for (int k = 0; k < K; k++)

template <class T> GK_METHOD T apply(int op, T a, T b, T c)
{
    if constexpr (sizeof(T) == sizeof(float))
        return gk_apply_f32(op, a, b, c);
    else
        return gk_apply_f64(op, a, b, c);
}

template <class T> GK_METHOD T value_of(gk_series series, int32_t bar, uint32_t setting)
{
    return sizeof(T) == sizeof(float) ? (T)gk_load_f32(series, bar, setting)
                                      : (T)gk_load_f64(series, bar, setting);
}

template <class T> GK_METHOD int32_t lag_of(T bars)
{
    return sizeof(T) == sizeof(float) ? gk_lag_f32((float)bars) : gk_lag_f64(bars);
}

/* One copy for all the kernels. */
template <bool ATOMICS>
GK_OUTLINE double step(const gk_frame *frame, const gk_insn *insn, gk_place at, double a, double b, double c)
{
    return gk_step(frame, *insn, at, a, b, c, ATOMICS);
}

GK_OUTLINE double step_pure(int op, int type, double a, double b, double c)
{
    return GK_BY_TYPE(type, apply, op, a, b, c);
}

/* A word as one load leaves it, in four registers. A handler unpacks the fields that it needs. */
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

    /* As a shift and a mask, this would merge with the scaling of an offset into one instruction more. */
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

constexpr int pure_flags[] = {
#define GK_PURE(id, name, inputs, cost, flags) flags,
#include "ops.def"
};

template <int ACTION> constexpr bool is_pure = ACTION < sizeof pure_flags / sizeof *pure_flags;
template <int ACTION>
constexpr bool is_logic = is_pure<ACTION> && (pure_flags[is_pure<ACTION> ? ACTION : 0] & GK_LOGIC);

/* Whether a word with this action can have a `to`. STEP sees to its own. */
template <int ACTION>
constexpr bool stores =
    !is_logic<ACTION> && ACTION != GK_OP_NEXT && ACTION != GK_OP_SKIP && ACTION != GK_OP_STEP;

static_assert(GK_H_END < GK_H_JUMP, "a handler's number is a byte");

template <class T, gk_interpreter KIND> struct team {
    static constexpr int WIDTH = GK_VECTOR / sizeof(T), K = GK_TEAM_VECTORS(KIND) * WIDTH;
    static constexpr int REGISTERS = KIND == GK_TEAM_GENERAL ? 1 : GK_IN_ROW;
    template <class Value, int COUNT> struct alignas(COUNT * sizeof(Value)) vector {
        Value value[COUNT];
    };
    static constexpr int INDICES = K < 4 ? K : 4; /* in a vector of them */

    /* Most feeds copy a series of type T. They are read a bar early, and without a branch: a thread that has
     * none copies some number to the spare bytes at offset 0. The others convert, by way of f32. */
    enum source { COPIED, FROM_F32, FROM_F64, FROM_BAR };
    struct feed {
        const T *at;
        T early;
        uint32_t step, to;
        source from;
        const char *other;
    };

    const gk_frame *frame;
    const gk_insn *code;
    char *scalars, *rows, *masks; /* this thread's part of the one at offset 0 */
    uint32_t lane;                /* of the thread's first value */
    int32_t bar;                  /* likewise */
    int32_t items;                /* from the thread's first on, in this pass */
    uint32_t real;                /* the mask of values that have an item */
    int32_t passes;
    bool across, converts; /* some feed does */
    feed feeds[GK_MOST_FEEDS / THREADS_AT_ONCE];
    const gk_word *words; /* of the routine */
    packed word;
    T registers[REGISTERS][K];

    GK_METHOD bool is_real(int k) const
    {
        return real >> k & 1;
    }

    GK_METHOD void set_items(int32_t count)
    {
        items = count;
        real = (1U << (count >= K * GK_WARP ? K : (count + GK_WARP - 1) / GK_WARP)) - 1;
    }

    /* Values past the end of the unit repeat its last one, so they read nothing out of bounds. */
    GK_METHOD gk_place place(int k) const
    {
        int32_t ahead = k * GK_WARP < items ? k * GK_WARP : items - 1;
        return across ? gk_place{lane, bar + ahead} : gk_place{lane + (uint32_t)ahead, bar};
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

    template <int PLACE> GK_METHOD void get(uint32_t offset, T (&values)[K]) const
    {
        if constexpr (PLACE == GK_IN_ROW) {
            read_row<T, WIDTH>(offset, values);
        } else if constexpr (PLACE == GK_IN_SCALAR) {
            T loaded = scalar(offset);
            GK_EACH_VALUE values[k] = loaded;
        } else {
            GK_EACH_VALUE values[k] = registers[PLACE][k];
        }
    }

    /* ---- Series ---- */

    /* Deciding the series' type once lets a thread's loads all be in flight together. */
    template <class Where> GK_METHOD void read_series(T (&d)[K], Where where) const
    {
        gk_series series = frame->series[word.index()];
        if (series.type == GK_NARROW) {
            series.type = GK_NARROW;
            GK_EACH_VALUE d[k] = where(series, k);
        } else {
            series.type = GK_WIDE;
            GK_EACH_VALUE d[k] = where(series, k);
        }
    }

    GK_METHOD void load_past(T (&d)[K], const T (&settings)[K], const T (&lag)[K]) const
    {
        read_series(d, [&](gk_series series, int k) {
            int32_t then = place(k).bar - lag_of(lag[k]);
            T value =
                value_of<T>(series, gk_has_bar(series, then) ? then : series.first, (uint32_t)settings[k]);
            return gk_has_bar(series, then) ? value : (T)GK_NAN;
        });
    }

    /* Neighbouring lanes read neighbouring settings, so it is enough that each thread prefetches for one of
     * its values. */
    GK_METHOD void gather(T (&d)[K]) const
    {
        uint32_t settings[K], own = lane % K;
        read_row<uint32_t, INDICES>(word.a(), settings);
        uint32_t ahead = part<uint32_t, INDICES>(word.a(), own / INDICES).value[own % INDICES];
        const gk_series series = frame->series[word.index()];
        if (series.type == GK_NARROW)
            gather_from<float>(d, series, settings, ahead);
        else
            gather_from<double>(d, series, settings, ahead);
    }

    template <class Stored>
    GK_METHOD void gather_from(T (&d)[K], gk_series series, const uint32_t (&settings)[K],
                               uint32_t ahead) const
    {
        const Stored *row =
            (const Stored *)series.values + (uint64_t)(uint32_t)(bar - series.first) * series.pitch;
        GK_OPAQUE(row);
        GK_EACH_VALUE d[k] = (T)GK_READ_ONLY(row + settings[k]);
        series.type = sizeof(Stored) == sizeof(float) ? GK_NARROW : GK_WIDE;
        gk_prefetch(series, bar, ahead);
    }

    template <class Stored> GK_METHOD void write(const T (&values)[K], Stored *first, uint32_t pitch) const
    {
        GK_EACH_VALUE if (is_real(k)) first[(uint64_t)k * GK_WARP * pitch] = (Stored)values[k];
    }

    GK_METHOD void store(const T (&values)[K]) const
    {
        gk_series series = frame->series[word.index()];
        if (sizeof(T) == sizeof(float) || series.type == GK_NARROW)
            write(values, gk_address_f32(series, {lane, bar}), across ? series.pitch : 1);
        else
            write(values, gk_address_f64(series, {lane, bar}), across ? series.pitch : 1);
    }

    GK_METHOD void scatter(const T (&values)[K], const T (&settings)[K]) const
    {
        gk_series series = frame->series[word.index()];
        GK_EACH_VALUE if (is_real(k))
        {
            gk_place at = {(uint32_t)settings[k], place(k).bar};
            if (sizeof(T) == sizeof(float) || series.type == GK_NARROW)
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
        const gk_series series = frame->series[what.index()];
        const bool narrow = sizeof(T) == sizeof(float);
        f.other = gk_locate(series, bar, 0);
        f.from = series.type == GK_NARROW          ? (narrow ? COPIED : FROM_F32)
                 : narrow || what.b() == GK_NARROW ? FROM_F64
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
            if constexpr (KIND != GK_TEAM_GENERAL)
                element(word.to(), k) = (T)step_pure(insn->op, insn->type, a, b, c);
            else if (is_real(k))
                element(word.to(), k) = (T)step<true>(frame, insn, place(k), a, b, c);
        }
        get<GK_IN_ROW>(word.to(), registers[GK_IN_A]);
    }

    GK_METHOD void jump_if(bool wanted)
    {
        GK_OPAQUE_FIELD(word.part[3]);
        if (wanted) word.part[2] = word.index();
    }

    /* Sets the word's mask. A word with a target jumps if that reads as false in every lane. */
    GK_METHOD void decide(uint32_t truths)
    {
        mask_at(word.mask()) = truths;
        if (word.index()) jump_if(!GK_ANY_THREAD(as_read(truths, word.mask()) & real));
    }

    GK_METHOD void next_pass()
    {
        if (!--passes) return;
        jump_if(true);
        bar += across ? K * GK_WARP : 1;
        if (across)
            set_items(items - K * GK_WARP);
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
        } else if constexpr (is_logic<OP>) {
            uint32_t truths = 0;
            GK_EACH_VALUE if (apply<T>(OP, a[k], b[k], 0) != 0) truths |= 1U << k;
            decide(truths);
        } else {
            GK_EACH_VALUE d[k] = apply<T>(OP, a[k], b[k], 0);
        }
    }

    template <int PLACE> static constexpr bool exists = PLACE < REGISTERS || PLACE >= GK_IN_ROW;

    template <int ACTION, int D, int A, int B> GK_METHOD void handle()
    {
        T(&d)[K] = registers[D], a[K], b[K];
        /* Or else the addresses that these share with others are worked out in every dispatch. */
        if constexpr (ACTION == GK_OP_CONST || ACTION == GK_OP_STEP || ACTION == GK_OP_GATHER)
            GK_OPAQUE_FIELD(word.part[3]);
        get<A>(word.a(), a);
        get<B>(word.b(), b);
        if constexpr (is_pure<ACTION>) {
            pure<ACTION>(d, a, b);
        } else if constexpr (ACTION == GK_OP_NUMBER) {
            const uint32_t truths = mask(word.mask());
            GK_EACH_VALUE d[k] = truths >> k & 1 ? 1 : 0;
        } else if constexpr (ACTION == GK_OP_NARROW) {
            GK_EACH_VALUE d[k] = (float)a[k];
        } else if constexpr (ACTION == GK_OP_CONST) {
            scalar(word.a()) = (T)code[word.index()].number;
        } else if constexpr (ACTION == GK_OP_FEED) {
            feed once = start_feed(word);
            GK_ALL_ARRIVE();
            run_feed(once, true);
        } else if constexpr (ACTION == GK_OP_KEEP) {
            GK_EACH_VALUE if (is_real(k)) gk_keep_f64(frame, place(k), word.index(), word.mask(), a[k]);
        } else if constexpr (ACTION == GK_OP_RECALL) {
            GK_EACH_VALUE d[k] = (T)gk_recall_f64(frame, place(k), word.index(), word.mask(), lag_of(a[k]));
        } else if constexpr (ACTION == GK_OP_CELL) {
            GK_EACH_VALUE d[k] = (T)*gk_row(frame->cells, frame, word.index(), place(k).lane);
        } else if constexpr (ACTION == GK_OP_INDEX) {
            uint32_t settings[K];
            GK_EACH_VALUE settings[k] = (uint32_t)*gk_row(frame->cells, frame, word.index(), place(k).lane);
            write_row<uint32_t, INDICES>(word.a(), settings);
        } else if constexpr (ACTION == GK_OP_SAVE) {
            GK_EACH_VALUE if (is_real(k) && place(k).bar == frame->end - 1) *
                gk_row(frame->cells, frame, word.index(), place(k).lane) = a[k];
        } else if constexpr (ACTION == GK_OP_BAR) {
            GK_EACH_VALUE d[k] = (T)place(k).bar;
        } else if constexpr (ACTION == GK_OP_COLUMN) {
            read_series(d, [&](gk_series series, int k) {
                series.pitch = 1;
                if (!k)
                    gk_prefetch(series, bar + K * GK_WARP + (bar % GK_WARP) * (K - 1), 0); /* the next pass */
                return is_real(k) ? value_of<T>(series, bar + k * GK_WARP, 0) : 0;
            });
        } else if constexpr (ACTION == GK_OP_GATHER) {
            gather(d);
        } else if constexpr (ACTION == GK_OP_LOAD) {
            read_series(d, [&](gk_series series, int k) {
                return value_of<T>(series, place(k).bar, (uint32_t)a[k]);
            });
        } else if constexpr (ACTION == GK_OP_LOAD_PAST) {
            load_past(d, a, b);
        } else if constexpr (ACTION == GK_OP_STORE) {
            store(a);
        } else if constexpr (ACTION == GK_OP_SCATTER) {
            scatter(a, b);
        } else if constexpr (ACTION == GK_OP_ENTRY) {
            if (real) /* which keeps its NaN from being loaded in every dispatch */
                GK_EACH_VALUE d[k] = sizeof(T) == sizeof(float)
                                         ? (T)gk_entry_f32(frame, word.index(), a[k], b[k])
                                         : (T)gk_entry_f64(frame, word.index(), a[k], b[k]);
        } else if constexpr (ACTION == GK_OP_STEP) {
            step_each();
        } else if constexpr (ACTION == GK_OP_SKIP) {
            jump_if(!GK_ANY_THREAD(mask(word.mask()) & real));
        } else if constexpr (ACTION == GK_OP_NEXT) {
            if constexpr (A != GK_IN_A) write_row<T, WIDTH>(word.b(), a);
            next_pass();
        }
        /* Threads that branch must meet again here, or the assembler takes all dispatch for divergent. */
        if constexpr (ACTION > GK_OP_ROUND && ACTION != GK_OP_GATHER) GK_ALL_ARRIVE();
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
#include "handlers.def"
            case GK_H_JUMP: jump_if(true); continue;
            default: return;
            }
        }
    }

    /* `shared` is the warp's own. */
    GK_METHOD void run(const gk_frame *launch, const gk_interp_launch &routines, uint32_t unit,
                       int32_t thread, char *shared)
    {
        frame = launch;
        code = routines.code;
        const gk_strip strip = gk_unit_strip(frame, unit);
        across = frame->across_bars;
        scalars = GK_KEPT(shared);
        rows = GK_KEPT(shared + thread * GK_VECTOR);
        masks = GK_KEPT(shared + thread * sizeof(uint32_t));
        lane = strip.first + (across ? 0 : thread);
        bar = gk_unit_begin(frame, unit) + (across ? thread : 0);
        const int32_t bars = gk_unit_end(frame, unit) - gk_unit_begin(frame, unit);
        passes = across ? (bars - 1) / (K * GK_WARP) + 1 : bars;
        set_items((across ? bars : (int32_t)strip.count) - thread);
        start(routines.words + strip.routine, (uint32_t)thread);
        dispatch();
    }
};

} // namespace gk
