/* Keeps what tiles give, and makes a gk_result of it. */
#ifndef GK_RESULT_H
#define GK_RESULT_H

#include "run.h"

/* The series and bins of consecutive rows, all of one symbol. */
typedef struct {
    size_t first_row, rows, first_bar, bars;
    gk_column *outs; /* each [row][bar], or [bar][row] in the caller's memory; of an array, a copy for each
                        setting */
    const char **bin_names;
    uint32_t *first_bin, *bin_counts; /* as in gk_batch; [row][bins] */
    double *bins;                     /* [row][bin] */
} gk_series_block;

typedef struct {
    size_t row, order;
    int32_t exit_bar;
    double field[GK_TRADE_FIELDS];
} gk_trade;

struct gk_result {
    gk_table *lanes, *trades; /* the result's memory is in the arena of the first */
    size_t keys, outs, bins;
    size_t places; /* of an array; else 0 */
    double figures[GK_FIGURES];
    gk_mode mode;
    const char *device;
    gk_series_block *segments;
    size_t segment_count;
    bool callers_series;

    /* While the run lasts. A row's columns are its lane's number, symbol and line, its parameters, its
     * results. */
    size_t rows, room, params, results;
    int64_t *number, *symbol, *line, *place;
    double **columns;
    bool *wide;   /* of each result */
    int ranked;   /* the result that rows are ranked by, or -1 */
    double sign;  /* -1 where the smallest is best */
    size_t *heap; /* of rows, with the worst first */
    gk_trade *trade_list;
    size_t trade_count, trade_room;
};

void gk_start_result(gk_runner *run, const gk_outputs *outputs, const gk_lanes *grid, uint64_t lanes);
void gk_start_series(gk_batch *batch);

/* `frame` is the last stage's. */
void gk_keep_results(const gk_tile *tile, gk_frame frame);

/* The memory that keeps out `index` of the batch, if its tiles can write there themselves; else NULL. */
void *gk_out_in_place(const gk_batch *batch, size_t index);

/* `series` is the plan's, on the host, for bars begin..end-1. */
void gk_keep_series(const gk_tile *tile, const gk_series *series, int32_t begin, int32_t end);

/* ---- bins.c ---- */

void gk_start_bins(const gk_batch *batch, gk_series_block *block);

/* In this order, with the last stage's frame. Each stretch is gathered after that stage has run it. */
void gk_place_bins(const gk_tile *tile, gk_frame *frame);
void gk_clear_bins(const gk_tile *tile, const gk_frame *frame);
void gk_gather_bins(const gk_tile *tile, gk_frame frame);
void gk_keep_bins(const gk_tile *tile, gk_frame frame);

/* The block that has a row's series and bins. */
const gk_series_block *gk_block_of(const gk_result *result, size_t row);

/* Copies result cell `index` of the tile's lanes, in the order in which they ran. */
void gk_fetch_cell(const gk_tile *tile, gk_frame frame, size_t index, double *to);

/* Puts ranked rows in their order. */
void gk_sort_rows(gk_runner *run);
void gk_finish_result(gk_runner *run, const gk_outputs *outputs);
void gk_finish_trades(gk_runner *run);

/* Memory that lasts as long as the result. `what` names it, if there is not enough. */
void *gk_result_alloc(gk_runner *run, double count, size_t size, const char *what);

#endif
