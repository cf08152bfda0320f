/* Contexts: errors, notices and progress. */
#include "context.h"
#include "gpu.h"

#include <assert.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static_assert((int)GK_BAD_INPUT == GK_FAULT_INPUT && (int)GK_BAD_USAGE == GK_FAULT_USAGE &&
                  (int)GK_BAD_MACHINE == GK_FAULT_MACHINE && (int)GK_CANCELLED == GK_FAULT_CANCEL,
              "a fault is returned as a status");

gk_context *gk_context_new(void)
{
    gk_context *ctx = calloc(1, sizeof *ctx);
    return ctx ? gk_context_keep(ctx) : NULL;
}

gk_context *gk_context_keep(gk_context *ctx)
{
    ctx->users++;
    return ctx;
}

void gk_context_free(gk_context *ctx)
{
    if (!ctx || --ctx->users) return;
    gk_gpu_close(ctx->gpu);
    gk_arena_free(&ctx->arena);
    free(ctx);
}

const char *gk_error(const gk_context *ctx)
{
    return ctx->error;
}

void gk_on_notice(gk_context *ctx, gk_notice_fn *fn, void *user)
{
    ctx->notice = fn;
    ctx->notice_user = user;
}

void gk_on_progress(gk_context *ctx, gk_progress_fn *fn, void *user)
{
    ctx->progress = fn;
    ctx->progress_user = user;
}

gk_status gk_guard(gk_context *ctx, void (*work)(gk_task *, void *), void *arg)
{
    /* The host may have chosen a locale with a decimal comma. glibc allocates nothing for "C". */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t hosts = uselocale(plain);
    gk_task task = {0};
    gk_fault fault = gk_try(&task, work, arg);
    if (fault) memcpy(ctx->error, task.message, sizeof ctx->error);
    gk_arena_free(&task.arena);
    uselocale(hosts);
    if (plain) freelocale(plain);
    return (gk_status)fault;
}

void gk_notify(gk_context *ctx, const char *format, ...)
{
    if (!ctx->notice) return;
    char message[GK_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    ctx->notice(ctx->notice_user, message);
}

void gk_report_progress(gk_task *task, gk_context *ctx, double done)
{
    if (ctx->progress && ctx->progress(ctx->progress_user, done)) gk_fail(task, GK_FAULT_CANCEL, "cancelled");
}

double gk_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
