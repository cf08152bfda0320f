/* Brings what a tile reads to the engine: the cells that tell its lanes apart, and its symbols' columns. One
 * symbol's column goes there whole. Those of several are packed into one series, [bar][symbol], a time tile
 * at a time, so that neighbouring lanes read neighbouring values. */
#include "runtime/exec/tile.h"

#include "kernels/ops/ops.h"
#include "runtime/base/threads.h"
#include "runtime/data/times.h"

/* ---- Writing rows on the host's threads ---- */

enum {
    ITEM_BYTES = 256 << 10, /* how much a thread writes at a time */
    ITEM_ROWS = 16, /* the fewest rows that it takes, so that it reads whole cache lines of each column */
    CELL_BYTES_PER_THREAD = 512 << 10, /* starting a thread for less costs more than it saves */
    COLUMN_BYTES_PER_THREAD = 2 << 20, /* a column is quicker to write than a cell */
    PIECE_BYTES = 16 << 20             /* how much is uploaded at a time */
};

/* The rows first..end-1 of some memory, and how to write them. A row is one bar of a packed column, or one
 * lane's value of a cell. */
typedef struct {
    void (*write)(const void *user, size_t first, size_t end, void *to); /* writes any range of them */
    const void *user;
    size_t row_bytes, bytes_per_thread, first, end;
    char *to; /* where row `first` goes */
} row_writer;

static size_t rows_per_item(const row_writer *r)
{
    return GK_MAX(ITEM_BYTES / r->row_bytes, ITEM_ROWS);
}

static void write_item(gk_task *task, gk_arena *keep, size_t item, void *user)
{
    (void)task, (void)keep;
    const row_writer *r = user;
    const size_t skipped = item * rows_per_item(r), first = r->first + skipped;
    r->write(r->user, first, GK_MIN(first + rows_per_item(r), r->end), r->to + skipped * r->row_bytes);
}

static void write_on_host(gk_engine *engine, row_writer r)
{
    const size_t count = r.end - r.first;
    gk_parallel_for(engine->task, GK_MIN(engine->threads, count * r.row_bytes / r.bytes_per_thread),
                    (count + rows_per_item(&r) - 1) / rows_per_item(&r), write_item, &r);
}

/* For a GPU, the rows go through the engine's upload buffer, a piece at a time. */
static void write_on_engine(gk_engine *engine, row_writer all)
{
    if (engine->on_host) {
        write_on_host(engine, all);
        return;
    }
    const gk_arena mark = engine->task->arena;
    const size_t step = GK_MAX(PIECE_BYTES / all.row_bytes, 1);
    for (row_writer piece = all; piece.first < all.end; piece.first = piece.end) {
        piece.end = GK_MIN(piece.first + step, all.end);
        const size_t bytes = (piece.end - piece.first) * all.row_bytes;
        piece.to = engine->call.upload_buffer(engine, bytes);
        write_on_host(engine, piece);
        engine->call.copy(engine, all.to + (piece.first - all.first) * all.row_bytes, piece.to, bytes,
                          GK_TO_ENGINE);
    }
    gk_arena_rewind(&engine->task->arena, mark);
}

/* ---- Cells ---- */

/* A cell holds either a lane's value on an axis, or the number of the lane's tuple in a subset. */
typedef struct {
    const gk_projection *own;   /* the lanes of the stage */
    const gk_projection *other; /* the tuples of that subset, or NULL for an axis */
    const double *axis;         /* the axis's value in each lane of the tile, or NULL for a subset */
} cell_source;

static void write_cell(const void *user, size_t first, size_t end, void *to)
{
    const cell_source c = *(const cell_source *)user;
    double *value = to;
    for (size_t i = first; i < end; i++) {
        const size_t lane = c.own->lane ? c.own->lane[i] : i;
        *value++ = !c.other           ? c.axis[lane]
                   : c.other == c.own ? (uint32_t)i
                   : c.other->of_lane ? c.other->of_lane[lane]
                                      : 0;
    }
}

void gk_upload_cell(const gk_tile *tile, size_t stage, uint32_t cell)
{
    const gk_plan *plan = &tile->batch->plan;
    const gk_launch_args *args = &tile->stages[stage].args;
    const bool is_axis = cell < plan->params;
    const cell_source c = {&tile->projections[gk_stage_at(plan, stage).subset],
                           is_axis ? NULL : &tile->projections[cell - gk_tuple_cell(plan, 0)],
                           is_axis ? tile->axes + (size_t)cell * tile->count : NULL};
    write_on_engine(tile->stages[stage].engine,
                    (row_writer){.write = write_cell,
                                 .user = &c,
                                 .row_bytes = sizeof(double),
                                 .bytes_per_thread = CELL_BYTES_PER_THREAD,
                                 .end = c.own->count,
                                 .to = (char *)(args->cells + (size_t)cell * args->pitch)});
}

/* ---- Columns ---- */

enum { BLOCK = 128 /* bars that are packed at a time, so that their rows stay in the cache */ };

typedef struct {
    const gk_tile *tile;
    uint32_t column;
    gk_series series; /* that the column is packed into */
} column_source;

/* Gives one symbol's values on `bars` bars from `first` on, with NaN from bar `end` on. They are copied to
 * `buffer`, unless the column already has them all as f64. */
static const double *read_block(const gk_symbol *symbol, size_t column, size_t first, size_t bars, size_t end,
                                double *buffer)
{
    const gk_column own = gk_table_column(symbol->table, column);
    size_t bar = first;
    /* The processor does not follow so many columns at once, so this asks for the next block itself. */
    for (size_t i = bars; own.dtype == GK_F64 && i < 2 * bars && first + i < symbol->table->rows; i += 8)
        __builtin_prefetch((const double *)own.values + first + i, 0, 2);
    end = GK_MIN(GK_MIN(end, first + bars), symbol->table->rows);
    if (own.name && own.dtype == GK_F64 && end == first + bars) return (const double *)own.values + first;
    double *to = buffer;
    for (; own.name && bar < end; bar++) *to++ = gk_column_at(own, bar);
    for (int fields[GK_CALENDAR_FIELDS]; bar < end; bar++) {
        gk_civil(gk_table_local_time(symbol->table, bar), fields);
        *to++ = fields[column - symbol->table->width];
    }
    for (; bar < first + bars; bar++) *to++ = NAN;
    return buffer;
}

/* It takes as many symbols at a time as fill a cache line of each row. */
static void pack_block(const column_source *c, size_t first, size_t bars, void *to)
{
    enum { GROUP = 8 };
    const size_t all = c->tile->symbols.count, pitch = c->series.pitch;
    double buffers[GROUP][BLOCK];
    const double *read[GROUP];
    for (size_t done = 0, count; done < all; done += count) {
        count = GK_MIN(GROUP, all - done);
        for (size_t i = 0; i < count; i++) {
            const gk_symbol *symbol = c->tile->symbols.at[done + i].symbol;
            read[i] = read_block(symbol, c->column, first, bars, all > 1 ? (size_t)symbol->bars : SIZE_MAX,
                                 buffers[i]);
        }
        for (size_t bar = 0, at = done; bar < bars; bar++, at += pitch)
            if (c->series.type == GK_TYPE_F32)
                for (size_t i = 0; i < count; i++) ((float *)to)[at + i] = (float)read[i][bar];
            else if (count == GROUP)
                for (size_t i = 0; i < GROUP; i++) ((double *)to)[at + i] = read[i][bar];
            else
                for (size_t i = 0; i < count; i++) ((double *)to)[at + i] = read[i][bar];
    }
}

static void write_column(const void *user, size_t first, size_t end, void *to)
{
    const column_source *c = user;
    for (size_t bar = first; bar < end; bar += BLOCK)
        pack_block(c, bar, GK_MIN(BLOCK, end - bar), (char *)to + (bar - first) * gk_row_bytes(c->series));
}

/* Gives a writer of the column's series from bar `begin` on. */
static row_writer column_writer(const column_source *c, int32_t begin)
{
    return (row_writer){.write = write_column,
                        .user = c,
                        .row_bytes = gk_row_bytes(c->series),
                        .bytes_per_thread = COLUMN_BYTES_PER_THREAD,
                        .first = (size_t)begin,
                        .end = (size_t)c->series.end,
                        .to = gk_locate(c->series, begin, 0)};
}

void gk_pack_column(const gk_tile *tile, uint32_t column, int32_t begin)
{
    write_on_engine(tile->engine,
                    column_writer(&(column_source){tile, column, tile->series[column].view}, begin));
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
            write_on_host(engine, column_writer(&(column_source){tile, column, series}, 0));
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
