/* Prepares a tile's lanes. Lanes that run the same variant of the program become neighbours, and so, on a
 * GPU, do lanes that read the same few values of the shared series. */
#include "run.h"

#include "threads.h"

#include <string.h>

enum {
    BLOCK_BITS = 4, /* 16 neighbouring settings: a cache line of f64 */
    MOST_KEYS = 3,  /* spaces that the lanes are blocked by */
    ROUND = 8192,   /* variants compiled between looks at the progress callback */
    LONGEST = 255
};

static bool agree(const gk_tile *tile, uint64_t axes, uint32_t a, uint32_t b)
{
    for (; axes; axes &= axes - 1) {
        const double *values = tile->params + (size_t)__builtin_ctzll(axes) * tile->count;
        if (gk_bits_f64(values[a]) != gk_bits_f64(values[b])) return false;
    }
    return true;
}

static gk_space project(const gk_tile *tile, uint64_t axes)
{
    gk_task *task = tile->batch->run->task;
    GK_LIST(uint32_t) lanes = {0};
    uint32_t *of_lane = GK_NEW(task, uint32_t, tile->count), setting = 0;
    gk_map seen = {0};
    double key[GK_MAX_PARAMS];
    for (uint32_t lane = 0; lane < tile->count; of_lane[lane++] = setting) {
        /* In a grid, nearly every lane has the setting of the one before, or the next. */
        if (lane && agree(tile, axes, lane, lane - 1)) continue;
        if (++setting < lanes.count && agree(tile, axes, lane, lanes.at[setting])) continue;
        size_t length = 0;
        for (uint64_t rest = axes; rest; rest &= rest - 1)
            key[length++] = tile->params[(size_t)__builtin_ctzll(rest) * tile->count + lane];
        uint32_t number = gk_map_get(&seen, key, length * sizeof *key);
        if (!number) {
            GK_PUSH(task, lanes) = lane;
            number = (uint32_t)lanes.count;
            const double *kept = gk_copy_in(task, &task->arena, key, length, sizeof *key);
            *gk_map_slot(task, &seen, kept, length * sizeof *key) = number;
        }
        setting = number - 1;
    }
    return (gk_space){(uint32_t)lanes.count, of_lane, lanes.at};
}

/* A stable counting sort of `order`, or of 0..count-1 if that is NULL, by keys[item] >> shift. */
static uint32_t *sorted(gk_task *task, const uint32_t *order, uint32_t count, const uint32_t *keys,
                        uint32_t limit, int shift)
{
    uint32_t *starts = GK_NEW(task, uint32_t, (limit >> shift) + 2), *result = GK_NEW(task, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) starts[(keys[i] >> shift) + 1]++;
    for (uint32_t key = 0; key <= limit >> shift; key++) starts[key + 1] += starts[key];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t item = order ? order[i] : i;
        result[starts[keys[item] >> shift]++] = item;
    }
    return result;
}

typedef struct {
    const gk_tile *tile;
    gk_space space;
    gk_variant *variants;
    size_t first;
} compiling;

static void compile_one(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    const compiling *c = user;
    const gk_tile *tile = c->tile;
    const gk_batch *batch = tile->batch;
    index += c->first;
    if (!batch->group_by) {
        size_t lane = tile->first + index;
        c->variants[index] = gk_compile_line(
            task, keep, batch, batch->lines ? (size_t)batch->lines[lane] : batch->first_lane + lane);
        return;
    }
    double params[GK_MAX_PARAMS];
    for (size_t axis = 0; axis < batch->plan.params; axis++)
        params[axis] = tile->params[axis * tile->count + c->space.lane[index]];
    c->variants[index] = gk_compile_variant(task, keep, batch, params);
}

/* Keeps one of each variant, the longest first, and gives the variant of each setting. */
static uint32_t *merge_variants(gk_tile *tile, const gk_variant *variants, uint32_t count)
{
    gk_task *task = tile->batch->run->task;
    uint32_t *shortness = GK_NEW(task, uint32_t, count), *merged = GK_NEW(task, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        shortness[i] = LONGEST - GK_MIN(variants[i].part[GK_STEP].count, LONGEST);
    const uint32_t *order = sorted(task, NULL, count, shortness, LONGEST, 0);
    gk_map seen = {0};
    tile->variants = GK_NEW(task, gk_variant, count);
    for (uint32_t i = 0; i < count; i++) {
        const gk_variant *variant = &variants[order[i]];
        const gk_routine *part = variant->part;
        size_t length = (size_t)part[GK_SETUP].count + part[GK_STEP].count + part[GK_FINISH].count;
        uint32_t *number = gk_map_slot(task, &seen, part->code, length * sizeof(gk_insn));
        if (!*number) {
            tile->variants[tile->variant_count++] = *variant;
            *number = (uint32_t)tile->variant_count;
        }
        merged[order[i]] = *number - 1;
    }
    return merged;
}

/* Gives each lane's variant, or NULL if there is just the one. */
static uint32_t *find_variants(gk_tile *tile)
{
    gk_batch *batch = tile->batch;
    gk_runner *run = batch->run;
    if (batch->lanes->unit && !batch->group_by) {
        tile->variants = &batch->stages[batch->plan.stages.count - 1];
        tile->variant_count = 1;
        return NULL;
    }
    compiling c = {tile, batch->group_by ? project(tile, batch->group_by) : (gk_space){.count = tile->count},
                   NULL, 0};
    double since = gk_now();
    c.variants = GK_NEW(run->task, gk_variant, c.space.count);
    for (; c.first < c.space.count; c.first += ROUND) {
        size_t count = GK_MIN(ROUND, c.space.count - c.first);
        gk_report_progress(run->task, run->ctx, run->lane_bars_done / run->lane_bars);
        gk_parallel_for(run->task, GK_MIN(run->threads, count / 64), count, compile_one, &c);
    }
    tile->errors = batch->group_by ? NULL : GK_NEW(run->task, const char *, tile->count);
    for (uint32_t lane = 0; tile->errors && lane < tile->count; lane++)
        tile->errors[lane] = c.variants[lane].error;
    uint32_t *merged = merge_variants(tile, c.variants, c.space.count);
    gk_charge(run, GK_SECONDS_COMPILE, &since);
    if (!c.space.of_lane) return merged;
    for (uint32_t lane = 0; lane < tile->count; lane++) c.space.of_lane[lane] = merged[c.space.of_lane[lane]];
    return c.space.of_lane;
}

void gk_arrange(gk_tile *tile)
{
    const gk_batch *batch = tile->batch;
    const gk_plan *plan = &batch->plan;
    gk_task *task = batch->run->task;
    uint32_t *order = NULL;
    gk_space *spaces = tile->spaces = GK_NEW(task, gk_space, plan->spaces.count);
    spaces[GK_ONE_SETTING].count = 1;
    for (size_t i = GK_ONE_SETTING + 1, keys = 0; i < plan->spaces.count; i++) {
        spaces[i] = project(tile, plan->spaces.at[i]);
        if (batch->mode != GK_CPU && spaces[i].count > 1 << BLOCK_BITS && keys++ < MOST_KEYS)
            order = sorted(task, order, tile->count, spaces[i].of_lane, spaces[i].count, BLOCK_BITS);
    }
    const uint32_t *variant = find_variants(tile);
    if (variant) order = sorted(task, order, tile->count, variant, (uint32_t)tile->variant_count, 0);
    spaces[GK_EVERY_LANE] = (gk_space){tile->count, NULL, order};

    tile->groups = GK_NEW(task, gk_strip, tile->variant_count);
    tile->groups->count = variant ? 0 : tile->count;
    for (uint32_t lane = 0; variant && lane < tile->count; lane++) tile->groups[variant[lane]].count++;
    for (size_t i = 1; i < tile->variant_count; i++)
        tile->groups[i].first = tile->groups[i - 1].first + tile->groups[i - 1].count;
}
