/* The rig's Hello, but for the ticket and the credential. */
#pragma once

#include "agent/worker/settings.h"
#include "proto/message.h"

typedef struct {
    Wire__Device wire;
    Wire__Ability abilities[WIRE_MAX_ALGORITHMS], *ability_list[WIRE_MAX_ALGORITHMS];
} hello_device;

/* It points into itself, so it must not be moved or copied. */
typedef struct {
    Wire__Hello wire;
    hello_device devices[MAX_DEVICES];
    Wire__Device *device_pointers[MAX_DEVICES];
    Wire__MissingDevice missing[MAX_DEVICES], *missing_pointers[MAX_DEVICES];
} hello_message;

/* Draws the instance number. The name must outlast the Hello. */
void hello_init(hello_message *hello, const char *name);

/* Replaces its devices. It points into the list from then on. */
void hello_set_devices(hello_message *hello, const device_table *list, const settings *set);
