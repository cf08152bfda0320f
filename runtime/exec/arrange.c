/* Takes a tile's lanes, and orders them. Lanes that run the same variant of the program become neighbours. On
 * a GPU, so do lanes that read the same few values of the shared series. */
#include "runtime/exec/tile.h"

#include "runtime/base/sort.h"
#include "runtime/base/threads.h"

enum {
    BLOCK_BITS = 4, /* 16 neighbouring tuples fill a cache line of f64 */
    MOST_KEYS = 3,  /* subsets that the lanes are sorted by */
    FEW_BARS = 4096,
    MANY_LANES = 1 << 16,
    ROUND = 8192 /* variants that are compiled between two calls of the progress callback */
};

/* Where the first value of a position lies in an ndarray, whose bars are `pitch` values apart. */
static double offset_of(uint64_t position, uint64_t pitch, uint64_t bars)
{
    return (double)(position / pitch * pitch * bars + position % pitch); // NOLINT(bugprone-integer-division)
}

/* Writes the axes that follow the grid's. An out of an ndarray has one copy of the array for each tuple. */
static void add_axes(gk_tile *tile, gk_symbol_run run, double *rows)
{
    const gk_batch *batch = tile->batch;
    const gk_table *array = batch->lanes->ndarray;
    const size_t count = run.end - run.first, pitch = array ? gk_table_pitch(array) : 0;
    double *index = rows + (size_t)batch->index_axis * tile->count,
           *out = rows + (size_t)batch->plan.out_cell * tile->count;
    for (size_t i = 0; array && i < count; i++) {
        index[i] = offset_of((run.first + i) % batch->lanes->positions, pitch, array->rows);
        out[i] = offset_of(run.first - tile->first + i, pitch, array->rows);
    }
    const gk_team *team = &batch->lanes->team;
    for (size_t i = 0; team->size && i < count; i++) index[i] = (double)(i % team->size);
    for (size_t i = 0; batch->side_by_side && i < count; i++) index[i] = (double)tile->symbols.count;
    const double *line =
        rows + (size_t)(batch->templates.axes ? batch->lanes->grid.axes - 1 : 0) * tile->count;
    for (size_t i = 0; batch->templates.axes && i < count; i++)
        gk_take_numbers(&batch->templates, (uint32_t)line[i],
                        rows + (size_t)batch->hidden_axis * tile->count + i, tile->count);
    for (int option = 0; option < GK_OPTION_COUNT; option++)
        for (size_t i = 0; batch->options[option].op == GK_OP_CELL && i < count; i++)
            rows[batch->options[option].index * tile->count + i] = option == GK_OPTION_LAST_PRICE
                                                                       ? team->last_prices[i % team->size]
                                                                       : run.symbol->options[option];
}

static void take_lanes(gk_tile *tile)
{
    gk_lanes *lanes = tile->batch->lanes;
    const uint64_t end = tile->first + tile->count;
    tile->axes = GK_NEW(lanes->task, double, (size_t)tile->batch->plan.params * tile->count);
    for (gk_symbol_run run = {.end = tile->first}; run.end < end;) {
        run = gk_next_symbol_run(lanes, run.end, end);
        gk_take_lanes(lanes, run, tile->axes + (run.first - tile->first), tile->count);
        add_axes(tile, run, tile->axes + (run.first - tile->first));
        GK_PUSH(lanes->task, tile->symbols) = run;
        tile->bars = GK_MAX(tile->bars, run.symbol->bars);
    }
}

typedef struct {
    gk_tile *tile;
    gk_projection tuples;
    size_t first; /* of those, in this round */
} specializing;

static void specialize_one(gk_task *task, gk_arena *keep, size_t index, void *user)
{
    const specializing *s = user;
    const gk_tile *tile = s->tile;
    double axes[GK_MAX_AXES];
    for (size_t axis = 0; axis < tile->batch->plan.params; axis++)
        axes[axis] = tile->axes[axis * tile->count + s->tuples.lane[s->first + index]];
    tile->variants[s->first + index] = gk_specialize_stage(task, keep, tile->batch, axes);
}

/* Compiles a variant for each choice of buffers that the lanes make, and gives each lane's. */
static uint32_t *specialize(gk_tile *tile)
{
    gk_engine *engine = tile->engine;
    specializing s = {tile, gk_project(tile, tile->batch->group_by), 0};
    double since = gk_now();
    tile->variants = GK_NEW(engine->task, gk_variant, tile->variant_count = s.tuples.count);
    for (; s.first < s.tuples.count; s.first += ROUND) {
        size_t count = GK_MIN(ROUND, s.tuples.count - s.first);
        gk_report_progress(engine->task, tile->batch->lanes->ctx, NAN);
        gk_parallel_for(engine->task, GK_MIN(engine->threads, count / 64), count, specialize_one, &s);
    }
    const uint32_t *merged = gk_merge_variants(engine->task, tile->variants, &tile->variant_count);
    gk_charge(engine, GK_SECONDS_COMPILE, &since);
    for (uint32_t lane = 0; lane < tile->count; lane++)
        s.tuples.of_lane[lane] = merged[s.tuples.of_lane[lane]];
    return s.tuples.of_lane;
}

/* Gives each lane's variant, or NULL if there is just the one. */
static uint32_t *find_variants(gk_tile *tile)
{
    const gk_batch *batch = tile->batch;
    if (batch->group_by) return specialize(tile);
    tile->variants = batch->variants ? batch->variants : &batch->stages[batch->plan.stages.count];
    tile->variant_count = batch->variants ? batch->variant_count : 1;
    uint32_t *of_lane = batch->variants ? GK_NEW(tile->engine->task, uint32_t, tile->count) : NULL;
    for (size_t lane = 0; of_lane && lane < tile->count; lane++)
        of_lane[lane] = batch->variant_of_line[gk_line_of(tile, lane)];
    return of_lane;
}

/* Groups the lanes, which are sorted by variant, and drops the variants that none of them runs. */
static void group_lanes(gk_tile *tile, const uint32_t *variant)
{
    gk_task *task = tile->engine->task;
    const gk_variant *all = tile->variants;
    size_t count = 0, most = GK_MIN(tile->variant_count, tile->count);
    tile->variants = GK_NEW(task, gk_variant, most);
    tile->groups = GK_NEW(task, gk_lane_range, most);
    for (uint32_t first = 0, end; first < tile->count; first = end) {
        uint32_t own = variant ? variant[gk_lane_at(tile, first)] : 0;
        for (end = variant ? first : tile->count; end < tile->count && variant[gk_lane_at(tile, end)] == own;)
            end++;
        tile->variants[count] = all[own];
        tile->groups[count++] = (gk_lane_range){first, end - first, 0};
    }
    tile->variant_count = count;
}

/* Whether a GPU gains from having neighbouring lanes read neighbouring tuples of a subset. Over few bars, the
 * sort would cost more than that saves. */
static bool needs_locality(const gk_tile *tile, size_t subset)
{
    const gk_batch *batch = tile->batch;
    const gk_routine *body = &gk_last_stage(batch)->part[GK_BODY];
    if (batch->mode == GK_CPU || batch->lanes->team.size || (batch->side_by_side && subset == GK_BY_SYMBOL))
        return false;
    if (tile->is_resident || (tile->bars < FEW_BARS && tile->count > MANY_LANES)) return false;
    for (uint32_t i = 0; i < body->count; i++)
        if (body->code[i].op == GK_OP_LOAD && batch->plan.series.at[body->code[i].index].subset == subset)
            return true;
    return false;
}

void gk_arrange_tile(gk_tile *tile)
{
    const gk_plan *plan = &tile->batch->plan;
    gk_task *task = tile->engine->task;
    uint32_t *order = NULL;
    take_lanes(tile);
    gk_projection *projections = tile->projections = GK_NEW(task, gk_projection, plan->subsets.count);
    projections[GK_NO_PARAMS].count = 1;
    for (size_t i = GK_NO_PARAMS + 1, keys = 0; i < plan->subsets.count; i++) {
        projections[i] = gk_project(tile, plan->subsets.at[i]);
        if (projections[i].count > 1 << BLOCK_BITS && needs_locality(tile, i) && keys++ < MOST_KEYS)
            order = gk_sort_by_key(task, order, tile->count, projections[i].of_lane, projections[i].count,
                                   BLOCK_BITS);
    }
    const uint32_t *variant = find_variants(tile);
    if (variant) order = gk_sort_by_key(task, order, tile->count, variant, (uint32_t)tile->variant_count, 0);
    projections[GK_ALL_PARAMS] = (gk_projection){tile->count, NULL, order};
    group_lanes(tile, variant);
}
