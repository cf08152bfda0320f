/* A stream is a tile that stays open. It has all the job's lanes, and a plan of one stage.
 *
 *   stream.c       starts it
 *   push.c         runs its bars
 *   aux_symbols.c  keeps the bars of aux symbols
 *   read.c         reads its outputs and accounts
 *   state.c        saves and restores it */
#pragma once

#include "runtime/data/adjust.h"
#include "runtime/data/join.h"
#include "runtime/exec/tile.h"

enum { GK_NOT_YET = INT32_MAX /* the first bar, until one has reached --from */ };

/* What a stream knows of the bars that it has run. */
typedef struct {
    int64_t bars, first_bar, first_time, last_time;
} gk_clock;

typedef struct {
    gk_table *bars; /* has the symbol's name, the names of the columns that are read, and the times */
    gk_block *times, *offsets, *values; /* values[bar][column] */
    gk_cursor cursor;
    size_t *closed; /* what the cursor's count of closed bars was on each bar of a launch */
    bool given;
} gk_aux_symbol;

typedef struct {
    size_t symbol, column;
} gk_joined;

struct gk_stream {
    gk_program *program;
    gk_arena arena;
    gk_job job;       /* a copy of the options, whose pointers are used only while the stream starts */
    gk_engine engine; /* has a context of its own, so that no other run makes the GPU drop its code */
    double figures[GK_FIGURES];
    gk_lanes lanes;
    gk_batch batch;
    gk_tile tile;
    gk_saved_state saved;
    double *params; /* [parameter][lane] */

    size_t symbols;          /* that a bar has values for */
    double names_of_symbols; /* a hash of them */

    gk_table layout; /* only the names of the columns: the caller's own, then those of aux symbols */
    size_t own_columns;
    GK_LIST(uint32_t) inputs; /* the series that are read: columns of the layout, then the calendar */
    const char *calendar;     /* a field of that which the program reads, or NULL */
    size_t last_row;          /* the last bar's, in the series */
    double *spare;            /* for one bar of a column */
    char *scratch;            /* serves a task as its arena, so that a push allocates nothing */
    size_t scratch_size;

    const gk_zone *zone;
    int32_t *offsets; /* of the bars of a launch */
    gk_pace pace;     /* is kept up only where a zone or an aux symbol needs it */
    GK_LIST(gk_aux_symbol) aux;
    GK_LIST(gk_joined) joined; /* the layout's columns after the caller's own */

    /* Of the caller's own columns. Without --adjust there is at most one, until it has been warned of. */
    gk_adjustments adjustments;
    double *factors; /* [adjustment][bar of a launch][symbol] */
    /* Each symbol's factor of the first adjustment: on its last bar, and on the first that had one. */
    double *factor, *first_factor;

    gk_clock clock;
    bool has_pushed; /* a bar has run since it was made or restored */
    bool finished;   /* the cells of the results are up to date */
    gk_arena state_bytes;
};

/* Readies the stream's engine for a task that has allocated nothing yet, and gives that task. */
gk_task *gk_resume_stream(gk_stream *stream, gk_api_call *call);

/* Sets the clock, and tells the lanes which is the first bar. */
void gk_stream_set_clock(gk_stream *stream, gk_clock clock);

/* Tells the lanes of a team which symbols have been delisted. */
void gk_stream_set_last_prices(gk_stream *stream);

/* Brings the cells of the results up to date. */
void gk_stream_finish(gk_stream *stream);

/* Restores a new stream. After a failure, it frees that and sets *stream to NULL. */
gk_status gk_load_state(gk_stream **stream, const void *state, size_t size);

/* Copies a row of an out to or from a value for each lane. A stream's outs are all f64. */
void gk_stream_copy_out(const gk_stream *stream, size_t out, size_t row, double *values,
                        gk_direction direction);

/* Adds to the layout the columns of aux symbols that the program reads and that it lacks. */
void gk_add_aux_symbols(gk_task *task, gk_stream *stream);
void gk_check_aux_symbols(gk_task *task, const gk_stream *stream);

/* One of those columns, on a bar of the launch. */
double gk_joined_value(const gk_stream *stream, size_t column, size_t row);
