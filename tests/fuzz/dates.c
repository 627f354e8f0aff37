/* The periods that rookeryctl and the HTTP reports read. The lines are --from, --to, --month and
 * --zone, of which an empty one is not given; a fifth allows offsets only, as HTTP does. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/reports/period.h"
#include "tests/fuzz/controller_targets.h"

/* A zone file of version 2: one change at the start of 1970, and from then on Berlin's rule. */
#define ZONE_HEAD                                                                                  \
    "TZif2\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"                                                          \
    "\0\0\0\0\0\0\0\0\0\0\0\0"                                                                     \
    "\0\0\0\1\0\0\0\1\0\0\0\4"
#define ZONE_BODY                                                                                  \
    "\0"                                                                                           \
    "\0\0\x0e\x10\0\0"                                                                             \
    "CET\0"
static const char zone_file[] = ZONE_HEAD
    "\0\0\0\0" ZONE_BODY ZONE_HEAD "\0\0\0\0\0\0\0\0" ZONE_BODY "\nCET-1CEST,M3.5.0,M10.5.0/3\n";

static char *zone_path;

/* Every zone that begins with E is that one, and there is no other. */
STAND_IN(int, glob)
(const char *pattern, int flags, int (*failed)(const char *, int), glob_t *found) {
    REQUIRE(!strstr(pattern, "..") && !strchr(pattern, '*'));
    return strstr(pattern, "/[eE]") ? __real_glob(zone_path, flags, failed, found) : GLOB_NOMATCH;
}

static const char *next_option(script *lines) {
    const char *line = script_next(lines, NULL);
    return line && *line ? line : NULL;
}

/* What the programs print, they must read. */
static void check_round_trip(unix_time time) {
    enum { YEAR_3000 = 376200 }; /* in days */
    if (time < 0 || time > YEAR_3000 * INT64_C(86400000))
        return;
    char text[TIME_TEXT_SIZE];
    period again;
    error err;
    REQUIRE(period_parse(&(period_options){.from = clock_format(time, text)}, 0, &again, &err));
    REQUIRE(again.from == time);
}

void fuzz_dates(const char *name, char *input, size_t size) {
    (void)name;
    if (!zone_path) {
        zone_path = fuzz_write("zone", zone_file, sizeof zone_file - 1);
        setenv("TZ", zone_path, 1);
    }
    script lines = script_of(input, size);
    period_options given = {0};
    given.from = next_option(&lines);
    given.to = next_option(&lines);
    given.month = next_option(&lines);
    given.zone = next_option(&lines);
    given.offsets_only = next_option(&lines) != NULL;
    period when;
    error err = {""};
    bool valid = period_parse(&given, clock_unix_time(), &when, &err);
    REQUIRE(valid ? when.from < when.to : strncmp(err.text, "--", 2) == 0);
    if (valid) {
        check_round_trip(when.from);
        check_round_trip(when.to);
    }
    fuzz_reach(valid ? "valid" : "refused");
}
