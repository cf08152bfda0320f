/* A strategy's only lane, for a person at a terminal: its results beside buy-and-hold, and both equities. */
#include "console.h"
#include "number.h"
#include "report.h"

#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_ROOM = 14, MAX_SPARKS = 64, LEVELS = 8 };

/* Enters once, with everything, on the first bar that allows it. It pays the strategy's costs. */
static gk_result *buy_and_hold(const session *s, gk_table *data)
{
    static const char source[] = "long()";
    gk_program *program;
    gk_job *job;
    gk_result *result;
    must(s->ctx, gk_compile(s->ctx, "buy-and-hold", source, strlen(source), &program));
    must(s->ctx, gk_job_new(program, &job));
    session_configure(s, job, TO_ACCOUNT);
    must(s->ctx, gk_job_set(job, "mode", "cpu"));
    must(s->ctx, gk_job_set(job, "equity", "1"));
    must(s->ctx, gk_run(job, &data, 1, &result));
    gk_job_free(job);
    gk_program_free(program);
    return result;
}

/* ---- Figures ---------------------------------------------------------------------------------------- */

static phrase rounded(cell c, const char *name)
{
    static const struct {
        const char *name, *format;
        double scale;
    } styles[] = {
        {"final_equity", "%.2f", 1}, {"total_return", "%.2f%%", 100}, {"cagr", "%.2f%%", 100},
        {"sharpe", "%.2f", 1},       {"sortino", "%.2f", 1},          {"max_drawdown", "%.2f%%", 100},
        {"win_rate", "%.2f%%", 100}, {"profit_factor", "%.2f", 1},    {"exposure", "%.2f%%", 100}};
    phrase result;
    double value = cell_value(c);
    for (size_t i = 0; i < COUNT(styles) && fabs(value) < 1e15; i++) {
        if (strcmp(name, styles[i].name) != 0) continue;
        snprintf(result.text, sizeof result.text, styles[i].format, value * styles[i].scale);
        return result;
    }
    if (c.kind == CELL_F32)
        number_write_f32(result.text, c.f32);
    else
        number_write_f64(result.text, value);
    return result;
}

static phrase figure_named(const gk_result *result, const char *name)
{
    const gk_table *lanes = gk_result_lanes(result);
    for (size_t i = gk_result_keys(result); i < gk_table_width(lanes); i++)
        if (!strcmp(gk_table_column(lanes, i).name, name))
            return rounded(column_cell(gk_table_column(lanes, i), 0), name);
    return (phrase){""};
}

static void write_figures(const gk_result *result, const gk_result *held, output *out)
{
    size_t keys = gk_result_keys(result), count = gk_table_width(gk_result_lanes(result)) - keys;
    phrase(*figures)[2] = allocate(count, sizeof *figures);
    const char **grid = allocate(3 * (count + 1), sizeof *grid), **next = grid;
    *next++ = "";
    *next++ = "strategy";
    *next++ = "buy and hold";
    for (size_t i = 0; i < count; i++) {
        const char *name = *next++ = gk_table_column(gk_result_lanes(result), keys + i).name;
        figures[i][0] = figure_named(result, name);
        figures[i][1] = figure_named(held, name);
        *next++ = figures[i][0].text;
        *next++ = figures[i][1].text;
    }
    write_grid(out, grid, count + 1, 3, 1);
    free(grid);
    free(figures);
}

/* ---- Equity ----------------------------------------------------------------------------------------- */

typedef struct {
    size_t first, bars, count;
    double samples[MAX_SPARKS];
} curve;

static curve equity_of(const gk_result *result, size_t room)
{
    curve c = {0};
    size_t last = 0;
    while (gk_result_series(result, 0, last + 1, &c.first, &c.bars).name) last++;
    gk_column equity = gk_result_series(result, 0, last, &c.first, &c.bars);
    c.count = c.bars < room ? c.bars : room;
    for (size_t i = 0; i < c.count; i++)
        c.samples[i] = cell_value(column_cell(equity, i ? i * (c.bars - 1) / (c.count - 1) : 0));
    return c;
}

/* The curves share one scale, so that their heights can be compared. */
static void write_sparklines(const curve curves[2], output *out)
{
    static const char *const labels[] = {"strategy", "buy and hold"};
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[LEVELS] = {"_", ".", "-", "~", "=", "+", "*", "#"};
    const char *const *marks = strcmp(nl_langinfo(CODESET), "UTF-8") != 0 ? plain : blocks;
    double low = INFINITY, high = -INFINITY;
    for (int k = 0; k < 2; k++)
        for (size_t i = 0; i < curves[k].count; i++) {
            low = fmin(low, curves[k].samples[i]);
            high = fmax(high, curves[k].samples[i]);
        }
    fprintf(out->stream, "\nEquity, on a scale from %s to %s\n",
            rounded(number_cell(low), "final_equity").text, rounded(number_cell(high), "final_equity").text);
    for (int k = 0; k < 2; k++) {
        fprintf(out->stream, "%-*s", LABEL_ROOM, labels[k]);
        for (size_t i = 0; i < curves[k].count; i++) {
            double level = (curves[k].samples[i] - low) / (high - low) * LEVELS;
            fputs(marks[level > 0 ? (int)fmin(level, LEVELS - 1) : 0], out->stream);
        }
        fputs("\n", out->stream);
    }
}

/* ---- The page --------------------------------------------------------------------------------------- */

static void write_heading(const session *s, const gk_result *result, const curve *equity, output *out)
{
    size_t symbol = lane_symbol(s, result, 0);
    const gk_table *data = s->data[symbol];
    char *title = text_of("%s on %s", s->opts.program, s->symbols[symbol]), *safe = text_printable(title, "");
    fprintf(out->stream, "%s: %zu bars", safe, equity->bars);
    free(safe);
    free(title);
    if (gk_table_times(data) && equity->bars) {
        time_detail detail =
            time_detail_of(gk_table_times(data), gk_table_offsets(data), gk_table_rows(data));
        char from[TIME_ROOM], to[TIME_ROOM];
        time_write(from, time_cell(data, equity->first, detail).time);
        time_write(to, time_cell(data, equity->first + equity->bars - 1, detail).time);
        fprintf(out->stream, ", %s to %s", from, to);
    }
    const char *separator = "\n";
    for (size_t i = s->opts.data_count > 1; i < gk_result_keys(result); i++, separator = ", ")
        fprintf(out->stream, "%s%s = %s", separator, gk_table_column(gk_result_lanes(result), i).name,
                rounded(lane_cell(s, result, 0, i), "").text);
    fputs("\n\n", out->stream);
}

void write_summary(const session *s, const gk_result *result, output *out)
{
    gk_result *held = buy_and_hold(s, s->data[lane_symbol(s, result, 0)]);
    size_t width = terminal_width(out->stream), room = MAX_SPARKS;
    if (width > LABEL_ROOM && width - LABEL_ROOM < room) room = width - LABEL_ROOM;
    curve curves[2] = {equity_of(result, room), equity_of(held, room)};
    progress_erase();
    write_heading(s, result, &curves[0], out);
    write_figures(result, held, out);
    write_sparklines(curves, out);
    gk_result_free(held);
}
