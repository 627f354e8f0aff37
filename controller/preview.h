/* Which GPUs a configuration would move, if the controller of its state directory reloaded it. */
#pragma once

#include <stdio.h>

#include "controller/config/config.h"

/* Names the ledger's owners that it has no entry for, then asks that controller, and changes
 * nothing. When it cannot ask, it prints why. */
void preview_print(const config *cfg, FILE *out);
