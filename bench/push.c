/* Times gk_stream_push for one lane:  bench_push PROGRAM [MODE] */
#include <gk.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BARS = 200000, ROUNDS = 5, MAX_SOURCE = 1 << 16 };

static gk_context *ctx;

static void must(gk_status status)
{
    if (status == GK_OK) return;
    fprintf(stderr, "%s\n", gk_error(ctx));
    exit((int)status);
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"open", "high", "low", "close"};
    static char source[MAX_SOURCE];
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!file || !(ctx = gk_context_new())) {
        fputs("usage: bench_push PROGRAM [MODE]\n", stderr);
        return 2;
    }
    size_t length = fread(source, 1, sizeof source, file);
    fclose(file);

    gk_program *program;
    gk_job *job;
    gk_table *layout;
    gk_stream *stream;
    must(gk_compile(ctx, argv[1], source, length, &program));
    must(gk_job_new(program, &job));
    must(gk_job_set(job, "mode", argc > 2 ? argv[2] : "cpu"));
    must(gk_table_new(ctx, "bars", 0, &layout));
    for (int i = 0; i < 4; i++) must(gk_table_add(layout, names[i], GK_F64, NULL));
    must(gk_stream_new(job, layout, &stream));

    double close = 100;
    uint32_t random = 1;
    for (int round = 0; round < ROUNDS; round++) {
        double start = seconds();
        for (int bar = 0; bar < BARS; bar++) {
            double open = close;
            random = random * 1664525 + 1013904223;
            close *= 1 + 1e-3 * (random / 4294967296.0 - 0.5);
            must(gk_stream_push(stream, (double[]){open, open * 1.001, open * 0.999, close}, GK_NO_TIME, 0));
        }
        printf("%.3f microseconds a push\n", 1e6 * (seconds() - start) / BARS);
    }
    gk_stream_free(stream);
    gk_table_free(layout);
    gk_job_free(job);
    gk_program_free(program);
    gk_context_free(ctx);
    return 0;
}
