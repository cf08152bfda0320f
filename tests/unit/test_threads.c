/* Contexts on different threads share nothing. Under -DGK_SANITIZE=thread, a race fails this. */
#include "gk.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 4, LANES = 96 };

typedef struct {
    int number;
    char error[256], refusal[256];
    double batch[LANES], streamed[LANES];
    size_t notices;
} worker;

static void count_notice(void *user, const char *message)
{
    ((worker *)user)->notices += *message != '\0';
}

/* Uses each part of the library once: it reads, compiles, runs, streams, saves, restores and gets an
 * error. */
static void *work(void *arg)
{
    static const char source[] = "param n = 2..97\nif close > ema(close, n) { long() } else { flat() }";
    worker *w = arg;
    gk_context *ctx = gk_context_new();
    gk_table *data = NULL;
    gk_program *program = NULL;
    gk_job *job = NULL;
    gk_result *result = NULL;
    gk_stream *stream = NULL, *restored = NULL;
    const void *state = NULL;
    size_t size = 0;
    char cash[16];
    snprintf(cash, sizeof cash, "%d", 1000 * (w->number + 1));
    gk_on_notice(ctx, count_notice, w);
    if (gk_table_read(ctx, "examples/prices.bin", NULL, &data) ||
        gk_compile(ctx, "test.gk", source, strlen(source), &program) || gk_job_new(program, &job) ||
        gk_job_set(job, "cash", cash) || gk_job_set(job, "mode", "cpu") || gk_job_set(job, "threads", "3") ||
        gk_run(job, &data, 1, &result) || gk_stream_new(job, data, &stream) ||
        gk_stream_push_table(stream, data, NULL) || gk_stream_save(stream, &state, &size) ||
        gk_stream_restore(job, data, state, size, &restored) ||
        gk_stream_read(restored, GK_RESULTS, 0, w->streamed)) {
        snprintf(w->error, sizeof w->error, "%s", gk_error(ctx));
    } else {
        memcpy(w->batch, gk_table_column(gk_result_lanes(result), 1).values, sizeof w->batch);
        if (gk_job_set(job, "fee", cash)) snprintf(w->refusal, sizeof w->refusal, "%s", gk_error(ctx));
    }
    gk_context_free(ctx); /* handles can be freed in any order */
    gk_program_free(program);
    gk_job_free(job);
    gk_table_free(data);
    gk_stream_free(stream);
    gk_stream_free(restored);
    gk_result_free(result);
    return NULL;
}

static void each_thread_gets_what_it_would_alone(void **state)
{
    (void)state;
    static worker together[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        together[i].number = i;
        assert_int_equal(pthread_create(&threads[i], NULL, work, &together[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < THREADS; i++) {
        worker alone = {.number = i};
        work(&alone);
        assert_string_equal(together[i].error, "");
        assert_true(alone.batch[0] > 0 && *alone.refusal && alone.notices);
        assert_memory_equal(together[i].batch, alone.batch, sizeof alone.batch);
        assert_memory_equal(together[i].streamed, alone.batch, sizeof alone.batch);
        assert_string_equal(together[i].refusal, alone.refusal);
        assert_int_equal(together[i].notices, alone.notices);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_thread_gets_what_it_would_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
