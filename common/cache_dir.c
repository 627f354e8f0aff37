#include "common/cache_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/memory.h"

static int lock_within(const char *directory, duration patience, const atomic_bool *cancelled) {
    error ignored;
    file_make_directory(directory, 0700, &ignored);
    int turn = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const instant deadline = clock_now() + patience;
    while (turn >= 0 && flock(turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_now() >= deadline || (cancelled && *cancelled)) {
            close(turn);
            errno = ETIMEDOUT;
            return -1;
        }
        clock_sleep(50 * MILLISECOND);
    }
    return turn;
}

int cache_dir_lock(const char *directory, const atomic_bool *cancelled) {
    return lock_within(directory, 300 * SECOND, cancelled);
}

int cache_dir_try_lock(const char *directory) {
    return lock_within(directory, 0, NULL);
}

void cache_dir_touch(const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
}

typedef struct {
    char *name;
    uint64_t size;
    double used_at;
} cached_file;

static int newest_first(const void *a, const void *b) {
    const cached_file *first = a, *second = b;
    return (first->used_at < second->used_at) - (first->used_at > second->used_at);
}

void cache_dir_trim(const char *directory, const char *pattern, uint64_t limit) {
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    cached_file *files = must_alloc(1, sizeof *files);
    size_t count = 0;
    struct stat about;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, 0) != 0 ||
            fstatat(dirfd(listing), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        files = must_resize(files, count + 1, sizeof *files);
        files[count++] =
            (cached_file){must_copy(entry->d_name), (uint64_t)about.st_size,
                          (double)about.st_mtim.tv_sec + (double)about.st_mtim.tv_nsec / 1e9};
    }
    qsort(files, count, sizeof *files, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += files[i].size;
        if (total > limit)
            unlinkat(dirfd(listing), files[i].name, 0);
        free(files[i].name);
    }
    free(files);
    closedir(listing);
}
