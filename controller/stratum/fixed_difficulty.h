/* Asks a CryptoNote pool for a difficulty in the one way that it has: a login of `USER+NUMBER`.
 * Some pools refuse that, or take the number for a worker or a payment id. So it is kept only if
 * each login's first job has that very difficulty, and until then no share is sent under it. */
#pragma once

#include "controller/stratum/dialect.h"

/* Starts zeroed, and outlasts the connection's logins. */
typedef struct {
    uint32_t granted, trial; /* 0 for none */
    uint32_t unconfirmed;    /* what the last login carried, until a job has it */
    bool has_failed;         /* no more than `granted` is tried again */
} fixed_difficulty;

/* For each login. The caller frees the result. */
char *fixed_difficulty_user(fixed_difficulty *fixed, const char *user);

void fixed_difficulty_ask(fixed_difficulty *fixed, double difficulty, actions *out);

/* For each job. Returns whether it may be mined. */
bool fixed_difficulty_check(fixed_difficulty *fixed, const u256 *target, actions *out);
