/* The times of the rows of a CSV file or a frame, gathered row by row. */
#pragma once

#include "runtime/io/bars.h"
#include "runtime/io/layout.h"

typedef struct {
    gk_reader *reader;
    const gk_layout *layout;
    gk_block *times;               /* each gk_stamp's `local`; gk_timeline_finish makes them UTC */
    gk_block *dates;               /* gk_ambiguous_date; unused until one is met */
    gk_block *offsets;             /* unused if the first bar has no zone */
    const gk_frame_column *native; /* a frame's column of times, which needs no scanning */
    size_t room;
    bool timeful;               /* a time so far was more than a date */
    const char *ambiguous_text; /* the first ambiguous date, for messages */
    size_t ambiguous_line;
} gk_timeline;

void gk_timeline_start(gk_timeline *timeline, gk_reader *reader, const gk_layout *layout);
void gk_timeline_resize(gk_timeline *timeline, size_t room);

/* Stores the row's time as that of bar `count`. Returns false if the row has no readable time. */
bool gk_timeline_add(gk_timeline *timeline, const gk_row *row, size_t count);

/* Why gk_timeline_add failed. */
const char *gk_timeline_fault(const gk_timeline *timeline, const gk_row *row);

/* Settles the order of day and month, and gives the table its times. */
void gk_timeline_finish(gk_timeline *timeline, const gk_loaded *loaded);
