/* Keeps the best of the candidates that it is offered, and of those that are alike only the best. Newcomers
 * are appended, and a sort drops the worse half whenever the room runs out. */
#include "runtime/evolve/evolution.h"

#include "runtime/data/rank.h"

#include <stdlib.h>

gk_archive gk_new_archive(gk_task *task, size_t most, uint32_t axes)
{
    gk_archive archive = {
        .most = most, .stride = sizeof(gk_candidate) + (axes + 1) / 2 * sizeof(uint64_t), .table_size = 4};
    while (archive.table_size < 4 * most) archive.table_size *= 2;
    archive.candidates = GK_NEW(task, char, 2 * most * archive.stride);
    archive.table = GK_NEW(task, uint32_t, archive.table_size);
    return archive;
}

static bool is_better(const gk_merit *a, const gk_merit *b)
{
    return a->meets != b->meets ? a->meets > b->meets
                                : gk_ranks_before(a->score, (int64_t)a->number, b->score, (int64_t)b->number);
}

static int compare(const void *a, const void *b)
{
    return is_better(b, a) - is_better(a, b);
}

/* The table's entry for a likeness: the candidate's index plus 1, or else 0 where it belongs. */
static uint32_t *find(const gk_archive *archive, uint64_t likeness)
{
    for (size_t at = likeness;; at++) {
        uint32_t *entry = &archive->table[at & (archive->table_size - 1)];
        if (!*entry || gk_candidate_at(archive, *entry - 1)->merit.likeness == likeness) return entry;
    }
}

void gk_sort_archive(gk_archive *archive)
{
    qsort(archive->candidates, archive->count, archive->stride, compare);
    archive->count = GK_MIN(archive->count, archive->most);
    archive->has_cutoff = archive->count == archive->most;
    if (archive->has_cutoff) archive->cutoff = gk_candidate_at(archive, archive->most - 1)->merit;
    memset(archive->table, 0, archive->table_size * sizeof *archive->table);
    for (size_t i = 0; i < archive->count; i++)
        *find(archive, gk_candidate_at(archive, i)->merit.likeness) = (uint32_t)i + 1;
}

bool gk_would_keep(const gk_archive *archive, const gk_merit *merit)
{
    if (archive->has_cutoff && !is_better(merit, &archive->cutoff)) return false;
    const uint32_t entry = *find(archive, merit->likeness);
    return !entry || is_better(merit, &gk_candidate_at(archive, entry - 1)->merit);
}

void gk_offer(gk_archive *archive, gk_merit merit, const uint32_t *genes, uint32_t axes)
{
    if (!gk_would_keep(archive, &merit)) return;
    uint32_t *entry = find(archive, merit.likeness);
    if (!*entry) *entry = (uint32_t)++archive->count;
    gk_candidate *own = gk_candidate_at(archive, *entry - 1);
    own->merit = merit;
    memcpy(own->genes, genes, axes * sizeof *genes);
    if (archive->count == 2 * archive->most) gk_sort_archive(archive);
}

void gk_copy_archive(gk_archive *to, const gk_archive *from)
{
    memcpy(to->candidates, from->candidates, from->count * from->stride);
    to->count = from->count;
}
