/* A hash table from 32-byte keys to pointers. The hash is keyed at random, so a peer that chooses
 * keys cannot make it slow. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAP_KEY_SIZE = 32 };

typedef struct key_map key_map;

/* Holds up to `max` entries, which is the caller's bound to keep. */
key_map *key_map_new(size_t max);
void key_map_free(key_map *map);

/* NULL when the key is absent. */
void *key_map_get(const key_map *map, const uint8_t key[MAP_KEY_SIZE]);

/* Adds an absent key. It is not copied, and must stay as it is until it is removed. */
void key_map_put(key_map *map, const uint8_t key[MAP_KEY_SIZE], void *value);

/* The key must be present. */
void key_map_remove(key_map *map, const uint8_t key[MAP_KEY_SIZE]);
