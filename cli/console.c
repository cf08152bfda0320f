/* Standard error: messages, fatal errors and the progress bar. */
#include "console.h"
#include "text.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { BAR_CELLS = 24, BAR_ROOM = 80 };
static const double BAR_DELAY = 0.5, BAR_PERIOD = 0.1;

static const char *bar_label = "";
static double bar_began, bar_due;
static volatile sig_atomic_t bar_length;
static size_t faults;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

size_t terminal_width(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size)) return 0;
    return size.ws_col ? size.ws_col : 80;
}

/* ---- Memory ----------------------------------------------------------------------------------------- */

static void *present(void *block)
{
    if (block) return block;
    progress_erase();
    fputs("gkrun: error: out of memory\n", stderr);
    quick_exit(GK_BAD_MACHINE);
}

void *allocate(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size));
}

void *resize(void *block, size_t size)
{
    return present(realloc(block, size));
}

static char *text_of_list(const char *format, va_list args)
{
    char *text;
    return present(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *text_of(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_of_list(format, args);
    va_end(args);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *more = text_of_list(format, args);
    va_end(args);
    size_t length = strlen(*text);
    *text = resize(*text, length + strlen(more) + 1);
    memcpy(*text + length, more, strlen(more) + 1);
    free(more);
}

char *read_file(const char *path, size_t *length)
{
    enum { MOST = 1 << 30 }; /* stops an endless input, such as /dev/zero, short of all memory */
    FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
    if (!file) fail(GK_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    char *text = NULL;
    *length = 0;
    for (size_t room = 1 << 16; !feof(file); room *= 2) {
        if (room > MOST) fail(GK_BAD_INPUT, "%s is too large: 1 GiB or more", path);
        text = resize(text, room);
        *length += fread(text + *length, 1, room - *length, file);
        if (ferror(file)) fail(GK_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    if (file != stdin) fclose(file);
    return text;
}

/* ---- Messages --------------------------------------------------------------------------------------- */

static void print_message(const char *prefix, const char *message)
{
    char *safe = text_printable(message, "\n\t");
    progress_erase();
    fprintf(stderr, "%s%s\n", prefix, safe);
    free(safe);
}

static void print_list(const char *prefix, const char *format, va_list args)
{
    char *message = text_of_list(format, args);
    print_message(prefix, message);
    free(message);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_list("gkrun: ", format, args);
    va_end(args);
}

void fail(gk_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_list("gkrun: error: ", format, args);
    va_end(args);
    quick_exit((int)status);
}

static bool is_placed_error(const char *message)
{
    return memmem(message, strcspn(message, "\n"), ": error: ", strlen(": error: "));
}

void must(const gk_context *ctx, gk_status status)
{
    if (!status) return;
    print_message(is_placed_error(gk_error(ctx)) ? "" : "gkrun: error: ", gk_error(ctx));
    quick_exit((int)status);
}

static void on_notice(void *user, const char *message)
{
    (void)user;
    faults += is_placed_error(message);
    print_message(is_placed_error(message) || strstr(message, ": warning: ") ? "" : "gkrun: ", message);
}

size_t console_faults(void)
{
    return faults;
}

/* ---- Progress --------------------------------------------------------------------------------------- */

void progress_begin(const char *label)
{
    progress_erase();
    bar_label = label;
    bar_began = seconds_now();
    bar_due = bar_began + BAR_DELAY;
}

void progress_erase(void)
{
    size_t length = (size_t)bar_length;
    if (!length) return;
    bar_length = 0;
    char blank[BAR_ROOM + 2];
    memset(blank, ' ', sizeof blank);
    blank[0] = blank[length + 1] = '\r';
    if (write(STDERR_FILENO, blank, length + 2) < 0) return;
}

void progress_show(double done)
{
    double now = seconds_now(), spent = now - bar_began;
    if (now < bar_due) return;
    bar_due = now + BAR_PERIOD;
    size_t width = terminal_width(stderr);
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (!width || (foreground >= 0 && foreground != getpgrp())) return;

    char line[BAR_ROOM];
    if (done > 0 && done <= 1) {
        char cells[BAR_CELLS + 1] = "";
        for (int i = 0; i < BAR_CELLS; i++) cells[i] = i + 1 <= done * BAR_CELLS ? '#' : '-';
        snprintf(line, sizeof line, "%s [%s] %3.0f%%, %s left", bar_label, cells, floor(100 * done),
                 rough_seconds(ceil(spent / done - spent)).text);
    } else {
        snprintf(line, sizeof line, "%s, %s so far", bar_label, rough_seconds(ceil(spent)).text);
    }
    /* A line that reached the edge would wrap, and could not be erased. */
    int length = (int)strnlen(line, width - 1);
    if (length > bar_length) bar_length = length;
    fprintf(stderr, "\r%-*.*s", (int)bar_length, length, line);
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
