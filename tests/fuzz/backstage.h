/* Stand-ins for the controller's ledger, verifier threads and HTTP server. */
#pragma once

#include <stddef.h>

/* Before each input. */
void backstage_reset(void);

/* The verifiers finish. Each solution that waits has a score that begins with `zeros` zero bits, or
 * with 0 is false. */
void backstage_verify(unsigned zeros);

/* How many solutions they have called true. */
size_t backstage_approved(void);

/* Asks a route, as "api/v1/rig/rename?name=a&new_name=b". It changes the text. */
void backstage_ask(char *request);
