/* Time zones, from the system's database. */
#pragma once

#include "lang/base/task.h"

/* When the clocks change each year, as POSIX writes it in TZ. M3.2.0 is month 3, week 2, day 0: the second
 * Sunday of March. */
typedef struct {
    char form; /* 'M' as above; 'J' for day 1 to 365, never counting February 29; else day 0 to 365 */
    int month, week, day;
    int32_t seconds;
} gk_zone_rule;

typedef struct {
    const char *name;
    size_t count;
    int64_t *changes; /* in seconds since 1970 */
    int32_t *offsets; /* before each change, and after the last */

    /* The rule for the years after the last listed change, if the clocks still change then. */
    bool yearly;
    int32_t standard, summer;
    gk_zone_rule start, end;
} gk_zone;

/* Takes a name from the database, or a fixed offset such as +05:30 or UTC-04:00. */
const gk_zone *gk_load_zone(gk_task *task, gk_arena *arena, const char *name);
const gk_zone *gk_copy_zone(gk_task *task, gk_arena *arena, const gk_zone *zone);

/* The seconds by which the zone is ahead of UTC at a time in nanoseconds. */
int32_t gk_zone_offset(const gk_zone *zone, int64_t time);
