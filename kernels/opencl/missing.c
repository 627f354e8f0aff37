#include "kernels/opencl/missing.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"

#define MINOR_LABEL "Device Minor:"
#define RUSTICL "Mesa's rusticl (mesa-opencl-icd, 23.1 or later), and set RUSTICL_ENABLE=radeonsi"
#define AMD_CURE                                                                                   \
    "install ROCm's OpenCL (rocm-opencl-runtime or rocm-opencl-icd); or, for an RX 470, 570, 580 " \
    "or older, " RUSTICL
#define NVIDIA_CURE                                                                                \
    "its OpenCL library or its vendor file may be missing, so install the library and write the "  \
    "line libnvidia-opencl.so.1 to %s/nvidia.icd"

static const char *vendor_folder(void) {
    const char *folder = getenv("OCL_ICD_VENDORS");
    return folder && *folder ? folder : "/etc/OpenCL/vendors";
}

static bool is_gpu_of(const device *dev, const char *vendor) {
    return dev->kind != DEVICE_CPU && strcmp(dev->vendor, vendor) == 0;
}

static bool has_gpu_of(const device_table *all, const char *vendor) {
    for (const device *dev = all->items; dev < all->items + all->count; dev++) {
        if (is_gpu_of(dev, vendor) && !device_is_too_old(dev))
            return true;
    }
    return false;
}

/* Hawaii, Polaris, Tonga and Fiji, by amdgpu's table of PCI ids. */
static bool predates_rocm(const bus_gpu *gpu) {
    static const uint32_t chips[][2] = {
        {0x67a0, 0x67ff}, {0x6900, 0x699f}, {0x6fdf, 0x6fdf}, {0x7300, 0x730f}};
    for (size_t i = 0; gpu->vendor == VENDOR_AMD && i < COUNT_OF(chips); i++) {
        if (gpu->chip >= chips[i][0] && gpu->chip <= chips[i][1])
            return true;
    }
    return false;
}

/* The checks that take `why` fill it in when they return true. */

static bool lacks_kernel_driver(const bus_gpu *gpu, error *why) {
    const char *needed = gpu->vendor == VENDOR_AMD      ? "amdgpu"
                         : gpu->vendor == VENDOR_NVIDIA ? "nvidia"
                                                        : "i915";
    if (strcmp(gpu->driver, needed) == 0 || strcmp(gpu->driver, "xe") == 0)
        return false;
    if (*gpu->driver)
        error_set(why, "the kernel driver %s has it, and it needs %s", gpu->driver, needed);
    else
        error_set(why,
                  "no kernel driver has it yet: it needs %s and its firmware; if those are "
                  "installed, see dmesg",
                  needed);
    return true;
}

static bool cannot_open(const char *path, error *why) {
    if (!*path || access(path, R_OK | W_OK) == 0)
        return false;
    if (errno == ENOENT)
        error_set(why,
                  "there is no %s: its driver is still starting, or the device was not passed to "
                  "the container",
                  path);
    else
        error_set(why,
                  "this user may not open %s: add it to the groups render and video, or pass the "
                  "device to the container",
                  path);
    return true;
}

static void describe_age(const device *dev, error *why) {
    error_set(why, "its driver offers only OpenCL C %u.%u, and the kernels need 1.2: install %s",
              dev->opencl_c / 10, dev->opencl_c % 10,
              strcmp(dev->vendor, "amd") == 0 ? RUSTICL : "a newer one");
}

static bool has_old_driver(const bus_gpu *gpu, const device_table *all, error *why) {
    for (const device *dev = all->items; dev < all->items + all->count; dev++) {
        if (device_is_too_old(dev) && is_gpu_of(dev, bus_vendor_name(gpu->vendor)) &&
            (!device_has_address(dev) || strcmp(dev->id, gpu->id) == 0)) {
            describe_age(dev, why);
            return true;
        }
    }
    return false;
}

static void find_cause(const bus_gpu *gpu, const device_table *all, error *why) {
    bool nvidia = gpu->vendor == VENDOR_NVIDIA;
    if (lacks_kernel_driver(gpu, why) || has_old_driver(gpu, all, why) ||
        cannot_open(nvidia ? "/dev/nvidiactl" : gpu->render_node, why))
        return;
    if (predates_rocm(gpu))
        error_set(why, "ROCm does not support it: install " RUSTICL);
    else if (has_gpu_of(all, bus_vendor_name(gpu->vendor)))
        error_set(why, "OpenCL lists others of its maker's: this one is still starting, has failed "
                       "to start (see dmesg), is not one that their driver supports, or was not "
                       "passed to the container");
    else if (nvidia)
        error_set(why, "NVIDIA's driver has it, but OpenCL does not: " NVIDIA_CURE,
                  vendor_folder());
    else if (gpu->vendor == VENDOR_INTEL)
        error_set(why, "no OpenCL driver lists it: install intel-opencl-icd");
    else if (!cannot_open("/dev/kfd", why))
        error_set(why, "no OpenCL driver lists it: " AMD_CURE);
}

/* Whether the machine's owner keeps it, or some of its maker's, from this program. */
static bool is_withheld(const bus_gpu *gpu) {
    static const struct {
        uint32_t vendor;
        const char *variable;
    } filters[] = {{VENDOR_NVIDIA, "CUDA_VISIBLE_DEVICES"},
                   {VENDOR_NVIDIA, "NVIDIA_VISIBLE_DEVICES"},
                   {VENDOR_AMD, "ROCR_VISIBLE_DEVICES"},
                   {VENDOR_AMD, "GPU_DEVICE_ORDINAL"}};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const char *value = getenv(filters[i].variable);
        if (filters[i].vendor == gpu->vendor && value && strcmp(value, "all") != 0)
            return true;
    }
    return strcmp(gpu->driver, "vfio-pci") == 0 || strcmp(gpu->driver, "pci-stub") == 0;
}

/* A container sees the host's whole bus, but has only the device files that it was given. EACCES is
 * a user's missing group, and EPERM a cgroup's refusal. */
static bool is_outside_container(const bus_gpu *gpu) {
    char node[sizeof gpu->render_node];
    text_copy(node, sizeof node, gpu->render_node);
    if (gpu->vendor == VENDOR_NVIDIA && access("/dev/nvidiactl", F_OK) == 0) {
        char *path = must_format("/proc/driver/nvidia/gpus/%s/information", gpu->id);
        char *text = file_read(path, 4096, NULL, &(error){0});
        const char *line = text ? strstr(text, MINOR_LABEL) : NULL;
        if (line)
            snprintf(node, sizeof node, "/dev/nvidia%lu",
                     strtoul(line + strlen(MINOR_LABEL), NULL, 10));
        free(text);
        free(path);
    }
    return *node && access(node, R_OK | W_OK) != 0 && errno != EACCES;
}

/* Whether `--devices gpu` means it. A rig that has no GPU to use is owed the cause for each. */
static bool is_meant_to_mine(const bus_gpu *gpu, const device_table *list) {
    if (gpu->integrated || is_withheld(gpu))
        return false;
    bool display_only = gpu->has_console && *gpu->driver && lacks_kernel_driver(gpu, &(error){0});
    return list->count == 0 || !(display_only || is_outside_container(gpu));
}

static void add(device_table *list, const char *id, const char *model, const char *vendor,
                const char *reason) {
    if (device_find(list, id) || device_find_missing(list, id) ||
        list->count + list->missing_count == MAX_DEVICES)
        return;
    missing_device *item = &list->missing[list->missing_count++];
    text_copy(item->id, sizeof item->id, id);
    text_copy(item->model, sizeof item->model, model);
    text_copy(item->vendor, sizeof item->vendor, vendor);
    text_printable(item->reason, sizeof item->reason, reason);
}

static size_t count_without_address(const device_table *list, const char *vendor) {
    size_t count = 0;
    for (const device *dev = list->items; dev < list->items + list->count; dev++)
        count += is_gpu_of(dev, vendor) && !device_has_address(dev);
    return count;
}

/* Returns how many it has added. GPUs that OpenCL lists with no address are taken for the first. */
static size_t add_from_bus(const device_selection *chosen, const device_table *all,
                           const bus_list *bus, uint32_t vendor, device_table *list) {
    const char *name = bus_vendor_name(vendor);
    const size_t before = list->missing_count;
    const size_t unplaced = count_without_address(list, name);
    size_t placed = 0;
    for (const bus_gpu *gpu = bus->items; gpu < bus->items + bus->count; gpu++) {
        const device *listed = device_find(all, gpu->id);
        if (gpu->vendor != vendor || (listed && !device_is_too_old(listed)))
            continue;
        bool by_kind = selection_has_kind(chosen, DEVICE_DISCRETE) && is_meant_to_mine(gpu, list);
        error why;
        if (!selection_names(chosen, gpu->id) &&
            (!by_kind || (!lacks_kernel_driver(gpu, &why) && placed++ < unplaced)))
            continue;
        find_cause(gpu, all, &why);
        if (unplaced > 0)
            error_set(&why, "%s. OpenCL gives no addresses, so it may be another", why.text);
        char model[32];
        snprintf(model, sizeof model, "PCI device %04x:%04x", gpu->vendor, gpu->chip);
        add(list, gpu->id, listed ? listed->model : model, name, why.text);
    }
    list->awaits_gpus |= list->missing_count > before;
    return list->missing_count - before;
}

void missing_find(const device_selection *chosen, const device_table *all, const bus_list *bus,
                  device_table *list) {
    static const uint32_t vendors[] = {VENDOR_AMD, VENDOR_NVIDIA, VENDOR_INTEL, 0};
    for (size_t i = 0; i < COUNT_OF(vendors); i++) {
        bool named = add_from_bus(chosen, all, bus, vendors[i], list) > 0;
        for (const device *dev = all->items; dev < all->items + all->count; dev++) {
            if (!device_is_too_old(dev) || strcmp(dev->vendor, bus_vendor_name(vendors[i])) != 0 ||
                !selection_takes(chosen, dev) || (named && !device_has_address(dev)))
                continue;
            error why;
            describe_age(dev, &why);
            add(list, dev->id, dev->model, dev->vendor, why.text);
        }
    }
    for (size_t i = 0; i < chosen->id_count; i++)
        add(list, chosen->ids[i], "unknown", "other",
            "--devices names it, but neither OpenCL nor the PCI bus has it: check the address, and "
            "its riser and power");
}

/* For a sandbox whose sysfs shows no PCI bus. */
static void explain_by_nodes(const device_table *all, error *err) {
    glob_t nodes = {0};
    glob("/dev/{nvidiactl,kfd,dri/renderD*}", GLOB_BRACE, NULL, &nodes);
    error why;
    size_t at = 0;
    while (at < nodes.gl_pathc && !cannot_open(nodes.gl_pathv[at], &why))
        at++;
    if (at < nodes.gl_pathc)
        error_set(err, "%s. Also, %s", err->text, why.text);
    globfree(&nodes);
    bool nvidia = access("/dev/nvidiactl", F_OK) == 0 || access("/proc/driver/nvidia", F_OK) == 0;
    if (nvidia && !has_gpu_of(all, "nvidia"))
        error_set(err,
                  "%s. NVIDIA's driver is loaded, but OpenCL lists none of its GPUs: " NVIDIA_CURE,
                  err->text, vendor_folder());
    if (access("/dev/kfd", F_OK) == 0 && !has_gpu_of(all, "amd"))
        error_set(err, "%s. AMD's driver is loaded, but OpenCL lists none of its GPUs: " AMD_CURE,
                  err->text);
}

void missing_explain(const device_table *list, const device_table *all, size_t platform_count,
                     error *err) {
    static const char *const kinds[] = {[DEVICE_DISCRETE] = "a GPU",
                                        [DEVICE_INTEGRATED] = "an integrated GPU",
                                        [DEVICE_CPU] = "a CPU device"};
    const missing_device *first = list->missing;
    if (list->missing_count > 0)
        error_set(err, "%s. %s (%s): %s", err->text, first->id, first->model, first->reason);
    if (platform_count > 0 && all->count == 0)
        error_set(err, "%s. The OpenCL drivers that are installed list no device", err->text);
    if (platform_count == 0)
        error_set(err,
                  "%s. No OpenCL driver is installed, or none that %s names would load: install "
                  "your GPU maker's, or pocl-opencl-icd to try things out on the CPU",
                  err->text, vendor_folder());
    if (!list->awaits_gpus)
        explain_by_nodes(all, err);
    for (const device *dev = all->items; dev < all->items + all->count; dev++) {
        if (!device_is_too_old(dev) && !device_find(list, dev->id))
            error_set(err, "%s. There is %s, %s: pass --devices %s to use it", err->text,
                      kinds[dev->kind], dev->model, dev->kind == DEVICE_CPU ? "cpu" : dev->id);
    }
}
