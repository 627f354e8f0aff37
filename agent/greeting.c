#include "agent/greeting.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>

#include "agent/fit.h"
#include "common/memory.h"
#include "common/version.h"

static_assert((int)MOST_DEVICES <= (int)WIRE_MOST_DEVICES, "a Hello has room for every device");

typedef struct {
    Wire__Device device; /* first, so that freeing it frees all */
    Wire__Ability abilities[WIRE_MOST_ALGORITHMS], *ability_list[WIRE_MOST_ALGORITHMS];
} described_device;

static Wire__Device *describe(const device *dev, uint64_t memory_cap) {
    assert(algorithm_count() <= WIRE_MOST_ALGORITHMS);
    described_device *out = must_alloc(1, sizeof *out);
    wire__device__init(&out->device);
    out->device.id = (char *)dev->id;
    out->device.model = (char *)dev->model;
    out->device.vendor = (char *)dev->vendor;
    out->device.driver = (char *)dev->driver;
    out->device.memory_bytes = fit_usable_memory(dev, memory_cap);
    out->device.abilities = out->ability_list;
    for (size_t i = 0; i < algorithm_count(); i++) {
        error unsuited;
        if (!solver_suits(algorithm_at(i), dev, &unsuited))
            continue;
        wire__ability__init(&out->abilities[i]);
        out->abilities[i].algorithm = (char *)algorithm_at(i)->name;
        out->abilities[i].least_memory_bytes = solver_least_memory(algorithm_at(i), dev);
        out->ability_list[out->device.n_abilities++] = &out->abilities[i];
    }
    return &out->device;
}

static Wire__MissingDevice *describe_missing(const missing_device *dev) {
    Wire__MissingDevice *out = must_alloc(1, sizeof *out);
    wire__missing_device__init(out);
    out->id = (char *)dev->id;
    out->model = (char *)dev->model;
    out->vendor = (char *)dev->vendor;
    out->reason = (char *)dev->reason;
    return out;
}

static void clear_devices(Wire__Hello *hello) {
    while (hello->n_devices > 0)
        free(hello->devices[--hello->n_devices]);
    while (hello->n_missing_devices > 0)
        free(hello->missing_devices[--hello->n_missing_devices]);
}

Wire__Hello *greeting_make(const char *name) {
    Wire__Hello *hello = must_alloc(1, sizeof *hello);
    wire__hello__init(hello);
    hello->protocol_version = WIRE_VERSION;
    hello->agent_version = ROOKERY_VERSION;
    hello->name = (char *)name;
    randombytes_buf(&hello->instance, sizeof hello->instance);
    hello->devices = must_alloc(MOST_DEVICES, sizeof(Wire__Device *));
    hello->missing_devices = must_alloc(MOST_DEVICES, sizeof(Wire__MissingDevice *));
    return hello;
}

void greeting_set_devices(Wire__Hello *hello, const device_list *list, uint64_t memory_cap) {
    clear_devices(hello);
    for (size_t i = 0; i < list->count; i++)
        hello->devices[hello->n_devices++] = describe(&list->items[i], memory_cap);
    for (size_t i = 0; i < list->missing_count; i++)
        hello->missing_devices[hello->n_missing_devices++] = describe_missing(&list->missing[i]);
}

void greeting_free(Wire__Hello **hello) {
    clear_devices(*hello);
    free((*hello)->devices);
    free((*hello)->missing_devices);
    free(*hello);
    *hello = NULL;
}
