/* Columns and series in the caller's memory, without a GPU. Host memory is tested as itself, and as a
 * stand-in for device memory under the interpreter built for the host. */
#include "tests/support/callers_memory.h"
#include "tests/support/host_engines.h"

static void *copy_in(const void *values, size_t bytes)
{
    void *copy = aligned_alloc(32, (bytes + 31) / 32 * 32);
    assert_non_null(copy);
    return memcpy(copy, values, bytes);
}

static void copy_out(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void use_cpu(gk_job *job)
{
    OK(gk_job_set(job, "mode", "cpu"));
}

static void *give_nothing(void *user, const char *name, gk_dtype dtype, size_t bars, size_t first_row,
                          size_t rows)
{
    (void)user, (void)name, (void)dtype, (void)bars, (void)first_row, (void)rows;
    return NULL;
}

static void refuses_what_cannot_work(void **state)
{
    (void)state;
    static const double one = 1;
    gk_table *host, *device;
    gk_result *result;
    gk_stream *stream;
    gk_job *job = job_of(&(scenario){"x = close", {"mode", "cpu"}, false});
    OK(gk_table_new(ctx, "host", 1, &host));
    OK(gk_table_add(host, "close", GK_F64, &one));
    OK(gk_table_new(ctx, "device", 1, &device));
    OK(gk_table_add_device(device, "close", GK_F64, &one));
    assert_int_equal(gk_run(job, &device, 1, &result), GK_BAD_USAGE);
    assert_non_null(strstr(gk_error(ctx), "cannot reach device memory"));
    assert_int_equal(gk_job_set_lanes(job, device), GK_BAD_USAGE);
    OK(gk_stream_new(job, device, &stream));
    assert_int_equal(gk_stream_push_table(stream, device, NULL), GK_BAD_USAGE);
    gk_job_on_series(job, GK_HOST, give_nothing, NULL);
    assert_int_equal(gk_run(job, &host, 1, &result), GK_BAD_MACHINE);
    assert_non_null(strstr(gk_error(ctx), "no memory for the series 'x'"));

    /* `auto` must not fall back on the CPU for a device column. The run fails either because there is no GPU,
     * or because this address is not on one. */
    gk_job_on_series(job, GK_HOST, NULL, NULL);
    OK(gk_job_set(job, "mode", "auto"));
    assert_int_not_equal(gk_run(job, &device, 1, &result), GK_OK);
    gk_stream_free(stream);
    gk_table_free(host);
    gk_table_free(device);
    gk_job_free(job);
}

int main(void)
{
    static memory_kind host = {GK_HOST, use_cpu, copy_in, copy_out, free};
    static memory_kind stand_in = {GK_DEVICE, use_host_interp, copy_in, copy_out, free};
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(matches_an_ordinary_run, &host),
                                       cmocka_unit_test_prestate(matches_an_ordinary_run, &stand_in),
                                       cmocka_unit_test(refuses_what_cannot_work)};
    ctx = gk_context_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    gk_context_free(ctx);
    return failed;
}
