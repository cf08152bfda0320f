/* Standard error: messages, fatal errors and the progress bar. */
#ifndef CONSOLE_H
#define CONSOLE_H

#include <gk.h>
#include <stdbool.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

/* Prints "gkrun: " and a line. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* Prints an error and exits. */
PRINTF_LIKE(2) _Noreturn void fail(gk_status status, const char *format, ...);

/* Exits with the library's message unless `status` is GK_OK. */
void must(const gk_context *ctx, gk_status status);

/* These exit when out of memory. `allocate` gives zeros. */
void *allocate(size_t count, size_t size);
void *resize(void *block, size_t size);
PRINTF_LIKE(1) char *text_of(const char *format, ...);
PRINTF_LIKE(2) void text_append(char **text, const char *format, ...);

/* The whole of a file, or of standard input for "-". It exits on any failure. */
char *read_file(const char *path, size_t *length);

/* Shows the library's notices and progress. */
void console_attach(gk_context *ctx);

/* How many of the notices so far were errors in a population's lines. */
size_t console_faults(void);

/* Starts a new progress bar, which appears only if the work lasts. */
void progress_begin(const char *label);
void progress_show(double done);

/* Erases the bar. It is safe in a signal handler. */
void progress_erase(void);

/* The columns of the terminal behind `stream`, or 0 if there is none. */
size_t terminal_width(FILE *stream);

double seconds_now(void);

#endif
