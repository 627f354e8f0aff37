/* Single shares, and through them the totals. */
#pragma once

#include "controller/postgres/shipment.h"

/* Ships one batch of the shares up to sequence number `last`, whose accounts are shipped. Returns
 * false when there were none left, or after a failure. */
bool rows_ship_next(shipment *s, int64_t last);

/* Ships the verdicts that have come for shares that went without one. */
void rows_ship_verdicts(shipment *s);
