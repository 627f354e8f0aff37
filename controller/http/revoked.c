#include "controller/http/revoked.h"

#include "common/hex.h"
#include "controller/http/status.h"

http_reply revoked_answer(void *context, http_request *request) {
    (void)request;
    const roster *all = fleet_roster(((const status_sources *)context)->intake->fleet);
    json_t *keys = json_array();
    for (size_t i = 0; i < all->revoked_count; i++) {
        char text[2 * sizeof(ledger_key) + 1];
        json_array_append_new(keys,
                              json_string(hex_encode(all->revoked[i], sizeof(ledger_key), text)));
    }
    return http_json(HTTP_DONE, json_pack("{so}", "keys", keys));
}
