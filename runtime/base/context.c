/* Contexts: errors, notices and progress. */
#include "runtime/base/context.h"

#include <assert.h>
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
    for (gk_device *device = ctx->devices, *next; device; device = next) {
        next = device->next;
        device->close(device);
    }
    free(ctx->grid_notes);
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

void gk_forget_table(gk_context *ctx, uint64_t table)
{
    for (gk_device *device = ctx->devices; device; device = device->next) device->forget_table(device, table);
}

static _Thread_local gk_api_call *innermost;

jmp_buf *gk_start_call(gk_api_call *call, gk_context *ctx)
{
    /* The host may have chosen a locale with a decimal comma. glibc allocates nothing for "C". */
    call->own_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    call->callers_locale = uselocale(call->own_locale);
    call->ctx = ctx;
    call->task = (gk_task){.unwind = &call->unwind};
    call->undo = NULL;
    call->outer = innermost;
    innermost = call;
    return &call->unwind;
}

void gk_at_leave(void (*undo)(void *saved), void *saved)
{
    if (!innermost || innermost->undo) return;
    innermost->undo = undo;
    innermost->saved = saved;
}

gk_status gk_leave(gk_api_call *call)
{
    if (call->task.fault) memcpy(call->ctx->error, call->task.message, sizeof call->ctx->error);
    if (call->undo) call->undo(call->saved);
    innermost = call->outer;
    gk_arena_free(&call->task.arena);
    uselocale(call->callers_locale);
    if (call->own_locale) freelocale(call->own_locale);
    return (gk_status)call->task.fault;
}

void *gk_new_handle(gk_task *task, size_t size)
{
    void *handle = calloc(1, size);
    if (!handle) gk_fail(task, GK_FAULT_MACHINE, "out of memory");
    return handle;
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
