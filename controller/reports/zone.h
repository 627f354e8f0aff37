/* Time zones, from the system's database. The C library knows one zone at a time, through TZ, so
 * these are for a program with one thread. A message continues a sentence that quotes the text. */
#pragma once

#include "controller/reports/date.h"

enum { ZONE_PATH_SIZE = 256 };

/* Zeroed, it is UTC. */
typedef struct {
    enum { ZONE_FIXED, ZONE_NAMED, ZONE_LOCAL } kind;
    int64_t east;     /* milliseconds, of ZONE_FIXED */
    bool stays_fixed; /* its user takes no other kind in its place */
    char path[ZONE_PATH_SIZE];
} zone;

/* Reads Europe/Berlin in any letter case, "local", or an offset. */
bool zone_parse(const char *text, zone *z, error *err);

/* What the zone's calendar and clock show at a moment. */
unix_time zone_reading(const zone *z, unix_time moment);

/* When they show the date. A time that summer time skips or repeats is refused; a day or a month
 * starts at its first moment. */
bool zone_moment(const zone *z, const typed_date *date, unix_time *moment, error *err);
