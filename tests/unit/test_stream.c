/* Streams. With the argument `gpu`, it runs only the GPU modes, and exits with 77 if there is no GPU. */
#include "tests/support/host_engines.h"
#include "tests/support/need_gpu.h"
#include "tests/support/stream_check.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { BARS = 120, SAVED_BARS = 61, COLUMNS = 5 };
#define DAY (86400 * INT64_C(1000000000))
#define EVERYTHING "tests/state/everything.gk"

static gk_context *ctx;
static gk_table *data;

/* The linker sends the library's allocations here. */
static atomic_size_t allocations;
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size);

void *__wrap_malloc(size_t size)
{
    allocations++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    allocations++;
    return __real_calloc(count, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#define OK(call)                                                                                             \
    do {                                                                                                     \
        if ((call) != GK_OK) fail_msg("%s", gk_error(ctx));                                                  \
    } while (0)

#define REFUSED(call, status, words)                                                                         \
    do {                                                                                                     \
        assert_int_equal(call, status);                                                                      \
        if (!strstr(gk_error(ctx), words)) fail_msg("%s", gk_error(ctx));                                    \
    } while (0)

/* The sample state was saved on these very bars. */
static int make_data(void **state)
{
    (void)state;
    static const char *const names[COLUMNS] = {"open", "high", "low", "close", "volume"};
    static double prices[COLUMNS][BARS];
    static int64_t times[BARS];
    uint32_t random = 1;
    double close = 100, draws[COLUMNS];
    for (int bar = 0; bar < BARS; bar++) {
        for (int i = 0; i < COLUMNS; i++)
            draws[i] = ((random = random * 1664525 + 1013904223) >> 16) / 65535.0;
        double open = prices[0][bar] = close + draws[0] - 0.5;
        close = prices[3][bar] = open + 3 * draws[3] - 1.5;
        prices[1][bar] = fmax(open, close) + draws[1];
        prices[2][bar] = fmin(open, close) - draws[2];
        prices[4][bar] = 10 + 10 * draws[4];
        times[bar] = (19723 + bar + bar / 5 * 2) * DAY; /* weekdays, from 2024-01-01 */
    }
    ctx = gk_context_new();
    int status = gk_table_new(ctx, "data", BARS, &data) || gk_table_set_times(data, times, NULL);
    for (int i = 0; i < COLUMNS; i++) status = status || gk_table_add(data, names[i], GK_F64, prices[i]);
    return status;
}

static int free_data(void **state)
{
    (void)state;
    gk_table_free(data);
    gk_context_free(ctx);
    return 0;
}

typedef struct {
    char at[1 << 20];
    size_t size;
} bytes;

static const bytes *contents(const char *path)
{
    static bytes all;
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    all.size = fread(all.at, 1, sizeof all.at - 1, file);
    all.at[all.size] = '\0';
    assert_int_equal(fclose(file), 0);
    return &all;
}

/* The source is followed by options and their values, and NULL. */
static gk_job *job_of(const char *source, ...)
{
    gk_program *program;
    gk_job *job;
    OK(gk_compile(ctx, "test.gk", source, strlen(source), &program));
    OK(gk_job_new(program, &job));
    gk_program_free(program);
    va_list options;
    va_start(options, source);
    for (const char *name; (name = va_arg(options, const char *));)
        OK(gk_job_set(job, name, va_arg(options, const char *)));
    va_end(options);
    return job;
}

static gk_job *everything(const char *precision)
{
    return job_of(contents(EVERYTHING)->at, "mode", "cpu", "series", "1", "fee", "0.001", "from",
                  "2024-01-20", "precision", precision, NULL);
}

static gk_result *batch_of(gk_job *job)
{
    gk_result *result;
    OK(gk_run(job, &data, 1, &result));
    return result;
}

static gk_stream *stream_of(gk_job *job)
{
    gk_stream *stream;
    OK(gk_stream_new(job, data, &stream));
    gk_job_free(job);
    return stream;
}

static void no_difference(const char *difference)
{
    if (difference) fail_msg("%s", difference);
}

static void push_price(gk_stream *stream, double price)
{
    OK(gk_stream_push(stream, (double[]){price, price, price, price, 1}, GK_NO_TIME, 0));
}

static double read_one(gk_stream *stream, gk_name_kind kind)
{
    double value;
    OK(gk_stream_read(stream, kind, 0, &value));
    return value;
}

/* ---- The same bits ---------------------------------------------------------------------------------- */

static void resumes_at_any_bar(void **state)
{
    (void)state;
    for (int f32 = 0; f32 < 2; f32++) {
        gk_job *job = everything(f32 ? "f32" : "f64");
        gk_result *batch = batch_of(job);
        no_difference(restored_stream_differs(job, data, f32 ? 5 : 1, batch));
        gk_result_free(batch);
        gk_job_free(job);
    }
}

static void use_interp(gk_job *job)
{
    OK(gk_job_set(job, "mode", "interp"));
}

static void use_jit(gk_job *job)
{
    OK(gk_job_set(job, "mode", "jit"));
}

/* Starts on the CPU, goes on in the other mode beside it, and then both have the same state. */
static void hand_over(gk_job *job, void (*use_mode)(gk_job *))
{
    gk_result *batch = batch_of(job);
    gk_stream *first, *second;
    const void *saved[2];
    size_t size[2];
    OK(gk_stream_new(job, data, &first));
    no_difference(stream_differs(first, data, 37, batch));
    OK(gk_stream_save(first, &saved[0], &size[0]));
    use_mode(job);
    OK(gk_stream_restore(job, data, saved[0], size[0], &second));
    gk_job_free(job);
    no_difference(stream_differs(second, data, BARS, batch));
    no_difference(stream_differs(first, data, BARS, batch));
    OK(gk_stream_save(first, &saved[0], &size[0]));
    OK(gk_stream_save(second, &saved[1], &size[1]));
    assert_int_equal(size[0], size[1]);
    assert_memory_equal(saved[0], saved[1], size[0]);
    gk_stream_free(first);
    gk_stream_free(second);
    gk_result_free(batch);
}

/* Generated code has a form for each: no state, little state, much. */
static void moves_between_modes(void **state)
{
    void (*const *use_mode)(gk_job *) = *state;
    static const char *const sources[] = {"out x = close - open; result y = x * 2",
                                          "param k = 1..300; var s = 0; s += close * k; out s; result s"};
    for (size_t i = 0; i < 2; i++)
        hand_over(job_of(sources[i], "mode", "cpu", "series", "1", NULL), *use_mode);
    hand_over(everything("f64"), *use_mode);
}

/* ---- The stored format ------------------------------------------------------------------------------ */

/* Makes a new sample. One that exists has been released, and is never written over. */
static void write_sample(gk_job *job, const gk_result *batch, const char *path)
{
    gk_stream *stream;
    const void *saved;
    size_t size;
    OK(gk_stream_new(job, data, &stream));
    no_difference(stream_differs(stream, data, SAVED_BARS, batch));
    OK(gk_stream_save(stream, &saved, &size));
    FILE *file = fopen(path, "wbx");
    assert_true(file && fwrite(saved, 1, size, file) == size && !fclose(file));
    gk_stream_free(stream);
}

/* If this fails, streams that users have saved no longer open: see "The state format" in docs/library.md. */
static void open_sample(gk_job *job, const char *name)
{
    gk_result *batch = batch_of(job);
    gk_stream *stream;
    const char *wanted = getenv("GK_WRITE_STATE");
    if (wanted && !strcmp(wanted, name)) write_sample(job, batch, name);
    const bytes *sample = contents(name);
    OK(gk_stream_restore(job, data, sample->at, sample->size, &stream));
    assert_int_equal(gk_stream_bars(stream), SAVED_BARS);
    no_difference(stream_differs(stream, data, BARS, batch));
    gk_stream_free(stream);
    gk_result_free(batch);
    gk_job_free(job);
}

static void opens_version_1(void **state)
{
    (void)state;
    open_sample(everything("f64"), "tests/state/version1.state");
    open_sample(job_of(contents("tests/state/periods.gk")->at, "mode", "cpu", "series", "1", "point-value",
                       "2", "fee-per-order", "1", NULL),
                "tests/state/periods.state");
    open_sample(job_of(contents("tests/state/cash_flows.gk")->at, "mode", "cpu", "series", "1",
                       "bars-per-year", "252", "cash-rate", "0.03", "borrow-rate", "0.06", "short-rate",
                       "0.1", "maintenance-margin", "0.2", NULL),
                "tests/state/cash_flows.state");
}

/* Saved streams lack this state, so none of them would open if a program came to keep it. */
static void keeps_nothing_for_the_dead_side_of_a_built_in(void **state)
{
    (void)state;
    const void *saved;
    size_t size;
    gk_stream *stream =
        stream_of(job_of("out a = kama(close, 1) + nz(0.1, sma(close, 5)) + ema(close, 3)", NULL));
    push_price(stream, 1);
    OK(gk_stream_save(stream, &saved, &size));
    assert_non_null(memmem(saved, size, "ema()", strlen("ema()")));
    assert_null(memmem(saved, size, "kama()", strlen("kama()")));
    assert_null(memmem(saved, size, "sma()", strlen("sma()")));
    gk_stream_free(stream);
}

#define SMALL "param n = 2\nif close > sma(close, n) { long() }"

static bytes *small_state(void)
{
    static bytes copy;
    const void *saved;
    gk_stream *stream = stream_of(job_of(SMALL, NULL));
    for (int i = 1; i < 5; i++) push_price(stream, i);
    OK(gk_stream_save(stream, &saved, &copy.size));
    memcpy(copy.at, saved, copy.size);
    gk_stream_free(stream);
    return &copy;
}

static gk_status restore(gk_job *job, const bytes *saved)
{
    gk_stream *stream;
    gk_status status = gk_stream_restore(job, data, saved->at, saved->size, &stream);
    assert_true(!status == (stream != NULL));
    gk_stream_free(stream);
    gk_job_free(job);
    return status;
}

static void belongs_to_one_job(void **state)
{
    (void)state;
    const bytes *saved = small_state();
    OK(restore(job_of("# Reworded\r\nparam n=2; if close>sma(close,n) {\n  long()  # here\n}\n",
                      "bars-per-year", "12", NULL),
               saved));
    REFUSED(restore(job_of("param n = 2\nif close < sma(close, n) { long() }", NULL), saved), GK_BAD_INPUT,
            "another program");
    REFUSED(restore(job_of(SMALL, "fee", "0.01", NULL), saved), GK_BAD_INPUT,
            "option fee at 0, and this job has 0.01");
    REFUSED(restore(job_of(SMALL, "precision", "f32", NULL), saved), GK_BAD_INPUT, "precision at 64");
    gk_job *job = job_of(SMALL, NULL);
    OK(gk_job_set_param(job, "n", "3"));
    REFUSED(restore(job, saved), GK_BAD_INPUT, "param n at 2, and this job has 3");
    job = job_of(SMALL, NULL);
    OK(gk_job_set_param(job, "n", "2,3"));
    REFUSED(restore(job, saved), GK_BAD_INPUT, "with 1 lane, and this job has 2");
}

static void seal(bytes *saved)
{
    memcpy(saved->at + saved->size - 8, &(uint64_t){XXH64(saved->at, saved->size - 8, 0)}, 8);
}

static void refuses_damage(void **state)
{
    (void)state;
    bytes *saved = small_state();
    size_t whole = saved->size;
    for (size_t i = 0; i < whole; i += 7) {
        saved->at[i] ^= 4;
        REFUSED(restore(job_of(SMALL, NULL), saved), GK_BAD_INPUT, i < 8 ? "not the saved state" : "damaged");
        saved->at[i] ^= 4;
        saved->size = i;
        REFUSED(restore(job_of(SMALL, NULL), saved), GK_BAD_INPUT,
                i < 8 ? "not the saved state" : "cut short");
        saved->size = whole;
    }
    char *name = memmem(saved->at, whole, "sma()/_mean()/x", 15);
    assert_non_null(name);
    *name = 'e';
    seal(saved);
    REFUSED(restore(job_of(SMALL, NULL), saved), GK_BAD_INPUT, "lacks 'sma()/_mean()/x'");
    name[-1] = 0x7f; /* its length */
    seal(saved);
    REFUSED(restore(job_of(SMALL, NULL), saved), GK_BAD_INPUT, "damaged");
    saved->at[8] = 2;
    seal(saved);
    REFUSED(restore(job_of(SMALL, NULL), saved), GK_BAD_INPUT, "version 2");
}

/* ---- Pushing and reading ---------------------------------------------------------------------------- */

static void shows_the_account(void **state)
{
    (void)state;
    gk_account a;
    gk_stream *stream = stream_of(job_of("if bar == 0 { long(0.5, sl = 8, trail = 3); short(nan) }\n"
                                         "if bar == 1 { short(units = 7, limit = 30, tp = 5) }\n"
                                         "if bar == 2 { target(0.25) }",
                                         NULL));
    OK(gk_stream_account(stream, 0, &a));
    assert_true(a.equity == 10000 && a.position == 0 && isnan(a.entry_price) && isnan(a.market.size));
    push_price(stream, 9);
    OK(gk_stream_account(stream, 0, &a));
    assert_true(a.market.size == 0.5 && !a.market.in_units && a.market.sl == 8 && a.market.trail == 3);
    assert_true(isnan(a.market.tp) && isnan(a.buy.size) && isnan(a.sell.size) && isnan(a.sl) &&
                a.unplaced == 1);
    push_price(stream, 10);
    OK(gk_stream_account(stream, 0, &a));
    assert_true(a.position == 500 && a.entry_price == 10 && a.sl == 8 && a.trail == 3 &&
                isnan(a.market.size));
    assert_true(a.sell.size == -7 && a.sell.in_units && a.sell.limit == 30 && isnan(a.sell.stop) &&
                a.sell.tp == 5);
    push_price(stream, 12);
    OK(gk_stream_account(stream, 0, &a));
    assert_true(a.equity == 11000 && a.market.size == 0.25 && a.market.is_target && isnan(a.sell.size));
    REFUSED(gk_stream_account(stream, 1, &a), GK_BAD_USAGE, "no lane 1");
    gk_stream_free(stream);
}

static void shows_fractions_and_fills(void **state)
{
    (void)state;
    static const char source[] =
        "if bar == 0 { long(units = 2, sl_frac = 0.1) }\nif bar == 1 { target(0.5, band = 0.2) }";
    gk_fractions three[3];
    gk_fill fill;
    gk_stream *stream = stream_of(job_of(source, NULL));
    REFUSED(gk_stream_fill(stream, 0, 0, &fill), GK_BAD_USAGE, "keeps no fills");
    gk_stream_free(stream);

    stream = stream_of(job_of(source, "fills", "1", NULL));
    OK(gk_stream_fill(stream, 0, 0, &fill));
    assert_true(fill.units == 0);
    push_price(stream, 9);
    OK(gk_stream_fractions(stream, 0, three));
    assert_true(three[0].sl_frac == 0.1 && isnan(three[0].band) && isnan(three[1].sl_frac));
    push_price(stream, 10);
    OK(gk_stream_fractions(stream, 0, three));
    assert_true(three[0].band == 0.2 && isnan(three[0].sl_frac));
    OK(gk_stream_fill(stream, 0, 0, &fill));
    assert_true(fill.units == 2 && fill.price == 10);
    assert_string_equal(gk_reason(fill.reason), "order");
    OK(gk_stream_fill(stream, 0, 1, &fill));
    assert_true(fill.units == 0);
    REFUSED(gk_stream_fill(stream, 1, 0, &fill), GK_BAD_USAGE, "no lane 1");
    gk_stream_free(stream);
}

static void push_allocates_nothing(void **state)
{
    (void)state;
    gk_job *job = job_of(contents(EVERYTHING)->at, NULL);
    OK(gk_job_set_param(job, "n", "5"));
    OK(gk_job_set_param(job, "kind", "1"));
    size_t before = allocations;
    gk_stream *stream = stream_of(job);
    assert_true(allocations > before);
    before = allocations;
    for (int bar = 0; bar < 50; bar++) {
        OK(gk_stream_push(stream, (double[]){10, 12, 9, 10 + bar % 3, 1}, bar * DAY, 0));
        OK(gk_stream_account(stream, 0, &(gk_account){0}));
        assert_true(read_one(stream, GK_RESULTS) > 0 && !isnan(read_one(stream, GK_OUTS)));
    }
    assert_int_equal(allocations, before);
    gk_stream_free(stream);
}

static void a_refused_bar_changes_nothing(void **state)
{
    (void)state;
    static const double ones[COLUMNS] = {1, 1, 1, 1, 1};
    gk_table *other;
    gk_stream *stream = stream_of(job_of("out total = cumsum(close)", NULL));
    assert_true(isnan(read_one(stream, GK_OUTS)));
    OK(gk_stream_push(stream, ones, 30000 * DAY, 0));
    REFUSED(gk_stream_push(stream, ones, 30000 * DAY, 0), GK_BAD_INPUT, "bar 1 is not later");
    REFUSED(gk_stream_push(stream, ones, GK_NO_TIME, 0), GK_BAD_INPUT, "bar 1 has no time");
    REFUSED(gk_stream_push_table(stream, data, NULL), GK_BAD_INPUT, "bar 1 is not later");
    OK(gk_table_new(ctx, "other", 1, &other));
    OK(gk_table_add(other, "open", GK_F64, ones));
    REFUSED(gk_stream_push_table(stream, other, NULL), GK_BAD_INPUT, "column 'close'");
    REFUSED(gk_stream_read(stream, GK_OUTS, 1, &(double){0}), GK_BAD_USAGE, "index 1");
    REFUSED(gk_stream_account(stream, 0, &(gk_account){0}), GK_BAD_USAGE, "no account");
    OK(gk_stream_push(stream, ones, 30001 * DAY, 0));
    assert_true(gk_stream_bars(stream) == 2 && read_one(stream, GK_OUTS) == 2);
    gk_stream_free(stream);

    stream = stream_of(job_of("out d = weekday", NULL));
    REFUSED(gk_stream_push(stream, ones, GK_NO_TIME, 0), GK_BAD_INPUT, "'weekday' needs one");
    gk_stream_free(stream);
    gk_job *job = job_of("result x = close", NULL);
    REFUSED(gk_stream_new(job, other, &stream), GK_BAD_INPUT, "unknown name 'close'");
    OK(gk_job_set(job, "top", "1"));
    REFUSED(gk_stream_new(job, data, &stream), GK_BAD_USAGE, "does not take --top");
    gk_job_free(job);
    gk_table_free(other);
}

static int stop(void *user, double done)
{
    (void)user;
    return done > 0.4;
}

static void goes_on_after_a_cancel(void **state)
{
    (void)state;
    gk_job *job = job_of("out m = sma(close, 9)", "tile-bars", "10", NULL);
    gk_result *batch = batch_of(job);
    gk_stream *stream = stream_of(job);
    gk_on_progress(ctx, stop, NULL);
    assert_int_equal(gk_stream_push_table(stream, data, NULL), GK_CANCELLED);
    gk_on_progress(ctx, NULL, NULL);
    assert_int_equal(gk_stream_bars(stream), 50);
    no_difference(stream_differs(stream, data, BARS, batch));
    gk_stream_free(stream);
    gk_result_free(batch);
}

int main(int argc, char **argv)
{
    static void (*modes[])(gk_job *) = {use_host_interp, use_host_jit, use_interp, use_jit};
    const struct CMUnitTest on_gpu[] = {cmocka_unit_test_prestate(moves_between_modes, &modes[2]),
                                        cmocka_unit_test_prestate(moves_between_modes, &modes[3])};
    const struct CMUnitTest on_host[] = {cmocka_unit_test(resumes_at_any_bar),
                                         cmocka_unit_test_prestate(moves_between_modes, &modes[0]),
                                         cmocka_unit_test_prestate(moves_between_modes, &modes[1]),
                                         cmocka_unit_test(opens_version_1),
                                         cmocka_unit_test(keeps_nothing_for_the_dead_side_of_a_built_in),
                                         cmocka_unit_test(belongs_to_one_job),
                                         cmocka_unit_test(refuses_damage),
                                         cmocka_unit_test(shows_the_account),
                                         cmocka_unit_test(shows_fractions_and_fills),
                                         cmocka_unit_test(push_allocates_nothing),
                                         cmocka_unit_test(a_refused_bar_changes_nothing),
                                         cmocka_unit_test(goes_on_after_a_cancel)};
    if (argc < 2 || strcmp(argv[1], "gpu") != 0) return cmocka_run_group_tests(on_host, make_data, free_data);
    need_gpu("jit");
    return cmocka_run_group_tests(on_gpu, make_data, free_data);
}
