/* Standard error: messages and fatal errors (console.c), and the progress bar (progress.c). */
#pragma once

#include "text.h"

#include <gk.h>
#include <stdio.h>
#include <stdlib.h>

/* Prints a line, with its control characters escaped. `fail` then exits. */
PRINTF_LIKE(2) void print_message(const char *prefix, const char *format, ...);
#define say(...) print_message("gkrun: ", __VA_ARGS__)
#define fail(status, ...) (print_message("gkrun: error: ", __VA_ARGS__), quick_exit(status))

/* Exits with the library's message unless `status` is GK_OK. */
void must(const gk_context *ctx, gk_status status);

/* Shows the library's notices and progress. */
void console_attach(gk_context *ctx);

/* How many of the notices so far were errors in a population's lines. */
size_t console_faults(void);

/* Starts a new progress bar. progress_show takes the fraction done, or NaN if that is unknown. */
void progress_begin(const char *label);
void progress_show(double done);

/* Sets the text that follows the bar. */
void progress_note(const char *text);

/* Erases the bar. This is safe to call from a signal handler. */
void progress_erase(void);

/* The width in characters of the terminal behind `stream`, or 0 if it is not a terminal. */
size_t terminal_width(FILE *stream);

double seconds_now(void);
