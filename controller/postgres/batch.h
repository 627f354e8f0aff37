/* Rows for one statement. Each column becomes an array parameter, which SQL's unnest() turns back
 * into rows. */
#pragma once

#include <stddef.h>

enum { BATCH_ROWS = 4096, BATCH_MAX_COLUMNS = 8 };

/* Starts zeroed. */
typedef struct {
    struct {
        char *text;
        size_t size, capacity;
    } columns[BATCH_MAX_COLUMNS];
    size_t count;
} pg_batch;

/* Adds a row, whose values are any texts. One that is not UTF-8, which the server would refuse,
 * gets \xNN as it does in a report. */
#define BATCH_ADD(batch, ...) batch_add((batch), (const char *const[]){__VA_ARGS__, NULL})
void batch_add(pg_batch *b, const char *const *values);

const char *batch_column(const pg_batch *b, size_t column);

/* Frees its memory, and leaves it empty. */
void batch_clear(pg_batch *b);
