/* What a terminal shows of a strategy with one lane: its results and equity beside buy-and-hold. */
#include "actions.h"
#include "console.h"

#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_ROOM = 14, MAX_SPARKS = 64, LEVELS = 8 };

static bool is_portfolio(const session *s)
{
    return s->symbols > 1 && s->opts.value[OPT_PORTFOLIO];
}

static const char *baseline_name(const session *s)
{
    return is_portfolio(s) ? "equal weights" : "buy and hold";
}

/* The baseline pays the same costs as the strategy. */
static gk_result *run_baseline(const session *s, size_t symbol)
{
    const char *source = gk_baseline(is_portfolio(s));
    gk_program *program;
    gk_job *job;
    gk_result *result;
    must(s->ctx, gk_compile(s->ctx, "buy-and-hold", source, strlen(source), &program));
    must(s->ctx, gk_job_new(program, &job));
    session_configure(s, job, TO_ACCOUNT);
    must(s->ctx, gk_job_set(job, "mode", "cpu"));
    must(s->ctx, gk_job_set(job, "equity", "1"));
    char *metrics = text_of("%s", "");
    for (int more = 0; more < 2; more++)
        for (size_t i = 0; gk_program_name(program, more ? GK_MORE_RESULTS : GK_RESULTS, i); i++)
            text_append(&metrics, "%s,", gk_program_name(program, more ? GK_MORE_RESULTS : GK_RESULTS, i));
    must(s->ctx, gk_job_set(job, "metrics", metrics));
    free(metrics);
    if (is_portfolio(s)) must(s->ctx, gk_job_set(job, "portfolio", "1"));
    if (is_portfolio(s) && s->opts.value[OPT_ALIGN])
        must(s->ctx, gk_job_set(job, "align", s->opts.value[OPT_ALIGN]));
    must(s->ctx, gk_run(job, s->data + symbol, is_portfolio(s) ? s->symbols : 1, &result));
    gk_job_free(job);
    gk_program_free(program);
    return result;
}

/* ---- Figures ---------------------------------------------------------------------------------------- */

static phrase rounded(field c, const char *name)
{
    static const struct {
        const char *name, *format;
        double scale;
    } styles[] = {
        {"final_equity", "%.2f", 1}, {"total_return", "%.2f%%", 100}, {"cagr", "%.2f%%", 100},
        {"sharpe", "%.2f", 1},       {"sortino", "%.2f", 1},          {"max_drawdown", "%.2f%%", 100},
        {"win_rate", "%.2f%%", 100}, {"profit_factor", "%.2f", 1},    {"exposure", "%.2f%%", 100},
        {"calmar", "%.2f", 1},       {"volatility", "%.2f%%", 100},   {"turnover", "%.2f", 1},
        {"fees", "%.2f", 1}};
    double value = field_value(c);
    if (!strncmp(name, "holdout_", strlen("holdout_"))) name += strlen("holdout_");
    for (size_t i = 0; i < COUNT(styles) && fabs(value) < 1e15; i++)
        if (!strcmp(name, styles[i].name)) return phrase_of(styles[i].format, value * styles[i].scale);
    return field_text(c);
}

static phrase figure_named(const gk_result *result, const char *name)
{
    gk_column column = column_named(gk_result_lanes(result), gk_result_keys(result), name);
    return column.name ? rounded(column_field(column, 0), name) : (phrase){""};
}

static void write_figures(const session *s, const gk_result *result, const gk_result *held, output *out)
{
    size_t keys = gk_result_keys(result), rows = 1 + gk_table_width(gk_result_lanes(result)) - keys;
    const char **labels = allocate(rows, sizeof *labels);
    phrase *columns = allocate(2 * rows, sizeof *columns);
    for (size_t i = 0; i < rows; i++) {
        labels[i] = i ? gk_table_column(gk_result_lanes(result), keys + i - 1).name : "";
        columns[i] = i ? figure_named(result, labels[i]) : (phrase){"strategy"};
        columns[rows + i] = i ? figure_named(held, labels[i]) : phrase_of("%s", baseline_name(s));
    }
    write_grid(out, labels, rows, columns, 2);
    free(labels);
    free(columns);
}

/* ---- Equity ----------------------------------------------------------------------------------------- */

typedef struct {
    size_t first, bars, count;
    double samples[MAX_SPARKS];
} curve;

/* Samples the equity, which is the last series, at up to `room` evenly spaced bars. */
static curve equity_of(const gk_result *result, size_t room)
{
    curve c = {0};
    size_t last = 0;
    while (gk_result_series(result, 0, last + 1, &c.first, &c.bars).name) last++;
    gk_column equity = gk_result_series(result, 0, last, &c.first, &c.bars);
    c.count = c.bars < room ? c.bars : room;
    for (size_t i = 0; i < c.count; i++)
        c.samples[i] = field_value(column_field(equity, i ? i * (c.bars - 1) / (c.count - 1) : 0));
    return c;
}

/* The curves share one scale, so that their heights can be compared. */
static void write_sparklines(const session *s, const curve curves[2], output *out)
{
    const char *const labels[] = {"strategy", baseline_name(s)};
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
            rounded(number_field(low), "final_equity").text,
            rounded(number_field(high), "final_equity").text);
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
    const gk_table *data = session_bars_of(s, symbol);
    char *title = is_portfolio(s) ? text_of("%s on %zu symbols", s->opts.program, s->symbols)
                                  : text_of("%s on %s", s->opts.program, gk_table_symbol(s->data[symbol]));
    char *safe = text_printable(title, "");
    fprintf(out->stream, "%s: %zu bars", safe, equity->bars);
    free(safe);
    free(title);
    if (gk_table_times(data) && equity->bars) {
        time_detail detail = time_detail_of(data);
        fprintf(out->stream, ", %s to %s", field_text(time_field(data, equity->first, detail)).text,
                field_text(time_field(data, equity->first + equity->bars - 1, detail)).text);
    }
    const char *separator = "\n";
    for (size_t i = session_rows_have_symbols(s); i < gk_result_keys(result); i++, separator = ", ") {
        gk_column key = gk_table_column(gk_result_lanes(result), i);
        fprintf(out->stream, "%s%s = %s", separator, key.name, field_text(column_field(key, 0)).text);
    }
    fputs("\n\n", out->stream);
}

void write_summary(const session *s, const gk_result *result, output *out)
{
    gk_result *held = run_baseline(s, lane_symbol(s, result, 0));
    size_t width = terminal_width(out->stream), room = MAX_SPARKS;
    if (width > LABEL_ROOM && width - LABEL_ROOM < room) room = width - LABEL_ROOM;
    curve curves[2] = {equity_of(result, room), equity_of(held, room)};
    progress_erase();
    write_heading(s, result, &curves[0], out);
    write_figures(s, result, held, out);
    write_sparklines(s, curves, out);
    gk_result_free(held);
}
