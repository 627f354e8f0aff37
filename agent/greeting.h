/* The rig's Hello, but for the ticket and the credential. */
#pragma once

#include "kernels/opencl/device.h"
#include "proto/message.h"

/* Draws the instance number. The name and the list must outlast the Hello. */
Wire__Hello *greeting_make(const char *name, const device_list *list, uint64_t memory_cap);

void greeting_free(Wire__Hello **hello);
