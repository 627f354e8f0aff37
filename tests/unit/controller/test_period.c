#include "tests/unit/support.h"

#include <stdlib.h>

#include "common/memory.h"
#include "controller/reports/period.h"

#define NOW INT64_C(1769902320000) /* 2026-01-31T23:32Z */

static void assert_time(unix_time time, const char *expected) {
    char text[TIME_TEXT_SIZE];
    assert_string_equal(clock_format(time, text), expected);
}

static period parse(period_options given) {
    period when;
    error err;
    if (!period_parse(&given, NOW, &when, &err))
        fail_msg("%s", err.text);
    return when;
}

static void times_are_read_as_people_type_them(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"2026-01-31", "2026-01-31T00:00:00.000Z"},
        {" 2026/1/3 ", "2026-01-03T00:00:00.000Z"},
        {"2024-02-29 9:30", "2024-02-29T09:30:00.000Z"},
        {"2026-01-31t09:30:15z", "2026-01-31T09:30:15.000Z"},
        {"2026-01-31T09:30:15.25 UTC", "2026-01-31T09:30:15.250Z"},
        {"2026-01-31T09:30:15,123456789+05:30", "2026-01-31T04:00:15.123Z"},
        {"2026-01-31 23:00:00 -0800", "2026-02-01T07:00:00.000Z"},
        {"2026-01-31 UTC+2", "2026-01-30T22:00:00.000Z"},
        {"20260131", "2026-01-31T00:00:00.000Z"},
        {"2026-02", "2026-02-01T00:00:00.000Z"},
        {"sept 2026", "2026-09-01T00:00:00.000Z"},
        {"31.01.2026 24:00", "2026-02-01T00:00:00.000Z"},
        {"1/31/2026 9:30:00 PM", "2026-01-31T21:30:00.000Z"},
        {"1/31/2026 9:30:15.250 PM", "2026-01-31T21:30:15.250Z"},
        {"Tues 3 Feb 2026", "2026-02-03T00:00:00.000Z"},
        {"Thurs, 5 Feb 2026", "2026-02-05T00:00:00.000Z"},
        {"3/3/2026", "2026-03-03T00:00:00.000Z"},
        {"2 Jan 2026 12am", "2026-01-02T00:00:00.000Z"},
        {"02-JAN-2026 12:15 pm", "2026-01-02T12:15:00.000Z"},
        {"February 1st, 2026, 6pm", "2026-02-01T18:00:00.000Z"},
        {"2026-01-31 09:30 Europe/Berlin", "2026-01-31T08:30:00.000Z"},
        {"2026-07-31 09:30 america/new york ", "2026-07-31T13:30:00.000Z"},
        {"2026-07-31 Asia/Kathmandu", "2026-07-30T18:15:00.000Z"},
        {"2026-03-29 03:00 Europe/Berlin", "2026-03-29T01:00:00.000Z"},
        {"2022-09-11 America/Santiago", "2022-09-11T04:00:00.000Z"}, /* it had no midnight */
        {"2022-11-06 America/Havana", "2022-11-06T04:00:00.000Z"},   /* it had two */
        {"Sat, 31 Jan 2026 09:30:00 +0100", "2026-01-31T08:30:00.000Z"},
        {"Sat Jan 31 09:30:15 UTC 2026", "2026-01-31T09:30:15.000Z"},
        {"Mon Feb  2 09:30:15 PM +03 2026", "2026-02-02T18:30:15.000Z"},
        {"Sat Jan 31 2026 09:30 +0100", "2026-01-31T08:30:00.000Z"},
        {"Sat 31 Jan 09:30:15 UTC 2026\n", "2026-01-31T09:30:15.000Z"},
        {"20260131T0930Z", "2026-01-31T09:30:00.000Z"},
        {"20260131T093015Z", "2026-01-31T09:30:15.000Z"},
        {"Monday, February 2, 2026", "2026-02-02T00:00:00.000Z"},
        {"1768478400", "2026-01-15T12:00:00.000Z"},
        {" @2026013109\n", "2034-03-15T05:25:09.000Z"},
        {"1768478400.25", "2026-01-15T12:00:00.250Z"},
        {"1768478400250", "2026-01-15T12:00:00.250Z"},
        {"this month", "2026-01-01T00:00:00.000Z"},
        {"Last month", "2025-12-01T00:00:00.000Z"},
        {"Today", "2026-01-31T00:00:00.000Z"},
        {"today Asia/Tokyo", "2026-01-31T15:00:00.000Z"},
        {"tomorrow", "2026-02-01T00:00:00.000Z"},
        {"yesterday 18:00", "2026-01-30T18:00:00.000Z"},
        {"now", "2026-01-31T23:32:00.000Z"},
        {"90 min ago", "2026-01-31T22:02:00.000Z"},
        {"24h", "2026-01-30T23:30:00.000Z"},
        {"1 week ago", "2026-01-24T23:30:00.000Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_time(parse((period_options){.from = cases[i][0]}).from, cases[i][1]);
}

static void a_zone_applies_to_each_time_that_names_none(void **state) {
    (void)state;
    period when = parse((period_options){.month = "2026-03", .zone = "Europe/Berlin"});
    assert_time(when.from, "2026-02-28T23:00:00.000Z");
    assert_time(when.to, "2026-03-31T22:00:00.000Z");
    assert_time(parse((period_options){.month = "Dec 2026"}).to, "2027-01-01T00:00:00.000Z");
    when = parse((period_options){.month = "last month", .zone = "Asia/Tokyo"}); /* in February */
    assert_time(when.from, "2025-12-31T15:00:00.000Z");
    assert_time(when.to, "2026-01-31T15:00:00.000Z");

    setenv("TZ", "America/Chicago", 1);
    when = parse(
        (period_options){.from = "2026-01-01 Asia/Tokyo", .to = "2026-01-02", .zone = "local"});
    assert_time(when.from, "2025-12-31T15:00:00.000Z");
    assert_time(when.to, "2026-01-02T06:00:00.000Z");
    assert_time(parse((period_options){.to = "2026-01-02"}).to, "2026-01-02T00:00:00.000Z");
}

static void a_printed_time_reads_back(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 5000; i++) {
        unix_time time = (unix_time)random_below(&seed, UINT64_C(1) << 43) - (INT64_C(1) << 40);
        char text[TIME_TEXT_SIZE];
        assert_int_equal(parse((period_options){.to = clock_format(time, text)}).to, time);
    }
}

static void doubtful_times_are_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"01/02/2026", "ambiguous; write 2026-02-01 for 1 February, or 2026-01-02 for 2 January"},
        {"26-01-02", "ambiguous"},
        {"31 Jan", "year"},
        {"Fri 31 Jan 2026", "that date is a Saturday"},
        {"last year", "not a date"},
        {"", "not a date"},
        {"5m", "not a date"},
        {"2026-02-29", "calendar"},
        {"2026-13-01", "calendar"},
        {"0/1/2026", "calendar"},
        {"13/13/2026", "calendar"},
        {"2026-01-311", "calendar"},
        {"2026013109", "calendar"},
        {"2026111", "calendar"},
        {"2026-01-31 9:3", "clock"},
        {"2011-2026", "calendar"},
        {"2026-01-00", "calendar"},
        {"20260131T0961", "clock"},
        {"2026-01-31 24:00:01", "clock"},
        {"2026-01-31 25:00", "clock"},
        {"2026-01-31 09:61", "clock"},
        {"2026-01-31 2026", "clock"},
        {"20260131T096100Z", "clock"},
        {"Sat Jan 31 09:30:15 CST 2026", "\"CST\" is unknown or ambiguous"},
        {"2026-01-31 13pm", "clock"},
        {"2026-01-31 09:30 CST", "\"CST\" is unknown or ambiguous"},
        {"2026-01-31 09:30+25:00", "zone"},
        {"2026-01-31 Europe/Berln", "spelling"},
        {"2026-01-31 America/Indiana", "spelling"},
        {"2025-03-30 02:30 Europe/Berlin", "skip"},
        {"2025-10-26 02:30 Europe/Berlin", "2025-10-26T00:30:00.000Z or 2025-10-26T01:30:00.000Z"},
        {"2026-03-01", "later than --from"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        period when;
        error err;
        assert_false(period_parse(&(period_options){.from = cases[i][0], .to = "2026-03-01"}, NOW,
                                  &when, &err));
        assert_contains(err.text, "--from");
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(a_zone_applies_to_each_time_that_names_none),
        cmocka_unit_test(a_printed_time_reads_back),
        cmocka_unit_test(doubtful_times_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
