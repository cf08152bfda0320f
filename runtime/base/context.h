/* What stands behind a gk_context, and the way that every public function runs its work. */
#pragma once

#include "gk.h"
#include "lang/base/task.h"

#include <locale.h>
#include <stdatomic.h>

/* A GPU that the context has started. The backend's own state follows these fields. */
typedef struct gk_device {
    struct gk_device *next;
    void (*forget_table)(struct gk_device *device, uint64_t table);
    void (*close)(struct gk_device *device);
} gk_device;

struct gk_context {
    atomic_int users;
    gk_arena arena;
    const struct gk_prelude *prelude; /* parsed on first use */
    gk_device *devices;
    struct gk_grid_notes *grid_notes; /* see plan/grid.c; released with free() */
    uint64_t tables_made;
    gk_notice_fn *notice;
    gk_progress_fn *progress;
    void *notice_user, *progress_user;
    char error[GK_MESSAGE_SIZE];
};

gk_context *gk_context_keep(gk_context *ctx);

/* Frees the copies that GPUs hold of a table's columns, since the table has changed or gone. */
void gk_forget_table(gk_context *ctx, uint64_t table);

/* One call of a public function. Its work runs in a fresh task, and in the C locale:
 *
 *     gk_api_call call;
 *     if (GK_ENTER(&call, ctx)) do_the_work(&call.task, ...);
 *     return gk_leave(&call);
 *
 * A failure in the work skips the rest of it. gk_leave then records the reason for gk_error, frees the task's
 * memory and gives the status. GK_ENTER is a setjmp, so it has to be the whole condition of the `if`. */
typedef struct gk_api_call {
    gk_task task;
    gk_context *ctx;
    jmp_buf unwind;
    locale_t own_locale, callers_locale;
    struct gk_api_call *outer; /* a callback may call the library too */
    void (*undo)(void *saved);
    void *saved;
} gk_api_call;

#define GK_ENTER(call, ctx) !setjmp(*gk_start_call(call, ctx))
jmp_buf *gk_start_call(gk_api_call *call, gk_context *ctx);
gk_status gk_leave(gk_api_call *call);

/* Has the thread's innermost call end with undo(saved), unless it has such a step already. */
void gk_at_leave(void (*undo)(void *saved), void *saved);

/* Zeroed memory for a handle, which outlives the task and is released with free(). */
void *gk_new_handle(gk_task *task, size_t size);

void gk_notify(gk_context *ctx, const char *format, ...) GK_PRINTF(2, 3);

/* Reports the fraction done, or NaN, and fails the task if the caller wants to stop. */
void gk_report_progress(gk_task *task, gk_context *ctx, double done);

/* Seconds on a steady clock. */
double gk_now(void);
