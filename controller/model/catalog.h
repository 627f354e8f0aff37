/* The names of protocols and coins: all that the configuration knows about dialects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/clock.h"

/* The keys of a pool that only some protocols heed. */
enum {
    USES_NETWORK = 1,
    USES_SUGGEST_DIFFICULTY = 2,
    USES_EXTRANONCE_SUBSCRIBE = 4,
    USES_REDIRECT_HOSTS = 8,
    USES_ADDRESS = 16, /* and needs it */
    USES_IGNORE_DIFFICULTY = 32,
};

/* An algorithm's default is the first protocol of its family that suits the URL. */
typedef struct {
    const char *name;
    const char *family;   /* of the algorithms that it carries */
    duration job_timeout; /* the default: several times the longest usual wait for a job */
    bool is_served;       /* by the Stratum port too */
    bool over_http;
    bool is_rest;      /* a call's method is a path, and its parameters are the body or null */
    bool digest_login; /* by HTTP's Digest scheme, in place of Basic */
    unsigned uses;
    const char *path;         /* of its requests over HTTP; NULL for the root */
    const char *other_family; /* that it carries too, or NULL */
    const char *default_for;  /* the one algorithm that may default to it; NULL for any */
    const char *user_agent;   /* the default, where the pool insists; NULL for our own */
    uint64_t max_connections; /* the default, where more than the usual are needed */
} protocol_entry;

typedef struct {
    const char *name, *ticker, *algorithm, *protocol;
} coin_entry;

bool catalog_carries(const protocol_entry *protocol, const char *family);

/* By its exact name, which must be there. */
const protocol_entry *catalog_protocol(const char *name);

/* Both tables end with an entry whose name is NULL. */
extern const protocol_entry catalog_protocols[];
extern const coin_entry catalog_coins[];
