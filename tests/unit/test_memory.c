/* Fails each allocation of a compile and a run in turn. */
#include "lang/base/task.h"
#include "tests/support/trial.h"

#include <cmocka.h>
#include <string.h>

static void says_out_of_memory(const outcome *o)
{
    if (o->status && !strstr(o->error, "out of memory")) fail_msg("%s", o->error);
}

static void each_allocation_can_fail(void **state)
{
    (void)state;
    for (const trial *t = trials; t->source; t++)
        assert_true(fail_in_turn(t, "cpu", true, says_out_of_memory) > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_allocation_can_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
