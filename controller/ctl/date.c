#include "controller/ctl/date.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "common/memory.h"
#include "controller/ledger/schema.h"

#define MINUTE INT64_C(60000)
#define HOUR (60 * MINUTE)
#define DIGITS "0123456789"

enum { MONTHS = 12, WEEKDAYS = 7 };

static const char *const months[MONTHS] = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December",
};

static const char *const weekdays[WEEKDAYS] = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday",
};

/* One of a date's three parts. A month's name has no digits. */
typedef struct {
    int value, digits;
} date_part;

/* Each take_ function moves `at` past what it recognises. */

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t\r\n");
}

static bool take_one_of(const char **at, const char *characters) {
    bool found = **at && strchr(characters, **at);
    *at += found;
    return found;
}

/* Takes the word, or at least its first `least` letters, in any case. */
static bool take_word(const char **at, const char *word, size_t least) {
    const char *start = skip_spaces(*at);
    size_t size = 0;
    while (isalpha((unsigned char)start[size]))
        size++;
    bool found = size >= least && strncasecmp(start, word, size) == 0;
    if (found)
        *at = start + size;
    return found;
}

/* Returns the count of digits, which is 0 when there are fewer than `least`. */
static int take_number(const char **at, int least, int most, int *number) {
    int digits = 0;
    for (*number = 0; digits < most && isdigit((unsigned char)(*at)[digits]); digits++)
        *number = 10 * *number + (*at)[digits] - '0';
    digits = digits >= least ? digits : 0;
    *at += digits;
    return digits;
}

static bool take_part(const char **at, date_part *part) {
    static const char *const ordinals[] = {"st", "nd", "rd", "th"};
    const char *next = *at + strspn(*at, " \t-/.,");
    part->digits = take_number(&next, 1, 8, &part->value);
    for (size_t i = 0; part->digits && i < COUNT_OF(ordinals); i++)
        take_word(&next, ordinals[i], 2);
    for (int i = 0; !part->digits && !part->value && i < MONTHS; i++)
        part->value = take_word(&next, months[i], 3) ? i + 1 : 0;
    if (part->digits || part->value)
        *at = next;
    return part->digits || part->value;
}

static bool check_calendar(int year, int month, int day, typed_date *date, error *err) {
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    date->reading = timegm(&parts) * 1000;
    return (parts.tm_mon == month - 1 && parts.tm_mday == day) ||
           FAIL(err, "which is not on the calendar");
}

static bool settle_year_last(const date_part p[3], typed_date *date, error *err) {
    int year = p[2].value;
    int one = p[0].value;
    int other = p[1].value;
    if (!p[0].digits || (p[1].digits && other > MONTHS))
        return check_calendar(year, one, other, date, err);
    if (!p[1].digits || one > MONTHS || one == other || one == 0 || other == 0)
        return check_calendar(year, other, one, date, err);
    return FAIL(err,
                "which is ambiguous; write %04d-%02d-%02d for %d %s, or %04d-%02d-%02d for %d %s",
                year, other, one, one, months[other - 1], year, one, other, other, months[one - 1]);
}

static bool take_date(const char **at, typed_date *date, error *err) {
    date_part p[3] = {0};
    size_t count = 0;
    while (count < COUNT_OF(p) && p[0].digits != 8 && take_part(at, &p[count]))
        count++;
    date->names = count == 2 ? NAMES_MONTH : NAMES_DAY;
    if (p[0].digits == 8)
        return check_calendar(p[0].value / 10000, p[0].value / 100 % 100, p[0].value % 100, date,
                              err);
    if (count == 2 && p[0].digits == 4)
        return check_calendar(p[0].value, p[1].value, 1, date, err);
    if (count == 2 && p[1].digits == 4)
        return check_calendar(p[1].value, p[0].value, 1, date, err);
    if (count == 3 && p[0].digits == 4 && p[2].digits)
        return check_calendar(p[0].value, p[1].value, p[2].value, date, err);
    if (count == 3 && p[2].digits == 4 && (p[0].digits || p[1].digits))
        return settle_year_last(p, date, err);
    if (count >= 2)
        return FAIL(err,
                    "which is ambiguous without a year of four digits; write it as 2026-01-31");
    return FAIL(err, "which is not a date; write one as 2026-01-31, 31 Jan 2026 09:30, yesterday "
                     "or 7 days ago");
}

static struct tm split(unix_time reading) {
    struct tm parts;
    gmtime_r(&(time_t){reading / 1000}, &parts);
    return parts;
}

/* The first day of the month that is so many after the reading's. */
static unix_time start_of_month(unix_time reading, int later) {
    struct tm parts = split(reading);
    parts = (struct tm){.tm_year = parts.tm_year, .tm_mon = parts.tm_mon + later, .tm_mday = 1};
    return timegm(&parts) * 1000;
}

/* Moves `date` from today to the day or month that the words name. */
static bool take_relative(const char **at, typed_date *date) {
    static const char *const days[] = {"yesterday", "today", "tomorrow"};
    for (size_t i = 0; i < COUNT_OF(days); i++) {
        if (take_word(at, days[i], strlen(days[i]))) {
            date->reading += ((int64_t)i - 1) * DAY;
            return true;
        }
    }
    const char *next = *at;
    bool last = take_word(&next, "last", strlen("last"));
    if ((!last && !take_word(&next, "this", strlen("this"))) ||
        !take_word(&next, "month", strlen("month")))
        return false;
    date->reading = start_of_month(date->reading, last ? -1 : 0);
    date->names = NAMES_MONTH;
    *at = next;
    return true;
}

/* Mail and spreadsheets put the day of the week first. */
static bool take_long_date(const char **at, typed_date *date, error *err) {
    int named = 0;
    while (named < WEEKDAYS && !take_word(at, weekdays[named], 3))
        named++;
    if (!take_date(at, date, err))
        return false;
    int actual = split(date->reading).tm_wday;
    return named == WEEKDAYS || named == actual ||
           FAIL(err, "but that date is a %s", weekdays[actual]);
}

static bool take_clock(const char **at, int64_t *since_midnight) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    int64_t milliseconds = 0;
    /* After its T, ISO 8601 may leave the colons out. */
    size_t packed = strchr("Tt", (*at)[-1]) ? strspn(*at, DIGITS) : 0;
    take_number(at, 1, 2, &hour);
    bool has_minute = packed == 4 || packed == 6 || take_one_of(at, ":");
    if (has_minute && !take_number(at, 2, 2, &minute))
        return false;
    if (packed == 6 || take_one_of(at, ":")) {
        if (!take_number(at, 2, 2, &second))
            return false;
        bool has_fraction = take_one_of(at, ".,");
        for (int worth = 100; has_fraction && isdigit((unsigned char)**at); worth /= 10)
            milliseconds += worth * (*(*at)++ - '0');
    }
    bool afternoon = take_word(at, "pm", 2);
    bool twelve_hours = afternoon || take_word(at, "am", 2);
    if (twelve_hours ? hour < 1 || hour > 12 : !has_minute)
        return false;
    if (twelve_hours)
        hour = hour % 12 + (afternoon ? 12 : 0);
    *since_midnight = hour * HOUR + minute * MINUTE + second * 1000 + milliseconds;
    return minute < 60 && second < 60 && *since_midnight <= DAY;
}

const char *date_reorder(const char *text, char buffer[DATE_TEXT_SIZE]) {
    int clock = 0;
    sscanf(text, " %*[A-Za-z] %*[A-Za-z" DIGITS "] %*[A-Za-z" DIGITS "]%n", &clock);
    int end = (int)strnlen(text, DATE_TEXT_SIZE);
    if (clock == 0 || text[clock] != ' ' || !strchr(text, ':') || end == DATE_TEXT_SIZE)
        return text;
    while (isspace((unsigned char)text[end - 1]))
        end--;
    int year = end - (int)strlen(" 2026");
    if (year < clock || text[year] != ' ' || strspn(text + year + 1, DIGITS) != 4)
        return text;
    snprintf(buffer, DATE_TEXT_SIZE, "%.*s%.5s%.*s", clock, text, text + year, year - clock,
             text + clock);
    return buffer;
}

bool date_parse(const char *text, unix_time today, typed_date *date, error *err) {
    const char *at = text;
    *date = (typed_date){.reading = today, .names = NAMES_DAY};
    if (!take_relative(&at, date) && !take_long_date(&at, date, err))
        return false;
    const char *clock = at + strspn(at, " \t,_Tt");
    if (date->names == NAMES_DAY && isdigit((unsigned char)*clock)) {
        int64_t since_midnight = 0;
        if (!take_clock(&clock, &since_midnight))
            return FAIL(err, "whose time is not on the clock; write it as 21:30 or 9:30 pm");
        date->reading += since_midnight;
        date->names = NAMES_TIME;
        at = clock;
    }
    date->rest = skip_spaces(at);
    return true;
}

bool date_parse_ago(const char *text, int64_t *ago) {
    /* "m" could be minutes or months. */
    static const struct {
        const char *word;
        size_t least;
        int64_t length;
    } units[] = {
        {"minutes", 3, MINUTE}, {"hours", 1, HOUR}, {"days", 1, DAY}, {"weeks", 1, 7 * DAY}};
    const char *at = skip_spaces(text);
    int count = 0;
    *ago = 0;
    if (!take_number(&at, 1, 5, &count))
        return take_word(&at, "now", 3) && *skip_spaces(at) == '\0';
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (take_word(&at, units[i].word, units[i].least)) {
            take_word(&at, "ago", 3);
            *ago = count * units[i].length;
            return *skip_spaces(at) == '\0';
        }
    }
    return false;
}

bool date_parse_offset(const char *text, int64_t *east) {
    const char *at = skip_spaces(text);
    bool named = take_word(&at, "UTC", 3) || take_word(&at, "GMT", 3) || take_word(&at, "Z", 1);
    int sign = *at == '-' ? -1 : 1;
    bool has_sign = take_one_of(&at, "+-");
    int hours = 0;
    int minutes = 0;
    if (has_sign) {
        if (!take_number(&at, 1, 2, &hours))
            return false;
        bool colon = take_one_of(&at, ":");
        if (!take_number(&at, 2, 2, &minutes) && colon)
            return false;
    }
    *east = sign * (hours * HOUR + minutes * MINUTE);
    return (named || has_sign) && *skip_spaces(at) == '\0' && hours <= 14 && minutes < 60;
}

unix_time date_next_month(unix_time reading) {
    return start_of_month(reading, 1);
}
