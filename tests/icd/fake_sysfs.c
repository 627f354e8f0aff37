/* For LD_PRELOAD: /sys/bus/pci/devices is the folder that FAKE_SYSFS names. */
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define REAL "/sys/bus/pci/devices/"

static const char *divert(const char *path, char diverted[PATH_MAX]) {
    const char *root = getenv("FAKE_SYSFS");
    if (!root || strncmp(path, REAL, strlen(REAL)) != 0)
        return path;
    snprintf(diverted, PATH_MAX, "%s/%s", root, path + strlen(REAL));
    return diverted;
}

DIR *opendir(const char *name) {
    char diverted[PATH_MAX];
    return NEXT(opendir)(divert(name, diverted));
}

FILE *fopen(const char *filename, const char *modes) {
    char diverted[PATH_MAX];
    return NEXT(fopen)(divert(filename, diverted), modes);
}
