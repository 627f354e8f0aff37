#include "controller/upstream/catalog.h"

const protocol_entry catalog_protocols[] = {
    {"grin", "cuckoo", 300 * SECOND},
    {"tari", "cuckoo", 600 * SECOND},
    {0},
};

const coin_entry catalog_coins[] = {
    {"grin", "cuckatoo32", "grin"},
    {"mwc", "cuckatoo31", "grin"},
    {"tari", "cuckaroo29", "tari"},
    {0},
};
