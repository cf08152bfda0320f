/* Picks the interpreter for a work. */
#include "gpu_interp.h"

#include <string.h>

enum {
    WARPS_WANTED = 6,    /* on each processor, for the large team to be worth its fewer warps */
    CHUNKS_WANTED = 256, /* units for each processor, where bars can be cut */
    SPILL_BYTES = 256 << 20
};

static uint32_t team_width(gk_interpreter kind, bool narrow)
{
    return GK_WARP * GK_TEAM_VECTORS(kind) * GK_VECTOR / (narrow ? sizeof(float) : sizeof(double));
}

/* Whether the lanes give enough warps of this width, without too many idle places in them. */
static bool fills(gk_card card, const gk_work *work, uint32_t width)
{
    size_t warps = 0;
    for (size_t i = 0; i < work->count; i++) warps += (work->groups[i].count + width - 1) / width;
    return (work->parallel || warps >= WARPS_WANTED * card.processors) && warps * width <= 2 * work->lanes;
}

/* Gives where each routine starts among the words, or NULL if a warp's slots do not fit. */
static uint32_t *try_team(gk_engine *engine, const gk_work *work, gk_interp_work *w,
                          const uint32_t *code_starts, size_t room)
{
    gk_team_shape shape = {GK_TEAM_VECTORS(w->code.kind), w->code.narrow, w->layout.across_bars};
    uint32_t *starts = GK_NEW(engine->task, uint32_t, work->count);
    gk_words words = {0};
    size_t bytes = 0;
    for (size_t i = 0; i < work->count && bytes <= room; i++) {
        starts[i] = (uint32_t)words.count;
        size_t needed = gk_translate(engine->task, &words, &work->routines[i], code_starts[i], shape);
        bytes = GK_MAX(bytes, needed);
    }
    if (bytes > room) return NULL;
    w->code.words = gk_upload(engine, words.at, words.count, sizeof *words.at);
    w->code.shared_bytes = (uint32_t)bytes;
    w->width = team_width(w->code.kind, w->code.narrow);
    return starts;
}

static void use_solo(gk_engine *engine, gk_card card, gk_interp_work *w, size_t longest)
{
    size_t bytes = GK_SOLO_BLOCK * (w->code.slots * (w->code.narrow ? sizeof(float) : sizeof(double)) +
                                    longest * sizeof(uint32_t));
    w->width = 1;
    w->layout.across_bars = false;
    w->code.kind = bytes <= card.shared_bytes ? GK_SOLO : GK_SOLO_GLOBAL;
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
    const uint32_t *starts = NULL;
    w->code.kind = GK_TEAM_LARGE;
    if (!population &&
        (w->layout.across_bars || fills(card, work, team_width(GK_TEAM_LARGE, w->code.narrow))))
        starts = try_team(engine, work, w, code_starts, card.shared_bytes / WARPS_WANTED);
    if (!population && !starts) {
        w->code.kind = GK_TEAM_SMALL;
        starts = try_team(engine, work, w, code_starts, card.shared_bytes);
    }
    if (!starts) {
        use_solo(engine, card, w, longest);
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
