#include "agent/unsent.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/uplink.h"
#include "common/file.h"
#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

enum { FORMAT = 1, MAX_MESSAGE = 1024 };

/* The file lists each controller's solutions under its address, each an Up message in hex. */
typedef struct {
    uint64_t instance;
    json_t *list;
} collector;

static char *path_of(const rig_description *rig) {
    return must_format("%s/solutions", rig->set->state_dir);
}

static bool collect(void *context, const Wire__Find *found) {
    const collector *to = context;
    Wire__Find kept = *found;
    if (kept.earlier_number == 0) {
        kept.earlier_instance = to->instance;
        kept.earlier_number = found->number;
    }
    size_t size = 0;
    uint8_t *bytes = message_pack(&UP_MESSAGE(FIND, find, &kept).base, &size);
    char *hex = must_alloc(2 * size + 1, 1);
    json_array_append_new(to->list, json_string(hex_encode(bytes, size, hex)));
    free(hex);
    free(bytes);
    return true;
}

static void write_file(const rig_description *rig, json_t *lists) {
    json_t *root = json_pack("{si sO}", "format", FORMAT, "solutions", lists);
    char *text = json_dumps(root, JSON_INDENT(1));
    char *path = path_of(rig);
    error err;
    if (text && !file_replace(path, text, strlen(text), 0600, &err))
        log_error("%s; those solutions are lost", err.text);
    free(path);
    free(text);
    json_decref(root);
}

void unsent_save(const rig_description *rig, uint64_t instance, outbox *box) {
    json_t *lists = json_object();
    for (size_t i = 0; i < rig->controller_count; i++) {
        if (outbox_waiting(box, i) == 0)
            continue;
        collector to = {instance, json_array()};
        outbox_rewind(box, i);
        outbox_flush(box, i, clock_now(), collect, &to);
        char *name = uplink_name_of(&rig->controllers[i]);
        log_warning("%s never acknowledged %zu solutions; keeping them for the next start", name,
                    json_array_size(to.list));
        json_object_set_new(lists, name, to.list);
        free(name);
    }
    if (json_object_size(lists) > 0)
        write_file(rig, lists);
    json_decref(lists);
}

static bool restore(const char *hex, size_t controller, outbox *box) {
    uint8_t bytes[MAX_MESSAGE];
    size_t size = 0;
    if (!hex || !hex_decode(hex, bytes, sizeof bytes, &size, &(error){0}))
        return false;
    Wire__Up *message = message_unpack_up(bytes, size, &(error){0});
    if (!message)
        return false;
    bool fine = message->body_case == WIRE__UP__BODY_FIND;
    if (fine) {
        const Wire__Find *found = message->find;
        outbox_add(box, &(lease_origin){controller, found->start_number, found->lease}, found);
    }
    message_free(&message->base);
    return fine;
}

/* Returns whether it could use all. */
static bool restore_all(const rig_description *rig, json_t *root, outbox *box) {
    json_t *lists = json_object_get(root, "solutions");
    if (json_integer_value(json_object_get(root, "format")) != FORMAT)
        return false;
    bool fine = true;
    for (size_t i = 0; i < rig->controller_count; i++) {
        char *name = uplink_name_of(&rig->controllers[i]);
        const json_t *list = json_object_get(lists, name);
        for (size_t k = 0; k < json_array_size(list); k++)
            fine &= restore(json_string_value(json_array_get(list, k)), i, box);
        json_object_del(lists, name);
        free(name);
    }
    return fine && json_object_size(lists) == 0;
}

void unsent_load(const rig_description *rig, outbox *box) {
    char *path = path_of(rig);
    char *text = file_read(path, 16 * MIB, NULL, &(error){0});
    if (text || errno != ENOENT) {
        json_t *root = text ? json_loads(text, 0, NULL) : NULL;
        if (!restore_all(rig, root, box))
            log_warning("dropped solutions from %s: it is damaged, or they are for a controller "
                        "that is no longer listed",
                        path);
        json_decref(root);
        unlink(path);
    }
    free(text);
    free(path);
}
