#include "common/shared.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* The bytes follow it. */
typedef struct {
    size_t holders, size;
} label;

static label *label_of(const void *held) {
    return (label *)held - 1;
}

static bool holds(const void *held, const void *bytes, size_t size) {
    return held && label_of(held)->size == size && memcmp(held, bytes, size) == 0;
}

bool shared_set(const void **held, const void *bytes, size_t size, const void *likely) {
    if (holds(*held, bytes, size))
        return false;
    if (!holds(likely, bytes, size)) {
        label *made = must_alloc(1, sizeof *made + size);
        made->size = size;
        likely = memcpy(made + 1, bytes, size);
    }
    label_of(likely)->holders++;
    shared_release(*held);
    *held = likely;
    return true;
}

bool shared_set_text(const char **held, const char *text, const char *likely) {
    const void *bytes = *held;
    bool changed = shared_set(&bytes, text, strlen(text) + 1, likely);
    *held = bytes;
    return changed;
}

void shared_release(const void *held) {
    if (held && --label_of(held)->holders == 0)
        free(label_of(held));
}
