/* A libFuzzer target. It compiles its input, prints each stage, and runs it on a few bars and lanes with the
 * optimizer on and off, which must give the same bits. scripts/test-sanitized builds it and runs it briefly.
 * For a longer run:
 *
 *     tests/fuzz/run.sh build-address/fuzz_language 600 */
#include "gk.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { BARS = 7 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Six columns for the buffers, then those that the program names. A name that the table refuses stays
 * missing, which is one more error to reach. */
static gk_table *make_data(gk_context *ctx, const gk_program *program)
{
    static const char *const usual[] = {"open", "high", "low", "close", "volume", "x"};
    static const double values[BARS] = {1, 2.5, -0.0, NAN, 3, INFINITY, -1};
    static const int64_t times[BARS] = {-1, 0, 1, 2, 3, 4, INT64_MAX / 2};
    gk_table *data;
    if (gk_table_new(ctx, "data", BARS, &data) != GK_OK) abort();
    (void)gk_table_set_times(data, times, NULL);
    for (size_t i = 0; i < sizeof usual / sizeof *usual; i++)
        (void)gk_table_add(data, usual[i], GK_F64, values);
    const char *name;
    for (size_t i = 0; i < 4 && (name = gk_program_name(program, GK_COLUMNS, i)); i++)
        (void)gk_table_add(data, name, GK_F64, values);
    return data;
}

static gk_result *run(gk_program *program, gk_table *data, bool optimize)
{
    static const char *const stages[] = {"ast", "ir", "bytecode", "cuda"};
    gk_job *job;
    gk_result *result = NULL;
    if (gk_job_new(program, &job) != GK_OK) return NULL;
    (void)gk_job_set(job, "mode", "cpu");
    (void)gk_job_set(job, "threads", "1");
    bool has_bins = gk_program_name(program, GK_BINS, 0);
    if (!has_bins || gk_program_name(program, GK_OUTS, 0)) (void)gk_job_set(job, "series", "1");
    if (has_bins) (void)gk_job_set(job, "bins", "1");
    (void)gk_job_set(job, "optimize", optimize ? "1" : "0");
    if (!optimize) (void)gk_job_set(job, "tile-bars", "3");
    const char *text;
    for (size_t i = 0; (text = gk_program_name(program, GK_PARAMS, i)); i++)
        (void)gk_job_set_param(job, text, i < 3 ? "1,2" : "1");
    for (size_t i = 0; optimize && i < sizeof stages / sizeof *stages; i++)
        (void)gk_emit(job, stages[i], &text);
    (void)gk_run(job, &data, 1, &result);
    gk_job_free(job);
    return result;
}

static void require_same(gk_column a, gk_column b, size_t count)
{
    if (a.dtype != b.dtype) abort();
    for (size_t i = 0; i < count && a.dtype != GK_I64; i++) {
        double x = a.dtype == GK_F32 ? ((const float *)a.values)[i] : ((const double *)a.values)[i];
        double y = a.dtype == GK_F32 ? ((const float *)b.values)[i] : ((const double *)b.values)[i];
        if (isnan(x) ? !isnan(y) : x != y || !signbit(x) != !signbit(y)) abort();
    }
}

static void compare(const gk_result *a, const gk_result *b)
{
    const gk_table *left = gk_result_lanes(a), *right = gk_result_lanes(b);
    size_t rows = gk_table_rows(left), first, bars;
    if (rows != gk_table_rows(right) || gk_table_width(left) != gk_table_width(right)) abort();
    for (size_t i = 0; i < gk_table_width(left); i++)
        require_same(gk_table_column(left, i), gk_table_column(right, i), rows);
    for (size_t row = 0; row < rows; row++) {
        gk_column series;
        for (size_t i = 0; (series = gk_result_series(a, row, i, &first, &bars)).name; i++)
            require_same(series, gk_result_series(b, row, i, &first, &bars), BARS);
        for (size_t i = 0, count; (series = gk_result_bins(a, row, i, &count)).name; i++)
            require_same(series, gk_result_bins(b, row, i, &bars), count);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static gk_context *ctx; /* kept, so that the prelude is parsed once */
    gk_program *program;
    if (!ctx) ctx = gk_context_new();
    if (!ctx) abort();
    if (gk_compile(ctx, "fuzz.gk", (const char *)bytes, size, &program) == GK_OK) {
        gk_table *data = make_data(ctx, program);
        gk_result *optimized = run(program, data, true), *plain = run(program, data, false);
        if (optimized && plain) compare(optimized, plain);
        gk_result_free(optimized);
        gk_result_free(plain);
        gk_table_free(data);
        gk_program_free(program);
    }
    return 0;
}
