#include "controller/upstream/catalog.h"

#include "controller/upstream/dialect.h"

const protocol_entry catalog_protocols[] = {
    {"grin", "cuckoo", 300 * SECOND, &grin_dialect},
    {"tari", "cuckoo", 600 * SECOND, &tari_dialect},
    {0},
};

const coin_entry catalog_coins[] = {
    {"grin", "cuckatoo32", "grin"},
    {"mwc", "cuckatoo31", "grin"},
    {"tari", "cuckaroo29", "tari"},
    {0},
};
