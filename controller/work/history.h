/* Which jobs are safe to lease, given what this start and earlier ones leased. Two kinds are not:
 * a job whose nonces overlap those of another under a prefix of a different length, and, while the
 * ledger is in doubt, one that an earlier start may have leased unknown to it. */
#pragma once

#include "controller/ledger/leasing.h"
#include "controller/upstream/pools.h"

/* Both store in the background. */
typedef struct {
    void (*put_job)(void *context, const leased_job *record);
    void (*put_doubt)(void *context, const char *cause);
    void *context;
} history_store;

typedef struct job_history job_history;

job_history *history_new(const leasing_record *stored, const history_store *store, instant now);
void history_free(job_history *h);

/* Why the job must be left alone, or NULL. It is kept in the job's `leasing.obstacle` too. */
const char *history_check(job_history *h, job *j);

/* Whether an earlier start may have leased any of the job's nonces, unknown to the ledger. */
bool history_doubts(job_history *h, job *j);

/* For a job that is about to be leased. */
void history_add(job_history *h, job *j);

/* The ledger has turned out to be behind. */
void history_raise_doubt(job_history *h, const char *cause);

/* A pool refused a verified share of the job, in these words. */
void history_note_refusal(job_history *h, const job *j, const char *words);

/* Ends the doubt once every pool has moved on to another block. */
void history_review(job_history *h, const pool_set *pools, instant now);
