#include "controller/ctl/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

enum { CELL_SIZE = 512, GAP = 2 };

struct table {
    const char *alignment;
    size_t columns;
    size_t *widths;
    char **cells;
    size_t count, capacity;
};

/* Counts characters, which is the width of all but a few scripts. */
static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

table *table_new(const char *alignment) {
    table *t = must_alloc(1, sizeof *t);
    t->alignment = alignment;
    t->columns = strlen(alignment);
    t->widths = must_alloc(t->columns, sizeof *t->widths);
    return t;
}

void table_add(table *t, const char *format, ...) {
    char raw[CELL_SIZE];
    char shown[CELL_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(raw, sizeof raw, format, values);
    va_end(values);
    text_printable(shown, sizeof shown, raw);

    if (t->count == t->capacity) {
        t->capacity = MAX(64, 2 * t->capacity);
        t->cells = must_resize(t->cells, t->capacity, sizeof *t->cells);
    }
    size_t *width = &t->widths[t->count % t->columns];
    *width = MAX(*width, width_of(shown));
    t->cells[t->count++] = must_copy(shown);
}

void table_finish(table *t, FILE *out) {
    /* Spaces are owed until something follows them, so that no line ends with any. */
    size_t owed = 0;
    for (size_t i = 0; i < t->count; i++) {
        size_t column = i % t->columns;
        size_t slack = t->widths[column] - width_of(t->cells[i]);
        size_t before = t->alignment[column] == 'r' ? slack : 0;
        owed += before;
        if (*t->cells[i]) {
            fprintf(out, "%*s%s", (int)owed, "", t->cells[i]);
            owed = 0;
        }
        owed += slack - before + GAP;
        if (column == t->columns - 1) {
            fputc('\n', out);
            owed = 0;
        }
        free(t->cells[i]);
    }
    free(t->cells);
    free(t->widths);
    free(t);
}
