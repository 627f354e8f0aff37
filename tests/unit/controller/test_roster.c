#include "tests/unit/support.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "controller/fleet/roster.h"

static roster empty_roster(void) {
    error err;
    assert_true(sodium_init() >= 0 && log_configure("error", NULL, &err));
    roster all;
    roster_open(&all, NULL, 0);
    return all;
}

static void a_map_agrees_with_an_array_through_any_changes(void **state) {
    (void)state;
    enum { KEYS = 64 };
    uint8_t keys[KEYS][MAP_KEY_SIZE] = {0};
    bool present[KEYS] = {0};
    assert_true(sodium_init() >= 0);
    key_map *map = key_map_new(KEYS);
    uint64_t seed = 1;
    for (size_t i = 0; i < KEYS; i++)
        keys[i][MAP_KEY_SIZE - 1] = (uint8_t)i;
    for (int round = 0; round < 5000; round++) {
        size_t at = random_below(&seed, KEYS);
        if (!present[at])
            key_map_put(map, keys[at], &present[at]);
        else if (round % 4 == 0)
            key_map_remove(map, keys[at]);
        present[at] = !present[at] || round % 4 != 0;
        for (size_t i = 0; i < KEYS; i++)
            assert_ptr_equal(key_map_get(map, keys[i]), present[i] ? &present[i] : NULL);
    }
    key_map_free(map);
}

static void a_credential_is_good_for_one_farm_key_and_name(void **state) {
    (void)state;
    roster all = empty_roster();
    const uint8_t key[WIRE_KEY_SIZE] = {1};
    const uint8_t other[WIRE_KEY_SIZE] = {2};
    identity farm = identity_of_seed(key);
    identity other_farm = identity_of_seed(other);
    uint8_t credential[SEAL_SIZE];
    identity_credential(&farm, key, "rig", credential);
    Wire__Hello hello = {
        .protocol_version = 7, .name = "rig", .credential = {SEAL_SIZE, credential}};
    refusal no;
    assert_true(roster_admits(&all, &farm, key, &hello, &no));
    assert_false(roster_admits(&all, &other_farm, key, &hello, &no));
    assert_false(roster_admits(&all, &farm, other, &hello, &no));
    hello.name = "rig2";
    assert_false(roster_admits(&all, &farm, key, &hello, &no));
    assert_int_equal(no.reason, WIRE__REFUSE__REASON__BAD_CREDENTIAL);
    roster_close(&all);
}

static void the_roster_fills_to_its_bound_and_a_rename_frees_a_name(void **state) {
    (void)state;
    roster all = empty_roster();
    uint8_t key[WIRE_KEY_SIZE] = {0};
    identity farm = identity_of_seed(key);
    uint8_t ticket[SEAL_SIZE];
    identity_ticket(&farm, ticket);
    char name[32];
    Wire__Hello hello = {.protocol_version = 1, .name = name, .ticket = {SEAL_SIZE, ticket}};
    refusal no;
    bool changed = false;
    for (int i = 0; i <= MOST_RIGS; i++) {
        memcpy(key, &i, sizeof i);
        snprintf(name, sizeof name, "rig%d", i);
        assert_int_equal(roster_admits(&all, &farm, key, &hello, &no), i < MOST_RIGS);
        if (i < MOST_RIGS)
            roster_enrol(&all, key, name, &changed);
    }
    assert_int_equal(no.reason, WIRE__REFUSE__REASON__FULL);

    hello.name = "rig1";
    assert_false(roster_admits(&all, &farm, all.rigs[0]->record.key, &hello, &no));
    assert_int_equal(no.reason, WIRE__REFUSE__REASON__NAME_TAKEN);
    assert_ptr_equal(roster_enrol(&all, all.rigs[1]->record.key, "new", &changed), all.rigs[1]);
    assert_true(changed && roster_admits(&all, &farm, all.rigs[0]->record.key, &hello, &no));
    roster_close(&all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array_through_any_changes),
        cmocka_unit_test(a_credential_is_good_for_one_farm_key_and_name),
        cmocka_unit_test(the_roster_fills_to_its_bound_and_a_rename_frees_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
