/* A cmocka fixture that gives a test a cache of its own. */
#ifndef GK_SCRATCH_CACHE_H
#define GK_SCRATCH_CACHE_H

#include "runtime/base/cache.h"

#include <cmocka.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char scratch_cache[64];

static inline int use_scratch_cache(void **state)
{
    (void)state;
    snprintf(scratch_cache, sizeof scratch_cache, P_tmpdir "/gk-test-XXXXXX");
    return !mkdtemp(scratch_cache) || setenv("GK_CACHE_DIR", scratch_cache, 1) || unsetenv("GK_CACHE_MB");
}

/* Returns the paths of the cache's files, for the caller to free with globfree. */
static inline glob_t scratch_entries(void)
{
    char pattern[sizeof scratch_cache + 2];
    snprintf(pattern, sizeof pattern, "%s/*", scratch_cache);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    return found;
}

static inline size_t empty_scratch_cache(void)
{
    glob_t found = scratch_entries();
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++) remove(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static inline int remove_scratch_cache(void **state)
{
    (void)state;
    empty_scratch_cache();
    return rmdir(scratch_cache);
}

#endif
