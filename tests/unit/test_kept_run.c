/* A job keeps the plan and the tile of a small run. Running it again gives the same answers without
 * compiling, and any change to the job or the data is noticed. */
#include "tests/support/host_engines.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static const char source[] =
    "table w = [2]; param n = 1..2\nvar s = 0; s += bar > 0 ? w[0] * close[n - 1] : 0\n"
    "out y = s + sum(close, n); result r = s";

/* Checks the last value of the second lane's series and of its result. Gives whether anything was
 * compiled. */
static int run(gk_job *job, gk_table *data, double y, double r)
{
    gk_result *result;
    size_t first, bars;
    assert_int_equal(gk_run(job, &data, 1, &result), GK_OK);
    const double *series = gk_result_series(result, 1, 0, &first, &bars).values;
    assert_true(series[bars - 1] == y);
    assert_true(((const double *)gk_table_column(gk_result_lanes(result), 1).values)[1] == r);
    assert_true(gk_result_figure(result, GK_LANE_BARS) == 2.0 * (double)bars);
    int compiled = gk_result_figure(result, GK_SECONDS_COMPILE) > 0;
    gk_result_free(result);
    return compiled;
}

static gk_table *table_of(gk_context *ctx, const double *close, size_t rows)
{
    gk_table *table;
    assert_int_equal(gk_table_new(ctx, "bars", rows, &table), GK_OK);
    assert_int_equal(gk_table_add(table, "close", GK_F64, close), GK_OK);
    return table;
}

static void a_job_runs_again_until_something_changes(void **state)
{
    (void)state;
    static const double close[] = {1, 2, 4}, other[] = {10, 20, 40};
    void (*const engines[])(gk_job *) = {NULL, use_host_interp};
    for (size_t i = 0; i < sizeof engines / sizeof *engines; i++) {
        gk_context *ctx = gk_context_new();
        gk_program *program;
        gk_job *job;
        gk_table *data = table_of(ctx, close, 3);
        assert_int_equal(gk_compile(ctx, "kept.gk", source, strlen(source), &program), GK_OK);
        assert_int_equal(gk_job_new(program, &job) || gk_job_set(job, "series", "1"), 0);
        if (engines[i]) engines[i](job);
        assert_true(run(job, data, 12, 6));
        assert_false(run(job, data, 12, 6));
        assert_false(run(job, data, 12, 6));

        for (int w = 3; w < 5; w++) {
            assert_int_equal(gk_job_set_table(job, "w", &(double){w}, 1), GK_OK);
            assert_true(run(job, data, 3 * w + 6, 3 * w));
        }
        assert_int_equal(gk_job_set_param(job, "n", "2,1"), GK_OK);
        assert_true(run(job, data, 28, 24));
        gk_table_free(data);
        data = table_of(ctx, other, 3);
        assert_true(run(job, data, 280, 240));
        gk_context_free(ctx);
        gk_program_free(program);
        gk_table_free(data);
        gk_job_free(job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_job_runs_again_until_something_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
