/* --follow: a row for each lane as each bar arrives. */
#include "console.h"
#include "report.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const session *session;
    output *out;
    gk_job *job;
    gk_stream *stream;
    const gk_table *bar;
    time_detail detail;
    size_t lanes, params, values, account; /* the last three count columns */
    gk_name_kind kind;                     /* of the values */
    double *read;                          /* [parameter, then value][lane] */
    off_t *sizes; /* for each pair of the options, that of its file when it was last read */
} following;

static const char *const ACCOUNT_NAMES[] = {"position", "equity", "order"};

static void read_values(const following *f, gk_name_kind kind, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        must(f->session->ctx, gk_stream_read(f->stream, kind, i, f->read + (first + i) * f->lanes));
}

static void start(following *f)
{
    const session *s = f->session;
    must(s->ctx, gk_stream_new(f->job, f->bar, &f->stream));
    f->lanes = gk_stream_lanes(f->stream);
    f->account = gk_program_is_strategy(s->program) ? COUNT(ACCOUNT_NAMES) : 0;
    f->kind = session_has_outs(s) || f->account ? GK_OUTS : GK_RESULTS;
    f->params = f->lanes > 1 ? session_count(s, GK_PARAMS) : 0;
    f->values = session_count(s, f->kind);
    f->read = allocate((f->params + f->values) * f->lanes + 1, sizeof *f->read);
    read_values(f, GK_PARAMS, 0, f->params);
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

/* The file of a second symbol is read at the start, and again whenever it has gained whole lines. */
static void join_seconds(const following *f)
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
        gk_table *second = session_read_second(s, with->value);
        must(s->ctx, gk_stream_join(f->stream, with->name, second));
        gk_table_free(second);
    }
}

static void fill_lane(void *source, size_t lane, cell *cells)
{
    const following *f = source;
    for (size_t i = 0; i < f->params + f->values; i++)
        cells[i + (i >= f->params)] = number_cell(f->read[i * f->lanes + lane]);
    cells[f->params] = gk_table_times(f->bar) ? time_cell(f->bar, 0, f->detail)
                                              : integer_cell((int64_t)gk_stream_bars(f->stream) - 1);
    if (!f->account) return;
    gk_account account;
    must(f->session->ctx, gk_stream_account(f->stream, lane, &account));
    cells += f->params + 1 + f->values;
    cells[0] = number_cell(account.position);
    cells[1] = number_cell(account.equity);
    cells[2] = number_cell(account.market.size);
}

static int take_bar(void *user, const gk_table *bar)
{
    following *f = user;
    const gk_program *program = f->session->program;
    sheet page = {.part = f->stream ? SHEET_MORE_ROWS : SHEET_FIRST_ROWS, .fill = fill_lane, .source = f};
    f->bar = bar;
    if (!f->stream) start(f);
    join_seconds(f);
    must(f->session->ctx, gk_stream_push_table(f->stream, bar, NULL));
    read_values(f, f->kind, f->params, f->values);
    const int64_t *time = gk_table_times(bar);
    time_detail detail = time ? time_detail_of(time, gk_table_offsets(bar), 1) : TIME_DAYS;
    if (detail > f->detail) f->detail = detail;

    page.rows = f->lanes;
    for (size_t i = 0; i < f->params; i++) sheet_add(&page, gk_program_name(program, GK_PARAMS, i));
    sheet_add(&page, time ? "time" : "bar");
    for (size_t i = 0; i < f->values; i++) sheet_add(&page, gk_program_name(program, f->kind, i));
    for (size_t i = 0; f->account && i < COUNT(ACCOUNT_NAMES); i++) sheet_add(&page, ACCOUNT_NAMES[i]);
    sheet_write(&page, f->out);
    fflush(f->out->stream);
    output_check(f->out);
    return 0;
}

void follow(session *s, output *out)
{
    const char *reading[2 * OPT_COUNT + 1];
    session_reader_options(s, true, reading);
    session_load_program(s);
    following f = {.session = s, .out = out, .job = session_new_job(s)};
    f.sizes = allocate(s->opts.pair_count, sizeof *f.sizes);
    if (out->format == FORMAT_TABLE) out->format = FORMAT_CSV; /* a table's widths depend on all its rows */
    gk_on_progress(s->ctx, NULL, NULL);
    progress_erase();
    must(s->ctx, gk_table_follow(s->ctx, s->opts.data[0], reading, take_bar, &f));
    output_finish(out);
    free(f.read);
    free(f.sizes);
    gk_stream_free(f.stream);
    gk_job_free(f.job);
}
