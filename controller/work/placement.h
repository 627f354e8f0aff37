/* Which of the pools that suit a GPU has room for it. A pool has none while its jobs must be left
 * alone, their nonces are spent or its connections carry all the shares that it allows. */
#pragma once

#include "controller/work/dispatch.h"

/* Where a GPU should be working. */
typedef struct {
    pool *pool; /* NULL for nowhere */
    lease_purpose purpose;
    connection *own; /* its rig's, or NULL */
} posting;

/* In the order in which they explain an idle GPU. */
typedef enum {
    LACK_NOTHING,
    LACK_CONNECTION,
    LACK_HISTORY, /* the job's `leasing.obstacle` says what */
    LACK_NONCES,
    LACK_REQUESTS,
    LACK_DISK,
} lack;

/* The best pool that has room, or else the best. One that is too easy for the farm gives way to a
 * spare that is not. */
posting placement_choose(dispatcher *d, seat *s, instant now);

/* The farm's pool that has room for the fee on work for `own`, or NULL. */
pool *placement_for_fee(dispatcher *d, seat *s, const pool *own, instant now);

/* The places where the GPU can get a job of that pool, in the order to try them: its rig's own
 * connection, then the shared ones from the one that it last had. */
size_t placement_count(const posting *post);
size_t placement_shared_index(const seat *s, const posting *post, size_t place);
job *placement_job(const seat *s, const posting *post, size_t place);

/* What keeps the GPU from that job, which may be NULL. */
lack placement_lack(dispatcher *d, const seat *s, job *j, instant now);

/* The shares a second that it would add to the job's connection; 0 where that has no limit. */
double placement_load(const seat *s, const job *j, instant now);

/* Opens another connection, where one can help. */
void placement_widen(dispatcher *d, pool *p, lack what);
