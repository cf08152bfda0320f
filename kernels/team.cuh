/* The team interpreter; see interp.h. It is plain C++, so that tests can run it on the host a thread at a
 * time.
 *
 * A thread's k-th value belongs to item k * 32 + thread of its warp's unit: a lane, or across bars a bar. A
 * row is laid out [vector][thread], so every access to shared memory is 16 bytes wide and free of bank
 * conflicts, and no thread reads what another wrote. */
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
/* The same address, which the assembler would otherwise work out afresh in every handler. */
#define GK_KEPT(address)                                                                                     \
    (char *)__cvta_shared_to_generic(                                                                        \
        __shfl_sync(~0U, (uint32_t)__cvta_generic_to_shared(address), threadIdx.x))
#else
#define GK_METHOD inline
#define GK_UNROLLED
#define GK_ROLLED
#define GK_ANY_THREAD(test) (test)
#define GK_KEPT(address) (address)
#endif
#define GK_EACH_VALUE GK_UNROLLED for (int k = 0; k < K; k++)

template <class T> GK_METHOD T apply(int op, T a, T b, T c)
{
    if constexpr (sizeof(T) == sizeof(float))
        return gk_apply_f32(op, a, b, c);
    else
        return gk_apply_f64(op, a, b, c);
}

/* One copy for all the kernels. */
GK_OUTLINE double step(const gk_frame *frame, const gk_insn *insn, gk_place at, double a, double b, double c)
{
    return gk_step(frame, *insn, at, a, b, c, false);
}

/* A word's first four fields. As one number they stay in one pair of registers, and nothing waits for them
 * until the word's turn. */
GK_METHOD uint64_t head_of(const gk_word *word)
{
#ifdef __CUDACC__
    return __ldg((const unsigned long long *)word);
#else
    return word->handler | (uint64_t)word->from << 16 | (uint64_t)word->b << 32 | (uint64_t)word->to << 48;
#endif
}

struct operation {
    int inputs, cost, flags;
};

constexpr operation operations[] = {
#define GK_PURE(id, name, inputs, cost, flags) {inputs, cost, flags},
#include "ops.def"
};

template <int OP> constexpr int inputs = operations[OP].inputs;
template <int OP> constexpr bool commutes = operations[OP].flags &GK_COMMUTES;
template <int OP> constexpr bool quick = operations[OP].cost <= GK_QUICK;

template <class T, int VECTORS> struct team {
    static constexpr int WIDTH = GK_VECTOR / sizeof(T), K = VECTORS * WIDTH;
    struct alignas(GK_VECTOR) vector {
        T value[WIDTH];
    };

    const gk_frame *frame;
    char *rows, *scalars; /* this thread's part of the one at offset 0 */
    uint32_t lane;        /* of the thread's first value */
    int32_t bar;          /* likewise */
    int32_t items;        /* from the thread's first on, in this pass */
    bool across;
    T acc[K], hot[GK_HOT][K];

    GK_METHOD bool is_real(int k) const
    {
        return k * GK_WARP < items;
    }

    /* Values past the end of the unit repeat its last one, so they read nothing out of bounds. */
    GK_METHOD gk_place place(int k) const
    {
        int32_t ahead = is_real(k) ? k * GK_WARP : items - 1;
        return across ? gk_place{lane, bar + ahead} : gk_place{lane + (uint32_t)ahead, bar};
    }

    GK_METHOD vector &row(uint32_t offset, int index) const
    {
        return *(vector *)(rows + (offset + index * GK_WARP) * GK_VECTOR);
    }

    GK_METHOD T &scalar(uint32_t offset) const
    {
        return *(T *)(scalars + offset * GK_VECTOR);
    }

    template <int PLACE> GK_METHOD void get(uint32_t offset, T (&values)[K]) const
    {
        if constexpr (PLACE == GK_IN_ROW) {
            GK_UNROLLED for (int i = 0; i < VECTORS; i++)
            {
                vector loaded = row(offset, i);
                GK_UNROLLED for (int j = 0; j < WIDTH; j++) values[i * WIDTH + j] = loaded.value[j];
            }
        } else if constexpr (PLACE == GK_IN_SCALAR) {
            T loaded = scalar(offset);
            GK_EACH_VALUE values[k] = loaded;
        } else if constexpr (PLACE == GK_IN_ACCUMULATOR) {
            GK_EACH_VALUE values[k] = acc[k];
        } else {
            GK_EACH_VALUE values[k] = hot[PLACE - GK_IN_HOT][k];
        }
    }

    GK_METHOD void put(uint32_t offset)
    {
        GK_UNROLLED for (int i = 0; i < VECTORS; i++)
        {
            vector written;
            GK_UNROLLED for (int j = 0; j < WIDTH; j++) written.value[j] = acc[i * WIDTH + j];
            row(offset, i) = written;
        }
    }

    template <int I = 0> GK_METHOD void fetch(uint32_t from)
    {
        if (I == 0 && from >= GK_FIRST_ROW) {
            get<GK_IN_ROW>(from - GK_FIRST_ROW, acc);
        } else if (I + 1 == GK_HOT || from == 1 + I) {
            GK_EACH_VALUE acc[k] = hot[I][k];
        } else if constexpr (I + 1 < GK_HOT) {
            fetch<I + 1>(from);
        }
    }

    template <int I = 0> GK_METHOD void store(uint32_t to)
    {
        if (I == 0 && to >= GK_FIRST_ROW) {
            put(to - GK_FIRST_ROW);
        } else if (I + 1 == GK_HOT || to == 1 + I) {
            GK_EACH_VALUE hot[I][k] = acc[k];
        } else if constexpr (I + 1 < GK_HOT) {
            store<I + 1>(to);
        }
    }

    /* The handlers that no word names come to nothing. */
    template <int OP, int PLACE, bool BACKWARD> GK_METHOD void pure(uint32_t offset)
    {
        constexpr bool binary = quick<OP> && inputs<OP> == 2 && !(BACKWARD && commutes<OP>);
        constexpr bool unary =
            quick<OP> && inputs<OP> == 1 && !BACKWARD && (OP == GK_OP_COPY || PLACE == GK_IN_ACCUMULATOR);
        if constexpr (binary || unary) {
            T b[K];
            get<PLACE>(offset, b);
            GK_EACH_VALUE acc[k] =
                unary || BACKWARD ? apply<T>(OP, b[k], acc[k], 0) : apply<T>(OP, acc[k], b[k], 0);
        } else {
            __builtin_unreachable();
        }
    }

    template <int YES, int NO> GK_METHOD void select(uint32_t b, uint32_t c)
    {
        T yes[K], no[K];
        get<YES>(b, yes);
        get<NO>(c, no);
        GK_EACH_VALUE acc[k] = apply<T>(GK_OP_SELECT, acc[k], yes[k], no[k]);
    }

    /* Deciding the series' type once lets a thread's loads all be in flight together. */
    template <class Where> GK_METHOD void read_series(uint32_t index, Where where)
    {
        gk_series series = frame->series[index];
        if (series.type == GK_NARROW)
            GK_EACH_VALUE acc[k] =
                (T)where(gk_series{series.values, series.first, series.end, series.pitch, GK_NARROW}, k);
        else
            GK_EACH_VALUE acc[k] =
                (T)where(gk_series{series.values, series.first, series.end, series.pitch, GK_WIDE}, k);
    }

    static GK_METHOD T value_of(gk_series series, int32_t bar, uint32_t setting)
    {
        return sizeof(T) == sizeof(float) ? (T)gk_load_f32(series, bar, setting)
                                          : (T)gk_load_f64(series, bar, setting);
    }

    template <int PLACE> GK_METHOD void load_past(const gk_word &word)
    {
        T lag[K];
        get<PLACE>(word.b, lag);
        read_series(word.index, [&](gk_series series, int k) {
            int32_t then =
                place(k).bar - (sizeof(T) == sizeof(float) ? gk_lag_f32((float)lag[k]) : gk_lag_f64(lag[k]));
            return gk_has_bar(series, then) ? value_of(series, then, (uint32_t)acc[k]) : (T)GK_NAN;
        });
    }

    GK_METHOD void load(const gk_word &word)
    {
        if (across)
            read_series(word.index, [&](gk_series series, int k) {
                return value_of(series, place(k).bar, (uint32_t)acc[k]);
            });
        else
            read_series(word.index, [&](gk_series series, int k) {
                gk_prefetch(series, bar, (uint32_t)acc[k]);
                return value_of(series, bar, (uint32_t)acc[k]);
            });
    }

    GK_METHOD void column(const gk_word &word)
    {
        read_series(word.index, [&](gk_series series, int k) {
            series.pitch = 1;
            return is_real(k) ? value_of(series, bar + k * GK_WARP, 0) : 0;
        });
    }

    template <class Stored> GK_METHOD void write(Stored *first, uint32_t pitch)
    {
        GK_EACH_VALUE if (is_real(k)) first[(uint64_t)k * GK_WARP * pitch] = (Stored)acc[k];
    }

    GK_METHOD void store_series(const gk_word &word)
    {
        gk_series series = frame->series[word.index];
        if (sizeof(T) == sizeof(float) || series.type == GK_NARROW)
            write(gk_address_f32(series, {lane, bar}), across ? series.pitch : 1);
        else
            write(gk_address_f64(series, {lane, bar}), across ? series.pitch : 1);
    }

    GK_METHOD T &element(uint32_t offset, int k) const
    {
        return row(offset, k / WIDTH).value[k % WIDTH];
    }

    /* An odd offset is a scalar's. */
    GK_METHOD T operand(uint32_t offset, int k) const
    {
        return offset & 1 ? scalar(offset - 1) : element(offset, k);
    }

    GK_METHOD void clear_hot()
    {
        GK_UNROLLED for (int i = 0; i < GK_HOT; i++) GK_EACH_VALUE hot[i][k] = 0;
    }

    /* The accumulator goes through the row at offset 0. gk_step needs the registers of the hot slots, so a
     * routine that calls it has none. */
    GK_METHOD void step_each(const gk_insn *insn, const gk_word &word)
    {
        put(0);
        GK_ROLLED for (int k = 0; k < K; k++) if (is_real(k)) element(0, k) =
            (T)step(frame, insn, place(k), element(0, k), operand(word.b, k), operand(word.c, k));
        get<GK_IN_ROW>(0, acc);
        clear_hot();
    }

    GK_METHOD bool any_is(bool truth) const
    {
        bool found = false;
        GK_EACH_VALUE found |= is_real(k) && (apply<T>(GK_OP_NOT, acc[k], 0, 0) == 0) == truth;
        return GK_ANY_THREAD(found);
    }

    /* `shared` is the warp's own. */
    GK_METHOD void run(const gk_frame *launch, const gk_interp_launch &code, uint32_t unit, int32_t thread,
                       char *shared)
    {
        frame = launch;
        const gk_strip strip = gk_unit_strip(frame, unit);
        const gk_word *const words = code.words + strip.routine;
        across = frame->across_bars;
        rows = GK_KEPT(shared + thread * GK_VECTOR);
        scalars = GK_KEPT(shared + thread * sizeof(T));
        lane = strip.first + (across ? 0 : thread);
        bar = gk_unit_begin(frame, unit) + (across ? thread : 0);
        const int32_t bars = gk_unit_end(frame, unit) - gk_unit_begin(frame, unit);
        int32_t passes = across ? (bars - 1) / (K * GK_WARP) + 1 : bars;
        items = (across ? bars : (int32_t)strip.count) - thread;
        GK_EACH_VALUE acc[k] = 0;
        clear_hot();

        const gk_word *next = words;
        for (uint64_t ahead = head_of(next);;) {
            const gk_word &word = *next++;
            const uint32_t handler = ahead & 0xffff, from = (uint32_t)ahead >> 16;
            const uint32_t b = ahead >> 32 & 0xffff, to = ahead >> 48;
            ahead = head_of(next);
            if (from) fetch(from);
                // clang-format off
#define GK_EACH_PLACE(X, ...) X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__)
#define GK_PURE_CASES(place, op) \
    case GK_H_PURE(op, 0) + place: pure<op, place, false>(b); break; \
    case GK_H_PURE(op, 1) + place: pure<op, place, true>(b); break;
#define GK_SELECT_CASE(yes, no) case GK_H_SELECT(no) + yes: select<yes, no>(b, word.c); break;
#define GK_LOAD_PAST_CASE(place, none) case GK_H_LOAD_PAST + place: load_past<place>(word); break;
#define GK_GO_TO(target) next = words + (target), ahead = head_of(next)
            static_assert(GK_PLACES == 6, "GK_EACH_PLACE lists them");
            switch (handler) {
#define GK_PURE(id, name, inputs, cost, flags) GK_EACH_PLACE(GK_PURE_CASES, GK_OP_##id)
#include "ops.def"
            GK_EACH_PLACE(GK_SELECT_CASE, 0) GK_EACH_PLACE(GK_SELECT_CASE, 1) GK_EACH_PLACE(GK_SELECT_CASE, 2)
            GK_EACH_PLACE(GK_SELECT_CASE, 3) GK_EACH_PLACE(GK_SELECT_CASE, 4) GK_EACH_PLACE(GK_SELECT_CASE, 5)
            GK_EACH_PLACE(GK_LOAD_PAST_CASE, 0)
                    // clang-format on
                    case GK_H_LOAD : load(word);
                break;
            case GK_H_STORE: store_series(word); break;
            case GK_H_CELL:
                GK_EACH_VALUE acc[k] = (T)*gk_row(frame->cells, frame, word.index, place(k).lane);
                break;
            case GK_H_SAVE:
                GK_EACH_VALUE if (is_real(k) && place(k).bar == frame->end - 1) *
                    gk_row(frame->cells, frame, word.index, place(k).lane) = acc[k];
                break;
            case GK_H_COLUMN: column(word); break;
            case GK_H_BAR: GK_EACH_VALUE acc[k] = (T)(bar + k * GK_WARP); break;
            case GK_H_SCALAR_COLUMN: scalar(b) = value_of(frame->series[word.index], bar, 0); break;
            case GK_H_SCALAR_NARROW_COLUMN: scalar(b) = gk_load_f32(frame->series[word.index], bar, 0); break;
            case GK_H_SCALAR_BAR: scalar(b) = (T)bar; break;
            case GK_H_SCALAR_CONST: scalar(b) = (T)code.code[word.index].number; break;
            case GK_H_NARROW: GK_EACH_VALUE acc[k] = (float)acc[k]; break;
            case GK_H_STEP: step_each(code.code + word.index, word); break;
            case GK_H_SKIP_UNLESS_FALSE:
                if (!any_is(false)) GK_GO_TO(word.index);
                break;
            case GK_H_SKIP_UNLESS_TRUE:
                if (!any_is(true)) GK_GO_TO(word.index);
                break;
            case GK_H_JUMP: GK_GO_TO(word.index); break;
            case GK_H_NEXT:
                if (!--passes) break;
                bar += across ? K * GK_WARP : 1;
                if (across) items -= K * GK_WARP;
                GK_GO_TO(word.index);
                break;
            case GK_H_END: return;
            default: __builtin_unreachable();
            }
            if (to) store(to);
        }
    }
};

} // namespace gk
