#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

enum { MAX_MESSAGE = 2048 };

static const char *const level_names[] = {"error", "warning", "info", "debug"};

/* Written once, before any thread starts. */
static log_level max_detail = LOG_INFO;

static bool set_level(const char *name, error *err) {
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            max_detail = (log_level)i;
            return true;
        }
    }
    return FAIL(err, "--log-level is \"%s\"; it must be error, warning, info or debug", name);
}

static bool set_file(const char *path, error *err) {
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (file < 0)
        return FAIL(err, "cannot open the log file %s: %s", path, strerror(errno));
    dup2(file, STDERR_FILENO);
    close(file);
    return true;
}

bool log_configure(const char *level, const char *file, error *err) {
    return (!level || set_level(level, err)) && (!file || set_file(file, err));
}

bool log_enabled(log_level level) {
    return level <= max_detail;
}

void log_write(log_level level, const char *format, ...) {
    if (!log_enabled(level))
        return;
    char message[MAX_MESSAGE];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);

    char time[TIME_TEXT_SIZE];
    char shown[MAX_MESSAGE];
    fprintf(stderr, "%s %-7s %s\n", clock_format(clock_unix_time(), time), level_names[level],
            text_printable(shown, sizeof shown, message));
}
