/* --compare: the same job in every mode, with what each cost and whether the answers agree. */
#include "console.h"
#include "difference.h"
#include "report.h"
#include "shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CPU, INTERP, JIT, MODE_COUNT, FIGURE_COUNT = GK_ESTIMATE_JIT + 1 };

static const struct {
    const char *name, *meaning;
    gk_figure estimate;
} MODES[MODE_COUNT] = {{"cpu", "bytecode on the processor", GK_ESTIMATE_CPU},
                       {"interp", "bytecode on the GPU, with nothing to compile", GK_ESTIMATE_INTERP},
                       {"jit", "GPU code compiled for this program", GK_ESTIMATE_JIT}};

typedef struct {
    int mode;
    char *device;
    double figure[FIGURE_COUNT];
    double wall;     /* less the start of CUDA */
    double estimate; /* made before any other mode had run */
    double repaid;   /* the lane-bars from which jit is sooner than this mode */
    difference difference;
} trial;

typedef struct {
    trial trials[MODE_COUNT]; /* of the modes that ran; the first is the reference */
    size_t count;
    char *absent[MODE_COUNT]; /* why a mode did not run */
    const trial *choice;
} comparison;

/* ---- Running ---------------------------------------------------------------------------------------- */

static gk_result *try_mode(session *s, comparison *c, int mode)
{
    gk_job *job = session_new_job(s);
    gk_result *result;
    must(s->ctx, gk_job_set(job, "mode", MODES[mode].name));
    double start = seconds_now();
    gk_status status = session_run(s, job, MODES[mode].name, &result);
    double wall = seconds_now() - start;
    if (status == GK_BAD_MACHINE) {
        c->absent[mode] = text_printable(gk_error(s->ctx), "\n");
    } else {
        must(s->ctx, status);
        trial *t = &c->trials[c->count++];
        *t = (trial){.mode = mode, .device = text_printable(gk_result_device(result), ""), .repaid = NAN};
        for (int i = 0; i < FIGURE_COUNT; i++) t->figure[i] = gk_result_figure(result, (gk_figure)i);
        t->wall = wall - t->figure[GK_SECONDS_INIT];
        t->estimate = c->trials[0].figure[MODES[mode].estimate];
    }
    gk_job_free(job);
    return result;
}

static gk_result *run_modes(session *s, comparison *c)
{
    gk_result *reference = NULL;
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        gk_result *result = try_mode(s, c, mode);
        if (!result) continue;
        if (!reference) {
            reference = result;
            gk_on_notice(s->ctx, NULL, NULL); /* every mode would repeat them */
            continue;
        }
        difference d = c->trials[c->count - 1].difference =
            difference_between(reference, result, shape_of(s->data[0]).places);
        if (d.differing)
            say("%s differs from %s in %zu of %zu values, first in `%s` at index %zu", MODES[mode].name,
                MODES[c->trials[0].mode].name, d.differing, d.values, d.first_column, d.first_row);
        gk_result_free(result);
    }
    if (!reference) fail(GK_BAD_MACHINE, "no mode could run: %s", c->absent[CPU]);
    return reference;
}

static void draw_conclusions(comparison *c)
{
    const trial *jit = &c->trials[c->count - 1];
    c->choice = c->trials;
    for (trial *t = c->trials; t <= jit; t++) {
        if (t->estimate < c->choice->estimate) c->choice = t;
        if (jit->mode != JIT || t == jit) continue;
        double cost = fmax(jit->figure[GK_SECONDS_COMPILE] - t->figure[GK_SECONDS_COMPILE], 0);
        double gain = t->figure[GK_SECONDS_KERNEL] - jit->figure[GK_SECONDS_KERNEL];
        t->repaid = gain > 0 ? ceil(cost / gain * t->figure[GK_LANE_BARS]) : INFINITY;
    }
}

static double speed(const trial *t)
{
    return t->figure[GK_LANE_BARS] / t->figure[GK_SECONDS_KERNEL];
}

/* ---- For machines ----------------------------------------------------------------------------------- */

typedef struct {
    const char *name;
    cell value;
} entry;

enum { ENTRY_COUNT = 20 };

static entry entry_of(const comparison *c, size_t row, size_t column)
{
    const trial *t = &c->trials[row];
    const entry entries[ENTRY_COUNT] = {
        {"mode", text_cell(MODES[t->mode].name)},
        {"device", text_cell(t->device)},
        {"init", number_cell(t->figure[GK_SECONDS_INIT])},
        {"compile", number_cell(t->figure[GK_SECONDS_COMPILE])},
        {"upload", number_cell(t->figure[GK_SECONDS_UPLOAD])},
        {"kernel", number_cell(t->figure[GK_SECONDS_KERNEL])},
        {"download", number_cell(t->figure[GK_SECONDS_DOWNLOAD])},
        {"wall", number_cell(t->wall)},
        {"lanes", number_cell(t->figure[GK_LANES])},
        {"lane_bars", number_cell(t->figure[GK_LANE_BARS])},
        {"lane_bars_per_second", number_cell(speed(t))},
        {"registers", number_cell(t->figure[GK_REGISTERS])},
        {"shared_bytes", number_cell(t->figure[GK_SHARED_BYTES])},
        {"local_bytes", number_cell(t->figure[GK_LOCAL_BYTES])},
        {"cache_misses", number_cell(t->figure[GK_CACHE_MISSES])},
        {"differing", integer_cell((int64_t)t->difference.differing)},
        {"largest_difference", number_cell(t->difference.largest)},
        {"jit_repays_from", number_cell(t->repaid)},
        {"estimate", number_cell(t->estimate)},
        {"auto", integer_cell(t == c->choice)},
    };
    return entries[column];
}

static void fill_trial(void *source, size_t row, cell *cells)
{
    for (size_t i = 0; i < ENTRY_COUNT; i++) cells[i] = entry_of(source, row, i).value;
}

static void write_records(comparison *c, output *out)
{
    for (int mode = 0; mode < MODE_COUNT; mode++)
        if (c->absent[mode]) say("%s is not available: %s", MODES[mode].name, c->absent[mode]);
    sheet records = {.rows = c->count, .fill = fill_trial, .source = c};
    for (size_t i = 0; i < ENTRY_COUNT; i++) sheet_add(&records, entry_of(c, 0, i).name);
    sheet_write(&records, out);
}

/* ---- For people ------------------------------------------------------------------------------------- */

static phrase short_text(const char *format, double value)
{
    phrase result;
    snprintf(result.text, sizeof result.text, format, value);
    return result;
}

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
    enum { ROWS = COUNT(labels) };
    phrase cells[MODE_COUNT][ROWS];
    const char *grid[ROWS * (MODE_COUNT + 1)], **next = grid;
    for (size_t i = 0; i < c->count; i++) {
        const trial *t = &c->trials[i];
        phrase *column = cells[i];
        bool gpu = t->mode != CPU;
        snprintf(column++->text, sizeof column->text, "%s", MODES[t->mode].name);
        *column++ = rough_seconds(t->figure[GK_SECONDS_COMPILE]);
        *column++ = rough_seconds(t->figure[GK_SECONDS_KERNEL]);
        *column++ = rough_seconds(t->wall);
        *column++ = isfinite(speed(t)) ? rough_count(speed(t)) : (phrase){"-"};
        *column++ = gpu ? short_text("%.0f", t->figure[GK_REGISTERS]) : (phrase){"-"};
        *column++ = gpu ? short_text("%.0f bytes", t->figure[GK_SHARED_BYTES]) : (phrase){"-"};
        *column = t->difference.differing ? short_text("%.3g", t->difference.largest)
                  : i                     ? (phrase){"none"}
                                          : (phrase){"-"};
    }
    for (size_t row = 0; row < ROWS; row++) {
        *next++ = labels[row];
        for (size_t i = 0; i < c->count; i++) *next++ = cells[i][row].text;
    }
    write_grid(out, grid, ROWS, c->count + 1, 1);
}

static void write_answers(const session *s, const comparison *c, FILE *stream)
{
    if (c->count == 1) {
        fprintf(stream, "Only %s ran, so there are no answers to compare.\n", MODES[c->trials->mode].name);
        return;
    }
    for (const trial *t = c->trials + 1; t < c->trials + c->count; t++) {
        const char *name = MODES[t->mode].name, *reference = MODES[c->trials->mode].name;
        if (t->difference.differing)
            fprintf(stream, "%s DIFFERS from %s in %zu of %zu values. That is a bug in gk.\n", name,
                    reference, t->difference.differing, t->difference.values);
        else
            fprintf(stream, "%s gave the same bits as %s in all %zu values.\n", name, reference,
                    t->difference.values);
    }
    if (session_has_results(s) && session_has_outs(s) && !s->opts.value[OPT_SERIES])
        fputs("To compare the series too, add --series /dev/null.\n", stream);
    if ((session_has_results(s) || session_has_outs(s)) && session_count(s, GK_BINS) &&
        !s->opts.value[OPT_BINS])
        fputs("To compare the bins too, add --bins /dev/null.\n", stream);
}

static void write_costs(const comparison *c, FILE *stream)
{
    const trial *last = &c->trials[c->count - 1];
    double init = 0;
    for (const trial *t = c->trials; t <= last; t++) init += t->figure[GK_SECONDS_INIT];
    if (last->mode != CPU)
        fprintf(stream, "Starting CUDA took %s more. A process pays that once, in either GPU mode.\n",
                rough_seconds(init).text);
    if (last->mode != JIT) return;
    if (last->figure[GK_CACHE_MISSES] == 0)
        fputs("jit found its code in the cache; a first run takes longer to compile.\n", stream);
    for (const trial *t = c->trials; t < last; t++) {
        fprintf(stream, "Against %s, jit ", MODES[t->mode].name);
        if (isinf(t->repaid))
            fputs("cannot repay its compile: its kernel was no faster here.\n", stream);
        else if (t->repaid == 0)
            fputs("has no extra compile time to repay.\n", stream);
        else
            fprintf(stream, "repays its compile from %s lane-bars (%s times this run).\n",
                    rough_count(t->repaid).text, rough_count(t->repaid / t->figure[GK_LANE_BARS]).text);
    }
}

static void write_choice(const comparison *c, FILE *stream)
{
    fprintf(stream, "\nauto would choose %s, ", MODES[c->choice->mode].name);
    if (c->count == 1) {
        fputs("the only mode available.\n", stream);
        return;
    }
    fputs("which it expects to finish first, counting CUDA's start:\n", stream);
    for (const trial *t = c->trials; t < c->trials + c->count; t++)
        fprintf(stream, "  %-6s  %s\n", MODES[t->mode].name,
                isfinite(t->estimate) ? rough_seconds(t->estimate).text : "not considered");
}

static void write_page(const session *s, const comparison *c, output *out)
{
    const double *figure = c->trials->figure;
    fprintf(out->stream,
            "The job: %.0f lane%s, %s lane-bars. A lane is one set of parameters\n"
            "on one series, and a lane-bar is one lane's step over one row of the data.\n\n",
            figure[GK_LANES], figure[GK_LANES] == 1 ? "" : "s", rough_count(figure[GK_LANE_BARS]).text);
    const trial *t = c->trials;
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        if (c->absent[mode])
            fprintf(out->stream, "%-6s  is not available: %s\n", MODES[mode].name, c->absent[mode]);
        else
            fprintf(out->stream, "%-6s  %s (%s)\n", MODES[mode].name, MODES[mode].meaning, t++->device);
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
    gk_result *reference = run_modes(s, &c);
    draw_conclusions(&c);
    if (out->format == FORMAT_TABLE)
        write_page(s, &c, out);
    else
        write_records(&c, out);
    fflush(out->stream);
    for (int i = 0; i < MODE_COUNT; i++) {
        *differ |= c.trials[i].difference.differing > 0;
        free(c.trials[i].device);
        free(c.absent[i]);
    }
    return reference;
}
