/* The rows of a result: one for every lane, or the best few in a heap. */
#include "runtime/exec/result.h"

#include "runtime/data/rank.h"

#include <unistd.h>

enum { FIRST_SLICE = 4096 /* lanes */, LARGEST_SLICE = 1 << 20 /* values */ };

void gk_need_memory(gk_task *task, double bytes, const char *what)
{
    if (bytes < 1e6) return; /* not worth a system call */
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (bytes > installed)
        gk_fail(task, GK_FAULT_MACHINE,
                "%s would take %.3g GB, and this machine has %.3g GB; keep fewer lanes with --top or "
                "--shard, or run fewer with --sample or --search",
                what, bytes / 1e9, installed / 1e9);
}

void *gk_result_alloc(const gk_collector *c, double count, size_t size, const char *what)
{
    if (what) gk_need_memory(c->lanes->task, count * (double)size, what);
    return gk_alloc_in(c->lanes->task, &c->result->lanes->arena, (size_t)count, size);
}

void gk_start_result(gk_collector *c, uint64_t count)
{
    gk_result *r = c->result;
    const gk_lanes *lanes = c->lanes;
    const gk_outputs *outputs = &lanes->outputs;
    const bool ranked = outputs->ranked >= 0;
    c->room = lanes->job->top ? GK_MIN((uint64_t)lanes->job->top, count) : count;
    c->params = lanes->job->params.count;
    c->results = outputs->results.count;
    c->width = c->params + c->results + (outputs->scorer != NULL);
    r->outs = outputs->outs.count;
    r->bins = outputs->bins;
    r->positions = lanes->ndarray ? lanes->positions : 1;
    gk_table_start(lanes->task, lanes->ctx, "results", c->room, &r->lanes);
    const double rows = (double)c->room;
    gk_need_memory(lanes->task, rows * (double)(c->params + c->results + 1) * sizeof(double), "the results");
    c->columns = gk_result_alloc(c, (double)c->width, sizeof *c->columns, NULL);
    for (size_t i = 0; i < c->width; i++) c->columns[i] = gk_result_alloc(c, rows, sizeof(double), NULL);
    c->is_f64 = gk_result_alloc(c, (double)c->results, sizeof(bool), NULL);
    if (lanes->symbol_count > 1 || lanes->team.size > gk_lanes_per_row(lanes))
        c->symbol = gk_result_alloc(c, rows, sizeof(int64_t), NULL);
    if (gk_is_population(lanes)) c->line = gk_result_alloc(c, rows, sizeof(int64_t), NULL);
    if (c->symbol || c->line) r->f32_results = gk_result_alloc(c, rows, sizeof(uint64_t), NULL);
    if (lanes->ndarray) c->position = gk_result_alloc(c, rows, sizeof(int64_t), NULL);
    if (ranked) c->number = r->numbers = gk_result_alloc(c, rows, sizeof(int64_t), NULL);
    if (ranked) c->heap = GK_NEW(lanes->task, size_t, c->room);
    if (r->outs)
        r->blocks = gk_result_alloc(c, ranked ? rows : (double)lanes->symbol_count, sizeof *r->blocks, NULL);
}

static size_t symbol_of(const gk_collector *c, const gk_tile *tile, uint32_t lane)
{
    const uint32_t team = c->lanes->team.size;
    return team ? lane % team : (size_t)(gk_run_of(tile, lane)->symbol - c->lanes->symbols);
}

/* Fills in what identifies `count` rows from `row` on, whose lanes start at the tile's `lane`. */
static void label(const gk_collector *c, const gk_tile *tile, size_t row, uint32_t lane, uint32_t count)
{
    const uint32_t step = gk_lanes_per_row(c->lanes);
    for (size_t p = 0; p < c->params; p++)
        for (uint32_t i = 0; i < count; i++) c->columns[p][row + i] = gk_param_of(tile, p, lane + i * step);
    for (uint32_t i = 0; c->symbol && i < count; i++)
        c->symbol[row + i] = (int64_t)symbol_of(c, tile, lane + i);
    for (uint32_t i = 0; c->line && i < count; i++)
        c->line[row + i] = (int64_t)gk_line_of(tile, lane + i * step);
    const gk_batch *batch = tile->batch;
    for (uint32_t i = 0; c->result->f32_results && i < count; i++) {
        const bool wide = c->line && batch->variants[batch->variant_of_line[c->line[row + i]]].f64_results;
        c->result->f32_results[row + i] = wide ? 0 : c->f32_results;
    }
    for (uint32_t i = 0; c->position && i < count; i++)
        c->position[row + i] = (int64_t)((tile->first + lane + i) % c->lanes->positions);
}

static double key_of(const gk_collector *c, size_t row)
{
    return c->lanes->outputs.sign * c->columns[c->params + (size_t)c->lanes->outputs.ranked][row];
}

static bool is_worse(const gk_collector *c, size_t a, size_t b)
{
    return gk_ranks_before(key_of(c, b), c->number[b], key_of(c, a), c->number[a]);
}

static void sift_down(gk_collector *c, size_t index, size_t count)
{
    size_t row = c->heap[index];
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && is_worse(c, c->heap[child + 1], c->heap[child]);
        if (!is_worse(c, c->heap[child], row)) break;
        c->heap[index] = c->heap[child];
    }
    c->heap[index] = row;
}

/* Keeps a record of the top-k filter if there is room, or if it beats the worst row. The rows become a heap
 * once there is no more room. */
static void offer(gk_collector *c, const gk_tile *tile, const double *record)
{
    gk_result *r = c->result;
    const gk_outputs *outputs = &c->lanes->outputs;
    const uint32_t lane = gk_lane_at(tile, (uint32_t)record[0]);
    const int64_t number = (int64_t)((tile->first + lane) / gk_lanes_per_row(c->lanes));
    const bool full = r->rows == c->room;
    const size_t row = full ? c->heap[0] : r->rows;
    if (lane % gk_lanes_per_row(c->lanes)) return; /* a portfolio's first symbol has its results */
    if (full &&
        !gk_ranks_before(outputs->sign * record[1 + outputs->ranked], number, key_of(c, row), c->number[row]))
        return;
    label(c, tile, row, lane, 1);
    c->number[row] = number;
    for (size_t i = c->params; i < c->width; i++) c->columns[i][row] = record[1 + i - c->params];
    if (!full) c->heap[r->rows++] = row;
    for (size_t index = full ? 1 : r->rows == c->room ? c->room : 0; index--;) sift_down(c, index, c->room);
}

/* The least key with which a lane of the tile may still be kept, or NaN if any may. A tie goes to the earlier
 * lane, so a tile that comes after the worst row has to beat it. Ties are common: all the lanes that make no
 * trade have the same results. */
static double least_key(const gk_collector *c, const gk_tile *tile)
{
    if (c->result->rows < c->room) return NAN;
    const double worst = key_of(c, c->heap[0]);
    if ((uint64_t)c->number[c->heap[0]] >= tile->first / gk_lanes_per_row(c->lanes)) return worst;
    return isnan(worst) ? -INFINITY : nextafter(worst, INFINITY);
}

/* Filters the lanes in growing slices. The first sets the threshold of the top k, which rejects most of the
 * rest on the engine, before anything is copied. */
static void keep_best(gk_collector *c, gk_tile *tile)
{
    gk_engine *engine = tile->engine;
    const gk_outputs *outputs = &c->lanes->outputs;
    const size_t width = c->results + 1;
    const uint32_t cell = tile->batch->plan.params,
                   largest = (uint32_t)GK_MIN(GK_MAX(LARGEST_SLICE / width, 1), tile->count);
    gk_top_filter filter = {.key = cell + (uint32_t)outputs->ranked,
                            .first_cell = cell,
                            .cells = (uint32_t)c->results,
                            .sign = outputs->sign};
    if (!tile->records) tile->records = gk_allocate(engine, largest * width + 1, sizeof(double));
    double *spare = GK_NEW(engine->task, double, engine->on_host ? 0 : (largest * width));
    for (; filter.first < tile->count; filter.first += filter.count) {
        filter.count =
            GK_MIN(GK_MIN(GK_MAX(3 * filter.first, FIRST_SLICE), largest), tile->count - filter.first);
        filter.least = least_key(c, tile);
        size_t count = engine->call.filter_top(engine, &filter, tile->last->args, tile->records);
        const double *records = gk_download(engine, tile->records, count * width * sizeof(double), spare);
        for (size_t i = 0; i < count; i++) offer(c, tile, records + i * width);
    }
}

/* The same where the host scores the lanes, and so needs the results of them all. */
static void keep_scored(gk_collector *c, gk_tile *tile)
{
    gk_engine *engine = tile->engine;
    const gk_scorer *scorer = c->lanes->outputs.scorer;
    const gk_launch_args *args = &tile->last->args;
    const double *results = args->cells + (size_t)tile->batch->plan.params * args->pitch;
    const size_t pitch = GK_MIN(GK_MAX(LARGEST_SLICE / scorer->rows, 1), tile->count);
    double *cells = GK_NEW(engine->task, double, (scorer->rows * pitch)),
           *record = GK_NEW(engine->task, double, c->results + 2);
    for (uint32_t first = 0, count; first < tile->count; first += count) {
        count = (uint32_t)GK_MIN(pitch, tile->count - first);
        for (size_t p = 0; p < c->params; p++)
            for (uint32_t i = 0; scorer->reads[p] && i < count; i++)
                cells[p * pitch + i] = gk_param_of(tile, p, gk_lane_at(tile, first + i));
        for (size_t i = 0; i < c->results; i++)
            engine->call.copy(engine, cells + (c->params + i) * pitch, results + i * args->pitch + first,
                              count * sizeof(double), GK_FROM_ENGINE);
        gk_score_lanes(engine->task, scorer, cells, pitch, count);
        const double *scores = cells + scorer->score_row * pitch, *meets = scores + pitch;
        for (uint32_t i = 0; i < count; i++) {
            if (meets[i] == 0 || (c->result->rows == c->room && scores[i] < key_of(c, c->heap[0]))) continue;
            record[0] = first + i;
            for (size_t k = 0; k <= c->results; k++) record[1 + k] = cells[(c->params + k) * pitch + i];
            offer(c, tile, record);
        }
    }
}

/* A column of results is f32 only if it is so in every lane. A line of a population has one type for all. */
static void note_types(gk_collector *c, const gk_batch *batch)
{
    const size_t named = c->lanes->outputs.named;
    c->f32_results = named < 64 ? (UINT64_C(1) << named) - 1 : UINT64_MAX;
    for (gk_value v = 1; batch->graph && v < batch->graph->nodes.count; v++) {
        const gk_node *node = gk_at(batch->graph, v);
        const size_t i = node->index - batch->plan.params;
        if (node->op != GK_OP_SAVE || i >= c->results || node->type != GK_TYPE_F64) continue;
        c->is_f64[i] = true;
        c->f32_results &= ~(UINT64_C(1) << GK_MIN(i, 63));
    }
    if (!batch->graph && gk_last_stage(batch)->f64_results) memset(c->is_f64, true, c->results);
}

/* Whether a lane with so many orders to warn of takes the noted one's place. */
static bool outdoes(gk_noted_lane *noted, uint64_t orders, uint64_t number)
{
    if (!orders || orders < noted->orders || (orders == noted->orders && number > noted->number))
        return false;
    noted->orders = orders;
    noted->number = number;
    return true;
}

static void describe_lane(const gk_collector *c, const gk_tile *tile, uint32_t index, gk_noted_lane *noted)
{
    const uint32_t lane = gk_lane_at(tile, index);
    noted->symbol = symbol_of(c, tile, lane);
    noted->line = gk_is_population(c->lanes) ? gk_line_of(tile, lane) : 0;
    for (size_t p = 0; p < c->params; p++) noted->params[p] = gk_param_of(tile, p, lane);
    for (size_t i = GK_TALLY_TOO_LARGE; i < c->lanes->outputs.tallies; i++) {
        gk_copy_cell(tile, tile->batch->plan.params + c->results + i, tile->row, GK_FROM_ENGINE);
        noted->tallies[i] = tile->row[index];
    }
}

static void keep_tallies(gk_collector *c, gk_tile *tile)
{
    gk_result *r = c->result;
    uint32_t unplaced = tile->count, replaced = tile->count;
    /* Most lanes have no warning, so the engine's filter picks out those that do. */
    gk_engine *engine = tile->engine;
    const uint32_t cell = tile->batch->plan.params + (uint32_t)c->results + GK_TALLY_WARNINGS;
    const gk_top_filter filter = {0, tile->count, cell, cell, .cells = 1, .sign = 1, .least = 1};
    if (!tile->warned) tile->warned = gk_allocate(engine, 2 * (size_t)tile->count + 1, sizeof(double));
    const size_t count = engine->call.filter_top(engine, &filter, tile->last->args, tile->warned);
    const double *records = gk_download(engine, tile->warned, 2 * count * sizeof(double), NULL);
    for (const double *record = records; record < records + 2 * count; record += 2) {
        const uint32_t i = (uint32_t)record[0];
        const uint64_t warnings = (uint64_t)record[1], orders = warnings / GK_EACH_UNPLACED;
        const uint64_t number = tile->first + gk_lane_at(tile, i);
        r->figures[GK_UNPLACED] += (double)orders;
        r->in_doubt |= warnings & GK_IN_DOUBT;
        if (outdoes(&r->unplaced, orders, number)) unplaced = i;
        if (outdoes(&r->replaced, (warnings & GK_REPLACED) != 0, number)) replaced = i;
    }
    if (unplaced < tile->count) describe_lane(c, tile, unplaced, &r->unplaced);
    if (replaced < tile->count) describe_lane(c, tile, replaced, &r->replaced);
}

void gk_warn_unplaced(gk_context *ctx, const char *name, double count)
{
    if (count > 0)
        gk_notify(ctx,
                  "%s: warning: %.0f order%s not placed, for a NaN size or level, a negative size or trail, "
                  "or a size past --max-leverage",
                  name, count, count == 1 ? " was" : "s were");
}

/* The warning of doubt has no count in it, so that the shards of a job all give the same one. */
void gk_warn_of_tallies(const gk_collector *c)
{
    const char *name = c->lanes->job->program->module->source.name;
    gk_warn_unplaced(c->lanes->ctx, name, c->result->figures[GK_UNPLACED]);
    if (c->result->in_doubt)
        gk_notify(
            c->lanes->ctx,
            "%s: warning: %sover 5%% of the trades met a bar that could have filled in more than one way, "
            "and gk took the worst; --metrics ambiguous_bars counts such bars",
            name, c->lanes->count > gk_lanes_per_row(c->lanes) ? "in some lanes, " : "");
}

/* Copies a cell of every `step`-th lane. */
static void copy_results(const gk_tile *tile, size_t cell, uint32_t step, double *to)
{
    gk_engine *engine = tile->engine;
    const gk_launch_args *args = &tile->last->args;
    if (step == 1) {
        gk_copy_cell(tile, cell, to, GK_FROM_ENGINE);
        return;
    }
    engine->call.copy_rows(engine, to, sizeof *to, args->cells + cell * args->pitch, step * sizeof *to,
                           sizeof *to, tile->count / step);
    engine->call.wait(engine);
}

void gk_keep_results(gk_collector *c, gk_tile *tile)
{
    gk_result *r = c->result;
    const size_t first_cell = tile->batch->plan.params;
    const uint32_t *order = tile->projections[GK_ALL_PARAMS].lane;
    note_types(c, tile->batch);
    if (c->lanes->outputs.tallies) keep_tallies(c, tile);
    if (c->heap) {
        (c->lanes->outputs.scorer ? keep_scored : keep_best)(c, tile);
        return;
    }
    const uint32_t step = gk_lanes_per_row(c->lanes), rows = tile->count / step;
    label(c, tile, r->rows, 0, rows);
    for (size_t i = 0; i < c->results; i++) {
        double *column = c->columns[c->params + i] + r->rows;
        copy_results(tile, first_cell + i, step, order ? tile->row : column);
        for (size_t k = 0; order && k < rows; k++) column[order[k * step] / step] = tile->row[k];
    }
    r->rows += rows;
}

static void permute(const gk_collector *c, void *column, uint64_t *spare)
{
    const size_t rows = c->result->rows;
    if (!column || !rows) return;
    memcpy(spare, column, rows * sizeof *spare);
    for (size_t row = 0; row < rows; row++)
        memcpy((char *)column + row * sizeof *spare, &spare[c->heap[row]], sizeof *spare);
}

void gk_sort_rows(gk_collector *c)
{
    gk_result *r = c->result;
    /* The rows are no heap yet if --where has left room for more. */
    for (size_t index = r->rows < c->room ? r->rows : 0; index--;) sift_down(c, index, r->rows);
    r->lanes->rows = r->rows;
    for (size_t count = c->result->rows; count-- > 1;) {
        size_t worst = c->heap[0];
        c->heap[0] = c->heap[count];
        c->heap[count] = worst;
        sift_down(c, 0, count);
    }
    uint64_t *spare = GK_NEW(c->lanes->task, uint64_t, c->result->rows);
    permute(c, c->symbol, spare);
    permute(c, c->line, spare);
    permute(c, c->position, spare);
    permute(c, c->result->f32_results, spare);
    permute(c, c->number, spare);
    for (size_t i = 0; i < c->width; i++) permute(c, c->columns[i], spare);
    r->scores = gk_result_alloc(c, (double)r->rows, sizeof *r->scores, NULL);
    for (size_t row = 0; row < r->rows; row++) r->scores[row] = key_of(c, row);
}

void gk_finish_keys(gk_collector *c)
{
    gk_result *r = c->result;
    gk_task *task = c->lanes->task;
    const gk_job *job = c->lanes->job;
    if (c->line && !c->line_number)
        c->line_number = gk_result_alloc(c, (double)c->room, sizeof(int64_t), NULL);
    for (; c->line && c->numbered < r->rows; c->numbered++)
        c->line_number[c->numbered] = job->program->lines.at[c->line[c->numbered]].source.lines_before + 1;
    if (r->keys) return;
    if (c->symbol) gk_table_append(task, r->lanes, "symbol", GK_I64, c->symbol);
    if (c->line) gk_table_append(task, r->lanes, "program", GK_I64, c->line_number);
    r->has_symbols = c->symbol != NULL;
    r->first_param = r->lanes->width;
    for (size_t i = 0; i < c->params; i++)
        gk_table_append(task, r->lanes, job->params.at[i], GK_F64, c->columns[i]);
    if (c->position) gk_table_append(task, r->lanes, "place", GK_I64, c->position);
    r->keys = r->lanes->width;
}

void gk_finish_result(gk_collector *c)
{
    gk_result *r = c->result;
    gk_task *task = c->lanes->task;
    gk_finish_keys(c);
    for (size_t i = 0; i < c->results; i++) {
        double *values = c->columns[c->params + i];
        for (size_t row = 0; !c->is_f64[i] && row < r->rows; row++)
            memcpy((char *)values + row * sizeof(float), &(float){(float)values[row]}, sizeof(float));
        gk_table_append(task, r->lanes, c->lanes->outputs.results.at[i], c->is_f64[i] ? GK_F64 : GK_F32,
                        values);
    }
    if (c->lanes->outputs.score_name)
        gk_table_append(task, r->lanes, c->lanes->outputs.score_name, GK_F64, r->scores);
}
