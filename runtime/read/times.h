/* Dates and times, from text to nanoseconds since 1970 and back to the calendar. */
#ifndef GK_TIMES_H
#define GK_TIMES_H

#include <stdbool.h>
#include <stdint.h>

#define GK_SECOND INT64_C(1000000000)
#define GK_DAY (86400 * GK_SECOND)

/* Days from 1970 to the first of a month; month 13 is the next January. */
int gk_days_before(int year, int month);

/* Gives year, month, day, weekday (Monday is 0), hour and minute. */
void gk_civil(int64_t local_ns, int fields[6]);

typedef enum { GK_MDY, GK_DMY, GK_YMD, GK_DATE_ORDERS } gk_date_order;

/* The three numbers of a date such as 01/02/2024, whose order only the rest of the file can tell. */
typedef struct {
    uint8_t first, second;
    uint16_t third; /* 0 to 99, or a year */
} gk_open_date;

/* A time as written. While `open.second` is not 0, `local` lacks the date. */
typedef struct {
    int64_t local;
    gk_open_date open;
    int32_t offset; /* seconds ahead of UTC */
    bool zoned, clocked;
} gk_stamp;

/* A date in any usual form, perhaps with a time of day. */
bool gk_scan_date(const char *text, gk_stamp *stamp);

/* The same if its year comes first and it has a day. */
bool gk_parse_time(const char *text, gk_stamp *stamp);

/* A date by a pattern of strptime, with %f. A time of day may follow what the pattern covers. */
bool gk_scan_date_as(const char *text, const char *pattern, gk_stamp *stamp);

/* Adds a time of day, with its zone if it has one, to a stamp. */
bool gk_scan_clock(const char *text, gk_stamp *stamp);

/* The midnight of an open date read in one order; false if there is no such day. */
bool gk_close_date(gk_open_date date, gk_date_order order, int64_t *local);

/* The nanoseconds in the largest unit, seconds to nanoseconds, in which a count since 1970 is in range. */
int64_t gk_epoch_unit(double count);
bool gk_scan_epoch(const char *text, int64_t unit, int64_t *time);

#endif
