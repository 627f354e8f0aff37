#include "controller/work/route.h"

#include <string.h>

_Static_assert(MOST_POOLS <= 64, "a pool has a bit in `unmatched`");

void fitness_add(fitness *able, size_t algorithm_index) {
    able->algorithms[algorithm_index / 64] |= UINT64_C(1) << algorithm_index % 64;
}

void fitness_match(fitness *able, const pool_set *pools, const gpu_traits *traits) {
    able->unmatched = 0;
    for (size_t i = 0; i < pools->count; i++)
        able->unmatched |= (uint64_t)!match_selects(&pools->items[i].config->match, traits) << i;
}

static bool can_run(const fitness *able, const pool *p) {
    return able->algorithms[p->algorithm_index / 64] >> p->algorithm_index % 64 & 1;
}

static bool suits(const fitness *able, const pool_set *pools, const pool *p) {
    return can_run(able, p) && !(able->unmatched >> (p - pools->items) & 1);
}

pool *route_choose(pool_set *pools, const fitness *able, const char *current) {
    pool *recovering = NULL;
    for (pool *p = pools->items; p < pools->items + pools->count; p++) {
        if (p->health == POOL_DOWN || !suits(able, pools, p))
            continue;
        if (p->health == POOL_STEADY || (current && strcmp(p->config->name, current) == 0))
            return p;
        if (!recovering)
            recovering = p;
    }
    return recovering;
}

const char *route_obstacle(const pool_set *pools, const fitness *able) {
    bool runs_any = false;
    for (const pool *p = pools->items; p < pools->items + pools->count; p++) {
        if (suits(able, pools, p))
            return "no pool that it can mine for has work";
        runs_any |= can_run(able, p);
    }
    return runs_any ? "every pool whose algorithm it can run has a \"match\" that leaves it out"
                    : "it can run no configured pool's algorithm; 'rookery-agent devices' says why";
}
