/* What the suites that run on mock_cuda.c have in common. */
#ifndef GK_MOCK_MACHINE_H
#define GK_MOCK_MACHINE_H

#include "tests/support/mock_cuda.h"
#include "tests/support/scratch_cache.h"
#include "tests/support/trial.h"

static const char *const modes[] = {"interp", "jit"};

/* A cmocka fixture that gives a test a working mock, data of the usual length and an empty cache. */
static inline int fresh_machine(void **state)
{
    mock_reset();
    trial_bars = TRIAL_BARS;
    return use_scratch_cache(state);
}

static inline void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part)) fail_msg("'%s' is not in: %s", part, text);
}

#endif
