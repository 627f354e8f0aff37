#include "common/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *present(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *must_alloc(size_t count, size_t size) {
    return present(calloc(MAX(count, 1), size));
}

void *must_resize(void *items, size_t count, size_t size) {
    return present(reallocarray(items, MAX(count, 1), size));
}

char *must_copy(const char *text) {
    return present(strdup(text));
}

char *must_format(const char *format, ...) {
    char *text = NULL;
    va_list values;
    va_start(values, format);
    int size = vasprintf(&text, format, values);
    va_end(values);
    return present(size < 0 ? NULL : text);
}
