/* What stands behind a gk_context, and the way every public function runs its work. */
#ifndef GK_CONTEXT_H
#define GK_CONTEXT_H

#include "gk.h"
#include "task.h"

#include <stdatomic.h>

struct gk_context {
    atomic_int users;
    gk_arena arena;
    const struct gk_prelude *prelude; /* parsed on first use */
    struct gk_gpu *gpu;               /* started on first use */
    uint64_t tables_made;
    gk_notice_fn *notice;
    gk_progress_fn *progress;
    void *notice_user, *progress_user;
    char error[GK_MESSAGE_SIZE];
};

gk_context *gk_context_keep(gk_context *ctx);

/* Runs work(task, arg) in a fresh task and in the C locale, and records a failure for gk_error. */
gk_status gk_guard(gk_context *ctx, void (*work)(gk_task *, void *), void *arg);

void gk_notify(gk_context *ctx, const char *format, ...) GK_PRINTF(2, 3);

/* Reports the fraction done, or NaN, and fails the task if the caller wants to stop. */
void gk_report_progress(gk_task *task, gk_context *ctx, double done);

/* Seconds on a steady clock. */
double gk_now(void);

#endif
