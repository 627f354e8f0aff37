/* For LD_PRELOAD: each sync takes as many milliseconds as the file $SLOW_DISK has bytes. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEP_MS = 10 };

static int sync_slowly(int file) {
    const char *path = getenv("SLOW_DISK");
    struct stat delay;
    for (off_t ms = 0; path && stat(path, &delay) == 0 && ms < delay.st_size; ms += STEP_MS)
        usleep(STEP_MS * 1000);
    return (int)syscall(SYS_fsync, file);
}

int fsync(int fd) {
    return sync_slowly(fd);
}

int fdatasync(int fildes) {
    return sync_slowly(fildes);
}
