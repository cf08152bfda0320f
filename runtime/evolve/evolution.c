/* See evolution.h. */
#include "runtime/evolve/evolution.h"

#include "runtime/base/threads.h"

enum {
    GENERATIONS = 64, /* at least, unless they would be smaller than FEWEST_LANES */
    FEWEST_LANES = 32,
    MOST_LANES = 1 << 20, /* in a generation; that fills any GPU */
    MOST_GENES = 1 << 24, /* in a generation */
    CHILDREN = 8,         /* of the average parent, until there are MOST_PARENTS */
    MOST_PARENTS = 1 << 12,
    MOST_TRIED_WORDS = 1 << 21,
    CHUNK = 1 << 12
};

static uint32_t generation_size(const gk_evolution *e)
{
    /* Where the generations only list the grid, each can be as large as a tile. */
    const uint64_t wanted = e->exhaustive
                                ? GK_MAX((uint64_t)e->space.points / 16, FEWEST_LANES)
                                : GK_MAX(e->budget / GENERATIONS, GK_MIN(e->budget / 4, FEWEST_LANES));
    uint32_t size = 1;
    while (2 * size <= GK_MIN(wanted, MOST_LANES) && 2 * size * e->space.axes <= MOST_GENES) size *= 2;
    return size;
}

uint64_t gk_start_evolution(gk_task *task, gk_evolution *e)
{
    e->exhaustive = e->space.points <= (double)e->budget;
    e->size = generation_size(e);
    e->lanes = e->exhaustive ? (uint64_t)e->space.points : e->budget / e->size * e->size;
    e->most_parents = GK_MIN(GK_MAX(e->size / CHILDREN, CHILDREN), MOST_PARENTS);
    gk_find_spare(task, e);
    const size_t kept = GK_MAX(e->most_parents, GK_MIN(e->top, e->lanes));
    e->best = gk_new_archive(task, kept, e->space.axes);
    e->parents = gk_new_archive(task, kept, e->space.axes);
    for (e->tried_words = 1; e->tried_words < GK_MIN(e->lanes / 4, MOST_TRIED_WORDS);) e->tried_words *= 2;
    e->tried = GK_NEW(task, uint64_t, e->tried_words);
    e->genes = GK_NEW(task, uint32_t, (size_t)e->size * e->space.axes + 1);
    e->hashes = GK_NEW(task, uint64_t, e->size);
    if (e->resume) e->resume(task, e, e->user);
    gk_copy_archive(&e->best, &e->parents);
    gk_sort_archive(&e->best);
    e->first = e->done = e->generations * e->size;
    return (e->lanes + e->size - 1) / e->size * e->size - e->first;
}

const uint32_t *gk_genes_of(gk_task *task, gk_evolution *e, uint64_t first, size_t count)
{
    gk_breed(task, e, first % e->size + count);
    return e->genes + first % e->size * e->space.axes;
}

typedef struct {
    const gk_space *space;
    const uint32_t *genes;
    double *rows;
    size_t count, pitch;
} taking;

static void take_chunk(gk_task *task, gk_arena *keep, size_t chunk, void *user)
{
    (void)task, (void)keep;
    const taking *t = user;
    for (size_t axis = 0, axes = t->space->axes; axis < axes; axis++)
        for (size_t i = chunk * CHUNK; i < GK_MIN((chunk + 1) * CHUNK, t->count); i++)
            t->rows[axis * t->pitch + i] =
                gk_value_at(&t->space->genes[axis].values, t->genes[i * axes + axis]);
}

void gk_take_candidates(gk_task *task, gk_evolution *e, uint64_t first, size_t count, double *rows,
                        size_t pitch)
{
    taking t = {&e->space, gk_genes_of(task, e, first, count), rows, count, pitch};
    gk_parallel_for(task, GK_MIN(e->threads, count / CHUNK / 4), (count - 1) / CHUNK + 1, take_chunk, &t);
}

double gk_best_score(const gk_evolution *e)
{
    const gk_merit *best = e->best.count ? &gk_candidate_at(&e->best, 0)->merit : NULL;
    return best && best->meets ? best->score : NAN;
}

static void end_generation(gk_task *task, gk_evolution *e)
{
    if (!e->exhaustive) gk_note_tried(task, e);
    gk_copy_archive(&e->parents, &e->best);
    /* A long search has one milestone for several generations. */
    const uint64_t all = (e->lanes - 1) / e->size + 1, each = (all - 1) / GK_MOST_MILESTONES + 1;
    e->milestone_count = e->generations++ / each + 1;
    e->milestones[e->milestone_count - 1] =
        (gk_milestone){(double)GK_MIN(e->done, e->lanes), gk_best_score(e)};
    e->bred = 0;
}

void gk_judge(gk_task *task, gk_evolution *e, const gk_merit *merits, const bool *hopeful, size_t count)
{
    const uint32_t axes = e->space.axes, *genes = e->genes + e->done % e->size * axes;
    for (size_t i = 0; i < count; i++)
        if (hopeful[i]) gk_offer(&e->best, merits[i], genes + i * axes, axes);
    gk_sort_archive(&e->best);
    if ((e->done += count) % e->size == 0) end_generation(task, e);
}
