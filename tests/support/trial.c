#include "tests/support/trial.h"

#include "runtime/base/cache.h"

#include <cmocka.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MOST_BARS = 1 << 16 };
int trial_bars = TRIAL_BARS;

#define STRATEGY "param n = 2..5\nif close > sma(close, n) { long() } else { flat() }\nout x = close[n]"

const trial trials[] = {
    {"fn unused() { return 1 }\nbuf1 = buf0 + buf0", TRIAL_RUN, {"threads", "1"}},
    {STRATEGY, TRIAL_RUN, {"threads", "2", "top", "2", "by", "sharpe", "series", "1", "trades", "1"}},
    {"param i = 1..2; param k = 1..16\nbuf1 = 1; buf2 = close; result y = buf[i] * k",
     TRIAL_RUN,
     {"threads", "1", "tile-lanes", "20", "tile-bars", "12"}},
    {"result y = close\nresult y = (\nresult y = close[1]", TRIAL_POPULATION, {"threads", "1"}},
    {STRATEGY, TRIAL_EMIT, {"threads", "1"}},
    {"param n = 2..3\nout y = sma(close, n)", TRIAL_STREAM, {"threads", "1"}},
    {NULL, TRIAL_RUN, {NULL}},
};

static atomic_long live, until_failure;
static bool allocations_fail;

bool is_its_turn(void)
{
    return until_failure > 0 && --until_failure == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size), __real_free(void *block);

void *__wrap_malloc(size_t size)
{
    void *block = allocations_fail && is_its_turn() ? NULL : __real_malloc(size);
    live += block != NULL;
    return block;
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *block = allocations_fail && is_its_turn() ? NULL : __real_calloc(count, size);
    live += block != NULL;
    return block;
}

void *__real_realloc(void *old, size_t size);

void *__wrap_realloc(void *old, size_t size)
{
    void *block = allocations_fail && is_its_turn() ? NULL : __real_realloc(old, size);
    live += block && !old;
    return block;
}

void __wrap_free(void *block)
{
    live -= block != NULL;
    __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier)

static void digest(outcome *o, gk_column column, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double x = column.dtype == GK_F64   ? ((const double *)column.values)[i]
                   : column.dtype == GK_F32 ? ((const float *)column.values)[i]
                                            : (double)((const int64_t *)column.values)[i];
        if (isnan(x)) x = NAN;
        o->digest = gk_cache_mix((gk_cache_key){o->digest, 0}, &x, sizeof x).low;
    }
}

static void digest_table(outcome *o, const gk_table *table)
{
    for (size_t i = 0; table && i < gk_table_width(table); i++)
        digest(o, gk_table_column(table, i), gk_table_rows(table));
}

static gk_status run(gk_job *job, gk_table *table, size_t symbols, outcome *o)
{
    gk_result *result;
    gk_status status = gk_run(job, (gk_table *[]){table, table}, symbols, &result);
    if (status) return status;
    digest_table(o, gk_result_lanes(result));
    digest_table(o, gk_result_trades(result));
    for (size_t row = 0, first, bars = 0; row < gk_table_rows(gk_result_lanes(result)); row++) {
        gk_column series = gk_result_series(result, row, 0, &first, &bars);
        digest(o, series, series.name ? bars : 0);
    }
    digest(o, (gk_column){"", GK_F64, &(double){gk_result_figure(result, GK_FAULTY_LINES)}}, 1);
    o->jit_estimate = gk_result_figure(result, GK_ESTIMATE_JIT);
    snprintf(o->mode, sizeof o->mode, "%s", gk_result_mode(result));
    snprintf(o->device, sizeof o->device, "%s", gk_result_device(result));
    gk_result_free(result);
    return GK_OK;
}

static gk_status emit(gk_job *job, gk_table *table, outcome *o)
{
    const char *text;
    gk_status status = gk_check(job, &table, 1);
    if (!status) status = gk_emit(job, "cuda", &text);
    if (!status) o->digest = gk_cache_mix((gk_cache_key){0}, text, strlen(text)).low;
    return status;
}

static gk_status stream(gk_job *job, gk_table *table, outcome *o)
{
    gk_stream *first, *second = NULL;
    const void *state;
    size_t size;
    double last[2];
    gk_status status = gk_stream_new(job, table, &first);
    if (!status) status = gk_stream_push_table(first, table, NULL);
    if (!status) status = gk_stream_save(first, &state, &size);
    if (!status) status = gk_stream_restore(job, table, state, size, &second);
    if (!status) status = gk_stream_push(second, (double[]){101}, GK_NO_TIME, 0);
    if (!status) status = gk_stream_read(second, GK_OUTS, 0, last);
    if (!status) digest(o, (gk_column){"", GK_F64, last}, 2);
    gk_stream_free(first);
    gk_stream_free(second);
    return status;
}

static void note(void *user, const char *message)
{
    outcome *o = user;
    size_t used = strlen(o->notices);
    snprintf(o->notices + used, sizeof o->notices - used, "%s\n", message);
}

outcome attempt(const trial *t, const char *mode)
{
    double close[MOST_BARS];
    for (int i = 0; i < trial_bars; i++) close[i] = 100 + i * i % 7;
    long before = live;
    gk_context *ctx = gk_context_new();
    if (!ctx) return (outcome){.status = GK_BAD_MACHINE, .error = "out of memory"};
    outcome o = {0};
    gk_on_notice(ctx, note, &o);
    gk_table *table;
    gk_program *program = NULL;
    gk_job *job = NULL;
    o.status = gk_table_new(ctx, "zebra data", (size_t)trial_bars, &table);
    if (!o.status) o.status = gk_table_add(table, "close", GK_F64, close);
    if (!o.status) o.status = gk_table_add(table, "Zebra */ \"column\"", GK_F64, close);
    if (!o.status)
        o.status = (t->kind == TRIAL_POPULATION ? gk_compile_population : gk_compile)(
            ctx, "zebra.gk", t->source, strlen(t->source), &program);
    if (!o.status) o.status = gk_job_new(program, &job);
    if (!o.status) o.status = gk_job_set(job, "mode", mode);
    for (const char *const *option = t->options; !o.status && *option; option += 2)
        o.status = gk_job_set(job, option[0], option[1]);
    if (!o.status)
        o.status = t->kind == TRIAL_EMIT     ? emit(job, table, &o)
                   : t->kind == TRIAL_STREAM ? stream(job, table, &o)
                                             : run(job, table, t->kind == TRIAL_ONE_SYMBOL ? 1 : 2, &o);
    if (o.status) snprintf(o.error, sizeof o.error, "%s", gk_error(ctx));
    gk_context_free(ctx);
    gk_program_free(program);
    gk_table_free(table);
    gk_job_free(job);
    if (live != before) fail_msg("%ld blocks are left after: %s", live - before, o.error);
    return o;
}

/* Under the address sanitizer every array is an allocation of its own, which makes too many to fail each
 * in turn, so later steps are sampled. */
static long next_turn(long turn)
{
#ifdef __SANITIZE_ADDRESS__
    if (allocations_fail) return turn + 1 + turn / 64;
#endif
    return turn + 1;
}

long fail_in_turn(const trial *t, const char *mode, bool allocations, void (*check)(const outcome *))
{
    outcome wanted = attempt(t, "cpu"), unhindered = attempt(t, mode);
    if (wanted.status || unhindered.status) fail_msg("%s%s", wanted.error, unhindered.error);
    long refusals = 0;
    allocations_fail = allocations;
    for (long turn = 1, left = 0; left <= 0; turn = next_turn(turn)) {
        until_failure = turn;
        outcome o = attempt(t, mode);
        left = atomic_exchange(&until_failure, 0);
        if (o.status ? o.status != GK_BAD_MACHINE || left > 0 : o.digest != wanted.digest)
            fail_msg("a wrong answer with step %ld failing: %s\n%s%s", turn, t->source, o.error, o.notices);
        refusals += o.status != GK_OK;
        check(&o);
    }
    return refusals;
}
