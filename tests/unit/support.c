#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/hex.h"
#include "common/memory.h"
#include "common/number.h"

/* SplitMix64. */
uint64_t random_next(uint64_t *seed) {
    uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t *seed, uint64_t bound) {
    return random_next(seed) % bound;
}

json_t *vectors_load(const char *name) {
    const char *moved = getenv("ROOKERY_TEST_VECTORS");
    char *path = must_format("%s/%s", moved ? moved : VECTORS_DIR, name);
    json_t *vectors = json_load_file(path, 0, NULL);
    free(path);
    assert_non_null(vectors);
    return vectors;
}

void vectors_each(const char *name, const char *list, void (*check)(const json_t *entry)) {
    json_t *vectors = vectors_load(name);
    const json_t *entries = json_object_get(vectors, list);
    assert_true(json_array_size(entries) > 0);
    for (size_t i = 0; i < json_array_size(entries); i++)
        check(json_array_get(entries, i));
    json_decref(vectors);
}

const char *vector_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    assert_non_null(text);
    return text;
}

uint64_t vector_number(const json_t *value) {
    if (json_is_integer(value))
        return (uint64_t)json_integer_value(value);
    uint64_t number = 0;
    assert_true(json_is_string(value) && number_parse_u64(json_string_value(value), &number));
    return number;
}

size_t vector_bytes(const json_t *object, const char *key, uint8_t *bytes, size_t capacity) {
    size_t size = 0;
    error err;
    assert_true(hex_decode(vector_text(object, key), bytes, capacity, &size, &err));
    return size;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" does not contain \"%s\"", text, part);
}
