/* The rigs and accounts that shares and totals refer to. */
#pragma once

#include "controller/postgres/shipment.h"

/* Ships those that are new or changed, and learns their ids. */
void names_ship(shipment *s);

/* PostgreSQL's id for the ledger's account, or 0 if that is not shipped. */
int64_t names_account(const shipment *s, int64_t in_ledger);
