/* Messages on standard error: warnings, and errors that end the process. */
#include "console.h"

#include <string.h>

static size_t faults;

void print_message(const char *prefix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = text_of_list(format, args), *safe = text_printable(message, "\n\t");
    va_end(args);
    progress_erase();
    fprintf(stderr, "%s%s\n", prefix, safe);
    free(safe);
    free(message);
}

/* Whether the message has the form "PLACE: error: CAUSE", and so needs no "gkrun: " in front. */
static bool is_placed_error(const char *message)
{
    return memmem(message, strcspn(message, "\n"), ": error: ", strlen(": error: "));
}

void must(const gk_context *ctx, gk_status status)
{
    if (!status) return;
    print_message(is_placed_error(gk_error(ctx)) ? "" : "gkrun: error: ", "%s", gk_error(ctx));
    quick_exit((int)status);
}

static void on_notice(void *user, const char *message)
{
    (void)user;
    faults += is_placed_error(message);
    bool placed = is_placed_error(message) || strstr(message, ": warning: ");
    print_message(placed ? "" : "gkrun: ", "%s", message);
}

size_t console_faults(void)
{
    return faults;
}

static int on_progress(void *user, double done)
{
    (void)user;
    progress_show(done);
    return 0;
}

void console_attach(gk_context *ctx)
{
    gk_on_notice(ctx, on_notice, NULL);
    gk_on_progress(ctx, on_progress, NULL);
}
