#include "tests/unit/support.h"

#include "common/memory.h"
#include "controller/ctl/period.h"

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
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        period when;
        error err;
        char text[TIME_TEXT_SIZE];
        assert_true(period_parse(cases[i][0], NULL, &when, &err));
        assert_string_equal(clock_format(when.from, text), cases[i][1]);
    }
}

static void a_printed_time_reads_back(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 5000; i++) {
        unix_time time = (unix_time)random_below(&seed, UINT64_C(1) << 43) - (INT64_C(1) << 40);
        period when;
        error err;
        char text[TIME_TEXT_SIZE];
        assert_true(period_parse(NULL, clock_format(time, text), &when, &err));
        assert_int_equal(when.to, time);
    }
}

static void doubtful_times_are_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"01/02/2026", "ambiguous"},        {"26-01-02", "ambiguous"},
        {"", "year, month and day"},        {"2026-02-29", "calendar"},
        {"2026-13-01", "calendar"},         {"2026-01-31 25:00", "calendar"},
        {"2026-01-31 09:61", "calendar"},   {"2026-01-31 9:30 PM", "24-hour"},
        {"2026-01-31 09:30 CST", "zone"},   {"2026-01-311", "zone"},
        {"2026-01-31 09:30+25:00", "zone"}, {"2026-03-01", "later than --from"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        period when;
        error err;
        assert_false(period_parse(cases[i][0], "2026-03-01", &when, &err));
        assert_contains(err.text, "--from");
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(a_printed_time_reads_back),
        cmocka_unit_test(doubtful_times_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
