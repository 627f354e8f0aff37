#include "controller/postgres/batch.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

static bool is_utf8(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    json_t *string = *text ? json_string(text) : json_null();
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

/* A column is always a whole array: the next value takes the place of its closing brace. */
static void append(pg_batch *b, size_t column, const char *value) {
    size_t size = b->columns[column].size;
    size_t needed = size + 2 * strlen(value) + sizeof "{\"\"}";
    if (needed > b->columns[column].capacity) {
        b->columns[column].capacity = 2 * needed;
        b->columns[column].text = must_resize(b->columns[column].text, 2 * needed, 1);
    }
    char *out = b->columns[column].text + size;
    *out++ = size ? ',' : '{';
    *out++ = '"';
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            *out++ = '\\';
        *out++ = *value;
    }
    *out++ = '"';
    b->columns[column].size = out - b->columns[column].text;
    memcpy(out, "}", sizeof "}");
}

void batch_add(pg_batch *b, const char *const *values) {
    for (size_t i = 0; values[i] && i < BATCH_MAX_COLUMNS; i++) {
        error shown;
        append(b, i,
               is_utf8(values[i]) ? values[i]
                                  : text_printable(shown.text, sizeof shown.text, values[i]));
    }
    b->count++;
}

int batch_run(pg *db, const pg_call *call, const pg_batch *b, size_t column_count) {
    pg_call whole = *call;
    size_t given = 0;
    while (whole.values[given])
        given++;
    for (size_t i = 0; i < column_count; i++)
        whole.values[given + i] = b->count ? b->columns[i].text : "{}";
    return pg_run(db, &whole);
}

void batch_clear(pg_batch *b) {
    for (size_t i = 0; i < BATCH_MAX_COLUMNS; i++)
        free(b->columns[i].text);
    *b = (pg_batch){0};
}
