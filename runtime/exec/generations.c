/* See generations.h. */
#include "runtime/exec/generations.h"

#include "kernels/ops/ops.h"
#include "runtime/base/random.h"
#include "runtime/base/threads.h"
#include "runtime/evolve/evolution.h"

enum {
    CHUNK = 1024,
    LANES_PER_THREAD = 1 << 14,
    PART = 1 << 18,         /* lanes that fill a GPU; it runs one such part while the host makes the next */
    MOST_COVERED = 1 << 24, /* values of axes, in the lanes that cover all the tuples */
    TIME_TILE = 256 /* the least that a tile takes; a longer one is within the engine's limit for series */
};

static gk_evolution *evolution_of(const gk_tile *tile)
{
    return tile->batch->lanes->grid.evolution;
}

/* How many lanes a candidate has: one for each symbol of a portfolio. */
static uint32_t team_size(const gk_tile *tile)
{
    return (uint32_t)tile->batch->lanes->positions;
}

static uint32_t count_candidates(const gk_tile *tile)
{
    return tile->count / team_size(tile);
}

static void for_each_chunk(const gk_tile *tile, gk_item_fn *fn, void *user)
{
    gk_parallel_for(tile->engine->task, GK_MIN(tile->engine->threads, tile->count / LANES_PER_THREAD),
                    (count_candidates(tile) - 1) / CHUNK + 1, fn, user);
}

uint64_t gk_end_of_generation(const gk_batch *batch, uint64_t lane)
{
    const uint64_t size = batch->lanes->grid.evolution->size * batch->lanes->positions;
    return (lane / size + 1) * size;
}

/* ---- Judging ---- */

typedef struct {
    const gk_tile *tile;
    double *results; /* [result][the last stage's pitch] */
    const uint32_t *genes;
    gk_merit *merits;
    bool *hopeful;
} judging;

static judging new_judging(const gk_tile *tile)
{
    gk_task *task = tile->engine->task;
    const size_t values = tile->batch->lanes->outputs.results.count * tile->last->args.pitch;
    return (judging){.tile = tile,
                     .results = GK_NEW(task, double, values),
                     .hopeful = GK_NEW(task, bool, count_candidates(tile)),
                     .merits = GK_NEW(task, gk_merit, count_candidates(tile))};
}

/* The candidate that runs in a place. The teams of a search are never put in another order. */
static size_t candidate_at(const gk_tile *tile, size_t place)
{
    return gk_lane_at(tile, (uint32_t)place);
}

static void judge_chunk(gk_task *task, gk_arena *keep, size_t chunk, void *user)
{
    (void)keep;
    const judging *j = user;
    const gk_tile *tile = j->tile;
    const gk_space *space = &evolution_of(tile)->space;
    const gk_scorer *scorer = tile->batch->lanes->outputs.scorer;
    const size_t params = space->module->params.count, first = chunk * CHUNK, team = team_size(tile),
                 count = GK_MIN(CHUNK, count_candidates(tile) - first);
    double *cells = GK_NEW(task, double, (scorer->rows * count));
    for (size_t param = 0; param < params; param++)
        for (size_t i = 0; scorer->reads[param] && i < count; i++)
            cells[param * count + i] =
                gk_param_at(space, param, j->genes + candidate_at(tile, first + i) * space->axes);
    for (size_t row = params; row < scorer->score_row; row++)
        for (size_t i = 0; i < count; i++)
            cells[row * count + i] = j->results[(row - params) * tile->last->args.pitch + (first + i) * team];
    gk_score_lanes(task, scorer, cells, count, count);
    for (size_t i = 0; i < count; i++) {
        const size_t own = candidate_at(tile, first + i);
        gk_merit merit = {.number = evolution_of(tile)->done + own,
                          .score = cells[scorer->score_row * count + i],
                          .meets = cells[(scorer->score_row + 1) * count + i] != 0};
        for (size_t row = params; row < scorer->score_row; row++) {
            const double value = cells[row * count + i]; /* the modes may differ in the bits of a NaN */
            merit.likeness = gk_mix(merit.likeness + (isnan(value) ? 1 : gk_bits_f64(value + 0.0)) + row);
        }
        j->hopeful[own] = gk_would_keep(&evolution_of(tile)->best, &merit);
        if (j->hopeful[own]) j->merits[own] = merit;
    }
}

static const uint32_t *genes_from(const gk_tile *tile, uint64_t lane)
{
    return gk_genes_of(tile->engine->task, evolution_of(tile), lane / team_size(tile),
                       count_candidates(tile));
}

/* Copies the results of a tile that has finished, so that it can run on. */
static void take_results(judging *j)
{
    const gk_tile *tile = j->tile;
    const gk_launch_args *args = &tile->last->args;
    const size_t values = tile->batch->lanes->outputs.results.count * args->pitch;
    j->genes = genes_from(tile, tile->first);
    tile->engine->call.copy(tile->engine, j->results,
                            args->cells + (size_t)tile->batch->plan.params * args->pitch,
                            values * sizeof(double), GK_FROM_ENGINE);
}

/* Judges the results that were taken, unless that has been done. */
static void judge(judging *j)
{
    if (!j->genes) return;
    for_each_chunk(j->tile, judge_chunk, j);
    gk_judge(j->tile->engine->task, evolution_of(j->tile), j->merits, j->hopeful, count_candidates(j->tile));
    j->genes = NULL;
}

void gk_judge_tile(gk_tile *tile)
{
    judging j = new_judging(tile);
    take_results(&j);
    judge(&j);
}

/* ---- A resident tile ---- */

/* A cell of the last stage that the host fills in: an axis, or the number of the lane's tuple in a subset. */
typedef struct {
    uint32_t cell;
    GK_LIST(uint32_t) axes;
    const uint32_t *tuples; /* NULL for an axis; else [point of those axes, with the first fastest][symbol] */
    double *values;         /* for the next candidates */
} given_cell;

typedef struct {
    gk_tile *tile;
    GK_LIST(given_cell) cells;
    const uint32_t *genes; /* of the next candidates */
    judging judging;
    int32_t slice; /* bars in a launch of the last stage */
} resident;

static double count_points(const gk_batch *batch, size_t subset)
{
    double points = 1;
    for (uint32_t axis = 0; axis < batch->lanes->grid.axes; axis++)
        if (batch->plan.subsets.at[subset] & gk_axis_bit(axis)) points *= (double)batch->value_counts[axis];
    return points;
}

/* How many points it takes to list those of each subset in turn, or 0 if their series would not fit. */
static size_t count_cover(const gk_tile *tile)
{
    const gk_batch *batch = tile->batch;
    const gk_plan *plan = &batch->plan;
    const double team = team_size(tile);
    if (!evolution_of(tile)->space.sound || plan->looks_ahead) return 0;
    double points = 0, bytes = 0;
    for (size_t subset = GK_NO_PARAMS; subset < plan->subsets.count; subset++)
        points += count_points(batch, subset);
    for (uint32_t i = plan->columns; i < plan->series.count; i++) {
        const gk_shape *shape = &plan->series.at[i];
        if (shape->subset == GK_ALL_PARAMS) return 0;
        const double rows = gk_reads_series(gk_last_stage(batch), i)
                                ? batch->bars
                                : fmin(2.0 * shape->halo + TIME_TILE, batch->bars);
        bytes += rows * fmax(team * count_points(batch, shape->subset), shape->pitch) * shape->planes *
                 (double)gk_type_size(shape->type) / (shape->type == GK_TYPE_BITS ? GK_WORD_BARS : 1);
    }
    for (size_t i = 0; i < plan->stages.count; i++)
        bytes += team * count_points(batch, plan->stages.at[i].subset) *
                 (batch->stages[i].cells + batch->stages[i].rows) * sizeof(double);
    const bool pays = team * points <= 4 * plan->lanes && team * points * plan->params <= MOST_COVERED;
    return pays && bytes <= tile->engine->most_bytes ? (size_t)points : 0;
}

/* Arranges the tile as if the grid were a list of the points of each subset in turn, in which the other axes
 * have their first values. Gives each subset's first point. */
static size_t *cover_subsets(gk_tile *tile, size_t points)
{
    gk_task *task = tile->engine->task;
    const gk_plan *plan = &tile->batch->plan;
    gk_grid *grid = &tile->batch->lanes->grid;
    const gk_grid searched = *grid;
    size_t *starts = GK_NEW(task, size_t, plan->subsets.count + 1),
           *repeats = GK_NEW(task, size_t, plan->subsets.count);
    for (size_t s = GK_NO_PARAMS; s < plan->subsets.count; s++)
        starts[s + 1] = starts[s] + (size_t)count_points(tile->batch, s), repeats[s] = 1;
    for (size_t axis = 0; axis < grid->axes; axis++) {
        const gk_values *values = &searched.values[axis];
        double *row = GK_NEW(task, double, points), usual = gk_value_at(values, 0);
        for (size_t i = 0; i < points; i++) row[i] = usual;
        for (size_t s = GK_NO_PARAMS; s < plan->subsets.count; s++) {
            if (!(plan->subsets.at[s] & gk_axis_bit(axis))) continue;
            for (size_t i = 0; i < starts[s + 1] - starts[s]; i++)
                row[starts[s] + i] = gk_value_at(values, i / repeats[s] % values->count);
            repeats[s] *= values->count;
        }
        grid->values[axis] = (gk_values){.count = points, .list = row};
    }
    grid->evolution = NULL;
    grid->in_rows = true;
    grid->count = points;
    tile->count = (uint32_t)points * team_size(tile);
    gk_arrange_tile(tile);
    *grid = searched;
    return starts;
}

static void list_given_cells(resident *r, const size_t *starts)
{
    const gk_tile *tile = r->tile;
    gk_task *task = tile->engine->task;
    const gk_plan *plan = &tile->batch->plan;
    const uint32_t axes = evolution_of(tile)->space.axes;
    for (uint32_t cell = 0; cell < gk_tuple_cell(plan, plan->subsets.count); cell++) {
        const bool is_axis = cell < axes;
        if (!tile->last->given[cell] || (!is_axis && cell <= gk_tuple_cell(plan, GK_NO_PARAMS))) continue;
        const size_t subset = is_axis ? 0 : cell - gk_tuple_cell(plan, 0);
        given_cell own = {
            .cell = cell,
            .tuples = is_axis ? NULL : tile->projections[subset].of_lane + starts[subset] * team_size(tile)};
        for (uint32_t axis = 0; axis < axes; axis++)
            if (is_axis ? axis == cell : (plan->subsets.at[subset] & gk_axis_bit(axis)) != 0)
                GK_PUSH(task, own.axes) = axis;
        own.values = GK_NEW(task, double, tile->count);
        GK_PUSH(task, r->cells) = own;
    }
}

/* Opens the tile, and runs its shared stages. */
static resident open_resident(gk_tile *tile)
{
    gk_engine *engine = tile->engine;
    const uint32_t lanes = tile->count, candidates = count_candidates(tile);
    const size_t cover = count_cover(tile);
    tile->is_resident = true;
    const size_t *starts = cover_subsets(tile, GK_MAX(cover, candidates));
    tile->groups->count = tile->projections[GK_ALL_PARAMS].count = lanes;
    gk_open_tile(tile, 0);
    tile->count = lanes;

    double since = gk_now();
    gk_start_tile(tile);
    for (int32_t begin = 0, end; begin < tile->bars; begin = end) {
        end = gk_bar_after(tile, begin, tile->time_tile);
        gk_advance_series(tile, begin, end);
        gk_run_shared_stages(tile, begin, end);
        engine->call.wait(engine);
        gk_check_faults(tile);
        gk_report_progress(engine->task, engine->ctx, NAN);
    }
    gk_charge(engine, GK_SECONDS_KERNEL, &since);

    const double work = fmax(lanes, engine->busy_lanes) * tile->variants->part[GK_BODY].cost,
                 words = ceil(fmin(engine->launch_work / fmax(work, 1), tile->bars) / GK_WORD_BARS);
    resident r = {.tile = tile, .judging = new_judging(tile), .slice = GK_WORD_BARS * (int32_t)words};
    list_given_cells(&r, starts);
    return r;
}

static void fill_chunk(gk_task *task, gk_arena *keep, size_t chunk, void *user)
{
    (void)task, (void)keep;
    const resident *r = user;
    const gk_space *space = &evolution_of(r->tile)->space;
    const size_t team = team_size(r->tile), end = GK_MIN((chunk + 1) * CHUNK, count_candidates(r->tile));
    GK_EACH_IN (const given_cell, own, r->cells)
        for (size_t candidate = chunk * CHUNK; candidate < end; candidate++) {
            const uint32_t *genes = r->genes + candidate * space->axes;
            size_t point = 0;
            for (size_t i = own->axes.count; i--;)
                point = point * space->genes[own->axes.at[i]].values.count + genes[own->axes.at[i]];
            for (size_t k = 0; k < team; k++)
                own->values[candidate * team + k] = own->tuples
                                                        ? own->tuples[point * team + k]
                                                        : gk_value_at(&space->genes[own->cell].values, point);
        }
}

/* The candidates from lane `first` on, in as many tiles as their generation has lanes for. */
typedef struct {
    uint64_t first, end;
    size_t count;
} round_of_tiles;

/* Judges what has run, and then breeds the next round and makes its cells. */
static round_of_tiles make_round(resident *all, size_t tiles, uint64_t first)
{
    const gk_batch *batch = all->tile->batch;
    const uint32_t lanes = all->tile->count;
    for (size_t i = 0; i < tiles; i++) judge(&all[i].judging);
    const size_t count =
        first < batch->end ? GK_MIN(tiles, (gk_end_of_generation(batch, first) - first) / lanes) : 0;
    for (size_t i = 0; i < count; i++) {
        all[i].genes = genes_from(all[i].tile, first + i * lanes);
        for_each_chunk(all[i].tile, fill_chunk, &all[i]);
    }
    return (round_of_tiles){first, first + count * lanes, count};
}

/* Runs a round, and gives the next. That is made while the engines work, unless it starts a generation. */
static round_of_tiles run_resident_round(gk_runner *run, resident *all, round_of_tiles now)
{
    const size_t tiles = run->worker_count;
    gk_engine *engine = all->tile->engine;
    const bool ends_generation = now.end == gk_end_of_generation(all->tile->batch, now.first);
    round_of_tiles next = {0};
    double since = gk_now();
    for (size_t i = 0; i < now.count; i++) {
        gk_tile *tile = &gk_turn_to(run, i)->tile;
        tile->first = now.first + i * tile->count;
        GK_EACH_IN (const given_cell, own, all[i].cells)
            gk_copy_cell(tile, own->cell, own->values, GK_TO_ENGINE);
        gk_start_stage(tile, tile->last);
    }
    gk_charge(engine, GK_SECONDS_UPLOAD, &since);
    for (int32_t begin = 0, end, bars = all->tile->bars; begin < bars; begin = end) {
        end = gk_bar_after(all->tile, begin, all->slice);
        for (size_t i = 0; i < now.count; i++) {
            gk_run_last_stage(&gk_turn_to(run, i)->tile, begin, end);
            if (end == bars) gk_finish_tile(all[i].tile);
        }
        if (!begin && !ends_generation) next = make_round(all, tiles, now.end);
        for (size_t i = 0; !begin && i < tiles; i++) judge(&all[i].judging);
        for (size_t i = 0; i < now.count; i++) {
            gk_tile *tile = &gk_turn_to(run, i)->tile;
            tile->engine->call.wait(tile->engine);
            gk_charge(engine, GK_SECONDS_KERNEL, &since);
            gk_check_faults(tile);
            if (end == bars) take_results(&all[i].judging);
            gk_charge(engine, GK_SECONDS_DOWNLOAD, &since);
        }
        if (end == bars && ends_generation) next = make_round(all, tiles, now.end);
        gk_charge(engine, GK_SECONDS_UPLOAD, &since);
        run->done += (double)(now.end - now.first) * (end - begin);
        gk_report_run(run);
    }
    return next;
}

bool gk_run_resident(gk_runner *run)
{
    const size_t count = run->worker_count;
    const uint32_t size = run->lanes.grid.evolution->size, team = (uint32_t)run->lanes.positions;
    uint32_t candidates = size; /* in a tile; they have to divide a generation evenly */
    for (gk_worker *w = run->workers; w < run->workers + count; w++) {
        w->tile = (gk_tile){&run->batch, &w->engine, .count = (uint32_t)w->most_lanes};
        if (!count_cover(&w->tile)) return false;
        while (candidates > 1 && (candidates > count_candidates(&w->tile) || candidates * count > size))
            candidates /= 2;
    }
    while (!run->job->tile_lanes && candidates > 1 && (size_t)candidates * team >= 2 * PART) candidates /= 2;
    resident *all = GK_NEW(run->lanes.task, resident, count);
    for (size_t i = 0; i < count; i++) {
        gk_tile *tile = &gk_turn_to(run, i)->tile;
        tile->count = candidates * team;
        all[i] = open_resident(tile);
    }
    for (round_of_tiles next = make_round(all, count, 0); next.count;)
        next = run_resident_round(run, all, next);
    gk_release_engines(run);
    return true;
}
