/* A few light caches, each built on a thread of its own. Any thread may call these. */
#pragma once

#include "pow/light.h"

typedef struct light_store light_store;

/* It holds at most `capacity` caches. With a `directory`, the processes that share it build each
 * cache once and map one copy; a directory that cannot be used only costs time and memory. */
light_store *light_store_new(size_t capacity, const char *directory);

/* Returns the epoch's cache, which stays until light_store_release(). If it is not there yet, this
 * returns NULL at once and sets `percent`, unless that is NULL. It then begins the build, in place
 * of the cache that was asked for longest ago, unless all are held or being built. */
const light_cache *light_store_try(light_store *store, const epoch *e, unsigned *percent);

/* The same, but waits for it. */
const light_cache *light_store_wait(light_store *store, const epoch *e);

/* `cache` may be NULL. */
void light_store_release(light_store *store, const light_cache *cache);

/* Cancels the builds and clears the pointer. No cache may be held. */
void light_store_free(light_store **store);
