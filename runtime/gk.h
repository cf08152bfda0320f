/* gk: buffer programs over price series, on the GPU or the CPU, with the same bits on both.
 *
 *     context -> program -> job -+-> result, or stream
 *             -> table ----------+
 *
 * Every handle belongs to one context and keeps alive the handles it was made from, so they can be freed in
 * any order; each free function accepts NULL. A context and its handles serve one thread at a time, and
 * different contexts are independent. A call that fails sets its output to NULL and leaves the reason in
 * gk_error. The library never prints or exits, and starts CUDA only when a GPU mode is asked for. */
#ifndef GK_H
#define GK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GK_VERSION "0.1.0"
#define GK_API __attribute__((visibility("default")))

typedef struct gk_context gk_context;
typedef struct gk_table gk_table;
typedef struct gk_program gk_program;
typedef struct gk_job gk_job;
typedef struct gk_result gk_result;
typedef struct gk_stream gk_stream;

/* The first four are also gkrun's exit statuses. */
typedef enum {
    GK_OK,
    GK_BAD_INPUT,   /* the program or the data is at fault */
    GK_BAD_USAGE,   /* an option or an argument is */
    GK_BAD_MACHINE, /* no GPU for the mode named, no memory, no disk */
    GK_CANCELLED    /* the progress callback asked to stop */
} gk_status;

/* ---- Context ---------------------------------------------------------------------------------------- */

/* Returns NULL when out of memory. */
GK_API gk_context *gk_context_new(void);
GK_API void gk_context_free(gk_context *ctx);

/* Why the last call failed: "PLACE: error: CAUSE", for a program followed by its underlined line, or the
 * bare cause where there is no place. It has no final newline, and lasts until the next call. */
GK_API const char *gk_error(const gk_context *ctx);

/* Receives warnings, and the errors of a population's faulty lines, on the calling thread. */
typedef void gk_notice_fn(void *user, const char *message);
GK_API void gk_on_notice(gk_context *ctx, gk_notice_fn *fn, void *user);

/* Is called on the calling thread several times a second during long work, with the fraction done, or NaN
 * where that is unknown. Returning nonzero ends the work with GK_CANCELLED. */
typedef int gk_progress_fn(void *user, double done);
GK_API void gk_on_progress(gk_context *ctx, gk_progress_fn *fn, void *user);

/* ---- Tables: price data going in, and results coming out -------------------------------------------- */

/* Programs read GK_F32 and GK_F64 columns. */
typedef enum { GK_F32, GK_F64, GK_I64 } gk_dtype;

typedef struct {
    const char *name;
    gk_dtype dtype;
    const void *values;
} gk_column;

/* Makes a table with no columns yet. `name` is copied, and names the data in messages. */
GK_API gk_status gk_table_new(gk_context *ctx, const char *name, size_t rows, gk_table **out);

/* Adds a column, named as programs spell it: "Adj Close" becomes adj_close. The values are borrowed: they
 * must last, unchanged, as long as the table. */
GK_API gk_status gk_table_add(gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* The same for values in the memory of the job's GPU, which a GPU mode reads where they lie. They may change
 * between runs. Only a column that does not start on a multiple of 32 bytes is copied, within the GPU. */
GK_API gk_status gk_table_add_device(gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* Borrows the bars' times in nanoseconds since 1970 UTC, oldest first, and the seconds by which each bar's
 * own clock is ahead of UTC (NULL where the times have no zone). */
GK_API gk_status gk_table_set_times(gk_table *table, const int64_t *times, const int32_t *offsets);

/* The same for bars that are known only by their dates, each given as its midnight. Such a bar lasts at least
 * its whole day, and is on no zone's clock. */
GK_API gk_status gk_table_set_dates(gk_table *table, const int64_t *dates);

/* Puts the bars on the clock of a zone in the system's database, such as "America/New_York", in place of
 * their offsets. Times without offsets are taken as UTC, and dates stay as they are. Call it after setting
 * them. */
GK_API gk_status gk_table_set_zone(gk_table *table, const char *zone);

/* Adds a second symbol's columns, as "NAME.close" and so on: on each bar, the values of the latest bar of
 * `second` that had closed by this one's close, or NaN. They are copied. Call it last, once both tables have
 * their own columns, times and zone. docs/data.md says when a bar is taken to close. */
GK_API gk_status gk_table_join(gk_table *table, const char *name, const gk_table *second);

enum { GK_MAX_RANK = 32 };

/* Makes the table an array. Each column then holds all of `shape` in C order, and is a series along `axis`
 * for every place on the other axes; shape[axis] is the table's rows. Call it before adding columns. */
GK_API gk_status gk_table_set_shape(gk_table *table, const size_t *shape, size_t rank, size_t axis);

/* Gives the rank, or 0 unless the table is an array. `shape` has room for GK_MAX_RANK sizes. */
GK_API size_t gk_table_shape(const gk_table *table, size_t *shape, size_t *axis);

/* Reads a .bin, .npy or CSV file, or CSV from standard input for "-". `options` is NULL or a NULL-terminated
 * list of names and values in turn, named as gkrun's: columns, dtype, date-format, encoding, tz, axis. With
 * "plain" set to "1", a CSV is a header over rows of numbers, kept as they stand: no times, aliases or
 * checks. With "list" set to "1", the file is one row or column of numbers, which becomes one column of
 * GK_F64. */
GK_API gk_status gk_table_read(gk_context *ctx, const char *path, const char *const *options, gk_table **out);

/* Reads CSV likewise, but hands over each bar as soon as its line is complete, as a table of one row that
 * lasts for the call. Returning nonzero ends the reading with GK_CANCELLED. */
typedef int gk_bar_fn(void *user, const gk_table *bar);
GK_API gk_status gk_table_follow(gk_context *ctx, const char *path, const char *const *options, gk_bar_fn *fn,
                                 void *user);

GK_API const char *gk_table_name(const gk_table *table);
GK_API size_t gk_table_rows(const gk_table *table);
GK_API size_t gk_table_width(const gk_table *table);
GK_API gk_column gk_table_column(const gk_table *table, size_t index);
GK_API const int64_t *gk_table_times(const gk_table *table);   /* NULL without times */
GK_API const int32_t *gk_table_offsets(const gk_table *table); /* NULL without zones */
GK_API int gk_table_has_dates(const gk_table *table);          /* its times are dates */
GK_API void gk_table_free(gk_table *table);

/* A column's name as its file had it, such as "last" for one that gk_table_read named "close". */
GK_API const char *gk_table_header(const gk_table *table, size_t index);

/* ---- Programs --------------------------------------------------------------------------------------- */

/* Compiles `length` bytes of source, which are copied. `name` stands for the file in messages. A name that
 * the program does not define is taken as a column, and looked up when it runs. */
GK_API gk_status gk_compile(gk_context *ctx, const char *name, const char *source, size_t length,
                            gk_program **out);

/* Takes a population: a program per line, all with the result names of the first sound one. The lines are
 * compiled when they run. A faulty one is then reported as a notice and gives a row of NaN. */
GK_API gk_status gk_compile_population(gk_context *ctx, const char *name, const char *source, size_t length,
                                       gk_program **out);

typedef enum { GK_PARAMS, GK_COLUMNS, GK_OUTS, GK_RESULTS, GK_TABLES, GK_BINS } gk_name_kind;

/* The program's index-th name of a kind, or NULL past the last. */
GK_API const char *gk_program_name(const gk_program *program, gk_name_kind kind, size_t index);
GK_API int gk_program_is_strategy(const gk_program *program);
GK_API void gk_program_free(gk_program *program);

/* The index-th built-in function as "name(arguments)", and its line of help; 0 past the last. */
GK_API int gk_function(gk_context *ctx, size_t index, const char **signature, const char **help);

/* ---- Jobs: a program with its options --------------------------------------------------------------- */

GK_API gk_status gk_job_new(gk_program *program, gk_job **out);

/* Sets an option by the name and in the form that gkrun takes, as in ("fee", "0.002"):
 *     mode precision threads device top by shard sample seed segments
 *     cash fee slippage whole-units fill max-leverage from to bars-per-year metrics
 *     point-value fee-per-unit fee-per-order slippage-points
 * A switch is "1" or "0". Beyond gkrun's:
 *     series      keep each `out`; by default only when the program has no results
 *     bins        keep the bins; by default only when the program has no results and no outs
 *     equity      keep a strategy's equity as one more series, the last
 *     trades      keep a strategy's trades
 *     tile-lanes, tile-bars, optimize    change how the work is done, and never a result */
GK_API gk_status gk_job_set(gk_job *job, const char *option, const char *value);

/* Replaces a parameter's values with "20", "5..50", "1..3:0.25" or "10,20,50". */
GK_API gk_status gk_job_set_param(gk_job *job, const char *name, const char *values);

/* Gives the values of the program's `table name`, in place of any that it lists. They are copied. */
GK_API gk_status gk_job_set_table(gk_job *job, const char *name, const double *values, size_t count);

/* Runs a lane per row of `lanes`, whose columns are named after parameters, in place of the grid. */
GK_API gk_status gk_job_set_lanes(gk_job *job, gk_table *lanes);

/* Counts the lanes that each symbol has, before "shard" and "top" leave any out. */
GK_API gk_status gk_job_lanes(gk_job *job, uint64_t *count);

/* With "segments" set to S, writes S + 1 bars of `data`: the first of each segment, and then their end. */
GK_API gk_status gk_job_segments(gk_job *job, const gk_table *data, size_t *starts);

typedef enum { GK_HOST, GK_DEVICE } gk_memory;

/* Gives memory for values[bars][rows]: the series `name` of the result's rows from `first_row` on, which are
 * all of one symbol. For an array it is values[setting of the parameters][its shape]. It is called during
 * gk_run, on the calling thread. Returning NULL fails the run. */
typedef void *gk_series_fn(void *user, const char *name, gk_dtype dtype, size_t bars, size_t first_row,
                           size_t rows);

/* Has the series written to the caller's memory, and not kept in the result, where their values are then
 * NULL. GK_DEVICE is the job's GPU, and needs a GPU mode. A NULL `fn` undoes this. */
GK_API void gk_job_on_series(gk_job *job, gk_memory memory, gk_series_fn *fn, void *user);

/* Names the cudaStream_t that the caller's device memory is used on; at first it is NULL, CUDA's default
 * stream. A run comes after all that is queued there, and is complete when gk_run returns. */
GK_API void gk_job_set_cuda_stream(gk_job *job, void *stream);

/* Finds what gk_run would refuse, without running. `count` may be 0. */
GK_API gk_status gk_check(gk_job *job, gk_table *const *data, size_t count);

/* Prints a stage of compilation: "ast", "ir", "bytecode" or "cuda". The text lasts as long as the job. */
GK_API gk_status gk_emit(gk_job *job, const char *stage, const char **text);

/* Runs every lane on each of `count` tables, the symbols. */
GK_API gk_status gk_run(gk_job *job, gk_table *const *data, size_t count, gk_result **out);
GK_API void gk_job_free(gk_job *job);

/* ---- Results ---------------------------------------------------------------------------------------- */

/* A row per lane kept. Columns: `symbol` (GK_I64, an index into the data) if there were several, `program`
 * (GK_I64, the line) for a population, the parameters, `place` (GK_I64, counted in C order over the other
 * axes) for an array, then the results. gk_result_keys counts the columns before the results. The table
 * belongs to the result. */
GK_API const gk_table *gk_result_lanes(const gk_result *result);
GK_API size_t gk_result_keys(const gk_result *result);

/* The series of the lane in `row`: *bars values, the first of which is bar *first of its symbol. Past the
 * last series kept, the column's name is NULL. For an array, the values are those of all the places that have
 * the row's parameters, in the array's own shape and order. */
GK_API gk_column gk_result_series(const gk_result *result, size_t row, size_t index, size_t *first,
                                  size_t *bars);

/* The index-th bins of the lane in `row`: *count values of GK_F64. Past the last kept, the name is NULL. */
GK_API gk_column gk_result_bins(const gk_result *result, size_t row, size_t index, size_t *count);

/* A row per closed trade, in the order of the lanes, or NULL unless "trades" was set. Columns: row (of
 * gk_result_lanes), entry_bar, exit_bar, side (1 or -1) and reason as GK_I64; units, entry_price,
 * exit_price, fees and profit as GK_F64. gk_reason spells a reason. */
GK_API const gk_table *gk_result_trades(const gk_result *result);
GK_API const char *gk_reason(int64_t reason);

typedef enum {
    GK_SECONDS_INIT, /* starting CUDA */
    GK_SECONDS_COMPILE,
    GK_SECONDS_UPLOAD,
    GK_SECONDS_KERNEL,
    GK_SECONDS_DOWNLOAD,
    GK_LANES, /* run, whether kept or not */
    GK_LANE_BARS,
    GK_REGISTERS,    /* per thread in the main kernel; 0 on the CPU */
    GK_SHARED_BYTES, /* per block */
    GK_LOCAL_BYTES,  /* per thread */
    GK_CACHE_MISSES, /* modules that NVRTC had to compile */
    GK_FAULTY_LINES, /* of a population */
    GK_ESTIMATE_CPU, /* the wall seconds that `auto` expects of each mode */
    GK_ESTIMATE_INTERP,
    GK_ESTIMATE_JIT
} gk_figure;

GK_API double gk_result_figure(const gk_result *result, gk_figure figure);

/* The mode that ran: "cpu", "interp" or "jit". */
GK_API const char *gk_result_mode(const gk_result *result);

/* What it ran on, such as "NVIDIA H100 80GB HBM3" or "16 threads". */
GK_API const char *gk_result_device(const gk_result *result);
GK_API void gk_result_free(gk_result *result);

/* ---- Streams: a job that takes its bars as they arrive ----------------------------------------------- */

/* Starts every lane of the job before its first bar. `layout` may have no rows: what counts is the names of
 * its columns, its zone, which replaces the bars' offsets, and whether it has dates. Later changes to the job
 * do not reach the stream. The mode "auto" means "cpu". An array, bins, a population and the options top, by,
 * shard, segments, to and trades are refused; metrics, series and equity are ignored. */
GK_API gk_status gk_stream_new(gk_job *job, const gk_table *layout, gk_stream **out);

#define GK_NO_TIME INT64_MIN

/* Runs one bar: a value for each column of the layout, and a time and offset as in gk_table_set_times. Either
 * all of a stream's bars have a time, or all have GK_NO_TIME. A bar that is refused changes nothing. */
GK_API gk_status gk_stream_push(gk_stream *stream, const double *values, int64_t time, int32_t offset);

/* Runs each row of a table in host memory, whose columns are found by the layout's names. `series` is NULL,
 * or receives each `out` as series[out][lane][row]. After GK_CANCELLED, gk_stream_bars tells how many ran. */
GK_API gk_status gk_stream_push_table(gk_stream *stream, const gk_table *bars, double *series);

/* Gives bars of the second symbol `name`, for the columns such as "NAME.close" that the layout lacks. They
 * are copied, and wait until the stream's own bars reach them, as in gk_table_join. Those that are no later
 * than ones given before are passed over. A saved state does not hold them, so give them again after
 * restoring. */
GK_API gk_status gk_stream_join(gk_stream *stream, const char *name, const gk_table *second);

GK_API size_t gk_stream_lanes(const gk_stream *stream);
GK_API size_t gk_stream_bars(const gk_stream *stream);

/* Writes a value for each lane: the parameter, out or result that gk_program_name gives for `kind` and
 * `index`, as a run over the bars so far would end with. Outs and results are NaN before the first bar. */
GK_API gk_status gk_stream_read(gk_stream *stream, gk_name_kind kind, size_t index, double *values);

/* An order that waits for the next bar. A price or distance that it does not have is NaN. With both
 * `in_units` and `is_target`, it is from order(), and its size is added to the position. */
typedef struct {
    double size;   /* signed, as a multiple of the equity; 0 closes the position; NaN if there is no order */
    int in_units;  /* the size is in units instead */
    int is_target; /* it resizes a position on its side, where another order would close that first */
    double limit, stop, sl, tp, trail;
} gk_pending;

/* A lane's account at the close of the last bar. */
typedef struct {
    double position, entry_price, equity;
    double sl, tp, trail;         /* of the open position */
    gk_pending market, buy, sell; /* the market order, and the resting entry of each side */
    double unplaced;              /* orders so far with a NaN size or level, or past max-leverage */
} gk_account;

GK_API gk_status gk_stream_account(gk_stream *stream, size_t lane, gk_account *out);

/* Gives the stream's state as bytes, which last until it is next saved or freed. */
GK_API gk_status gk_stream_save(gk_stream *stream, const void **state, size_t *size);

/* As gk_stream_new, but goes on from a state saved in any mode, by this or an earlier release. One that is
 * damaged, or has another program, precision, lanes or account options, is GK_BAD_INPUT. */
GK_API gk_status gk_stream_restore(gk_job *job, const gk_table *layout, const void *state, size_t size,
                                   gk_stream **out);
GK_API void gk_stream_free(gk_stream *stream);

#ifdef __cplusplus
}
#endif
#endif
