/* The names of protocols and coins: all that the configuration knows about dialects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/clock.h"

struct dialect;

/* The keys of a pool that only some protocols heed. */
enum {
    HEEDS_NETWORK = 1,
    HEEDS_SUGGEST_DIFFICULTY = 2,
    HEEDS_EXTRANONCE_SUBSCRIBE = 4,
    HEEDS_REDIRECT_HOSTS = 8,
};

/* An algorithm's default is the first protocol of its family that suits the URL. */
typedef struct {
    const char *name;
    const char *family;   /* of the algorithms that it carries */
    duration job_timeout; /* the default: several times the longest usual wait for a job */
    const struct dialect *dialect;
    bool over_http;
    unsigned heeds;
    const char *default_for;   /* the one algorithm that may default to it; NULL for any */
    const char *user_agent;    /* the default, where the pool insists; NULL for our own */
    uint64_t most_connections; /* the default, where more than the usual are needed */
} protocol_entry;

typedef struct {
    const char *name, *algorithm, *protocol;
} coin_entry;

/* Both tables end with an entry whose name is NULL. */
extern const protocol_entry catalog_protocols[];
extern const coin_entry catalog_coins[];
