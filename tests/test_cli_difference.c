/* The check behind gkrun --compare, on answers that differ. */
#include "../cli/difference.c" /* NOLINT(bugprone-suspicious-include): it is part of no library */

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static difference of_pair(double a, double b)
{
    difference d = {0};
    difference_add(&d, (gk_column){"x", GK_F64, &a}, 1, (gk_column){"x", GK_F64, &b}, 1);
    return d;
}

static void only_bits_and_nans_are_equal(void **state)
{
    (void)state;
    static const struct {
        double a, b;
        size_t differing;
        double largest;
    } cases[] = {{1, 1, 0, 0},          {NAN, -NAN, 0, 0},           {INFINITY, INFINITY, 0, 0},
                 {NAN, 1, 1, INFINITY}, {1, NAN, 1, INFINITY},       {INFINITY, NAN, 1, INFINITY},
                 {0.0, -0.0, 1, 0},     {1, 1 + 0x1p-52, 1, 0x1p-52}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        difference d = of_pair(cases[i].a, cases[i].b);
        assert_int_equal(d.differing, cases[i].differing);
        assert_true(d.largest == cases[i].largest);
    }
}

static void columns_are_tallied(void **state)
{
    (void)state;
    gk_column a = {"x", GK_F32, (float[]){NAN, 1, 2, 3}}, b = {"x", GK_F32, (float[]){NAN, 5, 2, 4}};
    difference d = {0};
    difference_add(&d, a, 4, b, 4);
    assert_int_equal(d.values, 4);
    assert_int_equal(d.differing, 2);
    assert_int_equal(d.first_row, 1);
    assert_true(d.largest == 4);

    d = (difference){0};
    difference_add(&d, a, 4, a, 3);
    difference_add(&d, (gk_column){0}, 4, a, 4);
    assert_int_equal(d.differing, 5);
    assert_true(isinf(d.largest));
}

static gk_result *run(gk_table *data, gk_context *ctx, const char *source)
{
    gk_program *program;
    gk_job *job;
    gk_result *result;
    assert_int_equal(gk_compile(ctx, "test", source, strlen(source), &program), GK_OK);
    assert_int_equal(gk_job_new(program, &job), GK_OK);
    assert_int_equal(gk_job_set(job, "mode", "cpu"), GK_OK);
    assert_int_equal(gk_job_set(job, "series", "1"), GK_OK);
    assert_int_equal(gk_job_set(job, "bins", gk_program_name(program, GK_BINS, 0) ? "1" : "0"), GK_OK);
    assert_int_equal(gk_run(job, &data, 1, &result), GK_OK);
    gk_job_free(job);
    gk_program_free(program);
    return result;
}

static void results_and_series_are_covered(void **state)
{
    (void)state;
    static const double closes[] = {1, 2, 3};
    gk_context *ctx = gk_context_new();
    gk_table *data;
    assert_int_equal(gk_table_new(ctx, "data", 3, &data), GK_OK);
    assert_int_equal(gk_table_add(data, "close", GK_F64, closes), GK_OK);
    gk_result *a = run(data, ctx, "param k = 1..2; out x = 0; out y = close; result r = k");
    gk_result *b =
        run(data, ctx, "param k = 1..2; out x = 0; out y = k + bar == 4 ? nan : close; result r = 1");

    assert_int_equal(difference_between(a, a, 1).differing, 0);
    difference d = difference_between(a, b, 1);
    assert_int_equal(d.values, 2 * (2 + 2 * 3));
    assert_int_equal(d.differing, 2);
    assert_string_equal(d.first_column, "r");
    assert_true(isinf(d.largest));

    gk_result_free(a);
    gk_result_free(b);
    gk_table_free(data);
    gk_context_free(ctx);
}

static void arrays_and_bins_are_covered(void **state)
{
    (void)state;
    static const double closes[] = {1, 2, 3, 4, 5, 6};
    gk_context *ctx = gk_context_new();
    gk_table *data;
    assert_int_equal(gk_table_new(ctx, "data", 3, &data), GK_OK);
    assert_int_equal(gk_table_set_shape(data, (size_t[]){3, 2}, 2, 0), GK_OK);
    assert_int_equal(gk_table_add(data, "close", GK_F64, closes), GK_OK);
    gk_result *a = run(data, ctx, "out y = close; bins h[4] = 0; h[bar] += 1");
    gk_result *b = run(data, ctx, "out y = min(close, 5); bins h[4] = 0; h[bar] += close == 2 ? 3 : 1");

    difference d = difference_between(a, b, 2);
    assert_int_equal(d.values, 2 + 6 + 2 * 4);
    assert_int_equal(d.differing, 2);
    assert_true(d.largest == 2);

    gk_result_free(a);
    gk_result_free(b);
    gk_table_free(data);
    gk_context_free(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_bits_and_nans_are_equal), cmocka_unit_test(columns_are_tallied),
        cmocka_unit_test(results_and_series_are_covered), cmocka_unit_test(arrays_and_bins_are_covered)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
