/* Columns lined up for a terminal. Cells pass through text_printable(). */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "common/error.h"

typedef struct text_table text_table;

/* `alignment` has a letter for each column: 'l' for left, 'r' for right. */
text_table *table_new(const char *alignment);

/* Adds the next cell, row by row; headings are the first row. */
void table_add(text_table *t, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a cell for each text, none of which is NULL. */
#define TABLE_ADD_TEXTS(t, ...) table_add_texts((t), (const char *const[]){__VA_ARGS__, NULL})
void table_add_texts(text_table *t, const char *const *texts);

/* Prints the table, and frees it. */
void table_finish(text_table *t, FILE *out);
