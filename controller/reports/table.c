#include "controller/reports/table.h"

#include <libsmartcols.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

enum { CELL_SIZE = 512 };

struct text_table {
    struct libscols_table *cells;
    struct libscols_line *row;
    size_t count;
};

text_table *table_new(const char *alignment) {
    text_table *t = must_alloc(1, sizeof *t);
    t->cells = scols_new_table();
    scols_table_set_column_separator(t->cells, "  ");
    scols_table_enable_noheadings(t->cells, true);
    scols_table_enable_noencoding(t->cells, true); /* the cells are printable already */
    scols_table_enable_minout(t->cells, true);
    scols_table_set_termforce(t->cells, SCOLS_TERMFORCE_NEVER);
    for (; *alignment; alignment++)
        scols_table_new_column(t->cells, "", 0, *alignment == 'r' ? SCOLS_FL_RIGHT : 0);
    return t;
}

void table_add(text_table *t, const char *format, ...) {
    char raw[CELL_SIZE];
    char shown[CELL_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(raw, sizeof raw, format, values);
    va_end(values);
    size_t column = t->count++ % scols_table_get_ncols(t->cells);
    if (column == 0)
        t->row = scols_table_new_line(t->cells, NULL);
    scols_line_set_data(t->row, column, text_printable(shown, sizeof shown, raw));
}

void table_add_texts(text_table *t, const char *const *texts) {
    for (; *texts; texts++)
        table_add(t, "%s", *texts);
}

void table_finish(text_table *t, FILE *out) {
    /* The cells are UTF-8, whatever the user's locale. */
    locale_t utf_8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t own = uselocale(utf_8);
    scols_table_set_stream(t->cells, out);
    scols_print_table(t->cells);
    uselocale(own);
    if (utf_8)
        freelocale(utf_8);
    scols_unref_table(t->cells);
    free(t);
}
