#include "controller/model/catalog.h"

#include <string.h>

enum { STRATUM_KEYS = USES_SUGGEST_DIFFICULTY | USES_EXTRANONCE_SUBSCRIBE | USES_REDIRECT_HOSTS };

/* A pool may leave 4 bytes of the nonce, which last one or two GPUs for a job. */
enum { FOR_FOUR_BYTES = 600 };

/* A connection has prefixes for 240 miners, and for 60 when one of two controllers has restarted.
 */
enum { FOR_MINERS = 200 };

const protocol_entry catalog_protocols[] = {
    {"kawpow", "kawpow", .job_timeout = 900 * SECOND, .is_served = true,
     .max_connections = FOR_FOUR_BYTES, .uses = STRATUM_KEYS},
    {"eth-proxy", "ethash", .job_timeout = 300 * SECOND, .is_served = true},
    {"ethereum-stratum", "ethash", .job_timeout = 300 * SECOND, .is_served = true,
     .max_connections = FOR_MINERS, .uses = STRATUM_KEYS},
    {"eth-getwork", "ethash", .job_timeout = 120 * SECOND, .over_http = true},
    /* Its servers mean opposite things by a difficulty, so none can be suggested. */
    {"ergo", "autolykos2", .job_timeout = 1200 * SECOND, .is_served = true,
     .max_connections = FOR_FOUR_BYTES,
     .uses = USES_EXTRANONCE_SUBSCRIBE | USES_REDIRECT_HOSTS | USES_IGNORE_DIFFICULTY},
    {"ergo-node", "autolykos2", .job_timeout = 120 * SECOND, .over_http = true, .is_rest = true},
    {"conflux", "octopus", .job_timeout = 40 * SECOND, .is_served = true},
    {"grin", "cuckoo", .job_timeout = 300 * SECOND, .is_served = true},
    {"tari", "cuckoo", .job_timeout = 600 * SECOND, .is_served = true,
     .max_connections = FOR_MINERS},
    /* It knows three miners by name, and allows one host 100 connections. */
    {"dcrpool", "decred", .job_timeout = 300 * SECOND, .default_for = "blake3-decred",
     .user_agent = "decred-gominer/2.1.0+rookery", .max_connections = 100,
     .uses = USES_NETWORK | USES_REDIRECT_HOSTS},
    {"decred-legacy", "decred", .job_timeout = 600 * SECOND, .uses = STRATUM_KEYS},
    {"getwork", "decred", .job_timeout = 120 * SECOND, .over_http = true, .uses = USES_NETWORK},
    {"bitcoin", "bitcoin", .job_timeout = 300 * SECOND, .is_served = true, .other_family = "tribus",
     .max_connections = FOR_MINERS, .uses = STRATUM_KEYS},
    /* Some pools send a job only for a new block, and 24-bit nonces feed about 15 GPUs. */
    {"cryptonote", "cryptonight", .job_timeout = 1200 * SECOND, .is_served = true,
     .other_family = "astrobwt", .max_connections = FOR_MINERS, .uses = USES_REDIRECT_HOSTS},
    {"cryptonote-daemon", "cryptonight", .job_timeout = 120 * SECOND, .other_family = "astrobwt",
     .over_http = true, .path = "/json_rpc", .digest_login = true,
     .uses = USES_ADDRESS | USES_NETWORK},
    {0},
};

const coin_entry catalog_coins[] = {
    {"ravencoin", "RVN", "kawpow", "kawpow"},
    {"quai", "QUAI", "kawpow", "kawpow"},
    {"neurai", "XNA", "kawpow", "kawpow"},
    {"neoxa", "NEOX", "kawpow", "kawpow"},
    {"firo", "FIRO", "firopow", "kawpow"},
    {"evrmore", "EVR", "evrprogpow", "kawpow"},
    {"meowcoin", "MEWC", "meowpow", "kawpow"},
    {"ethereum-classic", "ETC", "etchash", "eth-proxy"},
    {"ethereumpow", "ETHW", "ethash", "eth-proxy"},
    {"octaspace", "OCTA", "ethash", "eth-proxy"},
    {"ergo", "ERG", "autolykos2", "ergo"},
    {"conflux", "CFX", "octopus", "conflux"},
    {"grin", "GRIN", "cuckatoo32", "grin"},
    {"mwc", "MWC", "cuckatoo31", "grin"},
    {"tari", "XTM", "cuckaroo29", "tari"},
    {"decred", "DCR", "blake3-decred", "dcrpool"},
    {"denarius", "D", "tribus", "bitcoin"},
    {"bitcoin", "BTC", "sha256d", "bitcoin"},
    {"litecoin", "LTC", "scrypt", "bitcoin"},
    {0},
};

bool catalog_carries(const protocol_entry *protocol, const char *family) {
    return strcmp(protocol->family, family) == 0 ||
           (protocol->other_family && strcmp(protocol->other_family, family) == 0);
}

const protocol_entry *catalog_protocol(const char *name) {
    const protocol_entry *entry = catalog_protocols;
    while (strcmp(entry->name, name) != 0)
        entry++;
    return entry;
}
