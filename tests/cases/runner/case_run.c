#include "tests/cases/runner/case_run.h"
#include "tests/support/stream_check.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    case_job j;
    size_t warnings; /* seen so far */
    gk_result *result;
} run;

/* ---- Messages --------------------------------------------------------------------------------------- */

/* If the first line of `text` is `line`, returns the rest of the text, and otherwise NULL. */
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
    const case_line *line = nth_warning(r->j.c, r->warnings++);
    if (!allows_any_warning(r->j.c) && !(line && after_line(message, line->text)))
        case_fail(&r->j, "unexpected warning\n%s", message);
}

static void check_error(run *r, gk_status status)
{
    const char *rest = gk_error(r->j.ctx);
    for (const case_line *line = r->j.c->lines; rest && line < r->j.c->lines + r->j.c->count; line++)
        if (line->key == KEY_ERROR) rest = after_line(rest, line->text);
    if (!rest || !case_find(r->j.c, KEY_ERROR, NULL) || status == GK_BAD_MACHINE)
        case_fail(&r->j, "unexpected error\n%s", gk_error(r->j.ctx));
}

/* ---- Values ----------------------------------------------------------------------------------------- */

/* A column of the result's table of lanes, or one lane's series or bins. */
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
        if (line->key == KEY_EXPECT) {
            v.column = gk_result_series(result, row, i, &first_bar, &v.count);
            v.count *= gk_result_series_width(result, i);
        }
        if (line->key == KEY_BINS) v.column = gk_result_bins(result, row, i, &v.count);
        if (line->key == KEY_RESULT && i < gk_table_width(lanes)) v.column = gk_table_column(lanes, i);
        if (!v.column.name) return (vector){0};
        if (strcmp(v.column.name, line->name) == 0) return v;
    }
}

/* Subnormals have fewer digits, so the error is relative to the smallest normal number at least. */
static bool agrees(double got, double want, double tolerance, gk_dtype dtype)
{
    if (tolerance == 0 || !isfinite(want)) return case_same_bits(got, want);
    return fabs(got - want) <= tolerance * fmax(fabs(want), dtype == GK_F32 ? FLT_MIN : DBL_MIN);
}

/* Within a tolerance of the expected value, a run must still have the bits of the `first` run. */
static void check_values(run *r, const case_line *line, double tolerance, const gk_result *first)
{
    size_t vectors = line->key == KEY_RESULT ? 1 : gk_table_rows(gk_result_lanes(r->result)), seen = 0;
    size_t together = line->key == KEY_EXPECT ? r->j.positions : 1;
    for (size_t row = 0; row < vectors; row += together) {
        vector v = find_vector(r->result, line, row), earlier = first ? find_vector(first, line, row) : v;
        v.count *= together;
        earlier.count *= together;
        for (size_t i = 0; i < v.count && seen + i < line->count; i++) {
            double got = case_value(v.column, i), want = line->values[seen + i];
            bool right = agrees(got, want, tolerance, v.column.dtype);
            if (right && i < earlier.count) want = case_value(earlier.column, i);
            if (right && case_same_bits(got, want)) continue;
            char coord[64];
            (void)snprintf(coord, sizeof coord, "%zu, bar %zu", row, i);
            if (line->key == KEY_RESULT) (void)snprintf(coord, sizeof coord, "%zu", i);
            case_fail(&r->j, "%s is %.17g in lane %s, but %s %.17g", line->name, got, coord,
                      right ? "the first run gave" : "should be", want);
            return;
        }
        seen += v.count;
    }
    if (seen != line->count)
        case_fail(&r->j, "%s has %zu values, but should have %zu", line->name, seen, line->count);
}

static void check_expected(run *r, case_key key, const char *name)
{
    if (!case_find(r->j.c, key, name)) case_fail(&r->j, "the case does not say what %s should be", name);
}

static void check_result(run *r, const gk_result *first)
{
    if (case_find(r->j.c, KEY_ERROR, NULL)) {
        case_fail(&r->j, "there is no error");
        return;
    }
    const char *out;
    for (size_t i = 0; (out = gk_program_name(r->j.program, GK_OUTS, i)); i++)
        check_expected(r, KEY_EXPECT, out);
    for (size_t i = 0; (out = gk_program_name(r->j.program, GK_BINS, i)); i++)
        check_expected(r, KEY_BINS, out);
    const gk_table *lanes = gk_result_lanes(r->result);
    for (size_t i = gk_result_keys(r->result); i < gk_table_width(lanes); i++)
        check_expected(r, KEY_RESULT, gk_table_column(lanes, i).name);
    double tolerance = 0;
    for (const case_line *line = r->j.c->lines; line < r->j.c->lines + r->j.c->count; line++) {
        if (line->key == KEY_TOLERANCE) tolerance = line->count ? line->values[0] : 0;
        if (line->key == KEY_RESULT || line->key == KEY_BINS ||
            (line->key == KEY_EXPECT && r->j.keeps_series))
            check_values(r, line, tolerance, first);
    }
}

static void check_stream(run *r)
{
    static const char *const refused[] = {"top", "by", "shard", "segments", "to", "trades", "align"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        if (case_find(r->j.c, KEY_OPTION, refused[i])) return;
    if (r->j.symbols > 1 || case_find(r->j.c, KEY_SHAPE, NULL) || case_find(r->j.c, KEY_BINS, NULL) ||
        case_find(r->j.c, KEY_POPULATION, NULL))
        return;
    const char *difference =
        restored_stream_differs(r->j.job, r->j.data[0], gk_table_rows(r->j.data[0]) / 3 + 1, r->result);
    if (difference && !strstr(difference, "which a stream does not have yet"))
        case_fail(&r->j, "%s", difference);
}

bool case_run(gk_context *ctx, const test_case *c, const case_engine *engine, const case_variant *variant,
              gk_result **first)
{
    run r = {0};
    gk_on_notice(ctx, check_warning, &r);
    gk_status status = case_job_open(&r.j, ctx, c, engine, variant);
    if (status == GK_OK) status = gk_run(r.j.job, r.j.data, r.j.symbols, &r.result);
    gk_on_notice(ctx, NULL, NULL);

    if (status == GK_OK)
        check_result(&r, *first);
    else
        check_error(&r, status);
    if (!r.j.failed && r.result && variant->streamed) check_stream(&r);
    const case_line *missing = nth_warning(c, r.warnings);
    if (missing && !allows_any_warning(c)) case_fail(&r.j, "there is no warning\n%s", missing->text);

    if (r.j.failed || *first)
        gk_result_free(r.result);
    else
        *first = r.result;
    case_job_close(&r.j);
    return !r.j.failed;
}
