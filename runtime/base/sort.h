/* A stable counting sort. */
#pragma once

#include "lang/base/task.h"

/* Gives the items in `order`, or 0..count-1 if that is NULL, sorted by keys[item] >> shift. No key is above
 * `limit`. */
static inline uint32_t *gk_sort_by_key(gk_task *task, const uint32_t *order, uint32_t count,
                                       const uint32_t *keys, uint32_t limit, int shift)
{
    uint32_t *starts = GK_NEW(task, uint32_t, (limit >> shift) + 2), *result = GK_NEW(task, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) starts[(keys[i] >> shift) + 1]++;
    for (uint32_t key = 0; key <= limit >> shift; key++) starts[key + 1] += starts[key];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t item = order ? order[i] : i;
        result[starts[keys[item] >> shift]++] = item;
    }
    return result;
}
