/* .bin and .npy files. */
#include "tests/unit/test_read.h"

#include <math.h>

#define expect_bin(values, options, wanted) expect_bytes(".bin", values, sizeof(values), options, wanted)

static void bare_values(void **state)
{
    (void)state;
    const float values[] = {1.5F, 2, NAN, 4, 5, 6};
    expect_bin(values, NULL, "close | 1.5 | 2 | nan | 4 | 5 | 6");
    expect_bin(values, OPTIONS("columns", "a,_,Close"), "a close | 1.5 nan | 4 6");
    expect_bin(values, OPTIONS("columns", "a,b,c,d"),
               ": error: 24 bytes is not a whole number of records of 4*");
    expect_bin(values, OPTIONS("dtype", "f16"), "status 2: --dtype must be f32 or f64, got 'f16'");
    expect_bytes(".bin", values, 7, NULL, ": error: 7 bytes is not a whole number*");
    expect_bytes(".bin", values, 0, NULL, ": error: the file has no bars");

    const double timed[] = {1705363200, 1, 2, 1705276800.5, 4, 3};
    expect_bin(timed, OPTIONS("columns", "time,high,low", "dtype", "f64"),
               ": warning: the high is below the low on 1 bar, first on bar 0\n"
               "high low | 2024-01-15T00:00:0.5 4 3 | 2024-01-16 1 2");
}

static void float64_never_passes_as_float32(void **state)
{
    (void)state;
    enum { COUNT = 600 };
    const double levels[] = {1e-8, 0.05, 1.1, 19.99, 100, 100.1, 100.3, 60000, 1e9};
    for (size_t level = 0; level < GK_COUNT(levels); level++)
        for (int shape = 0; shape < 5; shape++) {
            double wide[COUNT];
            float narrow[COUNT];
            for (int i = 0; i < COUNT; i++) {
                double moving = levels[level] * (1 + 0.1 * sin(i));
                const double shapes[] = {levels[level], moving, (float)moving, round(moving * 100 + i) / 100,
                                         i};
                narrow[i] = (float)(wide[i] = shape == 1 && i < 20 ? NAN : shapes[shape]);
            }
            expect_bin(wide, NULL, ": error: the values look like float64*");
            expect_bin(wide, OPTIONS("dtype", "f64"), "close |*");
            expect_bin(narrow, NULL, "close |*");
            expect_bin(narrow, OPTIONS("columns", "a,b,c"), "a b c |*");
            if (shape)
                expect_bin(wide, OPTIONS("columns", "a,b,c"), ": error: the values look like float64*");
        }
}

static void other_things_in_a_bin(void **state)
{
    (void)state;
    const float signal[] = {0, 1, 0, 1}, prices[] = {100, 101, 102, 103, 104, 105, 106, 107};
    const int32_t whole[] = {100, 101, 102, 103};
    expect_bin(signal, OPTIONS("dtype", "f32"), "close | 0 | 1 | 0 | 1");
    expect_bin(prices, OPTIONS("dtype", "f64"), ": warning: the values look like float32*\nclose |*");
    expect_bin(whole, NULL, ": error: the values do not look like little-endian float32*");
    expect_bin("\x93NUMPY\1", NULL, ": error: this is a .npy file*");
    const char text[] = "100.25\n101.50\n102.75\n100.25\n101.50\n102.75\n100.25\n101.50\n";
    expect_bytes(".bin", text, strlen(text), NULL, ": error: this is text*");
}

static void expect_npy(const char *type, const char *order, const char *shape, const void *values,
                       size_t size, const char *const *options, const char *wanted)
{
    char file[512] = "\x93NUMPY\1";
    int length =
        snprintf(file + 10, 256, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }  \n", type, order, shape);
    file[8] = (char)length;
    memcpy(file + 10 + length, values, size);
    expect_bytes(".npy", file, 10 + (size_t)length + size, options, wanted);
}

static void arrays(void **state)
{
    (void)state;
    const double wide[] = {1, 2, 3, 4};
    expect_npy("'<f8'", "False", "(4,)", wide, 32, NULL, "close | 1 | 2 | 3 | 4");
    expect_npy("'<f8'", "False", "(2, 2)", wide, 32, NULL, "buf0 buf1 | 1 2 | 3 4");
    expect_npy("'<f8'", "True", "(2, 2)", wide, 32, OPTIONS("columns", "a,b"), "a b | 1 3 | 2 4");
    expect_npy("'<f4'", "False", "(1, 1)", &(float){2.5F}, 4, NULL, "close | 2.5");
    expect_npy("'>f4'", "False", "(1,)", "\x40\x20\0\0", 4, NULL, "close | 2.5");
    expect_npy("'>i2'", "False", "(2,)", "\xFF\xFE\1\0", 4, NULL, "close | -2 | 256");
    expect_npy("'|u1'", "False", "(1,)", "\xFF", 1, NULL, "close | 255");
}

static void records(void **state)
{
    (void)state;
    const char *type = "[('Date', '<M8[D]'), ('name', '<U1'), ('Last', '<f4'), ('Volume', '<i8')]";
    struct {
        int64_t day;
        int32_t name;
        float last;
        int64_t volume;
    } bars[] = {{0, 'a', 1.5F, 7}, {-1, 'a', 2.5F, 8}};
    expect_npy(type, "False", "(2,)", bars, sizeof bars, NULL,
               "close volume | 1969-12-31 2.5 8 | 1970-01-01 1.5 7");
    bars[1].day = 0;
    expect_npy(type, "False", "(2,)", bars, sizeof bars, NULL, ": error: two rows have the same time*");
    bars[1].day = INT64_MIN;
    expect_npy(type, "False", "(2,)", bars, sizeof bars, NULL, ": error: bar 1 has no time in 'date'*");
}

static void faulty_arrays(void **state)
{
    (void)state;
    const double wide[] = {1, 2, 3, 4};
    expect_npy("'<f8'", "False", "(5,)", wide, 32, NULL,
               ": error: the header describes 5 rows of 8 bytes, but 32*");
    expect_npy("'<f8'", "False", "(2305843009213693956,)", wide, 32, NULL, ": error: the header describes*");
    expect_npy("'<f8'", "False", "(1, 2, 3)", wide, 32, NULL,
               ": error: the header describes 48 bytes, but 32*");
    expect_npy("'<f8'", "True", "(1, 0, 3)", wide, 0, NULL, ": error: the array has 0 values*");
    expect_npy("'<f8'", "False", "(4611686018427387905, 2, 2)", wide, 32, NULL,
               ": error: the array has 1844*");
    expect_npy("'<f8'", "False", "(2, 5000)", wide, 32, NULL, ": error: more than 4096 columns*");
    expect_npy("'<f8'", "False", "()", wide, 8, NULL, ": error: the array must have a row for each bar");
    expect_npy("'<f8'", "False", "(2, 2)", wide, 32, OPTIONS("columns", "a"),
               ": error: --columns must name*");
    expect_npy("'<f8'", "Maybe", "(4,)", wide, 32, NULL, ": error: the .npy header is damaged*");
    expect_npy("'<c16'", "False", "(2,)", wide, 32, NULL, ": error: gk does not read the type '<c16'*");
    expect_npy("'|O'", "False", "(4,)", wide, 32, NULL, ": error: the array holds Python objects*");
    expect_bytes(".npy", wide, 32, NULL, ": error: this is not a .npy file*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bare_values),
        cmocka_unit_test(float64_never_passes_as_float32),
        cmocka_unit_test(other_things_in_a_bin),
        cmocka_unit_test(arrays),
        cmocka_unit_test(records),
        cmocka_unit_test(faulty_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
