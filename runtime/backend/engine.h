/* An engine is what a mode does for the rest of the runtime: it holds memory, and runs routines over it. */
#pragma once

#include "compiler/codegen/codegen.h"
#include "runtime/backend/card.h"

typedef enum { GK_CPU, GK_INTERP, GK_JIT, GK_AUTO } gk_mode;
extern const char *const gk_mode_names[GK_AUTO];

enum { GK_FIGURES = GK_STOPPED + 1 };

/* One part of a stage, for the lanes of a tile. The lanes of groups[i] run routines[i]. */
typedef struct {
    const gk_routine *routines;
    const gk_lane_range *groups;
    size_t count, lanes;
    bool once;               /* it is a prologue or an epilogue, and so is not worth compiling */
    bool parallel;           /* the bars of every routine can run in any order */
    bool main;               /* its kernel is the one whose registers and memory are reported */
    uint32_t adjacent, bars; /* in an ndarray: how many lanes lie side by side in memory, and its length */
    void *prepared;          /* the engine's own */
} gk_work;

typedef enum { GK_TO_ENGINE, GK_FROM_ENGINE, GK_WITHIN_ENGINE } gk_direction;

typedef struct gk_engine gk_engine;

/* A launch may still be running when it returns. Copies and `wait` come after all earlier launches. */
typedef struct {
    /* Memory lasts until `release`. It is listed in the task's arena, which has to last as long. */
    void *(*alloc)(gk_engine *engine, size_t bytes);
    void (*release)(gk_engine *engine);
    /* Makes the engine usable again in a later call of the library. Gives false if it no longer has all that
     * it was given before. */
    bool (*resume)(gk_engine *engine);

    void (*copy)(gk_engine *engine, void *to, const void *from, size_t bytes, gk_direction direction);
    /* Between the engine's memory and any other. The pitches and the width are in bytes. */
    void (*copy_rows)(gk_engine *engine, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                      size_t width, size_t rows);
    /* Gives host memory from which the next copy to the engine is fastest. It is for that one copy, and may
     * be from the task's arena. NULL for an engine on the host. */
    void *(*upload_buffer)(gk_engine *engine, size_t bytes);
    void (*fill)(gk_engine *engine, void *to, int byte, size_t bytes);
    /* Gives the engine's view of a column of data. It may keep a copy for later runs, under (table,
     * column). */
    const void *(*upload_cached)(gk_engine *engine, uint64_t table, uint32_t column, const void *values,
                                 size_t bytes);
    /* These two serve the caller's device memory. The first fails unless `values` is on the engine's device,
     * and the second puts the engine's work behind all that is queued on the caller's CUDA stream. */
    void (*check_pointer)(gk_engine *engine, const char *name, const void *values);
    void (*follow_stream)(gk_engine *engine, void *stream);

    void (*prepare)(gk_engine *engine, gk_work *const *works, size_t count);
    void (*launch)(gk_engine *engine, const gk_work *work, gk_launch_args args);
    void (*window_pass)(gk_engine *engine, const gk_window_pass *pass, gk_launch_args args);
    void (*add_to_bins)(gk_engine *engine, gk_histogram histogram, gk_launch_args args);
    /* Writes a record for each lane that passes the filter, in any order: its number, then its cells. Gives
     * their count. `records` is the engine's memory, with room for every lane and one more double. */
    size_t (*filter_top)(gk_engine *engine, const gk_top_filter *filter, gk_launch_args args,
                         double *records);
    void (*wait)(gk_engine *engine);

    /* Both may be NULL. `overlap` calls work(user) while the launches run, and its copies do not wait for
     * those. It then gives the seconds that the engine spent on what was queued since `start_clock`. */
    void (*start_clock)(gk_engine *engine);
    double (*overlap)(gk_engine *engine, void (*work)(void *), void *user);
} gk_engine_calls;

struct gk_engine {
    gk_task *task;
    gk_context *ctx;
    gk_mode mode;
    size_t threads;
    double *figures; /* to which it adds, by gk_figure */

    /* These are set when it is opened. */
    gk_engine_calls call;
    char device[256];
    bool on_host;        /* its memory is the host's, and starts as zeros */
    size_t most_lanes;   /* in a tile */
    double most_bytes;   /* of a tile */
    double series_bytes; /* that the series of a time tile had better stay within */
    double launch_work;  /* lanes x bars x cost of a launch that takes about a tenth of a second */
    double busy_lanes;   /* fewer lanes than these finish their bars no sooner */
    double speed;        /* beside other engines of its mode, with which it shares the lanes */

    size_t allocated; /* bytes, by gk_allocate */
    struct gk_gpu *gpu;
    struct gk_allocation *allocations; /* on the GPU */
    uint64_t evictions;                /* the GPU's count of them, when the engine last prepared work */
};

/* Each opens an engine whose first fields are set. A GPU starts CUDA if the context has not, and fails with
 * GK_FAULT_MACHINE where its mode cannot run. */
void gk_open_cpu(gk_engine *engine);
void gk_open_gpu(gk_engine *engine, const gk_gpus *gpus, size_t index);

/* How many lanes keep a mode's machine busy. It is the same for every GPU, so that the generated code is
 * too. */
double gk_saturation_lanes(gk_mode mode, size_t threads);

static inline size_t gk_type_size(gk_type type)
{
    return type == GK_TYPE_F64 ? sizeof(double) : sizeof(float);
}

void *gk_allocate(gk_engine *engine, size_t count, size_t size);

/* A copy in the engine's memory. */
const void *gk_upload(gk_engine *engine, const void *items, size_t count, size_t size);

/* The engine's `values` as the host can read them: the same memory, or else a copy in `spare`, or in new
 * memory if that is NULL. */
const void *gk_download(gk_engine *engine, const void *values, size_t bytes, void *spare);

/* Adds the seconds since *since to a figure, and starts the clock again. */
void gk_charge(gk_engine *engine, gk_figure figure, double *since);

/* Runs a routine on the calling thread, for one bar of the first `lanes` lanes. It leaves no memory
 * allocated. */
void gk_run_once_on_cpu(gk_task *task, const gk_routine *routine, gk_launch_args args, size_t lanes);

/* ---- For the engines: how a launch is cut into work items ---- */

/* Cuts groups first..last-1 into ranges of at most `width` lanes. Their routines are numbered from
 * `first`. */
gk_lane_range *gk_cut_ranges(gk_task *task, const gk_work *work, size_t first, size_t last, uint32_t width,
                             uint32_t *count);

/* Whether a work has so few lanes for each routine, or side by side in memory, that vectors or warps are
 * better filled with bars. */
bool gk_has_few_lanes(const gk_work *work);

/* Lays out groups first..last-1, of whose routines some have teams, for at most `blocks` blocks of a GPU.
 * Each of those gets so many doubles of memory. Gives the lane ranges, which are yet to be uploaded. */
gk_lane_range *gk_lay_out_teams(gk_engine *engine, const gk_work *work, size_t first, size_t last,
                                size_t doubles, size_t blocks, gk_launch_args *layout);

/* Gives a launch the lane ranges of `layout`, and its way of filling threads. */
void gk_use_layout(gk_launch_args *args, const gk_launch_args *layout);

/* Cuts a launch's bars into chunks, each a multiple of `least` bars, to give about `wanted` work items. */
void gk_cut_chunks(gk_launch_args *args, bool parallel, size_t wanted, uint32_t least);

/* Cuts a histogram's bins into blocks of at most `bytes`, and its launch into about `wanted` work items.
 * Gives the bytes of a block. */
size_t gk_cut_tiles(gk_histogram *histogram, gk_launch_args *args, size_t bytes, size_t wanted);

/* These run a work item on the calling thread. A range has at most GK_CPU_WIDTH lanes, or whole teams.
 * The first hands a lone lane to the second, and teams to the third. */
enum { GK_CPU_WIDTH = 256 };
void gk_cpu_item(gk_task *task, const gk_routine *routine, const gk_launch_args *args, uint32_t item);
void gk_cpu_lane(gk_task *task, const gk_routine *routine, const gk_launch_args *args, uint32_t item);
void gk_cpu_teams(gk_task *task, const gk_routine *routine, const gk_launch_args *args, uint32_t item);
