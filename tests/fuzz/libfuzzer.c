/* Joins the target in ROOKERY_FUZZ_TARGET to libFuzzer. Most changes of single bytes only break a
 * line's syntax, so half of the mutations work on whole lines and words. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

// clang-format off
static const char *const edges[] = {
    "", "0", "1", "2", "3", "4", "7", "8", "9", "16", "17", "31", "32", "33", "64", "65", "128",
    "129", "255", "256", "257", "513", "1024", "1025", "4097", "16384", "32700", "65535", "65536",
    "2147483647", "2147483648", "4294967295", "4294967296", "9223372036854775807",
    "9223372036854775808", "18446744073709551615", "18446744073709551616", "-1", "0.5", "1e-320",
    "1e-30", "1e30", "1.7e308", "nan", "00", "ff", "00000000", "ffffffff", "ffffffffffffffff",
    "0100000000000000", "null", "true", "false", "[]", "{}", "\"\"", "[[]]", "<<129*a>>",
    "<<32*00>>", "<<32*ff>>", "<<1025*a>>"};
// clang-format on

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const fuzz_target *target;
    const char *name = target ? NULL : getenv("ROOKERY_FUZZ_TARGET");
    if (name)
        target = fuzz_start(name);
    REQUIRE(target);
    fuzz_run(target, bytes, size);
    return 0;
}

typedef struct {
    size_t at, size;
} span;

static bool in_line(uint8_t byte) {
    return byte != '\n';
}

static bool in_word(uint8_t byte) {
    return isalnum(byte) || byte == '.' || byte == '_' || byte == '$';
}

static span pick(const uint8_t *bytes, size_t size, bool (*belongs)(uint8_t), unsigned *seed) {
    size_t at = (size_t)rand_r(seed) % size;
    while (at < size && !belongs(bytes[at]))
        at++;
    size_t end = at;
    while (at > 0 && belongs(bytes[at - 1]))
        at--;
    while (end < size && belongs(bytes[end]))
        end++;
    return (span){at, end - at};
}

/* `part` may lie in `bytes`. */
static size_t replace(uint8_t *bytes, size_t size, size_t room, span old, const void *part,
                      size_t part_size) {
    if (size - old.size + part_size > room)
        return size;
    void *copy = memcpy(must_alloc(part_size + 1, 1), part, part_size);
    memmove(bytes + old.at + part_size, bytes + old.at + old.size, size - old.at - old.size);
    memcpy(bytes + old.at, copy, part_size);
    free(copy);
    return size - old.size + part_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    int choice = rand_r(&seed) % 12;
    if (size == 0 || choice >= 6)
        return LLVMFuzzerMutate(bytes, size, room);
    bool (*belongs)(uint8_t) = choice < 2 ? in_line : in_word;
    span old = pick(bytes, size, belongs, &seed);
    span other = pick(bytes, size, belongs, &seed);
    if (choice == 0) /* one more line, with its end */
        return replace(bytes, size, room, (span){old.at, 0}, bytes + other.at,
                       MIN(other.size + 1, size - other.at));
    if (choice < 3)
        return replace(bytes, size, room, old, bytes + other.at, other.size);
    if (choice == 3 && old.at > 0 && old.at + old.size < size && bytes[old.at - 1] == '"')
        old = (span){old.at - 1, old.size + 2}; /* its quotes too, for a value of another type */
    const char *edge = edges[(size_t)rand_r(&seed) % COUNT_OF(edges)];
    return replace(bytes, size, room, old, edge, strlen(edge));
}
