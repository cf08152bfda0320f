/* Time zones, from the system's database. libc reads it only for the whole process, through TZ. */
#ifndef GK_ZONE_H
#define GK_ZONE_H

#include "task.h"

/* A day of the year and a time on it, as POSIX writes them in TZ. */
typedef struct {
    char form; /* M: by month, week and weekday; J: from 1, without leap days; else from 0 */
    int month, week, day;
    int32_t seconds;
} gk_zone_rule;

typedef struct {
    const char *name;
    size_t count;
    int64_t *changes; /* in seconds since 1970 */
    int32_t *offsets; /* before each change, and after the last */

    /* From the last change on, if the clocks still change every year. */
    bool yearly;
    int32_t standard, summer;
    gk_zone_rule start, end;
} gk_zone;

const gk_zone *gk_load_zone(gk_task *task, gk_arena *arena, const char *name);

/* The seconds by which the zone is ahead of UTC at a time in nanoseconds. */
int32_t gk_zone_offset(const gk_zone *zone, int64_t time);

#endif
