/* Finds the distinct tuples of a subset of the axes among a tile's lanes, with a hash table of tuples.
 * Threads look up the lanes of a round together. Those that they do not find are then added in order, which
 * fixes the numbering. */
#include "runtime/exec/tile.h"

#include "runtime/base/threads.h"

enum {
    CHUNK = 1 << 14,
    CACHED_BITS = 16 /* a smaller table is kept nearly empty, so that a search seldom takes a second step */
};
#define UNKNOWN UINT32_MAX

typedef struct {
    size_t axis_count;
    const double *axes[GK_MAX_AXES];
    GK_LIST(uint32_t) lanes; /* the first that has each tuple */
    uint32_t *table;         /* tuples, plus 1; at most half full */
    int bits;
    uint32_t *of_lane;
    uint32_t first, end; /* of the round */
} projecting;

static inline bool agree(const projecting *p, uint32_t a, uint32_t b)
{
    for (size_t i = 0; i < p->axis_count; i++)
        if (gk_bits_f64(p->axes[i][a]) != gk_bits_f64(p->axes[i][b])) return false;
    return true;
}

/* The entry that has the lane's tuple, or else the empty one where it belongs. */
static inline uint32_t *find(const projecting *p, uint32_t lane)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < p->axis_count; i++) {
        hash ^= gk_bits_f64(p->axes[i][lane]);
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (size_t at = hash >> (64 - p->bits);; at = (at + 1) & (((size_t)1 << p->bits) - 1))
        if (!p->table[at] || agree(p, lane, p->lanes.at[p->table[at] - 1])) return &p->table[at];
}

static void look_up_chunk(gk_task *task, gk_arena *keep, size_t chunk, void *user)
{
    (void)task, (void)keep;
    const projecting *p = user;
    for (uint32_t lane = p->first + (uint32_t)chunk * CHUNK, end = GK_MIN(lane + CHUNK, p->end); lane < end;
         lane++)
        p->of_lane[lane] = *find(p, lane) - 1;
}

static uint32_t add(gk_task *task, projecting *p, uint32_t lane)
{
    if (lane && agree(p, lane, lane - 1)) return p->of_lane[lane - 1];
    uint32_t *entry = find(p, lane);
    if (*entry) return *entry - 1;
    GK_PUSH(task, p->lanes) = lane;
    *entry = (uint32_t)p->lanes.count;
    if (p->lanes.count >> (p->bits - (p->bits < CACHED_BITS ? 3 : 1))) {
        p->table = GK_NEW(task, uint32_t, (size_t)1 << (p->bits += 2));
        for (uint32_t tuple = 0; tuple < p->lanes.count; tuple++) *find(p, p->lanes.at[tuple]) = tuple + 1;
    }
    return (uint32_t)p->lanes.count - 1;
}

gk_projection gk_project(const gk_tile *tile, uint64_t subset)
{
    gk_task *task = tile->engine->task;
    projecting p = {.bits = 6, .of_lane = GK_NEW(task, uint32_t, tile->count)};
    p.table = GK_NEW(task, uint32_t, (size_t)1 << p.bits);
    for (size_t axis = 0; axis < tile->batch->plan.params; axis++)
        if (subset & gk_axis_bit(axis)) p.axes[p.axis_count++] = tile->axes + axis * tile->count;
    for (; p.first < tile->count; p.first = p.end) {
        p.end = p.first ? tile->count : GK_MIN(tile->count, 2 * CHUNK);
        const size_t chunks = (p.end - p.first - 1) / CHUNK + 1;
        if (p.first)
            gk_parallel_for(task, GK_MIN(tile->engine->threads, chunks / 2), chunks, look_up_chunk, &p);
        for (uint32_t lane = p.first; lane < p.end; lane++)
            if (!p.first || p.of_lane[lane] == UNKNOWN) p.of_lane[lane] = add(task, &p, lane);
    }
    return (gk_projection){(uint32_t)p.lanes.count, p.of_lane, p.lanes.at};
}
