/* What gkrun adds for a search: its progress, Ctrl-C, and the folder of --winners. */
#include "actions.h"
#include "console.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int on_progress(void *job, double done)
{
    const double best = gk_job_best(job);
    progress_note(isnan(best) ? "" : phrase_of(", best %.4g", best).text);
    progress_show(done);
    return output_interrupted();
}

gk_result *run_search(const session *s, gk_job *job)
{
    gk_result *result;
    output_defer_interrupt();
    gk_on_progress(s->ctx, on_progress, job);
    progress_begin("searching");
    const gk_status status = gk_run(job, s->data, s->symbols, &result);
    gk_on_progress(s->ctx, NULL, NULL);
    if (status == GK_CANCELLED) output_die_if_interrupted();
    must(s->ctx, status);
    return result;
}

static char *winner_path(const session *s, size_t row)
{
    const char *folder = s->opts.value[OPT_WINNERS];
    return text_of("%s%s%zu.gk", folder, text_ends_with(folder, "/") ? "" : "/", row + 1);
}

void check_winners(const session *s, gk_job *job)
{
    const char *folder = s->opts.value[OPT_WINNERS], *top = s->opts.value[OPT_TOP];
    uint64_t lanes;
    must(s->ctx, gk_job_lanes(job, &lanes));
    double rows = (double)lanes * (session_rows_have_symbols(s) ? (double)s->symbols : 1);
    if (top || s->opts.value[OPT_SEARCH]) rows = fmin(rows, top ? strtod(top, NULL) : GK_SEARCH_TOP);
    if (rows > GK_MOST_WINNERS)
        fail(GK_BAD_USAGE, "--winners writes at most %d programs, and this run may keep %.0f; use --top",
             GK_MOST_WINNERS, rows);
    if (mkdir(folder, 0777) && errno != EEXIST)
        fail(GK_BAD_USAGE, "cannot make the folder %s: %s", folder, strerror(errno));
    for (size_t row = 0; row < (size_t)rows; row++) {
        char *path = winner_path(s, row);
        if (!row || !access(path, F_OK)) output_write_file(&s->opts, OPT_WINNERS, path, NULL);
        free(path);
    }
}

void write_winners(const session *s, gk_job *job, const gk_result *result)
{
    const gk_table *lanes = gk_result_lanes(result);
    const size_t first = session_rows_have_symbols(s), count = gk_result_keys(result) - first;
    double *keys = allocate(count + 1, sizeof *keys);
    for (size_t row = 0; row < gk_table_rows(lanes); row++) {
        const char *text;
        char *path = winner_path(s, row);
        for (size_t i = 0; i < count; i++)
            keys[i] = field_value(column_field(gk_table_column(lanes, first + i), row));
        const gk_status status = gk_plain_program(job, keys, &text);
        if (status != GK_BAD_INPUT) must(s->ctx, status); /* the run has told of a faulty line */
        output_write_file(&s->opts, OPT_WINNERS, path,
                          status ? "# This line of the population is faulty.\n" : text);
        free(path);
    }
    char *next = winner_path(s, gk_table_rows(lanes));
    if (!access(next, F_OK)) say("warning: %s and any after it are left from an earlier run", next);
    free(next);
    free(keys);
}
