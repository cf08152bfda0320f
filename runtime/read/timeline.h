/* The times of a CSV file's bars, gathered row by row. */
#ifndef GK_TIMELINE_H
#define GK_TIMELINE_H

#include "layout.h"

typedef struct {
    gk_reader *reader;
    const gk_layout *layout;
    gk_block *times;   /* as gk_stamp's `local`, until the end */
    gk_block *dates;   /* gk_open_date; unused until one is met */
    gk_block *offsets; /* unused if the first bar has no zone */
    size_t room;
    bool timeful;          /* a time so far was more than a date */
    const char *open_text; /* the first open date */
    size_t open_line;
} gk_timeline;

void gk_timeline_start(gk_timeline *timeline, gk_reader *reader, const gk_layout *layout);
void gk_timeline_resize(gk_timeline *timeline, size_t room);

/* Stores the row's time as that of the bar after `count` others; false if it has none. */
bool gk_timeline_add(gk_timeline *timeline, const gk_row *row, size_t count);

/* Why gk_timeline_add failed. */
const char *gk_timeline_fault(const gk_timeline *timeline, const gk_row *row);

/* Settles the order of day and month, and gives the table its times. */
void gk_timeline_finish(gk_timeline *timeline, const uint32_t *lines);

#endif
