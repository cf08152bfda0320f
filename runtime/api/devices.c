/* gk_devices. A mode is ready if a small program has just run in it. */
#include "runtime/backend/engine.h"

/* It has a context of its own, so that the GPU is let go again and the caller gets no notices. */
static void try_mode(gk_task *task, gk_mode mode, int gpu, const char *name, gk_fact_fn *fn, void *user)
{
    static const char source[] = "var total = 0\ntotal += close\nresult total";
    static const double closes[] = {1, 2, 4};
    const char *number = gk_format(task, "%d", gpu);
    gk_context *ctx = gk_context_new();
    if (!ctx) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    gk_program *program = NULL;
    gk_table *table = NULL;
    gk_job *job = NULL;
    gk_result *result = NULL;
    if (gk_compile(ctx, "test", source, strlen(source), &program) || gk_job_new(program, &job) ||
        gk_job_set(job, "mode", gk_mode_names[mode]) || gk_job_set(job, "device", number) ||
        gk_table_new(ctx, "test", GK_COUNT(closes), &table) || gk_table_add(table, "close", GK_F64, closes) ||
        gk_run(job, &table, 1, &result))
        fn(user, name, gk_error(ctx));
    else if (*(const double *)gk_table_column(gk_result_lanes(result), 0).values == 7)
        fn(user, name, "ready");
    else
        fn(user, name, "it gave a wrong answer; use another mode, and report this with the lines above");
    gk_result_free(result);
    gk_job_free(job);
    gk_table_free(table);
    gk_program_free(program);
    gk_context_free(ctx);
}

static void describe(gk_task *task, gk_fact_fn *fn, void *user)
{
    gk_describe_gpus(task, fn, user);
    try_mode(task, GK_CPU, 0, gk_mode_names[GK_CPU], fn, user);
    const int count = gk_count_gpus();
    for (gk_mode mode = GK_INTERP; mode < GK_AUTO; mode++)
        for (int gpu = 0; gpu < GK_MAX(count, 1); gpu++)
            try_mode(task, mode, gpu,
                     gk_format(task, count > 1 ? "%s on gpu %d" : "%s", gk_mode_names[mode], gpu), fn, user);
}

gk_status gk_devices(gk_context *ctx, gk_fact_fn *fn, void *user)
{
    gk_api_call call;
    if (GK_ENTER(&call, ctx)) describe(&call.task, fn, user);
    return gk_leave(&call);
}
