/* What stands behind a gk_program and a gk_job. */
#ifndef GK_PROGRAM_H
#define GK_PROGRAM_H

#include "engine.h"
#include "table.h"

typedef GK_LIST(const char *) gk_names;

/* An end of the period that is traded. Without a zone, or beside a date, it is on the bars' own clock. */
typedef struct {
    int64_t time; /* as it was written */
    int32_t offset;
    bool zoned;
} gk_bound;

static inline bool gk_is_before(int64_t time, int32_t offset, bool date, gk_bound bound)
{
    return time + (bound.zoned && !date ? bound.offset : offset) * INT64_C(1000000000) < bound.time;
}

struct gk_program {
    atomic_int users;
    gk_context *ctx;
    gk_arena arena;
    const gk_unit *unit;      /* of a population, its first sound line */
    GK_LIST(gk_source) lines; /* of a population */
    gk_names names[GK_BINS + 1];
    size_t metrics; /* how many of the results are the account's */
};

struct gk_job {
    gk_program *program;
    gk_arena arena;
    gk_values values[GK_MAX_PARAMS];
    gk_table *lanes;
    gk_values *tables; /* for each of the program's; NULL until one is given */
    double settings[GK_SETTING_COUNT];
    /* Whole numbers and choices; -1 is "as the program has it". */
    int64_t mode, precision, threads, device, top, shard, shards, segments, sample, seed;
    int64_t series, bins, equity, trades, tile_lanes, tile_bars, optimize;
    gk_bound from, to; /* `to` is past the end */
    const char *by, *metrics;
    gk_series_fn *on_series;
    void *series_user, *cuda_stream;
    bool series_on_device;
    struct gk_repeat *repeat;               /* the last run, if one launch would do it again */
    void (*open_engine)(gk_engine *engine); /* tests put a host build of a GPU mode here */
};

static inline bool gk_job_is_f32(const gk_job *job, const gk_unit *unit)
{
    return job->precision < 0 ? unit->f32 : job->precision == GK_NARROW;
}

/* The place of `name` among the names, or -1. */
int gk_name_index(const gk_names *names, const char *name);

/* "; did you mean ...", or else a list of the names. */
const char *gk_name_hint(gk_task *task, const gk_names *names, const char *wanted);

#endif
