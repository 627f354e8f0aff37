/* For LD_PRELOAD: what Linux shows of GPUs is in the folder that FAKE_SYSFS names, and without that
 * there is nothing. The folder stands for /sys/bus/pci/devices and /proc/driver/nvidia/gpus, and
 * holds `kfd` for KFD's nodes and `dev` for device files. One of those with no permissions is
 * refused to root too. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static const char *divert(const char *path, char diverted[PATH_MAX]) {
    static const char *const prefixes[][2] = {
        {"/sys/bus/pci/devices/", ""}, {"/sys/class/kfd/kfd/topology/nodes/", "kfd/"},
        {"/dev/dri/", "dev/"},         {"/dev/kfd", "dev/kfd"},
        {"/dev/nvidia", "dev/nvidia"}, {"/proc/driver/nvidia/gpus/", ""}};
    const char *root = getenv("FAKE_SYSFS");
    for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++) {
        size_t length = strlen(prefixes[i][0]);
        if (strncmp(path, prefixes[i][0], length) != 0)
            continue;
        snprintf(diverted, PATH_MAX, "%s/%s%s", root ? root : "/nonexistent", prefixes[i][1],
                 path + length);
        return diverted;
    }
    return path;
}

DIR *opendir(const char *name) {
    char diverted[PATH_MAX];
    return NEXT(opendir)(divert(name, diverted));
}

FILE *fopen(const char *filename, const char *modes) {
    char diverted[PATH_MAX];
    return NEXT(fopen)(divert(filename, diverted), modes);
}

ssize_t readlink(const char *path, char *buf, size_t len) {
    char diverted[PATH_MAX];
    return NEXT(readlink)(divert(path, diverted), buf, len);
}

int access(const char *name, int type) {
    char diverted[PATH_MAX];
    const char *path = divert(name, diverted);
    struct stat found;
    if (path == name || type == F_OK || stat(path, &found) != 0 || found.st_mode & ACCESSPERMS)
        return NEXT(access)(path, type);
    errno = EACCES;
    return -1;
}
