/* The names of protocols and coins: all that the configuration knows about dialects. */
#pragma once

#include <stddef.h>

#include "common/clock.h"

struct dialect;

/* The first protocol of an algorithm's family is its default. */
typedef struct {
    const char *name;
    const char *family;   /* of the algorithms that it carries */
    duration job_timeout; /* the default: several times the longest usual wait for a job */
    const struct dialect *dialect;
} protocol_entry;

typedef struct {
    const char *name, *algorithm, *protocol;
} coin_entry;

/* Both tables end with an entry whose name is NULL. */
extern const protocol_entry catalog_protocols[];
extern const coin_entry catalog_coins[];
