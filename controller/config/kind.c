#include "controller/config/kind.h"

#include <string.h>
#include <strings.h>

#include "common/memory.h"

enum { MAX_CATALOG_NAMES = 64 };

bool read_algorithm(const key_value *value, void *target, error *err) {
    const algorithm **alg = target;
    *alg = algorithm_find(value->text, err);
    return *alg || FAIL(err, "names an %s", err->text);
}

bool read_coin(const key_value *value, void *target, error *err) {
    const char *names[MAX_CATALOG_NAMES];
    size_t count = 0;
    size_t chosen = 0;
    for (; count < COUNT_OF(names) && catalog_coins[count].name; count++)
        names[count] = catalog_coins[count].name;
    while (chosen < count && strcasecmp(value->text, catalog_coins[chosen].ticker) != 0)
        chosen++;
    if (chosen == count && !keys_choose(value, names, count, &chosen, err))
        return false;
    *(const coin_entry **)target = &catalog_coins[chosen];
    return true;
}

bool read_protocol(const key_value *value, void *target, error *err) {
    const char *names[MAX_CATALOG_NAMES];
    size_t count = 0;
    size_t chosen = 0;
    for (; count < COUNT_OF(names) && catalog_protocols[count].name; count++)
        names[count] = catalog_protocols[count].name;
    if (!keys_choose(value, names, count, &chosen, err))
        return false;
    *(const protocol_entry **)target = &catalog_protocols[chosen];
    return true;
}

static bool settle_algorithm(work_kind *kind, const char *prefix, error *err) {
    const algorithm *named = kind->algorithm;
    const coin_entry *coin = kind->coin;
    if (!coin)
        return named || FAIL(err, "\"%scoin\" is missing; give it, or \"algorithm\"", prefix);
    kind->algorithm = algorithm_named(coin->algorithm);
    if (named && named != kind->algorithm)
        return FAIL(err,
                    "\"%salgorithm\" is %s, but the coin %s is mined with %s; remove one of the "
                    "two keys (the coin's \"protocol\" is %s)",
                    prefix, named->name, coin->name, coin->algorithm, coin->protocol);
    return true;
}

/* The first coin that is mined with it, or NULL. */
static const coin_entry *coin_of(const algorithm *alg) {
    const coin_entry *coin = catalog_coins;
    while (coin->name && strcmp(coin->algorithm, alg->name) != 0)
        coin++;
    return coin->name ? coin : NULL;
}

static bool is_default(const protocol_entry *entry, const work_kind *kind, bool over_http) {
    const algorithm *alg = kind->algorithm;
    if (entry->over_http != over_http)
        return false;
    const coin_entry *coin = kind->coin ? kind->coin : coin_of(alg);
    if (coin && !entry->over_http)
        return strcmp(entry->name, coin->protocol) == 0;
    return catalog_carries(entry, alg->family) &&
           (!entry->default_for || strcmp(entry->default_for, alg->name) == 0);
}

bool kind_settle(work_kind *kind, bool over_http, const char *prefix, error *err) {
    if (!settle_algorithm(kind, prefix, err))
        return false;
    for (const protocol_entry *entry = catalog_protocols; entry->name && !kind->protocol; entry++) {
        if (is_default(entry, kind, over_http))
            kind->protocol = entry;
    }
    if (!kind->protocol || catalog_carries(kind->protocol, kind->algorithm->family))
        return true;
    error_set(err, "\"%sprotocol\" must be one that carries %s", prefix, kind->algorithm->name);
    const char *separator = ":";
    for (const protocol_entry *entry = catalog_protocols; entry->name; entry++) {
        if (catalog_carries(entry, kind->algorithm->family)) {
            error_set(err, "%s%s %s", err->text, separator, entry->name);
            separator = ",";
        }
    }
    return false;
}
