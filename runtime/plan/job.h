/* What stands behind a gk_program and a gk_job. */
#pragma once

#include "runtime/backend/engine.h"
#include "runtime/data/table.h"

typedef GK_LIST(const char *) gk_names;

/* The index of `name` among the names, or -1. */
int gk_name_index(const gk_names *names, const char *name);

/* The end of an error about the unknown name `wanted`: "; did you mean ...", or else a list of the names. */
const char *gk_name_hint(gk_task *task, const gk_names *names, const char *wanted);

/* One program of a population. */
typedef struct {
    gk_source source;
    uint32_t first_entry; /* where the values that its lookups list go, among those of all the lines */
    bool has_params;
} gk_line;

struct gk_program {
    atomic_int users;
    gk_context *ctx;
    gk_arena arena;
    const gk_module *module; /* of a population: its first line that compiles */
    GK_LIST(gk_line) lines;  /* empty unless it is a population */
    gk_names names[GK_MORE_RESULTS + 1];
    gk_names declared_params; /* also those that no line of a population sweeps, which names[] leaves out */
    size_t metrics;           /* how many of the results are the account's */
    size_t listed_entries;    /* how many values the lookups list in the text */
};

/* Whether the program has a result of this name, counting those that a run gives only when asked. */
static inline bool gk_is_result(const gk_program *program, const char *name)
{
    return gk_name_index(&program->names[GK_RESULTS], name) >= 0 ||
           gk_name_index(&program->names[GK_MORE_RESULTS], name) >= 0;
}

/* The line of a population that has this number in its file, or else the last before that. */
static inline gk_line *gk_find_line(const gk_program *program, double number)
{
    gk_line *line = program->lines.at;
    for (size_t count = program->lines.count, half; (half = count / 2); count -= half)
        if (line[half].source.lines_before + 1 <= number) line += half;
    return line;
}

/* The value of --from or --to. One without a zone, or one compared with a date, is on the bars' own clock. */
typedef struct {
    int64_t time; /* as it was written */
    int32_t offset;
    bool zoned;
} gk_bound;

static inline bool gk_is_before(int64_t time, int32_t offset, bool date, gk_bound bound)
{
    return time + (bound.zoned && !date ? bound.offset : offset) * INT64_C(1000000000) < bound.time;
}

enum { GK_ALIGN_UNION, GK_ALIGN_COMMON };

struct gk_job {
    gk_program *program;
    gk_arena arena;
    gk_names params; /* those that have a column in the results */
    gk_table *lanes;
    gk_values *lookups; /* likewise for each of the program's lookups; NULL until one is given */
    double options[GK_OPTION_COUNT];
    /* Whole numbers and choices. -1 leaves the matter to the program. */
    int64_t mode, precision, threads, top, shard, shards, segments, sample, seed;
    int64_t series, bins, equity, trades, tile_lanes, tile_bars, optimize, adjust, fills;
    int64_t portfolio, align, holdings, search, shuffles, shuffle;
    double holdout;
    bool explains;     /* it is one lane of another job, run again to find the orders that did not go in */
    gk_bound from, to; /* `to` is past the end */
    gk_gpus gpus;
    const char *by, *where, *metrics;
    gk_series_fn *on_series;
    gk_trades_fn *on_trades;
    void *series_user, *trades_user, *cuda_stream;
    bool series_on_device;
    const char *resumed; /* a saved search, or NULL */
    size_t resumed_size;
    gk_arena handed_out; /* the last plain program or saved search that the caller got */
    const struct gk_search_progress *progress; /* while a search runs */

    /* These are set in the copies of a job that a search runs; see search/search.h. */
    struct gk_evolution *evolution; /* it breeds the lanes */
    bool in_rows;                   /* `values` are the columns of a table of lanes */
    bool on_holdout;                /* it runs on the bars that `holdout` otherwise hides */

    struct gk_runner *kept;                 /* the last run, if its tile is still open; see exec/run.h */
    void (*open_engine)(gk_engine *engine); /* tests put a host build of a GPU mode here */

    /* The values of each of `params`, where a count of 0 keeps those of the program's text. This field comes
     * last, so that comparing two jobs can stop after the entries in use. */
    gk_values values[GK_MAX_PARAMS];
};

static inline bool gk_job_is_f32(const gk_job *job, const gk_module *module)
{
    return job->precision < 0 ? module->f32 : job->precision == GK_TYPE_F32;
}
