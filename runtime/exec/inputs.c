/* Brings the columns of a tile's symbols to the engine. One symbol's column goes there whole. Those of
 * several are packed into one series, [bar][symbol], a time tile at a time, so that neighbouring lanes read
 * neighbouring values. */
#include "runtime/exec/tile.h"

#include "runtime/base/threads.h"
#include "runtime/data/times.h"

enum { BLOCK = 128 /* bars that are packed at a time, so that their rows stay in the cache */ };

typedef struct {
    const gk_tile *tile;
    uint32_t column;
    gk_series series;
} packing;

/* Gives a block of one symbol's bars, in `buffer` unless its column has them as they are wanted. It reads as
 * NaN after its last bar. */
static const double *read_block(const gk_symbol *symbol, size_t column, size_t first, size_t end,
                                double *buffer)
{
    const gk_column own = gk_table_column(symbol->table, column);
    size_t bar = first;
    /* The processor does not follow so many columns at once, so this asks for the next block itself. */
    for (size_t i = BLOCK; own.dtype == GK_F64 && i < 2 * BLOCK && first + i < symbol->table->rows; i += 8)
        __builtin_prefetch((const double *)own.values + first + i, 0, 2);
    end = GK_MIN(end, symbol->table->rows);
    if (own.name && own.dtype == GK_F64 && end >= first + BLOCK) return (const double *)own.values + first;
    double *to = buffer;
    for (; own.name && bar < end; bar++) *to++ = gk_column_at(own, bar);
    for (int fields[GK_CALENDAR_FIELDS]; bar < end; bar++) {
        gk_civil(gk_table_local_time(symbol->table, bar), fields);
        *to++ = fields[column - symbol->table->width];
    }
    for (; bar < first + BLOCK; bar++) *to++ = NAN;
    return buffer;
}

/* It takes as many symbols at a time as fill a cache line of each row. */
static void pack_block(gk_task *task, gk_arena *keep, size_t block, void *user)
{
    (void)task, (void)keep;
    enum { GROUP = 8 };
    const packing *p = user;
    const size_t first = (size_t)p->series.first + block * BLOCK,
                 bars = GK_MIN(BLOCK, (size_t)p->series.end - first), all = p->tile->symbols.count;
    double buffers[GROUP][BLOCK];
    const double *read[GROUP];
    for (size_t done = 0, count; done < all; done += count) {
        count = GK_MIN(GROUP, all - done);
        for (size_t i = 0; i < count; i++) {
            const gk_symbol *symbol = p->tile->symbols.at[done + i].symbol;
            const size_t end = GK_MIN(first + bars, all > 1 ? (size_t)symbol->bars : SIZE_MAX);
            read[i] = read_block(symbol, p->column, first, end, buffers[i]);
        }
        for (size_t bar = 0, at = block * BLOCK * p->series.pitch + done; bar < bars;
             bar++, at += p->series.pitch)
            if (p->series.type == GK_TYPE_F32)
                for (size_t i = 0; i < count; i++) ((float *)p->series.values)[at + i] = (float)read[i][bar];
            else if (count == GROUP)
                for (size_t i = 0; i < GROUP; i++) ((double *)p->series.values)[at + i] = read[i][bar];
            else
                for (size_t i = 0; i < count; i++) ((double *)p->series.values)[at + i] = read[i][bar];
    }
}

static void pack(const gk_tile *tile, uint32_t column, gk_series series)
{
    size_t blocks = ((size_t)(series.end - series.first) + BLOCK - 1) / BLOCK;
    gk_parallel_for(tile->engine->task, GK_MIN(tile->engine->threads, blocks * series.pitch / 512), blocks,
                    pack_block, &(packing){tile, column, series});
}

void gk_pack_column(const gk_tile *tile, uint32_t column, int32_t begin)
{
    gk_engine *engine = tile->engine;
    gk_series rows = tile->series[column].view;
    const size_t row = rows.pitch * gk_type_size(rows.type), bytes = (size_t)(rows.end - begin) * row;
    void *to = (char *)rows.values + (size_t)(begin - rows.first) * row;
    gk_arena mark = engine->task->arena;
    rows.first = begin;
    rows.values = engine->on_host ? to : GK_NEW(engine->task, char, bytes);
    pack(tile, column, rows);
    if (!engine->on_host) engine->call.copy(engine, to, rows.values, bytes, GK_TO_ENGINE);
    gk_arena_rewind(&engine->task->arena, mark);
}

gk_series gk_whole_column(gk_tile *tile, uint32_t column)
{
    const gk_table *table = tile->symbols.at->symbol->table;
    gk_engine *engine = tile->engine;
    const gk_type type = tile->batch->plan.series.at[column].type;
    const gk_column own = gk_table_column(table, column);
    const size_t bytes = table->rows * (own.name ? gk_table_positions(table) : 1) * gk_type_size(type);
    gk_series series = {(void *)own.values, 0, (int32_t)table->rows,
                        own.name ? (uint32_t)gk_table_pitch(table) : 1, type};
    if (gk_is_on_device(table, column)) {
        engine->call.check_pointer(engine, own.name, own.values);
        if ((uintptr_t)own.values % 32) { /* generated code loads several bars at once */
            engine->call.copy(engine, series.values = gk_allocate(engine, bytes, 1), own.values, bytes,
                              GK_WITHIN_ENGINE);
            tile->has_snapshots = true;
        }
    } else {
        if (!own.name) {
            series.values = GK_NEW(engine->task, char, bytes);
            pack(tile, column, series);
            engine->allocated += bytes;
        }
        /* A table that lasts for one run, such as a team's, has no id. */
        if (table->id)
            series.values =
                (void *)engine->call.upload_cached(engine, table->id, column, series.values, bytes);
        else if (!engine->on_host)
            series.values = (void *)gk_upload(engine, series.values, bytes, 1);
    }
    series.end = tile->bars;
    return series;
}
