/* A tile is some consecutive lanes of a batch, with their memory and code on an engine. It runs its bars a
 * time tile at a time. Cells and lane memory carry each lane's state from one to the next, and each series
 * between stages keeps a halo: as many old rows as its readers look back.
 *
 *     gk_open_tile, gk_bind_out for each out, gk_start_tile,
 *     then for each time tile: gk_advance_series and gk_run_all_stages,
 *     and gk_finish_tile, after which the results are in the last stage's cells.
 *
 * A stream is a tile that stays open for more bars. A tile can also be started again. */
#pragma once

#include "runtime/plan/planner.h"

enum { GK_WORD_BARS = 32 /* in a word of bits */ };

/* The distinct tuples of a subset of the axes, among the lanes of a tile. */
typedef struct {
    uint32_t count;
    uint32_t *of_lane; /* each lane's tuple; NULL where each lane is its own */
    uint32_t *lane;    /* a lane that has each tuple; NULL where that is the tuple's own number */
} gk_projection;

typedef struct {
    gk_engine *engine; /* the tile's, or its `host` */
    gk_launch_args args;
    gk_work work[GK_PARTS];
    gk_lane_range everyone;
    bool *given;    /* for each cell before its own state: whether it reads that */
    size_t rows;    /* of lane memory */
    bool every_bar; /* matters; or else only the last does, for the results */
} gk_tile_stage;

typedef struct {
    gk_series view;
    void *rows;    /* of an out: the tile's own memory for it, if that has been needed */
    int64_t plane; /* how many values apart the planes of that are */
    bool used;     /* some routine reads this column, or writes this output */
    bool whole;    /* it holds all the bars, and not only a time tile and its halo */
} gk_tile_series;

typedef struct {
    gk_batch *batch;
    gk_engine *engine;
    uint64_t first; /* among the job's lanes */
    uint32_t count;
    bool is_resident; /* its last stage runs many times, on series that are made once; see generations.h */

    /* Set by gk_arrange_tile. The lanes may run in another order: see gk_lane_at. */
    GK_LIST(gk_symbol_run) symbols;
    int32_t bars;
    double *axes;               /* [axis][lane] */
    gk_projection *projections; /* for each of the plan's subsets */
    gk_variant *variants;       /* of the last stage */
    gk_lane_range *groups;      /* the lanes that run each of those */
    size_t variant_count;

    /* Set by gk_open_tile. */
    int32_t time_tile;
    gk_engine *host; /* for the stages that suit a CPU better than the tile's GPU; NULL if none does */
    gk_tile_series *series;
    gk_tile_stage *stages, *last;
    double *row;         /* has room for a cell of every lane */
    gk_series *uploaded; /* the views of the series, as the engine has them */
    double *records;     /* the engine's memory for the top-k filter, once that has run */
    double *warned;      /* likewise, for the filter that finds the lanes with warnings */
    bool has_account;    /* its last stage runs a native account */
    bool has_snapshots;  /* it copied columns that the caller may change before another run */
} gk_tile;

/* The size of one bar of a series. */
static inline size_t gk_row_bytes(gk_series series)
{
    return series.pitch * gk_type_size(series.type);
}

/* The lane of the tile that runs in place `index`. */
static inline uint32_t gk_lane_at(const gk_tile *tile, uint32_t index)
{
    const uint32_t *order = tile->projections[GK_ALL_PARAMS].lane;
    return order ? order[index] : index;
}

/* The run of lanes on one symbol that a lane of the tile is in. */
static inline const gk_symbol_run *gk_run_of(const gk_tile *tile, uint32_t lane)
{
    const gk_batch *batch = tile->batch;
    return tile->symbols.at +
           (batch->side_by_side ? (size_t)tile->axes[(size_t)batch->index_axis * tile->count + lane] : 0);
}

/* The value of the job's parameter `param` in a lane of the tile. */
static inline double gk_param_of(const gk_tile *tile, size_t param, size_t lane)
{
    const gk_node *bound = &tile->batch->lanes->grid.bound[param];
    return bound->op == GK_OP_CONST ? bound->number : tile->axes[bound->index * tile->count + lane];
}

/* The index of the line that a lane of a population runs. */
static inline size_t gk_line_of(const gk_tile *tile, size_t lane)
{
    return (size_t)tile->axes[(size_t)(tile->batch->lanes->grid.axes - 1) * tile->count + lane];
}

/* Whether any part of a stage reads the series. */
bool gk_reads_series(const gk_variant *stage, size_t series);

/* Opens the engine of the mode that is set in it. A GPU mode takes the index-th of the job's GPUs. */
void gk_open_engine(gk_engine *engine, const gk_job *job, size_t index);

/* Takes the lanes of a tile whose first four fields are set, and puts them in order. gk_open_tile calls it,
 * unless that has been done. */
void gk_arrange_tile(gk_tile *tile);

/* Numbers the tuples in the order in which they first occur. */
gk_projection gk_project(const gk_tile *tile, uint64_t subset);

/* The engine that a stage runs on, and a launch of one that runs on `host`. tile.c calls them. */
gk_engine *gk_engine_of_stage(gk_tile *tile, size_t index);
void gk_launch_on_host(gk_tile *tile, const gk_work *work, gk_launch_args args);

/* Gives a stage a cell that the host knows: an axis, or the number of each lane's tuple in a subset. */
void gk_upload_cell(const gk_tile *tile, size_t stage, uint32_t cell);

/* The first gives a column of a tile's one symbol as a series on the engine. For a tile of several symbols,
 * the second fills the series of a column from bar `begin` on. tile.c calls them. */
gk_series gk_whole_column(gk_tile *tile, uint32_t column);
void gk_pack_column(const gk_tile *tile, uint32_t column, int32_t begin);

/* `time_tile` is the most bars that will run at a time, or 0 to have that chosen. */
void gk_open_tile(gk_tile *tile, int32_t time_tile);

/* Has all the bars of an out written straight to `in_place`, or if that is NULL, to the tile's own memory. */
void gk_bind_out(gk_tile *tile, size_t out, void *in_place);

/* New memory for a time tile of a series. */
void *gk_new_rows(gk_tile *tile, size_t series);

/* Runs the prologues: of all the stages, or of one. */
void gk_start_tile(gk_tile *tile);
void gk_start_stage(gk_tile *tile, const gk_tile_stage *stage);

/* Moves the halo of each series to its front, which makes room for the bars begin..end-1. */
void gk_advance_series(gk_tile *tile, int32_t begin, int32_t end);

/* Runs the shared stages first..last-1, or all of them. */
void gk_run_stages(gk_tile *tile, size_t first, size_t last, int32_t begin, int32_t end);
static inline void gk_run_shared_stages(gk_tile *tile, int32_t begin, int32_t end)
{
    gk_run_stages(tile, 0, tile->batch->plan.stages.count, begin, end);
}

/* It may take the bars of a time tile in several calls. */
void gk_run_last_stage(gk_tile *tile, int32_t begin, int32_t end);

/* Runs the shared stages and the last. Where a stage is on the host, its work overlaps the GPU's. */
void gk_run_all_stages(gk_tile *tile, int32_t begin, int32_t end);

/* Saves the results as of the last bar run. More bars may follow. */
void gk_finish_tile(gk_tile *tile);

/* These copy a row of the engine's memory, or a cell of the last stage, to or from a value for each lane, in
 * the order in which the lanes run. */
void gk_copy_row(const gk_tile *tile, double *rows, size_t pitch, size_t row, double *values,
                 gk_direction direction);
void gk_copy_cell(const gk_tile *tile, size_t cell, double *values, gk_direction direction);

/* Fails if a lane's loop has, and else gives the fault status. */
gk_fault_status gk_check_faults(const gk_tile *tile);
