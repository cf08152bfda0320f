/* Columns and series in the caller's device memory, and the caller's CUDA stream. This needs a GPU. */
#include "tests/support/callers_memory.h"
#include "tests/support/need_gpu.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <time.h>

#define CUDA(call) assert_int_equal(call, cudaSuccess)

static void *to_device(const void *values, size_t bytes)
{
    void *copy;
    CUDA(cudaMalloc(&copy, bytes));
    CUDA(cudaMemcpy(copy, values, bytes, cudaMemcpyHostToDevice));
    return copy;
}

static void *to_host(const void *values, size_t bytes)
{
    void *copy = malloc(bytes);
    assert_non_null(copy);
    return memcpy(copy, values, bytes);
}

static void copy_out(void *to, const void *from, size_t bytes)
{
    CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

static void free_device(void *memory)
{
    CUDA(cudaFree(memory));
}

static void use_auto(gk_job *job)
{
    OK(gk_job_set(job, "mode", "auto"));
}

static void use_interp(gk_job *job)
{
    OK(gk_job_set(job, "mode", "interp"));
}

static void use_jit(gk_job *job)
{
    OK(gk_job_set(job, "mode", "jit"));
}

static double last_close(gk_job *job, gk_table *table)
{
    gk_result *result;
    OK(gk_run(job, &table, 1, &result));
    double value = *(const double *)gk_table_column(gk_result_lanes(result), 0).values;
    gk_result_free(result);
    return value;
}

static void hold_up(void *unused)
{
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
}

/* The second run must read the column without a copy, after the caller's stream has rewritten it. */
static void comes_after_the_callers_stream(void **state)
{
    (void)state;
    double *close = to_device(&(double){1}, sizeof *close), *later = to_device(&(double){2}, sizeof *later);
    gk_job *job = job_of(&(scenario){"out x = close; result x", {"mode", "interp"}, false});
    gk_table *table;
    cudaStream_t stream;
    OK(gk_table_new(ctx, "device", 1, &table));
    OK(gk_table_add_device(table, "close", GK_F64, close));
    assert_true(last_close(job, table) == 1);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA(cudaLaunchHostFunc(stream, hold_up, NULL));
    CUDA(cudaMemcpyAsync(close, later, sizeof *close, cudaMemcpyDeviceToDevice, stream));
    gk_job_set_cuda_stream(job, stream);
    assert_true(last_close(job, table) == 2);
    CUDA(cudaStreamDestroy(stream));
    gk_table_free(table);
    gk_job_free(job);
    free_device(close);
    free_device(later);
}

static void *give_same(void *user, const char *name, gk_dtype dtype, size_t bars, size_t first_row,
                       size_t rows)
{
    (void)name, (void)dtype, (void)bars, (void)first_row, (void)rows;
    return *(void **)user;
}

/* Runs the job and checks its out. Returns the seconds spent compiling, which are 0 only if the run reused
 * the launch of the run before. */
static double expect_out(gk_job *job, gk_table *table, const double *out, double wanted)
{
    gk_result *result;
    double got;
    OK(gk_run(job, &table, 1, &result));
    copy_out(&got, out, sizeof got);
    assert_true(got == wanted);
    assert_string_equal(gk_table_column(gk_result_lanes(result), 0).name, "k");
    double seconds = gk_result_figure(result, GK_SECONDS_COMPILE);
    gk_result_free(result);
    return seconds;
}

static void a_repeated_run_sees_every_change(void **state)
{
    const scenario scaled = {
        "param k = 2; table y = [10]; out x = k * close + y[close - close]", {"mode", *state}, false};
    double *close = to_device(&(double){1}, sizeof *close),
           *outs = to_device((double[2]){0}, 2 * sizeof *outs), *out = outs;
    gk_job *job = job_of(&scaled), *other = job_of(&scaled);
    gk_table *table;
    OK(gk_table_new(ctx, "device", 1, &table));
    OK(gk_table_add_device(table, "close", GK_F64, close));
    gk_job_on_series(job, GK_DEVICE, give_same, &out);
    gk_job_on_series(other, GK_DEVICE, give_same, &out);
    assert_true(expect_out(job, table, out, 12) > 0);
    copy_out(close, &(double){3}, sizeof *close);
    assert_true(expect_out(job, table, out, 16) == 0);
    assert_true(expect_out(job, table, out = outs + 1, 16) == 0);
    for (int entry = 20; entry <= 30; entry += 10) {
        OK(gk_job_set_table(job, "y", &(double){entry}, 1));
        expect_out(job, table, out, entry + 6);
    }
    OK(gk_job_set_param(job, "k", "5"));
    expect_out(job, table, out, 45);
    expect_out(other, table, out, 16);
    expect_out(job, table, out, 45);
    expect_out(job, table, out = close, 45); /* the out overwrites the input */
    gk_table_free(table);
    gk_job_free(job);
    gk_job_free(other);
    free_device(close);
    free_device(outs);
}

static void refuses_host_memory_as_the_devices(void **state)
{
    (void)state;
    static const double one = 1;
    gk_job *job = job_of(&(scenario){"x = close", {NULL}, false});
    gk_table *table;
    gk_result *result;
    OK(gk_table_new(ctx, "device", 1, &table));
    OK(gk_table_add_device(table, "close", GK_F64, &one));
    assert_int_equal(gk_run(job, &table, 1, &result), GK_BAD_USAGE);
    assert_string_equal(gk_error(ctx), "'close' is not in the memory of a GPU");
    CUDA(cudaDeviceSynchronize());
    gk_table_free(table);
    gk_job_free(job);
}

int main(void)
{
    static memory_kind kinds[] = {{GK_DEVICE, use_interp, to_device, copy_out, free_device},
                                  {GK_DEVICE, use_jit, to_device, copy_out, free_device},
                                  {GK_DEVICE, use_auto, to_device, copy_out, free_device},
                                  {GK_HOST, use_interp, to_host, copy_out, free}};
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(matches_an_ordinary_run, &kinds[0]),
                                       cmocka_unit_test_prestate(matches_an_ordinary_run, &kinds[1]),
                                       cmocka_unit_test_prestate(matches_an_ordinary_run, &kinds[2]),
                                       cmocka_unit_test_prestate(matches_an_ordinary_run, &kinds[3]),
                                       cmocka_unit_test_prestate(a_repeated_run_sees_every_change, "interp"),
                                       cmocka_unit_test_prestate(a_repeated_run_sees_every_change, "jit"),
                                       cmocka_unit_test(comes_after_the_callers_stream),
                                       cmocka_unit_test(refuses_host_memory_as_the_devices)};
    need_gpu("interp");
    ctx = gk_context_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    gk_context_free(ctx);
    return failed;
}
