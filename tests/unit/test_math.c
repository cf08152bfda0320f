/* Checks the error bounds that kernels/ops/elementary.h states, against libm in long double. An argument
 * multiplies the number of random trials. */
#include "kernels/ops/elementary.h"

#include <float.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    const char *name;
    float (*f32)(float);
    double (*f64)(double);
    long double (*exact)(long double);
    double ulps;
} unary;

static const unary unaries[] = {
    {"exp", gk_exp_f32, gk_exp_f64, expl, 1.5},         {"log", gk_log_f32, gk_log_f64, logl, 1.5},
    {"log10", gk_log10_f32, gk_log10_f64, log10l, 2.5}, {"sin", gk_sin_f32, gk_sin_f64, sinl, 2},
    {"cos", gk_cos_f32, gk_cos_f64, cosl, 2},           {"tan", gk_tan_f32, gk_tan_f64, tanl, 4},
    {"atan", gk_atan_f32, gk_atan_f64, atanl, 2},       {"tanh", gk_tanh_f32, gk_tanh_f64, tanhl, 3},
};

/* Each is tried with both signs, and with its neighbours. The last is the double nearest a multiple of
 * pi/2. */
static const double edges[] = {0,
                               0.5,
                               1,
                               2,
                               3,
                               10,
                               88.72284,
                               103.97208,
                               709.782712893384,
                               745.1332191019411,
                               0x1p16,
                               0x1p23,
                               0x1p24,
                               0x1p40,
                               0x1p52,
                               0x1p53,
                               M_SQRT2,
                               M_SQRT1_2,
                               M_PI_4,
                               M_PI_2,
                               M_PI,
                               FLT_MIN,
                               FLT_TRUE_MIN,
                               FLT_MAX,
                               DBL_MIN,
                               DBL_MAX,
                               INFINITY,
                               NAN,
                               0x1.6ac5b262ca1ffp849};
enum { EDGES = COUNT(edges) * 10 };

static long trials = 40000;
static uint64_t seed = 1;

static double edge(size_t index)
{
    double x = edges[index / 10], towards = index & 2 ? INFINITY : 0;
    if (index % 10 >= 2) x = index % 10 < 6 ? nextafter(x, towards) : nextafterf((float)x, (float)towards);
    return index & 1 ? -x : x;
}

/* Returns a random number in [0, 1). */
static double uniform(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (double)(seed >> 11) * 0x1p-53;
}

static double between(double lo, double hi)
{
    return lo + (hi - lo) * uniform();
}

/* Returns a random argument. They cover every exponent of both types, and are densest where the functions are
 * hardest to compute. */
static double sample(void)
{
    double sign = uniform() < 0.5 ? -1 : 1;
    switch ((int)between(0, 7)) {
    case 0: return sign * ldexp(between(1, 2), (int)between(-1075, 1024));
    case 1: return sign * ldexp(between(1, 2), (int)between(-150, 128));
    case 2: return sign * ldexp(between(1, 2), (int)between(-8, 11));
    case 3: return 1 + sign * exp2(between(-53, 0));
    case 4: return floor(exp2(between(0, 50))) * M_PI_2;
    case 5: return between(-750, 750);
    default: return between(-2, 2);
    }
}

/* Returns the error in units in the last place, or infinity if a NaN, the sign or an overflow is wrong. */
static double ulps_off(double got, long double want, bool single)
{
    if (isnan(want) || isnan(got)) return isnan(want) && isnan(got) ? 0 : INFINITY;
    if (!signbit(want) != !signbit(got)) return INFINITY;
    double rounded = single ? (float)want : (double)want;
    if (isinf(rounded) || want == 0) return got == rounded ? 0 : INFINITY;
    int exponent = ilogbl(fmaxl(fabsl(want), single ? FLT_MIN : DBL_MIN));
    return (double)ldexpl(fabsl(got - want), (single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1 - exponent);
}

static void check_unary(const unary *f, double x)
{
    float y = (float)x;
    double wide = ulps_off(f->f64(x), f->exact(x), false), narrow = ulps_off(f->f32(y), f->exact(y), true);
    if (!(wide <= f->ulps)) fail_msg("%s(%a) is %g ULPs off in f64", f->name, x, wide);
    if (!(narrow <= f->ulps)) fail_msg("%s(%a) is %g ULPs off in f32", f->name, y, narrow);
}

static void check_pow(double a, double b)
{
    float x = (float)a, y = (float)b;
    double wide = ulps_off(gk_pow_f64(a, b), powl(a, b), false);
    double narrow = ulps_off(gk_pow_f32(x, y), powl(x, y), true);
    if (!(wide <= 1)) fail_msg("pow(%a, %a) is %g ULPs off in f64", a, b, wide);
    if (!(narrow <= 1)) fail_msg("pow(%a, %a) is %g ULPs off in f32", x, y, narrow);
}

/* Python's %. It serves for f32 too, since adding two floats in f64 and then rounding gives their f32 sum. */
static double python_mod(double a, double b)
{
    double r = fmod(a, b);
    if (r == 0) return copysign(0, b);
    return (r < 0) != (b < 0) ? r + b : r;
}

static void check_mod(double a, double b)
{
    float x = (float)a, y = (float)b;
    if (ulps_off(gk_mod_f64(a, b), python_mod(a, b), false) != 0) fail_msg("%a %% %a is wrong in f64", a, b);
    if (ulps_off(gk_mod_f32(x, y), (float)python_mod(x, y), true) != 0)
        fail_msg("%a %% %a is wrong in f32", x, y);
}

static void unary_functions_keep_their_bounds(void **state)
{
    (void)state;
    for (const unary *f = unaries; f < unaries + COUNT(unaries); f++) {
        for (size_t i = 0; i < EDGES; i++) check_unary(f, edge(i));
        for (long i = 0; i < trials; i++) check_unary(f, sample());
    }
}

static void pow_keeps_its_bound(void **state)
{
    (void)state;
    for (size_t i = 0; i < EDGES; i++)
        for (size_t j = 0; j < EDGES; j++) check_pow(edge(i), edge(j));
    for (long i = 0; i < trials; i++) {
        double a = sample();
        check_pow(a, sample());
        check_pow(a, rint(between(-40, 40)));
        check_pow(fabs(a), between(-750, 715) / log(fabs(a)));
        check_pow(fabs(a), between(-105, 90) / log(fabs(a)));
    }
}

static void mod_is_pythons(void **state)
{
    (void)state;
    for (size_t i = 0; i < EDGES; i++)
        for (size_t j = 0; j < EDGES; j++) check_mod(edge(i), edge(j));
    for (long i = 0; i < trials; i++) {
        double b = sample();
        check_mod(sample(), b);
        check_mod(b * floor(exp2(between(0, 56))), b);
    }
}

static void representable_powers_are_exact(void **state)
{
    (void)state;
    for (int base = 2; base <= 1000; base++) {
        int n = 0;
        for (int64_t power = 1; power < INT64_C(1) << 53; power *= base, n++) {
            assert_true(gk_pow_f64(base, n) == (double)power);
            assert_true(power >= 1 << 24 || gk_pow_f32((float)base, (float)n) == (float)power);
        }
        assert_true(gk_pow_f64(base * base, 0.5) == base);
    }
    for (int n = -1074; n < 1024; n++) assert_true(gk_pow_f64(2, n) == ldexp(1, n));
    for (long i = 0; i < trials; i++) {
        double x = sample();
        assert_true(gk_pow_f64(x, 1) == x && gk_pow_f32((float)x, 1) == (float)x);
    }
}

static void round_values_are_exact(void **state)
{
    (void)state;
    for (int n = DBL_MIN_10_EXP; n <= DBL_MAX_10_EXP; n++) {
        char text[16];
        (void)snprintf(text, sizeof text, "1e%d", n);
        assert_true(gk_log10_f64(strtod(text, NULL)) == n);
        if (n >= FLT_MIN_10_EXP && n <= FLT_MAX_10_EXP)
            assert_true(gk_log10_f32(strtof(text, NULL)) == (float)n);
    }
    assert_true(gk_exp_f64(0) == 1 && gk_exp_f32(0) == 1);
    assert_true(gk_cos_f64(0) == 1 && gk_cos_f32(0) == 1);
    assert_true(gk_log_f64(M_E) == 1);
    assert_true(gk_atan_f64(1) == M_PI_4 && gk_atan_f32(1) == (float)M_PI_4);
    assert_true(gk_tanh_f64(INFINITY) == 1 && gk_tanh_f32(INFINITY) == 1);
}

int main(int argc, char **argv)
{
    if (LDBL_MANT_DIG <= DBL_MANT_DIG) return 77;
    if (argc > 1) trials *= strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_functions_keep_their_bounds),
        cmocka_unit_test(pow_keeps_its_bound),
        cmocka_unit_test(mod_is_pythons),
        cmocka_unit_test(representable_powers_are_exact),
        cmocka_unit_test(round_values_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
