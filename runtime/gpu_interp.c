/* Picks the interpreter for a work. */
#include "gpu_interp.h"

#include <string.h>

enum {
    CHUNKS_WANTED = 256, /* units for each processor, where bars can be cut */
    SPILL_BYTES = 256 << 20
};

static uint32_t team_width(gk_interpreter kind, bool narrow)
{
    return GK_WARP * GK_TEAM_VECTORS(kind) * GK_VECTOR / (narrow ? sizeof(float) : sizeof(double));
}

/* A work's words for one kind of team. */
typedef struct {
    gk_interpreter kind;
    gk_words words;
    uint32_t *starts; /* of each routine */
    size_t bytes;     /* of shared memory, for a warp */
} team_code;

static team_code translate_all(gk_task *task, const gk_work *work, gk_team_shape shape,
                               const uint32_t *code_starts, size_t room)
{
    team_code team = {shape.kind, .starts = GK_NEW(task, uint32_t, work->count)};
    for (size_t i = 0; i < work->count && team.bytes <= room; i++) {
        team.starts[i] = (uint32_t)team.words.count;
        size_t needed = gk_translate(task, &team.words, &work->routines[i], code_starts[i], shape);
        team.bytes = GK_MAX(team.bytes, needed);
    }
    return team;
}

/* The cycles that a word takes for all the lanes, as measured on an H200. Mostly a warp waits, so what counts
 * is how many waves of them a processor needs; then each also takes some of its issue slots. */
static double team_cycles(gk_card card, const gk_work *work, const gk_interp_work *w, const team_code *team)
{
    enum { BLOCK_BYTES = 1024 /* that CUDA takes of shared memory */, MANY_BARS = 1 << 20 };
    const uint32_t width = team_width(team->kind, w->code.narrow), vectors = GK_TEAM_VECTORS(team->kind);
    double warps = 0;
    for (size_t i = 0; i < work->count; i++)
        warps += w->layout.across_bars ? (double)work->groups[i].count / width
                                       : ceil((double)work->groups[i].count / width);
    warps *= (work->parallel && !work->once ? MANY_BARS : 1) / (double)card.processors;
    const size_t by_registers = team->kind == GK_TEAM_LARGE ? 16 : 20; /* with interp.cu's limits */
    const size_t resident =
        GK_MIN(by_registers, (card.shared_bytes + BLOCK_BYTES) / (team->bytes + BLOCK_BYTES));
    return fmax(warps / (double)resident, 1) * (135 + 22 * vectors) + warps * (2 + 1.25 * vectors);
}

/* Gives where each routine starts among the words, or NULL if a warp's slots do not fit. */
static const uint32_t *use_team(gk_engine *engine, gk_card card, const gk_work *work, gk_interp_work *w,
                                const uint32_t *code_starts)
{
    team_code best = {0};
    double least = INFINITY;
    for (gk_interpreter kind = GK_TEAM_LARGE; kind < (best.starts ? GK_TEAM_GENERAL : GK_SOLO); kind++) {
        gk_team_shape shape = {kind, w->code.narrow, w->layout.across_bars};
        team_code team = translate_all(engine->task, work, shape, code_starts, card.shared_bytes);
        double cycles = team.bytes <= card.shared_bytes ? team_cycles(card, work, w, &team) : INFINITY;
        if (cycles < least) best = team, least = cycles;
    }
    if (!best.starts) return NULL;
    w->code.kind = best.kind;
    w->code.words = gk_upload(engine, best.words.at, best.words.count, sizeof *best.words.at);
    w->code.shared_bytes = (uint32_t)best.bytes;
    w->width = team_width(best.kind, w->code.narrow);
    return best.starts;
}

static bool has_atomics(const gk_work *work)
{
    for (const gk_routine *routine = work->routines; routine < work->routines + work->count; routine++)
        if (gk_has_op(routine, GK_OP_TALLY) || gk_has_op(routine, GK_OP_FAIL)) return true;
    return false;
}

static void use_solo(gk_engine *engine, gk_card card, const gk_work *work, gk_interp_work *w, size_t longest)
{
    size_t bytes = GK_SOLO_BLOCK * (w->code.slots * (w->code.narrow ? sizeof(float) : sizeof(double)) +
                                    longest * sizeof(uint32_t));
    w->width = 1;
    w->layout.across_bars = false;
    w->code.kind = bytes <= card.shared_bytes && !has_atomics(work) ? GK_SOLO : GK_SOLO_GLOBAL;
    w->code.shared_bytes = w->code.kind == GK_SOLO ? (uint32_t)bytes : 0;
    if (w->code.kind == GK_SOLO) return;
    w->code.narrow = false;
    w->code.spill_threads =
        (uint32_t)GK_MIN(SPILL_BYTES / sizeof(double) / w->code.slots, 1024 * card.processors) / GK_WARP *
        GK_WARP;
    w->code.spill =
        engine->call.alloc(engine, (size_t)w->code.spill_threads * w->code.slots * sizeof(double));
}

void gk_prepare_interp(gk_engine *engine, gk_card card, gk_work *work)
{
    gk_task *task = engine->task;
    gk_interp_work *w = work->prepared = GK_NEW(task, gk_interp_work, 1);
    uint32_t *code_starts = GK_NEW(task, uint32_t, work->count + 1), longest = 0;
    w->code.narrow = true;
    for (size_t i = 0; i < work->count; i++) {
        const gk_routine *routine = &work->routines[i];
        code_starts[i + 1] = code_starts[i] + routine->count;
        w->code.narrow &= routine->narrow;
        w->code.slots = GK_MAX(w->code.slots, routine->slots);
        longest = GK_MAX(longest, routine->count);
    }
    gk_insn *code = GK_NEW(task, gk_insn, code_starts[work->count]);
    for (size_t i = 0; i < work->count; i++)
        memcpy(code + code_starts[i], work->routines[i].code, work->routines[i].count * sizeof *code);
    w->code.code = gk_upload(engine, code, code_starts[work->count], sizeof *code);

    bool few = gk_has_few_lanes(work);
    bool population = few && work->count > 4 * card.processors;
    w->layout.across_bars = work->parallel && !work->once && few;
    const uint32_t *starts = population ? NULL : use_team(engine, card, work, w, code_starts);
    if (!starts) {
        use_solo(engine, card, work, w, longest);
        starts = code_starts;
    }
    gk_strip *strips = gk_cut_strips(task, work, 0, work->count, w->layout.across_bars ? 1 : w->width,
                                     &w->layout.strip_count);
    for (uint32_t i = 0; i < w->layout.strip_count; i++) strips[i].routine = starts[strips[i].routine];
    w->layout.strips = gk_upload(engine, strips, w->layout.strip_count, sizeof *strips);
}

uint32_t gk_shape_interp(gk_card card, const gk_work *work, gk_frame *frame, uint32_t *threads)
{
    const gk_interp_work *w = work->prepared;
    bool solo = w->code.kind >= GK_SOLO;
    gk_use_layout(frame, &w->layout);
    gk_cut_chunks(frame, work->parallel, CHUNKS_WANTED * card.processors * (solo ? 4 : 1),
                  frame->across_bars ? w->width : 16);
    *threads = solo ? GK_SOLO_BLOCK : GK_WARP;
    if (!solo) return frame->units;
    return ((w->code.kind == GK_SOLO ? frame->units : GK_MIN(frame->units, w->code.spill_threads)) +
            GK_SOLO_BLOCK - 1) /
           GK_SOLO_BLOCK;
}
