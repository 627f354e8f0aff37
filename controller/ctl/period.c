#include "controller/ctl/period.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* Each take_ function moves `at` past what it recognises, and otherwise leaves it. */

static bool take_one_of(const char **at, const char *characters) {
    bool found = **at && strchr(characters, **at);
    *at += found;
    return found;
}

static bool take_number(const char **at, int least_digits, int most_digits, int *number) {
    int digits = 0;
    for (*number = 0; digits < most_digits && isdigit((unsigned char)(*at)[digits]); digits++)
        *number = 10 * *number + (*at)[digits] - '0';
    *at += digits >= least_digits ? digits : 0;
    return digits >= least_digits;
}

static bool take_date(const char **at, struct tm *parts) {
    bool fine = take_number(at, 4, 4, &parts->tm_year) && take_one_of(at, "-/.") &&
                take_number(at, 1, 2, &parts->tm_mon) && take_one_of(at, "-/.") &&
                take_number(at, 1, 2, &parts->tm_mday);
    parts->tm_year -= 1900;
    parts->tm_mon -= 1;
    return fine;
}

static bool take_clock(const char **at, struct tm *parts, int *milliseconds) {
    if (!take_number(at, 1, 2, &parts->tm_hour) || !take_one_of(at, ":") ||
        !take_number(at, 2, 2, &parts->tm_min))
        return false;
    if (!take_one_of(at, ":"))
        return true;
    if (!take_number(at, 2, 2, &parts->tm_sec))
        return false;
    if (take_one_of(at, ".,")) {
        for (int worth = 100; isdigit((unsigned char)**at); worth /= 10)
            *milliseconds += worth * (*(*at)++ - '0');
    }
    return true;
}

/* Reads all that is left, as minutes east of UTC. */
static bool read_zone(const char *at, int *east) {
    at += strspn(at, " ");
    if (strncasecmp(at, "UTC", 3) == 0 || strncasecmp(at, "GMT", 3) == 0)
        at += 3;
    int sign = *at == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (!take_one_of(&at, "Zz") && take_one_of(&at, "+-")) {
        if (!take_number(&at, 1, 2, &hours))
            return false;
        bool colon = take_one_of(&at, ":");
        if (!take_number(&at, 2, 2, &minutes) && colon)
            return false;
    }
    *east = sign * (60 * hours + minutes);
    return at[strspn(at, " ")] == '\0' && hours <= 14 && minutes < 60;
}

static bool parse_time(const char *flag, const char *text, unix_time *time, error *err) {
    const char *at = text + strspn(text, " ");
    struct tm parts = {0};
    int milliseconds = 0;
    int east = 0;
    if (!take_date(&at, &parts))
        return FAIL(err,
                    "%s is \"%s\"; write the year, month and day in that order, as 2026-01-31, "
                    "since other orders are ambiguous",
                    flag, text);
    bool has_clock = take_one_of(&at, "Tt _") && isdigit((unsigned char)*at);
    if ((has_clock && !take_clock(&at, &parts, &milliseconds)) || !read_zone(at, &east))
        return FAIL(
            err,
            "%s is \"%s\"; after the date may come a 24-hour time and a zone in numbers, as "
            "2026-01-31T09:30:00+01:00",
            flag, text);
    struct tm typed = parts;
    time_t seconds = timegm(&parts);
    if (parts.tm_mon != typed.tm_mon || parts.tm_mday != typed.tm_mday ||
        parts.tm_min != typed.tm_min)
        return FAIL(err, "%s is \"%s\", which is not on the calendar", flag, text);
    *time = (seconds - 60 * east) * 1000 + milliseconds;
    return true;
}

bool period_parse(const char *from, const char *to, period *when, error *err) {
    *when = ALL_TIME;
    if ((from && !parse_time("--from", from, &when->from, err)) ||
        (to && !parse_time("--to", to, &when->to, err)))
        return false;
    return when->from < when->to ||
           FAIL(err, "--to must be later than --from; the period ends just before it, so for one "
                     "day give the next day's date");
}
