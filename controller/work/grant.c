#include "controller/work/grant.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"

/* Long enough for a rig to reconnect and resend its finds. */
#define KEPT_FOR (30 * SECOND)

grant *grants_add(grant_list *list, const grant *values) {
    grant *g = must_alloc(1, sizeof *g);
    *g = *values;
    g->holders = 1;
    g->older = list->newest;
    job_hold(g->job);
    list->newest = g;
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
    list->highest_forgotten = MAX(list->highest_forgotten, g->id);
    grant_release(g);
}

void grants_prune(grant_list *list, instant now) {
    size_t kept = 0;
    for (grant **link = &list->newest; *link;) {
        instant ended = MIN((*link)->expires_at, (*link)->job->over_at);
        if (kept == MOST_GRANTS - 1 || now - ended > KEPT_FOR) {
            forget(list, link);
        } else {
            kept++;
            link = &(*link)->older;
        }
    }
}

void grants_clear(grant_list *list) {
    while (list->newest)
        forget(list, &list->newest);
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
