/* The progress bar on standard error. It appears only on a terminal, once a step has lasted half a second. */
#include "console.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { BAR_MARKS = 24, BAR_ROOM = 80 };
static const double BAR_DELAY = 0.5, BAR_PERIOD = 0.1;

static const char *bar_label = "";
static char bar_note[24];
static double bar_began, bar_due;
static volatile sig_atomic_t bar_length;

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

void progress_begin(const char *label)
{
    progress_erase();
    bar_label = label;
    *bar_note = '\0';
    bar_began = seconds_now();
    bar_due = bar_began + BAR_DELAY;
}

void progress_note(const char *text)
{
    snprintf(bar_note, sizeof bar_note, "%s", text);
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
    /* A job in the background must not draw over the shell's prompt. */
    if (!width || (foreground >= 0 && foreground != getpgrp())) return;

    char line[BAR_ROOM];
    if (done > 0 && done <= 1) {
        char marks[BAR_MARKS + 1] = "";
        for (int i = 0; i < BAR_MARKS; i++) marks[i] = i + 1 <= done * BAR_MARKS ? '#' : '-';
        snprintf(line, sizeof line, "%s [%s] %3.0f%%, %s left", bar_label, marks, floor(100 * done),
                 rough_seconds(ceil(spent / done - spent)).text);
    } else {
        snprintf(line, sizeof line, "%s, %s so far", bar_label, rough_seconds(ceil(spent)).text);
    }
    snprintf(line + strlen(line), sizeof line - strlen(line), "%s", bar_note);
    /* A line that reached the edge would wrap, and could not be erased. */
    int length = (int)strnlen(line, width - 1);
    if (length > bar_length) bar_length = length;
    fprintf(stderr, "\r%-*.*s", (int)bar_length, length, line);
}
