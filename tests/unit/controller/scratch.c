#include "tests/unit/controller/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"

int scratch_make(void **state) {
    const char *parent = getenv("TMPDIR");
    *state = must_format("%s/rookery-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *place) {
    (void)found, (void)type, (void)place;
    return remove(path);
}

int scratch_remove(void **state) {
    int status = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return status;
}
