/* The series of a result. An engine writes a row for each bar, and a result holds each lane's bars
 * together. */
#include "runtime/exec/result.h"

static size_t size_of(gk_dtype dtype)
{
    return dtype == GK_F32 ? sizeof(float) : sizeof(double);
}

/* How many series of an out a row has. A portfolio has one for each symbol, but only one equity. */
static size_t width_of(const gk_lanes *lanes, size_t out)
{
    return lanes->outputs.equity && out + 1 == lanes->outputs.outs.count ? 1 : gk_lanes_per_row(lanes);
}

static void add_block(gk_collector *c, const gk_batch *batch, gk_engine *engine, gk_symbol_run run)
{
    gk_result *r = c->result;
    gk_task *task = c->lanes->task;
    const gk_job *job = c->lanes->job;
    gk_series_block *block = &r->blocks[r->block_count++];
    *block = (gk_series_block){.first_row = run.first - c->first_lane,
                               .rows = (run.end - run.first) / gk_lanes_run_per_row(c),
                               .first_bar = (size_t)run.symbol->first_bar,
                               .bars = (size_t)(run.symbol->bars - run.symbol->first_bar),
                               .outs = gk_result_alloc(c, (double)r->outs, sizeof(gk_column), NULL)};
    if (!r->widths) r->widths = gk_result_alloc(c, (double)r->outs, sizeof *r->widths, NULL);
    r->in_callers_memory = job->on_series != NULL;
    for (size_t i = 0; i < r->outs; i++) {
        const char *name = c->lanes->outputs.outs.at[i];
        const gk_dtype dtype =
            batch->plan.series.at[batch->plan.columns + i].type == GK_TYPE_F32 ? GK_F32 : GK_F64;
        const size_t count = block->rows * (r->widths[i] = width_of(c->lanes, i));
        void *values =
            job->on_series
                ? job->on_series(job->series_user, name, dtype, block->bars, block->first_row, count)
                : gk_result_alloc(c, (double)count * (double)block->bars, size_of(dtype), "the series");
        if (!values) gk_fail(task, GK_FAULT_MACHINE, "the caller gave no memory for the series '%s'", name);
        if (job->series_on_device) engine->call.check_pointer(engine, name, values);
        block->outs[i] = (gk_column){gk_copy_text(task, &r->lanes->arena, name), dtype, values};
    }
}

void gk_start_series(gk_collector *c, const gk_batch *batch, gk_engine *engine, uint64_t end)
{
    const gk_result *r = c->result;
    const gk_series_block *last = r->block_count ? &r->blocks[r->block_count - 1] : NULL;
    gk_symbol_run run = {.end = c->first_lane +
                                (last ? last->first_row + last->rows : 0) * gk_lanes_run_per_row(c)};
    while (c->lanes->outputs.outs.count && run.end < batch->end)
        add_block(c, batch, engine, run = gk_next_symbol_run(c->lanes, run.end, end));
}

static const gk_series_block *block_of(const gk_result *result, size_t row)
{
    size_t low = 0;
    for (size_t high = result->block_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(result->blocks[middle].first_row <= row ? &low : &high) = middle;
    }
    return &result->blocks[low];
}

static bool overlaps_data(const gk_table *table, const char *first, const char *last)
{
    for (const gk_column *column = table->columns; column < table->columns + table->width; column++) {
        uintptr_t start = (uintptr_t)column->values,
                  bytes = table->rows * gk_table_positions(table) * size_of(column->dtype);
        if (start < (uintptr_t)last && (uintptr_t)first < start + bytes) return true;
    }
    return false;
}

void *gk_out_in_place(const gk_collector *c, const gk_tile *tile, size_t out)
{
    if (c->lanes->team.size) return NULL;
    const gk_series_block *block = block_of(c->result, tile->first - c->first_lane);
    char *values = (char *)block->outs[out].values;
    bool same_layout = !block->first_bar && ((tile->count == 1 && block->rows == 1) || c->lanes->ndarray);
    bool reachable = tile->engine->on_host || c->lanes->job->series_on_device;
    size_t bytes = block->rows * block->bars * size_of(block->outs[out].dtype);
    return same_layout && reachable && !overlaps_data(tile->symbols.at->symbol->table, values, values + bytes)
               ? values
               : NULL;
}

/* The bars of a time tile that a lane's block keeps, and where the first of them goes. */
typedef struct {
    const gk_series_block *block;
    int32_t begin, end;
    char *to;
} destination;

static destination find_destination(const gk_collector *c, const gk_tile *tile, uint32_t index, size_t out,
                                    int32_t begin, int32_t end)
{
    const uint32_t lane = gk_lane_at(tile, index);
    const gk_series_block *block =
        block_of(c->result, tile->first - c->first_lane) + (gk_run_of(tile, lane) - tile->symbols.at);
    destination d = {block, GK_MAX(begin, (int32_t)block->first_bar),
                     GK_MIN(end, (int32_t)(block->first_bar + block->bars)), NULL};
    const size_t row = tile->first - c->first_lane + lane - block->first_row,
                 bar = (size_t)d.begin - block->first_bar;
    if (d.begin < d.end)
        d.to = (char *)block->outs[out].values +
               (c->result->in_callers_memory ? bar * block->rows + row : row * block->bars + bar) *
                   size_of(block->outs[out].dtype);
    return d;
}

/* Into the result's own memory. */
static void transpose_out(const gk_collector *c, const gk_tile *tile, size_t out, gk_series series,
                          int32_t begin, int32_t end)
{
    enum { BLOCK = 64 /* bars that are moved at a time, so that their rows stay in the cache */ };
    const size_t row = gk_row_bytes(series);
    const void *rows = gk_download(tile->engine, (char *)series.values + (size_t)(begin - series.first) * row,
                                   (size_t)(end - begin) * row, NULL);
    destination *all = GK_NEW(c->lanes->task, destination, tile->count);
    for (uint32_t i = 0; i < tile->count; i++) all[i] = find_destination(c, tile, i, out, begin, end);
    for (int32_t first = begin; first < end; first += BLOCK)
        for (uint32_t i = 0; i < tile->count; i++) {
            const destination d = all[i];
            for (int32_t bar = GK_MAX(first, d.begin); bar < GK_MIN(first + BLOCK, d.end); bar++) {
                size_t from = (size_t)(bar - begin) * series.pitch + i;
                if (series.type == GK_TYPE_F32)
                    ((float *)d.to)[bar - d.begin] = ((const float *)rows)[from];
                else
                    ((double *)d.to)[bar - d.begin] = ((const double *)rows)[from];
            }
        }
}

/* Into memory that has the engine's layout, with one copy for each run of lanes that are neighbours there
 * too. */
static void copy_out(const gk_collector *c, const gk_tile *tile, size_t out, gk_series series, int32_t begin,
                     int32_t end)
{
    gk_engine *engine = tile->engine;
    const size_t size = gk_type_size(series.type);
    for (uint32_t first = 0, last; first < tile->count; first = last) {
        const uint32_t lane = gk_lane_at(tile, first);
        const uint64_t stop = gk_run_of(tile, lane)->end - tile->first;
        for (last = first + 1; last < tile->count && gk_lane_at(tile, last) == lane + (last - first) &&
                               lane + (last - first) < stop;)
            last++;
        const destination d = find_destination(c, tile, first, out, begin, end);
        if (!d.to) continue;
        const char *from =
            (const char *)series.values + ((size_t)(d.begin - series.first) * series.pitch + first) * size;
        const size_t bars = (size_t)(d.end - d.begin),
                     pitch = c->result->in_callers_memory ? d.block->rows : 1;
        if (pitch == 1 && series.pitch == 1)
            engine->call.copy(engine, d.to, from, bars * size, GK_FROM_ENGINE);
        else
            engine->call.copy_rows(engine, d.to, pitch * size, from, series.pitch * size,
                                   (last - first) * size, bars);
    }
    engine->call.wait(engine);
}

/* Teams have one block, which keeps only some of their lanes. */
static void pick_out(const gk_collector *c, const gk_tile *tile, size_t out, gk_series series, int32_t begin,
                     int32_t end)
{
    enum { BLOCK = 64 };
    const gk_result *r = c->result;
    const gk_series_block *block = r->blocks;
    const size_t size = gk_type_size(series.type), row = series.pitch * size, width = r->widths[out];
    const size_t bar_step = r->in_callers_memory ? block->rows * width : 1,
                 step = r->in_callers_memory ? 1 : block->bars;
    begin = GK_MAX(begin, (int32_t)block->first_bar);
    if (begin >= end) return;
    const char *rows = gk_download(tile->engine, (char *)series.values + (size_t)(begin - series.first) * row,
                                   (size_t)(end - begin) * row, NULL);
    for (int32_t first = begin; first < end; first += BLOCK)
        for (uint32_t i = 0; i < tile->count; i++) {
            const gk_owner owner = gk_owner_of(c, tile, gk_lane_at(tile, i));
            if (!owner.is_kept || owner.member >= width) continue;
            char *to = (char *)block->outs[out].values + (owner.row * width + owner.member) * step * size;
            for (int32_t bar = first; bar < GK_MIN(first + BLOCK, end); bar++) {
                char *value = to + ((size_t)bar - block->first_bar) * bar_step * size;
                const char *from = rows + (size_t)(bar - begin) * row + i * size;
                size == sizeof(float) ? memcpy(value, from, sizeof(float))
                                      : memcpy(value, from, sizeof(double));
            }
        }
}

void gk_keep_series(gk_collector *c, const gk_tile *tile, const gk_series *series, int32_t begin, int32_t end)
{
    const gk_outputs *outputs = &c->lanes->outputs;
    gk_arena *arena = &c->lanes->task->arena, mark = *arena;
    series += tile->batch->plan.columns;
    for (size_t i = 0; begin < end && i < outputs->outs.count; i++, gk_arena_rewind(arena, mark)) {
        const gk_series_block *block = block_of(c->result, tile->first - c->first_lane);
        void *kept = (void *)block->outs[i].values;
        if (series[i].values == kept) continue;
        if (c->lanes->team.size)
            pick_out(c, tile, i, series[i], begin, end);
        else if (!c->lanes->ndarray)
            (c->result->in_callers_memory || series[i].pitch == 1 ? copy_out : transpose_out)(
                c, tile, i, series[i], begin, end);
        else if (end == tile->bars) /* the engine holds all of it */
            tile->engine->call.copy(tile->engine, kept, series[i].values,
                                    block->rows * block->bars * gk_type_size(series[i].type), GK_FROM_ENGINE);
    }
    for (size_t i = 0; begin < end && i < outputs->trades; i += GK_TRADE_FIELDS, gk_arena_rewind(arena, mark))
        if (series[outputs->outs.count + i].values)
            gk_keep_trades(c, tile, series + outputs->outs.count + i, begin, end);
}

gk_column gk_result_series(const gk_result *result, size_t row, size_t index, size_t *first, size_t *bars)
{
    *first = *bars = 0;
    if (row >= result->rows || index >= result->outs) return (gk_column){0};
    const gk_series_block *block = block_of(result, row);
    gk_column column = block->outs[index];
    *first = block->first_bar;
    *bars = block->bars;
    row -= block->first_row + row % result->positions;
    column.values =
        result->in_callers_memory
            ? NULL
            : (const char *)column.values + row * result->widths[index] * block->bars * size_of(column.dtype);
    return column;
}

size_t gk_result_series_width(const gk_result *result, size_t index)
{
    return result->widths && index < result->outs ? result->widths[index] : 1;
}
