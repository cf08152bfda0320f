/* Makes a generation. A child is a copy of a parent, with some genes taken from another parent, or changed at
 * random. The genes are in the order of the program's text, so a run of neighbours tends to be one condition
 * or term, and such runs move as a whole. A child that has already been tried is changed further. */
#include "runtime/evolve/evolution.h"

#include "runtime/base/random.h"
#include "runtime/base/threads.h"

enum {
    CHUNK = 256, /* lanes that share a stream of random numbers */
    LANES_PER_THREAD = 1 << 13,
    MOST_ROUNDS = 64,     /* of new children, in place of those that a requirement leaves out */
    MOST_RETRIES = 6,     /* of a child that has been tried */
    MOST_DRAWS = 1 << 24, /* to find a first point that meets the requirements */
    /* In 100 children: */
    STRANGERS = 6,   /* have no parent */
    CROSSED = 20,    /* take a run of genes from the same place in another parent */
    TRANSPOSED = 16, /* take one from another place that has the same kinds of genes */
    REDRAWN = 22     /* have a run of genes drawn anew; the rest have single genes changed */
};

typedef struct {
    const gk_evolution *evolution;
    const gk_gene *kinds;
    uint32_t axes;
    uint64_t random;
    uint32_t used[GK_MAX_PARAMS], used_count; /* the axes that matter in the child at hand */
} breeder;

static uint32_t below(breeder *b, uint64_t count)
{
    return gk_random_below(&b->random, count);
}

/* Lists the axes that matter, and gives a hash of their genes. */
static uint64_t find_used(breeder *b, const uint32_t *genes)
{
    bool matters[GK_MAX_PARAMS];
    uint64_t hash = 0;
    b->used_count = 0;
    for (uint32_t axis = 0; axis < b->axes; axis++) {
        const int32_t parent = b->kinds[axis].parent;
        matters[axis] = parent < 0 || (matters[parent] && gk_value_at(&b->kinds[parent].values,
                                                                      genes[parent]) == b->kinds[axis].place);
        if (!matters[axis]) continue;
        b->used[b->used_count++] = axis;
        hash = ((hash ^ hash >> 32) + genes[axis] + 1) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return gk_mix(hash);
}

static uint64_t bits_of(uint64_t hash)
{
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63) | UINT64_C(1) << (hash >> 46 & 63);
}

static bool was_tried(const gk_evolution *e, uint64_t hash)
{
    return !(bits_of(hash) & ~e->tried[hash & (e->tried_words - 1)]);
}

static void redraw(breeder *b, uint32_t *genes, uint32_t first, uint32_t end)
{
    for (uint32_t axis = first; axis < end; axis++) genes[axis] = below(b, b->kinds[axis].values.count);
}

/* An ordered gene mostly takes a step, which is as likely to be of one order of size as of another. */
static void change_one(breeder *b, uint32_t *genes)
{
    const uint32_t axis = b->used[below(b, b->used_count)], old = genes[axis];
    const uint64_t count = b->kinds[axis].values.count;
    if (b->kinds[axis].ordered && count > 4 && below(b, 3)) {
        const uint32_t orders = 62 - (uint32_t)__builtin_clzll(count);
        const uint64_t step = 1 + (uint64_t)below(b, UINT64_C(1) << below(b, orders));
        const bool up = old < step || (old + step < count && below(b, 2));
        genes[axis] = (uint32_t)(up ? old + step : old - step);
    } else {
        const uint64_t next = old + 1 + (uint64_t)below(b, count - 1);
        genes[axis] = (uint32_t)(next < count ? next : next - count);
    }
}

/* The run of genes that starts at one that matters, and has one or a few of those. */
static uint32_t draw_run(breeder *b, uint32_t *end)
{
    const uint32_t start = below(b, b->used_count);
    uint32_t stop = start + 2;
    while (stop < b->used_count && below(b, 2)) stop++;
    *end = stop < b->used_count ? b->used[stop] : b->axes;
    return b->used[start];
}

static bool are_alike(const gk_gene *a, const gk_gene *b)
{
    return a->values.count == b->values.count && a->values.first == b->values.first &&
           a->ordered == b->ordered;
}

static void transpose(breeder *b, uint32_t *genes, const uint32_t *other)
{
    uint32_t end, to = draw_run(b, &end), from = to;
    for (uint32_t axis = 0, found = 0; axis < b->axes; axis++)
        if (axis != to && are_alike(&b->kinds[axis], &b->kinds[to]) && !below(b, ++found)) from = axis;
    for (; to < end && from < b->axes && are_alike(&b->kinds[from], &b->kinds[to]); to++)
        genes[to] = other[from++];
}

/* Better parents have more children. Neighbouring lanes have the same parent, and so on a GPU they mostly
 * read the same series and take the same branches. */
static const uint32_t *parent_at(const gk_evolution *e, uint64_t place)
{
    const uint64_t count = GK_MIN(e->parents.count, e->most_parents);
    return gk_candidate_at(&e->parents, count * place * place >> 2 * __builtin_ctz(e->size))->genes;
}

static void make_child(breeder *b, uint32_t lane, uint32_t *genes)
{
    const gk_evolution *e = b->evolution;
    uint32_t way = below(b, 100), end;
    if (!e->parents.count || way < STRANGERS) {
        redraw(b, genes, 0, b->axes);
        return;
    }
    memcpy(genes, parent_at(e, lane), b->axes * sizeof *genes);
    find_used(b, genes);
    const uint32_t *other = parent_at(e, below(b, e->size));
    if ((way -= STRANGERS) < CROSSED) {
        const uint32_t first = below(b, b->axes);
        memcpy(genes + first, other + first, (1 + below(b, b->axes - first)) * sizeof *genes);
    } else if ((way -= CROSSED) < TRANSPOSED) {
        transpose(b, genes, other);
    } else if (way - TRANSPOSED < REDRAWN) {
        const uint32_t first = draw_run(b, &end);
        redraw(b, genes, first, end);
    } else {
        do change_one(b, genes);
        while (!below(b, 4));
    }
}

/* Makes the children of lanes first..first+count-1, and changes further those that have been tried. It looks
 * them up in rounds, so that the filter's words for all of them are fetched from memory together. */
static void make_children(breeder *b, size_t first, size_t count)
{
    const gk_evolution *e = b->evolution;
    uint32_t doubtful[CHUNK];
    for (size_t i = 0; i < count; i++) doubtful[i] = (uint32_t)(first + i);
    for (int round = 0; count && round <= MOST_RETRIES; round++) {
        const size_t before = count;
        count = 0;
        for (size_t i = 0; i < before; i++) {
            const uint32_t lane = doubtful[i];
            uint32_t *genes = e->genes + (size_t)lane * b->axes;
            if (round && !was_tried(e, e->hashes[lane])) continue;
            if (round)
                find_used(b, genes), change_one(b, genes);
            else
                make_child(b, lane, genes);
            e->hashes[lane] = find_used(b, genes);
            __builtin_prefetch(&e->tried[e->hashes[lane] & (e->tried_words - 1)]);
            doubtful[count++] = lane;
        }
    }
}

/* Writes the genes of the grid's point of that number. */
static void list_point(const gk_space *space, uint64_t point, uint32_t *genes)
{
    for (uint32_t axis = space->axes; axis--; point /= space->genes[axis].values.count)
        genes[axis] = (uint32_t)(point % space->genes[axis].values.count);
}

static breeder new_breeder(const gk_evolution *e, uint64_t stream)
{
    return (breeder){.evolution = e,
                     .kinds = e->space.genes,
                     .axes = e->space.axes,
                     .random = gk_mix(gk_mix(e->seed + 1) + stream)};
}

static void breed_chunk(gk_task *task, gk_arena *keep, size_t chunk, void *user)
{
    (void)keep;
    const gk_evolution *e = user;
    const size_t axes = e->space.axes, first = e->bred + chunk * CHUNK, count = GK_MIN(CHUNK, e->size);
    const uint64_t number = e->generations * e->size + first;
    breeder b = new_breeder(e, number);
    uint32_t *genes = e->genes + first * axes;
    size_t made = 0;
    for (int round = 0; made < count && round < (e->exhaustive ? 1 : MOST_ROUNDS); round++) {
        for (size_t i = 0; e->exhaustive && i < count; i++)
            list_point(&e->space, number + i, genes + i * axes);
        if (!e->exhaustive) make_children(&b, first + made, count - made);
        made += gk_keep_allowed(task, &e->space, genes + made * axes, count - made);
    }
    for (; made < count; made++) memcpy(genes + made * axes, e->spare, axes * sizeof *genes);
    /* The requirements may have moved the children. */
    for (size_t i = 0; e->space.sinks.count && i < count; i++)
        e->hashes[first + i] = find_used(&b, genes + i * axes);
}

static void for_each_chunk(gk_task *task, gk_evolution *e, size_t lanes, gk_item_fn *fn)
{
    gk_parallel_for(task, GK_MIN(e->threads, lanes / LANES_PER_THREAD), (lanes - 1) / CHUNK + 1, fn, e);
}

void gk_breed(gk_task *task, gk_evolution *e, size_t end)
{
    if (end <= e->bred) return;
    for_each_chunk(task, e, end - e->bred, breed_chunk);
    e->bred = (uint32_t)(end + CHUNK - 1) / CHUNK * CHUNK;
}

void gk_find_spare(gk_task *task, gk_evolution *e)
{
    const gk_space *space = &e->space;
    breeder b = new_breeder(e, UINT64_MAX);
    uint32_t *genes = e->spare = GK_NEW(task, uint32_t, (size_t)CHUNK * space->axes + 1);
    const bool lists = e->exhaustive || space->points <= MOST_DRAWS;
    for (uint64_t first = 0; first < (lists ? (uint64_t)space->points : MOST_DRAWS); first += CHUNK) {
        for (size_t i = 0; i < CHUNK; i++)
            if (lists)
                list_point(space, first + i, genes + i * space->axes);
            else
                redraw(&b, genes + i * space->axes, 0, space->axes);
        if (gk_keep_allowed(task, space, genes, CHUNK)) return;
    }
    gk_fail_at(task, &space->module->source, space->module->sinks.at[space->sinks.at[0]].span,
               "no lane meets the program's requirements%s",
               lists ? "" : gk_format(task, ", of %d drawn at random", MOST_DRAWS));
}

static void note_chunk(gk_task *task, gk_arena *keep, size_t chunk, void *user)
{
    (void)task, (void)keep;
    const gk_evolution *e = user;
    const uint64_t *hashes = e->hashes + chunk * CHUNK, mask = e->tried_words - 1;
    const size_t count = GK_MIN(CHUNK, e->size);
    for (size_t i = 0; i < count; i++) __builtin_prefetch(&e->tried[hashes[i] & mask], 1);
    for (size_t i = 0; i < count; i++)
        __atomic_fetch_or(&e->tried[hashes[i] & mask], bits_of(hashes[i]), __ATOMIC_RELAXED);
}

/* A long search clears the filter at 8 points to a word, past which it would reject too many new ones. */
void gk_note_tried(gk_task *task, gk_evolution *e)
{
    if (e->generations * e->size % (8 * e->tried_words) == 0)
        memset(e->tried, 0, e->tried_words * sizeof *e->tried);
    for_each_chunk(task, e, e->size, note_chunk);
}
