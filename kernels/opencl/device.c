#include "kernels/opencl/device.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text.h"

enum { MOST_PLATFORMS = 16, MOST_SIGHTINGS = 4 * MOST_DEVICES, ID_SIZE = sizeof((device *)0)->id };

/* Queries that the headers of some distributions lack. */
enum {
    QUERY_PCI_KHR = 0x410f,
    QUERY_PCI_BUS_NV = 0x4008,
    QUERY_PCI_SLOT_NV = 0x4009,
    QUERY_PCI_DOMAIN_NV = 0x400a,
};

enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de, VENDOR_INTEL = 0x8086 };

/* As cl_khr_pci_bus_info lays it out. */
typedef struct {
    cl_uint domain, bus, slot, function;
} pci_address;

/* One device as one platform lists it. Its id is empty when the driver gives no PCI address. */
typedef struct {
    device dev;
    size_t platform;
    bool generic; /* a driver for many vendors, which is slower than the vendor's own */
} sighting;

typedef struct {
    sighting items[MOST_SIGHTINGS];
    size_t count, platform_count;
} survey;

typedef struct {
    unsigned kinds; /* a bit for each device_kind, or else: */
    char ids[MOST_DEVICES][ID_SIZE];
    size_t id_count;
} choice;

static void format_pci(const pci_address *pci, char id[ID_SIZE]) {
    snprintf(id, ID_SIZE, "%04x:%02x:%02x.%x", pci->domain & 0xffffff, pci->bus & 0xff,
             pci->slot & 0x1f, pci->function & 7);
}

/* Reads hex digits up to `end`, and moves past both. */
static bool take_hex(const char **text, char end, cl_uint most, cl_uint *value) {
    size_t digits = strspn(*text, "0123456789abcdef");
    unsigned long number = strtoul(*text, NULL, 16);
    if (digits == 0 || (*text)[digits] != end || number > most)
        return false;
    *value = (cl_uint)number;
    *text += digits + 1;
    return true;
}

/* Also takes an address as lspci prints it (03:00.0) or as nvidia-smi does (00000000:03:00.0). */
static bool parse_id(const char *text, char id[ID_SIZE]) {
    if (strncmp(text, "cpu", 3) == 0 || strncmp(text, "gpu", 3) == 0)
        return text[3] && strspn(text + 3, "0123456789") == strlen(text + 3) &&
               text_copy(id, ID_SIZE, text);
    pci_address pci = {0};
    bool has_domain = strchr(text, ':') != strrchr(text, ':');
    if ((has_domain && !take_hex(&text, ':', 0xffffff, &pci.domain)) ||
        !take_hex(&text, ':', 0xff, &pci.bus) || !take_hex(&text, '.', 0x1f, &pci.slot) ||
        !take_hex(&text, '\0', 7, &pci.function))
        return false;
    format_pci(&pci, id);
    return true;
}

static bool parse_item(const char *item, choice *chosen) {
    if (strcmp(item, "gpu") == 0)
        chosen->kinds |= 1U << DEVICE_DISCRETE;
    else if (strcmp(item, "cpu") == 0)
        chosen->kinds |= 1U << DEVICE_CPU;
    else if (strcmp(item, "all") == 0)
        chosen->kinds = ~0U;
    else
        return chosen->id_count < MOST_DEVICES && parse_id(item, chosen->ids[chosen->id_count++]);
    return true;
}

static bool parse_selection(const char *selection, choice *chosen, error *err) {
    *chosen = (choice){0};
    char *copy = must_copy(selection);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    char *rest = NULL;
    char *item = strtok_r(copy, ", ", &rest);
    while (item && parse_item(item, chosen))
        item = strtok_r(NULL, ", ", &rest);
    bool fine = !item && (chosen->kinds || chosen->id_count);
    if (!fine)
        error_set(err,
                  "--devices has \"%s\"; it must be gpu, cpu, all, or PCI addresses such as "
                  "0000:03:00.0 separated by commas",
                  item ? item : selection);
    free(copy);
    return fine;
}

bool device_selection_check(const char *selection, error *err) {
    choice chosen;
    return parse_selection(selection, &chosen, err);
}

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

static bool query_pci(cl_device_id handle, cl_uint vendor, pci_address *pci) {
    return query(handle, QUERY_PCI_KHR, pci, sizeof *pci) ||
           (vendor == VENDOR_NVIDIA && query_pci_nvidia(handle, pci)) ||
           (vendor == VENDOR_AMD && query_pci_amd(handle, pci));
}

static const char *vendor_name(cl_uint vendor) {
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

static device_kind query_kind(cl_device_id handle, cl_uint vendor) {
    if (query_ulong(handle, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU)
        return DEVICE_CPU;
    /* A discrete NVIDIA card can have unified memory too, so ask that driver outright. */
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
        .memory_bytes = query_ulong(handle, CL_DEVICE_GLOBAL_MEM_SIZE),
        .free_bytes = vendor == VENDOR_AMD ? query_free_amd(handle) : 0,
        .largest_buffer = query_ulong(handle, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .local_memory = (uint32_t)query_ulong(handle, CL_DEVICE_LOCAL_MEM_SIZE),
        .largest_group = (uint32_t)query_size(handle, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .compute_units = query_uint(handle, CL_DEVICE_MAX_COMPUTE_UNITS),
        .handle = handle,
    };
    text_copy(dev.vendor, sizeof dev.vendor, vendor_name(dev.kind == DEVICE_CPU ? 0 : vendor));
    /* Intel counts its vector engines, of which 16 are about the size of another maker's unit. */
    if (vendor == VENDOR_INTEL && dev.kind != DEVICE_CPU)
        dev.compute_units = MAX(dev.compute_units / 16, 1);
    query_text(handle, CL_DRIVER_VERSION, dev.driver, sizeof dev.driver);
    /* AMD's device name is the chip's, such as gfx1030 or Ellesmere. */
    if (vendor != VENDOR_AMD ||
        !query_text(handle, CL_DEVICE_BOARD_NAME_AMD, dev.model, sizeof dev.model))
        query_text(handle, CL_DEVICE_NAME, dev.model, sizeof dev.model);
    pci_address pci = {0};
    if (dev.kind != DEVICE_CPU && query_pci(handle, vendor, &pci))
        format_pci(&pci, dev.id);
    return dev;
}

static void survey_platform(cl_platform_id platform, size_t index, survey *seen) {
    char vendor[256] = "";
    clGetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof vendor - 1, vendor, NULL);
    bool generic = strcasestr(vendor, "mesa") || strcasestr(vendor, "pocl");
    cl_device_id handles[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, handles, &count) != CL_SUCCESS)
        return;
    for (size_t i = 0; i < MIN(count, MOST_DEVICES) && seen->count < MOST_SIGHTINGS; i++) {
        cl_device_type type = query_ulong(handles[i], CL_DEVICE_TYPE);
        if ((type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) &&
            query_uint(handles[i], CL_DEVICE_AVAILABLE))
            seen->items[seen->count++] = (sighting){describe(handles[i]), index, generic};
    }
}

static void survey_platforms(survey *seen) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return;
    seen->platform_count = MIN(count, MOST_PLATFORMS);
    for (size_t i = 0; i < seen->platform_count; i++)
        survey_platform(platforms[i], i, seen);
}

/* Without an address to tell them apart, a device is taken for one that another platform lists
 * with the same vendor and kind: running a card twice is worse than missing an odd one. */
static bool may_be_same(const sighting *a, const sighting *b) {
    if (a->platform == b->platform)
        return false;
    if (a->dev.id[0] && b->dev.id[0])
        return strcmp(a->dev.id, b->dev.id) == 0;
    return a->dev.kind == b->dev.kind &&
           (a->dev.kind == DEVICE_CPU || strcmp(a->dev.vendor, b->dev.vendor) == 0);
}

static size_t rank(const sighting *s) {
    size_t merit = 2 * (s->dev.id[0] != '\0') + !s->generic;
    return merit * MOST_PLATFORMS + (MOST_PLATFORMS - 1 - s->platform);
}

static bool is_outranked(const survey *seen, const sighting *s) {
    for (size_t i = 0; i < seen->count; i++) {
        if (may_be_same(&seen->items[i], s) && rank(&seen->items[i]) > rank(s))
            return true;
    }
    return false;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const device *)a)->id, ((const device *)b)->id);
}

static void list_each_once(const survey *seen, device_list *all) {
    unsigned cpus = 0;
    unsigned gpus = 0;
    for (size_t i = 0; i < seen->count && all->count < MOST_DEVICES; i++) {
        if (is_outranked(seen, &seen->items[i]))
            continue;
        device *dev = &all->items[all->count++];
        *dev = seen->items[i].dev;
        if (dev->kind == DEVICE_CPU)
            snprintf(dev->id, sizeof dev->id, "cpu%u", cpus++);
        else if (dev->id[0] == '\0')
            snprintf(dev->id, sizeof dev->id, "gpu%u", gpus++);
    }
    qsort(all->items, all->count, sizeof all->items[0], compare_ids);
}

static bool has_gpu_of(const device_list *all, const char *vendor) {
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].kind != DEVICE_CPU && strcmp(all->items[i].vendor, vendor) == 0)
            return true;
    }
    return false;
}

static void explain_permissions(error *err) {
    glob_t nodes = {0};
    glob("/dev/{nvidiactl,kfd,dri/renderD*}", GLOB_BRACE, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        if (access(nodes.gl_pathv[i], R_OK | W_OK) != 0 && errno != ENOENT) {
            error_set(err,
                      "%s. This user may not open %s: add it to the groups render and video, or "
                      "pass the device to the container",
                      err->text, nodes.gl_pathv[i]);
            break;
        }
    }
    globfree(&nodes);
}

static void explain_drivers(const device_list *all, size_t platform_count, error *err) {
    const char *folder = getenv("OCL_ICD_VENDORS");
    if (!folder || !*folder)
        folder = "/etc/OpenCL/vendors";
    if (platform_count == 0)
        error_set(err,
                  "%s. No OpenCL driver is installed, or none that %s names would load: install "
                  "your GPU maker's, or pocl-opencl-icd to try things out on the CPU",
                  err->text, folder);
    bool nvidia = access("/dev/nvidiactl", F_OK) == 0 || access("/proc/driver/nvidia", F_OK) == 0;
    if (nvidia && !has_gpu_of(all, "nvidia"))
        error_set(err,
                  "%s. NVIDIA's driver is loaded, but OpenCL lists none of its cards: its vendor "
                  "file may be missing, so write the line libnvidia-opencl.so.1 to %s/nvidia.icd",
                  err->text, folder);
    if (access("/dev/kfd", F_OK) == 0 && !has_gpu_of(all, "amd"))
        error_set(err,
                  "%s. AMD's driver is loaded, but OpenCL lists none of its cards: install its "
                  "OpenCL runtime (rocm-opencl-runtime or rocm-opencl-icd)",
                  err->text);
}

/* Adds to the message what there is instead, and why there may be no more. */
static bool explain(const device_list *all, size_t platform_count, error *err) {
    static const char *const kinds[] = {[DEVICE_DISCRETE] = "a GPU",
                                        [DEVICE_INTEGRATED] = "an integrated GPU",
                                        [DEVICE_CPU] = "a CPU device"};
    if (platform_count > 0 && all->count == 0)
        error_set(err, "%s. The OpenCL drivers that are installed list no device", err->text);
    explain_permissions(err);
    explain_drivers(all, platform_count, err);
    for (size_t i = 0; i < all->count; i++) {
        const device *dev = &all->items[i];
        error_set(err, "%s. There is %s, %s: pass --devices %s to use it", err->text,
                  kinds[dev->kind], dev->model, dev->kind == DEVICE_CPU ? "cpu" : dev->id);
    }
    return false;
}

static bool is_chosen(const choice *chosen, const device *dev) {
    for (size_t i = 0; i < chosen->id_count; i++) {
        if (strcmp(chosen->ids[i], dev->id) == 0)
            return true;
    }
    return chosen->kinds >> dev->kind & 1;
}

static bool select_devices(const choice *chosen, const device_list *all, device_list *list,
                           error *err) {
    for (size_t i = 0; i < chosen->id_count; i++) {
        device key = {0};
        text_copy(key.id, sizeof key.id, chosen->ids[i]);
        if (!bsearch(&key, all->items, all->count, sizeof key, compare_ids))
            return FAIL(err, "OpenCL lists no device %s", key.id);
    }
    for (size_t i = 0; i < all->count; i++) {
        if (is_chosen(chosen, &all->items[i]))
            list->items[list->count++] = all->items[i];
    }
    if (list->count > 0)
        return true;
    if (chosen->kinds == 1U << DEVICE_CPU)
        return FAIL(err, "OpenCL lists no CPU device; pocl-opencl-icd provides one");
    return FAIL(err, "OpenCL lists no %s",
                chosen->kinds == 1U << DEVICE_DISCRETE ? "discrete GPU" : "device");
}

bool device_discover(const char *selection, device_list *list, error *err) {
    choice chosen;
    list->count = 0;
    if (!parse_selection(selection, &chosen, err))
        return false;
    survey *seen = must_alloc(1, sizeof *seen);
    device_list *all = must_alloc(1, sizeof *all);
    survey_platforms(seen);
    list_each_once(seen, all);
    bool found = select_devices(&chosen, all, list, err) || explain(all, seen->platform_count, err);
    free(seen);
    free(all);
    return found;
}
