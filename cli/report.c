/* A run's results, series and trades as sheets. */
#include "report.h"
#include "console.h"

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
    report r;
    start(&r, s, result, gk_table_width(gk_result_lanes(result)));
    r.sheet.rows = gk_table_rows(gk_result_lanes(result));
    r.sheet.keys = gk_result_keys(result);
    r.sheet.abridge = !s->opts.value[OPT_TOP];
    r.sheet.fill = fill_lane;
    sheet_write(&r.sheet, out);
}

/* ---- Series ----------------------------------------------------------------------------------------- */

typedef struct {
    report report;
    size_t count;
    /* The lane that the last row came from, and the rows of the sheet that it covers. */
    size_t lane, first_row, end_row, first_bar;
    gk_column *columns;
} series_report;

static void enter_lane(series_report *r, size_t lane)
{
    size_t bars = 0;
    for (size_t i = 0; i < r->count; i++)
        r->columns[i] = gk_result_series(r->report.result, lane, i, &r->first_bar, &bars);
    r->lane = lane;
    r->first_row = lane ? r->end_row : 0;
    r->end_row = r->first_row + bars;
}

static void fill_bar(void *source, size_t row, cell *cells)
{
    series_report *r = source;
    const session *s = r->report.session;
    if (row < r->first_row) enter_lane(r, 0);
    while (row >= r->end_row) enter_lane(r, r->lane + 1);
    size_t index = row - r->first_row, bar = r->first_bar + index;

    fill_lane(&r->report, r->lane, cells);
    cells += r->report.lane_columns;
    if (r->report.timed)
        *cells++ = time_cell(s->data[lane_symbol(s, r->report.result, r->lane)], bar, r->report.detail);
    if (r->report.timed < s->opts.data_count) *cells++ = integer_cell((int64_t)bar);
    for (size_t i = 0; i < r->count; i++) cells[i] = column_cell(r->columns[i], index);
}

void write_series(const session *s, const gk_result *result, output *out)
{
    /* Shards have the same columns however few lanes they get. */
    bool several = gk_result_figure(result, GK_LANES) != 1 || s->opts.value[OPT_SHARD];
    series_report r = {0};
    sheet *page = &r.report.sheet;
    start(&r.report, s, result, several ? gk_result_keys(result) : 0);
    survey_times(&r.report);
    if (r.report.timed) sheet_add(page, "time");
    if (r.report.timed < s->opts.data_count) sheet_add(page, "bar");
    page->keys = page->width;
    for (const char *name; (name = gk_program_name(s->program, GK_OUTS, r.count)); r.count++)
        sheet_add(page, name);
    if (!r.count) {
        sheet_add(page, "equity");
        r.count = 1;
    }

    r.columns = allocate(r.count, sizeof *r.columns);
    for (size_t lane = 0; lane < gk_table_rows(gk_result_lanes(result)); lane++) enter_lane(&r, lane);
    page->rows = r.end_row;
    page->fill = fill_bar;
    sheet_write(page, out);
    free(r.columns);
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
