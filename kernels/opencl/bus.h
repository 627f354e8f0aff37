/* The GPUs on the PCI bus, as sysfs shows them. This loads no driver and wakes no GPU. */
#pragma once

#include <stddef.h>

#include "common/pci.h"

enum { MAX_BUS_GPUS = 64 };
enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de, VENDOR_INTEL = 0x8086 };

typedef struct {
    pci_address address;
    char id[PCI_TEXT_SIZE];
    uint32_t vendor, chip; /* its PCI ids */
    bool integrated, has_console;
    char driver[32];      /* the kernel's; empty while none has taken it */
    char render_node[48]; /* as /dev/dri/renderD128; empty for none */
} bus_gpu;

typedef struct {
    bus_gpu items[MAX_BUS_GPUS];
    size_t count;
} bus_list;

/* Lists those of AMD, NVIDIA and Intel, in the order of their addresses. */
void bus_scan(bus_list *out);

/* Whether the same GPUs have the same drivers. */
bool bus_equal(const bus_list *a, const bus_list *b);

/* NULL when there is none. */
const bus_gpu *bus_find(const bus_list *bus, const char *id);

/* Sets the domain, which ROCm leaves out, of the AMD GPU at that bus, slot and function. `earlier`
 * counts the GPUs that ROCm has listed before it with the same three. Fails if there is no such. */
bool bus_resolve_domain(const bus_list *bus, size_t earlier, pci_address *address);

/* nvidia, amd, intel or other. */
const char *bus_vendor_name(uint32_t vendor);
