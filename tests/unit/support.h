/* What every unit test includes: cmocka, seeded random numbers and the vector files. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

/* The next number of the sequence that `seed` holds the state of. */
uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t bound);

/* Loads a file of tests/vectors, for the caller to json_decref(). */
json_t *vectors_load(const char *name);

/* Checks each entry of one of the file's lists, which must not be empty. */
void vectors_each(const char *name, const char *list, void (*check)(const json_t *entry));

const char *vector_text(const json_t *object, const char *key);

/* A number, which the files write as a decimal string when it may need 64 bits. */
uint64_t vector_number(const json_t *value);

/* Decodes a hex member, and returns its size. */
size_t vector_bytes(const json_t *object, const char *key, uint8_t *bytes, size_t capacity);

void assert_contains(const char *text, const char *part);
