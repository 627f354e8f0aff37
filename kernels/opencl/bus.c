#include "kernels/opencl/bus.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"

#define DEVICES "/sys/bus/pci/devices/"
#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes/"

enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12, VENDOR_AMD_PROCESSORS = 0x1022 };
enum { MAX_FILE = 8192, MAX_KFD_NODES = 256 };

/* 0 when it cannot be read. */
static uint32_t read_id(const char *id, const char *name) {
    char *path = must_format(DEVICES "%s/%s", id, name);
    char *text = file_read(path, MAX_FILE, NULL, &(error){0});
    uint32_t value = text ? (uint32_t)strtoul(text, NULL, 16) : 0;
    free(text);
    free(path);
    return value;
}

static bool is_gpu(uint32_t vendor, uint32_t class) {
    if (vendor == VENDOR_AMD && class == CLASS_ACCELERATOR) /* Instinct MI300 and later */
        return true;
    return class == CLASS_DISPLAY && strcmp(bus_vendor_name(vendor), "other") != 0;
}

/* Nothing in sysfs says so. But Intel's and AMD's older ones have a fixed address, and a Ryzen's
 * shares its slot with other parts of the processor. */
static bool is_integrated(const bus_gpu *gpu) {
    pci_address sibling = gpu->address;
    if (gpu->vendor == VENDOR_INTEL)
        return sibling.bus == 0;
    if (gpu->vendor != VENDOR_AMD)
        return false;
    char id[PCI_TEXT_SIZE];
    for (sibling.function = 1; sibling.function < 8; sibling.function++) {
        if (read_id(pci_format(&sibling, id), "vendor") == VENDOR_AMD_PROCESSORS)
            return true;
    }
    return strcmp(gpu->id, "0000:00:01.0") == 0;
}

static void read_driver(bus_gpu *gpu) {
    char *path = must_format(DEVICES "%s/driver", gpu->id);
    char target[PATH_MAX] = "";
    const char *name = readlink(path, target, sizeof target - 1) > 0 ? strrchr(target, '/') : NULL;
    if (name)
        text_printable(gpu->driver, sizeof gpu->driver, name + 1);
    free(path);
}

static void read_render_node(bus_gpu *gpu) {
    char *path = must_format(DEVICES "%s/drm", gpu->id);
    DIR *nodes = opendir(path);
    for (const struct dirent *entry; nodes && (entry = readdir(nodes));) {
        if (strncmp(entry->d_name, "renderD", strlen("renderD")) == 0)
            snprintf(gpu->render_node, sizeof gpu->render_node, "/dev/dri/%.16s", entry->d_name);
    }
    if (nodes)
        closedir(nodes);
    free(path);
}

static void add_gpu(const char *name, bus_list *out) {
    pci_address address;
    if (pci_parse(name, &address, &(error){0}) != PCI_PARSED)
        return;
    uint32_t vendor = read_id(name, "vendor");
    if (!is_gpu(vendor, read_id(name, "class") >> 16))
        return;
    bus_gpu *gpu = &out->items[out->count++];
    gpu->address = address;
    pci_format(&address, gpu->id);
    gpu->vendor = vendor;
    gpu->chip = read_id(name, "device");
    gpu->integrated = is_integrated(gpu);
    gpu->has_console = read_id(name, "boot_vga") == 1;
    read_driver(gpu);
    read_render_node(gpu);
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const bus_gpu *)a)->id, ((const bus_gpu *)b)->id);
}

void bus_scan(bus_list *out) {
    memset(out, 0, sizeof *out);
    DIR *devices = opendir(DEVICES);
    if (!devices)
        return;
    for (const struct dirent *entry; out->count < MAX_BUS_GPUS && (entry = readdir(devices));)
        add_gpu(entry->d_name, out);
    closedir(devices);
    qsort(out->items, out->count, sizeof out->items[0], compare_ids);
}

bool bus_equal(const bus_list *a, const bus_list *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = strcmp(a->items[i].id, b->items[i].id) == 0 &&
                strcmp(a->items[i].driver, b->items[i].driver) == 0;
    return equal;
}

const bus_gpu *bus_find(const bus_list *bus, const char *id) {
    for (size_t i = 0; i < bus->count; i++) {
        if (strcmp(bus->items[i].id, id) == 0)
            return &bus->items[i];
    }
    return NULL;
}

static uint32_t kfd_property(const char *properties, const char *line_start) {
    const char *line = strstr(properties, line_start);
    return line ? (uint32_t)strtoul(line + strlen(line_start), NULL, 10) : 0;
}

/* ROCm lists GPUs in the order of KFD's nodes, in which one that came up late is last, and skips
 * those that it may not open. Returns the GPU's place in that order, or a later one. */
static size_t rocm_order(const bus_gpu *gpu) {
    if (strcmp(gpu->driver, "amdgpu") != 0)
        return MAX_KFD_NODES + 2;
    if (*gpu->render_node && access(gpu->render_node, R_OK | W_OK) != 0)
        return MAX_KFD_NODES + 1;
    const pci_address *at = &gpu->address;
    for (size_t node = 0; node < MAX_KFD_NODES; node++) {
        char *path = must_format(KFD_NODES "%zu/properties", node);
        char *text = file_read(path, MAX_FILE, NULL, &(error){0});
        bool found =
            text && kfd_property(text, "\ndomain ") == at->domain &&
            kfd_property(text, "\nlocation_id ") == (at->bus << 8 | at->slot << 3 | at->function);
        free(text);
        free(path);
        if (found)
            return node;
    }
    return MAX_KFD_NODES;
}

bool bus_resolve_domain(const bus_list *bus, size_t earlier, pci_address *address) {
    const bus_gpu *twins[MAX_BUS_GPUS];
    size_t order[MAX_BUS_GPUS];
    size_t count = 0;
    for (const bus_gpu *gpu = bus->items; gpu < bus->items + bus->count; gpu++) {
        if (gpu->vendor != VENDOR_AMD || gpu->address.bus != address->bus ||
            gpu->address.slot != address->slot || gpu->address.function != address->function)
            continue;
        size_t its_order = rocm_order(gpu);
        size_t at = count++;
        for (; at > 0 && order[at - 1] > its_order; at--) {
            twins[at] = twins[at - 1];
            order[at] = order[at - 1];
        }
        twins[at] = gpu;
        order[at] = its_order;
    }
    if (earlier < count)
        address->domain = twins[earlier]->address.domain;
    return earlier < count;
}

const char *bus_vendor_name(uint32_t vendor) {
    switch (vendor) {
    case VENDOR_NVIDIA:
        return "nvidia";
    case VENDOR_AMD:
        return "amd";
    case VENDOR_INTEL:
        return "intel";
    default:
        return "other";
    }
}
