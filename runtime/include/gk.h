/* gk: buffer programs over price series, on the GPU or the CPU, with the same bits on both.
 *
 *     context -> program -> job -+-> result, or stream
 *             -> table ----------+
 *
 * A bar is one row of the data, and a lane is one run of the program over the bars: one combination of
 * parameter values on one symbol.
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
    GK_BAD_USAGE,   /* an option or an argument is at fault */
    GK_BAD_MACHINE, /* no GPU for the mode named, no memory, no disk */
    GK_CANCELLED    /* the progress callback asked to stop */
} gk_status;

/* ---- Context ---------------------------------------------------------------------------------------- */

/* Returns NULL when out of memory. */
GK_API gk_context *gk_context_new(void);
GK_API void gk_context_free(gk_context *ctx);

/* Why the last call failed, as in "a.csv:7: error: the row has no date", or only the cause where there is
 * no file to name. For a mistake in a program, its underlined line follows. The text has no final newline,
 * and lasts until the next call. */
GK_API const char *gk_error(const gk_context *ctx);

/* Receives warnings, and the errors of a population's faulty lines, on the calling thread. */
typedef void gk_notice_fn(void *user, const char *message);
GK_API void gk_on_notice(gk_context *ctx, gk_notice_fn *fn, void *user);

/* During long work, this is called several times a second on the calling thread. `done` is the fraction
 * done, or NaN where that is unknown. Returning nonzero ends the work with GK_CANCELLED. */
typedef int gk_progress_fn(void *user, double done);
GK_API void gk_on_progress(gk_context *ctx, gk_progress_fn *fn, void *user);

/* Tells what gk was built for and what it finds, by calling `fn` with each of these names and a line of text:
 *     built for, driver, nvrtc, gpu 0, gpu 1, ...     of which a build without CUDA has only the first
 *     cpu, interp, jit     "ready", or why not and what to do; with several GPUs, as in "jit on gpu 1"
 * It runs a small program in each mode, and so starts CUDA on every GPU. */
typedef void gk_fact_fn(void *user, const char *name, const char *text);
GK_API gk_status gk_devices(gk_context *ctx, gk_fact_fn *fn, void *user);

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

/* Adds a column. Programs know it by its name in lower case with underscores: "Adj Close" is adj_close.
 * The values are borrowed, so they must stay unchanged as long as the table lasts. */
GK_API gk_status gk_table_add(gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* The same for values in the memory of the job's GPU. A GPU mode reads them in place, so they may change
 * between runs. A column whose address is not a multiple of 32 is first copied within the GPU. */
GK_API gk_status gk_table_add_device(gk_table *table, const char *name, gk_dtype dtype, const void *values);

/* Borrows the bars' times, in nanoseconds since 1970 UTC and oldest first. `offsets` has the seconds by
 * which each bar's local clock is ahead of UTC, such as -18000 in New York's winter, or is NULL for times
 * without a zone. */
GK_API gk_status gk_table_set_times(gk_table *table, const int64_t *times, const int32_t *offsets);

/* The same for ticks, which may share a time. */
GK_API gk_status gk_table_set_ticks(gk_table *table, const int64_t *times, const int32_t *offsets);

/* The same for daily or longer bars that have only a date, each given as its midnight. A date belongs to
 * no zone, and its bar lasts at least that whole day. */
GK_API gk_status gk_table_set_dates(gk_table *table, const int64_t *dates);

/* Replaces the bars' offsets with those of a zone in the system's database, such as "America/New_York", or
 * with a fixed one such as "+05:30". Times without offsets are taken as UTC, and dates stay as they are. Call
 * it after setting the times. */
GK_API gk_status gk_table_set_zone(gk_table *table, const char *zone);

/* Copies in the columns of a second symbol, as "NAME.close" and so on. Each bar gets the values of the
 * latest bar of `second` that had closed by its own close, or NaN if there is none. Call it last, once
 * both tables have their columns, times and zone. docs/data.md says when a bar is taken to close. */
GK_API gk_status gk_table_join(gk_table *table, const char *name, const gk_table *second);

enum { GK_MAX_RANK = 32 };

/* Makes the table an array. Each column then holds all of `shape` in C order, and the bars run along
 * `axis`, so shape[axis] must be the table's rows. With the shape {4, 100, 3} and axis 1, a column is 12
 * series of 100 bars; results call each of the 12 a `place`. Call it before adding columns. */
GK_API gk_status gk_table_set_shape(gk_table *table, const size_t *shape, size_t rank, size_t axis);

/* Gives the rank, or 0 unless the table is an array. `shape` has room for GK_MAX_RANK sizes. */
GK_API size_t gk_table_shape(const gk_table *table, size_t *shape, size_t *axis);

/* Reads one symbol from a .bin, .npy, JSON or CSV file, which may be compressed, or from standard input for
 * "-". `options` is NULL, or names and values in turn, as in {"tz", "UTC", "dtype", "f64", NULL}. The names
 * are gkrun's (columns, dtype, date-format, encoding, tz, axis, wide, symbols) and two more, which take "1":
 *     plain   The file holds named columns of numbers, as for gk_job_set_lanes. Names are
 *             kept as written, and nothing is taken for a time or checked as a price.
 *     list    The file is one row or one column of numbers, which becomes one column of GK_F64. */
GK_API gk_status gk_table_read(gk_context *ctx, const char *path, const char *const *options, gk_table **out);

/* Reads CSV with the same options, but calls `fn` with each bar as soon as its line is complete. The bar
 * is a table of one row, which lasts for that call. Returning nonzero ends the reading with GK_CANCELLED.
 * If the option "symbols" names several, the bars of each come in the file's order, and gk_table_symbol says
 * whose a bar is. */
typedef int gk_bar_fn(void *user, const gk_table *bar);
GK_API gk_status gk_table_follow(gk_context *ctx, const char *path, const char *const *options, gk_bar_fn *fn,
                                 void *user);

/* Reads a list of files and folders, which ends with NULL, and gives a table for each symbol in them. A file
 * may be a panel or an archive of many. The options are those of gk_table_read, with wide and symbols. *out
 * has *count tables and then NULL, and gk_symbols_free frees them all. */
GK_API gk_status gk_read_symbols(gk_context *ctx, const char *const *paths, const char *const *options,
                                 gk_table ***out, size_t *count);
GK_API void gk_symbols_free(gk_table **tables);

typedef enum {
    GK_FRAME_F32,
    GK_FRAME_F64,
    GK_FRAME_I64,
    GK_FRAME_TIMES, /* as in gk_table_set_times, with GK_NO_TIME where one is missing */
    GK_FRAME_TEXT   /* pointers to strings, with NULL where one is missing */
} gk_frame_type;

typedef struct {
    const char *name;        /* NULL or "" for none */
    const char *second_name; /* in a second row of headers, such as yfinance's tickers; else NULL */
    gk_frame_type type;
    const void *values;
    const int32_t *extra; /* NULL; the offsets of times; or by row, an index into the strings, or -1 */
} gk_frame_column;

/* As gk_read_symbols, for the caller's own data frame, which is read by the rules of a CSV file. Its first
 * `levels` columns are its index, which gives only times and symbols. Columns of floats may be borrowed. With
 * the option "array" set to "1", rows without prices stay, and columns without names are not guessed at. */
GK_API gk_status gk_read_frame(gk_context *ctx, const char *name, const gk_frame_column *columns,
                               size_t width, size_t levels, size_t rows, const char *const *options,
                               gk_table ***out, size_t *count);

/* For a table from gk_read_frame, the frame's row of each bar. NULL means that they are the same. */
GK_API const uint32_t *gk_table_origins(const gk_table *table);

/* The symbol, such as "GOOG" for "data/GOOG.csv". For a table that no reader made, it is the name. */
GK_API const char *gk_table_symbol(const gk_table *table);

GK_API const char *gk_table_name(const gk_table *table);
GK_API size_t gk_table_rows(const gk_table *table);
GK_API size_t gk_table_width(const gk_table *table);
GK_API gk_column gk_table_column(const gk_table *table, size_t index);
GK_API const int64_t *gk_table_times(const gk_table *table);   /* NULL without times */
GK_API const int32_t *gk_table_offsets(const gk_table *table); /* NULL without zones */
GK_API int gk_table_has_dates(const gk_table *table);          /* its times are dates */
GK_API int gk_table_has_ticks(const gk_table *table);          /* rows may share a time */
GK_API void gk_table_free(gk_table *table);

/* The index of the column that a program reads as `name`, or -1. So "close" may find one named "last". */
GK_API int gk_table_find(const gk_table *table, const char *name);

/* A column's name as its file had it, such as "last" for one that gk_table_read named "close". */
GK_API const char *gk_table_header(const gk_table *table, size_t index);

/* The same exactly as it was written, such as "Close/Last". */
GK_API const char *gk_table_label(const gk_table *table, size_t index);

/* ---- Programs --------------------------------------------------------------------------------------- */

/* Compiles `length` bytes of source, which are copied. `name` stands for the file in messages. A name that
 * the program does not define is taken as a column, and looked up when it runs. */
GK_API gk_status gk_compile(gk_context *ctx, const char *name, const char *source, size_t length,
                            gk_program **out);

/* Takes a population: one program per line, each of which is a lane. All must have the same result names
 * as the first line that compiles. The lines are compiled when they run; a faulty one is then reported as
 * a notice and gets a row of NaN. */
GK_API gk_status gk_compile_population(gk_context *ctx, const char *name, const char *source, size_t length,
                                       gk_program **out);

/* A run gives a strategy's GK_MORE_RESULTS only when "metrics", "by" or "where" names them. */
typedef enum { GK_PARAMS, GK_COLUMNS, GK_OUTS, GK_RESULTS, GK_TABLES, GK_BINS, GK_MORE_RESULTS } gk_name_kind;

/* The program's index-th name of a kind, or NULL past the last. */
GK_API const char *gk_program_name(const gk_program *program, gk_name_kind kind, size_t index);
GK_API int gk_program_is_strategy(const gk_program *program);
GK_API void gk_program_free(gk_program *program);

/* The source of the strategy that summaries and reports compare with. It buys on the first bar that allows it
 * and holds; or for a portfolio, it keeps equal weights in the symbols that have a price, month by month. */
GK_API const char *gk_baseline(int portfolio);

/* Gives the index-th built-in function as "name(arguments)", with its help. Returns 0 past the last. */
GK_API int gk_function(gk_context *ctx, size_t index, const char **signature, const char **help);

/* ---- Jobs: a program with its options --------------------------------------------------------------- */

GK_API gk_status gk_job_new(gk_program *program, gk_job **out);

/* Sets an option by the name and in the form that gkrun takes, as in ("fee", "0.002"):
 *     mode precision threads device top by where shard sample seed segments portfolio align
 *     search holdout shuffles
 *     cash fee slippage whole-units fill max-leverage from to bars-per-year metrics
 *     point-value fee-per-unit fee-per-order slippage-points
 *     cash-rate borrow-rate short-rate maintenance-margin adjust no-adjust
 * A switch is "1" or "0". Beyond gkrun's:
 *     series      keep each `out`; by default only when the program has no results
 *     bins        keep the bins; by default only when the program has no results and no outs
 *     equity      keep a strategy's equity as one more series, the last
 *     holdings    keep three more before that: holdings.position, holdings.weight and holdings.profit
 *     trades      keep a strategy's trades
 *     fills       keep the fills of a stream's last bar, for gk_stream_fill
 *     shuffle     run on that shuffle of the bars, counted from 1, with no holdout or shuffles after it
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

/* With "portfolio" or "align", or in a program that calls a function across symbols, the symbols share a
 * calendar. Bars are then numbered on that, in series, trades and segments. This gives it as a table with
 * times and no columns, which the caller frees. For any other job it gives NULL. */
GK_API gk_status gk_job_calendar(gk_job *job, gk_table *const *data, size_t count, gk_table **out);

/* With "segments" set to S, writes S + 1 bars of `data`: the first of each segment, and then their end. */
GK_API gk_status gk_job_segments(gk_job *job, const gk_table *data, size_t *starts);

typedef enum { GK_HOST, GK_DEVICE } gk_memory;

/* Returns memory for the series `name`, laid out as values[bars][rows]. The rows are those of the result
 * from `first_row` on, and are all of one symbol or of one calendar. Where a row has several series (see
 * gk_result_series_width), they lie side by side, and `rows` counts them all. For an array, the layout is
 * instead values[combination of parameters][the array's shape]. gk_run calls this on the calling thread.
 * Returning NULL fails the run. */
typedef void *gk_series_fn(void *user, const char *name, gk_dtype dtype, size_t bars, size_t first_row,
                           size_t rows);

/* Makes runs write their series to memory from `fn`. gk_result_series then gives NULL values. GK_DEVICE
 * means memory on the job's GPU, and needs a GPU mode. A NULL `fn` undoes this. */
GK_API void gk_job_on_series(gk_job *job, gk_memory memory, gk_series_fn *fn, void *user);

/* Names the cudaStream_t on which the caller uses its device memory. The default is NULL, CUDA's default
 * stream. A run waits for all the work queued there, and is complete when gk_run returns. */
GK_API void gk_job_set_cuda_stream(gk_job *job, void *stream);

/* Fails as gk_run would on a faulty job or data, but runs nothing. `count` may be 0. */
GK_API gk_status gk_check(gk_job *job, gk_table *const *data, size_t count);

/* Prints a stage of compilation: "ast", "ir", "bytecode" or "cuda". The text lasts as long as the job. */
GK_API gk_status gk_emit(gk_job *job, const char *stage, const char **text);

/* Runs every lane on each of `count` tables, the symbols. */
GK_API gk_status gk_run(gk_job *job, gk_table *const *data, size_t count, gk_result **out);
GK_API void gk_job_free(gk_job *job);

/* ---- Results ---------------------------------------------------------------------------------------- */

/* A table with a row for each lane kept, which belongs to the result. Its first gk_result_keys columns
 * identify the lane, and the program's results follow. The keys are, in order:
 *     symbol      GK_I64, an index into the data; only if there were several tables, and no "portfolio"
 *     program     GK_I64, the line; only for a population
 *     each parameter
 *     place       GK_I64, counted in C order over the axes other than the bars'; only for an array */
GK_API const gk_table *gk_result_lanes(const gk_result *result);
GK_API size_t gk_result_keys(const gk_result *result);

/* The type in which a row's lane computed the index-th column. It may be GK_F32 in a column that another
 * symbol, or another line of a population, makes GK_F64. */
GK_API gk_dtype gk_result_dtype(const gk_result *result, size_t row, size_t index);

/* The index-th series of the lane in `row`. It has *bars values, starting at bar *first of the lane's
 * symbol. Past the last series kept, the name is NULL. For an array, the values cover every place that has
 * this row's parameters, in the array's own shape and order. */
GK_API gk_column gk_result_series(const gk_result *result, size_t row, size_t index, size_t *first,
                                  size_t *bars);

/* How many series of that index each row has, one after another. A portfolio has one for each symbol, but
 * only one of the equity that the option "equity" keeps. Any other run has 1. */
GK_API size_t gk_result_series_width(const gk_result *result, size_t index);

/* The index-th bins of the lane in `row`: *count values of GK_F64. Past the last kept, the name is NULL. */
GK_API gk_column gk_result_bins(const gk_result *result, size_t row, size_t index, size_t *count);

/* A row per closed trade, in the order of the lanes, or NULL unless "trades" was set. Columns: row (of
 * gk_result_lanes), entry_bar, exit_bar, side (1 or -1) and reason as GK_I64; units, entry_price,
 * exit_price, fees and profit as GK_F64; and for a portfolio, symbol as GK_I64. gk_reason spells a reason. */
GK_API const gk_table *gk_result_trades(const gk_result *result);
GK_API const char *gk_reason(int64_t reason);

/* Makes runs give their trades to `fn` as they come, many at a time, in order and on the calling thread. Of
 * the unfinished result, `fn` may read gk_result_trades and the keys of their lanes. Returning nonzero ends
 * the run with GK_CANCELLED. The finished result has the trades that are left, which in a small run or a
 * search are all of them. A NULL `fn` undoes this. */
typedef int gk_trades_fn(void *user, const gk_result *result);
GK_API void gk_job_on_trades(gk_job *job, gk_trades_fn *fn, void *user);

typedef enum {
    GK_SECONDS_INIT, /* starting CUDA */
    GK_SECONDS_COMPILE,
    GK_SECONDS_UPLOAD,
    GK_SECONDS_KERNEL,
    GK_SECONDS_DOWNLOAD,
    GK_LANES, /* lanes that ran, whether kept or not */
    GK_LANE_BARS,
    GK_REGISTERS,    /* per thread in the main kernel; 0 on the CPU */
    GK_SHARED_BYTES, /* per block */
    GK_LOCAL_BYTES,  /* per thread */
    GK_CACHE_MISSES, /* modules that NVRTC had to compile */
    GK_FAULTY_LINES, /* of a population */
    GK_ESTIMATE_CPU, /* the wall seconds that `auto` expects of each mode */
    GK_ESTIMATE_INTERP,
    GK_ESTIMATE_JIT,
    GK_UNPLACED, /* orders that were not placed, over all the lanes that ran */
    GK_STOPPED   /* 1 if the progress callback cut a search or its shuffles short */
} gk_figure;

GK_API double gk_result_figure(const gk_result *result, gk_figure figure);

/* The mode that ran: "cpu", "interp" or "jit". */
GK_API const char *gk_result_mode(const gk_result *result);

/* What it ran on, such as "NVIDIA H100 80GB HBM3" or "16 threads". */
GK_API const char *gk_result_device(const gk_result *result);
GK_API void gk_result_free(gk_result *result);

/* ---- Searches --------------------------------------------------------------------------------------- */

/* gk_run carries out "search", "holdout" and "shuffles". After the results of its lanes come the columns
 * `score` if "by" is more than a result's name, `holdout_NAME` for each of those, and `p_value`. Where the
 * progress callback stops a search that has winners, gk_run gives those and GK_OK, and sets the figure
 * GK_STOPPED. */

enum {
    GK_SEARCH_TOP = 10,     /* the winners of a search without "top" */
    GK_MOST_WINNERS = 10000 /* that gkrun and the Python package write as files */
};

/* Names the column of the results that ranks the lanes, or gives NULL if the job ranks none. *sign is -1 if
 * the smallest value is best, and else 1. The name lasts until the next call on the job. */
GK_API gk_status gk_job_score(gk_job *job, const char **column, int *sign);

/* The `best` score after each generation, beside the count of `lanes` by then; NULL without "search". A long
 * search has one row for several generations. */
GK_API const gk_table *gk_result_generations(const gk_result *result);

/* The `best` score on each shuffle, which is NaN if no lane met "where"; NULL without "shuffles". */
GK_API const gk_table *gk_result_shuffles(const gk_result *result);

/* The p-value of a score, given the best scores of `count` shuffles. It is for a caller that has spread those
 * over machines, with the option "shuffle". */
GK_API double gk_p_value(double score, const double *best, size_t count);

/* Writes a lane as a program without choices, which gives the same results. `keys` are those of its row, from
 * `program` or else from the first parameter on. The text lasts until the next call on the job. */
GK_API gk_status gk_plain_program(gk_job *job, const double *keys, const char **text);

/* The progress callback of a search may call these two. The first gives the best score so far, or NaN. The
 * second gives the search's state as of its last whole generation, which lasts until the next call on the
 * job. */
GK_API double gk_job_best(const gk_job *job);
GK_API gk_status gk_job_save_search(gk_job *job, const void **state, size_t *size);

/* Has the job's runs carry on from a copy of such a state, in any mode; or from the start again, for NULL.
 * gk_run gives GK_BAD_INPUT if the state is damaged, or is of another program, other data or other
 * options. */
GK_API gk_status gk_job_resume_search(gk_job *job, const void *state, size_t size);

/* ---- Merging the results of shards ------------------------------------------------------------------ */

/* Writes the indexes of `values` to `order`, best first, as "top" ranks lanes: larger before smaller, NaN
 * last, and of equal values the earlier first. Multiply them by the sign from gk_job_score first. */
GK_API void gk_rank(const double *values, size_t count, size_t *order);

/* Gives the notice that a run of the program `name` gives when its figure GK_UNPLACED is `count`, if any. A
 * caller that adds up that figure over shards can so warn once, of the total. */
GK_API void gk_warn_unplaced(gk_context *ctx, const char *name, double count);

/* ---- Comparing the modes ---------------------------------------------------------------------------- */

/* Runs a job as gk_run does, and adds a row about that run to the table *runs. Call it once for each mode,
 * with jit last, setting the job's "mode" in between. On the first call, pass NULL as `first` and in *runs.
 * On later calls, `first` is the first call's result, and the new answers are checked against it.
 *
 * The table has the numeric columns of `gkrun --compare`, and last `compared`, the number of values checked.
 * A difference is also reported as a notice. The caller frees *runs, even after a failure. */
GK_API gk_status gk_compare(gk_job *job, gk_table *const *data, size_t count, const gk_result *first,
                            gk_table **runs, gk_result **out);

/* ---- Streams: a job that takes its bars as they arrive ----------------------------------------------- */

/* Makes a stream that has seen no bars. `layout` needs no rows: it gives the names of the columns, whether
 * the bars are dates, and any zone, which replaces the bars' offsets. Later changes to the job do not
 * affect the stream. The mode "auto" means "cpu". An array, bins, a population and the options top, by,
 * where, search, holdout, shuffles, shard, segments, to and trades are refused; metrics, series and equity
 * are ignored. */
GK_API gk_status gk_stream_new(gk_job *job, const gk_table *layout, gk_stream **out);

#define GK_NO_TIME INT64_MIN

/* Runs one bar: a value for each column of the layout, and a time and offset as in gk_table_set_times. Either
 * all of a stream's bars have a time, or all have GK_NO_TIME. A bar that is refused changes nothing. */
GK_API gk_status gk_stream_push(gk_stream *stream, const double *values, int64_t time, int32_t offset);

/* Runs each row of a table in host memory, whose columns are found by the layout's names. `series` is NULL,
 * or receives each `out` as series[out][lane][row]. After GK_CANCELLED, gk_stream_bars tells how many ran. */
GK_API gk_status gk_stream_push_table(gk_stream *stream, const gk_table *bars, double *series);

/* Gives bars of the second symbol `name`, which supply columns such as "NAME.close" that the layout lacks.
 * They are copied, and are read once the stream's own bars reach them, as in gk_table_join. Bars that are
 * no later than ones given before are ignored. A saved state does not hold them, so give them again after
 * restoring. */
GK_API gk_status gk_stream_join(gk_stream *stream, const char *name, const gk_table *second);

GK_API size_t gk_stream_lanes(const gk_stream *stream);
GK_API size_t gk_stream_bars(const gk_stream *stream);

/* Writes one value for each lane: that of the parameter, out or result (GK_MORE_RESULTS too) which
 * gk_program_name names for `kind` and `index`. It is the value that a run over the bars so far would end
 * with. Outs and results are NaN before the first bar. */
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

/* The arguments of an order that gk_pending lacks. Each is NaN if the order does not have it. */
typedef struct {
    double sl_frac, tp_frac, trail_frac, band;
} gk_fractions;

/* Writes them for the market order, the resting buy and the resting sell, in that order. */
GK_API gk_status gk_stream_fractions(gk_stream *stream, size_t lane, gk_fractions *three);

/* A purchase or a sale. An order that reverses the position is two: one closes, and one opens. */
typedef struct {
    double units; /* negative for a sale */
    double price;
    int64_t reason; /* see gk_reason */
} gk_fill;

/* Gives the index-th fill of the last bar pushed. Past the last, its units are 0. The job must have the
 * option "fills". */
GK_API gk_status gk_stream_fill(gk_stream *stream, size_t lane, size_t index, gk_fill *out);

/* Gives the stream's state as bytes, which last until it is next saved or freed. */
GK_API gk_status gk_stream_save(gk_stream *stream, const void **state, size_t *size);

/* As gk_stream_new, but continues from a state saved in any mode, by this or an earlier release. The
 * status is GK_BAD_INPUT if the state is damaged, or was saved with another program, precision, lanes or
 * account options. */
GK_API gk_status gk_stream_restore(gk_job *job, const gk_table *layout, const void *state, size_t size,
                                   gk_stream **out);

/* As gk_stream_restore, or if `state` is NULL as gk_stream_new, for a stream that takes a bar of `count`
 * symbols at once. They share a calendar, and with the option "portfolio" an account. In such a stream:
 *     gk_stream_push takes values[symbol][column], with NaN in every column of a symbol that has no bar;
 *     gk_stream_push_table takes an array with times, of the shape {bars, count};
 *     each combination of parameters has a lane for each symbol, in their order. */
GK_API gk_status gk_stream_of_symbols(gk_job *job, const gk_table *layout, const char *const *symbols,
                                      size_t count, const void *state, size_t size, gk_stream **out);

/* Says that no further bar of a symbol will come. A portfolio closes its position on the next bar, as a run
 * does where a symbol's data ends. */
GK_API gk_status gk_stream_delist(gk_stream *stream, size_t symbol);

GK_API void gk_stream_free(gk_stream *stream);

#ifdef __cplusplus
}
#endif
#endif
