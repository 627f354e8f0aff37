/* Stratum v1, as Bitcoin's pools began it: the session that several dialects share. They differ in
 * how a `mining.notify` becomes a header, and a header a `mining.submit`: stratum_header.h and
 * stratum_dataset.h help with the two kinds. */
#pragma once

#include "controller/stratum/dataset_job.h"
#include "controller/stratum/pacer.h"

enum { STRATUM_TEXT_SIZE = 1025 };

typedef struct {
    uint8_t first[MAX_EXTRANONCE]; /* extranonce1, the pool's */
    size_t first_size;
    size_t first_digits; /* where it is the top of the nonce; else 0 */
    size_t second_size;  /* of extranonce2, the miner's */
} extranonces;

/* A job's detail. */
typedef struct {
    char id[STRATUM_ID_SIZE];
    extranonces extra;
    size_t extranonce2_at; /* in the coinbase where there is one, else in the header */
    size_t coinbase_size, branch_count;
    uint8_t bytes[]; /* the coinbase, then 32 bytes for each branch */
} stratum_job;

/* What one `mining.set_difficulty` means. */
typedef struct {
    u256 target;  /* of the jobs to come */
    u256 certain; /* a share that meets this one will not be refused for its difficulty */
} stratum_difficulty;

typedef struct stratum stratum;

typedef struct {
    const char *version; /* that the subscription names; may be NULL */
    /* From `index` on. `out` is zeroed. */
    bool (*read_extranonces)(const json_t *list, size_t index, extranonces *out, error *err);
    /* Fills in the offer, whose target is the difficulty's, and the rest of `detail`, whose `id`
     * and `extra` are set and whose `bytes` have room for all that a line can hold. */
    bool (*read_job)(stratum *session, const json_t *params, stratum_job *detail, job_offer *offer,
                     error *err);
    stratum_difficulty (*read_difficulty)(const stratum *session, double difficulty);
    /* Adds the values that follow the job's id. */
    void (*write_share)(const submission *share, paced_share *out);
    bool job_has_target;   /* which `read_job` puts in the difficulty's place */
    bool hides_blocks;     /* a job does not say which block it is for */
    uint32_t version_mask; /* the bits that it asks to roll, by BIP 310; 0 for none */
    bool takes_replies, takes_suggestions;
    duration keepalive;         /* between requests that only show a sign of life; 0 for none */
    double requests_per_second; /* that it is safe to keep up; 0 for no limit */
} stratum_variant;

/* What a pool's quirks have taught one connection, which it keeps when it dials again. */
typedef struct {
    bool extranonce_query_open; /* so the last connection may have been closed for it */
    bool refuses_extranonce_query;
    bool suggestion_open, refuses_suggestions; /* likewise, of those that nobody configured */
    bool refuses_doubtful; /* shares that miss the `certain` target of the moment */
} stratum_quirks;

struct stratum {
    stratum_quirks quirks; /* first, as the dialect's `kept_size` needs */
    const stratum_variant *variant;
    char user[STRATUM_TEXT_SIZE], password[STRATUM_TEXT_SIZE], agent[STRATUM_TEXT_SIZE];
    coin_network network;
    epoch_finder epochs;
    double suggested_difficulty;
    bool asks_for_extranonces, ignores_difficulty;

    bool subscribed, authorized;
    bool answers_extranonce_query;
    instant authorized_at, suggested_at, keepalive_at, notice_at;
    extranonces extra; /* for the jobs to come */
    uint32_t version_mask;
    double announced_difficulty;
    stratum_difficulty difficulty;

    /* The live jobs, which all have the same extranonces and parent block. */
    struct {
        char id[STRATUM_ID_SIZE];
        header header;
    } live[MAX_LIVE_JOBS]; /* a ring */
    size_t job_count;      /* since the last clean one */
    extranonces live_extra;
    uint64_t live_block;
    uint32_t live_mask;

    /* The newest job's parameters, for the end of the login and for a fall in difficulty. */
    char job_line[2 * MAX_POOL_LINE];
    u256 job_target;

    /* What the newest shares reached, by request number, to tell why one was refused. */
    struct {
        uint32_t request;
        double difficulty;
    } sent[MAX_AWAITED_VERDICTS];
    pacer pace;
};

void stratum_open(stratum *session, const stratum_variant *variant, const pool_config *pool,
                  actions *out);
void stratum_receive(void *state, const char *line, size_t size, instant now, actions *out);
void stratum_tick(void *state, instant now, actions *out);
bool stratum_probe(void *state, actions *out);
void stratum_ask_difficulty(void *state, double difficulty, instant now, actions *out);
void stratum_submit(void *state, const submission *share, uint32_t request, actions *out);

/* The members of a dialect whose `open` calls stratum_open(). */
#define STRATUM_DIALECT(opener)                                                                    \
    .state_size = sizeof(stratum), .kept_size = sizeof(stratum_quirks), .open = (opener),          \
    .receive = stratum_receive, .tick = stratum_tick, .submit = stratum_submit,                    \
    .probe = stratum_probe, .ask_difficulty = stratum_ask_difficulty

/* For variants. */

/* Difficulty 1 is the target 0xffff * 2^208. */
stratum_difficulty stratum_bitcoin_difficulty(const stratum *session, double difficulty);

/* The job's id, which is the first parameter. */
bool stratum_read_id(const json_t *params, char id[STRATUM_ID_SIZE], error *err);

/* Reads 1 to 8 hex digits, as a version's bits are sent. */
bool stratum_read_bits(const json_t *value, uint32_t *bits);

#define VERSION_ROLLING "version-rolling"
