/* Linear probing, in a table that is never over half full. */
#include "common/map.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

typedef struct {
    const uint8_t *key; /* NULL in a free slot */
    void *value;
} slot;

struct key_map {
    uint8_t hash_key[crypto_shorthash_KEYBYTES];
    size_t mask;
    slot *slots;
};

key_map *key_map_new(size_t max) {
    size_t size = 2;
    while (size < 2 * max)
        size *= 2;
    key_map *map = must_alloc(1, sizeof *map);
    crypto_shorthash_keygen(map->hash_key);
    map->mask = size - 1;
    map->slots = must_alloc(size, sizeof *map->slots);
    return map;
}

void key_map_free(key_map *map) {
    free(map->slots);
    free(map);
}

/* The key's slot, or the free one where it would go. */
static size_t locate(const key_map *map, const uint8_t *key) {
    uint64_t hash = 0;
    crypto_shorthash((uint8_t *)&hash, key, MAP_KEY_SIZE, map->hash_key);
    size_t at = hash & map->mask;
    while (map->slots[at].key && memcmp(map->slots[at].key, key, MAP_KEY_SIZE) != 0)
        at = (at + 1) & map->mask;
    return at;
}

void *key_map_get(const key_map *map, const uint8_t key[MAP_KEY_SIZE]) {
    return map->slots[locate(map, key)].value;
}

void key_map_put(key_map *map, const uint8_t key[MAP_KEY_SIZE], void *value) {
    map->slots[locate(map, key)] = (slot){key, value};
}

void key_map_remove(key_map *map, const uint8_t key[MAP_KEY_SIZE]) {
    size_t at = locate(map, key);
    map->slots[at] = (slot){0};
    /* The gap would hide those that were placed past it, so they are placed again. */
    for (at = (at + 1) & map->mask; map->slots[at].key; at = (at + 1) & map->mask) {
        slot moved = map->slots[at];
        map->slots[at] = (slot){0};
        key_map_put(map, moved.key, moved.value);
    }
}
