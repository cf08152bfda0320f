/* One invocation's inputs, and the clock that times its phases. */
#include "session.h"
#include "console.h"
#include "text.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void session_start(session *s, int argc, char **argv)
{
    *s = (session){.began = seconds_now()};
    options_parse(&s->opts, argc, argv);
    s->ctx = gk_context_new();
    if (!s->ctx) fail(GK_BAD_MACHINE, "out of memory");
    console_attach(s->ctx);
}

void session_close(session *s)
{
    double start = seconds_now();
    for (size_t i = 0; s->data && i < s->opts.data_count; i++) {
        gk_table_free(s->data[i]);
        free(s->symbols[i]);
    }
    free(s->data);
    free(s->symbols);
    for (size_t i = 0; s->tables && i < s->opts.pair_count; i++) gk_table_free(s->tables[i]);
    free(s->tables);
    lanes_free(&s->lanes);
    gk_program_free(s->program);
    session_spent(s, PHASE_READ, start);
    start = seconds_now();
    gk_context_free(s->ctx);
    session_spent(s, PHASE_INIT, start);
}

/* ---- Inputs ----------------------------------------------------------------------------------------- */

static void read_tables(session *s)
{
    const char *dtype = s->opts.value[OPT_DTYPE];
    const char *settings[] = {"list", "1", dtype ? "dtype" : NULL, dtype, NULL};
    s->tables = allocate(s->opts.pair_count, sizeof(gk_table *));
    for (size_t i = 0; i < s->opts.pair_count; i++)
        if (s->opts.pairs[i].id == OPT_TABLE)
            must(s->ctx, gk_table_read(s->ctx, s->opts.pairs[i].value, settings, &s->tables[i]));
}

void session_load_program(session *s)
{
    const char *path = s->opts.program, *lanes = s->opts.value[OPT_LANES];
    double start = seconds_now();
    size_t length;
    char *source = read_file(path, &length);
    progress_begin("reading");
    if (lanes) s->lanes = lanes_read(s->ctx, lanes);
    read_tables(s);
    session_spent(s, PHASE_READ, start);

    start = seconds_now();
    progress_begin("compiling");
    const char *name = strcmp(path, "-") != 0 ? path : "<stdin>";
    must(s->ctx, (s->opts.value[OPT_PROGRAMS] ? gk_compile_population : gk_compile)(s->ctx, name, source,
                                                                                    length, &s->program));
    session_spent(s, PHASE_COMPILE, start);
    free(source);
}

static char *stem_of(const char *path)
{
    if (!strcmp(path, "-")) return text_of("stdin");
    const char *name = basename(path), *dot = strrchr(name, '.');
    return text_of("%.*s", (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name);
}

/* Files that share a stem are told apart by their whole paths. */
static void name_symbols(session *s)
{
    size_t count = s->opts.data_count;
    bool *shared = allocate(count, sizeof *shared);
    s->symbols = allocate(count, sizeof *s->symbols);
    for (size_t i = 0; i < count; i++) {
        s->symbols[i] = stem_of(s->opts.data[i]);
        for (size_t j = 0; j < i; j++)
            if (!strcmp(s->symbols[i], s->symbols[j])) shared[i] = shared[j] = true;
    }
    for (size_t i = 0; i < count; i++) {
        if (!shared[i]) continue;
        free(s->symbols[i]);
        s->symbols[i] = text_of("%s", s->opts.data[i]);
    }
    free(shared);
}

void session_reader_options(const session *s, bool data, const char *list[2 * OPT_COUNT + 1])
{
    const char **next = list;
    for (option_id id = 0; id < OPT_COUNT; id++) {
        if (OPTIONS[id].receiver != TO_READER || !s->opts.value[id]) continue;
        if (!data && (id == OPT_COLUMNS || id == OPT_AXIS)) continue;
        *next++ = OPTIONS[id].name;
        *next++ = s->opts.value[id];
    }
    *next = NULL;
}

gk_table *session_read_second(const session *s, const char *path)
{
    const char *settings[2 * OPT_COUNT + 1];
    gk_table *table;
    session_reader_options(s, false, settings);
    must(s->ctx, gk_table_read(s->ctx, path, settings, &table));
    return table;
}

void session_load_data(session *s)
{
    const char *settings[2 * OPT_COUNT + 1];
    session_reader_options(s, true, settings);
    double start = seconds_now();
    name_symbols(s);
    s->data = allocate(s->opts.data_count, sizeof(gk_table *));
    for (size_t i = 0; i < s->opts.data_count; i++) {
        progress_begin("reading");
        must(s->ctx, gk_table_read(s->ctx, s->opts.data[i], settings, &s->data[i]));
    }
    for (const pair *with = s->opts.pairs; with < s->opts.pairs + s->opts.pair_count; with++) {
        if (with->id != OPT_WITH) continue;
        gk_table *second = session_read_second(s, with->value);
        for (size_t i = 0; i < s->opts.data_count; i++)
            must(s->ctx, gk_table_join(s->data[i], with->name, second));
        gk_table_free(second);
    }
    progress_erase();
    session_spent(s, PHASE_READ, start);
}

/* ---- Jobs ------------------------------------------------------------------------------------------- */

size_t session_count(const session *s, gk_name_kind kind)
{
    size_t count = 0;
    while (gk_program_name(s->program, kind, count)) count++;
    return count;
}

bool session_has_results(const session *s)
{
    return gk_program_is_strategy(s->program) || gk_program_name(s->program, GK_RESULTS, 0);
}

bool session_has_outs(const session *s)
{
    return gk_program_name(s->program, GK_OUTS, 0);
}

void session_configure(const session *s, gk_job *job, option_receiver receiver)
{
    for (option_id id = 0; id < OPT_COUNT; id++)
        if (OPTIONS[id].receiver == receiver && s->opts.value[id])
            must(s->ctx, gk_job_set(job, OPTIONS[id].name, s->opts.value[id]));
}

gk_job *session_new_job(const session *s)
{
    gk_job *job;
    must(s->ctx, gk_job_new(s->program, &job));
    session_configure(s, job, TO_JOB);
    session_configure(s, job, TO_ACCOUNT);
    for (size_t i = 0; i < s->opts.pair_count; i++) {
        const pair *p = &s->opts.pairs[i];
        const gk_table *table = s->tables[i];
        if (p->id == OPT_PARAM) must(s->ctx, gk_job_set_param(job, p->name, p->value));
        if (table)
            must(s->ctx,
                 gk_job_set_table(job, p->name, gk_table_column(table, 0).values, gk_table_rows(table)));
    }
    if (s->opts.value[OPT_BINS]) must(s->ctx, gk_job_set(job, "bins", "1"));
    if (s->lanes.table) must(s->ctx, gk_job_set_lanes(job, s->lanes.table));

    bool strategy = gk_program_is_strategy(s->program);
    if (s->opts.value[OPT_TRADES]) {
        if (!strategy) fail(GK_BAD_USAGE, "--trades needs a strategy, but %s has no order", s->opts.program);
        must(s->ctx, gk_job_set(job, "trades", "1"));
    }
    if (s->opts.value[OPT_SERIES]) {
        if (!strategy && !session_has_outs(s))
            fail(GK_BAD_USAGE, "--series needs an `out`, but %s has none", s->opts.program);
        must(s->ctx, gk_job_set(job, session_has_outs(s) ? "series" : "equity", "1"));
    }
    return job;
}

gk_status session_run(session *s, gk_job *job, const char *label, gk_result **result)
{
    progress_begin(label);
    gk_status status = gk_run(job, s->data, s->opts.data_count, result);
    progress_erase();
    if (status) return status;
    s->seconds[PHASE_INIT] += gk_result_figure(*result, GK_SECONDS_INIT);
    s->seconds[PHASE_COMPILE] += gk_result_figure(*result, GK_SECONDS_COMPILE);
    s->seconds[PHASE_UPLOAD] += gk_result_figure(*result, GK_SECONDS_UPLOAD);
    s->seconds[PHASE_KERNEL] += gk_result_figure(*result, GK_SECONDS_KERNEL);
    s->seconds[PHASE_DOWNLOAD] += gk_result_figure(*result, GK_SECONDS_DOWNLOAD);
    return GK_OK;
}

/* ---- Timings ---------------------------------------------------------------------------------------- */

void session_spent(session *s, phase p, double start)
{
    s->seconds[p] += seconds_now() - start;
}

void session_write_timings(session *s, output *out)
{
    static const char *const names[PHASE_COUNT] = {"read",     "init",  "compile", "upload", "kernel",
                                                   "download", "write", "other",   "wall"};
    /* In whole ticks, so that the figures add up as they are printed. */
    double per_second = out ? 1e9 : 1e6, ticks[PHASE_COUNT];
    ticks[PHASE_OTHER] = ticks[PHASE_WALL] = round((seconds_now() - s->began) * per_second);
    for (phase p = 0; p < PHASE_OTHER; p++) {
        ticks[p] = round(s->seconds[p] * per_second);
        ticks[PHASE_OTHER] -= ticks[p];
    }
    if (!out) {
        for (phase p = 0; p < PHASE_COUNT; p++)
            fprintf(stderr, "%-8s %11.6f s %4.0f%%\n", names[p], ticks[p] / per_second,
                    100 * ticks[p] / ticks[PHASE_WALL]);
        return;
    }
    json_t *object = json_object();
    for (phase p = 0; p < PHASE_COUNT; p++)
        if (json_object_set_new(object, names[p], json_real(ticks[p] / per_second)))
            fail(GK_BAD_MACHINE, "out of memory");
    char *json = json_dumps(object, JSON_REAL_PRECISION(15));
    if (!json) fail(GK_BAD_MACHINE, "out of memory");
    fprintf(out->stream, "%s\n", json);
    free(json);
    json_decref(object);
}
