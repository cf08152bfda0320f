/* Strings: allocating them, escaping users' text for each output format, and rounding amounts for people. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

/* These exit when out of memory. `allocate` gives zeros. The caller frees each block and each `char *` that a
 * function of this file returns. */
void *allocate(size_t count, size_t size);
void *resize(void *block, size_t size);
PRINTF_LIKE(1) char *text_of(const char *format, ...);
char *text_of_list(const char *format, va_list args);
PRINTF_LIKE(2) void text_append(char **text, const char *format, ...);

/* Replaces control characters, and bytes that are not UTF-8, with \xNN. The control characters listed in
 * `kept` stay as they are; if it is NULL, they all do. */
char *text_printable(const char *text, const char *kept);

/* Quotes a CSV field or a JSON string. In CSV, =1+1 becomes '=1+1, so that no spreadsheet runs it. */
char *text_as_csv(const char *text);
char *text_as_json(const char *text);

/* How many columns of a terminal the text fills. A Chinese character fills two. */
size_t text_width(const char *text);

/* Compares without regard to case. */
bool text_ends_with(const char *text, const char *end);

/* A short string that is returned by value, and so needs no freeing. */
typedef struct {
    char text[48];
} phrase;

PRINTF_LIKE(1) phrase phrase_of(const char *format, ...);

/* Round to three digits, as in "1.25 ms" and "48.2 million". */
phrase rough_seconds(double seconds);
phrase rough_count(double count);
