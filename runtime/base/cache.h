/* Compiled kernels on disk, in $GK_CACHE_DIR, else $XDG_CACHE_HOME/gk, else ~/.cache/gk. The cache only ever
 * saves time: whatever goes wrong with it, the kernel is compiled again. */
#pragma once

#include "lang/base/task.h"

typedef struct {
    uint64_t low, high;
} gk_cache_key;

/* The key of `bytes`, following those that `before` stands for. */
gk_cache_key gk_cache_mix(gk_cache_key before, const void *bytes, size_t size);

/* The entry, in the task's arena, or NULL if it is absent or damaged. */
void *gk_cache_read(gk_task *task, gk_cache_key key, size_t *size);

/* Gives NULL, or why the entry could not be stored. */
const char *gk_cache_write(gk_task *task, gk_cache_key key, const void *bytes, size_t size);

/* Removes the entries used longest ago, down to $GK_CACHE_MB megabytes (by default 512). */
void gk_cache_trim(gk_task *task);
