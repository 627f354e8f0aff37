#include "agent/link/pauses.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"

/* The file's pauses of GPUs that the rig does not list are kept too, as those may come up later. */
enum { FORMAT = 1, MAX_LOADED = MAX_CONTROLLERS * MAX_DEVICES, MAX_PAUSES = 2 * MAX_LOADED };

typedef struct {
    Wire__Pause wire;
    size_t controller;
    char id[WIRE_DEVICE_ID_SIZE], reason[WIRE_REASON_SIZE];
} stored_pause;

struct pause_store {
    const controller_list *controllers;
    const device_table *devices;
    char *path;
    stored_pause *items[MAX_PAUSES];
    size_t count;
};

/* Returns `count` when there is none. */
static size_t index_of(const pause_store *store, size_t controller, const char *id) {
    size_t at = 0;
    while (at < store->count &&
           (store->items[at]->controller != controller || strcmp(store->items[at]->id, id) != 0))
        at++;
    return at;
}

/* Returns whether anything changed. */
static bool put(pause_store *store, size_t controller, const char *id, Wire__Pause__Scope scope,
                const char *reason) {
    size_t at = index_of(store, controller, id);
    if (at == store->count)
        store->items[store->count++] = must_alloc(1, sizeof(stored_pause));
    else if (store->items[at]->wire.scope == scope && strcmp(store->items[at]->reason, reason) == 0)
        return false;
    stored_pause *p = store->items[at];
    wire__pause__init(&p->wire);
    p->controller = controller;
    p->wire.controller = (char *)store->controllers->items[controller].url;
    p->wire.device = text_printable(p->id, sizeof p->id, id);
    p->wire.scope = scope;
    p->wire.reason = text_printable(p->reason, sizeof p->reason, reason);
    log_info("%s: %s (at %s)", p->id, p->reason, p->wire.controller);
    return true;
}

static void remove_at(pause_store *store, size_t at) {
    stored_pause *p = store->items[at];
    log_info("%s: no longer paused (at %s)", p->id, p->wire.controller);
    store->items[at] = store->items[--store->count];
    free(p);
}

static bool load_entry(pause_store *store, json_t *entry) {
    const char *controller = NULL;
    const char *id = NULL;
    const char *reason = NULL;
    int scope = 0;
    if (json_unpack(entry, "{ss ss si ss}", "controller", &controller, "device", &id, "scope",
                    &scope, "reason", &reason) != 0)
        return false;
    for (size_t i = 0; i < store->controllers->count && store->count < MAX_LOADED; i++) {
        if (strcmp(store->controllers->items[i].url, controller) == 0)
            put(store, i, id, (Wire__Pause__Scope)scope, reason);
    }
    return true;
}

static void load(pause_store *store) {
    char *text = file_read(store->path, 4 * MIB, NULL, &(error){0});
    if (!text && errno == ENOENT)
        return;
    json_t *root = text ? json_loads(text, 0, NULL) : NULL;
    json_t *list = json_object_get(root, "pauses");
    bool fine = json_integer_value(json_object_get(root, "format")) == FORMAT;
    for (size_t i = 0; fine && i < json_array_size(list); i++)
        fine = load_entry(store, json_array_get(list, i));
    if (!fine)
        log_warning("%s is unreadable, damaged or a newer release's; a controller's pauses hold "
                    "again once it is reached",
                    store->path);
    json_decref(root);
    free(text);
}

static void save(const pause_store *store) {
    json_t *list = json_array();
    for (size_t i = 0; i < store->count; i++) {
        const Wire__Pause *p = &store->items[i]->wire;
        json_array_append_new(list,
                              json_pack("{ss ss si ss}", "controller", p->controller, "device",
                                        p->device, "scope", (int)p->scope, "reason", p->reason));
    }
    json_t *root = json_pack("{si so}", "format", FORMAT, "pauses", list);
    char *text = json_dumps(root, JSON_INDENT(1));
    error err;
    if (text && !file_replace(store->path, text, strlen(text), 0600, &err))
        log_warning("%s; after a restart, the rig will not know of this change to its pauses "
                    "until it reaches that controller",
                    err.text);
    free(text);
    json_decref(root);
}

pause_store *pause_store_open(const char *state_dir, const controller_list *controllers,
                              const device_table *devices) {
    pause_store *store = must_alloc(1, sizeof *store);
    store->controllers = controllers;
    store->devices = devices;
    store->path = must_format("%s/pauses", state_dir);
    load(store);
    return store;
}

void pause_store_close(pause_store **store) {
    for (size_t i = 0; i < (*store)->count; i++)
        free((*store)->items[i]);
    free((*store)->path);
    free(*store);
    *store = NULL;
}

/* A controller names no pause of a missing GPU, so its silence does not end one. */
static bool lasts(const pause_store *store, const char *id, Wire__Pause *const *pauses,
                  size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(pauses[i]->device, id) == 0 && device_find(store->devices, id))
            return true;
    }
    return device_find_missing(store->devices, id) != NULL;
}

bool pause_store_replace(pause_store *store, size_t controller, Wire__Pause *const *pauses,
                         size_t count) {
    const size_t before = store->count;
    for (size_t at = before; at-- > 0;) {
        const stored_pause *p = store->items[at];
        if (p->controller == controller && !lasts(store, p->id, pauses, count))
            remove_at(store, at);
    }
    bool changed = store->count < before;
    for (size_t i = 0; i < count; i++) {
        if (device_find(store->devices, pauses[i]->device))
            changed |=
                put(store, controller, pauses[i]->device, pauses[i]->scope, pauses[i]->reason);
    }
    if (changed)
        save(store);
    return changed;
}

bool pause_store_lift(pause_store *store, size_t controller, char *const *ids, size_t count) {
    const size_t before = store->count;
    for (size_t i = 0; i < count; i++) {
        size_t at = index_of(store, controller, ids[i]);
        if (at < store->count)
            remove_at(store, at);
    }
    if (store->count < before)
        save(store);
    return store->count < before;
}

const Wire__Pause *pause_store_get(const pause_store *store, size_t controller, const char *id) {
    size_t at = index_of(store, controller, id);
    return at < store->count ? &store->items[at]->wire : NULL;
}

bool pause_store_covers(const pause_store *store, const char *id) {
    for (size_t i = 0; i < store->controllers->count; i++) {
        if (pause_store_get(store, i, id))
            return true;
    }
    return false;
}
