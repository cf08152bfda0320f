/* Single numbers and times, against strtod and the C library's calendar. */
#include "runtime/io/numbers.h"
#include "tests/unit/test_read.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

static void expect_number(const char *text, char mark, double wanted)
{
    double got = NAN;
    if (!gk_scan_number(text, mark, &got) || got != wanted || signbit(got) != signbit(wanted))
        fail_msg("'%s' gave %.17g, not %.17g", text, got, wanted);
}

static void dressed_numbers(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        char mark;
        double value;
    } cases[] = {
        {"-0", '.', -0.0},
        {"+.5", '.', 0.5},
        {"5.", '.', 5},
        {"1,5E-3", ',', 1.5e-3},
        {"$1,234.50", '.', 1234.5},
        {"-$2", '.', -2},
        {"HK$ -2", '.', -2},
        {"(1,200)", '.', -1200},
        {"($3.10)", '.', -3.1},
        {"\u22127", '.', -7},
        {"1.234,5 €", ',', 1234.5},
        {"1\u202F234,5", ',', 1234.5},
        {"1'234.5", '.', 1234.5},
        {"₹12,34,567.8", '.', 1234567.8},
        {"12 kr", ',', 12},
        {"7 USD", '.', 7},
        {"162.58K", '.', 162580},
        {"1,1M", ',', 1100000},
        {"4.35B", '.', 4350000000},
        {"0.07%", '.', 0.0007},
        {"-Inf", '.', -INFINITY},
    };
    for (size_t i = 0; i < GK_COUNT(cases); i++) expect_number(cases[i].text, cases[i].mark, cases[i].value);

    static const char *const refused[] = {"",       "-",   "$",     ".",   "1,5", "1234,567", "0,123",
                                          "1,2345", "1 2", "1.2.3", "--1", "1e",  "1e999",    "0x10",
                                          "(1",     "1KK", "12-3",  "1O",  "K",   "-(1)"};
    for (size_t i = 0; i < GK_COUNT(refused); i++)
        if (gk_scan_number(refused[i], '.', &(double){0})) fail_msg("'%s' passed as a number", refused[i]);
}

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed ^ *seed >> 32;
}

static void expect_as_strtod(const char *text)
{
    expect_number(text, '.', strtod(text, NULL));
}

static void correct_rounding(void **state)
{
    (void)state;
    char text[2048];
    uint64_t seed = 1;
    for (int i = 0; i < 300000; i++) {
        int digits = snprintf(text, sizeof text, "%" PRIu64, next_random(&seed) >> next_random(&seed) % 40);
        int point = (int)(next_random(&seed) % (uint64_t)digits);
        memmove(text + point + 1, text + point, (size_t)(digits - point) + 1);
        text[point] = '.';
        expect_as_strtod(text);
        snprintf(text + digits + 1, 16, "e%d", (int)(next_random(&seed) % 80) - 40);
        expect_as_strtod(text);

        /* Halfway between two doubles, and just to either side. */
        uint64_t whole = UINT64_C(1) << 52 | next_random(&seed) >> 12;
        for (int hundredths = 49; hundredths <= 51; hundredths++) {
            snprintf(text, sizeof text, "%" PRIu64 ".%d", whole, hundredths);
            expect_as_strtod(text);
        }
    }
    snprintf(text, sizeof text, "9007199254740993.%01500d", 1);
    expect_number(text, '.', 9007199254740994.0);
    snprintf(text, sizeof text, "9007199254740993.%01500d", 0);
    expect_number(text, '.', 9007199254740992.0);
    expect_as_strtod("4.9406564584124654e-324");
    expect_as_strtod("1.7976931348623157e308");
    expect_as_strtod("0e999999999999999999999");
}

static void written_times(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1928-02-29", "1928-02-29"},
        {"2024/1/5 9:30", "2024-01-05T09:30"},
        {"2024-01-05T09:30:15.123456789Z", "2024-01-05T09:30:15.123456789+0"},
        {"2024-01-05 09:30:00+05:30", "2024-01-05T09:30+5.5"},
        {"20240105T093000-0800", "2024-01-05T09:30-8"},
        {"25.01.2024 09:30:00.000 GMT+0200", "2024-01-25T09:30+2"},
        {"2024-01-05 09:30:00 EST", "2024-01-05T09:30"},
        {"20240105 09:30:00 US/Eastern", "2024-01-05T09:30"},
        {"Jan 5, 2024", "2024-01-05"},
        {"05-JAN-24", "2024-01-05"},
        {"5 Sept. 1969", "1969-09-05"},
        {"05JAN2024:09:30:00", "2024-01-05T09:30"},
        {"Friday, January 5th, 2024 at 12:05 am", "2024-01-05T00:05"},
        {"Fri, 05 Jan 2024 12:05:00 GMT", "2024-01-05T12:05+0"},
        {"1/25/2024 12:05:00\u202FPM", "2024-01-25T12:05"},
        {"2024-01-05 08-PM", "2024-01-05T20:00"},
        {"2024-01-05 24:00", "2024-01-06"},
        {"2024-02", "2024-02-01"},
        {"Feb 2024", "2024-02-01"},
    };
    char text[128], wanted[128];
    for (size_t i = 0; i < GK_COUNT(cases); i++) {
        snprintf(text, sizeof text, "when;x\n%s;1\n", cases[i][0]);
        snprintf(wanted, sizeof wanted, "x | %s 1", cases[i][1]);
        expect(text, wanted);
    }
    static const char *const refused[] = {"2023-02-29",       "1900-02-29",          "2024-04-31",
                                          "1500-01-01",       "2024-01-05 10:61",    "2024-01-05 13:00 PM",
                                          "2024-01-05 10",    "2024-01-05 10:00 nm", "2024-01-05 10:00+99",
                                          "2024-01-05 24:01", "2024-01-051",         "Jan 5"};
    for (size_t i = 0; i < GK_COUNT(refused); i++)
        if (gk_scan_date(refused[i], &(gk_stamp){0})) fail_msg("'%s' passed as a time", refused[i]);
    expect_with(OPTIONS("date-format", "%Y年%m月%d日 %Hh%Mm%S,%f %z"),
                "t;x\n2024年1月5日 9h30m01,5 +0900;1\n", "x | 2024-01-05T09:30:1.5+9 1");
}

static void calendar(void **state)
{
    (void)state;
    for (time_t second = -9200000000; second < 9200000000; second += 86400 - 61) {
        struct tm t;
        gmtime_r(&second, &t);
        int got[6],
            wanted[] = {t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, (t.tm_wday + 6) % 7, t.tm_hour, t.tm_min};
        gk_civil(second * GK_SECOND + 999999999, got);
        assert_memory_equal(got, wanted, sizeof got);

        char text[32];
        gk_stamp stamp;
        strftime(text, sizeof text, "%FT%T", &t);
        assert_true(gk_parse_time(text, &stamp));
        assert_int_equal(stamp.local, second * GK_SECOND);
        assert_true(stamp.clocked);
    }
}

static void ends_of_a_range(void **state)
{
    (void)state;
    gk_stamp stamp;
    assert_true(gk_parse_time("1970-01-02", &stamp));
    assert_int_equal(stamp.local, GK_DAY);
    assert_false(stamp.clocked);
    assert_false(gk_parse_time("01/02/2024", &stamp));
    assert_false(gk_parse_time("2024-01", &stamp));
    assert_false(gk_parse_time("", &stamp));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dressed_numbers), cmocka_unit_test(correct_rounding),
        cmocka_unit_test(written_times),   cmocka_unit_test(calendar),
        cmocka_unit_test(ends_of_a_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
