/* A search has the same winners in every mode and with any tiles, and one that is stopped carries on to
 * them. */
#include "tests/support/host_engines.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

enum { BARS = 150, MOST_STATE = 1 << 16 };

/* The first keeps its shared series for the whole search. The second has a window on all its choices, and so
 * makes that for each generation. */
static const char *const sources[] = {
    "fn rule() { n = between(2, 9); return choose(close > sma(close, n), close < close[n]) }\n"
    "if rule() and rule() { long() }\n"
    "if rule() or bars_held >= between(1, 9) { flat() }",
    "if sma(close - close[between(1, 20)] + between(-1, 1, 0.01), between(1, 9)) > 0 { long() } else { "
    "flat() }"};
static const char *source;

typedef struct {
    gk_context *ctx;
    gk_program *program;
    gk_table *data;
    gk_result *expected;
    double close[BARS];
} fixture;

static gk_job *new_job(const fixture *f)
{
    static const char *const options[][2] = {{"search", "512"},
                                             {"by", "sharpe - max_drawdown"},
                                             {"where", "trades >= 3"},
                                             {"holdout", "0.25"},
                                             {"top", "4"},
                                             {"mode", "cpu"}};
    gk_job *job;
    assert_int_equal(gk_job_new(f->program, &job), GK_OK);
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        assert_int_equal(gk_job_set(job, options[i][0], options[i][1]), GK_OK);
    return job;
}

static int set_up(void **state)
{
    static fixture f;
    for (int i = 0; i < BARS; i++) f.close[i] = 100 + 5 * sin(i * 0.7) + 3 * sin(i * i * 0.1);
    f.ctx = gk_context_new();
    assert_int_equal(gk_compile(f.ctx, "rules", source, strlen(source), &f.program), GK_OK);
    assert_int_equal(gk_table_new(f.ctx, "bars", BARS, &f.data), GK_OK);
    assert_int_equal(gk_table_add(f.data, "close", GK_F64, f.close), GK_OK);
    gk_job *job = new_job(&f);
    assert_int_equal(gk_run(job, &f.data, 1, &f.expected), GK_OK);
    assert_int_equal(gk_table_rows(gk_result_lanes(f.expected)), 4);
    gk_job_free(job);
    *state = &f;
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    gk_result_free(f->expected);
    gk_table_free(f->data);
    gk_program_free(f->program);
    gk_context_free(f->ctx);
    return 0;
}

static void assert_same_table(const gk_table *a, const gk_table *b)
{
    assert_int_equal(gk_table_rows(a), gk_table_rows(b));
    assert_int_equal(gk_table_width(a), gk_table_width(b));
    for (size_t i = 0; i < gk_table_width(a); i++)
        assert_memory_equal(gk_table_column(a, i).values, gk_table_column(b, i).values,
                            gk_table_rows(a) * sizeof(double));
}

/* Frees the job. */
static void assert_same_search(fixture *f, gk_job *job)
{
    gk_result *result;
    assert_int_equal(gk_run(job, &f->data, 1, &result), GK_OK);
    assert_same_table(gk_result_lanes(result), gk_result_lanes(f->expected));
    assert_same_table(gk_result_generations(result), gk_result_generations(f->expected));
    gk_result_free(result);
    gk_job_free(job);
}

static void the_winners_do_not_depend_on_how_the_work_is_done(void **state)
{
    static const char *const ways[][2] = {{"tile-lanes", "5"}, {"tile-bars", "20"}, {"optimize", "0"}};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        gk_job *job = new_job(*state);
        assert_int_equal(gk_job_set(job, ways[i][0], ways[i][1]), GK_OK);
        assert_same_search(*state, job);
    }
    for (int way = 0; way < 3; way++) {
        gk_job *job = new_job(*state);
        (way ? use_host_interp : use_host_jit)(job);
        if (way == 2) assert_int_equal(gk_job_set(job, "device", "0,0,0"), GK_OK);
        assert_same_search(*state, job);
    }
}

typedef struct {
    gk_job *job;
    char state[MOST_STATE];
    size_t size;
    double best;
} stopping;

static int stop_halfway(void *user, double done)
{
    stopping *s = user;
    const void *state;
    if (!(done >= 0.5)) return 0;
    assert_int_equal(gk_job_save_search(s->job, &state, &s->size), GK_OK);
    assert_true(s->size <= MOST_STATE);
    memcpy(s->state, state, s->size);
    s->best = gk_job_best(s->job);
    return 1;
}

static void assert_refused(fixture *f, const stopping *s, const char *seed, const char *message)
{
    gk_result *result;
    gk_job *job = new_job(f);
    assert_int_equal(gk_job_set(job, "seed", seed), GK_OK);
    assert_int_equal(gk_job_resume_search(job, s->state, s->size), GK_OK);
    assert_int_equal(gk_run(job, &f->data, 1, &result), GK_BAD_INPUT);
    assert_non_null(strstr(gk_error(f->ctx), message));
    gk_job_free(job);
}

static void a_stopped_search_gives_its_winners_so_far_and_resumes(void **state)
{
    fixture *f = *state;
    static stopping s;
    gk_result *result;
    s.job = new_job(f);
    gk_on_progress(f->ctx, stop_halfway, &s);
    assert_int_equal(gk_run(s.job, &f->data, 1, &result), GK_OK);
    gk_on_progress(f->ctx, NULL, NULL);
    assert_true(gk_result_figure(result, GK_STOPPED) == 1 && gk_result_figure(result, GK_LANES) <= 256);
    const gk_table *steps = gk_result_generations(result);
    assert_true(((const double *)gk_table_column(steps, 1).values)[gk_table_rows(steps) - 1] == s.best);
    gk_result_free(result);

    assert_int_equal(gk_job_resume_search(s.job, s.state, s.size), GK_OK);
    assert_same_search(f, s.job);
    assert_refused(f, &s, "1", "other options");
    s.state[s.size / 2] ^= 1;
    assert_refused(f, &s, "0", "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_winners_do_not_depend_on_how_the_work_is_done),
        cmocka_unit_test(a_stopped_search_gives_its_winners_so_far_and_resumes)};
    int failed = 0;
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        source = sources[i];
        failed += cmocka_run_group_tests(tests, set_up, tear_down);
    }
    return failed;
}
