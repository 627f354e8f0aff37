/* The connections that rigs have to themselves, at a pool whose `user` holds {rig}. */
#pragma once

#include "common/map.h"
#include "controller/upstream/connection.h"

/* It outlasts a reboot, and a turn of the fee. */
#define WORKER_LINGER (300 * SECOND)

/* Padded with zeros, so that it is a map's key too. */
typedef struct {
    char text[MAP_KEY_SIZE];
} worker_name;

/* A rig's name as any pool takes it. Rigs choose their names, and pools read a dot, a plus or a
 * bare number in a login as the start of a difficulty, a payment id or another account. */
worker_name worker_name_of(const char *rig);

typedef struct {
    worker_name name;
    connection *connection;
    instant used_at;
} worker;

/* Starts zeroed. */
typedef struct {
    worker **items;
    size_t count;
    key_map *by_name;
} worker_list;

/* NULL when there is none. */
worker *workers_find(const worker_list *list, const worker_name *name);

/* Takes over a new connection. The name is new, and the list holds fewer than MAX_CONNECTIONS. */
worker *workers_add(worker_list *list, const worker_name *name, connection *conn);

/* Closes one. The last takes its place. */
void workers_remove(worker_list *list, size_t index, instant now);

void workers_close(worker_list *list, instant now);
