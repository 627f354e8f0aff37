#include "pow/light_store.h"

#include <fcntl.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cache_dir.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

#define MAX_DIRECTORY_SIZE (512 * MIB)

typedef struct {
    light_store *store;
    epoch of;
    bool started, mapped;
    pthread_t builder;
    light_progress progress;
    light_cache *cache; /* NULL until it is built */
    unsigned holders;
    uint64_t asked_at; /* 0 for an empty entry */
} stored_cache;

struct light_store {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *directory;
    uint64_t requests;
    size_t capacity;
    stored_cache entries[];
};

light_store *light_store_new(size_t capacity, const char *directory) {
    light_store *store = must_alloc(1, sizeof *store + capacity * sizeof(stored_cache));
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->changed, NULL);
    store->directory = directory ? must_copy(directory) : NULL;
    store->capacity = capacity;
    return store;
}

/* A damaged file would spoil the GPU's dataset and the host's check of it alike. */
static void compute_checksum(const light_cache *cache, size_t size,
                             uint8_t checksum[LIGHT_CHECKSUM_SIZE]) {
    crypto_generichash(checksum, LIGHT_CHECKSUM_SIZE, (const uint8_t *)cache + LIGHT_CHECKSUM_SIZE,
                       size - LIGHT_CHECKSUM_SIZE, NULL, 0);
}

static light_cache *map_file(const char *path, const epoch *e) {
    const size_t size = light_cache_size(e);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat about;
    const bool whole = fstat(file, &about) == 0 && (size_t)about.st_size == size;
    light_cache *cache = whole ? mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    if (cache == MAP_FAILED)
        return NULL;
    uint8_t checksum[LIGHT_CHECKSUM_SIZE];
    compute_checksum(cache, size, checksum);
    if (memcmp(checksum, cache->checksum, sizeof checksum) == 0 && epoch_same(&cache->of, e)) {
        cache_dir_touch(path);
        return cache;
    }
    munmap(cache, size);
    return NULL;
}

static void write_file(const char *directory, const char *path, light_cache *cache) {
    const size_t size = light_cache_size(&cache->of);
    compute_checksum(cache, size, cache->checksum);
    cache_dir_trim(directory, "*.light1*", MAX_DIRECTORY_SIZE - size);
    error err;
    if (!file_replace(path, cache, size, 0600, &err))
        log_warning("the light cache is not shared: %s", err.text);
}

static light_cache *map_or_build(stored_cache *own, const char *directory) {
    const epoch *e = &own->of;
    char *path = must_format("%s/%u-%u-%u-%u-%u.light1", directory, e->seed_steps, e->cache_items,
                             e->parents, e->rows, e->row_size);
    light_cache *built = NULL, *mapped = map_file(path, e);
    const int turn = mapped ? -1 : cache_dir_lock(directory, &own->progress.cancelled);
    if (!mapped && !(mapped = map_file(path, e)) && (built = light_cache_new(e, &own->progress))) {
        write_file(directory, path, built);
        mapped = map_file(path, e);
    }
    if (turn >= 0)
        close(turn);
    free(path);
    own->mapped = mapped != NULL;
    if (!mapped)
        return built;
    free(built);
    return mapped;
}

static void *build(void *argument) {
    stored_cache *own = argument;
    light_store *store = own->store;
    light_cache *cache = store->directory ? map_or_build(own, store->directory)
                                          : light_cache_new(&own->of, &own->progress);
    pthread_mutex_lock(&store->lock);
    own->cache = cache;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

static void clear(stored_cache *own) {
    if (own->started)
        pthread_join(own->builder, NULL);
    if (own->mapped)
        munmap(own->cache, light_cache_size(&own->of));
    else
        free(own->cache);
    *own = (stored_cache){0};
}

static stored_cache *find_or_begin(light_store *store, const epoch *e) {
    stored_cache *spare = NULL;
    for (stored_cache *own = store->entries; own < store->entries + store->capacity; own++) {
        if (own->started && epoch_same(&own->of, e))
            return own;
        const bool is_busy = own->holders > 0 || (own->started && !own->cache);
        if (!is_busy && (!spare || own->asked_at < spare->asked_at))
            spare = own;
    }
    if (!spare)
        return NULL;
    clear(spare);
    *spare = (stored_cache){.store = store, .of = *e, .started = true};
    if (pthread_create(&spare->builder, NULL, build, spare) != 0)
        abort(); /* as when memory runs out */
    return spare;
}

static const light_cache *hold(light_store *store, const epoch *e, unsigned *percent) {
    stored_cache *own = find_or_begin(store, e);
    if (percent)
        *percent = own ? own->progress.percent : 0;
    if (!own)
        return NULL;
    own->asked_at = ++store->requests;
    own->holders += own->cache != NULL;
    return own->cache;
}

const light_cache *light_store_try(light_store *store, const epoch *e, unsigned *percent) {
    pthread_mutex_lock(&store->lock);
    const light_cache *cache = hold(store, e, percent);
    pthread_mutex_unlock(&store->lock);
    return cache;
}

const light_cache *light_store_wait(light_store *store, const epoch *e) {
    pthread_mutex_lock(&store->lock);
    const light_cache *cache;
    while (!(cache = hold(store, e, NULL)))
        pthread_cond_wait(&store->changed, &store->lock);
    pthread_mutex_unlock(&store->lock);
    return cache;
}

void light_store_release(light_store *store, const light_cache *cache) {
    if (!cache)
        return;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->capacity; i++)
        store->entries[i].holders -= store->entries[i].cache == cache;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
}

void light_store_free(light_store **store) {
    light_store *closing = *store;
    if (!closing)
        return;
    for (size_t i = 0; i < closing->capacity; i++)
        closing->entries[i].progress.cancelled = true;
    for (size_t i = 0; i < closing->capacity; i++)
        clear(&closing->entries[i]);
    pthread_cond_destroy(&closing->changed);
    pthread_mutex_destroy(&closing->lock);
    free(closing->directory);
    free(closing);
    *store = NULL;
}
