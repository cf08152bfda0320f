/* gk_compare on answers that differ. The real modes never differ, so these runs differ in program or data. */
#include "runtime/data/table.h"

#include <math.h>
#include <stdio.h>

#include <cmocka.h>

typedef struct {
    const char *source;
    const double *closes;
    size_t rows, positions; /* more than 0 positions make the data an ndarray */
} trial;

typedef struct {
    double compared, differing, largest;
    char notice[256];
} verdict;

static void keep_notice(void *user, const char *message)
{
    snprintf(((verdict *)user)->notice, sizeof((verdict *)user)->notice, "%s", message);
}

static gk_status run(gk_context *ctx, trial t, const gk_result *first, gk_table **runs, gk_result **result)
{
    gk_table *data;
    gk_program *program;
    gk_job *job;
    assert_int_equal(gk_table_new(ctx, "data", t.rows, &data), GK_OK);
    if (t.positions) assert_int_equal(gk_table_set_shape(data, (size_t[]){t.rows, t.positions}, 2, 0), GK_OK);
    assert_int_equal(gk_table_add(data, "close", GK_F64, t.closes), GK_OK);
    assert_int_equal(gk_compile(ctx, "test", t.source, strlen(t.source), &program), GK_OK);
    assert_int_equal(gk_job_new(program, &job), GK_OK);
    assert_int_equal(gk_job_set(job, "mode", "cpu"), GK_OK);
    assert_int_equal(gk_job_set(job, "series", "1"), GK_OK);
    assert_int_equal(gk_job_set(job, "bins", gk_program_name(program, GK_BINS, 0) ? "1" : "0"), GK_OK);
    gk_status status = gk_compare(job, &data, 1, first, runs, result);
    gk_job_free(job);
    gk_program_free(program);
    gk_table_free(data);
    return status;
}

static double figure(const gk_table *runs, size_t row, const char *name)
{
    assert_true(gk_table_find(runs, name) >= 0);
    return gk_column_at(gk_table_column(runs, (size_t)gk_table_find(runs, name)), row);
}

static verdict compare(trial a, trial b)
{
    verdict v = {0};
    gk_context *ctx = gk_context_new();
    gk_on_notice(ctx, keep_notice, &v);
    gk_table *runs = NULL;
    gk_result *first, *second;
    assert_int_equal(run(ctx, a, NULL, &runs, &first), GK_OK);
    assert_int_equal(run(ctx, b, first, &runs, &second), GK_OK);
    assert_int_equal(gk_table_rows(runs), 2);
    assert_true(figure(runs, 0, "differing") == 0);
    assert_true(figure(runs, 0, "auto") == 1 && figure(runs, 1, "auto") == 0);
    v.compared = figure(runs, 1, "compared");
    v.differing = figure(runs, 1, "differing");
    v.largest = figure(runs, 1, "largest_difference");
    gk_result_free(first);
    gk_result_free(second);
    gk_table_free(runs);
    gk_context_free(ctx);
    return v;
}

static const char COPY[] = "out x = close";

static void only_bits_and_nans_are_equal(void **state)
{
    (void)state;
    static const struct {
        double a, b, differing, largest;
    } cases[] = {{1, 1, 0, 0},          {NAN, -NAN, 0, 0},           {INFINITY, INFINITY, 0, 0},
                 {NAN, 1, 1, INFINITY}, {1, NAN, 1, INFINITY},       {INFINITY, NAN, 1, INFINITY},
                 {0.0, -0.0, 1, 0},     {1, 1 + 0x1p-52, 1, 0x1p-52}};
    for (size_t i = 0; i < GK_COUNT(cases); i++) {
        verdict v = compare((trial){COPY, &cases[i].a, 1, 0}, (trial){COPY, &cases[i].b, 1, 0});
        assert_true(v.differing == cases[i].differing);
        assert_true(v.largest == cases[i].largest);
    }
}

static void differences_are_counted_and_the_first_is_named(void **state)
{
    (void)state;
    static const double a[] = {NAN, 1, 2, 3}, b[] = {NAN, 5, 2, 4};
    static const char in_f32[] = "precision f32; out x = close";
    verdict v = compare((trial){in_f32, a, 4, 0}, (trial){in_f32, b, 4, 0});
    assert_true(v.compared == 4 && v.differing == 2 && v.largest == 4);
    assert_string_equal(v.notice, "cpu differs from cpu in 2 of 4 values, first in `x` at index 1");

    v = compare((trial){COPY, a, 4, 0}, (trial){"out x = close; out y = close", a, 3, 0});
    assert_true(v.differing == 1 + 3 && isinf(v.largest));
    v = compare((trial){COPY, a, 4, 0}, (trial){in_f32, a, 4, 0});
    assert_true(v.differing == 4 && isinf(v.largest));
}

static void results_and_series_are_covered(void **state)
{
    (void)state;
    static const double closes[] = {1, 2, 3};
    trial a = {"param k = 1..2; out x = 0; out y = close; result r = k", closes, 3, 0};
    trial b = {"param k = 1..2; out x = 0; out y = k + bar == 4 ? nan : close; result r = 1", closes, 3, 0};
    verdict same = compare(a, a), v = compare(a, b);
    assert_true(same.differing == 0 && !*same.notice);
    assert_true(v.compared == 2 * (2 + 2 * 3) && v.differing == 2 && isinf(v.largest));
    assert_non_null(strstr(v.notice, "first in `r`"));
}

static void arrays_and_bins_are_covered(void **state)
{
    (void)state;
    static const double closes[] = {1, 2, 3, 4, 5, 6};
    verdict v =
        compare((trial){"out y = close; bins h[4] = 0; h[bar] += 1", closes, 3, 2},
                (trial){"out y = min(close, 5); bins h[4] = 0; h[bar] += close == 2 ? 3 : 1", closes, 3, 2});
    assert_true(v.compared == 2 + 6 + 2 * 4 && v.differing == 2 && v.largest == 2);
}

static void a_fourth_run_is_refused(void **state)
{
    (void)state;
    gk_context *ctx = gk_context_new();
    gk_table *runs = NULL;
    for (int i = 0; i < 4; i++) {
        gk_result *result;
        assert_int_equal(run(ctx, (trial){COPY, (double[]){1}, 1, 0}, NULL, &runs, &result),
                         i < 3 ? GK_OK : GK_BAD_USAGE);
        assert_int_equal(result != NULL, i < 3);
        gk_result_free(result);
    }
    assert_int_equal(gk_table_rows(runs), 3);
    gk_table_free(runs);
    gk_context_free(ctx);
}

static void ranking_puts_nan_last_and_keeps_ties_in_order(void **state)
{
    (void)state;
    size_t order[7];
    gk_rank((double[]){NAN, -0.0, 2, -INFINITY, 0, NAN, 2}, 7, order);
    assert_memory_equal(order, ((size_t[]){2, 6, 1, 4, 3, 0, 5}), sizeof order);
}

static void a_job_names_the_column_that_ranks_its_lanes(void **state)
{
    (void)state;
    static const struct {
        const char *source, *option, *value, *column;
        int sign;
    } cases[] = {{"long()", "by", "calmar", "calmar", 1},
                 {"long()", "by", "-max_drawdown", "max_drawdown", -1},
                 {"long()", "by", "-fees / 2", "score", 1},
                 {"param score = 1..2; result x = score", "by", "-score", "score_", 1},
                 {"result x = close", "top", "3", "x", 1},
                 {"result x = close", "where", "x > 0", NULL, 1}};
    gk_context *ctx = gk_context_new();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        gk_program *program;
        gk_job *job;
        const char *column;
        int sign;
        assert_int_equal(gk_compile(ctx, "p", cases[i].source, strlen(cases[i].source), &program), GK_OK);
        assert_int_equal(gk_job_new(program, &job), GK_OK);
        assert_int_equal(gk_job_set(job, cases[i].option, cases[i].value), GK_OK);
        assert_int_equal(gk_job_score(job, &column, &sign), GK_OK);
        assert_string_equal(column ? column : "none", cases[i].column ? cases[i].column : "none");
        assert_int_equal(sign, cases[i].sign);
        gk_job_free(job);
        gk_program_free(program);
    }
    gk_context_free(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_bits_and_nans_are_equal),
                                       cmocka_unit_test(differences_are_counted_and_the_first_is_named),
                                       cmocka_unit_test(results_and_series_are_covered),
                                       cmocka_unit_test(arrays_and_bins_are_covered),
                                       cmocka_unit_test(a_fourth_run_is_refused),
                                       cmocka_unit_test(ranking_puts_nan_last_and_keeps_ties_in_order),
                                       cmocka_unit_test(a_job_names_the_column_that_ranks_its_lanes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
