#include "controller/model/catalog.h"

#include <string.h>

#include "controller/stratum/dialect.h"

enum {
    USUAL_STRATUM = HEEDS_SUGGEST_DIFFICULTY | HEEDS_EXTRANONCE_SUBSCRIBE | HEEDS_REDIRECT_HOSTS
};

const protocol_entry catalog_protocols[] = {
    {"grin", "cuckoo", 300 * SECOND, .dialect = &grin_dialect},
    {"tari", "cuckoo", 600 * SECOND, .dialect = &tari_dialect},
    /* It knows three miners by name, and allows one host 100 connections. */
    {"dcrpool", "decred", 300 * SECOND, .dialect = &dcrpool_dialect, .default_for = "blake3-decred",
     .user_agent = "decred-gominer/2.1.0+rookery", .most_connections = 100,
     .heeds = HEEDS_NETWORK | HEEDS_REDIRECT_HOSTS},
    {"decred-legacy", "decred", 600 * SECOND, .dialect = &decred_legacy_dialect,
     .heeds = USUAL_STRATUM},
    {"getwork", "decred", 120 * SECOND, .dialect = &getwork_dialect, .over_http = true,
     .heeds = HEEDS_NETWORK},
    {"bitcoin", "tribus", 300 * SECOND, .dialect = &bitcoin_dialect, .heeds = USUAL_STRATUM},
    /* Some pools send a job only for a new block, and 24 bits of nonce feed about 15 cards. */
    {"cryptonote", "cryptonight", 1200 * SECOND, .dialect = &cryptonote_dialect,
     .other_family = "astrobwt", .most_connections = 32, .heeds = HEEDS_REDIRECT_HOSTS},
    {"cryptonote-daemon", "cryptonight", 120 * SECOND, .dialect = &cryptonote_daemon_dialect,
     .other_family = "astrobwt", .over_http = true, .path = "/json_rpc", .digest_login = true,
     .heeds = HEEDS_ADDRESS | HEEDS_NETWORK},
    {0},
};

const coin_entry catalog_coins[] = {
    {"grin", "GRIN", "cuckatoo32", "grin"}, {"mwc", "MWC", "cuckatoo31", "grin"},
    {"tari", "XTM", "cuckaroo29", "tari"},  {"decred", "DCR", "blake3-decred", "dcrpool"},
    {"denarius", "D", "tribus", "bitcoin"}, {0},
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
