/* gkrun: runs a gk program over price files. */
#include "actions.h"
#include "console.h"
#include "shape.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static void list_names(const session *s, gk_name_kind kind, const char *what, const char *verb)
{
    char *list = text_of("%s", "");
    const char *name;
    for (size_t i = 0; (name = gk_program_name(s->program, kind, i)); i++) text_append(&list, " %s", name);
    if (*list || kind == GK_COLUMNS)
        say("%s that %s %s:%s", what, s->opts.program, verb, *list ? list : " none");
    free(list);
}

/* Serves --check, for which `out` is NULL, and --emit. */
static gk_status compile_only(session *s, output *out)
{
    session_load_program(s);
    gk_job *job = session_new_job(s);
    session_load_data(s);
    double start = seconds_now();
    progress_begin("compiling");
    must(s->ctx, gk_check(job, s->data, s->symbols));
    const char *text = "";
    if (out) must(s->ctx, gk_emit(job, s->opts.value[OPT_EMIT], &text));
    session_spent(s, PHASE_COMPILE, start);
    if (!s->symbols) {
        list_names(s, GK_COLUMNS, "columns", "reads");
        list_names(s, GK_TABLES, "tables", "reads");
        list_names(s, GK_BINS, "bins", "fills");
    }
    progress_erase();
    if (out) fputs(text, out->stream);
    output_finish(out);
    gk_job_free(job);
    return console_faults() ? GK_BAD_INPUT : GK_OK;
}

static void list_segments(const session *s, gk_job *job)
{
    size_t count = (size_t)strtod(s->opts.value[OPT_SEGMENTS], NULL);
    size_t *starts = allocate(count + 1, sizeof *starts);
    for (size_t symbol = 0; symbol < (s->calendar ? 1 : s->symbols); symbol++) {
        must(s->ctx, gk_job_segments(job, session_bars_of(s, symbol), starts));
        char *list = text_of("%s", "");
        for (size_t i = 0; i < count; i++) text_append(&list, " %zu..%zu", starts[i], starts[i + 1] - 1);
        say("the segments of %s are bars%s", gk_table_name(session_bars_of(s, symbol)), list);
        free(list);
    }
    free(starts);
}

static bool keeps_one_lane(const session *s, gk_job *job)
{
    const char *top = s->opts.value[OPT_TOP], *shard = s->opts.value[OPT_SHARD];
    if (top && strtod(top, NULL) == 1) return true;
    uint64_t lanes;
    must(s->ctx, gk_job_lanes(job, &lanes));
    if (session_rows_have_symbols(s) && s->calendar) return false; /* a shard has all symbols, or none */
    if (session_rows_have_symbols(s)) lanes *= s->symbols;
    if (!shard) return lanes == 1;
    uint64_t part = (uint64_t)strtod(shard, NULL), parts = (uint64_t)strtod(strchr(shard, '/') + 1, NULL);
    /* Shard I of N starts at lane floor(lanes * I / N). Dividing first avoids an overflow. */
    return lanes / parts + lanes % parts * (part + 1) / parts - lanes % parts * part / parts == 1;
}

/* Runs the job, and sets *summary if the result is to be shown by write_summary. Only then is the equity
 * kept, since for a sweep it would take lanes x bars of memory. */
static gk_result *run_job(session *s, gk_job *job, const output *out, bool *summary)
{
    bool alone = s->strategy && out->format == FORMAT_TABLE && !out->chosen && !s->opts.value[OPT_SEGMENTS] &&
                 shape_of(s->data[0]).positions == 1 && keeps_one_lane(s, job);
    gk_result *result;
    if (alone) must(s->ctx, gk_job_set(job, "equity", "1"));
    progress_begin("running");
    if (s->opts.value[OPT_SEARCH] || s->opts.value[OPT_SHUFFLES])
        result = run_search(s, job);
    else
        must(s->ctx, gk_run(job, s->data, s->symbols, &result));
    progress_erase();
    session_count_run(s, result);
    gk_on_notice(s->ctx, NULL, NULL); /* the summary's buy-and-hold run would repeat the warnings */
    *summary = alone && gk_table_rows(gk_result_lanes(result)) == 1 &&
               gk_result_figure(result, GK_FAULTY_LINES) == 0;
    return result;
}

static void write_main(const session *s, const gk_result *result, output *out)
{
    if (s->count[GK_RESULTS])
        write_results(s, result, out);
    else if (s->count[GK_OUTS] || !s->count[GK_BINS])
        write_series(s, result, out);
    else
        write_bins(s, result, out);
}

typedef struct {
    session *session;
    output *out;
    size_t written;
} trade_file;

static int write_some_trades(void *user, const gk_result *result)
{
    trade_file *file = user;
    double start = seconds_now();
    progress_erase();
    write_trades(file->session, result, file->out, file->written, true);
    file->written += gk_table_rows(gk_result_trades(result));
    session_spent(file->session, PHASE_WRITE, start);
    return 0;
}

/* Aligned text needs the widths of all its rows, a .npy has to go back to its header, and the series come
 * first if the two may share a pipe. */
static bool can_write_early(const output *trades, const output *series)
{
    return trades && trades->format != FORMAT_TABLE &&
           (trades->is_own || (trades->format != FORMAT_NPY && (!series || series->is_own)));
}

static gk_status run(session *s, output *out)
{
    output *series = output_open(&s->opts, OPT_SERIES), *trades = output_open(&s->opts, OPT_TRADES);
    output *bins = output_open(&s->opts, OPT_BINS);
    session_load_program(s);
    gk_job *job = session_new_job(s); /* refuses a bad option before the wait for the data */
    session_load_data(s);
    must(s->ctx, gk_job_calendar(job, s->data, s->symbols, &s->calendar));
    if (s->opts.value[OPT_WINNERS]) check_winners(s, job);
    trade_file early = {s, trades, 0};
    if (can_write_early(trades, series)) gk_job_on_trades(job, write_some_trades, &early);
    bool compare = s->opts.value[OPT_COMPARE], differ = false, summary = false;
    gk_result *result = compare ? compare_modes(s, out, &differ) : run_job(s, job, out, &summary);
    if (s->opts.value[OPT_SEGMENTS]) list_segments(s, job);

    /* The files come before standard output, whose reader may close the pipe and so end this process. */
    double start = seconds_now();
    if (series) write_series(s, result, series);
    output_finish(series);
    if (trades) write_trades(s, result, trades, early.written, false);
    output_finish(trades);
    if (bins) write_bins(s, result, bins);
    output_finish(bins);
    if (s->opts.value[OPT_WINNERS]) write_winners(s, job, result);
    if (!compare) (summary ? write_summary : write_main)(s, result, out);
    output_finish(out);
    bool faulty = gk_result_figure(result, GK_FAULTY_LINES) > 0;
    gk_result_free(result); /* timed as writing, since freeing a large array is slow */
    session_spent(s, PHASE_WRITE, start);

    gk_job_free(job);
    return faulty || differ ? GK_BAD_INPUT : GK_OK;
}

static gk_status act(session *s, output *out)
{
    const char *const *value = s->opts.value;
    if (value[OPT_CHECK] || value[OPT_EMIT]) return compile_only(s, out);
    for (option_id id = 0; id < OPT_COUNT; id++)
        if (OPTIONS[id].receiver == TO_ACTION && value[id] && out->format == FORMAT_NPY)
            fail(GK_BAD_USAGE, "--%s writes text, not npy", OPTIONS[id].name);
    if (value[OPT_FOLLOW]) {
        follow(s, out);
        return GK_OK;
    }
    void (*const describe)(const session *, output *) = value[OPT_DESCRIBE]    ? write_description
                                                        : value[OPT_FUNCTIONS] ? write_functions
                                                        : value[OPT_DEVICES]   ? write_devices
                                                                               : NULL;
    if (!out->chosen && (value[OPT_COMPARE] || describe)) out->format = FORMAT_TABLE;
    if (!describe) return run(s, out);
    session_load_data(s);
    describe(s, out);
    output_finish(out);
    return GK_OK;
}

static void print_help_or_version(const options *opts)
{
    output *out = output_open(&(options){0}, OPT_OUTPUT);
    if (opts->value[OPT_HELP])
        options_print_help(out->stream);
    else
        fputs("gkrun " GK_VERSION "\n", out->stream);
    output_finish(out);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    static session s;
    session_start(&s, argc, argv);
    gk_status status = GK_OK;
    if (s.opts.value[OPT_HELP] || s.opts.value[OPT_VERSION]) {
        print_help_or_version(&s.opts);
        session_close(&s);
    } else {
        output *out = s.opts.value[OPT_CHECK] ? NULL : output_open(&s.opts, OPT_OUTPUT);
        output *timings = output_open(&s.opts, OPT_TIMINGS);
        status = act(&s, out);
        session_close(&s);
        if (s.opts.value[OPT_TIMINGS]) session_write_timings(&s, timings);
        output_finish(timings);
    }
    output_die_if_interrupted();
    return (int)status;
}
