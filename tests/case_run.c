#include "case_run.h"
#include "stream_check.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SYMBOLS = 4 };

typedef struct {
    gk_context *ctx;
    const test_case *c;
    const case_engine *engine;
    const case_variant *variant;
    gk_table *data[MAX_SYMBOLS], *lanes;
    size_t symbols, warnings, places;
    gk_program *program;
    gk_job *job;
    gk_result *result;
    bool failed;
} run;

__attribute__((format(printf, 2, 3))) static void fail(run *r, const char *format, ...)
{
    printf("%s:%d: %s (%s, %s): ", r->c->path, r->c->line, r->c->title, r->engine->name, r->variant->name);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    r->failed = true;
}

/* ---- Running ---------------------------------------------------------------------------------------- */

static gk_status add_column(run *r, gk_table **table, const char *symbol, const case_line *line)
{
    gk_status status = *table ? GK_OK : gk_table_new(r->ctx, symbol, line->count, table);
    if (status != GK_OK) return status;
    if (line->count != gk_table_rows(*table) * r->places) {
        fail(r, "the case's columns differ in length");
        return GK_BAD_USAGE;
    }
    if (line->key == KEY_TIMES || line->key == KEY_OFFSETS) {
        int64_t *times = line->converted;
        int32_t *offsets = line->converted;
        if (line->key == KEY_TIMES) {
            for (size_t i = 0; i < line->count; i++) times[i] = (int64_t)line->values[i] * 1000000000;
            return gk_table_set_times(*table, times, NULL);
        }
        for (size_t i = 0; i < line->count; i++) offsets[i] = (int32_t)line->values[i];
        return gk_table_set_times(*table, gk_table_times(*table), offsets);
    }
    if (line->key != KEY_INPUT32) return gk_table_add(*table, line->name, GK_F64, line->values);
    float *singles = line->converted;
    for (size_t i = 0; i < line->count; i++) singles[i] = (float)line->values[i];
    return gk_table_add(*table, line->name, GK_F32, singles);
}

static gk_status make_array(run *r, const case_line *line)
{
    size_t *shape = line->converted, rank = line->count - 1, axis = (size_t)line->values[rank];
    for (size_t i = 0; i < rank; i++) {
        shape[i] = (size_t)line->values[i];
        if (i != axis) r->places *= shape[i];
    }
    gk_status status = gk_table_new(r->ctx, "data", shape[axis], r->data);
    return status == GK_OK ? gk_table_set_shape(r->data[0], shape, rank, axis) : status;
}

static gk_status apply_lines(run *r)
{
    const char *symbol = "data";
    gk_status status = GK_OK;
    r->symbols = r->places = 1;
    for (const case_line *line = r->c->lines; status == GK_OK && line < r->c->lines + r->c->count; line++) {
        switch (line->key) {
        case KEY_SYMBOL:
            symbol = line->text;
            if (r->data[r->symbols - 1] && r->symbols++ == MAX_SYMBOLS) abort();
            break;
        case KEY_INPUT:
        case KEY_INPUT32:
        case KEY_TIMES:
        case KEY_OFFSETS: status = add_column(r, &r->data[r->symbols - 1], symbol, line); break;
        case KEY_LANES: status = add_column(r, &r->lanes, "lanes", line); break;
        case KEY_SHAPE: status = make_array(r, line); break;
        case KEY_TABLE: status = gk_job_set_table(r->job, line->name, line->values, line->count); break;
        case KEY_BINS: status = gk_job_set(r->job, "bins", "1"); break;
        case KEY_OPTION: status = gk_job_set(r->job, line->name, line->text); break;
        case KEY_PARAM: status = gk_job_set_param(r->job, line->name, line->text); break;
        default: break;
        }
    }
    return status == GK_OK && r->lanes ? gk_job_set_lanes(r->job, r->lanes) : status;
}

/* A case without data gets one bar, with a close of 1. */
static gk_status add_default_data(run *r)
{
    static double one = 1;
    const case_line line = {.key = KEY_INPUT, .name = "close", .values = &one, .count = 1};
    return r->data[0] ? GK_OK : add_column(r, &r->data[0], "data", &line);
}

static bool wants_series(const run *r)
{
    return case_find(r->c, KEY_EXPECT, NULL) &&
           !(r->variant->results_only && gk_program_name(r->program, GK_RESULTS, 0));
}

static gk_status execute(run *r)
{
    gk_status status = gk_compile(r->ctx, "case.gk", r->c->source, r->c->length, &r->program);
    if (status == GK_OK) status = gk_job_new(r->program, &r->job);
    if (status == GK_OK) status = gk_job_set(r->job, "mode", r->engine->mode);
    if (status == GK_OK && wants_series(r)) status = gk_job_set(r->job, "series", "1");
    for (const char *const *option = r->variant->options; status == GK_OK && *option; option += 2)
        status = gk_job_set(r->job, option[0], option[1]);
    if (status == GK_OK) status = apply_lines(r);
    if (status == GK_OK) status = add_default_data(r);
    if (status == GK_OK && r->engine->adapt) r->engine->adapt(r->job);
    return status == GK_OK ? gk_run(r->job, r->data, r->symbols, &r->result) : status;
}

/* ---- Messages --------------------------------------------------------------------------------------- */

/* What follows the first line of `text`, or NULL if that line is another. */
static const char *after_line(const char *text, const char *line)
{
    size_t length = strcspn(text, "\n");
    if (length != strlen(line) || strncmp(text, line, length) != 0) return NULL;
    return text + length + (text[length] == '\n');
}

static const case_line *nth_warning(const test_case *c, size_t n)
{
    for (const case_line *line = c->lines; line < c->lines + c->count; line++)
        if (line->key == KEY_WARNING && n-- == 0) return line;
    return NULL;
}

static bool allows_any_warning(const test_case *c)
{
    const case_line *line = nth_warning(c, 0);
    return line && strcmp(line->text, "*") == 0;
}

static void check_warning(void *user, const char *message)
{
    run *r = user;
    const case_line *line = nth_warning(r->c, r->warnings++);
    if (!allows_any_warning(r->c) && !(line && after_line(message, line->text)))
        fail(r, "unexpected warning\n%s", message);
}

static void check_error(run *r, gk_status status)
{
    const char *rest = gk_error(r->ctx);
    for (const case_line *line = r->c->lines; rest && line < r->c->lines + r->c->count; line++)
        if (line->key == KEY_ERROR) rest = after_line(rest, line->text);
    if (!rest || !case_find(r->c, KEY_ERROR, NULL) || status == GK_BAD_MACHINE)
        fail(r, "unexpected error\n%s", gk_error(r->ctx));
}

/* ---- Values ----------------------------------------------------------------------------------------- */

/* A column of the lanes, or one lane's series. */
typedef struct {
    gk_column column;
    size_t count;
} vector;

static vector find_vector(const gk_result *result, const case_line *line, size_t row)
{
    const gk_table *lanes = gk_result_lanes(result);
    for (size_t i = 0;; i++) {
        vector v = {.count = gk_table_rows(lanes)};
        size_t first_bar;
        if (line->key == KEY_EXPECT) v.column = gk_result_series(result, row, i, &first_bar, &v.count);
        if (line->key == KEY_BINS) v.column = gk_result_bins(result, row, i, &v.count);
        if (line->key == KEY_RESULT && i < gk_table_width(lanes)) v.column = gk_table_column(lanes, i);
        if (!v.column.name) return (vector){0};
        if (strcmp(v.column.name, line->name) == 0) return v;
    }
}

static double value_at(vector v, size_t i)
{
    if (v.column.dtype == GK_I64) return (double)((const int64_t *)v.column.values)[i];
    return v.column.dtype == GK_F32 ? ((const float *)v.column.values)[i]
                                    : ((const double *)v.column.values)[i];
}

static bool identical(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

/* Subnormals have fewer digits, so the error is relative to the smallest normal number at least. */
static bool agrees(double got, double want, double tolerance, gk_dtype dtype)
{
    if (tolerance == 0 || !isfinite(want)) return identical(got, want);
    return fabs(got - want) <= tolerance * fmax(fabs(want), dtype == GK_F32 ? FLT_MIN : DBL_MIN);
}

static void check_values(run *r, const case_line *line, double tolerance, const gk_result *first)
{
    size_t vectors = line->key == KEY_RESULT ? 1 : gk_table_rows(gk_result_lanes(r->result)), seen = 0;
    size_t together = line->key == KEY_EXPECT ? r->places : 1;
    for (size_t row = 0; row < vectors; row += together) {
        vector v = find_vector(r->result, line, row), earlier = first ? find_vector(first, line, row) : v;
        v.count *= together;
        earlier.count *= together;
        for (size_t i = 0; i < v.count && seen + i < line->count; i++) {
            double got = value_at(v, i), want = line->values[seen + i];
            bool right = agrees(got, want, tolerance, v.column.dtype);
            if (right && i < earlier.count) want = value_at(earlier, i);
            if (right && identical(got, want)) continue;
            char place[64];
            (void)snprintf(place, sizeof place, "%zu, bar %zu", row, i);
            if (line->key == KEY_RESULT) (void)snprintf(place, sizeof place, "%zu", i);
            fail(r, "%s is %.17g in lane %s, but %s %.17g", line->name, got, place,
                 right ? "the first run gave" : "should be", want);
            return;
        }
        seen += v.count;
    }
    if (seen != line->count) fail(r, "%s has %zu values, but should have %zu", line->name, seen, line->count);
}

static void check_expected(run *r, case_key key, const char *name)
{
    if (!case_find(r->c, key, name)) fail(r, "the case does not say what %s should be", name);
}

static void check_result(run *r, const gk_result *first)
{
    if (case_find(r->c, KEY_ERROR, NULL)) {
        fail(r, "there is no error");
        return;
    }
    const char *out;
    for (size_t i = 0; (out = gk_program_name(r->program, GK_OUTS, i)); i++)
        check_expected(r, KEY_EXPECT, out);
    for (size_t i = 0; (out = gk_program_name(r->program, GK_BINS, i)); i++) check_expected(r, KEY_BINS, out);
    const gk_table *lanes = gk_result_lanes(r->result);
    for (size_t i = gk_result_keys(r->result); i < gk_table_width(lanes); i++)
        check_expected(r, KEY_RESULT, gk_table_column(lanes, i).name);
    double tolerance = 0;
    for (const case_line *line = r->c->lines; line < r->c->lines + r->c->count; line++) {
        if (line->key == KEY_TOLERANCE) tolerance = line->count ? line->values[0] : 0;
        if (line->key == KEY_RESULT || line->key == KEY_BINS || (line->key == KEY_EXPECT && wants_series(r)))
            check_values(r, line, tolerance, first);
    }
}

static void check_stream(run *r)
{
    static const char *const refused[] = {"top", "by", "shard", "segments", "to", "trades"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        if (case_find(r->c, KEY_OPTION, refused[i])) return;
    if (r->symbols > 1 || case_find(r->c, KEY_SHAPE, NULL) || case_find(r->c, KEY_BINS, NULL)) return;
    const char *difference =
        restored_stream_differs(r->job, r->data[0], gk_table_rows(r->data[0]) / 3 + 1, r->result);
    if (difference && !strstr(difference, "which a stream does not have yet")) fail(r, "%s", difference);
}

bool case_run(gk_context *ctx, const test_case *c, const case_engine *engine, const case_variant *variant,
              gk_result **first)
{
    run r = {.ctx = ctx, .c = c, .engine = engine, .variant = variant};
    gk_on_notice(ctx, check_warning, &r);
    gk_status status = execute(&r);
    gk_on_notice(ctx, NULL, NULL);

    if (status == GK_OK)
        check_result(&r, *first);
    else
        check_error(&r, status);
    if (!r.failed && r.result && variant->streamed) check_stream(&r);
    const case_line *missing = nth_warning(c, r.warnings);
    if (missing && !allows_any_warning(c)) fail(&r, "there is no warning\n%s", missing->text);

    if (r.failed || *first)
        gk_result_free(r.result);
    else
        *first = r.result;
    gk_job_free(r.job);
    gk_program_free(r.program);
    gk_table_free(r.lanes);
    for (size_t i = 0; i < r.symbols; i++) gk_table_free(r.data[i]);
    return !r.failed;
}
