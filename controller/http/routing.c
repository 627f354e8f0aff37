#include "controller/http/routing.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/http/status.h"
#include "controller/reports/listing.h"

typedef struct {
    char *rig, *owner, *device, *model, *vendor;
    uint64_t memory_bytes;
    uint32_t *needs_mib;
    size_t place; /* of its pool in the set; past the last for none */
} entry;

typedef struct {
    json_t *pools;
    entry *gpus;
    size_t count;
} snapshot;

static json_t *describe_gpu(const entry *g, const json_t *pools) {
    json_t *needs = json_object();
    for (size_t i = 0; i < algorithm_count(); i++) {
        if (g->needs_mib[i] > 0)
            json_object_set_new(needs, algorithm_at(i)->name, json_integer(g->needs_mib[i]));
    }
    return json_pack("{so so so so so sI so sO?}", "rig", listing_text(g->rig), "owner",
                     listing_text(g->owner), "device", listing_text(g->device), "model",
                     listing_text(g->model), "vendor", listing_text(g->vendor), "memory_bytes",
                     (json_int_t)MIN(g->memory_bytes, UINT64_C(1) << 53), "needs_mib", needs,
                     "pool", json_object_get(json_array_get(pools, g->place), "name"));
}

static void free_entry(entry *g) {
    free(g->rig);
    free(g->owner);
    free(g->device);
    free(g->model);
    free(g->vendor);
    free(g->needs_mib);
}

/* One GPU at a time, since a large farm's whole tree would take several times its text. */
static http_reply render(void *taken) {
    snapshot *shot = taken;
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    bool fine = out && fputs("{\"pools\":", out) != EOF &&
                json_dumpf(shot->pools, out, JSON_COMPACT) == 0 && fputs(",\"gpus\":[", out) != EOF;
    for (size_t i = 0; i < shot->count; i++) {
        json_t *described = describe_gpu(&shot->gpus[i], shot->pools);
        fine = fine && fputs(i > 0 ? "," : "", out) != EOF &&
               json_dumpf(described, out, JSON_COMPACT) == 0;
        json_decref(described);
        free_entry(&shot->gpus[i]);
    }
    fine = fine && fputs("]}", out) != EOF;
    fine = out && fclose(out) == 0 && fine;
    json_decref(shot->pools);
    free(shot->gpus);
    free(shot);
    if (fine)
        return (http_reply){HTTP_DONE, "application/json", .body = body};
    free(body);
    return http_text(HTTP_FAILED, "the routes could not be written\n");
}

/* Its pool is the one that it works for when it is neither paused nor paying a fee. */
static entry take_gpu(pool_set *pools, const rig *r, const gpu *g) {
    const char *current = g->seat.job ? g->seat.job->pool : NULL;
    const pool *p = g->settings.disabled ? NULL : route_choose(pools, &g->seat.able, current);
    uint32_t *needs = must_alloc(algorithm_count(), sizeof *needs);
    return (entry){must_copy(r->record.name),
                   must_copy(r->record.owner),
                   must_copy(g->id),
                   must_copy(g->model),
                   must_copy(g->vendor),
                   g->memory_bytes,
                   memcpy(needs, g->needs_mib, algorithm_count() * sizeof *needs),
                   p ? (size_t)(p - pools->items) : pools->count};
}

http_reply routing_answer(void *context, http_request *request) {
    (void)request;
    const intake *in = ((const status_sources *)context)->intake;
    const roster *all = fleet_roster(in->fleet);
    size_t most = 1;
    for (size_t i = 0; i < all->count; i++)
        most += all->rigs[i]->gpu_count;
    snapshot *shot = must_alloc(1, sizeof *shot);
    *shot = (snapshot){json_array(), .gpus = must_alloc(most, sizeof(entry))};
    for (size_t i = 0; i < in->pools->count; i++) {
        const pool *p = &in->pools->items[i];
        json_array_append_new(shot->pools, json_pack("{ss so ss sb sb}", "name", p->config->name,
                                                     "url", listing_text(p->config->url.text),
                                                     "algorithm", p->config->algorithm->name,
                                                     "healthy", p->health != POOL_DOWN,
                                                     "recovering", p->health == POOL_RECOVERING));
    }
    for (size_t i = 0; i < all->count; i++) {
        const rig *r = all->rigs[i];
        for (size_t k = 0; r->connected && k < r->gpu_count; k++) {
            if (r->gpus[k]->present && r->gpus[k]->quarantined == 0)
                shot->gpus[shot->count++] = take_gpu(in->pools, r, r->gpus[k]);
        }
    }
    return http_later(render, shot);
}
