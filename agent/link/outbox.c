#include "agent/link/outbox.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/text.h"

enum { FORMAT = 1, MAX_MESSAGE = 1024 };

typedef struct {
    bool waiting;
    size_t controller;
    instant due;
    Wire__Solution wire; /* it points at the rest */
    char device[WIRE_DEVICE_ID_SIZE], algorithm[WIRE_ALGORITHM_SIZE];
    uint32_t proof[WIRE_MAX_PROOF];
} kept_solution;

struct outbox {
    uint64_t oldest, next; /* every waiting solution's number is in this range, without its end */
    uint64_t dropped;
    kept_solution solutions[OUTBOX_CAPACITY];
};

outbox *outbox_open(void) {
    outbox *box = must_alloc(1, sizeof *box);
    box->oldest = box->next = 1;
    return box;
}

void outbox_close(outbox **box) {
    free(*box);
    *box = NULL;
}

static bool waits_for(const outbox *box, uint64_t number, size_t controller) {
    const kept_solution *kept = &box->solutions[number % OUTBOX_CAPACITY];
    return kept->waiting && kept->controller == controller;
}

static void release(outbox *box, uint64_t number) {
    box->solutions[number % OUTBOX_CAPACITY].waiting = false;
    while (box->oldest < box->next && !box->solutions[box->oldest % OUTBOX_CAPACITY].waiting)
        box->oldest++;
}

void outbox_add(outbox *box, const lease_origin *origin, const Wire__Solution *found) {
    if (!origin) {
        box->dropped++;
        return;
    }
    if (box->next - box->oldest == OUTBOX_CAPACITY) {
        release(box, box->oldest);
        box->dropped++;
    }
    kept_solution *kept = &box->solutions[box->next % OUTBOX_CAPACITY];
    *kept = (kept_solution){.waiting = true, .controller = origin->controller, .wire = *found};
    kept->wire.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(found->base.descriptor);
    kept->wire.number = box->next++;
    kept->wire.start_number = origin->start_number;
    kept->wire.lease = origin->id;
    kept->wire.device = kept->device;
    kept->wire.algorithm = kept->algorithm;
    kept->wire.proof = kept->proof;
    text_copy(kept->device, sizeof kept->device, found->device);
    text_copy(kept->algorithm, sizeof kept->algorithm, found->algorithm);
    if (found->n_proof > 0)
        memcpy(kept->proof, found->proof, found->n_proof * sizeof kept->proof[0]);
}

void outbox_acknowledge(outbox *box, size_t controller, uint64_t number) {
    if (number >= box->oldest && number < box->next && waits_for(box, number, controller))
        release(box, number);
}

void outbox_flush(outbox *box, size_t controller, instant now, outbox_sender *send, void *context) {
    for (uint64_t number = box->oldest; number < box->next; number++) {
        kept_solution *kept = &box->solutions[number % OUTBOX_CAPACITY];
        if (!waits_for(box, number, controller) || kept->due > now)
            continue;
        if (!send(context, &kept->wire))
            return;
        kept->due = now + OUTBOX_RESEND_INTERVAL;
    }
}

void outbox_rewind(outbox *box, size_t controller) {
    for (uint64_t number = box->oldest; number < box->next; number++) {
        if (waits_for(box, number, controller))
            box->solutions[number % OUTBOX_CAPACITY].due = 0;
    }
}

size_t outbox_waiting(const outbox *box, size_t controller) {
    size_t count = 0;
    for (uint64_t number = box->oldest; number < box->next; number++)
        count += waits_for(box, number, controller);
    return count;
}

uint64_t outbox_dropped(const outbox *box) {
    return box->dropped;
}

/* The file lists each controller's solutions under its address, each an Up message in hex. */
typedef struct {
    uint64_t instance;
    json_t *list;
} saved_list;

static bool save_one(void *context, const Wire__Solution *found) {
    const saved_list *to = context;
    Wire__Solution kept = *found;
    if (kept.earlier_number == 0) {
        kept.earlier_instance = to->instance;
        kept.earlier_number = found->number;
    }
    size_t size = 0;
    uint8_t *bytes = message_pack(&UP_MESSAGE(SOLUTION, solution, &kept).base, &size);
    char *hex = must_alloc(2 * size + 1, 1);
    json_array_append_new(to->list, json_string(hex_encode(bytes, size, hex)));
    free(hex);
    free(bytes);
    return true;
}

void outbox_save(outbox *box, const char *state_dir, const controller_list *controllers,
                 uint64_t instance) {
    if (box->oldest == box->next)
        return;
    json_t *lists = json_object();
    for (size_t i = 0; i < controllers->count; i++) {
        if (outbox_waiting(box, i) == 0)
            continue;
        saved_list to = {instance, json_array()};
        outbox_rewind(box, i);
        outbox_flush(box, i, clock_now(), save_one, &to);
        log_warning("%s never acknowledged %zu solutions; keeping them for the next start",
                    controllers->items[i].url, json_array_size(to.list));
        json_object_set_new(lists, controllers->items[i].url, to.list);
    }
    json_t *root = json_pack("{si so}", "format", FORMAT, "solutions", lists);
    char *text = json_dumps(root, JSON_INDENT(1));
    char *path = must_format("%s/solutions", state_dir);
    error err;
    if (text && !file_replace(path, text, strlen(text), 0600, &err))
        log_error("%s; those solutions are lost", err.text);
    free(path);
    free(text);
    json_decref(root);
}

static bool load_one(outbox *box, size_t controller, const char *hex) {
    uint8_t bytes[MAX_MESSAGE];
    size_t size = 0;
    if (!hex || !hex_decode(hex, bytes, sizeof bytes, &size, &(error){0}))
        return false;
    Wire__Up *message = message_unpack_up(bytes, size, &(error){0});
    if (!message)
        return false;
    bool fine = message->body_case == WIRE__UP__BODY_SOLUTION;
    if (fine) {
        const Wire__Solution *found = message->solution;
        outbox_add(box, &(lease_origin){controller, found->start_number, found->lease}, found);
    }
    message_free(&message->base);
    return fine;
}

/* Returns whether it could use all. */
static bool load_all(outbox *box, const controller_list *controllers, json_t *root) {
    json_t *lists = json_object_get(root, "solutions");
    if (json_integer_value(json_object_get(root, "format")) != FORMAT)
        return false;
    bool fine = true;
    for (size_t i = 0; i < controllers->count; i++) {
        const json_t *list = json_object_get(lists, controllers->items[i].url);
        for (size_t k = 0; k < json_array_size(list); k++)
            fine &= load_one(box, i, json_string_value(json_array_get(list, k)));
        json_object_del(lists, controllers->items[i].url);
    }
    return fine && json_object_size(lists) == 0;
}

void outbox_load(outbox *box, const char *state_dir, const controller_list *controllers) {
    char *path = must_format("%s/solutions", state_dir);
    json_t *root = json_load_file(path, 0, NULL);
    if (unlink(path) == 0 && !load_all(box, controllers, root))
        log_warning("dropped solutions from %s: it is damaged, or they are for a controller that "
                    "is no longer listed",
                    path);
    json_decref(root);
    free(path);
}
