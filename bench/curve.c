/* Times gk_run on values that are on the GPU already, beside a copy of them there:  curve PROGRAM MODE COUNT
 * The program has a table y and one f32 out. Prints the two medians, in seconds. */
#include <cuda_runtime_api.h>
#include <gk.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NODES = 2021, RUNS = 501 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *seconds)
{
    qsort(seconds, RUNS, sizeof *seconds, ascending);
    return seconds[RUNS / 2];
}

static void *give(void *memory, const char *name, gk_dtype dtype, size_t bars, size_t first_row, size_t rows)
{
    (void)name, (void)bars, (void)first_row;
    return dtype == GK_F32 && rows == 1 ? memory : NULL;
}

static gk_context *ctx;

static void need(int failed)
{
    if (!failed) return;
    fprintf(stderr, "curve: %s\n", *gk_error(ctx) ? gk_error(ctx) : "a call failed, or the answers differ");
    exit(1);
}

int main(int argc, char **argv)
{
    static char source[1 << 16];
    static double nodes[NODES], runs[RUNS], copies[RUNS];
    FILE *file = argc == 4 ? fopen(argv[1], "r") : NULL;
    if (!file || !(ctx = gk_context_new())) return fputs("usage: curve PROGRAM MODE COUNT\n", stderr), 2;
    size_t length = fread(source, 1, sizeof source, file);
    fclose(file);
    size_t count = strtoul(argv[3], NULL, 10), bytes = count * sizeof(float);
    float *values = malloc(3 * bytes), *got = values + count, *wanted = got + count;
    if (!values) return fputs("curve: out of memory\n", stderr), 1;
    for (uint32_t i = 0; i < count; i++)
        values[i] = (float)pow(10, -3.1 + 5.2 * (i * 2654435761U) / 0x1p32); /* in scattered order */
    for (int i = 0; i < NODES; i++) nodes[i] = i % 17;

    void *in, *out;
    gk_program *program;
    gk_job *job;
    gk_table *host, *device;
    gk_result *result;
    need(cudaMalloc(&in, bytes) || cudaMalloc(&out, bytes) ||
         cudaMemcpy(in, values, bytes, cudaMemcpyDefault));
    need(gk_compile(ctx, argv[1], source, length, &program) || gk_job_new(program, &job) ||
         gk_job_set_table(job, "y", nodes, NODES));
    need(gk_table_new(ctx, "host", count, &host) || gk_table_add(host, "close", GK_F32, values));
    need(gk_table_new(ctx, "device", count, &device) || gk_table_add_device(device, "close", GK_F32, in));
    gk_job_on_series(job, GK_HOST, give, wanted);
    need(gk_job_set(job, "mode", "cpu") || gk_run(job, &host, 1, &result));
    gk_result_free(result);

    gk_job_on_series(job, GK_DEVICE, give, out);
    need(gk_job_set(job, "mode", argv[2]));
    for (int i = 0; i < RUNS; i++) {
        double start = now();
        need(cudaMemcpyAsync(out, in, bytes, cudaMemcpyDefault, NULL) || cudaStreamSynchronize(NULL));
        copies[i] = now() - start;
        start = now();
        need(gk_run(job, &device, 1, &result));
        gk_result_free(result);
        runs[i] = now() - start;
    }
    need(cudaMemcpy(got, out, bytes, cudaMemcpyDefault));
    for (size_t i = 0; i < count; i++) need(got[i] != wanted[i]);
    printf("%g %g\n", median(runs), median(copies));
    free(values);
    return 0;
}
