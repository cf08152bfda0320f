/* --follow: a row for each lane as each bar arrives. */
#include "actions.h"
#include "console.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bars of several symbols at one time, while they arrive. */
typedef struct {
    char *list;
    const char **names;
    size_t count, arrived, columns;
    bool *has;
    double *values; /* [symbol][column] */
} gathering;

typedef struct {
    const session *session;
    output *out;
    gk_job *job;
    gk_stream *stream;
    gathering symbols; /* their count is 0 unless --symbols names several */
    field time;        /* of the bar, or empty */
    time_detail detail;
    size_t lanes;
    size_t params, values, account; /* how many columns of each a row has */
    gk_name_kind kind;              /* whether the values are outs or results */
    double *read;                   /* [parameter, then value][lane] */
    gk_account *accounts;           /* of each lane, after the last bar */
    off_t *sizes; /* an entry for each of opts.pairs: the size of a --with file when it was last read */
} following;

static const char *const ACCOUNT_NAMES[] = {"position", "equity", "order"};

static void read_values(const following *f, gk_name_kind kind, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        must(f->session->ctx, gk_stream_read(f->stream, kind, i, f->read + (first + i) * f->lanes));
}

static void start(following *f, const gk_table *bar)
{
    const session *s = f->session;
    gathering *g = &f->symbols;
    must(s->ctx, gk_stream_of_symbols(f->job, bar, g->names, g->count, NULL, 0, &f->stream));
    g->columns = gk_table_width(bar);
    g->values = allocate(g->count * g->columns + 1, sizeof *g->values);
    f->lanes = gk_stream_lanes(f->stream);
    f->account = s->strategy ? COUNT(ACCOUNT_NAMES) : 0;
    f->kind = s->count[GK_OUTS] || f->account ? GK_OUTS : GK_RESULTS;
    f->params = f->lanes > 1 && f->lanes > g->count ? s->count[GK_PARAMS] : 0;
    f->values = s->count[f->kind];
    f->read = allocate((f->params + f->values) * f->lanes + 1, sizeof *f->read);
    read_values(f, GK_PARAMS, 0, f->params);
    f->accounts = allocate(f->lanes, sizeof *f->accounts);
}

static bool ends_a_line(const char *path, off_t size)
{
    char last = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool read = pread(file, &last, 1, size - 1) == 1;
    close(file);
    return read && last == '\n';
}

/* The file of an aux symbol is read at the start, and again whenever it has grown by whole lines. */
static void join_aux_symbols(const following *f)
{
    const session *s = f->session;
    for (size_t i = 0; i < s->opts.pair_count; i++) {
        const pair *with = &s->opts.pairs[i];
        if (with->id != OPT_WITH) continue;
        struct stat file;
        off_t size = !stat(with->value, &file) && S_ISREG(file.st_mode) ? file.st_size : 0;
        if (gk_stream_bars(f->stream) && (!size || size == f->sizes[i] || !ends_a_line(with->value, size)))
            continue;
        f->sizes[i] = size;
        gk_table *aux = session_read_aux(s, with->value);
        must(s->ctx, gk_stream_join(f->stream, with->name, aux));
        gk_table_free(aux);
    }
}

static field bar_field(const following *f)
{
    return f->time.kind == FIELD_TIME ? f->time : integer_field((int64_t)gk_stream_bars(f->stream) - 1);
}

static void fill_lane(void *source, size_t lane, field *fields)
{
    const following *f = source;
    for (size_t i = 0; i < f->params; i++) *fields++ = number_field(f->read[i * f->lanes + lane]);
    if (f->symbols.count) *fields++ = text_field(f->symbols.names[lane % f->symbols.count]);
    *fields++ = bar_field(f);
    for (size_t i = f->params; i < f->params + f->values; i++)
        *fields++ = number_field(f->read[i * f->lanes + lane]);
    if (!f->account) return;
    fields[0] = number_field(f->accounts[lane].position);
    fields[1] = number_field(f->accounts[lane].equity);
    fields[2] = number_field(f->accounts[lane].market.size);
}

/* Also brings the accounts up to date. */
static void show_lanes(const following *f)
{
    for (size_t lane = 0; f->account && lane < f->lanes; lane++) {
        char *prefix =
            text_of("%s%s", f->time.kind == FIELD_TIME ? "" : "bar ", field_text(bar_field(f)).text);
        for (size_t i = 0; i < f->params; i++)
            text_append(&prefix, " %s=%s", gk_program_name(f->session->program, GK_PARAMS, i),
                        field_text(number_field(f->read[i * f->lanes + lane])).text);
        if (f->symbols.count) text_append(&prefix, " %s", f->symbols.names[lane % f->symbols.count]);
        show_activity(f->session, f->stream, lane, prefix, &f->accounts[lane]);
        free(prefix);
    }
}

static void show_bar(following *f)
{
    const gk_program *program = f->session->program;
    table_writer table = {
        .part = gk_stream_bars(f->stream) > 1 ? MORE_ROWS : FIRST_ROWS, .fill = fill_lane, .source = f};
    read_values(f, f->kind, f->params, f->values);
    show_lanes(f);

    table.rows = f->lanes;
    for (size_t i = 0; i < f->params; i++) writer_add(&table, gk_program_name(program, GK_PARAMS, i));
    if (f->symbols.count) writer_add(&table, "symbol");
    writer_add(&table, f->time.kind == FIELD_TIME ? "time" : "bar");
    for (size_t i = 0; i < f->values; i++) writer_add(&table, gk_program_name(program, f->kind, i));
    for (size_t i = 0; f->account && i < COUNT(ACCOUNT_NAMES); i++) writer_add(&table, ACCOUNT_NAMES[i]);
    writer_write(&table, f->out);
    fflush(f->out->stream);
    output_check(f->out);
}

/* ---- Several symbols. Their bars run once all have arrived, or one of a later time has. ---- */

static gathering list_symbols(const char *option)
{
    gathering g = {.list = text_of("%s", option ? option : "")};
    g.names = allocate(strlen(g.list) + 1, sizeof *g.names);
    for (char *rest = g.list, *name; (name = strsep(&rest, ","));) {
        for (char *end = name + strlen(name); end > name && end[-1] == ' ';) *--end = 0;
        g.names[g.count++] = name + strspn(name, " ");
    }
    if (g.count == 1) g.count = 0;
    g.has = allocate(g.count + 1, sizeof *g.has);
    return g;
}

static void run_gathered(following *f)
{
    gathering *g = &f->symbols;
    if (!g->arrived) return;
    for (size_t i = 0; i < g->count * g->columns; i++)
        if (!g->has[i / g->columns]) g->values[i] = NAN;
    memset(g->has, 0, g->count * sizeof *g->has);
    g->arrived = 0;
    join_aux_symbols(f);
    must(f->session->ctx, gk_stream_push(f->stream, g->values, f->time.time.nanos, f->time.time.offset));
    show_bar(f);
}

static void gather(following *f, const gk_table *bar, field time)
{
    gathering *g = &f->symbols;
    size_t symbol = 0;
    while (symbol + 1 < g->count && strcmp(g->names[symbol], gk_table_symbol(bar)) != 0) symbol++;
    if (time.kind != FIELD_TIME)
        fail(GK_BAD_INPUT, "the symbols are lined up by their bars' times, and these have none");
    if (g->arrived && time.time.nanos > f->time.time.nanos) run_gathered(f);
    if (f->time.kind == FIELD_TIME && time.time.nanos <= f->time.time.nanos &&
        (time.time.nanos < f->time.time.nanos || !g->arrived || g->has[symbol]))
        fail(GK_BAD_INPUT,
             "the bar of %s at %s is repeated or late: --follow needs the rows in the order of their times",
             g->names[symbol], field_text(time).text);
    f->time = time;
    for (size_t i = 0; i < g->columns; i++)
        g->values[symbol * g->columns + i] = field_value(column_field(gk_table_column(bar, i), 0));
    g->has[symbol] = true;
    if (++g->arrived == g->count) run_gathered(f);
}

static int take_bar(void *user, const gk_table *bar)
{
    following *f = user;
    if (!f->stream) start(f, bar);
    if (time_detail_of(bar) > f->detail) f->detail = time_detail_of(bar);
    if (f->symbols.count) {
        gather(f, bar, time_field(bar, 0, f->detail));
    } else {
        f->time = time_field(bar, 0, f->detail);
        join_aux_symbols(f);
        must(f->session->ctx, gk_stream_push_table(f->stream, bar, NULL));
        show_bar(f);
    }
    return 0;
}

void follow(session *s, output *out)
{
    session_load_program(s);
    following f = {.session = s, .out = out, .job = session_new_job(s)};
    if (s->strategy) must(s->ctx, gk_job_set(f.job, "fills", "1"));
    f.symbols = list_symbols(s->opts.value[OPT_SYMBOLS]);
    f.sizes = allocate(s->opts.pair_count, sizeof *f.sizes);
    if (out->format == FORMAT_TABLE) out->format = FORMAT_CSV; /* aligned text needs all rows in advance */
    gk_on_progress(s->ctx, NULL, NULL);
    progress_erase();
    must(s->ctx,
         gk_table_follow(s->ctx, s->opts.data[0], session_reader_options(s, false).list, take_bar, &f));
    run_gathered(&f);
    output_finish(out);
    free(f.symbols.list);
    free(f.symbols.names);
    free(f.symbols.has);
    free(f.symbols.values);
    free(f.read);
    free(f.accounts);
    free(f.sizes);
    gk_stream_free(f.stream);
    gk_job_free(f.job);
}
