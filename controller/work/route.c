#include "controller/work/route.h"

#include <string.h>

#include "common/memory.h"
#include "common/number.h"
#include "controller/config/owner.h"

_Static_assert(MAX_POOLS <= 64, "a pool has a bit in `unmatched`");

enum { FAVOURITES = 3 };

/* The farm's pools or an owner's, as one GPU sees them. */
typedef struct {
    pool *items;
    size_t count;
    uint64_t unmatched;
    size_t favourites[FAVOURITES]; /* the indexes that come first; past the count for none */
} pool_list;

static pool_list list_of(const pool_set *pools, const eligibility *able, size_t first, size_t count,
                         uint64_t unmatched) {
    size_t base = first + 1;
    return (pool_list){
        pools->items + first,
        count,
        unmatched,
        {able->assigned - base, able->preferred[0] - base, able->preferred[1] - base}};
}

static pool_list farm_list(const pool_set *pools, const eligibility *able) {
    return list_of(pools, able, 0, config_farm_pool_count(pools->config), able->unmatched);
}

static pool_list own_list(const pool_set *pools, const eligibility *able) {
    return list_of(pools, able, able->first_own, able->own_count, able->own_unmatched);
}

void eligibility_add(eligibility *able, size_t algorithm_index) {
    able->algorithms[algorithm_index / 64] |= UINT64_C(1) << algorithm_index % 64;
}

static uint64_t lesser_limit(uint64_t a, uint64_t b) {
    return a == 0 || b == 0 ? a + b : MIN(a, b);
}

/* An algorithm's need leaves out its dataset. */
void eligibility_fit(eligibility *able, const uint32_t *needs_mib, uint64_t memory_bytes,
                     uint64_t cap_bytes, uint32_t lacked_mib) {
    uint64_t limit = lesser_limit(cap_bytes, lacked_mib ? lacked_mib * MIB - MIB + 1 : 0);
    uint64_t usable = lesser_limit(limit, memory_bytes);
    memset(able->algorithms, 0, sizeof able->algorithms);
    able->dataset_room = 0;
    for (size_t i = 0; needs_mib && i < algorithm_count(); i++) {
        uint64_t needs = needs_mib[i] * MIB;
        if (needs == 0 || (limit > 0 && needs > limit))
            continue;
        eligibility_add(able, i);
        if (algorithm_at(i)->dataset && memory_bytes > 0)
            able->dataset_room =
                lesser_limit(able->dataset_room, usable > needs ? usable - needs : 1);
    }
}

static uint64_t find_unmatched(pool_list list, const gpu_traits *traits) {
    uint64_t unmatched = 0;
    for (size_t i = 0; i < list.count; i++)
        unmatched |= (uint64_t)!match_selects(&list.items[i].config->match, traits) << i;
    return unmatched;
}

/* The rigs of an owner without an entry idle, so that a customer's work never goes to the host's
 * wallet unasked. */
void eligibility_match(eligibility *able, const pool_set *pools, const gpu_traits *traits) {
    const owner_config unlisted = {.falls_back = !*traits->owner};
    const owner_config *entry = owners_find(pools->config, traits->owner);
    const owner_config *owner = entry ? entry : &unlisted;
    able->first_own = owner->first_pool;
    able->own_count = owner->pool_count;
    able->shuns_farm = !owner->falls_back;
    able->fee_percent = owner->fee_percent;
    able->unmatched = find_unmatched(farm_list(pools, able), traits);
    able->own_unmatched = find_unmatched(own_list(pools, able), traits);
    able->worker = worker_name_of(traits->rig);
}

void eligibility_assign(eligibility *able, const pool_set *pools, const char *name) {
    able->assigned = name ? pools->count : 0;
    while (able->assigned > 0 && strcmp(pools->items[able->assigned - 1].config->name, name) != 0)
        able->assigned--;
}

bool eligibility_holds(const eligibility *able, uint64_t dataset_bytes) {
    return able->dataset_room == 0 || dataset_bytes <= able->dataset_room;
}

static bool can_run(const eligibility *able, const pool *p) {
    return able->algorithms[p->algorithm_index / 64] >> p->algorithm_index % 64 & 1 &&
           eligibility_holds(able, p->dataset_bytes);
}

static bool suits(const eligibility *able, pool_list list, size_t index) {
    return can_run(able, &list.items[index]) && !(list.unmatched >> index & 1);
}

static pool *choose(pool_list list, const eligibility *able, const char *current) {
    pool *recovering = NULL;
    for (size_t turn = 0; turn < FAVOURITES + list.count; turn++) {
        size_t i = turn < FAVOURITES ? list.favourites[turn] : turn - FAVOURITES;
        if (i >= list.count)
            continue;
        pool *p = &list.items[i];
        if (p->health == POOL_DOWN || !suits(able, list, i))
            continue;
        if (p->health == POOL_STEADY || (current && strcmp(p->config->name, current) == 0))
            return p;
        if (!recovering)
            recovering = p;
    }
    return recovering;
}

pool *route_choose(const pool_set *pools, const eligibility *able, const char *current) {
    pool *own = choose(own_list(pools, able), able, current);
    return own || able->shuns_farm ? own : choose(farm_list(pools, able), able, current);
}

static pool_choices choices_in(pool_list list, const eligibility *able) {
    pool_choices found = {list.items, 0};
    for (size_t i = 0; i < list.count; i++)
        found.usable |= (uint64_t)(list.items[i].health != POOL_DOWN && suits(able, list, i)) << i;
    return found;
}

pool_choices route_choices(const pool_set *pools, const eligibility *able) {
    pool_choices own = choices_in(own_list(pools, able), able);
    return own.usable || able->shuns_farm ? own : choices_in(farm_list(pools, able), able);
}

/* A rig reports its own name and models, so `match` can only choose among the pools. */
pool *route_fee(pool_set *pools, const eligibility *able, const pool *own, const char *current) {
    eligibility same = {.dataset_room = able->dataset_room};
    eligibility_add(&same, own->algorithm_index);
    pool_list farm = farm_list(pools, able);
    memset(farm.favourites, 0xff, sizeof farm.favourites);
    pool_list alike = farm;
    for (size_t i = 0; i < farm.count; i++)
        alike.unmatched |= (uint64_t)(farm.items[i].dataset_bytes != own->dataset_bytes) << i;
    pool *matched = choose(alike, &same, current);
    matched = matched ? matched : choose(farm, &same, current);
    farm.unmatched = 0;
    return matched ? matched : choose(farm, &same, current);
}

const pool *route_outgrown(const pool_set *pools, const eligibility *able, const char *current) {
    eligibility larger = *able;
    larger.dataset_room = 0;
    const pool *nearest = NULL;
    for (const pool *p;
         (p = route_choose(pools, &larger, current)) && !eligibility_holds(able, p->dataset_bytes);
         larger.dataset_room = p->dataset_bytes - 1)
        nearest = p;
    return nearest;
}

const char *route_obstacle(const pool_set *pools, const eligibility *able) {
    if (route_outgrown(pools, able, NULL))
        return "no pool that has work has a dataset that fits in its memory";
    if (able->shuns_farm && able->own_count == 0)
        return "its owner has no entry in the configuration's \"owners\"; add one, with \"pools\": "
               "\"farm\" to mine for the farm's wallet";
    const pool_list lists[] = {own_list(pools, able), farm_list(pools, able)};
    bool runs_any = false;
    for (const pool_list *list = lists; list <= lists + !able->shuns_farm; list++) {
        for (size_t i = 0; i < list->count; i++) {
            if (suits(able, *list, i))
                return able->shuns_farm ? "none of its owner's pools has work for it"
                                        : "no pool that it can mine for has work";
            runs_any |= can_run(able, &list->items[i]);
        }
    }
    if (runs_any)
        return "every pool whose algorithm it can run has a \"match\" that leaves it out";
    return able->shuns_farm
               ? "it can run the algorithm of none of its owner's pools; 'rookery-agent devices' "
                 "says why"
               : "it can run no configured pool's algorithm; 'rookery-agent devices' says why";
}
