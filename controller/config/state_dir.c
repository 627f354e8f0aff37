#include "controller/config/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

int state_dir_claim(const char *path, error *err) {
    if (!file_make_directory(path, 0700, err)) {
        error_set(err, "%s; set \"state_dir\" to a directory that this user may write", err->text);
        return -1;
    }
    char *name = must_format("%s/lock", path);
    int lock = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0) {
        if (ftruncate(lock, 0) != 0)
            log_warning("cannot free the room that %s holds: %s", name, strerror(errno));
        free(name);
        return lock;
    }
    if (errno == EWOULDBLOCK)
        error_set(err,
                  "the state directory %s is in use by another controller; stop that one, or give "
                  "this one its own \"state_dir\"",
                  path);
    else
        error_set(err, "cannot lock %s: %s", name, strerror(errno));
    if (lock >= 0)
        close(lock);
    free(name);
    return -1;
}

void state_dir_hold_room(int lock) {
    struct statvfs disk;
    uint64_t size = fstatvfs(lock, &disk) == 0 ? MIN(disk.f_blocks * disk.f_frsize / 64, MIB) : 0;
    while (size > 0 && fallocate(lock, 0, 0, (off_t)size) != 0 && errno == ENOSPC)
        size = size / 2 < disk.f_frsize ? 0 : size / 2;
}

int state_dir_socket(const char *path, struct sockaddr_un *address, error *err) {
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        error_set(err, "cannot open the state directory %s: %s", path, strerror(errno));
        return -1;
    }
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/control.sock",
             directory);
    return directory;
}
