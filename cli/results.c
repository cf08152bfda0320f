/* Lays out a run's results, series, bins and trades as rows for the table writer. */
#include "actions.h"
#include "shape.h"

#include <math.h>
#include <stdlib.h>

/* The source of a table writer's rows. Each row starts with columns that say which lane it belongs to. */
typedef struct listing {
    const session *session;
    const gk_result *result;
    table_writer table;
    size_t lane_columns; /* how many of those there are; they come from gk_result_lanes */
    size_t timed;        /* how many symbols have times */
    time_detail detail;
    gk_column *columns; /* of the trades, or of the current lane's series or bins */

    /* Series and bins have a range of rows for each lane. `fetch` loads a lane, and counts its rows. */
    size_t (*fetch)(struct listing *r);
    size_t count;                    /* of series or bins in a lane */
    size_t lane, first_row, end_row; /* the current lane, and its range */
    size_t *lengths;                 /* of its bins */
    size_t first_bar, bars;          /* of its series */
    bool by_symbol;                  /* a lane is a portfolio, and a column says which symbol a row is of */
    shape shape;
} listing;

size_t lane_symbol(const session *s, const gk_result *result, size_t row)
{
    if (!session_rows_have_symbols(s)) return 0;
    return (size_t)column_field(gk_table_column(gk_result_lanes(result), 0), row).i64;
}

static void start(listing *r, const session *s, const gk_result *result, size_t lane_columns)
{
    *r = (listing){s, result, {.abridge = true, .source = r}, .lane_columns = lane_columns};
    for (size_t i = 0; i < lane_columns; i++)
        writer_add(&r->table, gk_table_column(gk_result_lanes(result), i).name);
}

/* The times of all symbols are written in the same detail, so that a reader of the file meets one format. */
static void choose_time_detail(listing *r)
{
    for (size_t i = 0; i < r->session->symbols; i++) {
        time_detail detail = time_detail_of(r->session->data[i]);
        if (detail > r->detail) r->detail = detail;
        r->timed += gk_table_times(r->session->data[i]) != NULL;
    }
}

static const gk_table *data_of(const listing *r, size_t lane)
{
    return session_bars_of(r->session, lane_symbol(r->session, r->result, lane));
}

static field symbol_field(const listing *r, size_t symbol)
{
    return text_field(gk_table_symbol(r->session->data[symbol]));
}

static void fill_lane(void *source, size_t lane, field *fields)
{
    const listing *r = source;
    for (size_t i = 0; i < r->lane_columns; i++) {
        fields[i] = column_field(gk_table_column(gk_result_lanes(r->result), i), lane);
        if (fields[i].kind == FIELD_F64 && gk_result_dtype(r->result, lane, i) == GK_F32)
            fields[i] = (field){FIELD_F32, .f32 = (float)fields[i].f64};
    }
    if (r->lane_columns && session_rows_have_symbols(r->session))
        fields[0] = symbol_field(r, (size_t)fields[0].i64);
}

/* ---- Results ---------------------------------------------------------------------------------------- */

void write_results(const session *s, const gk_result *result, output *out)
{
    if (out->format == FORMAT_NPY) {
        npy_write_table(out, gk_result_lanes(result), 0, false);
        return;
    }
    listing r;
    start(&r, s, result, gk_table_width(gk_result_lanes(result)));
    r.table.rows = gk_table_rows(gk_result_lanes(result));
    r.table.keys = gk_result_keys(result);
    r.table.abridge = !s->opts.value[OPT_TOP];
    r.table.fill = fill_lane;
    writer_write(&r.table, out);
}

/* ---- Series and bins -------------------------------------------------------------------------------- */

static void enter_lane(listing *r, size_t lane)
{
    r->lane = lane;
    r->first_row = lane ? r->end_row : 0;
    r->end_row = r->first_row + r->fetch(r);
}

/* Moves to the lane that has `row`, fills in its keys, and gives the index of the row within that lane.
 * The writer asks for rows in order, but may start again from the top. */
static size_t fill_keys(listing *r, size_t row, field *fields)
{
    if (row < r->first_row) enter_lane(r, 0);
    while (row >= r->end_row) enter_lane(r, r->lane + 1);
    fill_lane(r, r->lane, fields);
    return row - r->first_row;
}

static void start_ranges(listing *r, const session *s, const gk_result *result)
{
    /* A lone lane needs no keys. A shard always has them, so that all shards have the same columns. */
    bool several = gk_result_figure(result, GK_LANES) != 1 || s->opts.value[OPT_SHARD];
    start(r, s, result, several ? gk_result_keys(result) : 0);
}

static void write_ranges(listing *r, gk_name_kind kind, output *out)
{
    table_writer *table = &r->table;
    table->keys = table->width;
    r->count = kind == GK_OUTS ? r->session->series : r->session->count[kind];
    for (size_t i = 0; i < r->count; i++) {
        const char *name = gk_program_name(r->session->program, kind, i);
        writer_add(table, name ? name : "equity");
    }
    r->columns = allocate(r->count, sizeof *r->columns);
    r->lengths = allocate(r->count, sizeof *r->lengths);
    for (size_t lane = 0; lane < gk_table_rows(gk_result_lanes(r->result)); lane++) enter_lane(r, lane);
    table->rows = r->end_row;
    writer_write(table, out);
    free(r->columns);
    free(r->lengths);
}

static size_t fetch_series(listing *r)
{
    for (size_t i = 0; i < r->count; i++)
        r->columns[i] = gk_result_series(r->result, r->lane, i, &r->first_bar, &r->bars);
    r->shape = shape_of(data_of(r, r->lane));
    return r->bars * gk_result_series_width(r->result, 0);
}

static void fill_bar(void *source, size_t row, field *fields)
{
    listing *r = source;
    size_t index = fill_keys(r, row, fields), bar = r->first_bar + index % r->bars;
    fields += r->lane_columns;
    if (r->by_symbol) *fields++ = symbol_field(r, index / r->bars);
    if (r->timed) *fields++ = time_field(data_of(r, r->lane), bar, r->detail);
    if (r->timed < r->session->symbols) *fields++ = integer_field((int64_t)bar);
    if (r->shape.rank > 1) index = shape_index(&r->shape, r->lane % r->shape.positions, index);
    for (size_t i = 0; i < r->count; i++) fields[i] = column_field(r->columns[i], index);
}

void write_series(const session *s, const gk_result *result, output *out)
{
    if (out->format == FORMAT_NPY) {
        npy_write_series(s, result, out);
        return;
    }
    listing r;
    start_ranges(&r, s, result);
    r.fetch = fetch_series;
    choose_time_detail(&r);
    r.by_symbol = s->opts.value[OPT_PORTFOLIO] && s->count[GK_OUTS];
    if (r.by_symbol) writer_add(&r.table, "symbol");
    if (r.timed) writer_add(&r.table, "time");
    if (r.timed < s->symbols) writer_add(&r.table, "bar");
    r.table.fill = fill_bar;
    write_ranges(&r, GK_OUTS, out);
}

size_t longest_bins(const gk_result *result, size_t row)
{
    size_t most = 0;
    for (size_t i = 0, count; gk_result_bins(result, row, i, &count).name; i++)
        if (count > most) most = count;
    return most;
}

static size_t fetch_bins(listing *r)
{
    for (size_t i = 0; i < r->count; i++)
        r->columns[i] = gk_result_bins(r->result, r->lane, i, &r->lengths[i]);
    return longest_bins(r->result, r->lane);
}

static void fill_bin(void *source, size_t row, field *fields)
{
    listing *r = source;
    size_t bin = fill_keys(r, row, fields);
    fields += r->lane_columns;
    *fields++ = integer_field((int64_t)bin);
    for (size_t i = 0; i < r->count; i++)
        fields[i] = bin < r->lengths[i] ? column_field(r->columns[i], bin) : number_field(NAN);
}

void write_bins(const session *s, const gk_result *result, output *out)
{
    if (out->format == FORMAT_NPY) {
        npy_write_bins(s, result, out);
        return;
    }
    listing r;
    start_ranges(&r, s, result);
    r.fetch = fetch_bins;
    writer_add(&r.table, "bin");
    r.table.fill = fill_bin;
    write_ranges(&r, GK_BINS, out);
}

/* ---- Trades ----------------------------------------------------------------------------------------- */

enum {
    ENTRY_BAR,
    EXIT_BAR,
    SIDE,
    UNITS,
    ENTRY_PRICE,
    EXIT_PRICE,
    FEES,
    PROFIT,
    REASON,
    LANE,
    SYMBOL,
    TRADE_COLUMNS
};

static const char *const TRADE_NAMES[TRADE_COLUMNS] = {"entry_bar",   "exit_bar",   "side",  "units",
                                                       "entry_price", "exit_price", "fees",  "profit",
                                                       "reason",      "row",        "symbol"};

static void fill_trade(void *source, size_t row, field *fields)
{
    listing *r = source;
    size_t lane = (size_t)column_field(r->columns[LANE], row).i64;
    fill_lane(r, lane, fields);
    fields += r->lane_columns;
    if (r->by_symbol) *fields++ = symbol_field(r, (size_t)column_field(r->columns[SYMBOL], row).i64);
    for (int i = ENTRY_BAR; r->timed && i <= EXIT_BAR; i++)
        *fields++ = time_field(data_of(r, lane), (size_t)column_field(r->columns[i], row).i64, r->detail);
    for (int i = 0; i < LANE; i++) fields[i] = column_field(r->columns[i], row);
    fields[SIDE] = text_field(fields[SIDE].i64 > 0 ? "long" : "short");
    fields[REASON] = text_field(gk_reason(fields[REASON].i64));
}

void write_trades(const session *s, const gk_result *result, output *out, size_t earlier, bool goes_on)
{
    const gk_table *trades = gk_result_trades(result);
    if (out->format == FORMAT_NPY) {
        npy_write_table(out, trades, earlier, goes_on);
        return;
    }
    gk_column columns[TRADE_COLUMNS];
    for (int i = 0; i < TRADE_COLUMNS; i++) columns[i] = column_named(trades, 0, TRADE_NAMES[i]);
    listing r;
    table_writer *table = &r.table;
    start(&r, s, result, gk_result_keys(result));
    r.columns = columns;
    choose_time_detail(&r);
    r.by_symbol = columns[SYMBOL].name != NULL;
    if (r.by_symbol) writer_add(table, "symbol");
    table->keys = table->width + 1;
    if (r.timed) {
        writer_add(table, "entry_time");
        writer_add(table, "exit_time");
    }
    for (int i = 0; i < LANE; i++) writer_add(table, TRADE_NAMES[i]);
    table->rows = gk_table_rows(trades);
    table->fill = fill_trade;
    table->earlier = earlier;
    table->goes_on = goes_on;
    writer_write(table, out);
}
