/* Aux symbols (the "second symbols" of --with): which of their bars a bar of the primary symbol may read.
 *
 * It may read the latest one that had closed by its own close. Files give only the time at which a bar
 * opens, so its length is inferred from the steps between the times so far. Where that leaves doubt, the
 * primary bar is taken to close early and the aux bar late, so that no price comes from the future. For
 * example, an hourly bar at 10:00 on Tuesday reads Monday's daily bar. */
#pragma once

#include "runtime/data/table.h"

/* What a symbol's times so far show about the length of its bars. Lengths are in nanoseconds, and 0 means
 * unknown. A stream saves this struct as an array, so every field is a double and their order is fixed. */
typedef struct {
    double bars, offset;   /* how many bars there were, and the last one's offset from UTC */
    double midnights;      /* 1 if every bar opened at 00:00 on its own clock */
    double dates;          /* 1 if they were also given as bare dates */
    double step, shortest; /* the last step between two bars, and the shortest */
    double usual;          /* the shortest step that came twice in a row; failing that, twice at all */
    double steady;         /* 1 once a step has come twice in a row */
} gk_pace;

typedef struct {
    gk_pace pace;
    int64_t time; /* of the last bar */
} gk_timing;

/* How far an aux symbol's table has been read. Zero it to start. */
typedef struct {
    gk_timing timing;
    size_t opened, closed; /* how many of its bars have opened, and closed */
} gk_cursor;

/* Updates the timing with the symbol's next bar. */
void gk_note_bar(gk_timing *timing, int64_t time, int32_t offset, bool date);

/* Advances to the close of the primary symbol's latest bar. That bar then reads row `closed` - 1 of `aux`, or
 * NaN if `closed` is 0. */
void gk_catch_up(gk_cursor *cursor, const gk_table *aux, const gk_timing *primary);

/* Fails unless the name and the table are fit for an aux symbol. */
void gk_check_aux_symbol(gk_task *task, const char *name, const gk_table *aux);

/* What follows "NAME." in a column's name, or NULL if it does not start so. */
const char *gk_column_of(const char *column, const char *name);
