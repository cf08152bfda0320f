/* Work spread over threads that last for one call, so that none is lost to a fork. */
#pragma once

#include "lang/base/task.h"

/* `task` is the thread's own, and is emptied after each item. What must outlive the item goes in `keep`. */
typedef void gk_item_fn(gk_task *task, gk_arena *keep, size_t index, void *user);

/* Calls fn for each index below `count`, on the calling thread and up to threads - 1 others. What they keep
 * ends up in `task`, as does the first failure. */
void gk_parallel_for(gk_task *task, size_t threads, size_t count, gk_item_fn *fn, void *user);

/* How many cores this process may use. */
size_t gk_core_count(void);
