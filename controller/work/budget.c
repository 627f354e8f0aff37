#include "controller/work/budget.h"

#include "common/memory.h"
#include "controller/work/sizing.h"

#define FIRST_COST 0.03
#define COST_WEIGHT (1.0 / 32) /* of the newest measurement */
#define LONGEST_COST 1.0       /* beyond it the process was stopped, and measured nothing */

/* A queue that would take this long to clear halves the budget. */
#define BUSY_SECONDS 10.0

budget budget_make(size_t threads) {
    return (budget){.threads = threads, .cost = FIRST_COST};
}

void budget_leave(budget_part *part) {
    budget *b = part->home;
    if (b)
        b->shares_per_second = --b->gpus > 0 ? b->shares_per_second - part->shares_per_second : 0;
    *part = (budget_part){0};
}

void budget_enter(budget *b, budget_part *part, const algorithm *alg, double rate,
                  const u256 *pool_target) {
    budget_leave(part);
    if (!alg->is_slow)
        return;
    *part = (budget_part){b, sizing_share_rate(alg, rate, pool_target)};
    b->gpus++;
    b->shares_per_second += part->shares_per_second;
}

void budget_queued(budget *b) {
    b->waiting++;
}

void budget_verified(budget *b, duration took) {
    b->waiting--;
    b->cost += (MIN((double)took / SECOND, LONGEST_COST) - b->cost) * COST_WEIGHT;
}

/* Finds a second, with all of the threads' time. */
static double capacity(const budget *b) {
    double unhindered = (double)b->threads / b->cost;
    return unhindered / (1 + (double)b->waiting / unhindered / BUSY_SECONDS);
}

/* When the pools' shares alone are too many, each GPU keeps the same fraction of its own, but never
 * fewer than it would find for proof. So an easy pool does not cost a hard one its rare shares. */
u256 budget_target(const budget *b, const algorithm *alg, double rate, duration find_interval,
                   const u256 *pool_target) {
    double for_proof = BUDGET_FOR_PROOF * capacity(b) / (double)MAX(b->gpus, 1);
    double for_pools = BUDGET_FOR_POOLS * capacity(b);
    double shares = sizing_share_rate(alg, rate, pool_target);
    if (b->shares_per_second > for_pools && shares > for_proof) {
        double kept = MAX(shares * for_pools / b->shares_per_second, for_proof);
        return sizing_target_for(alg, rate, MIN(kept, MOST_FINDS_PER_SECOND));
    }
    duration interval = MAX(find_interval, (duration)(SECOND / for_proof));
    return sizing_lease_target(alg, rate, interval, pool_target);
}
