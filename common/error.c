#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(error *err, const char *format, ...) {
    error fresh;
    va_list values;
    va_start(values, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, values);
    va_end(values);
    *err = fresh;
}
