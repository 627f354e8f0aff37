#include "tests/unit/support.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/memory.h"
#include "controller/alerts/alerts.h"
#include "controller/model/evidence.h"

#define DELAY (30 * SECOND)

/* A condition of rig number `rig`, that holds from one second up to another. */
typedef struct {
    alert_kind kind;
    int rig, from, to;
} episode;

/* Runs a round each second, sends nothing before `reachable`, and compares the messages. */
static void expect(const episode *story, size_t count, int reachable, const char *expected) {
    assert_true(sodium_init() >= 0);
    alerts *a = alerts_new();
    error told = {""};
    for (int second = 1; second < 3000; second++) {
        for (const episode *e = story; e < story + count; e++) {
            char name[16];
            snprintf(name, sizeof name, "rig%d", e->rig);
            if (second >= e->from && second <= e->to)
                alerts_note(a, &(condition){e->kind, .rig = name}, second * SECOND);
        }
        alerts_review(a, DELAY, second * SECOND);
        json_t *message = second >= reachable ? alerts_next(a, second * INT64_C(1000)) : NULL;
        if (message)
            error_set(&told, "%s%d: %d %s %s. ", told.text, second,
                      (int)json_integer_value(json_object_get(message, "count")),
                      json_string_value(json_object_get(message, "condition")),
                      json_string_value(json_object_get(message, "state")));
        json_decref(message);
    }
    assert_string_equal(told.text, expected);
    alerts_free(a);
}

static void twenty_rigs_on_one_breaker_make_one_message_each_way(void **state) {
    (void)state;
    episode story[20];
    for (int i = 0; i < 20; i++) /* noticed over 15 s, and booting over a minute */
        story[i] = (episode){ALERT_RIG_OFFLINE, i, 100 + i % 16, 1000 + 3 * i};
    expect(story, 20, 0, "145: 20 rig_offline started. 1087: 20 rig_offline ended. ");
}

static void a_trickle_of_others_holds_news_back_only_so_long(void **state) {
    (void)state;
    const episode story[] = {{ALERT_RIG_OFFLINE, 1, 100, 9999},
                             {ALERT_RIG_OFFLINE, 2, 120, 145},
                             {ALERT_RIG_OFFLINE, 3, 140, 165},
                             {ALERT_RIG_OFFLINE, 4, 160, 185},
                             {ALERT_RIG_OFFLINE, 5, 180, 205}};
    expect(story, COUNT_OF(story), 0, "190: 1 rig_offline started. ");
}

static void blips_are_no_news_in_either_direction(void **state) {
    (void)state;
    const episode story[] = {{ALERT_RIG_OFFLINE, 1, 10, 39},
                             {ALERT_RIG_OFFLINE, 1, 100, 200},
                             {ALERT_RIG_OFFLINE, 1, 229, 230}};
    expect(story, COUNT_OF(story), 0, "130: 1 rig_offline started. 260: 1 rig_offline ended. ");
}

static void a_gpu_that_fails_now_and_then_is_one_alert_also_while_its_rig_is_away(void **state) {
    (void)state;
    const episode story[] = {{ALERT_GPU_FAILED, 1, 10, 10},
                             {ALERT_GPU_FAILED, 1, 500, 500},
                             {ALERT_RIG_OFFLINE, 1, 600, 2000}};
    expect(story, COUNT_OF(story), 0,
           "40: 1 gpu_failed started. 630: 1 rig_offline started. 2030: 1 rig_offline ended. "
           "2600: 1 gpu_failed ended. ");
}

static void what_came_and_went_while_the_webhook_was_dead_is_told_in_order(void **state) {
    (void)state;
    const episode story[] = {{ALERT_GPU_SLOW, 2, 300, 9999}, {ALERT_RIG_OFFLINE, 1, 100, 200}};
    expect(story, COUNT_OF(story), 1000,
           "1000: 1 rig_offline started. 1001: 1 rig_offline ended. 1002: 1 gpu_slow started. ");
}

static void a_restart_does_not_end_what_takes_long_to_see_again(void **state) {
    (void)state;
    alerts *before = alerts_new();
    for (instant now = SECOND; now <= SECOND + DELAY; now += DELAY) {
        alerts_note(before, &(condition){ALERT_GPU_SLOW, .rig = "a", .device = "b"}, now);
        alerts_review(before, DELAY, now);
    }
    json_t *message = alerts_next(before, 100000);
    assert_non_null(message);
    json_decref(message);
    json_t *saved = alerts_save(before, 100000);
    alerts *after = alerts_new();
    assert_true(alerts_restore(after, saved, SECOND, 200000));
    alerts_review(after, DELAY, 6000 * SECOND);
    assert_null(alerts_next(after, 6200000));
    alerts_review(after, DELAY, 7300 * SECOND);
    message = alerts_next(after, 7500000);
    assert_string_equal(json_string_value(json_object_get(message, "state")), "ended");
    json_decref(message);
    json_decref(saved);
    alerts_free(before);
    alerts_free(after);
}

static void conditions_and_a_message_are_bounded(void **state) {
    (void)state;
    alerts *a = alerts_new();
    for (int i = 0; i <= MAX_CONDITIONS; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        assert_int_equal(alerts_note(a, &(condition){ALERT_RIG_OFFLINE, .rig = name}, SECOND),
                         i < MAX_CONDITIONS);
    }
    alerts_review(a, 0, SECOND);
    json_t *message = alerts_next(a, 1000);
    assert_int_equal(json_array_size(json_object_get(message, "subjects")), MAX_LISTED_SUBJECTS);
    assert_string_equal(json_string_value(json_object_get(message, "text")),
                        "65536 rigs offline: `0`, `1`, `2`, `3`, `4` and 65531 more");
    json_decref(message);
    alerts_free(a);
}

/* One solution in ten is a share, and the rig keeps back that many tenths of them. Returns after
 * how many shares' worth of work the verdict changed, or `shares`. */
static int shares_until_change(evidence *w, uint64_t tenths, int shares, uint64_t *seed) {
    bool before = w->suspected;
    int solutions = 0;
    for (; solutions < 10 * shares && w->suspected == before; solutions++) {
        bool met = random_below(seed, 10) == 0;
        if (!met || random_below(seed, 10) >= tenths)
            evidence_add_score(w, 0.1, met);
    }
    return solutions / 10;
}

static void a_rig_that_keeps_shares_back_is_noticed_and_an_honest_one_is_not(void **state) {
    (void)state;
    uint64_t seed = 1;
    evidence honest = {0};
    assert_int_equal(shares_until_change(&honest, 0, 200000, &seed), 200000);
    for (int round = 0; round < 200; round++) {
        evidence all = {0};
        evidence half = {0};
        assert_in_range(shares_until_change(&all, 10, 1000, &seed), 30, 45);
        assert_in_range(shares_until_change(&half, 5, 1000, &seed), 30, 300);
        assert_in_range(shares_until_change(&all, 0, 1000, &seed), 15, 300);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(twenty_rigs_on_one_breaker_make_one_message_each_way),
        cmocka_unit_test(a_trickle_of_others_holds_news_back_only_so_long),
        cmocka_unit_test(blips_are_no_news_in_either_direction),
        cmocka_unit_test(a_gpu_that_fails_now_and_then_is_one_alert_also_while_its_rig_is_away),
        cmocka_unit_test(what_came_and_went_while_the_webhook_was_dead_is_told_in_order),
        cmocka_unit_test(a_restart_does_not_end_what_takes_long_to_see_again),
        cmocka_unit_test(conditions_and_a_message_are_bounded),
        cmocka_unit_test(a_rig_that_keeps_shares_back_is_noticed_and_an_honest_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
