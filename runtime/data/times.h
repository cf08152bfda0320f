/* Dates and times, from text to nanoseconds since 1970 and back to the calendar. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GK_SECOND INT64_C(1000000000)
#define GK_DAY (86400 * GK_SECOND)

/* Nanoseconds since midnight, also for a time before 1970. */
static inline int64_t gk_time_of_day(int64_t local_ns)
{
    const int64_t rest = local_ns % GK_DAY;
    return rest < 0 ? rest + GK_DAY : rest;
}

/* Days from 1970 to the first of a month; month 13 is the next January. */
int gk_days_before(int year, int month);

/* Gives year, month, day, weekday (Monday is 0), hour and minute. */
void gk_civil(int64_t local_ns, int fields[6]);

typedef enum { GK_MDY, GK_DMY, GK_YMD, GK_DATE_ORDERS } gk_date_order;

/* A date such as 01/02/2024, of which only the rest of the file can show which part is the day. */
typedef struct {
    uint8_t first, second;
    uint16_t third; /* 0 to 99, or a year */
} gk_ambiguous_date;

/* A time as it was written, in nanoseconds since 1970 on its own clock. If the date is ambiguous,
 * `ambiguous.second` is not 0 and `local` holds only the time of day. */
typedef struct {
    int64_t local;
    gk_ambiguous_date ambiguous;
    int32_t offset;      /* seconds ahead of UTC */
    bool zoned, clocked; /* the text had a zone; it had a time of day */
} gk_stamp;

/* A date in any usual form, perhaps with a time of day. */
bool gk_scan_date(const char *text, gk_stamp *stamp);

/* The same, but only for an unambiguous date that starts with a digit and has a day. */
bool gk_parse_time(const char *text, gk_stamp *stamp);

/* Whether the text would be a date, if its year were not outside GK_YEARS. */
#define GK_YEARS "the years 1678 to 2261"
bool gk_is_far_date(const char *text);

/* A date by a pattern of strptime, with %f. A time of day may follow what the pattern covers. */
bool gk_scan_date_as(const char *text, const char *pattern, gk_stamp *stamp);

/* Adds a time of day, with its zone if it has one, to a stamp. */
bool gk_scan_clock(const char *text, gk_stamp *stamp);

/* The midnight of an ambiguous date read in one order; false if there is no such day. */
bool gk_resolve_date(gk_ambiguous_date date, gk_date_order order, int64_t *local);

/* Guesses the unit of a count since 1970, and gives its length in nanoseconds: 1.7e9 counts seconds, and
 * 1.7e12 milliseconds. Gives 0 below 1e8, which is too small to be taken for a time. */
int64_t gk_epoch_unit(double count);
bool gk_scan_epoch(const char *text, int64_t unit, int64_t *time);
