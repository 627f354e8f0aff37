#include "controller/config/devices.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/number.h"
#include "controller/config/keys.h"

static bool read_memory(const key_value *value, void *target, error *err) {
    double gib = 0;
    if (!keys_read_number(value, "a number of GiB", 0.001, 4096, &gib, err))
        return false;
    *(uint64_t *)target = (uint64_t)(gib * GIB);
    return true;
}

static bool read_launch(const key_value *value, void *target, error *err) {
    double ms = 0;
    if (!keys_read_number(value, "a number of milliseconds", 1, 1000, &ms, err))
        return false;
    *(duration *)target = (duration)(ms * MILLISECOND);
    return true;
}

static bool read_temperature(const key_value *value, void *target, error *err) {
    double degrees = 0;
    if (!keys_read_number(value, "a number of degrees Celsius", 30, 120, &degrees, err))
        return false;
    *(uint64_t *)target = (uint64_t)degrees;
    return true;
}

static const key keys[] = {
    {.name = "match"},
    {.name = "enabled"},
    {"memory_gib", read_memory, offsetof(gpu_settings, memory_bytes), NULL},
    {"launch_ms", read_launch, offsetof(gpu_settings, launch), NULL},
    {"max_temperature", read_temperature, offsetof(gpu_settings, max_temperature), NULL},
};

static bool read_entry(json_t *object, size_t index, json_t *labels, device_entry *out,
                       error *err) {
    if (!json_is_object(object))
        return FAIL(err, "\"devices[%zu]\" must be an object, such as {\"max_temperature\": 80}",
                    index);
    char *prefix = must_format("devices[%zu].", index);
    bool enabled = true;
    bool fine = keys_read(object, keys, COUNT_OF(keys), prefix, NULL, &out->settings, err) &&
                keys_read_flag(object, "enabled", prefix, &enabled, err) &&
                match_read(object, prefix, labels, &out->match, err);
    out->gives_enabled = keys_given(object, "enabled");
    out->settings.disabled = !enabled;
    free(prefix);
    return fine;
}

bool devices_read(const json_t *list, json_t *labels, device_list *out, error *err) {
    if (!list || json_is_null(list))
        return true;
    if (!json_is_array(list) || json_array_size(list) > MAX_DEVICE_ENTRIES)
        return FAIL(err,
                    "\"devices\" must be a list of up to %d entries, such as "
                    "[{\"match\": {\"vendor\": \"amd\"}, \"max_temperature\": 80}]",
                    MAX_DEVICE_ENTRIES);
    out->count = json_array_size(list);
    out->entries = must_alloc(out->count, sizeof *out->entries);
    for (size_t i = 0; i < out->count; i++) {
        if (!read_entry(json_array_get(list, i), i, labels, &out->entries[i], err))
            return false;
    }
    return true;
}

void devices_free(device_list *list) {
    for (size_t i = 0; i < list->count; i++)
        match_free(&list->entries[i].match);
    free(list->entries);
}

/* From the last entry to the first, so that an earlier one overwrites a later one. */
gpu_settings devices_choose(const device_list *list, const gpu_traits *traits) {
    gpu_settings chosen = {0};
    for (size_t i = list->count; i-- > 0;) {
        const gpu_settings *given = &list->entries[i].settings;
        if (!match_selects(&list->entries[i].match, traits))
            continue;
        if (list->entries[i].gives_enabled)
            chosen.disabled = given->disabled;
        if (given->memory_bytes)
            chosen.memory_bytes = given->memory_bytes;
        if (given->launch)
            chosen.launch = given->launch;
        if (given->max_temperature)
            chosen.max_temperature = given->max_temperature;
    }
    return chosen;
}
