/* Text for people and for other programs: users' names made safe, times, and rounded amounts. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These three return a copy for the caller to free. */

/* Spells control characters, other than those in `kept`, and bytes that are not UTF-8 as \xNN. */
char *text_printable(const char *text, const char *kept);

/* A CSV field that no spreadsheet takes for a formula. */
char *text_as_csv(const char *text);
char *text_as_json(const char *text);

/* The terminal columns that printable text takes. */
size_t text_width(const char *text);

/* Compares without regard to case. */
bool text_ends_with(const char *text, const char *end);

/* How much of a time is written. */
typedef enum { TIME_DAYS, TIME_SECONDS, TIME_MILLIS, TIME_MICROS, TIME_NANOS } time_detail;

typedef struct {
    int64_t nanos;  /* since 1970 UTC */
    int32_t offset; /* seconds by which the local clock is ahead */
    bool zoned;
    time_detail detail;
} moment;

enum { TIME_ROOM = 48 };

/* The least detail that loses nothing of these times. `offsets` may be NULL. */
time_detail time_detail_of(const int64_t *times, const int32_t *offsets, size_t count);

/* Writes ISO 8601 and a terminator, and returns the length. */
size_t time_write(char *out, moment time);

/* Amounts to three digits, such as "1.25 ms" and "48.2 million". */
typedef struct {
    char text[40];
} phrase;

phrase rough_seconds(double seconds);
phrase rough_count(double count);

#endif
