/* gk_compare: times a run, checks its answers against those of the first run, and tabulates both. */
#include "runtime/exec/result.h"

/* ---- How two results differ ------------------------------------------------------------------------- */

typedef struct {
    size_t values, differing;
    double largest;
    const char *first_column; /* where the first difference is */
    size_t first_row;
} difference;

static void note(difference *d, const char *column, size_t row, size_t count, double size)
{
    if (!d->differing) {
        d->first_column = column;
        d->first_row = row;
    }
    d->differing += count;
    d->largest = isnan(size) ? INFINITY : fmax(d->largest, size);
}

/* Two values are equal if they have the same bits or are both NaN. So 0 and -0 differ, by 0. A value that
 * only one column has, or that has another type in each, differs by infinity. */
static void add_columns(difference *d, gk_column a, size_t a_rows, gk_column b, size_t b_rows)
{
    if (!a.values) a_rows = 0;
    if (!b.values) b_rows = 0;
    size_t all = GK_MAX(a_rows, b_rows), common = a.dtype == b.dtype ? GK_MIN(a_rows, b_rows) : 0;
    size_t size = gk_dtype_size(a.dtype);
    d->values += all;
    for (size_t row = 0; row < common; row++) {
        if (!memcmp((const char *)a.values + row * size, (const char *)b.values + row * size, size)) continue;
        double x = gk_column_at(a, row), y = gk_column_at(b, row);
        if (!isnan(x) || !isnan(y)) note(d, a.name, row, 1, fabs(x - y));
    }
    if (common < all) note(d, a.name ? a.name : b.name, common, all - common, INFINITY);
}

static void add_tables(difference *d, const gk_table *a, const gk_table *b)
{
    for (size_t i = 0; a && b && i < GK_MAX(a->width, b->width); i++)
        add_columns(d, gk_table_column(a, i), a->rows, gk_table_column(b, i), b->rows);
}

/* With an ndarray as data, one series covers `positions` consecutive lanes. Otherwise `positions` is 1. */
static difference difference_between(const gk_result *a, const gk_result *b, size_t positions)
{
    difference d = {0};
    add_tables(&d, a->lanes, b->lanes);
    for (size_t lane = 0; lane < GK_MIN(a->lanes->rows, b->lanes->rows); lane++) {
        for (size_t i = 0, first, m = 0, n = 0; lane % positions == 0; i++) {
            gk_column x = gk_result_series(a, lane, i, &first, &m);
            gk_column y = gk_result_series(b, lane, i, &first, &n);
            if (!x.name && !y.name) break;
            const size_t each = positions * gk_result_series_width(a, i);
            add_columns(&d, x, m * each, y, n * each);
        }
        for (size_t i = 0, m = 0, n = 0;; i++) {
            gk_column x = gk_result_bins(a, lane, i, &m), y = gk_result_bins(b, lane, i, &n);
            if (!x.name && !y.name) break;
            add_columns(&d, x, m, y, n);
        }
    }
    add_tables(&d, a->trades, b->trades);
    return d;
}

/* ---- The table of runs ------------------------------------------------------------------------------ */

static void add_row(gk_task *task, gk_table *runs, const gk_result *first, const gk_result *run,
                    double seconds, difference d)
{
    double init = run->figures[GK_SECONDS_INIT], kernel = run->figures[GK_SECONDS_KERNEL];
    const struct {
        const char *name;
        gk_dtype dtype;
        double value;
    } row[] = {
        {"init", GK_F64, init},
        {"compile", GK_F64, run->figures[GK_SECONDS_COMPILE]},
        {"upload", GK_F64, run->figures[GK_SECONDS_UPLOAD]},
        {"kernel", GK_F64, kernel},
        {"download", GK_F64, run->figures[GK_SECONDS_DOWNLOAD]},
        {"wall", GK_F64, seconds - init},
        {"lanes", GK_I64, run->figures[GK_LANES]},
        {"lane_bars", GK_I64, run->figures[GK_LANE_BARS]},
        {"lane_bars_per_second", GK_F64, run->figures[GK_LANE_BARS] / kernel},
        {"registers", GK_I64, run->figures[GK_REGISTERS]},
        {"shared_bytes", GK_I64, run->figures[GK_SHARED_BYTES]},
        {"local_bytes", GK_I64, run->figures[GK_LOCAL_BYTES]},
        {"cache_misses", GK_I64, run->figures[GK_CACHE_MISSES]},
        {"differing", GK_I64, (double)d.differing},
        {"largest_difference", GK_F64, d.largest},
        {"jit_repays_from", GK_F64, NAN},
        /* Only the first run's estimates count the start of CUDA and a cold cache, as a new process would. */
        {"estimate", GK_F64, first->figures[GK_ESTIMATE_CPU + run->mode]},
        {"auto", GK_I64, 0},
        {"compared", GK_I64, (double)d.values},
    };
    for (size_t i = 0; i < GK_COUNT(row); i++) {
        if (i == runs->width)
            gk_table_append(
                task, runs, row[i].name, row[i].dtype,
                gk_alloc_in(task, &runs->arena, GK_COUNT(gk_mode_names), gk_dtype_size(row[i].dtype)));
        gk_column_set(runs->columns[i], runs->rows, row[i].value);
    }
    runs->rows++;
}

static gk_column named(const gk_table *runs, const char *name)
{
    return runs->columns[gk_table_find(runs, name)];
}

/* Fills in the columns that depend on more than one run. */
static void draw_conclusions(gk_table *runs, bool last_is_jit)
{
    const double *compile = named(runs, "compile").values, *kernel = named(runs, "kernel").values;
    const double *estimate = named(runs, "estimate").values;
    size_t last = runs->rows - 1, choice = 0;
    for (size_t row = 0; last_is_jit && row < last; row++) {
        double cost = fmax(compile[last] - compile[row], 0), gain = kernel[row] - kernel[last];
        double lane_bars = gk_column_at(named(runs, "lane_bars"), row);
        gk_column_set(named(runs, "jit_repays_from"), row,
                      gain > 0 ? ceil(cost / gain * lane_bars) : INFINITY);
    }
    for (size_t row = 0; row <= last; row++)
        if (estimate[row] < estimate[choice]) choice = row;
    for (size_t row = 0; row <= last; row++) gk_column_set(named(runs, "auto"), row, row == choice);
}

static void compare(gk_task *task, const gk_table *data, const gk_result *first, const gk_result *run,
                    double seconds, gk_table **runs)
{
    if (!*runs) gk_table_start(task, data->ctx, "runs", 0, runs);
    if ((*runs)->rows == GK_COUNT(gk_mode_names))
        gk_fail(task, GK_FAULT_USAGE, "a comparison has at most 3 runs");
    difference d = first ? difference_between(first, run, gk_table_positions(data)) : (difference){0};
    if (d.differing)
        gk_notify(data->ctx, "%s differs from %s in %zu of %zu values, first in `%s` at index %zu",
                  gk_result_mode(run), gk_result_mode(first), d.differing, d.values, d.first_column,
                  d.first_row);
    add_row(task, *runs, first ? first : run, run, seconds, d);
    draw_conclusions(*runs, run->mode == GK_JIT);
}

gk_status gk_compare(gk_job *job, gk_table *const *data, size_t count, const gk_result *first,
                     gk_table **runs, gk_result **out)
{
    if (!count) return gk_run(job, data, count, out); /* which refuses it */
    gk_context *ctx = data[0]->ctx;
    gk_notice_fn *notice = ctx->notice;
    if (first) ctx->notice = NULL; /* the first run has given the same warnings */
    double start = gk_now();
    gk_status status = gk_run(job, data, count, out);
    ctx->notice = notice;
    if (status) return status;

    gk_api_call call;
    if (GK_ENTER(&call, ctx)) compare(&call.task, data[0], first, *out, gk_now() - start, runs);
    if (!gk_leave(&call)) return GK_OK;
    gk_result_free(*out);
    *out = NULL;
    return (gk_status)call.task.fault;
}
