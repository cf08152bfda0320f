/* The series and the trades of a result. Engines write a row per bar; a result holds a lane's bars together.
 */
#include "result.h"

#include <stdlib.h>
#include <string.h>

enum { CLOSED, SIDE, UNITS, ENTRY_BAR, ENTRY_PRICE, EXIT_PRICE, FEES, PROFIT, REASON }; /* a trade's fields */

static size_t size_of(gk_dtype dtype)
{
    return gk_type_size(dtype == GK_F32 ? GK_NARROW : GK_WIDE);
}

static void *memory_for(gk_runner *run, const gk_series_block *segment, const char *name, gk_dtype dtype)
{
    const gk_job *job = run->job;
    if (!job->on_series)
        return gk_result_alloc(run, (double)segment->rows * (double)segment->bars, size_of(dtype),
                               "the series");
    run->result->callers_series = true;
    void *values =
        job->on_series(job->series_user, name, dtype, segment->bars, segment->first_row, segment->rows);
    if (!values) gk_fail(run->task, GK_FAULT_MACHINE, "the caller gave no memory for the series '%s'", name);
    if (job->series_on_device) run->engine.call.borrow(&run->engine, name, values, job->cuda_stream);
    return values;
}

void gk_start_series(gk_batch *batch)
{
    gk_runner *run = batch->run;
    gk_result *r = run->result;
    const gk_names *names = &batch->outputs->outs;
    if (!names->count && !batch->outputs->bins) return;
    gk_series_block *segment = &r->segments[r->segment_count++];
    *segment = (gk_series_block){.first_row = batch->first_row,
                                 .rows = batch->count,
                                 .first_bar = (size_t)batch->first_bar,
                                 .bars = (size_t)(batch->bars - batch->first_bar),
                                 .outs = gk_result_alloc(run, (double)names->count, sizeof(gk_column), NULL)};
    if (batch->outputs->bins) gk_start_bins(batch, segment);
    for (size_t i = 0; i < names->count; i++) {
        gk_dtype dtype = batch->plan.series.at[batch->plan.columns + i].type == GK_NARROW ? GK_F32 : GK_F64;
        segment->outs[i] =
            (gk_column){gk_copy_in(run->task, &r->lanes->arena, names->at[i], strlen(names->at[i]) + 1, 1),
                        dtype, memory_for(run, segment, names->at[i], dtype)};
    }
}

static bool overlaps_data(const gk_table *table, const char *first, const char *last)
{
    for (const gk_column *column = table->columns; column < table->columns + table->width; column++) {
        uintptr_t start = (uintptr_t)column->values,
                  bytes = table->rows * gk_table_places(table) * size_of(column->dtype);
        if (start < (uintptr_t)last && (uintptr_t)first < start + bytes) return true;
    }
    return false;
}

void *gk_out_in_place(const gk_batch *batch, size_t index)
{
    const gk_runner *run = batch->run;
    const gk_series_block *segment = &run->result->segments[run->result->segment_count - 1];
    char *values = (char *)segment->outs[index].values;
    bool alike = !batch->first_bar && (batch->count == 1 || batch->lanes->places);
    bool reached = run->engine.on_host || run->job->series_on_device;
    size_t bytes = segment->rows * segment->bars * size_of(segment->outs[index].dtype);
    return alike && reached && !overlaps_data(batch->table, values, values + bytes) ? values : NULL;
}

/* Rows begin..end-1 of a series, on the host: in `to`, or in new memory if that is NULL. */
static void *fetch(gk_engine *engine, gk_series series, int32_t begin, int32_t end, void *to)
{
    size_t row = series.pitch * gk_type_size(series.type), bytes = (size_t)(end - begin) * row;
    if (!to) to = GK_NEW(engine->task, char, bytes);
    engine->call.copy(engine, to, (const char *)series.values + (size_t)(begin - series.first) * row, bytes,
                      GK_FROM_ENGINE);
    return to;
}

static void keep_out(const gk_tile *tile, const gk_series_block *segment, size_t out, gk_series series,
                     int32_t begin, int32_t end)
{
    enum { BLOCK = 64 /* bars that are turned at a time, so that their rows stay in the cache */ };
    gk_engine *engine = &tile->batch->run->engine;
    size_t size = gk_type_size(series.type), bars = (size_t)(end - begin);
    char *corner = (char *)segment->outs[out].values +
                   (tile->first * segment->bars + (size_t)begin - segment->first_bar) * size;
    const void *rows = fetch(engine, series, begin, end, series.pitch == 1 ? corner : NULL);
    for (size_t first = 0; series.pitch > 1 && first < bars; first += BLOCK)
        for (uint32_t lane = 0; lane < tile->count; lane++) {
            void *to = corner + gk_grid_lane(&tile->spaces[GK_EVERY_LANE], lane) * segment->bars * size;
            for (size_t bar = first; bar < GK_MIN(first + BLOCK, bars); bar++) {
                if (series.type == GK_NARROW)
                    ((float *)to)[bar] = ((const float *)rows)[bar * series.pitch + lane];
                else
                    ((double *)to)[bar] = ((const double *)rows)[bar * series.pitch + lane];
            }
        }
}

/* Into the caller's memory, with a copy for each run of lanes that are neighbours in the grid too. */
static void hand_over_out(const gk_tile *tile, const gk_series_block *segment, size_t out, gk_series series,
                          int32_t begin, int32_t end)
{
    gk_engine *engine = &tile->batch->run->engine;
    const gk_space *lanes = &tile->spaces[GK_EVERY_LANE];
    size_t size = gk_type_size(series.type), bars = (size_t)(end - begin);
    const char *from = (const char *)series.values + (size_t)(begin - series.first) * series.pitch * size;
    char *to = (char *)segment->outs[out].values +
               (((size_t)begin - segment->first_bar) * segment->rows + tile->first) * size;
    if (segment->rows == 1) engine->call.copy(engine, to, from, bars * size, GK_FROM_ENGINE);
    for (uint32_t first = 0, last; segment->rows > 1 && first < tile->count; first = last) {
        uint32_t row = gk_grid_lane(lanes, first);
        for (last = first + 1; last < tile->count && gk_grid_lane(lanes, last) == row + (last - first);)
            last++;
        engine->call.copy_rows(engine, to + row * size, segment->rows * size, from + first * size,
                               series.pitch * size, (last - first) * size, bars);
    }
    engine->call.wait(engine);
}

/* The engine has all of it, which is complete after the last bar. */
static void keep_array(const gk_tile *tile, const gk_series_block *segment, size_t out, gk_series series,
                       int32_t begin, int32_t end)
{
    (void)begin;
    gk_engine *engine = &tile->batch->run->engine;
    if (end == tile->batch->bars)
        engine->call.copy(engine, (void *)segment->outs[out].values, series.values,
                          segment->rows * segment->bars * gk_type_size(series.type), GK_FROM_ENGINE);
}

static gk_trade *new_trade(gk_runner *run)
{
    gk_result *r = run->result;
    if (r->trade_count == r->trade_room) {
        r->trade_room = 2 * r->trade_room + 64;
        gk_trade *wider = gk_result_alloc(run, (double)r->trade_room, sizeof *wider, "the trades");
        if (r->trade_count) memcpy(wider, r->trade_list, r->trade_count * sizeof *wider);
        r->trade_list = wider;
    }
    return &r->trade_list[r->trade_count++];
}

/* One place in the account that closes trades. Its series are f64. */
static void keep_trades(const gk_tile *tile, const gk_series *series, int32_t begin, int32_t end)
{
    gk_runner *run = tile->batch->run;
    const double *fields[GK_TRADE_FIELDS] = {fetch(&run->engine, series[CLOSED], begin, end, NULL)};
    for (int32_t bar = begin; bar < end; bar++)
        for (uint32_t lane = 0; lane < tile->count; lane++) {
            size_t at = (size_t)(bar - begin) * series->pitch + lane;
            if (fields[CLOSED][at] != 1) continue;
            gk_trade *trade = new_trade(run);
            trade->row =
                tile->batch->first_row + tile->first + gk_grid_lane(&tile->spaces[GK_EVERY_LANE], lane);
            trade->order = run->result->trade_count;
            trade->exit_bar = bar;
            for (int i = SIDE; i < GK_TRADE_FIELDS; i++) {
                if (!fields[i]) fields[i] = fetch(&run->engine, series[i], begin, end, NULL);
                trade->field[i] = fields[i][at] + 0.0; /* never -0 */
            }
        }
}

void gk_keep_series(const gk_tile *tile, const gk_series *series, int32_t begin, int32_t end)
{
    const gk_batch *batch = tile->batch;
    const gk_result *r = batch->run->result;
    gk_arena *arena = &batch->run->task->arena, mark = *arena;
    size_t outs = batch->outputs->outs.count;
    begin = GK_MAX(begin, batch->first_bar);
    series += batch->plan.columns;
    for (size_t i = 0; begin < end && i < outs + batch->outputs->trades;
         i += i < outs ? 1 : GK_TRADE_FIELDS) {
        const gk_series_block *segment = i < outs ? &r->segments[r->segment_count - 1] : NULL;
        if (!segment)
            keep_trades(tile, series + i, begin, end);
        else if (series[i].values != segment->outs[i].values)
            (r->places           ? keep_array
             : r->callers_series ? hand_over_out
                                 : keep_out)(tile, segment, i, series[i], begin, end);
        gk_arena_rewind(arena, mark);
    }
}

static int by_lane_and_time(const void *left, const void *right)
{
    const gk_trade *a = left, *b = right;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    if (a->exit_bar != b->exit_bar) return a->exit_bar < b->exit_bar ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void gk_finish_trades(gk_runner *run)
{
    enum { ROW = -1, EXIT_BAR = -2 };
    static const struct {
        const char *name;
        gk_dtype dtype;
        int field;
    } columns[] = {{"row", GK_I64, ROW},
                   {"entry_bar", GK_I64, ENTRY_BAR},
                   {"exit_bar", GK_I64, EXIT_BAR},
                   {"side", GK_I64, SIDE},
                   {"reason", GK_I64, REASON},
                   {"units", GK_F64, UNITS},
                   {"entry_price", GK_F64, ENTRY_PRICE},
                   {"exit_price", GK_F64, EXIT_PRICE},
                   {"fees", GK_F64, FEES},
                   {"profit", GK_F64, PROFIT}};
    gk_result *r = run->result;
    if (r->trade_count) qsort(r->trade_list, r->trade_count, sizeof *r->trade_list, by_lane_and_time);
    gk_table_start(run->task, run->ctx, "trades", r->trade_count, &r->trades);
    for (size_t c = 0; c < GK_COUNT(columns); c++) {
        void *values = gk_result_alloc(run, (double)r->trade_count, sizeof(double), NULL);
        for (size_t i = 0; i < r->trade_count; i++) {
            const gk_trade *trade = &r->trade_list[i];
            double value = columns[c].field == ROW        ? (double)trade->row
                           : columns[c].field == EXIT_BAR ? trade->exit_bar
                                                          : trade->field[columns[c].field];
            if (columns[c].dtype == GK_I64)
                ((int64_t *)values)[i] = (int64_t)value;
            else
                ((double *)values)[i] = value;
        }
        gk_table_append(run->task, r->trades, columns[c].name, columns[c].dtype, values);
    }
}

const gk_series_block *gk_block_of(const gk_result *result, size_t row)
{
    size_t low = 0;
    for (size_t high = result->segment_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(result->segments[middle].first_row <= row ? &low : &high) = middle;
    }
    return &result->segments[low];
}

gk_column gk_result_series(const gk_result *result, size_t row, size_t index, size_t *first, size_t *bars)
{
    *first = *bars = 0;
    if (row >= result->rows || index >= result->outs) return (gk_column){0};
    const gk_series_block *segment = gk_block_of(result, row);
    if (result->places) row -= row % result->places;
    gk_column column = segment->outs[index];
    *first = segment->first_bar;
    *bars = segment->bars;
    if (result->callers_series) return (gk_column){column.name, column.dtype, NULL};
    column.values =
        (const char *)column.values + (row - segment->first_row) * segment->bars * size_of(column.dtype);
    return column;
}

const gk_table *gk_result_trades(const gk_result *result)
{
    return result->trades;
}

/* In the order of the numbers in account.gk. */
const char *gk_reason(int64_t reason)
{
    static const char *const names[] = {"order",       "stop-loss", "trailing-stop",
                                        "take-profit", "ruin",      "partial-exit"};
    return reason >= 0 && reason < (int64_t)GK_COUNT(names) ? names[reason] : "unknown";
}
