/* Keeps shipping the ledger to the configured database, on a thread of its own. It only reads the
 * ledger's file, so nothing that mines waits for it. The calls belong to the loop's thread. */
#pragma once

#include "controller/config/config.h"

typedef struct shipper shipper;

/* The ledger is open already. Without a URL it does nothing, until a reload brings one. */
shipper *shipper_open(const config *cfg, error *err);

/* Follows a changed or removed URL. In any case it tries again at once. */
void shipper_configure(shipper *s, const config *cfg);

/* Allows two seconds for a last round, unless shipping is failing. Call it before ledger_close(),
 * since only the last connection to a ledger folds its -wal file in, and only one that writes. */
void shipper_close(shipper *s);

typedef struct {
    bool configured, failing;
    error cause;     /* while failing; it holds no password */
    duration behind; /* since the start of the last whole round, or else of shipping */
} shipper_health;

shipper_health shipper_get_health(shipper *s);
