/* What a mode must do for the rest of the runtime: hold memory, and run routines over it. */
#ifndef GK_ENGINE_H
#define GK_ENGINE_H

#include "context.h"
#include "passes.h"

typedef enum { GK_CPU, GK_INTERP, GK_JIT, GK_AUTO } gk_mode;
#define GK_MODE_NAMES "cpu", "interp", "jit", "auto"

enum { GK_FIGURES = GK_ESTIMATE_JIT + 1 };

/* One part of a stage, for the lanes of a tile: the lanes of groups[i] run routines[i]. */
typedef struct {
    const gk_routine *routines;
    const gk_strip *groups;
    size_t count, lanes;
    bool once;               /* a setup or a finish: not worth compiling */
    bool parallel;           /* every routine is */
    bool main;               /* the one whose resources are reported */
    void *prepared;          /* the engine's */
    uint32_t adjacent, bars; /* in an array: how many lanes lie side by side in memory, and its length */
} gk_work;

typedef enum { GK_TO_ENGINE, GK_FROM_ENGINE, GK_WITHIN_ENGINE } gk_direction;

typedef struct gk_engine gk_engine;

/* Launches may still be running when they return; copies and `wait` come after them. */
typedef struct {
    void *(*alloc)(gk_engine *engine, size_t bytes); /* lasts until `release` */
    void (*release)(gk_engine *engine);
    void (*copy)(gk_engine *engine, void *to, const void *from, size_t bytes, gk_direction direction);
    void (*fill)(gk_engine *engine, void *to, int byte, size_t bytes);
    /* The engine's view of a column of data, which it may keep under (table, column). */
    const void *(*share)(gk_engine *engine, uint64_t table, uint32_t column, const void *values,
                         size_t bytes);
    void (*prepare)(gk_engine *engine, gk_work *const *works, size_t count);
    void (*launch)(gk_engine *engine, const gk_work *work, gk_frame frame);
    void (*sweep)(gk_engine *engine, const gk_sweep *sweep, gk_frame frame);
    /* Fills in the gathering's tiles itself. */
    void (*gather)(gk_engine *engine, gk_gathering gathering, gk_frame frame);
    /* Writes a record for each lane that passes, in any order: its number, then its cells. Counts them. */
    size_t (*sift)(gk_engine *engine, const gk_sieve *sieve, gk_frame frame, double *records);
    void (*wait)(gk_engine *engine);
    /* Both may be NULL. `meanwhile` calls work(user) while launches run, with copies and waits that do not
     * come after those. It gives the seconds that the engine took over what was queued since `start_clock`.
     */
    void (*start_clock)(gk_engine *engine);
    double (*meanwhile)(gk_engine *engine, void (*work)(void *), void *user);
    /* Fails unless the caller's `values` are in the engine's memory, and queues behind the caller's stream.
     */
    void (*borrow)(gk_engine *engine, const char *name, const void *values, void *stream);
    /* From the engine's memory to the caller's, wherever that is. Pitches and width are in bytes. */
    void (*copy_rows)(gk_engine *engine, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                      size_t width, size_t rows);
} gk_engine_calls;

struct gk_engine {
    gk_engine_calls call;
    gk_task *task;
    gk_context *ctx;
    gk_mode mode;
    bool on_host; /* its memory is the host's, and starts as zeros */
    const char *device;
    size_t threads;
    double *figures;
    size_t most_lanes;   /* in a tile */
    double most_bytes;   /* of a tile */
    double series_bytes; /* that a tile's series had better stay within */
    double launch_work;  /* lanes x bars x cost of a launch that is over in a blink */
    double busy_lanes;   /* fewer than these finish their bars no sooner */
};

/* The engine that runs on the host. Its parts are what other engines start from in tests. */
void gk_open_cpu(gk_engine *engine);

/* How many lanes keep a mode's machine busy. It is the same for every GPU, and so is the generated code. */
double gk_crowd(gk_mode mode, size_t threads);

static inline size_t gk_type_size(gk_type type)
{
    return type == GK_NARROW ? sizeof(float) : sizeof(double);
}

/* A copy in the engine's memory. */
const void *gk_upload(gk_engine *engine, const void *items, size_t count, size_t size);

/* Cuts the groups first..last-1 into strips of at most `width` lanes. Routines are numbered from `first`. */
gk_strip *gk_cut_strips(gk_task *task, const gk_work *work, size_t first, size_t last, uint32_t width,
                        uint32_t *count);

/* Whether a work has so few lanes for each routine, or side by side, that vectors or warps are better filled
 * with bars. */
bool gk_has_few_lanes(const gk_work *work);

/* Gives a frame the strips of `layout`, and its way of filling threads. */
void gk_use_layout(gk_frame *frame, const gk_frame *layout);

/* Cuts a gathering into tiles of at most `bytes`, and its frame into about `wanted` units. Gives a tile's
 * bytes. */
size_t gk_cut_tiles(gk_gathering *gathering, gk_frame *frame, size_t bytes, size_t wanted);

/* Cuts the frame's bars into chunks, of a multiple of `least` bars, to give about `wanted` units. */
void gk_cut_chunks(gk_frame *frame, bool parallel, size_t wanted, uint32_t least);

/* Runs a unit on the calling thread. A strip has at most GK_CPU_WIDTH lanes. */
enum { GK_CPU_WIDTH = 256 };
void gk_cpu_unit(gk_task *task, const gk_routine *routine, const gk_frame *frame, uint32_t unit);
void gk_cpu_lane(gk_task *task, const gk_routine *routine, const gk_frame *frame, uint32_t unit); /* of one */

#endif
