/* The rows of a result: every lane, or the best few in a heap. */
#include "result.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_SLICE = 4096, LARGEST_SLICE = 1 << 20 };

static void need_memory(gk_runner *run, double bytes, const char *what)
{
    if (bytes < 1e6) return; /* not worth a system call */
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (bytes > installed)
        gk_fail(run->task, GK_FAULT_MACHINE,
                "%s would take %.3g GB, and this machine has %.3g GB; keep fewer lanes with --top or --shard",
                what, bytes / 1e9, installed / 1e9);
}

void *gk_result_alloc(gk_runner *run, double count, size_t size, const char *what)
{
    if (what) need_memory(run, count * (double)size, what);
    return gk_alloc_in(run->task, &run->result->lanes->arena, (size_t)count, size);
}

void gk_start_result(gk_runner *run, const gk_outputs *outputs, const gk_lanes *grid, uint64_t lanes)
{
    gk_result *r = run->result;
    const gk_job *job = run->job;
    r->room = job->top ? GK_MIN((uint64_t)job->top, lanes) : lanes;
    r->params = job->program->names[GK_PARAMS].count;
    r->results = outputs->results.count;
    r->outs = outputs->outs.count;
    r->bins = outputs->bins;
    r->places = grid->places;
    gk_table_start(run->task, run->ctx, "results", r->room, &r->lanes);
    double rows = (double)r->room;
    need_memory(run, rows * (double)(r->params + r->results + 1) * sizeof(double), "the results");
    r->columns = gk_result_alloc(run, (double)(r->params + r->results), sizeof *r->columns, NULL);
    for (size_t i = 0; i < r->params + r->results; i++)
        r->columns[i] = gk_result_alloc(run, rows, sizeof(double), NULL);
    r->wide = gk_result_alloc(run, (double)r->results, sizeof(bool), NULL);
    if (run->symbols > 1) r->symbol = gk_result_alloc(run, rows, sizeof(int64_t), NULL);
    if (job->program->lines.count) r->line = gk_result_alloc(run, rows, sizeof(int64_t), NULL);
    if (r->places) r->place = gk_result_alloc(run, rows, sizeof(int64_t), NULL);
    if (r->ranked >= 0) r->number = GK_NEW(run->task, int64_t, r->room);
    if (r->ranked >= 0) r->heap = GK_NEW(run->task, size_t, r->room);
    r->segments = gk_result_alloc(run, r->ranked >= 0 && r->outs + r->bins ? rows : (double)run->symbols,
                                  sizeof *r->segments, NULL);
}

/* Fills in what identifies `count` lanes, from the tile's `lane` on, in the rows from `row` on. */
static void label(const gk_tile *tile, size_t row, uint32_t lane, uint32_t count)
{
    const gk_batch *batch = tile->batch;
    gk_result *r = batch->run->result;
    for (size_t p = 0; p < r->params; p++) {
        const gk_node *bound = &batch->lanes->bound[p];
        for (uint32_t i = 0; i < count; i++)
            r->columns[p][row + i] = bound->op == GK_OP_CONST
                                         ? bound->number
                                         : tile->params[bound->index * tile->count + lane + i];
    }
    for (uint32_t i = 0; r->symbol && i < count; i++) r->symbol[row + i] = (int64_t)batch->symbol;
    for (uint32_t i = 0; r->line && i < count; i++)
        r->line[row + i] = (int64_t)(batch->first_lane + tile->first + lane + i);
    for (uint32_t i = 0; r->place && i < count; i++)
        r->place[row + i] = (int64_t)((batch->first_lane + tile->first + lane + i) % r->places);
}

static bool ranks_before(double a, int64_t a_number, double b, int64_t b_number)
{
    if (isnan(a) != isnan(b)) return isnan(b);
    return a > b || (!(a < b) && a_number < b_number);
}

static double key_of(const gk_result *r, size_t row)
{
    return r->sign * r->columns[r->params + (size_t)r->ranked][row];
}

static bool is_worse(const gk_result *r, size_t a, size_t b)
{
    return ranks_before(key_of(r, b), r->number[b], key_of(r, a), r->number[a]);
}

static void sink(gk_result *r, size_t place, size_t count)
{
    size_t row = r->heap[place];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_worse(r, r->heap[child + 1], r->heap[child]);
        if (!is_worse(r, r->heap[child], row)) break;
        r->heap[place] = r->heap[child];
    }
    r->heap[place] = row;
}

static void offer(const gk_tile *tile, const double *record)
{
    gk_result *r = tile->batch->run->result;
    uint32_t lane = gk_grid_lane(&tile->spaces[GK_EVERY_LANE], (uint32_t)record[0]);
    int64_t number = (int64_t)(tile->batch->first_row + tile->first + lane);
    bool full = r->rows == r->room;
    size_t row = full ? r->heap[0] : r->rows;
    if (full && !ranks_before(r->sign * record[1 + r->ranked], number, key_of(r, row), r->number[row]))
        return;
    label(tile, row, lane, 1);
    r->number[row] = number;
    for (size_t i = 0; i < r->results; i++) r->columns[r->params + i][row] = record[1 + i];
    if (!full) r->heap[r->rows++] = row;
    for (size_t place = full ? 1 : r->rows == r->room ? r->room : 0; place--;) sink(r, place, r->room);
}

/* The engine passes on only the lanes that can beat the worst row so far. Slices grow, so that a bar is set
 * early and most lanes meet a high one. */
static void keep_best(const gk_tile *tile, gk_frame frame)
{
    gk_engine *engine = &tile->batch->run->engine;
    gk_result *r = tile->batch->run->result;
    uint32_t first_cell = tile->batch->plan.params,
             largest = (uint32_t)GK_MAX(LARGEST_SLICE / (r->results + 1), 1);
    gk_sieve sieve = {.key = first_cell + (uint32_t)r->ranked,
                      .first_cell = first_cell,
                      .cells = (uint32_t)r->results,
                      .sign = r->sign};
    double *records = GK_NEW(engine->task, double, GK_MIN(largest, tile->count) * (r->results + 1));
    for (; sieve.first < tile->count; sieve.first += sieve.count) {
        sieve.count =
            GK_MIN(GK_MIN(GK_MAX(3 * sieve.first, FIRST_SLICE), largest), tile->count - sieve.first);
        sieve.least = r->rows == r->room ? key_of(r, r->heap[0]) : NAN;
        size_t count = engine->call.sift(engine, &sieve, frame, records);
        for (size_t i = 0; i < count; i++) offer(tile, records + i * (r->results + 1));
    }
}

void gk_fetch_cell(const gk_tile *tile, gk_frame frame, size_t index, double *to)
{
    gk_engine *engine = &tile->batch->run->engine;
    const double *row = frame.cells + (tile->batch->plan.params + index) * frame.pitch;
    engine->call.copy(engine, to, row, tile->count * sizeof *to, GK_FROM_ENGINE);
}

static void note_types(const gk_tile *tile)
{
    const gk_batch *batch = tile->batch;
    gk_result *r = batch->run->result;
    for (gk_value v = 1; batch->graph && v < batch->graph->nodes.count; v++) {
        const gk_node *node = gk_at(batch->graph, v);
        if (node->op == GK_OP_SAVE && node->index - batch->plan.params < r->results)
            r->wide[node->index - batch->plan.params] = node->type == GK_WIDE;
    }
    for (size_t i = 0; !batch->graph && i < tile->variant_count; i++)
        if (tile->variants[i].wide_results) memset(r->wide, true, r->results);
}

void gk_keep_results(const gk_tile *tile, gk_frame frame)
{
    const gk_batch *batch = tile->batch;
    gk_runner *run = batch->run;
    gk_result *r = run->result;
    const uint32_t *order = tile->spaces[GK_EVERY_LANE].lane;
    double *fetched = GK_NEW(run->task, double, tile->count);
    note_types(tile);
    if (batch->outputs->tally) gk_fetch_cell(tile, frame, r->results, fetched);
    for (uint32_t lane = 0; batch->outputs->tally && lane < tile->count; lane++)
        run->unplaced += fmax(fetched[lane], 0);
    if (r->ranked >= 0) {
        keep_best(tile, frame);
        return;
    }
    label(tile, r->rows, 0, tile->count);
    for (size_t i = 0; i < r->results; i++) {
        double *column = r->columns[r->params + i] + r->rows;
        gk_fetch_cell(tile, frame, i, order ? fetched : column);
        for (uint32_t lane = 0; order && lane < tile->count; lane++) column[order[lane]] = fetched[lane];
    }
    r->rows += tile->count;
}

static void permute(const gk_result *r, void *column, uint64_t *spare)
{
    if (!column || !r->rows) return;
    memcpy(spare, column, r->rows * sizeof *spare);
    for (size_t row = 0; row < r->rows; row++)
        memcpy((char *)column + row * sizeof *spare, &spare[r->heap[row]], sizeof *spare);
}

void gk_sort_rows(gk_runner *run)
{
    gk_result *r = run->result;
    for (size_t count = r->rows; count-- > 1;) {
        size_t worst = r->heap[0];
        r->heap[0] = r->heap[count];
        r->heap[count] = worst;
        sink(r, 0, count);
    }
    uint64_t *spare = GK_NEW(run->task, uint64_t, r->rows);
    permute(r, r->symbol, spare);
    permute(r, r->line, spare);
    permute(r, r->place, spare);
    for (size_t i = 0; i < r->params + r->results; i++) permute(r, r->columns[i], spare);
}

void gk_finish_result(gk_runner *run, const gk_outputs *outputs)
{
    gk_result *r = run->result;
    const gk_program *program = run->job->program;
    if (r->symbol) gk_table_append(run->task, r->lanes, "symbol", GK_I64, r->symbol);
    for (size_t row = 0; r->line && row < r->rows; row++)
        r->line[row] = program->lines.at[r->line[row]].lines_before + 1;
    if (r->line) gk_table_append(run->task, r->lanes, "program", GK_I64, r->line);
    for (size_t i = 0; i < r->params; i++)
        gk_table_append(run->task, r->lanes, program->names[GK_PARAMS].at[i], GK_F64, r->columns[i]);
    if (r->place) gk_table_append(run->task, r->lanes, "place", GK_I64, r->place);
    r->keys = r->lanes->width;
    for (size_t i = 0; i < r->results; i++) {
        double *values = r->columns[r->params + i];
        for (size_t row = 0; !r->wide[i] && row < r->rows; row++)
            memcpy((char *)values + row * sizeof(float), &(float){(float)values[row]}, sizeof(float));
        gk_table_append(run->task, r->lanes, outputs->results.at[i], r->wide[i] ? GK_F64 : GK_F32, values);
    }
}

const gk_table *gk_result_lanes(const gk_result *result)
{
    return result->lanes;
}

size_t gk_result_keys(const gk_result *result)
{
    return result->keys;
}

double gk_result_figure(const gk_result *result, gk_figure figure)
{
    return (size_t)figure < GK_FIGURES ? result->figures[figure] : NAN;
}

const char *gk_result_mode(const gk_result *result)
{
    static const char *const names[] = {GK_MODE_NAMES};
    return names[result->mode];
}

const char *gk_result_device(const gk_result *result)
{
    return result->device;
}

void gk_result_free(gk_result *result)
{
    if (!result) return;
    gk_table_free(result->trades);
    gk_table_free(result->lanes);
    free(result);
}
