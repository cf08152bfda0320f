/* A run's results, series, bins and trades as sheets. */
#include "report.h"
#include "console.h"
#include "npy.h"
#include "shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const session *session;
    const gk_result *result;
    sheet sheet;
    size_t lane_columns; /* taken from gk_result_lanes, at the start of each row */
    size_t timed;        /* how many symbols have times */
    time_detail detail;
} report;

size_t lane_symbol(const session *s, const gk_result *result, size_t row)
{
    if (s->opts.data_count == 1) return 0;
    return (size_t)column_cell(gk_table_column(gk_result_lanes(result), 0), row).i64;
}

cell lane_cell(const session *s, const gk_result *result, size_t row, size_t column)
{
    if (column == 0 && s->opts.data_count > 1) return text_cell(s->symbols[lane_symbol(s, result, row)]);
    return column_cell(gk_table_column(gk_result_lanes(result), column), row);
}

static void start(report *r, const session *s, const gk_result *result, size_t lane_columns)
{
    *r = (report){s, result, {.abridge = true, .source = r}, .lane_columns = lane_columns};
    for (size_t i = 0; i < lane_columns; i++)
        sheet_add(&r->sheet, gk_table_column(gk_result_lanes(result), i).name);
}

/* One detail serves all symbols, so that a reader sees one format. */
static void survey_times(report *r)
{
    for (size_t i = 0; i < r->session->opts.data_count; i++) {
        const gk_table *data = r->session->data[i];
        if (!gk_table_times(data)) continue;
        time_detail detail =
            time_detail_of(gk_table_times(data), gk_table_offsets(data), gk_table_rows(data));
        if (detail > r->detail) r->detail = detail;
        r->timed++;
    }
}

/* ---- Results ---------------------------------------------------------------------------------------- */

static void fill_lane(void *source, size_t row, cell *cells)
{
    const report *r = source;
    for (size_t i = 0; i < r->lane_columns; i++) cells[i] = lane_cell(r->session, r->result, row, i);
}

void write_results(const session *s, const gk_result *result, output *out)
{
    if (out->format == FORMAT_NPY) {
        npy_write_table(out, gk_result_lanes(result));
        return;
    }
    report r;
    start(&r, s, result, gk_table_width(gk_result_lanes(result)));
    r.sheet.rows = gk_table_rows(gk_result_lanes(result));
    r.sheet.keys = gk_result_keys(result);
    r.sheet.abridge = !s->opts.value[OPT_TOP];
    r.sheet.fill = fill_lane;
    sheet_write(&r.sheet, out);
}

/* ---- Series and bins -------------------------------------------------------------------------------- */

/* A sheet with a stretch of rows for each lane. */
typedef struct stretches {
    report report;
    size_t (*fetch)(struct stretches *r); /* the lane's columns, and gives its number of rows */
    size_t count;
    /* The lane that the last row came from, and the rows of the sheet that it covers. */
    size_t lane, first_row, end_row;
    gk_column *columns;
    size_t *lengths; /* of its bins */
    size_t first_bar;
    shape shape;
} stretches;

static void enter_lane(stretches *r, size_t lane)
{
    r->lane = lane;
    r->first_row = lane ? r->end_row : 0;
    r->end_row = r->first_row + r->fetch(r);
}

/* Fills in the keys of a row, and gives its place in its lane's stretch. */
static size_t fill_keys(stretches *r, size_t row, cell *cells)
{
    if (row < r->first_row) enter_lane(r, 0);
    while (row >= r->end_row) enter_lane(r, r->lane + 1);
    fill_lane(&r->report, r->lane, cells);
    return row - r->first_row;
}

static void start_stretches(stretches *r, const session *s, const gk_result *result)
{
    /* Shards have the same columns however few lanes they get. */
    bool several = gk_result_figure(result, GK_LANES) != 1 || s->opts.value[OPT_SHARD];
    start(&r->report, s, result, several ? gk_result_keys(result) : 0);
}

static void write_stretches(stretches *r, gk_name_kind kind, output *out)
{
    sheet *page = &r->report.sheet;
    page->keys = page->width;
    for (size_t i = 0; i < r->count; i++) {
        const char *name = gk_program_name(r->report.session->program, kind, i);
        sheet_add(page, name ? name : "equity");
    }
    r->columns = allocate(r->count, sizeof *r->columns);
    r->lengths = allocate(r->count, sizeof *r->lengths);
    for (size_t lane = 0; lane < gk_table_rows(gk_result_lanes(r->report.result)); lane++)
        enter_lane(r, lane);
    page->rows = r->end_row;
    sheet_write(page, out);
    free(r->columns);
    free(r->lengths);
}

size_t series_count(const session *s)
{
    return session_has_outs(s) ? session_count(s, GK_OUTS) : 1;
}

static size_t fetch_series(stretches *r)
{
    const session *s = r->report.session;
    size_t bars = 0;
    for (size_t i = 0; i < r->count; i++)
        r->columns[i] = gk_result_series(r->report.result, r->lane, i, &r->first_bar, &bars);
    r->shape = shape_of(s->data[lane_symbol(s, r->report.result, r->lane)]);
    return bars;
}

static void fill_bar(void *source, size_t row, cell *cells)
{
    stretches *r = source;
    const session *s = r->report.session;
    size_t index = fill_keys(r, row, cells), bar = r->first_bar + index;
    cells += r->report.lane_columns;
    if (r->report.timed)
        *cells++ = time_cell(s->data[lane_symbol(s, r->report.result, r->lane)], bar, r->report.detail);
    if (r->report.timed < s->opts.data_count) *cells++ = integer_cell((int64_t)bar);
    if (r->shape.rank > 1) index = shape_index(&r->shape, r->lane % r->shape.places, index);
    for (size_t i = 0; i < r->count; i++) cells[i] = column_cell(r->columns[i], index);
}

void write_series(const session *s, const gk_result *result, output *out)
{
    if (out->format == FORMAT_NPY) {
        stack_series(s, result, out);
        return;
    }
    stretches r = {.fetch = fetch_series, .count = series_count(s)};
    start_stretches(&r, s, result);
    survey_times(&r.report);
    if (r.report.timed) sheet_add(&r.report.sheet, "time");
    if (r.report.timed < s->opts.data_count) sheet_add(&r.report.sheet, "bar");
    r.report.sheet.fill = fill_bar;
    write_stretches(&r, GK_OUTS, out);
}

size_t longest_bins(const gk_result *result, size_t row)
{
    size_t most = 0;
    for (size_t i = 0, count; gk_result_bins(result, row, i, &count).name; i++)
        if (count > most) most = count;
    return most;
}

static size_t fetch_bins(stretches *r)
{
    for (size_t i = 0; i < r->count; i++)
        r->columns[i] = gk_result_bins(r->report.result, r->lane, i, &r->lengths[i]);
    return longest_bins(r->report.result, r->lane);
}

static void fill_bin(void *source, size_t row, cell *cells)
{
    stretches *r = source;
    size_t bin = fill_keys(r, row, cells);
    cells += r->report.lane_columns;
    *cells++ = integer_cell((int64_t)bin);
    for (size_t i = 0; i < r->count; i++)
        cells[i] = bin < r->lengths[i] ? column_cell(r->columns[i], bin) : number_cell(NAN);
}

void write_bins(const session *s, const gk_result *result, output *out)
{
    if (out->format == FORMAT_NPY) {
        stack_bins(s, result, out);
        return;
    }
    stretches r = {.fetch = fetch_bins, .count = session_count(s, GK_BINS)};
    start_stretches(&r, s, result);
    sheet_add(&r.report.sheet, "bin");
    r.report.sheet.fill = fill_bin;
    write_stretches(&r, GK_BINS, out);
}

/* ---- Trades ----------------------------------------------------------------------------------------- */

enum { ENTRY_BAR, EXIT_BAR, SIDE, UNITS, ENTRY_PRICE, EXIT_PRICE, FEES, PROFIT, REASON, LANE, TRADE_COLUMNS };

static const char *const TRADE_NAMES[TRADE_COLUMNS] = {
    "entry_bar", "exit_bar", "side", "units", "entry_price", "exit_price", "fees", "profit", "reason", "row"};

typedef struct {
    report report;
    gk_column columns[TRADE_COLUMNS];
} trade_report;

static void fill_trade(void *source, size_t row, cell *cells)
{
    trade_report *r = source;
    const session *s = r->report.session;
    size_t lane = (size_t)column_cell(r->columns[LANE], row).i64;
    const gk_table *data = s->data[lane_symbol(s, r->report.result, lane)];

    fill_lane(&r->report, lane, cells);
    cells += r->report.lane_columns;
    for (int i = ENTRY_BAR; r->report.timed && i <= EXIT_BAR; i++)
        *cells++ = time_cell(data, (size_t)column_cell(r->columns[i], row).i64, r->report.detail);
    for (int i = 0; i < LANE; i++) cells[i] = column_cell(r->columns[i], row);
    cells[SIDE] = text_cell(cells[SIDE].i64 > 0 ? "long" : "short");
    cells[REASON] = text_cell(gk_reason(cells[REASON].i64));
}

void write_trades(const session *s, const gk_result *result, output *out)
{
    const gk_table *trades = gk_result_trades(result);
    if (out->format == FORMAT_NPY) {
        npy_write_table(out, trades);
        return;
    }
    trade_report r = {0};
    for (size_t i = 0; i < gk_table_width(trades); i++)
        for (int j = 0; j < TRADE_COLUMNS; j++)
            if (!strcmp(gk_table_column(trades, i).name, TRADE_NAMES[j]))
                r.columns[j] = gk_table_column(trades, i);

    sheet *page = &r.report.sheet;
    start(&r.report, s, result, gk_result_keys(result));
    survey_times(&r.report);
    page->keys = page->width + 1;
    if (r.report.timed) {
        sheet_add(page, "entry_time");
        sheet_add(page, "exit_time");
    }
    for (int i = 0; i < LANE; i++) sheet_add(page, TRADE_NAMES[i]);
    page->rows = gk_table_rows(trades);
    page->fill = fill_trade;
    sheet_write(page, out);
}
