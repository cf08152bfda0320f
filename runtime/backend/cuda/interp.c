/* Picks the interpreter for a work. */
#include "runtime/backend/cuda/interp.h"

#include "kernels/ops/across.h"

#include <string.h>

enum {
    CHUNKS_WANTED = 256, /* units for each processor, where bars can be cut */
    TEAM_BLOCKS = 8,     /* for each processor */
    SPILL_BYTES = 256 << 20
};

static uint32_t warp_width(gk_interpreter kind, bool is_f32)
{
    return GK_WARP * GK_WARP_VECTORS(kind) * GK_VECTOR / (is_f32 ? sizeof(float) : sizeof(double));
}

/* A work's words for one kind of warp interpreter. */
typedef struct {
    gk_interpreter kind;
    gk_words words;
    uint32_t *starts; /* of each routine */
    size_t bytes;     /* of shared memory, for a warp */
} warp_code;

static warp_code translate_all(gk_task *task, const gk_work *work, gk_warp_shape shape,
                               const uint32_t *code_starts, size_t room)
{
    warp_code code = {shape.kind, .starts = GK_NEW(task, uint32_t, work->count)};
    for (size_t i = 0; i < work->count && code.bytes <= room; i++) {
        code.starts[i] = (uint32_t)code.words.count;
        size_t needed = gk_translate(task, &code.words, &work->routines[i], code_starts[i], shape);
        code.bytes = GK_MAX(code.bytes, needed);
    }
    return code;
}

/* The cycles that a word takes for all the lanes, as measured on an H200. Mostly a warp waits, so what counts
 * is how many waves of them a processor needs; then each also takes some of its issue slots. */
static double warp_cycles(gk_card card, const gk_work *work, const gk_interp_work *w, const warp_code *code)
{
    enum { BLOCK_BYTES = 1024 /* that CUDA takes of shared memory */, MANY_BARS = 1 << 20 };
    const uint32_t width = warp_width(code->kind, w->code.is_f32), vectors = GK_WARP_VECTORS(code->kind);
    double warps = 0;
    for (size_t i = 0; i < work->count; i++)
        warps += w->layout.across_bars ? (double)work->groups[i].count / width
                                       : ceil((double)work->groups[i].count / width);
    warps *= (work->parallel && !work->once ? MANY_BARS : 1) / (double)card.processors;
    const size_t by_registers = 65536 / GK_WARP / GK_MOST_REGISTERS(code->kind) / 4 * 4;
    const size_t resident =
        GK_MIN(by_registers, (card.shared_bytes + BLOCK_BYTES) / (code->bytes + BLOCK_BYTES));
    return fmax(warps / (double)resident, 1) * (135 + 22 * vectors) + warps * (2 + 1.25 * vectors);
}

/* Gives where each routine starts among the words, or NULL if a warp's slots do not fit. */
static const uint32_t *use_warp_interpreter(gk_engine *engine, gk_card card, const gk_work *work,
                                            gk_interp_work *w, const uint32_t *code_starts)
{
    warp_code best = {0};
    double least = INFINITY;
    for (gk_interpreter kind = GK_WARP_LARGE; kind <= GK_WARP_GENERAL; kind++) {
        if (best.starts && kind == GK_WARP_GENERAL) break; /* which is slower than any of the others */
        gk_warp_shape shape = {kind, w->code.is_f32, w->layout.across_bars};
        warp_code code = translate_all(engine->task, work, shape, code_starts, card.shared_bytes);
        double cycles = code.bytes <= card.shared_bytes ? warp_cycles(card, work, w, &code) : INFINITY;
        if (cycles < least) best = code, least = cycles;
    }
    if (!best.starts) return NULL;
    w->code.kind = best.kind;
    w->code.words = gk_upload(engine, best.words.at, best.words.count, sizeof *best.words.at);
    w->code.shared_bytes = (uint32_t)best.bytes;
    w->width = warp_width(best.kind, w->code.is_f32);
    return best.starts;
}

/* One more than the highest form of the native account in the routines, or 0 if none has an account. */
static uint32_t count_forms(const gk_work *work)
{
    uint32_t forms = 0;
    for (const gk_routine *routine = work->routines; routine < work->routines + work->count; routine++)
        for (const gk_insn *insn = routine->code; insn < routine->code + routine->count; insn++)
            if (insn->op == GK_OP_ACCOUNT) forms = GK_MAX(forms, insn->index + 1);
    return forms;
}

/* As use_warp_interpreter, for routines that need the first `forms` forms of the native account. */
static const uint32_t *use_strategy_interpreter(gk_engine *engine, gk_card card, const gk_work *work,
                                                gk_interp_work *w, const uint32_t *code_starts,
                                                uint32_t forms)
{
    gk_strategy_words words = {0};
    uint32_t *starts = GK_NEW(engine->task, uint32_t, work->count);
    for (size_t i = 0; i < work->count; i++) {
        starts[i] = (uint32_t)words.count;
        const size_t bytes = gk_translate_strategy(engine->task, &words, &work->routines[i], code_starts[i]);
        if (bytes > card.shared_bytes) return NULL;
        w->code.shared_bytes = GK_MAX(w->code.shared_bytes, (uint32_t)bytes);
    }
    for (w->code.kind = GK_STRATEGY_LIGHT; GK_STRATEGY_FORMS(w->code.kind) < forms;) w->code.kind++;
    w->code.strategy_words = gk_upload(engine, words.at, words.count, sizeof *words.at);
    w->width = GK_WARP;
    return starts;
}

static bool has_atomics(const gk_work *work)
{
    for (const gk_routine *routine = work->routines; routine < work->routines + work->count; routine++)
        if (gk_has_op(routine, GK_OP_BIN_ADD) || gk_has_op(routine, GK_OP_FAIL)) return true;
    return false;
}

static void use_thread_interpreter(gk_engine *engine, gk_card card, const gk_work *work, gk_interp_work *w,
                                   size_t longest)
{
    size_t bytes = GK_THREAD_BLOCK * (w->code.slots * (w->code.is_f32 ? sizeof(float) : sizeof(double)) +
                                      longest * sizeof(uint32_t));
    w->width = 1;
    w->layout.across_bars = false;
    w->code.kind = bytes <= card.shared_bytes && !has_atomics(work) ? GK_THREAD_SHARED : GK_THREAD_GLOBAL;
    w->code.shared_bytes = w->code.kind == GK_THREAD_SHARED ? (uint32_t)bytes : 0;
    if (w->code.kind == GK_THREAD_SHARED) return;
    w->code.is_f32 = false;
    w->code.spill_threads =
        (uint32_t)GK_MIN(SPILL_BYTES / sizeof(double) / w->code.slots, 1024 * card.processors) / GK_WARP *
        GK_WARP;
    w->code.spill = gk_allocate(engine, (size_t)w->code.spill_threads * w->code.slots, sizeof(double));
}

void gk_prepare_interp(gk_engine *engine, gk_card card, gk_work *work)
{
    gk_task *task = engine->task;
    gk_interp_work *w = work->prepared = GK_NEW(task, gk_interp_work, 1);
    uint32_t *code_starts = GK_NEW(task, uint32_t, work->count + 1), longest = 0;
    w->code.is_f32 = true;
    for (size_t i = 0; i < work->count; i++) {
        const gk_routine *routine = &work->routines[i];
        code_starts[i + 1] = code_starts[i] + routine->count;
        w->code.is_f32 &= routine->is_f32;
        w->code.slots = GK_MAX(w->code.slots, routine->slots);
        longest = GK_MAX(longest, routine->count);
    }
    gk_insn *code = GK_NEW(task, gk_insn, code_starts[work->count]);
    for (size_t i = 0; i < work->count; i++)
        memcpy(code + code_starts[i], work->routines[i].code, work->routines[i].count * sizeof *code);
    w->code.code = gk_upload(engine, code, code_starts[work->count], sizeof *code);

    const uint32_t *starts = code_starts, team = gk_team_of(work->routines, work->count);
    gk_lane_range *ranges;
    if (team) {
        const size_t doubles = GK_MEETING_ROOM(team) + (size_t)w->code.slots * GK_TEAM_WIDTH(team);
        w->code.kind = GK_THREAD_TEAMS;
        ranges = gk_lay_out_teams(engine, work, 0, work->count, doubles, TEAM_BLOCKS * card.processors,
                                  &w->layout);
    } else {
        bool few = gk_has_few_lanes(work);
        bool population = few && work->count > 4 * card.processors;
        w->layout.across_bars = work->parallel && !work->once && few;
        const uint32_t forms = population ? 0 : count_forms(work);
        starts = population ? NULL
                 : forms    ? use_strategy_interpreter(engine, card, work, w, code_starts, forms)
                            : use_warp_interpreter(engine, card, work, w, code_starts);
        if (!starts) {
            use_thread_interpreter(engine, card, work, w, longest);
            starts = code_starts;
        }
        ranges = gk_cut_ranges(task, work, 0, work->count, w->layout.across_bars ? 1 : w->width,
                               &w->layout.range_count);
    }
    for (uint32_t i = 0; i < w->layout.range_count; i++) ranges[i].routine = starts[ranges[i].routine];
    w->layout.ranges = gk_upload(engine, ranges, w->layout.range_count, sizeof *ranges);
}

uint32_t gk_shape_interp(gk_card card, const gk_work *work, gk_launch_args *args, uint32_t *threads)
{
    const gk_interp_work *w = work->prepared;
    bool per_thread = w->code.kind >= GK_THREAD_SHARED;
    gk_use_layout(args, &w->layout);
    if (args->teams.size) {
        gk_cut_chunks(args, work->parallel, args->teams.blocks, 4);
        *threads = GK_TEAM_THREADS(args->teams.size);
        return GK_MIN(args->items, args->teams.blocks);
    }
    gk_cut_chunks(args, work->parallel, CHUNKS_WANTED * card.processors * (per_thread ? 4 : 1),
                  args->across_bars ? w->width : 16);
    *threads = per_thread ? GK_THREAD_BLOCK : GK_WARP;
    if (!per_thread) return args->items;
    return ((w->code.kind == GK_THREAD_SHARED ? args->items : GK_MIN(args->items, w->code.spill_threads)) +
            GK_THREAD_BLOCK - 1) /
           GK_THREAD_BLOCK;
}
