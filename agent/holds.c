#include "agent/holds.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "agent/uplink.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"

enum { FORMAT = 1, MAX_HELD = 2 * MOST_DEVICES };

struct holds {
    const rig_description *rig;
    const device_list *devices;
    char *path;
    char *names[MOST_OPTION_VALUES];
    /* Also of devices that the rig does not list, since they may come up later. */
    char ids[MAX_HELD][WIRE_DEVICE_ID_SIZE];
    size_t id_count;
    Wire__Pause *pauses[MOST_OPTION_VALUES][MAX_HELD];
};

/* Returns `id_count` for a device that has had no pause. */
static size_t index_of(const holds *h, const char *id) {
    size_t at = 0;
    while (at < h->id_count && strcmp(h->ids[at], id) != 0)
        at++;
    return at;
}

/* As index_of(), but it adds the device if there is room. */
static size_t enter(holds *h, const char *id) {
    size_t at = index_of(h, id);
    if (at == h->id_count && at < MAX_HELD)
        text_printable(h->ids[h->id_count++], WIRE_DEVICE_ID_SIZE, id);
    return at;
}

static void drop(Wire__Pause **held) {
    if (*held)
        free((*held)->reason);
    free(*held);
    *held = NULL;
}

/* With NULL the pause ends. Returns whether anything changed. */
static bool set(holds *h, size_t controller, size_t at, const Wire__Pause *given) {
    Wire__Pause **held = &h->pauses[controller][at];
    const char *id = h->ids[at];
    if (!given && !*held)
        return false;
    if (given && *held && given->scope == (*held)->scope &&
        strcmp(given->reason, (*held)->reason) == 0)
        return false;
    drop(held);
    log_info("%s: %s (at %s)", id, given ? given->reason : "no longer paused",
             h->names[controller]);
    if (!given)
        return true;
    *held = must_alloc(1, sizeof **held);
    wire__pause__init(*held);
    (*held)->device = (char *)id;
    (*held)->scope = given->scope;
    (*held)->reason = must_copy(given->reason);
    (*held)->controller = h->names[controller];
    return true;
}

static bool load_entry(holds *h, json_t *entry) {
    const char *controller = NULL;
    const char *id = NULL;
    const char *reason = NULL;
    int scope = 0;
    if (json_unpack(entry, "{ss ss si ss}", "controller", &controller, "device", &id, "scope",
                    &scope, "reason", &reason) != 0)
        return false;
    char shown[WIRE_REASON_SIZE];
    Wire__Pause given = WIRE__PAUSE__INIT;
    given.scope = (Wire__Pause__Scope)scope;
    given.reason = text_printable(shown, sizeof shown, reason);
    size_t at = h->id_count < MOST_DEVICES ? enter(h, id) : index_of(h, id);
    for (size_t i = 0; i < h->rig->controller_count && at < h->id_count; i++) {
        if (strcmp(h->names[i], controller) == 0)
            set(h, i, at, &given);
    }
    return true;
}

static void load(holds *h) {
    error err;
    char *text = file_read(h->path, 4 * MIB, NULL, &err);
    if (!text && errno == ENOENT)
        return;
    json_t *root = text ? json_loads(text, 0, NULL) : NULL;
    json_t *list = json_object_get(root, "pauses");
    bool fine = json_integer_value(json_object_get(root, "format")) == FORMAT;
    for (size_t i = 0; fine && i < json_array_size(list); i++)
        fine = load_entry(h, json_array_get(list, i));
    if (!fine)
        log_warning("%s is unreadable, damaged or a newer release's; a controller's pauses hold "
                    "again once it is reached",
                    h->path);
    json_decref(root);
    free(text);
}

static void save(const holds *h) {
    json_t *list = json_array();
    for (size_t i = 0; i < h->rig->controller_count; i++) {
        for (size_t at = 0; at < h->id_count; at++) {
            const Wire__Pause *p = h->pauses[i][at];
            if (p)
                json_array_append_new(list, json_pack("{ss ss si ss}", "controller", p->controller,
                                                      "device", p->device, "scope", (int)p->scope,
                                                      "reason", p->reason));
        }
    }
    json_t *root = json_pack("{si so}", "format", FORMAT, "pauses", list);
    char *text = json_dumps(root, JSON_INDENT(1));
    error err;
    if (text && !file_replace(h->path, text, strlen(text), 0600, &err))
        log_warning("%s; after a restart, the rig will not know of this change to its pauses "
                    "until it reaches that controller",
                    err.text);
    free(text);
    json_decref(root);
}

holds *holds_open(const rig_description *rig, const device_list *devices) {
    holds *h = must_alloc(1, sizeof *h);
    h->rig = rig;
    h->devices = devices;
    h->path = must_format("%s/pauses", rig->set->state_dir);
    for (size_t i = 0; i < rig->controller_count; i++)
        h->names[i] = uplink_name_of(&rig->controllers[i]);
    load(h);
    return h;
}

void holds_close(holds **h) {
    for (size_t i = 0; i < (*h)->rig->controller_count; i++) {
        for (size_t at = 0; at < (*h)->id_count; at++)
            drop(&(*h)->pauses[i][at]);
        free((*h)->names[i]);
    }
    free((*h)->path);
    free(*h);
    *h = NULL;
}

bool holds_take(holds *h, size_t controller, Wire__Pause *const *pauses, size_t count) {
    const Wire__Pause *given[MAX_HELD + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        if (device_find(h->devices, pauses[i]->device))
            given[enter(h, pauses[i]->device)] = pauses[i];
    }
    bool changed = false;
    for (size_t at = 0; at < h->id_count; at++) {
        if (!device_find_missing(h->devices, h->ids[at])) /* It names no pause of such a one. */
            changed |= set(h, controller, at, given[at]);
    }
    if (changed)
        save(h);
    return changed;
}

bool holds_lift(holds *h, size_t controller, char *const *devices, size_t count) {
    bool changed = false;
    for (size_t i = 0; i < count; i++) {
        size_t at = index_of(h, devices[i]);
        changed |= at < h->id_count && set(h, controller, at, NULL);
    }
    if (changed)
        save(h);
    return changed;
}

bool holds_cover(const holds *h, const char *id) {
    for (size_t i = 0; i < h->rig->controller_count; i++) {
        if (holds_find(h, i, id))
            return true;
    }
    return false;
}

const Wire__Pause *holds_find(const holds *h, size_t controller, const char *id) {
    size_t at = index_of(h, id);
    return at < h->id_count ? h->pauses[controller][at] : NULL;
}
