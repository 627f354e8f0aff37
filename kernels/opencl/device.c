#include "kernels/opencl/device.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/text.h"
#include "kernels/opencl/missing.h"

enum { MAX_PLATFORMS = 16, MAX_LISTED = 4 * MAX_DEVICES, MIN_OPENCL_C = 12 };

/* Queries that the headers of some distributions lack. */
enum {
    QUERY_PCI_KHR = 0x410f,
    QUERY_PCI_BUS_NV = 0x4008,
    QUERY_PCI_SLOT_NV = 0x4009,
    QUERY_PCI_DOMAIN_NV = 0x400a,
};

/* One device as one platform lists it. Its id is empty when the driver gives no PCI address. */
typedef struct {
    device dev;
    pci_address pci;
    size_t platform;
    bool generic; /* a driver for many vendors, which is slower than the vendor's own */
} listed_device;

typedef struct {
    listed_device items[MAX_LISTED];
    size_t count, platform_count;
    bus_list bus;
} device_scan;

static bool query(cl_device_id handle, cl_device_info what, void *value, size_t size) {
    return clGetDeviceInfo(handle, what, size, value, NULL) == CL_SUCCESS;
}

/* A number of any width; 0 when the driver does not know the query. */
#define DEFINE_QUERY(name, type)                                                                   \
    static type name(cl_device_id handle, cl_device_info what) {                                   \
        type value = 0;                                                                            \
        return query(handle, what, &value, sizeof value) ? value : 0;                              \
    }
DEFINE_QUERY(query_uint, cl_uint)
DEFINE_QUERY(query_ulong, cl_ulong)
DEFINE_QUERY(query_size, size_t)

/* Printable, and without the padding that drivers add. Returns whether anything is left. */
static bool query_text(cl_device_id handle, cl_device_info what, char *out, size_t capacity) {
    char raw[1024] = "";
    if (!query(handle, what, raw, sizeof raw - 1))
        raw[0] = '\0';
    for (size_t length = strlen(raw); length > 0 && isspace((unsigned char)raw[length - 1]);)
        raw[--length] = '\0';
    return *text_printable(out, capacity, raw + strspn(raw, " ")) != '\0';
}

static bool query_pci_nvidia(cl_device_id handle, pci_address *pci) {
    cl_uint slot_and_function = query_uint(handle, QUERY_PCI_SLOT_NV);
    pci->domain = query_uint(handle, QUERY_PCI_DOMAIN_NV);
    pci->slot = slot_and_function >> 3;
    pci->function = slot_and_function & 7;
    return query(handle, QUERY_PCI_BUS_NV, &pci->bus, sizeof pci->bus);
}

/* It has no room for the domain. */
static bool query_pci_amd(cl_device_id handle, pci_address *pci) {
    enum { TOPOLOGY_PCIE = 1 };
    struct {
        cl_uint type;
        cl_uchar unused[17], bus, slot, function;
    } topology = {0};
    if (!query(handle, CL_DEVICE_TOPOLOGY_AMD, &topology, sizeof topology))
        return false;
    *pci = (pci_address){0, topology.bus, topology.slot, topology.function};
    return topology.type == TOPOLOGY_PCIE;
}

/* Gives the platform's next device its id, if the driver tells an address that is its own. */
static void locate(const device_scan *scan, listed_device *s) {
    cl_device_id handle = s->dev.handle;
    cl_uint vendor = query_uint(handle, CL_DEVICE_VENDOR_ID);
    bool whole = query(handle, QUERY_PCI_KHR, &s->pci, sizeof s->pci) ||
                 (vendor == VENDOR_NVIDIA && query_pci_nvidia(handle, &s->pci));
    if (!whole && (vendor != VENDOR_AMD || !query_pci_amd(handle, &s->pci)))
        return;
    size_t earlier = 0;
    for (const listed_device *other = scan->items; other < s; other++)
        earlier += other->platform == s->platform && other->dev.id[0] &&
                   (!whole || other->pci.domain == s->pci.domain) && other->pci.bus == s->pci.bus &&
                   other->pci.slot == s->pci.slot && other->pci.function == s->pci.function;
    if ((!whole && bus_resolve_domain(&scan->bus, earlier, &s->pci)) || earlier == 0)
        pci_format(&s->pci, s->dev.id);
    /* Not every release of rusticl says that a processor's GPU shares its memory. */
    const bus_gpu *on_bus = bus_find(&scan->bus, s->dev.id);
    if (s->generic && on_bus && on_bus->integrated)
        s->dev.kind = DEVICE_INTEGRATED;
}

static unsigned query_opencl_c(cl_device_id handle) {
    char text[128] = "";
    query_text(handle, CL_DEVICE_OPENCL_C_VERSION, text, sizeof text);
    const char *at = strpbrk(text, "0123456789"); /* "OpenCL C 1.2", and then anything */
    if (!at || at[1] != '.' || !isdigit((unsigned char)at[2]))
        return 0;
    return (unsigned)(10 * (at[0] - '0') + at[2] - '0');
}

static device_kind query_kind(cl_device_id handle, cl_uint vendor) {
    if (query_ulong(handle, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU)
        return DEVICE_CPU;
    /* A discrete NVIDIA GPU can have unified memory too, so ask that driver outright. */
    cl_bool integrated = CL_FALSE;
    if (vendor != VENDOR_NVIDIA ||
        !query(handle, CL_DEVICE_INTEGRATED_MEMORY_NV, &integrated, sizeof integrated))
        integrated = query_uint(handle, CL_DEVICE_HOST_UNIFIED_MEMORY);
    return integrated ? DEVICE_INTEGRATED : DEVICE_DISCRETE;
}

static uint64_t query_free_amd(cl_device_id handle) {
    size_t kib[2] = {0}; /* in all, and the largest piece */
    return query(handle, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, kib, sizeof kib) ? kib[0] * 1024 : 0;
}

static device describe(cl_device_id handle) {
    cl_uint vendor = query_uint(handle, CL_DEVICE_VENDOR_ID);
    device dev = {
        .kind = query_kind(handle, vendor),
        .opencl_c = query_opencl_c(handle),
        .memory_bytes = query_ulong(handle, CL_DEVICE_GLOBAL_MEM_SIZE),
        .free_bytes = vendor == VENDOR_AMD ? query_free_amd(handle) : 0,
        .largest_buffer = query_ulong(handle, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .local_memory = (uint32_t)query_ulong(handle, CL_DEVICE_LOCAL_MEM_SIZE),
        .largest_group = (uint32_t)query_size(handle, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .compute_units = query_uint(handle, CL_DEVICE_MAX_COMPUTE_UNITS),
        .handle = handle,
    };
    text_copy(dev.vendor, sizeof dev.vendor, bus_vendor_name(dev.kind == DEVICE_CPU ? 0 : vendor));
    /* Intel counts its vector engines, of which 16 are about the size of another maker's unit. */
    if (vendor == VENDOR_INTEL && dev.kind != DEVICE_CPU)
        dev.compute_units = MAX(dev.compute_units / 16, 1);
    query_text(handle, CL_DRIVER_VERSION, dev.driver, sizeof dev.driver);
    /* AMD's device name is the chip's, such as gfx1030 or Ellesmere. */
    if (vendor != VENDOR_AMD ||
        !query_text(handle, CL_DEVICE_BOARD_NAME_AMD, dev.model, sizeof dev.model))
        query_text(handle, CL_DEVICE_NAME, dev.model, sizeof dev.model);
    return dev;
}

static void scan_platform(cl_platform_id platform, size_t index, device_scan *scan) {
    char vendor[256] = "";
    clGetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof vendor - 1, vendor, NULL);
    bool generic = strcasestr(vendor, "mesa") || strcasestr(vendor, "pocl");
    cl_device_id handles[MAX_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, handles, &count) != CL_SUCCESS)
        return;
    for (size_t i = 0; i < MIN(count, MAX_DEVICES) && scan->count < MAX_LISTED; i++) {
        cl_device_type type = query_ulong(handles[i], CL_DEVICE_TYPE);
        if (!(type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) ||
            !query_uint(handles[i], CL_DEVICE_AVAILABLE))
            continue;
        listed_device *s = &scan->items[scan->count++];
        *s = (listed_device){describe(handles[i]), .platform = index, .generic = generic};
        if (s->dev.kind != DEVICE_CPU)
            locate(scan, s);
    }
}

static void scan_platforms(device_scan *scan) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return;
    scan->platform_count = MIN(count, MAX_PLATFORMS);
    for (size_t i = 0; i < scan->platform_count; i++)
        scan_platform(platforms[i], i, scan);
}

/* Without an address to tell them apart, a device is taken for one that another platform lists
 * with the same vendor and kind: running a GPU twice is worse than missing an odd one. */
static bool may_be_same(const listed_device *a, const listed_device *b) {
    if (a->platform == b->platform)
        return false;
    if (a->dev.id[0] && b->dev.id[0])
        return strcmp(a->dev.id, b->dev.id) == 0;
    return a->dev.kind == b->dev.kind &&
           (a->dev.kind == DEVICE_CPU || strcmp(a->dev.vendor, b->dev.vendor) == 0);
}

static size_t rank(const listed_device *s) {
    size_t merit = 4 * !device_is_too_old(&s->dev) + 2 * (s->dev.id[0] != '\0') + !s->generic;
    return merit * MAX_PLATFORMS + (MAX_PLATFORMS - 1 - s->platform);
}

static bool is_outranked(const device_scan *scan, const listed_device *s) {
    for (size_t i = 0; i < scan->count; i++) {
        if (may_be_same(&scan->items[i], s) && rank(&scan->items[i]) > rank(s))
            return true;
    }
    return false;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const device *)a)->id, ((const device *)b)->id);
}

static void list_each_once(const device_scan *scan, device_table *all) {
    unsigned cpus = 0;
    unsigned gpus = 0;
    for (size_t i = 0; i < scan->count && all->count < MAX_DEVICES; i++) {
        if (is_outranked(scan, &scan->items[i]))
            continue;
        device *dev = &all->items[all->count++];
        *dev = scan->items[i].dev;
        if (dev->kind == DEVICE_CPU)
            snprintf(dev->id, sizeof dev->id, "cpu%u", cpus++);
        else if (dev->id[0] == '\0')
            snprintf(dev->id, sizeof dev->id, "gpu%u", gpus++);
    }
    qsort(all->items, all->count, sizeof all->items[0], compare_ids);
}

static bool check_found(const device_selection *chosen, const device_table *list, error *err) {
    for (size_t i = 0; i < chosen->id_count; i++) {
        if (!device_find(list, chosen->ids[i]))
            return FAIL(err, "OpenCL lists no device %s that can be used", chosen->ids[i]);
    }
    if (list->count > 0)
        return true;
    if (chosen->kinds == 1U << DEVICE_CPU)
        return FAIL(err, "OpenCL lists no CPU device; pocl-opencl-icd provides one");
    return FAIL(err, "OpenCL lists no %s that can be used",
                chosen->kinds == 1U << DEVICE_DISCRETE ? "discrete GPU" : "device");
}

bool device_discover(const char *devices, device_table *list, error *err) {
    device_selection chosen;
    list->count = list->missing_count = 0;
    list->awaits_gpus = false;
    if (!selection_parse(devices, &chosen, err))
        return false;
    device_scan *scan = must_alloc(1, sizeof *scan);
    device_table *all = must_alloc(1, sizeof *all);
    bus_scan(&scan->bus);
    scan_platforms(scan);
    list_each_once(scan, all);
    for (const device *dev = all->items; dev < all->items + all->count; dev++) {
        if (selection_takes(&chosen, dev) && !device_is_too_old(dev))
            list->items[list->count++] = *dev;
    }
    missing_find(&chosen, all, &scan->bus, list);
    bool found = check_found(&chosen, list, err);
    if (!found)
        missing_explain(list, all, scan->platform_count, err);
    free(scan);
    free(all);
    return found;
}

const device *device_find(const device_table *list, const char *id) {
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].id, id) == 0)
            return &list->items[i];
    }
    return NULL;
}

const missing_device *device_find_missing(const device_table *list, const char *id) {
    for (size_t i = 0; i < list->missing_count; i++) {
        if (strcmp(list->missing[i].id, id) == 0)
            return &list->missing[i];
    }
    return NULL;
}

bool device_has_address(const device *dev) {
    return strchr(dev->id, ':') != NULL;
}

bool device_is_too_old(const device *dev) {
    return dev->opencl_c > 0 && dev->opencl_c < MIN_OPENCL_C;
}
