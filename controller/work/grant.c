#include "controller/work/grant.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"

/* Long enough for a rig to reconnect and resend its finds. */
#define KEPT_FOR (30 * SECOND)

static void note_target(grant_list *list, const grant *g) {
    if (g->job->algorithm == list->algorithm && u256_compare(&g->target, &list->hardest) < 0)
        list->hardest = g->target;
}

void grants_prepare(grant_list *list) {
    if (!list->spare)
        list->spare = must_alloc(1, sizeof(grant));
}

grant *grants_add(grant_list *list, const grant *values) {
    grants_prepare(list);
    grant *g = list->spare;
    list->spare = NULL;
    *g = *values;
    g->holders = 1;
    g->older = list->newest;
    job_hold(g->job);
    if (!list->newest || list->algorithm != g->job->algorithm)
        list->hardest = g->target;
    list->algorithm = g->job->algorithm;
    note_target(list, g);
    list->newest = g;
    list->count++;
    return g;
}

grant *grants_find(const grant_list *list, uint64_t id) {
    grant *g = list->newest;
    while (g && g->id != id)
        g = g->older;
    return g;
}

static void forget(grant_list *list, grant **link) {
    grant *g = *link;
    *link = g->older;
    list->count--;
    if (list->settled == g)
        list->settled = g->older;
    list->highest_forgotten = MAX(list->highest_forgotten, g->id);
    grant_release(g);
}

void grants_prune(grant_list *list, instant now) {
    size_t kept = 0;
    list->pruned_at = now;
    list->hardest = u256_max();
    for (grant **link = &list->newest; *link;) {
        instant ended = MIN((*link)->expires_at, (*link)->job->over_at);
        if (kept == MOST_GRANTS - 1 || now - ended > KEPT_FOR) {
            forget(list, link);
        } else {
            kept++;
            note_target(list, *link);
            link = &(*link)->older;
        }
    }
}

void grants_tidy(grant_list *list, duration patience, instant now) {
    if (list->count >= MOST_GRANTS || now - list->pruned_at > patience)
        grants_prune(list, now);
}

void grants_clear(grant_list *list) {
    while (list->newest)
        forget(list, &list->newest);
    free(list->spare);
    list->spare = NULL;
}

char *grant_pool_name(const grant *g, char text[POOL_NAME_SIZE]) {
    if (g->purpose == FOR_FEE)
        snprintf(text, POOL_NAME_SIZE, "%.*s" FEE_MARK, LONGEST_POOL_NAME, g->job->pool);
    else
        snprintf(text, POOL_NAME_SIZE, "%s", g->job->pool);
    return text;
}

grant *grant_hold(grant *g) {
    g->holders++;
    return g;
}

void grant_release(grant *g) {
    if (--g->holders > 0)
        return;
    job_release(g->job);
    free(g->sightings);
    free(g);
}
