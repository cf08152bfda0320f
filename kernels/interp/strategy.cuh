/* The strategy interpreter, for routines with a native account; see gk_strategy_word in interp.h.
 *
 * The account takes too many registers for a thread to run several lanes, so nothing would share the cost of
 * a dispatch. This interpreter has almost none: nearly every word is a multiply-add or a comparison, and each
 * of the two has a short loop. Threads that are at different words still run those loops together, so each
 * lane takes its own jumps. */
#pragma once

#include "kernels/interp/common.cuh"
#include "kernels/ops/account.h"

namespace gk
{

#define GK_EACH_FEED GK_UNROLLED for (uint32_t i = 0; i < GK_STRATEGY_FEEDS && i < header.feeds; i++)

template <gk_interpreter KIND> struct strategy_interpreter {
    const gk_launch_args *args;
    const gk_insn *code;
    const gk_strategy_word *words; /* of the routine */
    char *shared;
    uint32_t column; /* the offset of this thread's value in a row */
    gk_coord at;
    uint32_t truths;

    GK_METHOD gk_strategy_word fetch(uint32_t index) const
    {
#ifdef __CUDACC__
        const uint4 loaded = __ldg((const uint4 *)words + index);
        return {loaded.x, loaded.y, loaded.z, loaded.w};
#else
        return words[index];
#endif
    }

    /* The thread's place in the row that a byte of `rows` names. */
    template <class Value = double> GK_METHOD Value &in_row(uint32_t rows, int byte = 0) const
    {
        static_assert(GK_WARP * sizeof(Value) == 256, "a row's number is the second byte of its offset");
#ifdef __CUDACC__
        return *(Value *)(shared + __byte_perm(rows, column,
                                               byte == 0   ? 0x5504
                                               : byte == 1 ? 0x5514
                                                           : 0x5504 | byte << 4));
#else
        return *(Value *)(shared + (rows >> 8 * byte & 0xff) * 256 + column);
#endif
    }

    /* ---- Words ---- */

    GK_METHOD bool meets(gk_strategy_word word) const
    {
        return !((truths ^ word.want) & word.care);
    }

    /* Hides how x came about, or the compiler would rewrite its uses as more instructions. */
    static GK_METHOD uint32_t opaque(uint32_t x)
    {
#ifdef __CUDACC__
        asm("" : "+r"(x));
#endif
        return x;
    }

    template <uint32_t FLAG> static GK_METHOD bool has(gk_strategy_word word)
    {
        return opaque(word.does & FLAG);
    }

    GK_METHOD void compare(gk_strategy_word word)
    {
        const double a = in_row(word.rows, GK_BYTE_A), b = in_row(word.rows, GK_BYTE_B);
        const uint32_t bit = opaque(1U << word.does % 32);
        const bool if_met = has<GK_IF_MET>(word), is_met = meets(word);
        const uint32_t before = opaque((if_met & is_met) ? truths | bit : truths & ~bit);
        const bool less = has<GK_IF_LESS>(word) & (a < b);
        const bool equal = has<GK_IF_EQUAL>(word) & (a == b);
        const bool greater = has<GK_IF_GREATER>(word) & (a > b);
        const bool holds = less | equal | greater;
        truths = holds ? before | bit : before;
    }

    GK_METHOD double run_slow(gk_strategy_word word) const
    {
        const double a = in_row(word.rows, GK_BYTE_A), b = in_row(word.rows, GK_BYTE_B);
        const uint32_t op = word.does >> GK_WORD_NUMBER;
        if (op == GK_OP_DIV) return a / b;
        if (op == GK_OP_ABS) return gk_abs_f64(a);
        if (op == GK_OP_LOAD) return gk_load_f64(args->series[word.want], at.bar, (uint32_t)a);
        if (op <= LAST_INLINED) return apply_inline<double>(op, a, b);
        if (op - GK_OP_COUNT <= LAST_INLINED)
            return apply_inline<float>(op - GK_OP_COUNT, (float)a, (float)b);
        return step<false>(args, code + word.want, at, a, b, in_row(word.does));
    }

    /* Runs the words from number `here` up to one that stops. Gives the number after that. Each word is
     * fetched while the one before it runs. FREQUENCY says how often this is called; see GK_FREQUENCY. */
    template <int FREQUENCY> GK_METHOD uint32_t run_words(uint32_t here)
    {
        for (gk_strategy_word next = fetch(here);;) {
            GK_FREQUENCY(4 * FREQUENCY);
            while (has<GK_COMPARES>(next)) {
                GK_FREQUENCY(8 * FREQUENCY);
                const gk_strategy_word word = next;
                next = fetch(++here);
                compare(word);
                if (word.does & (meets(word) ? GK_JUMPS_IF_MET : GK_JUMPS_UNLESS_MET))
                    next = fetch(here = word.does >> GK_WORD_NUMBER);
            }
            while (has<GK_COMPUTES>(next)) {
                GK_FREQUENCY(8 * FREQUENCY);
                const double a = in_row(next.rows, meets(next) ? GK_BYTE_A : GK_BYTE_OTHER_A);
                const double b = in_row(next.rows, GK_BYTE_B), c = in_row(next.does);
                double &result = in_row(next.rows, GK_BYTE_RESULT);
                next = fetch(++here);
                result = fma(a, b, c);
            }
            if (has<GK_STOPS>(next)) return here + 1;
            if (has<GK_IS_SLOW>(next)) {
                GK_FREQUENCY(FREQUENCY / 4 + 1);
                const gk_strategy_word word = next;
                next = fetch(++here);
                in_row(word.rows, GK_BYTE_RESULT) = run_slow(word);
            }
        }
    }

    /* ---- The series that each bar starts by reading ---- */

    struct feed {
        const char *at; /* this bar's value */
        uint32_t step, row;
        bool is_f32;
    };

    GK_METHOD feed open_feed(gk_strategy_word word) const
    {
        const gk_series series = args->series[word.want];
        const bool is_f32 = series.type == GK_TYPE_F32;
        return {gk_locate(series, at.bar, (uint32_t)in_row(word.rows)), series.pitch * (is_f32 ? 4 : 8),
                word.care, is_f32};
    }

    /* Gives the value's bits, since converting an f32 here would wait for the load. */
    static GK_METHOD uint64_t read_feed(feed &f)
    {
        const char *at = f.at;
        f.at += f.step;
#ifdef __CUDACC__
        asm volatile("prefetch.global.L2 [%0];" ::"l"(f.at + f.step));
#endif
        return f.is_f32 ? gk_bits_f32(GK_READ_ONLY((const float *)at))
                        : gk_bits_f64(GK_READ_ONLY((const double *)at));
    }

    /* A row holds the words of two series of bits. */
    struct alignas(8) bit_words {
        uint32_t word[2];
    };

    /* Reads the words that have this bar's bits, and gives the mask of those. */
    GK_METHOD uint32_t read_bit_words(gk_strategy_header header) const
    {
        uint32_t mask = 1;
        GK_ROLLED for (uint32_t i = 0; i < header.bits; i++)
        {
            GK_FREQUENCY(GK_BAR_FREQUENCY / 16);
            const gk_strategy_word word = fetch(1 + i);
            const gk_series series = args->series[word.want];
            in_row<bit_words>(header.bits_row + i / 2).word[i % 2] =
                GK_READ_ONLY(gk_bits_word(series, at.bar, (uint32_t)in_row(word.rows)));
            mask = gk_bit_mask(series, at.bar);
        }
        return mask;
    }

    GK_METHOD void take_bits(gk_strategy_header header, uint32_t mask)
    {
        truths = 0;
        GK_UNROLLED for (uint32_t i = 0; i < GK_MOST_BITS; i += 2)
        {
            if (i >= header.bits) break;
            const bit_words pair = (&in_row<bit_words>(header.bits_row))[i / 2 * GK_WARP];
            truths |= (pair.word[0] & mask ? 1U << i : 0) | (pair.word[1] & mask ? 2U << i : 0);
        }
    }

    /* ---- A work item ---- */

    /* A feed's load is in flight while the account runs. Its row is written only afterwards, since it may be
     * one of the account's variables. */
    GK_METHOD void run(const gk_launch_args *launch, const gk_interp_launch &routines, uint32_t item,
                       uint32_t thread, char *memory)
    {
        const gk_lane_range range = gk_item_range(launch, item);
        if (thread >= range.count) return;
        *this = {launch,
                 routines.code,
                 routines.strategy_words + range.routine,
                 memory,
                 thread * (uint32_t)sizeof(double),
                 {range.first + thread, launch->begin},
                 0};
        const gk_strategy_word first = fetch(0);
        const gk_strategy_header header = {first.rows, first.does, first.care, first.want};
        GK_UNROLLED for (uint32_t row = 0; row < GK_ROW_OF_BAR; row++) in_row(row) = GK_CONSTANT_OF_ROW(row);
        const uint32_t body = run_words<1>(1 + header.bits + header.feeds);
        feed feeds[GK_STRATEGY_FEEDS] = {};
        GK_EACH_FEED feeds[i] = open_feed(fetch(1 + header.bits + i));
        uint32_t last = body;
        for (uint32_t mask = 0; at.bar < args->end; at.bar++, mask <<= 1) {
            GK_FREQUENCY(GK_BAR_FREQUENCY);
            uint64_t read[GK_STRATEGY_FEEDS] = {};
            GK_EACH_FEED read[i] = read_feed(feeds[i]);
            gk_run_account(args, header.form, GK_STRATEGY_FORMS(KIND), at, &in_row(GK_FIRST_VARIABLE_ROW),
                           GK_WARP);
            GK_EACH_FEED
            {
                if (feeds[i].is_f32)
                    in_row(feeds[i].row) = gk_from_bits_f32((uint32_t)read[i]);
                else
                    in_row(feeds[i].row) = gk_from_bits_f64(read[i]);
            }
            in_row(GK_ROW_OF_BAR) = at.bar;
            if (!mask) mask = read_bit_words(header);
            take_bits(header, mask);
            last = run_words<GK_BAR_FREQUENCY>(body);
        }
        at.bar--;
        run_words<1>(last);
    }
};

} // namespace gk
