#include "agent/hardware/hwmon.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/memory.h"

enum { MAX_VALUE = 64, FULL_FAN = 255 };

/* Of two files for one reading, the first that can be read counts. */
static const struct {
    const char *name;
    Wire__Sensors__Reading which;
    int64_t times, over;
} files[] = {
    {"temp1_input", READING(TEMPERATURE), 1, 1}, /* the edge, which every GPU has */
    {"power1_average", READING(POWER), 1, 1000},
    {"power1_input", READING(POWER), 1, 1000},
    {"pwm1", READING(FAN), 100, FULL_FAN},
    {"freq1_input", READING(CORE_CLOCK), 1, 1000000},
    {"freq2_input", READING(MEMORY_CLOCK), 1, 1000000},
};

static bool read_number(const char *folder, const char *name, int64_t *value) {
    char *path = must_format("%s/%s", folder, name);
    error ignored;
    char *text = file_read(path, MAX_VALUE, NULL, &ignored);
    char *end = text;
    *value = text ? strtoll(text, &end, 10) : 0;
    bool fine = end != text && (*end == '\n' || *end == '\0') && *value > INT64_MIN / 1000 &&
                *value < INT64_MAX / 1000;
    free(text);
    free(path);
    return fine;
}

static void read_folder(const char *folder, reading *out) {
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        int64_t value = 0;
        if (!reading_is_known(&out->sensors, files[i].which) &&
            read_number(folder, files[i].name, &value))
            reading_put(out, files[i].which,
                        (value * files[i].times + files[i].over / 2) / files[i].over);
    }
    /* Newer GPUs slow down there. On Polaris the driver powers the machine off. */
    int64_t critical = 0;
    if (read_number(folder, "temp1_crit", &critical))
        reading_put_slowdown(out, critical / 1000);
}

/* amdgpu powers an idle GPU down, and newer kernels then refuse to read its sensors. */
static bool is_asleep(const char *id) {
    char *path = must_format("/sys/bus/pci/devices/%s/power/runtime_status", id);
    char *text = file_read(path, MAX_VALUE, NULL, &(error){0});
    bool asleep = text && strcmp(text, "suspended\n") == 0;
    free(text);
    free(path);
    return asleep;
}

/* The folder's number changes when the driver is reloaded, so it is looked up each time. */
bool hwmon_read(const char *id, reading *out, error *err) {
    char *parent = must_format("/sys/bus/pci/devices/%s/hwmon", id);
    DIR *list = opendir(parent);
    if (list)
        error_set(err, "no sensor file under %s can be read", parent);
    else
        error_set(err, "cannot open %s: %s", parent, strerror(errno));
    for (const struct dirent *entry; list && !out->sensors.known && (entry = readdir(list));) {
        char *folder = must_format("%s/%s", parent, entry->d_name);
        if (entry->d_name[0] != '.')
            read_folder(folder, out);
        free(folder);
    }
    if (list)
        closedir(list);
    free(parent);
    out->sensors.asleep = !reading_is_known(&out->sensors, READING(TEMPERATURE)) && is_asleep(id);
    if (out->sensors.asleep)
        error_set(err, "it is asleep, and gives readings once it has work");
    return out->sensors.known != 0;
}
