#include "controller/upstream/workers.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"

enum { TAG_BYTES = 3, TAG_SIZE = 1 + 2 * TAG_BYTES };

worker_name worker_name_of(const char *rig) {
    worker_name name = {0};
    bool is_number = rig[strspn(rig, "0123456789")] == '\0';
    int whole = snprintf(name.text, sizeof name.text, "%s%s", is_number ? "rig" : "", rig);
    bool needs_tag = whole >= (int)sizeof name.text;
    for (char *at = name.text; *at; at++) {
        needs_tag |= !isascii(*at);
        if (!isascii(*at) || (!isalnum(*at) && *at != '-'))
            *at = '_';
    }
    if (needs_tag) { /* what was lost may be all that told two rigs apart */
        uint8_t digest[crypto_generichash_BYTES];
        crypto_generichash(digest, sizeof digest, (const uint8_t *)rig, strlen(rig), NULL, 0);
        char *tag = name.text + MIN(strlen(name.text), sizeof name.text - 1 - TAG_SIZE);
        *tag = '-';
        hex_encode(digest, TAG_BYTES, tag + 1);
    }
    return name;
}

worker *workers_find(const worker_list *list, const worker_name *name) {
    return list->by_name ? key_map_get(list->by_name, (const uint8_t *)name->text) : NULL;
}

worker *workers_add(worker_list *list, const worker_name *name, connection *conn) {
    if (!list->by_name)
        list->by_name = key_map_new(MAX_CONNECTIONS);
    worker *added = must_alloc(1, sizeof *added);
    connection_name_worker(conn, name->text);
    *added = (worker){.name = *name, .connection = conn};
    list->items = must_resize(list->items, list->count + 1, sizeof(worker *));
    list->items[list->count++] = added;
    key_map_put(list->by_name, (const uint8_t *)added->name.text, added);
    return added;
}

void workers_remove(worker_list *list, size_t index, instant now) {
    worker *gone = list->items[index];
    list->items[index] = list->items[--list->count];
    key_map_remove(list->by_name, (const uint8_t *)gone->name.text);
    connection_free(gone->connection, now);
    free(gone);
}

void workers_close(worker_list *list, instant now) {
    while (list->count > 0)
        workers_remove(list, 0, now);
    if (list->by_name)
        key_map_free(list->by_name);
    free(list->items);
}
