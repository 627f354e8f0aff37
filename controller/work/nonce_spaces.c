#include "controller/work/nonce_spaces.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "common/memory.h"

enum { FILTER_BITS = 1 << 24, FILTER_PROBES = 3 };

/* A range this many times smaller than asked for could run out before the next one arrived. */
enum { SLIVER_DIVISOR = 8 };

/* A slow algorithm's range must hold several batches, even with 24-bit nonces. */
enum { SLOW_SLIVER_DIVISOR = 2, SLOW_TAKE_FACTOR = 8 };

typedef struct {
    nonce_spaces *home; /* NULL while unused */
    uint8_t key[MAP_KEY_SIZE];
    nonce_space space;
    bool fresh; /* no earlier start can have leased it */
    bool reserving;
} header_space;

struct nonce_spaces {
    nonce_owner owner;
    leasing_store store;
    job_history *past;
    bool has_news;
    key_map *by_key;
    header_space entries[MAX_REMEMBERED_HEADERS]; /* a ring */
    size_t oldest;
    header_space *latest; /* to be looked up, as the whole farm does on a new job; or NULL */
    /* A Bloom filter of the headers that left the ring. A false match costs one reservation. */
    uint8_t forgotten[FILTER_BITS / 8];
};

nonce_spaces *spaces_new(const nonce_owner *owner, const leasing_store *store, job_history *past) {
    nonce_spaces *all = must_alloc(1, sizeof *all);
    all->owner = *owner;
    all->store = *store;
    all->past = past;
    all->by_key = key_map_new(MAX_REMEMBERED_HEADERS);
    return all;
}

void spaces_free(nonce_spaces *all) {
    key_map_free(all->by_key);
    free(all);
}

void header_digest(const header *hdr, uint8_t digest[32]) {
    header blank = *hdr;
    header_set_nonce(&blank, 0);
    crypto_generichash(digest, 32, blank.bytes, blank.size, NULL, 0);
}

static uint32_t filter_bit(const uint8_t *key, size_t probe) {
    uint32_t word = 0;
    memcpy(&word, key + probe * sizeof word, sizeof word);
    return word % FILTER_BITS;
}

static void forget(nonce_spaces *all, const header_space *old) {
    key_map_remove(all->by_key, old->key);
    for (size_t i = 0; i < FILTER_PROBES; i++) {
        uint32_t bit = filter_bit(old->key, i);
        all->forgotten[bit / 8] |= 1U << bit % 8;
    }
}

static bool may_be_forgotten(const nonce_spaces *all, const uint8_t *key) {
    for (size_t i = 0; i < FILTER_PROBES; i++) {
        uint32_t bit = filter_bit(key, i);
        if (!(all->forgotten[bit / 8] >> bit % 8 & 1))
            return false;
    }
    return true;
}

/* NULL when the oldest entry still awaits the disk. */
static header_space *remember(nonce_spaces *all, job *j, uint64_t wanted) {
    header_space *e = &all->entries[all->oldest];
    if (e->reserving)
        return NULL;
    all->oldest = (all->oldest + 1) % MAX_REMEMBERED_HEADERS;
    if (e->home)
        forget(all, e);
    bool is_new = !may_be_forgotten(all, j->leasing.key);
    bool doubted = history_doubts(all->past, j);
    *e = (header_space){.home = all,
                        .space = nonce_space_make(job_bits(j), &all->owner, is_new),
                        .fresh = j->leasing.is_new && is_new};
    if (doubted)
        nonce_space_distrust(&e->space, job_bits(j), all->owner.salt);
    else if (!e->fresh && (all->owner.start_number > 1 || !is_new))
        nonce_space_keep_to_lower_half(&e->space);
    if (j->offer.roll_bits > 0)
        e->space.period = header_last_nonce(&j->offer.header) + 1;
    if (j->algorithm->is_slow)
        e->space.max_take *= SLOW_TAKE_FACTOR;
    nonce_space_expect(&e->space, wanted);
    if (j->offer.is_private && is_new)
        nonce_space_own(&e->space);
    memcpy(e->key, j->leasing.key, sizeof e->key);
    key_map_put(all->by_key, e->key, e);
    return e;
}

static header_space *space_of(nonce_spaces *all, job *j, uint64_t wanted) {
    if (!j->leasing.has_key) {
        header_digest(&j->offer.header, j->leasing.key);
        j->leasing.key[MAP_KEY_SIZE - 1] = (uint8_t)job_bits(j);
        j->leasing.has_key = true;
    }
    if (!all->latest || memcmp(all->latest->key, j->leasing.key, MAP_KEY_SIZE) != 0)
        all->latest = key_map_get(all->by_key, j->leasing.key);
    return all->latest ? all->latest : remember(all, j, wanted);
}

/* Without the disk, only a header that began after this start is safe to go on with. */
static void on_reserved(void *context, bool reserved, uint64_t first) {
    header_space *e = context;
    e->reserving = false;
    if (reserved)
        nonce_space_supply(&e->space, first);
    else if (e->fresh)
        nonce_space_supply_unrecorded(&e->space);
    e->home->has_news |= reserved || e->fresh;
}

static void reserve_ahead(nonce_spaces *all, header_space *e) {
    nonce_range block = nonce_space_need(&e->space);
    if (e->reserving || block.count == 0)
        return;
    e->reserving = true;
    if (!all->store.reserve(all->store.ledger, e->key, block.first, block.count, on_reserved, e))
        on_reserved(e, false, 0);
}

static bool lacks_disk(const header_space *e) {
    return !e->reserving && e->space.open.count == 0 && e->space.spare.count == 0;
}

take_result spaces_take(nonce_spaces *all, job *j, uint64_t wanted, nonce_range *range) {
    header_space *e = space_of(all, j, wanted);
    if (!e)
        return TAKE_WAITING;
    history_add(all->past, j);
    uint64_t min = nonce_space_max(&e->space, wanted) /
                   (j->algorithm->is_slow ? SLOW_SLIVER_DIVISOR : SLIVER_DIVISOR);
    bool taken = false;
    do {
        taken = nonce_space_take(&e->space, wanted, range);
        reserve_ahead(all, e);
    } while (taken && range->count < min && !nonce_space_is_spent(&e->space));
    if (taken)
        return TAKE_DONE;
    j->leasing.spent = nonce_space_is_spent(&e->space);
    j->leasing.lacks_disk = !j->leasing.spent && lacks_disk(e);
    return j->leasing.spent ? TAKE_SPENT : TAKE_WAITING;
}

bool spaces_lack_disk(nonce_spaces *all, job *j) {
    header_space *e = j->leasing.lacks_disk ? key_map_get(all->by_key, j->leasing.key) : NULL;
    if (e)
        reserve_ahead(all, e);
    return j->leasing.lacks_disk = e && lacks_disk(e);
}

bool spaces_poll_news(nonce_spaces *all) {
    bool had_news = all->has_news;
    all->has_news = false;
    return had_news;
}
