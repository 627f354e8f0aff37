#include "controller/stratum/decred_header.h"

#include <string.h>

#include "common/memory.h"

void decred_set_nonce(header *hdr, size_t free_at, size_t free_size) {
    hdr->size = DECRED_HEADER_SIZE;
    hdr->nonce[0] = (field){.offset = DECRED_NONCE_AT, .width = 4};
    hdr->nonce[1] = (field){.offset = (uint16_t)free_at, .width = (uint8_t)MIN(free_size, 4)};
}

bool decred_place_extranonces(stratum_job *detail, header *hdr, error *err) {
    const extranonces *extra = &detail->extra;
    if (extra->first_size + extra->second_size > DECRED_EXTRA_SIZE)
        return FAIL(err, "extranonces of %zu and %zu bytes do not fit in the header's %d",
                    extra->first_size, extra->second_size, DECRED_EXTRA_SIZE);
    memcpy(hdr->bytes + DECRED_EXTRA_AT, extra->first, extra->first_size);
    detail->extranonce2_at = DECRED_EXTRA_AT + extra->first_size;
    decred_set_nonce(hdr, detail->extranonce2_at, extra->second_size);
    return true;
}
