/* One way of talking to a pool. A dialect sees lines and the time, and answers with actions; its
 * connection carries them out. */
#pragma once

#include "controller/model/outcome.h"
#include "controller/stratum/job.h"

/* Of one connection. */
enum { MAX_POOL_LINE = 64 * 1024, MAX_LIVE_JOBS = 32, MAX_AWAITED_VERDICTS = 4096 };

typedef enum {
    ACTION_SEND,      /* `text` is a line, without its end */
    ACTION_LOGGED_IN, /* the pool has accepted the login */
    ACTION_JOB,       /* `offer` */
    ACTION_VERDICT,   /* on `request`: `verdict`, with the pool's reason in `text` */
    ACTION_WAITING,   /* `text` is why there is no job yet */
    ACTION_MALFORMED, /* the line was skipped, for the reason in `text` */
    ACTION_NOTICE,    /* `text` is the pool's message to its miners */
    ACTION_REDIRECT,  /* to the host in `text` and `port`, if given, after `wait` */
    ACTION_REDIAL,    /* hang up and log in again, for the reason in `text`; it is no failure */
    ACTION_FAIL,      /* hang up, for the reason in `text`; a `wait` suspends the pool */
} action_kind;

typedef struct {
    action_kind kind;
    char *text;
    job_offer offer;
    uint32_t request;
    outcome verdict;
    bool blameless; /* the verdict says nothing about the farm's reputation with the pool */
    bool late;      /* a newer job came before this refusal, which the delay may thus explain */
    uint16_t port;
    duration wait;
} action;

/* Starts zeroed. */
typedef struct {
    action *items;
    size_t count;
} actions;

action *actions_add(actions *out, action_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Copies the offer, and `detail_size` bytes of its detail. */
void actions_add_job(actions *out, const job_offer *offer, size_t detail_size);

action *actions_add_verdict(actions *out, uint32_t request, outcome verdict, const char *reason);

/* The verdict on a share that is not sent, which never counts towards suspending the pool. */
void actions_withhold(actions *out, uint32_t request, outcome verdict, const char *reason);

/* Frees the texts, and the details that no job took over. */
void actions_clear(actions *list);

/* Request numbers below this are the dialect's own, for logging in and the like. */
enum { FIRST_SUBMIT_REQUEST = 16 };

/* In a verdict: the share that has waited longest. */
enum { OLDEST_REQUEST = 0 };

/* A verified share. */
typedef struct {
    const job *job;
    const header *header; /* with the nonce set */
    const uint32_t *proof;
    const checked *result;
    uint64_t roll; /* which of the job's headers it is */
} submission;

typedef struct dialect {
    size_t state_size; /* each connection gets a zeroed state, which must hold no allocation */
    size_t kept_size;  /* so many of its first bytes stay as they are when it dials again */
    const char *alternative; /* the protocol to try when a pool does not take the login, or NULL */
    /* `pool` is valid during the call alone. */
    void (*open)(void *state, const pool_config *pool, instant now, actions *out);
    void (*receive)(void *state, const char *line, size_t size, instant now, actions *out);
    /* Several times a second, for keep-alives and polling. May be NULL. */
    void (*tick)(void *state, instant now, actions *out);
    void (*submit)(void *state, const submission *share, uint32_t request, actions *out);
    /* Sends a harmless request that the pool is sure to answer, or returns false when it knows of
     * none. NULL for a dialect with no login, whose requests time out by themselves. */
    bool (*probe)(void *state, actions *out);
    /* Asks for shares of this much work, unless it has asked for about as much or cannot. NULL for
     * a dialect that has no means. */
    void (*ask_difficulty)(void *state, double difficulty, instant now, actions *out);
} dialect;

extern const dialect bitcoin_dialect, conflux_dialect, cryptonote_dialect,
    cryptonote_daemon_dialect, dcrpool_dialect, decred_legacy_dialect, ergo_dialect,
    ergo_node_dialect, eth_getwork_dialect, eth_proxy_dialect, ethereum_stratum_dialect,
    getwork_dialect, grin_dialect, kawpow_dialect, practice_dialect, tari_dialect;

const dialect *dialect_of(const pool_config *pool);
