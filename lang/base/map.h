/* A hash map from bytes to a number, in the task's arena. A zeroed gk_map is empty. */
#pragma once

#include "lang/base/task.h"

typedef struct {
    struct gk_entry *entries;
    size_t count, room;
} gk_map;

/* Gives the address of the key's number, which is 0 for a new key. The address is valid until the next
 * insertion. The key is not copied, so it must outlive the map. */
uint32_t *gk_map_slot(gk_task *task, gk_map *map, const void *key, size_t length);
uint32_t gk_map_get(const gk_map *map, const void *key, size_t length);
