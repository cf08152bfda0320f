/* --compare: runs the job in every mode, and prints gk_compare's table as records or as a page of text. */
#include "actions.h"
#include "console.h"

#include <math.h>
#include <stdlib.h>

enum { CPU, INTERP, JIT, MODE_COUNT };

static const struct {
    const char *name, *meaning;
} MODES[MODE_COUNT] = {{"cpu", "bytecode on the processor"},
                       {"interp", "bytecode on the GPU, with nothing to compile"},
                       {"jit", "GPU code compiled for this program"}};

typedef struct {
    gk_table *runs; /* a row for each mode that ran */
    size_t count;
    int mode[MODE_COUNT];     /* of each row */
    char *device[MODE_COUNT]; /* of each row */
    char *absent[MODE_COUNT]; /* for each mode: why it did not run, or NULL */
} comparison;

static gk_result *run_modes(session *s, comparison *c)
{
    gk_result *first = NULL, *result;
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        gk_on_notice(s->ctx, NULL, NULL); /* the options have been warned of once */
        gk_job *job = session_new_job(s);
        console_attach(s->ctx);
        must(s->ctx, gk_job_set(job, "mode", MODES[mode].name));
        progress_begin(MODES[mode].name);
        gk_status status = gk_compare(job, s->data, s->symbols, first, &c->runs, &result);
        progress_erase();
        gk_job_free(job);
        if (status == GK_BAD_MACHINE) {
            c->absent[mode] = text_printable(gk_error(s->ctx), "\n");
            continue;
        }
        must(s->ctx, status);
        session_count_run(s, result);
        c->mode[c->count] = mode;
        c->device[c->count++] = text_printable(gk_result_device(result), "");
        if (first)
            gk_result_free(result);
        else
            first = result;
    }
    if (!first) fail(GK_BAD_MACHINE, "no mode could run: %s", c->absent[CPU]);
    return first;
}

static double figure(const comparison *c, size_t row, const char *name)
{
    return field_value(column_field(column_named(c->runs, 0, name), row));
}

static const char *mode_name(const comparison *c, size_t row)
{
    return MODES[c->mode[row]].name;
}

/* ---- For machines ----------------------------------------------------------------------------------- */

static void write_records(const comparison *c, output *out)
{
    for (int mode = 0; mode < MODE_COUNT; mode++)
        if (c->absent[mode]) say("%s is not available: %s", MODES[mode].name, c->absent[mode]);
    table_writer records = {0};
    for (size_t row = 0; row < c->count; row++, records.rows++) {
        writer_put(&records, "mode", text_field(mode_name(c, row)));
        writer_put(&records, "device", text_field(c->device[row]));
        /* The last column of the library's table, `compared`, appears only on the page of text. */
        for (size_t i = 0; i + 1 < gk_table_width(c->runs); i++) {
            gk_column column = gk_table_column(c->runs, i);
            writer_put(&records, column.name, column_field(column, row));
        }
    }
    writer_write(&records, out);
}

/* ---- For people ------------------------------------------------------------------------------------- */

static void write_measurements(const comparison *c, output *out)
{
    static const char *const labels[] = {"",
                                         "compile time",
                                         "kernel time (the work itself)",
                                         "wall time (all but starting CUDA)",
                                         "lane-bars per second of kernel",
                                         "registers per thread",
                                         "shared memory per block",
                                         "largest difference in answers"};
    phrase columns[MODE_COUNT][COUNT(labels)], none = {"-"};
    for (size_t i = 0; i < c->count; i++) {
        phrase *next = columns[i];
        bool gpu = c->mode[i] != CPU;
        double speed = figure(c, i, "lane_bars_per_second");
        *next++ = phrase_of("%s", mode_name(c, i));
        *next++ = rough_seconds(figure(c, i, "compile"));
        *next++ = rough_seconds(figure(c, i, "kernel"));
        *next++ = rough_seconds(figure(c, i, "wall"));
        *next++ = isfinite(speed) ? rough_count(speed) : none;
        *next++ = gpu ? phrase_of("%.0f", figure(c, i, "registers")) : none;
        *next++ = gpu ? phrase_of("%.0f bytes", figure(c, i, "shared_bytes")) : none;
        *next = figure(c, i, "differing") ? phrase_of("%.3g", figure(c, i, "largest_difference"))
                                          : phrase_of(i ? "none" : "-");
    }
    write_grid(out, labels, COUNT(labels), columns[0], c->count);
}

static void write_answers(const session *s, const comparison *c, FILE *stream)
{
    if (c->count == 1) {
        fprintf(stream, "Only %s ran, so there are no answers to compare.\n", mode_name(c, 0));
        return;
    }
    for (size_t i = 1; i < c->count; i++) {
        if (figure(c, i, "differing"))
            fprintf(stream, "%s DIFFERS from %s in %.0f of %.0f values. That is a bug in gk.\n",
                    mode_name(c, i), mode_name(c, 0), figure(c, i, "differing"), figure(c, i, "compared"));
        else
            fprintf(stream, "%s gave the same bits as %s in all %.0f values.\n", mode_name(c, i),
                    mode_name(c, 0), figure(c, i, "compared"));
    }
    if (s->count[GK_RESULTS] && s->count[GK_OUTS] && !s->opts.value[OPT_SERIES])
        fputs("To compare the series too, add --series /dev/null.\n", stream);
    if ((s->count[GK_RESULTS] || s->count[GK_OUTS]) && s->count[GK_BINS] && !s->opts.value[OPT_BINS])
        fputs("To compare the bins too, add --bins /dev/null.\n", stream);
}

static void write_costs(const comparison *c, FILE *stream)
{
    size_t last = c->count - 1;
    double init = 0;
    for (size_t i = 0; i <= last; i++) init += figure(c, i, "init");
    if (c->mode[last] != CPU)
        fprintf(stream, "Starting CUDA took %s more. A process pays that once, in either GPU mode.\n",
                rough_seconds(init).text);
    if (c->mode[last] != JIT) return;
    if (figure(c, last, "cache_misses") == 0)
        fputs("jit found its code in the cache; a first run takes longer to compile.\n", stream);
    for (size_t i = 0; i < last; i++) {
        double repaid = figure(c, i, "jit_repays_from");
        fprintf(stream, "Against %s, jit ", mode_name(c, i));
        if (isinf(repaid))
            fputs("cannot repay its compile: its kernel was no faster here.\n", stream);
        else if (repaid == 0)
            fputs("has no extra compile time to repay.\n", stream);
        else
            fprintf(stream, "repays its compile from %s lane-bars (%s times this run).\n",
                    rough_count(repaid).text, rough_count(repaid / figure(c, i, "lane_bars")).text);
    }
}

static void write_choice(const comparison *c, FILE *stream)
{
    size_t choice = 0;
    while (!figure(c, choice, "auto")) choice++;
    fprintf(stream, "\nauto would choose %s, %s\n", mode_name(c, choice),
            c->count == 1 ? "the only mode available."
                          : "which it expects to finish first, counting CUDA's start:");
    for (size_t i = 0; c->count > 1 && i < c->count; i++) {
        double estimate = figure(c, i, "estimate");
        fprintf(stream, "  %-6s  %s\n", mode_name(c, i),
                isfinite(estimate) ? rough_seconds(estimate).text : "not considered");
    }
}

static void write_page(const session *s, const comparison *c, output *out)
{
    double lanes = figure(c, 0, "lanes");
    fprintf(out->stream,
            "The job: %.0f lane%s, %s lane-bars. A lane is one set of parameters\n"
            "on one series, and a lane-bar is one lane's step over one row of the data.\n\n",
            lanes, lanes == 1 ? "" : "s", rough_count(figure(c, 0, "lane_bars")).text);
    for (int mode = 0, row = 0; mode < MODE_COUNT; mode++) {
        if (c->absent[mode])
            fprintf(out->stream, "%-6s  is not available: %s\n", MODES[mode].name, c->absent[mode]);
        else
            fprintf(out->stream, "%-6s  %s (%s)\n", MODES[mode].name, MODES[mode].meaning, c->device[row++]);
    }
    fputs("\n", out->stream);
    write_measurements(c, out);
    fputs("\n", out->stream);
    write_answers(s, c, out->stream);
    write_costs(c, out->stream);
    write_choice(c, out->stream);
}

gk_result *compare_modes(session *s, output *out, bool *differ)
{
    comparison c = {0};
    gk_result *first = run_modes(s, &c);
    if (out->format == FORMAT_TABLE)
        write_page(s, &c, out);
    else
        write_records(&c, out);
    fflush(out->stream);
    for (size_t i = 0; i < MODE_COUNT; i++) {
        *differ |= i < c.count && figure(&c, i, "differing");
        free(c.device[i]);
        free(c.absent[i]);
    }
    gk_table_free(c.runs);
    return first;
}
