/* Open addressing, at most half full. */
#include "lang/base/map.h"

#define XXH_INLINE_ALL /* keys are short */
#include <xxhash.h>

struct gk_entry {
    const void *key;
    size_t length;
    uint32_t hash, value;
};

static struct gk_entry *find(const gk_map *map, const void *key, size_t length, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct gk_entry *entry = &map->entries[i & (map->room - 1)];
        if (!entry->key) return entry;
        if (entry->hash == hash && entry->length == length && !memcmp(entry->key, key, length)) return entry;
    }
}

uint32_t *gk_map_slot(gk_task *task, gk_map *map, const void *key, size_t length)
{
    if (2 * map->count >= map->room) {
        gk_map wider = {.count = map->count, .room = GK_MAX(4 * map->room, 16)};
        wider.entries = GK_NEW(task, struct gk_entry, wider.room);
        for (struct gk_entry *old = map->entries; map->room--; old++)
            if (old->key) *find(&wider, old->key, old->length, old->hash) = *old;
        *map = wider;
    }
    uint32_t hash = (uint32_t)XXH3_64bits(key, length);
    struct gk_entry *entry = find(map, key, length, hash);
    if (!entry->key) {
        *entry = (struct gk_entry){key, length, hash, 0};
        map->count++;
    }
    return &entry->value;
}

uint32_t gk_map_get(const gk_map *map, const void *key, size_t length)
{
    return map->room ? find(map, key, length, (uint32_t)XXH3_64bits(key, length))->value : 0;
}
