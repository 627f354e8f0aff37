/* The days whose single shares the ledger has pruned. Call these when shares and verdicts have just
 * been shipped. */
#pragma once

#include "controller/postgres/shipment.h"

/* Copies the totals of the quarter hours whose shares were pruned before they could be shipped.
 * Returns false if one has to wait for a later round. */
bool pruned_ship_totals(shipment *s);

/* Deletes some of PostgreSQL's single shares that the ledger no longer keeps. */
void pruned_delete_shares(shipment *s);
