/* Which errors of a GPU mode let a test be skipped. test_gpu_marker.py checks the same for Python. */
#include "tests/support/need_gpu.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

static const char no_driver[] = "there is no NVIDIA driver on this machine; install one, or use --mode cpu";

static void only_a_missing_gpu_is_a_skip(void **state)
{
    (void)state;
    unsetenv("GK_REQUIRE_GPU");
    assert_int_equal(gpu_exit_status(no_driver), EXIT_SKIP);
    assert_int_equal(gpu_exit_status("NVRTC failed (NVRTC_ERROR_COMPILATION)"), EXIT_FAILURE);
    assert_int_equal(gpu_exit_status("this gk was not built for this GPU"), EXIT_FAILURE);
}

static void a_required_gpu_is_never_skipped(void **state)
{
    (void)state;
    setenv("GK_REQUIRE_GPU", "1", 1);
    assert_int_equal(gpu_exit_status(no_driver), EXIT_FAILURE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_missing_gpu_is_a_skip),
                                       cmocka_unit_test(a_required_gpu_is_never_skipped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
