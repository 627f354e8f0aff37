/* What the dialects share that descend from Monero's pools: a `login` whose answer holds a token
 * and a job, pushed jobs, `submit` and `keepalived`. Every error has the code -1, so only its words
 * say what it means. */
#pragma once

#include "controller/stratum/rpc.h"

enum { LOGIN_ID_SIZE = 129 };

#define BAN_WAIT (600 * SECOND)

typedef struct {
    char token[LOGIN_ID_SIZE];
    instant keepalive_at; /* NEVER unless the pool offers keep-alives */
    bool answers_keepalives;
    bool names_algorithms; /* it has the extension `algo` */
    bool owns_top_byte;    /* of the nonce: it has the extension `nicehash`, or has complained */
} login_session;

/* `algo` is the pools' name for the algorithm. */
void login_open(login_session *session, const pool_config *pool, const char *algo, actions *out);

void login_tick(login_session *session, instant now, actions *out);
bool login_probe(const login_session *session, actions *out);

/* Acts on a message. Returns the job in it, which is the caller's to read, or NULL. */
const json_t *login_receive(login_session *session, const json_t *message, instant now,
                            actions *out);

/* Adds the token and the share's digest to `params`, and takes the reference. */
void login_submit(const login_session *session, const submission *share, uint32_t request,
                  json_t *params, actions *out);

bool login_read_id(const json_t *object, const char *key, char id[LOGIN_ID_SIZE], error *err);
