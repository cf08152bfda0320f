#include "tests/support/need_gpu.h"

#include "gk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int gpu_exit_status(const char *error)
{
    static const char *const no_gpu[] = {"there is no NVIDIA driver", "the driver sees no GPU",
                                         "built without the CUDA toolkit"};
    const char *required = getenv("GK_REQUIRE_GPU");
    if (required && strcmp(required, "1") == 0) return EXIT_FAILURE;
    for (size_t i = 0; i < sizeof no_gpu / sizeof *no_gpu; i++)
        if (strstr(error, no_gpu[i])) return EXIT_SKIP;
    return EXIT_FAILURE;
}

void need_gpu(const char *mode)
{
    static const char source[] = "x = close";
    static const double close = 1;
    gk_context *ctx = gk_context_new();
    if (!ctx) abort();
    gk_table *data = NULL;
    gk_program *program = NULL;
    gk_job *job = NULL;
    gk_result *result = NULL;
    gk_status status = gk_table_new(ctx, "probe", 1, &data);
    if (status == GK_OK) status = gk_table_add(data, "close", GK_F64, &close);
    if (status == GK_OK) status = gk_compile(ctx, "probe", source, strlen(source), &program);
    if (status == GK_OK) status = gk_job_new(program, &job);
    if (status == GK_OK) status = gk_job_set(job, "mode", mode);
    if (status == GK_OK) status = gk_run(job, &data, 1, &result);
    int exit_status = status == GK_OK ? EXIT_SUCCESS : gpu_exit_status(gk_error(ctx));
    if (exit_status)
        printf("%s: the %s mode does not run: %s\n", exit_status == EXIT_SKIP ? "skipped" : "failed", mode,
               gk_error(ctx));
    gk_result_free(result);
    gk_job_free(job);
    gk_program_free(program);
    gk_table_free(data);
    gk_context_free(ctx);
    if (exit_status) exit(exit_status);
}
