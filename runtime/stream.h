/* What stands behind a gk_stream: one tile of all the lanes, in a plan of one stage, that is never released.
 *
 *   stream.c        starts it, and runs its bars
 *   stream_join.c   keeps the bars of second symbols
 *   stream_read.c   reads its outputs and accounts
 *   stream_state.c  saves and restores it */
#ifndef GK_STREAM_H
#define GK_STREAM_H

#include "join.h"
#include "run.h"

enum { GK_NOT_YET = INT32_MAX /* the first bar, until one has reached "from" */ };

/* What a stream knows of the bars that it has run. */
typedef struct {
    int64_t bars, first_bar, first_time, last_time;
} gk_clock;

typedef struct {
    gk_table *bars; /* has the symbol's name, the names of the columns that are read, and the times */
    gk_block *times, *offsets, *values; /* values[bar][column] */
    gk_cursor cursor;
    size_t *closed; /* the cursor's at each bar of a launch */
    bool given;
} gk_second;

typedef struct {
    size_t second, column;
} gk_joined;

struct gk_stream {
    gk_program *program;
    gk_arena arena;
    gk_engine engine; /* in a context of its own, since what a GPU holds for a context ends with each run */
    double figures[GK_FIGURES];
    int device;
    bool f32, on_gpu;
    double settings[GK_SETTING_COUNT];
    gk_bound from;

    gk_plan plan;
    gk_traces traces;
    gk_variant code;
    gk_work work[GK_PARTS];
    gk_frame frame;
    gk_strip everyone;
    double *params; /* [parameter][lane] */

    gk_names layout;
    GK_LIST(uint32_t) inputs; /* the series that are read: columns of the layout, then the calendar */
    const char *calendar;     /* a field of it that the program reads, or NULL */
    gk_series *series;        /* the host's copy of the frame's; each holds the bars of the last launch */
    size_t stretch, last_row; /* the most bars in a launch, and the last bar's row in the series */
    char *scratch;            /* serves a task as its arena, so that a push allocates nothing */
    size_t scratch_size;

    const gk_zone *zone;
    int32_t *offsets; /* of the bars of a launch */
    gk_pace pace;     /* is kept up only where a zone or a second symbol needs it */
    GK_LIST(gk_second) seconds;
    GK_LIST(gk_joined) joined; /* the layout's columns after the caller's own */
    size_t own_columns;

    gk_clock clock;
    bool finished; /* the cells of the results are up to date */
    gk_arena saved;
};

/* As gk_guard, with the stream's engine ready for use. */
gk_status gk_stream_guard(gk_stream *stream, void (*work)(gk_task *, void *), void *arg);

/* Copies `count` cells or rows of lane memory, from `first` on, to or from values[count][lane]. */
void gk_stream_copy(gk_stream *stream, double *rows, size_t first, size_t count, double *values,
                    gk_direction direction);

/* Sets the clock, and tells the lanes of its first bar. */
void gk_stream_set_clock(gk_stream *stream, gk_clock clock);
void gk_stream_finish(gk_stream *stream);

/* The same for rows of an out. */
void gk_stream_copy_out(gk_stream *stream, size_t out, size_t first, size_t count, double *values,
                        gk_direction direction);

/* Adds to `layout` the columns of second symbols that the program reads and that it lacks. */
void gk_add_seconds(gk_task *task, gk_stream *stream, gk_table *layout);
void gk_check_seconds(gk_task *task, const gk_stream *stream);

/* One of those columns, at a bar of the launch. */
double gk_joined_value(const gk_stream *stream, size_t column, size_t row);

#endif
