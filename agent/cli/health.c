/* rookery-agent health */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "agent/cli/command.h"
#include "agent/supervisor/status_file.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"

enum { OLDEST_SECONDS = 15 };

static bool check_age(const char *path, const json_t *status, error *err) {
    const char *stamp = json_string_value(json_object_get(status, "time"));
    struct tm written = {0};
    if (json_integer_value(json_object_get(status, "format")) != STATUS_FILE_FORMAT || !stamp ||
        !strptime(stamp, "%Y-%m-%dT%H:%M:%S", &written))
        return FAIL(err, "%s is not a status file of format %d", path, STATUS_FILE_FORMAT);
    int64_t age = clock_unix_time() / 1000 - timegm(&written);
    if (age < -OLDEST_SECONDS)
        return FAIL(err, "%s is dated %" PRId64 " s in the future", path, -age);
    return age <= OLDEST_SECONDS ||
           FAIL(err, "%s is %" PRId64 " s old: the agent has stopped, hangs or cannot write there",
                path, age);
}

static bool check_file(const char *path, error *err) {
    char *text = file_read(path, MIB, NULL, err);
    if (!text)
        return FAIL(err, "%s; is 'rookery-agent run' running with this --status-file?", err->text);
    json_t *status = json_loads(text, 0, NULL);
    bool fresh = check_age(path, status, err);
    json_decref(status);
    free(text);
    return fresh;
}

int command_health(int argc, char **argv, void *context) {
    const char *path = NULL;
    const option options[] = {
        {"status-file", "FILE", "the one that run writes", true, .text = &path}};
    const char *help =
        "Tells whether the agent is alive: status 0 if its status file is fresh, and\n"
        "otherwise 1 and the reason.";
    command_parse(context, argc, argv, help, options, COUNT_OF(options));
    error why;
    error shown;
    bool fresh = check_file(path, &why);
    if (fresh)
        puts("healthy");
    else
        printf("unhealthy: %s\n", text_printable(shown.text, sizeof shown.text, why.text));
    return command_finish(fresh);
}
