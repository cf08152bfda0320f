/* Keeps what the tiles give, and makes a gk_result of it. */
#pragma once

#include "runtime/exec/tile.h"

/* The series of consecutive rows, all of one symbol. Each out is [row][bar], or [bar][row] in the caller's
 * memory. That of an ndarray is a copy of the array for each tuple. */
typedef struct {
    size_t first_row, rows, first_bar, bars;
    gk_column *outs;
} gk_series_block;

/* A lane that a warning is about. */
typedef struct {
    uint64_t number, orders; /* `orders` is 0 if there is no such lane */
    size_t symbol, line;
    double params[GK_MAX_PARAMS], tallies[GK_TALLIES];
} gk_noted_lane;

struct gk_result {
    gk_table *lanes, *trades; /* the result's memory is in the arena of the first */
    gk_table *generations, *shuffles;
    size_t rows, keys, positions;
    uint64_t *f32_results; /* by row, a bit for each result that is f32; NULL if all rows are alike */
    size_t first_param;    /* among the columns */
    bool has_symbols;      /* as its first column */
    double *scores;        /* of ranked rows: the value of --by */
    int64_t *numbers;      /* and where the row would be if they were not ranked */
    double figures[GK_FIGURES];
    gk_mode mode;
    const char *device;
    gk_noted_lane unplaced; /* the first lane with the most orders that were not placed */
    gk_noted_lane replaced; /* the first in which an order replaced another */
    bool in_doubt;          /* in some lane, many bars were ambiguous */

    size_t outs, block_count;
    gk_series_block *blocks;
    size_t *widths; /* for each out, how many series a row has */
    bool in_callers_memory;

    size_t bins;
    const char **bin_names;
    uint32_t *first_bin, *bin_counts; /* as in gk_batch; [row][bins] */
    double *bin_values;               /* [row][bin] */
};

/* The index in the data of a row's symbol. */
static inline size_t gk_symbol_of_row(const gk_result *result, size_t row)
{
    return result->has_symbols ? (size_t)gk_column_at(result->lanes->columns[0], row) : 0;
}

/* A result in the making. */
typedef struct {
    gk_result *result;
    gk_lanes *lanes;
    uint64_t first_lane;                 /* that of row 0, unless the rows are ranked */
    size_t room, params, results, width; /* the last is that of `columns` */
    int64_t *symbol, *line, *position;   /* each is NULL unless the job has that axis */
    double **columns;                    /* the parameters, the results, then any score from the host */
    bool *is_f64;                        /* of each result */
    uint64_t f32_results; /* as in gk_result, for the lanes of a batch that is no population's */
    int64_t *number;      /* of each row's lane, which breaks ties in the ranking */
    size_t *heap;         /* of ranked rows, with the worst first */
    int64_t *line_number; /* of each row's line in the text, for the first `numbered` rows */
    size_t numbered;
    struct gk_trade_list *trades;
    bool picks; /* each row's whole team runs again, for the series and trades of the row's own symbol */
} gk_collector;

/* How many lanes run for each row: gk_lanes_per_row, or the whole team if the row needs that. */
static inline uint32_t gk_lanes_run_per_row(const gk_collector *c)
{
    return c->picks ? c->lanes->team.size : gk_lanes_per_row(c->lanes);
}

/* The row that a lane's series and trades belong to, and which of a portfolio's symbols it is. */
typedef struct {
    size_t row, member;
    bool is_kept;
} gk_owner;

static inline gk_owner gk_owner_of(const gk_collector *c, const gk_tile *tile, uint32_t lane)
{
    const size_t number = tile->first - c->first_lane + lane, row = number / gk_lanes_run_per_row(c),
                 member = number % gk_lanes_run_per_row(c);
    return c->picks ? (gk_owner){row, 0, !c->symbol || (size_t)c->symbol[row] == member}
                    : (gk_owner){row, member, true};
}

/* Fails if the machine does not have so much. */
void gk_need_memory(gk_task *task, double bytes, const char *what);

/* Memory that lasts as long as the result. With `what`, it first calls gk_need_memory. */
void *gk_result_alloc(const gk_collector *c, double count, size_t size, const char *what);

/* ---- result.c: a row for each lane, or for the best few ---- */

/* Makes room for the results of `count` lanes, in a collector whose first two fields are set. */
void gk_start_result(gk_collector *c, uint64_t count);
void gk_keep_results(gk_collector *c, gk_tile *tile);

/* The warnings that the tallies call for, once all lanes have run. */
void gk_warn_of_tallies(const gk_collector *c);

/* Puts ranked rows in their order. */
void gk_sort_rows(gk_collector *c);

/* Gives the result its keys, for the rows so far. Ranked rows must be in their order. */
void gk_finish_keys(gk_collector *c);
void gk_finish_result(gk_collector *c);

/* ---- series.c ---- */

/* Finds memory for the series of the batch's lanes. Its last symbol's lanes go on no further than `end`. */
void gk_start_series(gk_collector *c, const gk_batch *batch, gk_engine *engine, uint64_t end);

/* The memory that keeps an out, if the tile can write there itself; else NULL. */
void *gk_out_in_place(const gk_collector *c, const gk_tile *tile, size_t out);

/* Keeps bars begin..end-1 of the outs and the trades, from the plan's `series`. */
void gk_keep_series(gk_collector *c, const gk_tile *tile, const gk_series *series, int32_t begin,
                    int32_t end);

/* ---- trades.c ---- */

/* `series` has the GK_TRADE_FIELDS series of one place in the account that closes trades. */
void gk_keep_trades(gk_collector *c, const gk_tile *tile, const gk_series *series, int32_t begin,
                    int32_t end);

/* The most lanes that the next round of tiles should have, so that it holds few enough trades. */
double gk_lanes_to_list(const gk_collector *c, int32_t bars);

/* Moves the trades of a round of so many lanes to the result. */
void gk_list_trades(gk_collector *c, double lanes);

/* Gives them to the job's callback instead, if it has one and they are many. */
void gk_hand_over_trades(gk_collector *c);
void gk_finish_trades(gk_collector *c);

/* ---- bins.c ---- */

void gk_start_bins(gk_collector *c, const gk_batch *batch);
void gk_clear_bins(const gk_tile *tile);

/* Runs the plan's histograms over a time tile, once the last stage has run it. */
void gk_run_histograms(const gk_tile *tile, int32_t begin, int32_t end);
void gk_keep_bins(gk_collector *c, const gk_tile *tile);

/* ---- segments.c ---- */

/* Call it after gk_finish_tile at the end of each segment but the last. */
void gk_keep_totals(const gk_tile *tile, size_t segment);
void gk_finish_segments(gk_collector *c);
