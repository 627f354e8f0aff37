#include "controller/upstream/job.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/text.h"

job *job_new(const job_offer *offer, const pool_config *pool, connection *source) {
    job *j = must_alloc(1, sizeof *j);
    *j = (job){.offer = *offer,
               .algorithm = pool->algorithm,
               .connection = source,
               .over_at = NEVER,
               .holders = 1};
    text_copy(j->pool, sizeof j->pool, pool->name);
    return j;
}

job *job_hold(job *j) {
    j->holders++;
    return j;
}

void job_release(job *j) {
    if (--j->holders > 0)
        return;
    free(j->offer.detail);
    free(j);
}

unsigned job_bits(const job *j) {
    return header_counter_bits(&j->offer.header) + j->offer.roll_bits;
}

void job_header(const job *j, uint64_t roll, header *out) {
    *out = j->offer.header;
    if (roll > 0)
        j->offer.roll(j, roll, out);
}
