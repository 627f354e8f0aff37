#include "controller/reports/period.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "controller/ledger/schema.h"
#include "controller/reports/zone.h"

#define SPACES " \t\r\n"

static bool read_zone(const char *text, zone *z, error *err) {
    if (!z->stays_fixed)
        return zone_parse(text, z, err);
    return date_parse_offset(text, &z->east) ||
           FAIL(err, "whose zone must here be UTC or an offset, as +05:30");
}

/* A zone in the text replaces `z`. */
static bool read_date(const char *text, unix_time now, zone *z, typed_date *date, error *err) {
    if (!date_parse(text, schema_period(zone_reading(z, now), DAY), date, err))
        return false;
    if (*date->rest == '\0')
        return true;
    /* Which day is today depends on the zone. */
    return read_zone(date->rest, z, err) &&
           date_parse(text, schema_period(zone_reading(z, now), DAY), date, err);
}

/* Seconds or milliseconds since 1970. Without an @, one that lies over a year ahead is more likely
 * a date and its hour, such as 2026013109. */
static bool read_unix_time(const char *text, unix_time now, unix_time *time) {
    text += strspn(text, SPACES);
    bool marked = *text == '@';
    size_t digits = strspn(text + marked, "0123456789");
    char *end = NULL;
    double number = strtod(text + marked, &end);
    if ((digits != 10 && digits != 13) || end[strspn(end, SPACES)] != '\0' || number >= 1e13)
        return false;
    *time = llround(digits == 10 ? number * 1000 : number);
    return marked || *time < now + 366 * DAY;
}

static bool read_time(const char *text, unix_time now, zone z, unix_time *time, error *err) {
    if (read_unix_time(text, now, time))
        return true;
    int64_t ago = 0;
    if (date_parse_ago(text, &ago)) {
        /* The totals can answer for a quarter hour, however long ago it was. */
        *time = ago < DAY ? now - ago : schema_period(now - ago, QUARTER_HOUR);
        return true;
    }
    char buffer[DATE_TEXT_SIZE];
    typed_date date;
    return read_date(date_reorder(text, buffer), now, &z, &date, err) &&
           zone_moment(&z, &date, time, err);
}

static bool read_month(const char *text, unix_time now, zone z, period *when, error *err) {
    typed_date date;
    if (!read_date(text, now, &z, &date, err))
        return false;
    if (date.names != NAMES_MONTH)
        return FAIL(err, "which is not a month; write one as 2026-01, Jan 2026 or last month");
    typed_date next = {.reading = date_next_month(date.reading), .names = NAMES_MONTH};
    return zone_moment(&z, &date, &when->from, err) && zone_moment(&z, &next, &when->to, err);
}

static bool refuse(const char *flag, const char *text, error *err) {
    return FAIL(err, "%s is \"%.100s\", %s", flag, text, err->text);
}

bool period_parse(const period_options *given, unix_time now, period *when, error *err) {
    zone z = {.stays_fixed = given->offsets_only};
    *when = ALL_TIME;
    if (given->month && (given->from || given->to))
        return FAIL(err, "--month stands for both --from and --to; give it or them");
    if (given->zone && !read_zone(given->zone, &z, err))
        return refuse("--zone", given->zone, err);
    if (given->month && !read_month(given->month, now, z, when, err))
        return refuse("--month", given->month, err);
    if (given->from && !read_time(given->from, now, z, &when->from, err))
        return refuse("--from", given->from, err);
    if (given->to && !read_time(given->to, now, z, &when->to, err))
        return refuse("--to", given->to, err);
    return when->from < when->to ||
           FAIL(err, "--to must be later than --from; the period ends just before it, so for one "
                     "day give the next day's date");
}
