/* Runs jobs with columns and series in the caller's memory, and compares them with ordinary runs. The suite
 * that includes this says how to make, read and free that memory. */
#ifndef GK_CALLERS_MEMORY_H
#define GK_CALLERS_MEMORY_H

#include "gk.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { BARS = 1003, MOST_SERIES = 8 };

typedef struct {
    gk_memory memory;
    void (*use_mode)(gk_job *job);
    void *(*copy_in)(const void *values, size_t bytes); /* returns new memory, aligned to 32 bytes */
    void (*copy_out)(void *to, const void *from, size_t bytes);
    void (*release)(void *memory);
} memory_kind;

typedef struct {
    const char *source;
    const char *options[7];
    bool population;
} scenario;

typedef struct {
    const memory_kind *where;
    struct {
        void *values;
        gk_dtype dtype;
        size_t bars, first_row, rows;
    } at[MOST_SERIES];
    size_t count;
} given;

static gk_context *ctx;

#define OK(call)                                                                                             \
    do {                                                                                                     \
        if ((call) != GK_OK) fail_msg("%s", gk_error(ctx));                                                  \
    } while (0)

static size_t size_of(gk_dtype dtype)
{
    return dtype == GK_F32 ? sizeof(float) : sizeof(double);
}

static double value_at(const void *values, gk_dtype dtype, size_t index)
{
    return dtype == GK_F32 ? ((const float *)values)[index] : ((const double *)values)[index];
}

static void *give(void *user, const char *name, gk_dtype dtype, size_t bars, size_t first_row, size_t rows)
{
    given *g = user;
    assert_string_equal(name, "x");
    assert_true(g->count < MOST_SERIES);
    void *zeros = calloc(bars * rows, size_of(dtype));
    g->at[g->count].values = g->where->copy_in(zeros, bars * rows * size_of(dtype));
    g->at[g->count].dtype = dtype;
    g->at[g->count].bars = bars;
    g->at[g->count].first_row = first_row;
    g->at[g->count].rows = rows;
    free(zeros);
    return g->at[g->count++].values;
}

static gk_job *job_of(const scenario *s)
{
    gk_program *program;
    gk_job *job;
    OK((s->population ? gk_compile_population : gk_compile)(ctx, "test.gk", s->source, strlen(s->source),
                                                            &program));
    OK(gk_job_new(program, &job));
    gk_program_free(program);
    OK(gk_job_set(job, "series", "1"));
    for (const char *const *option = s->options; *option; option += 2)
        OK(gk_job_set(job, option[0], option[1]));
    return job;
}

static void compare_series(const given *g, const gk_result *want)
{
    size_t rows = 0;
    for (size_t i = 0; i < g->count; rows += g->at[i++].rows) {
        size_t bytes = g->at[i].bars * g->at[i].rows * size_of(g->at[i].dtype), first, bars;
        void *got = malloc(bytes);
        g->where->copy_out(got, g->at[i].values, bytes);
        assert_int_equal(g->at[i].first_row, rows);
        for (size_t row = 0; row < g->at[i].rows; row++) {
            gk_column series = gk_result_series(want, rows + row, 0, &first, &bars);
            assert_true(series.dtype == g->at[i].dtype && bars == g->at[i].bars);
            for (size_t bar = 0; bar < bars; bar++) {
                double a = value_at(got, series.dtype, bar * g->at[i].rows + row);
                double b = value_at(series.values, series.dtype, bar);
                if (isnan(b) ? !isnan(a) : a != b)
                    fail_msg("row %zu, bar %zu: %g, not %g", rows + row, bar, a, b);
            }
        }
        free(got);
        g->where->release(g->at[i].values);
    }
    assert_int_equal(rows, gk_table_rows(gk_result_lanes(want)));
}

/* Runs two symbols. The second one's columns start one value later, so they are not aligned. */
static void run_scenario(const memory_kind *where, const scenario *s)
{
    static double close[BARS + 1];
    static float open[BARS + 1];
    static int64_t times[BARS];
    for (int i = 0; i <= BARS; i++) open[i] = (float)(close[i] = 100 + 10 * sin(i * 0.1)) + (float)(i % 3);
    for (int i = 0; i < BARS; i++) times[i] = i * INT64_C(86400000000000);
    double *own_close = where->copy_in(close, sizeof close);
    float *own_open = where->copy_in(open, sizeof open);
    gk_table *usual[2], *own[2];
    for (int i = 0; i < 2; i++) {
        OK(gk_table_new(ctx, "usual", BARS, &usual[i]));
        OK(gk_table_add(usual[i], "close", GK_F64, close + i));
        OK(gk_table_add(usual[i], "open", GK_F32, open + i));
        OK(gk_table_set_times(usual[i], times, NULL));
        OK(gk_table_new(ctx, "own", BARS, &own[i]));
        OK((where->memory == GK_DEVICE ? gk_table_add_device : gk_table_add)(own[i], "close", GK_F64,
                                                                             own_close + i));
        OK((where->memory == GK_DEVICE ? gk_table_add_device : gk_table_add)(own[i], "open", GK_F32,
                                                                             own_open + i));
        OK(gk_table_set_times(own[i], times, NULL));
    }
    gk_result *want, *got;
    given g = {.where = where};
    gk_job *job = job_of(s);
    OK(gk_job_set(job, "mode", "cpu"));
    OK(gk_run(job, usual, 2, &want));
    where->use_mode(job);
    gk_job_on_series(job, where->memory, give, &g);
    OK(gk_run(job, own, 2, &got));
    compare_series(&g, want);
    gk_column kept = gk_result_series(got, 0, 0, &(size_t){0}, &(size_t){0});
    assert_true(kept.name && !kept.values);
    gk_result_free(want);
    gk_result_free(got);
    gk_job_free(job);
    for (int i = 0; i < 2; i++) {
        gk_table_free(usual[i]);
        gk_table_free(own[i]);
    }
    where->release(own_close);
    where->release(own_open);
}

static void matches_an_ordinary_run(void **state)
{
    static const scenario scenarios[] = {
        {"precision f32; out x = close - open", {"tile-bars", "100"}, false},
        {"var s = 0; s += close - open; out x = s + weekday", {"from", "1970-02-03"}, false},
        {"param a = 2..41; param b = 3..22; out x = sma(close, a) - ema(open, b)",
         {"tile-lanes", "500", "tile-bars", "400"},
         false},
        {"param n = 2..9; if close > sma(open, n) { long() } else { flat() }; out x = equity",
         {"top", "3", "by", "sharpe"},
         false},
        {"x = close\nx = sma(open, 3) * close\nx = close\nx = open[2]", {NULL}, true},
    };
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) run_scenario(*state, &scenarios[i]);
}

#endif
