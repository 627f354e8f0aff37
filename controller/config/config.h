/* The controller's configuration file, checked and with every default filled in. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/error.h"
#include "controller/config/address.h"
#include "controller/config/certificate.h"
#include "controller/config/destinations.h"
#include "controller/config/devices.h"
#include "controller/config/power.h"
#include "controller/config/proxy_tls.h"
#include "controller/config/schedule.h"
#include "controller/model/money.h"
#include "pow/algorithm.h"
#include "proto/address.h"

enum { MAX_POOLS = 64 }; /* of the farm, and of each owner */
enum { MAX_OWNERS = 1024, MAX_POOLS_IN_ALL = 4096 };
enum { MAX_POOL_NAME = 63, POOL_NAME_SIZE = 128 }; /* as given, and with what is added to it */
enum { DEFAULT_MAX_CONNECTIONS = 8, DEFAULT_MAX_RIG_CONNECTIONS = 100, MAX_CONNECTIONS = 1024 };
enum { MAX_REDIRECT_HOSTS = 16 };
enum { RESULTS_REMEMBERED = 32 }; /* of each GPU, for its quarantine */

/* In the ledger, it follows the name of the farm's pool that a fee was mined for. */
#define FEE_MARK " (fee)"

#define RIG_PLACEHOLDER "{rig}"

typedef enum { NETWORK_MAIN, NETWORK_TEST, NETWORK_SIM } coin_network;

typedef struct {
    char *name; /* unique and printable; an owner's is OWNER/NAME */
    pool_url url;
    const algorithm *algorithm;
    const char *coin;        /* a name from model/catalog.h; NULL if only the algorithm is given */
    const char *protocol;    /* a name from model/catalog.h */
    char *user;              /* never NULL */
    const char *rig_in_user; /* where RIG_PLACEHOLDER stands in it, or NULL */
    char *password;          /* never NULL; from "password" or "password_file"; a secret */
    char *user_agent;        /* never NULL */
    char *address;           /* where a daemon's rewards go; NULL for other protocols */
    char *ca_file;           /* NULL for the system's certificates */
    proxy_tls proxy_tls;
    gpu_match match;
    coin_network network;
    work_price pays_daily;
    uint64_t max_connections; /* from 1 to MAX_CONNECTIONS */
    char *redirect_hosts[MAX_REDIRECT_HOSTS];
    size_t redirect_host_count;
    double suggested_difficulty; /* 0 for none */
    bool enabled; /* true in a configuration that has been read: the others are left out */
    bool extranonce_subscribe, ignore_difficulty;
    duration job_timeout, submit_timeout;
    duration suspension;              /* the first, after a run of refusals; 0 for none */
    uint64_t practice_difficulty;     /* at least 1 */
    uint64_t practice_height;         /* of its first block, where the algorithm has a dataset */
    duration practice_block_interval; /* between the practice pool's new blocks */
} pool_config;

typedef struct {
    char *name;
    size_t first_pool, pool_count; /* in the configuration's; none if it mines for the farm's */
    double fee_percent;            /* below 100 */
    bool falls_back;               /* to the farm's pools, when none of its own will do */
    power_config power;
} owner_config;

typedef struct listener_config listener_config; /* in stratum.h */

/* This controller's part of every job's nonces: `number` is from 1 to `count`. */
typedef struct {
    unsigned number, count;
} partition;

enum { MAX_PARTITIONS = 16 };

/* The farm's other controllers. This one may be among them. */
typedef struct {
    controller_address items[MAX_PARTITIONS];
    size_t count;
} peer_list;

enum { MAX_FEEDS = 4 };

typedef struct {
    char *urls[MAX_FEEDS]; /* secrets, since they may hold a token */
    size_t url_count;      /* 0 without a market */
    duration interval;
    double usd, btc; /* their worth in the farm's currency; 0 where it is not given */
} market_config;

typedef struct {
    host_port listen; /* for agents; the host is an IP address */
    host_port http;   /* likewise */
    char *http_token; /* NULL when none is needed; a secret */
    char *http_certificate_file, *http_key_file;
    certificate *http_certificate; /* NULL for plain HTTP */
    char *state_dir;
    partition partition;
    peer_list peers;
    zone zone;
    schedule_list schedule;
    char currency[CURRENCY_SIZE];
    power_config power;
    market_config market;
    bool routes_by_profit;
    duration failback;
    uint64_t keep_shares_days, max_ledger_bytes; /* each 0 when not given */
    duration farm_ramp, rig_ramp;  /* between two GPUs that start or pause; the farm's may be 0 */
    uint64_t quarantine_after;     /* wrong results; 0 for never */
    char *postgres_url;            /* NULL for none; a secret */
    char *webhook_url;             /* NULL for none; a secret */
    destination_list destinations; /* of alerts, with that one */
    duration alert_delay;
    device_list devices;
    json_t *labels; /* checked; may be NULL */
    /* The farm's, of which there is at least one, then each owner's; best first. */
    pool_config *pools;
    size_t pool_count, owned_pool_count;
    owner_config *owners; /* by name; NULL without the key */
    size_t owner_count;
    listener_config *listeners; /* of the Stratum port */
    size_t listener_count;
} config;

/* Reads the file, and the files that it names for secrets. On failure it returns NULL, and the
 * message names the file and the key or line, and holds no secret. */
config *config_load(const char *path, error *err);

void config_free(config *cfg);

size_t config_farm_pool_count(const config *cfg);
