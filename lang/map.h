/* A hash map from bytes to a number, in the task's arena. Zero is an empty map. */
#ifndef GK_MAP_H
#define GK_MAP_H

#include "task.h"

typedef struct {
    struct gk_entry *entries;
    size_t count, room;
} gk_map;

/* The number stored under the key, 0 if it is new; valid until the next insertion. The key is borrowed. */
uint32_t *gk_map_slot(gk_task *task, gk_map *map, const void *key, size_t length);
uint32_t gk_map_get(const gk_map *map, const void *key, size_t length);

#endif
