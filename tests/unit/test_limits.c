/* The limits of docs/limits.md that no file of a practical size reaches. */
#include "gk.h"
#include "lang/base/task.h"

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

/* Calls `use` with a job of `source` and a table of `rows` rows and no columns, and checks the error. */
static void expect(gk_status (*use)(gk_job *, gk_table *), const char *source, size_t rows,
                   const char *refusal)
{
    gk_context *ctx = gk_context_new();
    gk_program *program;
    gk_table *table;
    gk_job *job;
    assert_int_equal(gk_compile(ctx, "p.gk", source, strlen(source), &program), GK_OK);
    assert_int_equal(gk_table_new(ctx, "data", rows, &table), GK_OK);
    assert_int_equal(gk_job_new(program, &job), GK_OK);
    assert_string_equal(use(job, table) ? gk_error(ctx) : "", refusal);
    gk_job_free(job);
    gk_table_free(table);
    gk_program_free(program);
    gk_context_free(ctx);
}

static gk_status check(gk_job *job, gk_table *table)
{
    return gk_check(job, &table, 1);
}

static gk_status start_stream(gk_job *job, gk_table *table)
{
    gk_stream *stream;
    gk_status status = gk_stream_new(job, table, &stream);
    gk_stream_free(stream);
    return status;
}

static void bars(void **state)
{
    (void)state;
    expect(check, "result y = bar", 2147479551, "");
    expect(check, "result y = bar", 2147479552,
           "data: error: there are 2147479552 bars, and gk takes 1 to 2147479551");
}

static void lanes_of_a_stream(void **state)
{
    (void)state;
    expect(start_stream, "param k = 1..4194304; result y = k", 0, "");
    expect(start_stream, "param k = 0..4194304; result y = k", 0,
           "a stream takes at most 4194304 lanes, and this job has 4194305");
}

static void expect_shape(const size_t *shape, size_t rank, const char *refusal)
{
    gk_context *ctx = gk_context_new();
    gk_table *table;
    assert_int_equal(gk_table_new(ctx, "data", shape[0], &table), GK_OK);
    assert_string_equal(gk_table_set_shape(table, shape, rank, 0) ? gk_error(ctx) : "", refusal);
    gk_table_free(table);
    gk_context_free(ctx);
}

static void shapes_of_arrays(void **state)
{
    (void)state;
    size_t ones[33];
    for (size_t i = 0; i < GK_COUNT(ones); i++) ones[i] = 1;
    expect_shape(ones, 32, "");
    expect_shape(ones, 33, "data: error: an array has 1 to 32 axes, not 33");
    expect_shape((size_t[]){8, 268435455}, 2, "");
    expect_shape(
        (size_t[]){1, 268435456}, 2,
        "data: error: the array has 268435456 values, 268435456 of them on the later axes; gk takes 1 to "
        "2147483647, and 268435455 there");
    expect_shape(
        (size_t[]){65536, 32768}, 2,
        "data: error: the array has 2147483648 values, 32768 of them on the later axes; gk takes 1 to "
        "2147483647, and 268435455 there");
}

static gk_status give_longest_table(gk_job *job, gk_table *table)
{
    (void)table;
    static double values[(1 << 24) + 1];
    assert_int_equal(gk_job_set_table(job, "y", values, GK_COUNT(values) - 1), GK_OK);
    return gk_job_set_table(job, "y", values, GK_COUNT(values));
}

static void entries_of_a_table(void **state)
{
    (void)state;
    expect(give_longest_table, "table y; result z = y[0]", 1,
           "the table 'y' is given 16777217 values, and a table has 1 to 16777216");
}

static void count_of_tables(void **state)
{
    (void)state;
    static char source[1 << 17] = "result z = 1\n";
    for (int i = 0; i < 4000; i++) snprintf(source + strlen(source), 32, "table t%d = [1]\n", i);
    expect(check, source, 1, "");
    snprintf(source + strlen(source), 32, "bins more[1]");
    gk_context *ctx = gk_context_new();
    gk_program *program;
    assert_int_not_equal(gk_compile(ctx, "p.gk", source, strlen(source), &program), GK_OK);
    assert_non_null(strstr(gk_error(ctx), "p.gk:4002:6: error: a program has at most 4000 tables and bins"));
    gk_context_free(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bars), cmocka_unit_test(lanes_of_a_stream), cmocka_unit_test(shapes_of_arrays),
        cmocka_unit_test(entries_of_a_table), cmocka_unit_test(count_of_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
