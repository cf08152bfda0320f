/* Chooses the lanes of a search. They come in generations of one size, and each generation is bred from the
 * best distinct candidates of all before it. It depends on nothing but the seed and those scores, so the
 * mode, the threads and the tiles cannot change a winner.
 *
 *     evolution.c  sizes the generations, and hands out their lanes
 *     breed.c      makes a generation
 *     archive.c    keeps the best candidates */
#pragma once

#include "runtime/evolve/space.h"

typedef struct {
    double score;
    uint64_t number;   /* of its lane, which breaks ties */
    uint64_t likeness; /* a hash of its results; candidates with the same count once */
    uint64_t meets;    /* --where; those that do not are kept only while there is room, to breed from */
} gk_merit;

typedef struct {
    gk_merit merit;
    uint32_t genes[];
} gk_candidate;

typedef struct {
    size_t count, most, stride;
    char *candidates; /* in order of merit, after gk_sort_archive; with room for twice the most */
    uint32_t *table;  /* finds them by their likeness */
    size_t table_size;
    bool has_cutoff; /* the archive has been full, and a newcomer has to beat `cutoff` */
    gk_merit cutoff;
} gk_archive;

enum { GK_MOST_MILESTONES = 1024 };

typedef struct {
    double lanes, best;
} gk_milestone;

typedef struct gk_evolution {
    /* The caller sets these. */
    uint64_t budget, seed;
    size_t top, threads;
    void (*resume)(gk_task *task, struct gk_evolution *evolution, void *user); /* may be NULL */
    void *user;
    gk_space space;

    uint32_t size;   /* of a generation: a power of two */
    uint64_t lanes;  /* in all the generations */
    bool exhaustive; /* the budget covers the grid, so the generations only list its points */
    size_t most_parents;
    uint32_t *spare; /* a point that meets the requirements, for a lane that finds no other */

    /* As of the end of the last whole generation. This is all that a search needs in order to resume. */
    uint64_t generations;
    gk_archive parents;
    uint64_t *tried; /* a Bloom filter of the points that have run */
    size_t tried_words;
    gk_milestone milestones[GK_MOST_MILESTONES];
    size_t milestone_count;

    uint64_t first;   /* lanes before this run's, which is not 0 if it resumed */
    uint64_t done;    /* lanes that have been judged */
    uint32_t bred;    /* lanes of the generation at hand, so far */
    uint32_t *genes;  /* of that, as [lane][axis] */
    uint64_t *hashes; /* of the genes that matter in each */
    gk_archive best;
} gk_evolution;

/* Gives how many lanes are left to run, in whole generations. So a small grid may repeat a few points. */
uint64_t gk_start_evolution(gk_task *task, gk_evolution *evolution);

/* The genes of some of the run's lanes, which are of one generation. Generations come in order, and
 * each only once the one before has been judged. */
const uint32_t *gk_genes_of(gk_task *task, gk_evolution *evolution, uint64_t first, size_t count);

/* The same as values, in rows[axis][pitch]. */
void gk_take_candidates(gk_task *task, gk_evolution *evolution, uint64_t first, size_t count, double *rows,
                        size_t pitch);

/* Takes the merits of the next `count` lanes, which are numbered from `done`. It reads only those that are
 * `hopeful`, as gk_would_keep says of `best`. */
void gk_judge(gk_task *task, gk_evolution *evolution, const gk_merit *merits, const bool *hopeful,
              size_t count);

/* The best score so far of a lane that meets --where, or NaN. */
double gk_best_score(const gk_evolution *evolution);

/* The value of a parameter of the program at a point. */
static inline double gk_param_at(const gk_space *space, size_t param, const uint32_t *genes)
{
    const gk_node *bound = &space->bound[param];
    return bound->op == GK_OP_CONST ? bound->number
                                    : gk_value_at(&space->genes[bound->index].values, genes[bound->index]);
}

/* ---- breed.c ---- */

/* Breeds the generation at hand at least up to its lane `end`. Where it stops changes no lane. */
void gk_breed(gk_task *task, gk_evolution *evolution, size_t end);

/* Sets `spare`, or fails if no point can be found that meets the requirements. */
void gk_find_spare(gk_task *task, gk_evolution *evolution);

/* Adds the generation at hand to the points that have been tried. */
void gk_note_tried(gk_task *task, gk_evolution *evolution);

/* ---- archive.c ---- */

gk_archive gk_new_archive(gk_task *task, size_t most, uint32_t axes);

/* Once this is false of a merit, it stays so. Threads may ask it together. */
bool gk_would_keep(const gk_archive *archive, const gk_merit *merit);
void gk_offer(gk_archive *archive, gk_merit merit, const uint32_t *genes, uint32_t axes);

/* Puts the candidates in order, and keeps the best `most`. */
void gk_sort_archive(gk_archive *archive);
void gk_copy_archive(gk_archive *to, const gk_archive *from);

static inline gk_candidate *gk_candidate_at(const gk_archive *archive, size_t index)
{
    return (gk_candidate *)(archive->candidates + index * archive->stride);
}
