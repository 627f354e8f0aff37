/* The machine's OpenCL devices. These calls load the drivers, after which the process must not
 * fork; and a sick driver may never return from them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/pci.h"

enum { MAX_DEVICES = 64 };

typedef enum { DEVICE_DISCRETE, DEVICE_INTEGRATED, DEVICE_CPU } device_kind;

typedef struct {
    char id[PCI_TEXT_SIZE]; /* the PCI address, as 0000:03:00.0; without one, cpu0 or gpu0 and so on
                             */
    char model[96];         /* the name on the box */
    char vendor[16];        /* nvidia, amd, intel or other */
    char driver[96];
    device_kind kind;
    unsigned opencl_c; /* its version, as 12 for 1.2; 0 where the driver does not tell */
    uint32_t local_memory;
    uint32_t largest_group;
    uint32_t compute_units;
    uint64_t memory_bytes;
    uint64_t free_bytes; /* when it was listed; 0 where the driver does not tell */
    uint64_t largest_buffer;
    void *handle; /* the cl_device_id, good in this process only */
} device;

/* A selected device that cannot be used. */
typedef struct {
    char id[PCI_TEXT_SIZE], model[96], vendor[16];
    char reason[400]; /* the likely cause, and the way out */
} missing_device;

/* The two counts add up to MAX_DEVICES at most. */
typedef struct {
    device items[MAX_DEVICES];
    size_t count;
    missing_device missing[MAX_DEVICES];
    size_t missing_count;
    bool awaits_gpus; /* some of the missing are on the PCI bus, and may yet come up */
} device_table;

/* Lists the devices of every platform that a --devices value selects, each once, in the order of
 * their ids. Fails when there is none or a named one is absent, and says what is missing; the list
 * is filled in even then. */
bool device_discover(const char *devices, device_table *list, error *err);

/* These load no driver. The first two return NULL when there is none. */
const device *device_find(const device_table *list, const char *id);
const missing_device *device_find_missing(const device_table *list, const char *id);
bool device_has_address(const device *dev);

/* Whether its driver could build no kernel. Discovery lists such a device as missing. */
bool device_is_too_old(const device *dev);
