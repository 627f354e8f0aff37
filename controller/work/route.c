#include "controller/work/route.h"

#include <string.h>

void algorithm_set_add(algorithm_set *set, size_t index) {
    set->words[index / 64] |= UINT64_C(1) << index % 64;
}

static bool fits(const pool *p, const algorithm_set *able) {
    return able->words[p->algorithm_index / 64] >> p->algorithm_index % 64 & 1;
}

pool *route_choose(pool_set *pools, const algorithm_set *able, const char *current) {
    pool *recovering = NULL;
    for (pool *p = pools->items; p < pools->items + pools->count; p++) {
        if (p->health == POOL_DOWN || !fits(p, able))
            continue;
        if (p->health == POOL_STEADY || (current && strcmp(p->config->name, current) == 0))
            return p;
        if (!recovering)
            recovering = p;
    }
    return recovering;
}

const char *route_obstacle(const pool_set *pools, const algorithm_set *able) {
    for (size_t i = 0; i < pools->count; i++) {
        if (fits(&pools->items[i], able))
            return "no pool that it can mine for has work";
    }
    return "it can run no configured pool's algorithm; 'rookery-agent devices' says why";
}
