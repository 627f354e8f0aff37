#include "controller/config/pool.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/config/kind.h"
#include "controller/config/money.h"
#include "controller/config/placeholder.h"
#include "pow/epoch.h"

enum { MAX_USER_WITH_RIG = 990 };

/* A pool as its keys give it, before the shorthands are worked out. */
typedef struct {
    pool_config pool;
    work_kind kind;
} pool_draft;

static bool read_name(const key_value *value, void *target, error *err) {
    if (*value->text == '\0' || strlen(value->text) > MAX_POOL_NAME)
        return FAIL(err, "must have 1 to %d bytes", MAX_POOL_NAME);
    if (strstr(value->text, FEE_MARK))
        return FAIL(err, "holds \"" FEE_MARK "\", which marks the owners' fees in reports");
    return read_text(value, target, err);
}

static bool read_user(const key_value *value, void *target, error *err) {
    pool_config *pool = target;
    if (!read_text(value, &pool->user, err))
        return false;
    pool->rig_in_user = strcasestr(pool->user, RIG_PLACEHOLDER);
    if (pool->rig_in_user && strcasestr(pool->rig_in_user + 1, RIG_PLACEHOLDER))
        return FAIL(err, "holds {rig} twice; keep one");
    return !pool->rig_in_user || strlen(pool->user) <= MAX_USER_WITH_RIG ||
           FAIL(err, "is longer than %d bytes, and leaves no room for a rig's name",
                MAX_USER_WITH_RIG);
}

static bool read_url(const key_value *value, void *target, error *err) {
    return address_parse_pool(value->text, target, err);
}

static bool read_readable_path(const key_value *value, void *target, error *err) {
    char **path = target;
    if (!read_path(value, path, err))
        return false;
    FILE *file = fopen(*path, "re");
    bool readable = file && (fgetc(file) != EOF || !ferror(file));
    if (!readable)
        error_set(err, "is of no use: cannot read %s: %s", *path, strerror(errno));
    if (file)
        fclose(file);
    return readable;
}

static bool read_network(const key_value *value, void *target, error *err) {
    static const char *const names[] = {
        [NETWORK_MAIN] = "mainnet", [NETWORK_TEST] = "testnet", [NETWORK_SIM] = "simnet"};
    size_t chosen = 0;
    if (!keys_choose(value, names, COUNT_OF(names), &chosen, err))
        return false;
    *(coin_network *)target = (coin_network)chosen;
    return true;
}

static bool read_connections(const key_value *value, void *target, error *err) {
    return (read_positive(value, target, err) && *(uint64_t *)target <= MAX_CONNECTIONS) ||
           FAIL(err, "is \"%.64s\"; it must be a whole number from 1 to %d", value->text,
                MAX_CONNECTIONS);
}

static bool read_difficulty(const key_value *value, void *target, error *err) {
    double *difficulty = target;
    *difficulty = json_number_value(value->json);
    bool is_number = json_is_number(value->json) || number_parse_decimal(value->text, difficulty);
    return (is_number && *difficulty > 0 && isfinite(*difficulty)) ||
           FAIL(err, "is \"%.64s\"; it must be a number above zero", value->text);
}

static bool read_height(const key_value *value, void *target, error *err) {
    return number_parse_u64(value->text, target) ||
           FAIL(err, "is \"%.64s\"; it must be a whole number", value->text);
}

static bool read_redirect_host(const key_value *value, void *target, error *err) {
    pool_config *pool = target;
    host_port at = {0};
    bool fits = text_copy(at.host, sizeof at.host, value->text);
    for (char *letter = at.host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!fits || !address_has_sound_host(&at))
        return FAIL(err, "must list hosts alone, such as [\"eu.pool.example\"]");
    if (pool->redirect_host_count == MAX_REDIRECT_HOSTS)
        return FAIL(err, "lists more than %d hosts", MAX_REDIRECT_HOSTS);
    pool->redirect_hosts[pool->redirect_host_count++] = must_copy(at.host);
    return true;
}

static bool read_proxy(const key_value *value, void *target, error *err) {
    return proxy_tls_set_proxy(target, value->text, err);
}

static bool read_pin(const key_value *value, void *target, error *err) {
    return proxy_tls_add_pin(target, value->text, err);
}

#define AT(member) offsetof(pool_draft, member)

static const key keys[] = {
    {"name", read_name, AT(pool.name), NULL},
    {"url", read_url, AT(pool.url), NULL},
    {"coin", read_coin, AT(kind.coin), NULL},
    {"algorithm", read_algorithm, AT(kind.algorithm), NULL},
    {"protocol", read_protocol, AT(kind.protocol), NULL},
    {"user", read_user, AT(pool), ""},
    {"password", read_secret, AT(pool.password), NULL},
    {"password_file", read_password_file, AT(pool.password), NULL},
    {"user_agent", read_text, AT(pool.user_agent), NULL},
    {"address", read_text, AT(pool.address), NULL},
    {"network", read_network, AT(pool.network), "mainnet"},
    {"max_connections", read_connections, AT(pool.max_connections), NULL},
    {"suggest_difficulty", read_difficulty, AT(pool.suggested_difficulty), NULL},
    {"extranonce_subscribe", NULL, 0, NULL},
    {"ignore_difficulty", NULL, 0, NULL},
    {"redirect_hosts", NULL, 0, NULL},
    {"ca_file", read_readable_path, AT(pool.ca_file), NULL},
    {"pin", NULL, 0, NULL},
    {"proxy", read_proxy, AT(pool.proxy_tls), NULL},
    {"enabled", NULL, 0, NULL},
    {"match", NULL, 0, NULL},
    {"pays_daily", NULL, 0, NULL},
    {"job_timeout_seconds", read_seconds, AT(pool.job_timeout), NULL},
    {"submit_timeout_seconds", read_seconds, AT(pool.submit_timeout), "30"},
    {"suspend_seconds", read_delay, AT(pool.suspension), "60"},
    {"practice_difficulty", read_positive, AT(pool.practice_difficulty), "1"},
    {"practice_block_seconds", read_seconds, AT(pool.practice_block_interval), NULL},
    {"practice_height", read_height, AT(pool.practice_height), NULL},
};

/* Keys that would do nothing with another kind of URL, while seeming to. */
static const struct {
    const char *key;
    unsigned schemes; /* a bit for each */
    const char *url;
} scheme_keys[] = {
    {"ca_file", 1U << SCHEME_TLS | 1U << SCHEME_HTTPS, "stratum+tls:// or https://"},
    {"pin", 1U << SCHEME_TLS | 1U << SCHEME_HTTPS, "stratum+tls:// or https://"},
    {"proxy", ~(1U << SCHEME_PRACTICE), "pool's or a node's"},
    {"practice_difficulty", 1U << SCHEME_PRACTICE, "practice://"},
    {"practice_height", 1U << SCHEME_PRACTICE, "practice://"},
    {"practice_block_seconds", 1U << SCHEME_PRACTICE, "practice://"},
};

static bool check_url(const json_t *object, const pool_url *url, const char *prefix, error *err) {
    if (!keys_given(object, "url"))
        return FAIL(err, "\"%surl\" is missing; give one such as stratum+tcp://HOST:PORT", prefix);
    for (size_t i = 0; i < COUNT_OF(scheme_keys); i++) {
        if (keys_given(object, scheme_keys[i].key) && !(scheme_keys[i].schemes >> url->scheme & 1))
            return FAIL(err, "\"%s%s\" works only with a %s URL; change the URL, or remove the key",
                        prefix, scheme_keys[i].key, scheme_keys[i].url);
    }
    return true;
}

static void take_defaults(pool_config *pool, const protocol_entry *protocol) {
    pool->protocol = protocol->name;
    if (pool->job_timeout == 0)
        pool->job_timeout = protocol->job_timeout;
    if (pool->max_connections == 0 && pool->rig_in_user)
        pool->max_connections = DEFAULT_MAX_RIG_CONNECTIONS;
    if (pool->max_connections == 0)
        pool->max_connections = MAX(protocol->max_connections, DEFAULT_MAX_CONNECTIONS);
    if (!pool->user_agent)
        pool->user_agent =
            must_copy(protocol->user_agent ? protocol->user_agent : "rookery/" ROOKERY_VERSION);
}

static bool settle_kind(pool_draft *d, const char *prefix, error *err) {
    if (!kind_settle(&d->kind, address_is_http(&d->pool.url), prefix, err))
        return false;
    const algorithm *alg = d->pool.algorithm = d->kind.algorithm;
    d->pool.coin = d->kind.coin ? d->kind.coin->name : NULL;
    if (!d->kind.protocol || d->kind.protocol->over_http != address_is_http(&d->pool.url))
        return FAIL(err, "\"%surl\" must start with %s for %s", prefix,
                    address_is_http(&d->pool.url) ? "stratum+tcp:// or stratum+tls://"
                                                  : "https:// or http://",
                    d->kind.protocol ? d->kind.protocol->name : alg->name);
    take_defaults(&d->pool, d->kind.protocol);
    return true;
}

/* An algorithm with a dataset is practised at the height and the pace of its chain. */
static bool settle_practice(const json_t *object, pool_config *pool, const char *prefix,
                            error *err) {
    const dataset_rules *rules = pool->algorithm->dataset;
    if (pool->practice_block_interval == 0)
        pool->practice_block_interval =
            rules ? (duration)(rules->block_seconds * SECOND) : 60 * SECOND;
    if (!keys_given(object, "practice_height")) {
        pool->practice_height = rules ? rules->typical_height : 0;
        return true;
    }
    if (!rules)
        return FAIL(
            err, "\"%spractice_height\" does nothing with %s, which has no dataset; remove the key",
            prefix, pool->algorithm->name);
    epoch first;
    return epoch_of_height(pool->algorithm, pool->practice_height, &first, err) ||
           FAIL(err, "\"%spractice_height\" is too large: %s", prefix, err->text);
}

static bool check_rig_connections(const pool_config *pool, const char *prefix, error *err) {
    if (pool->rig_in_user && address_is_http(&pool->url))
        return FAIL(err, "\"%suser\" holds {rig}, but a node has no workers; give its RPC user",
                    prefix);
    return !pool->rig_in_user || pool->max_connections > 1 ||
           FAIL(err, "\"%smax_connections\" is 1, which leaves none for the {rig} in \"user\"",
                prefix);
}

static bool check_placeholders(const json_t *object, const pool_config *pool, const char *prefix,
                               error *err) {
    if (address_is_http(&pool->url))
        return true;
    if (!placeholder_check_user(pool->user, err))
        return FAIL(err, "\"%suser\" %s", prefix, err->text);
    return !keys_given(object, "password") || placeholder_check_password(pool->password, err) ||
           FAIL(err, "\"%spassword\" %s", prefix, err->text);
}

/* Keys that another protocol would ignore. */
static const struct {
    const char *key;
    unsigned bit;
} protocol_keys[] = {
    {"network", USES_NETWORK},
    {"suggest_difficulty", USES_SUGGEST_DIFFICULTY},
    {"extranonce_subscribe", USES_EXTRANONCE_SUBSCRIBE},
    {"ignore_difficulty", USES_IGNORE_DIFFICULTY},
    {"redirect_hosts", USES_REDIRECT_HOSTS},
    {"address", USES_ADDRESS},
};

static bool check_protocol_keys(const json_t *object, const protocol_entry *protocol,
                                const char *prefix, error *err) {
    for (size_t i = 0; i < COUNT_OF(protocol_keys); i++) {
        if (keys_given(object, protocol_keys[i].key) && !(protocol->uses & protocol_keys[i].bit))
            return FAIL(err, "\"%s%s\" does nothing with the protocol %s; remove the key", prefix,
                        protocol_keys[i].key, protocol->name);
    }
    return !(protocol->uses & USES_ADDRESS) || keys_given(object, "address") ||
           FAIL(err, "\"%saddress\" is missing; give the wallet address for the rewards", prefix);
}

/* The ledger knows a pool by its name, so the default must not depend on its place in the list. */
static bool settle_name(pool_config *pools, size_t index, const char *prefix, const char *owner,
                        error *err) {
    pool_config *pool = &pools[index];
    const host_port *server = &pool->url.server;
    int room = MAX_POOL_NAME - (int)strlen(":65535");
    if (!pool->name && pool->url.scheme == SCHEME_PRACTICE)
        pool->name = must_copy("practice");
    if (!pool->name)
        pool->name = must_format("%.*s:%u", room, server->host, server->port);
    if (owner) {
        char *given = pool->name;
        pool->name = must_format("%s/%s", owner, given);
        free(given);
    }
    if (strlen(pool->name) >= POOL_NAME_SIZE)
        return FAIL(err, "\"%sname\" and its owner's have over %d bytes together; shorten it",
                    prefix, POOL_NAME_SIZE - 2);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(pools[i].name, pool->name) == 0)
            return FAIL(err,
                        "\"%sname\" is \"%s\", like that of pools[%zu]; give each pool a "
                        "\"name\" of its own",
                        prefix, pool->name, i);
    }
    return true;
}

static bool read_pool(json_t *object, const char *prefix, json_t *labels, const char *directory,
                      pool_config *pool, error *err) {
    if (!json_is_object(object))
        return FAIL(err, "\"%.*s\" must be an object: {\"url\": ..., \"coin\": ...}",
                    (int)strlen(prefix) - 1, prefix);
    pool_draft d = {.pool.enabled = true, .pool.extranonce_subscribe = true};
    bool fine =
        keys_read(object, keys, COUNT_OF(keys), prefix, directory, &d, err) &&
        check_url(object, &d.pool.url, prefix, err) && settle_kind(&d, prefix, err) &&
        settle_practice(object, &d.pool, prefix, err) &&
        pays_daily_read(json_object_get(object, "pays_daily"), prefix, d.pool.algorithm,
                        &d.pool.pays_daily, err) &&
        keys_read_flag(object, "enabled", prefix, &d.pool.enabled, err) &&
        keys_read_flag(object, "extranonce_subscribe", prefix, &d.pool.extranonce_subscribe, err) &&
        keys_read_flag(object, "ignore_difficulty", prefix, &d.pool.ignore_difficulty, err) &&
        keys_read_list(object, "redirect_hosts", prefix, read_redirect_host, &d.pool, err) &&
        keys_read_list(object, "pin", prefix, read_pin, &d.pool.proxy_tls, err) &&
        check_protocol_keys(object, d.kind.protocol, prefix, err) &&
        check_rig_connections(&d.pool, prefix, err) &&
        check_placeholders(object, &d.pool, prefix, err) &&
        match_read(object, prefix, labels, &d.pool.match, err) &&
        (!d.pool.match.algorithms.given ||
         FAIL(err, "\"%smatch.algorithm\" is only for \"devices\"; a pool has one algorithm",
              prefix));
    *pool = d.pool;
    if (!pool->password)
        pool->password = must_copy("");
    return fine;
}

static void pool_free(pool_config *pool) {
    free(pool->name);
    free(pool->user);
    free(pool->password);
    free(pool->user_agent);
    free(pool->address);
    free(pool->ca_file);
    for (size_t k = 0; k < pool->redirect_host_count; k++)
        free(pool->redirect_hosts[k]);
    match_free(&pool->match);
}

/* They are checked as the others are, so that enabling one holds no surprise. */
static bool drop_disabled(config *cfg, size_t first, const char *prefix, error *err) {
    size_t kept = first;
    for (size_t i = first; i < cfg->pool_count; i++) {
        if (cfg->pools[i].enabled)
            cfg->pools[kept++] = cfg->pools[i];
        else
            pool_free(&cfg->pools[i]);
    }
    cfg->pool_count = kept;
    return kept > first ||
           FAIL(err, "\"%spools\" has none that is enabled; to stop mining, use 'rookeryctl pause'",
                prefix);
}

bool pools_read(const json_t *list, const char *prefix, const char *owner, const char *directory,
                config *cfg, error *err) {
    size_t count = json_array_size(list);
    if (count < 1 || count > MAX_POOLS)
        return FAIL(err,
                    "\"%spools\" must be a list of 1 to %d pools, such as "
                    "[{\"url\": \"practice://\", \"coin\": \"grin\"}]",
                    prefix, MAX_POOLS);
    if (cfg->pool_count + count > MAX_POOLS_IN_ALL)
        return FAIL(err,
                    "\"%spools\" passes the limit of %d pools in all; share the owners out "
                    "among several controllers",
                    prefix, MAX_POOLS_IN_ALL);
    cfg->pools = must_resize(cfg->pools, cfg->pool_count + count, sizeof *cfg->pools);
    pool_config *added = memset(cfg->pools + cfg->pool_count, 0, count * sizeof *added);
    cfg->pool_count += count;
    for (size_t i = 0; i < count; i++) {
        char inner[64];
        snprintf(inner, sizeof inner, "%spools[%zu].", prefix, i);
        if (!read_pool(json_array_get(list, i), inner, cfg->labels, directory, &added[i], err) ||
            !settle_name(added, i, inner, owner, err))
            return false;
    }
    return drop_disabled(cfg, cfg->pool_count - count, prefix, err);
}

void pools_free(pool_config *pools, size_t count) {
    for (size_t i = 0; i < count; i++)
        pool_free(&pools[i]);
    free(pools);
}
