/* Aux symbols and zones through gk.h. test_python_with.py checks them against the bars' true closing
 * times. */
#include "gk.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#define HOUR INT64_C(3600000000000)
#define OK(call) assert_int_equal(call, GK_OK)

enum { DAYS = 9, HOURS = 24 * DAYS, MARCH_6_2024 = 19788 };

typedef struct {
    gk_context *ctx;
    gk_job *job;
    int64_t hours[HOURS], days[DAYS];
    double numbers[HOURS];
} fixture;

static int set_up(void **state)
{
    static const char source[] = "out seen = daily.close; out h = hour";
    static fixture f;
    gk_program *program;
    f.ctx = gk_context_new();
    OK(gk_compile(f.ctx, "test", source, strlen(source), &program));
    OK(gk_job_new(program, &f.job));
    OK(gk_job_set(f.job, "mode", "cpu"));
    OK(gk_job_set(f.job, "tile-bars", "7"));
    gk_program_free(program);
    for (int i = 0; i < HOURS; i++) {
        f.hours[i] = (24 * MARCH_6_2024 + i) * HOUR;
        f.days[i / 24] = f.hours[i - i % 24];
        f.numbers[i] = i;
    }
    *state = &f;
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    gk_job_free(f->job);
    gk_context_free(f->ctx);
    return 0;
}

static gk_table *days(fixture *f, size_t first, size_t count)
{
    gk_table *table;
    OK(gk_table_new(f->ctx, "days", count, &table));
    OK(gk_table_add(table, "Last", GK_F64, f->numbers + first));
    OK(gk_table_set_dates(table, f->days + first));
    return table;
}

static gk_table *hours(fixture *f)
{
    gk_table *table;
    OK(gk_table_new(f->ctx, "hours", HOURS, &table));
    OK(gk_table_add(table, "close", GK_F64, f->numbers));
    OK(gk_table_set_times(table, f->hours, NULL));
    OK(gk_table_set_zone(table, "America/New_York"));
    return table;
}

/* Summer time starts at 07:00 UTC on March 10. */
static int local_hour(int bar)
{
    return bar - (bar < 4 * 24 + 7 ? 5 : 4);
}

/* An hourly bar sees a daily bar from that day's last hour on. The first daily bar is seen later, because its
 * length is known only when the second one starts. */
static void expect_bar(int bar, double seen, double hour)
{
    int ended = (local_hour(bar) + 1) / 24;
    assert_true(local_hour(bar) < 24 ? isnan(seen) : seen == ended - 1);
    assert_true(hour == (local_hour(bar) + 24) % 24);
}

static void a_table_outlives_its_second_symbol(void **state)
{
    fixture *f = *state;
    gk_table *table = hours(f), *second = days(f, 0, DAYS);
    assert_true(gk_table_has_dates(second) && !gk_table_has_dates(table));
    OK(gk_table_join(table, "daily", second));
    assert_int_equal(gk_table_join(table, "daily", second), GK_BAD_USAGE);
    assert_int_equal(gk_table_join(table, "self", table), GK_BAD_USAGE);
    assert_int_equal(gk_table_set_dates(second, f->hours), GK_BAD_INPUT);
    gk_table_free(second);

    gk_result *result;
    size_t first, bars;
    OK(gk_run(f->job, &table, 1, &result));
    const double *seen = gk_result_series(result, 0, 0, &first, &bars).values;
    const double *hour = gk_result_series(result, 0, 1, &first, &bars).values;
    for (int bar = 0; bar < HOURS; bar++) expect_bar(bar, seen[bar], hour[bar]);
    gk_result_free(result);
    gk_table_free(table);
}

static void give_days(fixture *f, gk_stream *stream, size_t first, size_t count)
{
    gk_table *second = days(f, first, count);
    OK(gk_stream_join(stream, "daily", second));
    gk_table_free(second);
}

static void a_stream_takes_them_a_few_at_a_time(void **state)
{
    fixture *f = *state;
    gk_table *layout = hours(f);
    gk_stream *stream;
    OK(gk_stream_new(f->job, layout, &stream));
    gk_table_free(layout);
    assert_int_equal(gk_stream_push(stream, f->numbers, f->hours[0], 0), GK_BAD_INPUT);
    give_days(f, stream, 0, 0);
    assert_int_equal(gk_stream_push(stream, f->numbers, GK_NO_TIME, 0), GK_BAD_INPUT);
    for (int bar = 0; bar < HOURS; bar++) {
        size_t day = (size_t)bar / 24;
        if (bar % 12 == 0) give_days(f, stream, day - (day > 0), 1 + (day > 0));
        double seen, hour;
        OK(gk_stream_push(stream, f->numbers + bar, f->hours[bar], 1234));
        OK(gk_stream_read(stream, GK_OUTS, 0, &seen));
        OK(gk_stream_read(stream, GK_OUTS, 1, &hour));
        expect_bar(bar, seen, hour);
    }
    gk_stream_free(stream);
}

static void a_stream_takes_them_all_at_once(void **state)
{
    fixture *f = *state;
    gk_table *table = hours(f);
    gk_stream *stream;
    double series[2][HOURS];
    OK(gk_stream_new(f->job, table, &stream));
    give_days(f, stream, 0, DAYS);
    OK(gk_stream_push_table(stream, table, *series));
    for (int bar = 0; bar < HOURS; bar++) expect_bar(bar, series[0][bar], series[1][bar]);
    gk_stream_free(stream);
    gk_table_free(table);
}

static void a_stream_takes_no_array(void **state)
{
    fixture *f = *state;
    gk_table *array, *layout = hours(f);
    gk_stream *stream;
    OK(gk_table_new(f->ctx, "array", 2, &array));
    OK(gk_table_set_shape(array, (size_t[]){2, 3}, 2, 0));
    OK(gk_table_add(array, "close", GK_F64, f->numbers));
    OK(gk_table_set_dates(array, f->days));
    assert_int_equal(gk_stream_new(f->job, array, &stream), GK_BAD_USAGE);
    OK(gk_stream_new(f->job, layout, &stream));
    assert_int_equal(gk_stream_push_table(stream, array, NULL), GK_BAD_USAGE);
    assert_int_equal(gk_stream_join(stream, "daily", array), GK_BAD_USAGE);
    assert_int_equal(gk_table_join(array, "x", layout), GK_BAD_USAGE);
    gk_stream_free(stream);
    gk_table_free(layout);
    gk_table_free(array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table_outlives_its_second_symbol),
                                       cmocka_unit_test(a_stream_takes_them_a_few_at_a_time),
                                       cmocka_unit_test(a_stream_takes_them_all_at_once),
                                       cmocka_unit_test(a_stream_takes_no_array)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
