/* Second symbols: which of their bars had closed when a bar of the first did.
 *
 * A bar's time is when it opens. When it closes is judged from the steps between the times so far, and never
 * from a later one: the first symbol's bar closes as early as it may, and the second's as late. */
#ifndef GK_JOIN_H
#define GK_JOIN_H

#include "table.h"

/* What a symbol's times have shown of the length of its bars. Lengths are nanoseconds, and 0 is unknown. All
 * are doubles, so that a stream can save them. */
typedef struct {
    double bars, offset; /* how many there were, and that of the last */
    double midnights;    /* every one opened at 00:00 on its own clock */
    double dates;        /* and was given as a date */
    double step, shortest;
    double usual;  /* the shortest step that came twice in a row, or until one has, twice at all */
    double steady; /* one has */
} gk_pace;

typedef struct {
    gk_pace pace;
    int64_t time; /* of the last bar */
} gk_timing;

/* A walk along a second symbol's table. Zero is its start. */
typedef struct {
    gk_timing timing;
    size_t opened, closed; /* rows */
} gk_cursor;

/* Takes in the symbol's next bar. */
void gk_note_bar(gk_timing *timing, int64_t time, int32_t offset, bool date);

/* Moves on to the close of the last bar of `first`. The row to read is then `closed` - 1, if there is one. */
void gk_catch_up(gk_cursor *cursor, const gk_table *second, const gk_timing *first);

/* Refuses a name or a table that cannot be a second symbol's. */
void gk_check_second(gk_task *task, const char *name, const gk_table *second);

/* What follows "NAME." in a column's name, or NULL if it does not start so. */
const char *gk_column_of(const char *column, const char *name);

#endif
