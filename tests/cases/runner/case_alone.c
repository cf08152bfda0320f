#include "tests/cases/runner/case_alone.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const case_engine cpu = {"cpu", "cpu", NULL};
static const case_variant alone_variant = {"alone", {"threads", "1", NULL}, false, false};

static size_t lane_count(const gk_result *result)
{
    return gk_table_rows(gk_result_lanes(result));
}

/* These options pick among all the lanes of a run, so a part keeps other lanes when it runs alone. */
static bool picks_lanes(const test_case *c)
{
    return case_find(c, KEY_OPTION, "top") || case_find(c, KEY_OPTION, "by") ||
           case_find(c, KEY_OPTION, "shard");
}

/* Opens the case's job, and has a strategy keep its trades and equity too. */
static gk_status open_job(case_job *j, gk_context *ctx, const test_case *c, const case_engine *engine,
                          const case_variant *variant)
{
    gk_status status = case_job_open(j, ctx, c, engine, variant);
    if (status != GK_OK || variant->results_only || !gk_program_is_strategy(j->program)) return status;
    status = gk_job_set(j->job, "trades", "1");
    return status == GK_OK ? gk_job_set(j->job, "equity", "1") : status;
}

/* ---- Comparing a part of a run with the same part alone --------------------------------------------- */

typedef struct {
    case_job *j;
    const gk_result *whole, *alone;
    char name[32];                 /* of the part, for messages */
    size_t first_row, first_trade; /* where the part starts in `whole` */
} comparison;

/* A range of a column. For a series, `first_bar` is the bar of its first value. */
typedef struct {
    gk_column column;
    size_t start, count, first_bar;
} range;

/* `shift` is added to the values of `want`. */
static void compare_ranges(const comparison *m, range got, range want, size_t shift)
{
    if (m->j->failed) return;
    if (got.count != want.count || got.first_bar != want.first_bar) {
        case_fail(m->j, "%s of %s has %zu values from bar %zu, but alone it has %zu from bar %zu",
                  want.column.name, m->name, got.count, got.first_bar, want.count, want.first_bar);
        return;
    }
    for (size_t i = 0; i < want.count && !m->j->failed; i++) {
        double a = case_value(got.column, got.start + i), b = case_value(want.column, i);
        if (!case_same_bits(a, shift ? b + (double)shift : b))
            case_fail(m->j, "value %zu of %s of %s is %.17g, but alone it is %.17g", i, want.column.name,
                      m->name, a, b);
    }
}

/* Compares the columns of `alone` with those of the same names in `whole`, from row `start` on. */
static void compare_tables(const comparison *m, const gk_table *whole, size_t start, const gk_table *alone)
{
    size_t rows = gk_table_rows(alone);
    bool is_trades = alone == gk_result_trades(m->alone);
    for (size_t i = 0; i < gk_table_width(alone); i++) {
        range want = {.column = gk_table_column(alone, i), .count = rows}, got = {.start = start};
        for (size_t k = 0; whole && k < gk_table_width(whole); k++)
            if (strcmp(gk_table_column(whole, k).name, want.column.name) == 0)
                got.column = gk_table_column(whole, k);
        /* A population need not have a column for each line's parameters. */
        if (!got.column.name && !is_trades && i < gk_result_keys(m->alone) &&
            case_find(m->j->c, KEY_POPULATION, NULL))
            continue;
        if (got.column.name && start + rows <= gk_table_rows(whole)) got.count = rows;
        compare_ranges(m, got, want, is_trades && strcmp(want.column.name, "row") == 0 ? m->first_row : 0);
    }
}

static range lane_values(const gk_result *result, bool bins, size_t row, size_t index)
{
    range r = {0};
    r.column = bins ? gk_result_bins(result, row, index, &r.count)
                    : gk_result_series(result, row, index, &r.first_bar, &r.count);
    return r.column.name ? r : (range){0};
}

/* Looks for each series at its own index first, since a strategy may have two named equity, and then by name,
 * since the lines of a population may declare theirs in any order. */
static void compare_lane_values(const comparison *m, bool bins, size_t row)
{
    range want, got;
    for (size_t i = 0; (want = lane_values(m->alone, bins, row, i)).column.name; i++) {
        got = lane_values(m->whole, bins, m->first_row + row, i);
        for (size_t k = 0; got.column.name && strcmp(got.column.name, want.column.name) != 0; k++)
            got = lane_values(m->whole, bins, m->first_row + row, k);
        compare_ranges(m, got, want, 0);
    }
}

/* Compares the next rows and trades of the whole run with `alone`, and moves past them. */
static void compare_part(comparison *m, const gk_result *alone, const char *kind, size_t number)
{
    m->alone = alone;
    (void)snprintf(m->name, sizeof m->name, "%s %zu", kind, number);
    compare_tables(m, gk_result_lanes(m->whole), m->first_row, gk_result_lanes(alone));
    for (size_t row = 0; row < lane_count(alone) && !m->j->failed; row++) {
        if (m->j->keeps_series || !m->j->variant->results_only) compare_lane_values(m, false, row);
        compare_lane_values(m, true, row);
    }
    const gk_table *trades = m->j->variant->results_only ? NULL : gk_result_trades(alone);
    if (trades) compare_tables(m, gk_result_trades(m->whole), m->first_trade, trades);
    m->first_row += lane_count(alone);
    m->first_trade += trades ? gk_table_rows(trades) : 0;
}

static void check_nothing_is_left(const comparison *m)
{
    const gk_table *trades = m->j->variant->results_only ? NULL : gk_result_trades(m->whole);
    size_t trade_count = trades ? gk_table_rows(trades) : 0;
    if (!m->j->failed && (m->first_row != lane_count(m->whole) || m->first_trade != trade_count))
        case_fail(m->j, "the run has %zu lanes and %zu trades, but its parts alone have %zu and %zu",
                  lane_count(m->whole), trade_count, m->first_row, m->first_trade);
}

/* ---- Symbols ---------------------------------------------------------------------------------------- */

/* Gives the column in f32 if it is in f64, and the other way round. `room` holds `rows` doubles. */
static gk_column in_other_type(gk_column column, size_t rows, void *room)
{
    for (size_t i = 0; i < rows; i++) {
        if (column.dtype == GK_F32)
            ((double *)room)[i] = case_value(column, i);
        else
            ((float *)room)[i] = (float)case_value(column, i);
    }
    return (gk_column){column.name, column.dtype == GK_F32 ? GK_F64 : GK_F32, room};
}

/* Makes a table of some of the case's bars. With `rearrange` it looks like another vendor's file: its columns
 * are in reverse order, and in the other type. */
static gk_table *cut_symbol(case_symbols *s, size_t first, size_t rows, bool rearrange)
{
    const gk_table *data = s->source.data[0];
    const int64_t *times = gk_table_times(data);
    const int32_t *offsets = gk_table_offsets(data);
    size_t width = gk_table_width(data);
    gk_table *symbol;
    if (gk_table_new(s->source.ctx, "symbol", rows, &symbol)) abort();
    if (times && gk_table_set_times(symbol, times + first, offsets ? offsets + first : NULL)) abort();
    if (rearrange && !(s->converted = calloc(width * rows + 1, sizeof(double)))) abort();
    for (size_t i = 0; i < width; i++) {
        gk_column column = gk_table_column(data, rearrange ? width - 1 - i : i);
        column.values = (const char *)column.values + first * (column.dtype == GK_F32 ? 4 : 8);
        if (rearrange) column = in_other_type(column, rows, (double *)s->converted + i * rows);
        if (gk_table_add(symbol, column.name, column.dtype, column.values)) abort();
    }
    return symbol;
}

/* Keeps the symbol unless the program refuses it alone, as it does when no bar lies between --from and
 * --to. */
static void add_symbol(case_symbols *s, gk_table *symbol)
{
    gk_status status = gk_run(s->source.job, &symbol, 1, &s->alone[s->count]);
    if (status == GK_OK)
        s->data[s->count++] = symbol;
    else
        gk_table_free(symbol);
}

bool case_symbols_make(case_symbols *s, gk_context *ctx, const test_case *c)
{
    *s = (case_symbols){0};
    if (case_find(c, KEY_ERROR, NULL) || case_find(c, KEY_SHAPE, NULL) || picks_lanes(c)) return false;
    if (open_job(&s->source, ctx, c, &cpu, &alone_variant) != GK_OK) return false;
    gk_table *calendar;
    gk_job_calendar(s->source.job, s->source.data, 1, &calendar);
    gk_table_free(calendar);
    if (calendar) return false; /* its symbols affect each other */
    /* The longest symbol is neither the first nor the last. */
    size_t rows = gk_table_rows(s->source.data[0]), half = rows / 2;
    add_symbol(s, cut_symbol(s, half, rows - half, false));
    add_symbol(s, cut_symbol(s, 0, rows, false));
    add_symbol(s, cut_symbol(s, half, rows ? 1 : 0, false));
    add_symbol(s, cut_symbol(s, 0, rows - half / 2, true));
    return s->count > 1;
}

void case_symbols_free(case_symbols *s)
{
    for (size_t i = 0; i < s->count; i++) {
        gk_result_free(s->alone[i]);
        gk_table_free(s->data[i]);
    }
    case_job_close(&s->source);
    free(s->converted);
}

/* A variant's own number of lanes in a tile suits one symbol. It is replaced by about one and a half symbols'
 * worth, so that a tile holds lanes of several symbols and a symbol has lanes in several tiles. */
static gk_status cut_tiles_across_symbols(const case_job *j, size_t lanes)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%zu", lanes == 1 ? 3 : lanes + (lanes + 1) / 2);
    for (const char *const *option = j->variant->options; *option; option += 2)
        if (strcmp(*option, "tile-lanes") == 0) return gk_job_set(j->job, *option, text);
    return GK_OK;
}

bool case_symbols_match(const case_symbols *s, const case_engine *engine, const case_variant *variant)
{
    case_job j;
    gk_result *whole = NULL;
    gk_status status = open_job(&j, s->source.ctx, s->source.c, engine, variant);
    if (status == GK_OK) status = cut_tiles_across_symbols(&j, lane_count(s->alone[0]));
    if (status == GK_OK) status = gk_run(j.job, s->data, s->count, &whole);
    if (status != GK_OK) case_fail(&j, "the symbols run alone, but not together\n%s", gk_error(j.ctx));
    comparison m = {.j = &j, .whole = whole};
    for (size_t i = 0; i < s->count && !j.failed; i++) {
        for (size_t row = m.first_row; row < m.first_row + lane_count(s->alone[i]) && row < lane_count(whole);
             row++)
            if (!j.failed && case_value(gk_table_column(gk_result_lanes(whole), 0), row) != (double)i)
                case_fail(&j, "row %zu should be of symbol %zu", row, i);
        compare_part(&m, s->alone[i], "symbol", i);
    }
    if (!j.failed) check_nothing_is_left(&m);
    gk_result_free(whole);
    case_job_close(&j);
    return !j.failed;
}

/* ---- Lines of a population -------------------------------------------------------------------------- */

static void compare_line(comparison *m, const test_case *line, size_t number)
{
    case_job j;
    gk_result *alone = NULL;
    gk_status status = open_job(&j, m->j->ctx, line, &cpu, &alone_variant);
    if (status == GK_OK) status = gk_run(j.job, j.data, 1, &alone);
    if (status == GK_OK)
        compare_part(m, alone, "line", number);
    else
        case_fail(m->j, "line %zu runs in the population, but not alone\n%s", number, gk_error(j.ctx));
    gk_result_free(alone);
    case_job_close(&j);
}

bool case_lines_match(gk_context *ctx, const test_case *c, const case_engine *engine,
                      const case_variant *variant)
{
    if (!case_find(c, KEY_POPULATION, NULL) || case_find(c, KEY_ERROR, NULL) || picks_lanes(c) ||
        case_find(c, KEY_OPTION, "sample") || case_find(c, KEY_LANES, NULL))
        return true;
    /* A case that names its warnings has faulty lines, whose rows of NaN are not what they give alone. */
    const case_line *warning = case_find(c, KEY_WARNING, NULL);
    if (warning && strcmp(warning->text, "*") != 0) return true;
    case_job j;
    gk_result *whole = NULL;
    gk_status status = open_job(&j, ctx, c, engine, variant);
    if (status == GK_OK) status = gk_run(j.job, j.data, 1, &whole);
    if (status != GK_OK) case_fail(&j, "unexpected error\n%s", gk_error(ctx));
    if (!j.failed) {
        comparison m = {.j = &j, .whole = whole};
        test_case line = *c;
        line.is_one_line = true;
        for (size_t number = 1; line.source < c->source + c->length && !j.failed; number++) {
            line.length = strcspn(line.source, "\n");
            if (!strchr("#\n", line.source[strspn(line.source, " ")])) compare_line(&m, &line, number);
            line.source += line.length + 1;
        }
        check_nothing_is_left(&m);
    }
    gk_result_free(whole);
    case_job_close(&j);
    return !j.failed;
}
