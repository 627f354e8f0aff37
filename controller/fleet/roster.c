#include "controller/fleet/roster.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"

#define REFUSE(out, code, ...)                                                                     \
    ((out)->reason = WIRE__REFUSE__REASON__##code, FAIL(&(out)->why, __VA_ARGS__))

static void key_of_name(const char *name, uint8_t key[MAP_KEY_SIZE]) {
    crypto_generichash(key, MAP_KEY_SIZE, (const uint8_t *)name, strlen(name), NULL, 0);
}

static void index_name(roster *all, rig *r) {
    key_of_name(r->record.name, r->name_key);
    key_map_put(all->by_name, r->name_key, r);
}

static rig *add(roster *all, const ledger_rig *record) {
    rig *r = must_alloc(1, sizeof *r);
    r->record = *record;
    all->rigs[all->count++] = r;
    key_map_put(all->by_key, r->record.key, r);
    index_name(all, r);
    return r;
}

void roster_open(roster *all, const ledger_rig *known, size_t count) {
    size_t most = MAX(count, MOST_RIGS);
    *all = (roster){.rigs = must_alloc(most, sizeof(rig *)),
                    .by_key = key_map_new(most),
                    .by_name = key_map_new(most)};
    for (size_t i = 0; i < count; i++)
        add(all, &known[i]);
}

void roster_close(roster *all) {
    for (size_t i = 0; i < all->count; i++)
        rig_free(all->rigs[i]);
    free(all->rigs);
    key_map_free(all->by_key);
    key_map_free(all->by_name);
}

rig *roster_find(const roster *all, const uint8_t key[WIRE_KEY_SIZE]) {
    return key_map_get(all->by_key, key);
}

static bool belongs_to_farm(const identity *farm, const uint8_t *key, const Wire__Hello *hello,
                            refusal *out) {
    uint8_t ticket[SEAL_SIZE];
    uint8_t credential[SEAL_SIZE];
    identity_ticket(farm, ticket);
    identity_credential(farm, key, hello->name, credential);
    if (seal_matches(credential, &hello->credential) || seal_matches(ticket, &hello->ticket))
        return true;
    if (hello->credential.len > 0 && hello->ticket.len == 0)
        return REFUSE(out, BAD_CREDENTIAL,
                      "its credential is not for this farm, key and name; it must show the join "
                      "token again");
    return REFUSE(out, BAD_TICKET,
                  "its join token is not this farm's; copy the file join-token from the "
                  "controller's state directory");
}

bool roster_admits(const roster *all, const identity *farm, const uint8_t key[WIRE_KEY_SIZE],
                   const Wire__Hello *hello, refusal *out) {
    if (hello->protocol_version < 1)
        return REFUSE(out, VERSION,
                      "it speaks protocol %" PRIu32
                      ", and the controller 1 to %d; upgrade the agent",
                      hello->protocol_version, WIRE_VERSION);
    if (!belongs_to_farm(farm, key, hello, out))
        return false;
    uint8_t name_key[MAP_KEY_SIZE];
    key_of_name(hello->name, name_key);
    const rig *known = roster_find(all, key);
    const rig *namesake = key_map_get(all->by_name, name_key);
    if (namesake && namesake != known)
        return REFUSE(out, NAME_TAKEN,
                      "the name \"%s\" belongs to a rig with another key; give this one another "
                      "--name, or restore that rig's state directory",
                      hello->name);
    return known || all->count < MOST_RIGS ||
           REFUSE(out, FULL, "the controller knows %d rigs, which is its limit", MOST_RIGS);
}

rig *roster_enrol(roster *all, const uint8_t key[WIRE_KEY_SIZE], const char *name, bool *changed) {
    rig *r = roster_find(all, key);
    *changed = !r || strcmp(r->record.name, name) != 0;
    if (!r) {
        ledger_rig record = {0};
        memcpy(record.key, key, sizeof record.key);
        text_copy(record.name, sizeof record.name, name);
        return add(all, &record);
    }
    if (*changed) {
        log_info("rig %s is now named %s", r->record.name, name);
        key_map_remove(all->by_name, r->name_key);
        text_copy(r->record.name, sizeof r->record.name, name);
        index_name(all, r);
    }
    return r;
}
