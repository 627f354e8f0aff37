/* The status document, laid out for a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A member that is missing, as from another release, shows as empty or 0. */
void status_print(const json_t *farm, FILE *out);
