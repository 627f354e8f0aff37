/* The rig's Hello, but for the ticket and the credential. */
#pragma once

#include "kernels/opencl/device.h"
#include "proto/message.h"

/* Draws the instance number. The name must outlast the Hello. */
Wire__Hello *greeting_make(const char *name);

/* Replaces its devices. It points into the list from then on. */
void greeting_set_devices(Wire__Hello *hello, const device_list *list, uint64_t memory_cap);

void greeting_free(Wire__Hello **hello);
