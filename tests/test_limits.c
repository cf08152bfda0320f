/* The limits of docs/limits.md that no file of a practical size reaches. */
#include "gk.h"
#include "task.h"

#include <cmocka.h>
#include <string.h>

/* What `use` gives for a program on a table of that many rows and no columns. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(bars), cmocka_unit_test(lanes_of_a_stream)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
