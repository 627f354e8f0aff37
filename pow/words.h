/* Words to and from bytes, for the hash functions. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t load_le32(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static inline uint64_t load_le64(const uint8_t *bytes) {
    return (uint64_t)load_le32(bytes + 4) << 32 | load_le32(bytes);
}

static inline uint32_t load_be32(const uint8_t *bytes) {
    return __builtin_bswap32(load_le32(bytes));
}

static inline uint64_t load_be64(const uint8_t *bytes) {
    return __builtin_bswap64(load_le64(bytes));
}

static inline void store_le32(uint8_t *bytes, uint32_t word) {
    word = htole32(word);
    memcpy(bytes, &word, sizeof word);
}

static inline void store_le64(uint8_t *bytes, uint64_t word) {
    store_le32(bytes, (uint32_t)word);
    store_le32(bytes + 4, (uint32_t)(word >> 32));
}

static inline void store_be32(uint8_t *bytes, uint32_t word) {
    store_le32(bytes, __builtin_bswap32(word));
}

static inline void store_be64(uint8_t *bytes, uint64_t word) {
    store_le64(bytes, __builtin_bswap64(word));
}

/* By 1 to 31 bits. */
static inline uint32_t rotate_right32(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

/* By 0 to 63 bits. */
static inline uint64_t rotate_left64(uint64_t word, unsigned bits) {
    return word << bits | word >> (-bits & 63);
}
