/* The machine's OpenCL devices. These calls load the drivers, after which the process must not
 * fork; and a sick driver may never return from them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum { MOST_DEVICES = 64 };

typedef enum { DEVICE_DISCRETE, DEVICE_INTEGRATED, DEVICE_CPU } device_kind;

typedef struct {
    char id[16];     /* the PCI address, as 0000:03:00.0; without one, cpu0 or gpu0 and so on */
    char model[96];  /* the name on the box */
    char vendor[16]; /* nvidia, amd, intel or other */
    char driver[96];
    device_kind kind;
    uint32_t local_memory;
    uint32_t largest_group;
    uint32_t compute_units;
    uint64_t memory_bytes;
    uint64_t free_bytes; /* when it was listed; 0 where the driver does not tell */
    uint64_t largest_buffer;
    void *handle; /* the cl_device_id, good in this process only */
} device;

typedef struct {
    device items[MOST_DEVICES];
    size_t count;
} device_list;

/* Whether `selection` is a valid --devices value: gpu, cpu, all, or ids separated by commas.
 * Loads no driver. */
bool device_selection_check(const char *selection, error *err);

/* Lists the selected devices of every platform, each once, in the order of their ids. Fails when
 * there is none or a listed id is absent, and says what is missing. */
bool device_discover(const char *selection, device_list *list, error *err);
