/* Loads the program and the data that the command line names, and makes jobs with its options. */
#include "session.h"
#include "console.h"

#include <errno.h>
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
    gk_symbols_free(s->data);
    gk_table_free(s->calendar);
    for (size_t i = 0; s->tables && i < s->opts.pair_count; i++) gk_table_free(s->tables[i]);
    free(s->tables);
    gk_table_free(s->lanes);
    gk_program_free(s->program);
    session_spent(s, PHASE_READ, start);
    start = seconds_now();
    gk_context_free(s->ctx);
    session_spent(s, PHASE_INIT, start);
}

/* ---- Inputs ----------------------------------------------------------------------------------------- */

/* The whole of a file, or of standard input for "-". */
static char *read_file(const char *path, size_t *length)
{
    enum { MOST = 1 << 30 }; /* stops an endless input, such as /dev/zero, before it takes all memory */
    FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
    if (!file) fail(GK_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    char *text = NULL;
    *length = 0;
    for (size_t room = 1 << 16; !feof(file); room *= 2) {
        if (room > MOST) fail(GK_BAD_INPUT, "%s is too large: 1 GiB or more", path);
        text = resize(text, room);
        *length += fread(text + *length, 1, room - *length, file);
        if (ferror(file)) fail(GK_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    if (file != stdin) fclose(file);
    return text;
}

static void read_tables(session *s)
{
    const char *dtype = s->opts.value[OPT_DTYPE];
    const char *reading[] = {"list", "1", dtype ? "dtype" : NULL, dtype, NULL};
    s->tables = allocate(s->opts.pair_count, sizeof(gk_table *));
    for (size_t i = 0; i < s->opts.pair_count; i++)
        if (s->opts.pairs[i].id == OPT_TABLE)
            must(s->ctx, gk_table_read(s->ctx, s->opts.pairs[i].value, reading, &s->tables[i]));
}

void session_load_program(session *s)
{
    const char *path = s->opts.program, *lanes = s->opts.value[OPT_LANES];
    double start = seconds_now();
    size_t length;
    char *source = read_file(path, &length);
    progress_begin("reading");
    if (lanes) must(s->ctx, gk_table_read(s->ctx, lanes, (const char *[]){"plain", "1", NULL}, &s->lanes));
    read_tables(s);
    session_spent(s, PHASE_READ, start);

    start = seconds_now();
    progress_begin("compiling");
    const char *name = strcmp(path, "-") != 0 ? path : "<stdin>";
    must(s->ctx, (s->opts.value[OPT_PROGRAMS] ? gk_compile_population : gk_compile)(s->ctx, name, source,
                                                                                    length, &s->program));
    session_spent(s, PHASE_COMPILE, start);
    free(source);
    for (gk_name_kind kind = 0; kind < COUNT(s->count); kind++)
        while (gk_program_name(s->program, kind, s->count[kind])) s->count[kind]++;
    s->series = s->count[GK_OUTS] ? s->count[GK_OUTS] : 1;
    s->strategy = gk_program_is_strategy(s->program);
}

reader_options session_reader_options(const session *s, bool aux)
{
    reader_options reading = {0};
    const char **next = reading.list;
    for (option_id id = 0; id < OPT_COUNT; id++) {
        if (OPTIONS[id].receiver != TO_READER || !s->opts.value[id]) continue;
        if (aux && (id == OPT_COLUMNS || id == OPT_AXIS || id == OPT_WIDE || id == OPT_SYMBOLS)) continue;
        *next++ = OPTIONS[id].name;
        *next++ = s->opts.value[id];
    }
    return reading;
}

gk_table *session_read_aux(const session *s, const char *path)
{
    gk_table *table;
    must(s->ctx, gk_table_read(s->ctx, path, session_reader_options(s, true).list, &table));
    return table;
}

void session_load_data(session *s)
{
    double start = seconds_now();
    progress_begin("reading");
    if (s->opts.data_count)
        must(s->ctx, gk_read_symbols(s->ctx, s->opts.data, session_reader_options(s, false).list, &s->data,
                                     &s->symbols));
    for (const pair *with = s->opts.pairs; with < s->opts.pairs + s->opts.pair_count; with++) {
        if (with->id != OPT_WITH) continue;
        gk_table *aux = session_read_aux(s, with->value);
        for (size_t i = 0; i < s->symbols; i++) must(s->ctx, gk_table_join(s->data[i], with->name, aux));
        gk_table_free(aux);
    }
    progress_erase();
    session_spent(s, PHASE_READ, start);
}

/* ---- Jobs ------------------------------------------------------------------------------------------- */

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
    if (s->lanes) must(s->ctx, gk_job_set_lanes(job, s->lanes));

    if (s->opts.value[OPT_TRADES]) {
        if (!s->strategy)
            fail(GK_BAD_USAGE, "--trades needs a strategy, but %s has no order", s->opts.program);
        must(s->ctx, gk_job_set(job, "trades", "1"));
    }
    if (s->opts.value[OPT_SERIES]) {
        if (!s->strategy && !s->count[GK_OUTS])
            fail(GK_BAD_USAGE, "--series needs an `out`, but %s has none", s->opts.program);
        must(s->ctx, gk_job_set(job, s->count[GK_OUTS] ? "series" : "equity", "1"));
    }
    return job;
}
