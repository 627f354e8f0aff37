/* The file is one line: "rookery-identity-1", a space, and a 32-byte seed in hex. */
#include "controller/fleet/identity.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"
#include "proto/token.h"

#define FILE_PREFIX "rookery-identity-1 "

enum { SEED_SIZE = 32, SEAL_FORMAT = 1, LARGEST_FILE = 4096 };

identity identity_of_seed(const uint8_t seed[32]) {
    identity farm;
    uint8_t link_seed[crypto_box_SEEDBYTES];
    crypto_kdf_derive_from_key(link_seed, sizeof link_seed, 1, "identity", seed);
    crypto_kdf_derive_from_key(farm.signing_key, sizeof farm.signing_key, 2, "identity", seed);
    crypto_box_seed_keypair(farm.public_key, farm.secret_key, link_seed);
    return farm;
}

/* Every part but the last has a fixed size, so no two inputs run together. */
static void seal(const identity *farm, uint8_t purpose, const uint8_t *key, const char *name,
                 uint8_t out[SEAL_SIZE]) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, farm->signing_key, sizeof farm->signing_key, SEAL_SIZE - 1);
    crypto_generichash_update(&state, (const uint8_t[]){SEAL_FORMAT, purpose}, 2);
    crypto_generichash_update(&state, key, WIRE_KEY_SIZE);
    crypto_generichash_update(&state, (const uint8_t *)name, strlen(name));
    out[0] = SEAL_FORMAT;
    crypto_generichash_final(&state, out + 1, SEAL_SIZE - 1);
}

void identity_ticket(const identity *farm, uint8_t ticket[SEAL_SIZE]) {
    seal(farm, 't', farm->public_key, "", ticket);
}

void identity_credential(const identity *farm, const uint8_t rig_key[WIRE_KEY_SIZE],
                         const char *name, uint8_t credential[SEAL_SIZE]) {
    seal(farm, 'c', rig_key, name, credential);
}

bool seal_matches(const uint8_t expected[SEAL_SIZE], const ProtobufCBinaryData *shown) {
    return shown->len == SEAL_SIZE && sodium_memcmp(expected, shown->data, SEAL_SIZE) == 0;
}

static bool write_secret(const char *path, const char *prefix, const char *word, error *err) {
    char *line = must_format("%s%s\n", prefix, word);
    error ignored;
    char *present = file_read(path, LARGEST_FILE, NULL, &ignored);
    bool fine = (present && strcmp(present, line) == 0) ||
                file_replace(path, line, strlen(line), 0600, err);
    free(present);
    free(line);
    return fine;
}

static bool make_seed(const char *path, uint8_t seed[SEED_SIZE], error *err) {
    char text[2 * SEED_SIZE + 1];
    randombytes_buf(seed, SEED_SIZE);
    log_info("a new farm: its identity goes into %s", path);
    return write_secret(path, FILE_PREFIX, hex_encode(seed, SEED_SIZE, text), err);
}

static bool load_seed(const char *path, uint8_t seed[SEED_SIZE], error *err) {
    char *text = file_read(path, LARGEST_FILE, NULL, err);
    if (!text)
        return errno == ENOENT && make_seed(path, seed, err);
    text[strcspn(text, "\r\n")] = '\0';
    size_t size = 0;
    bool fine = strncmp(text, FILE_PREFIX, strlen(FILE_PREFIX)) == 0 &&
                hex_decode(text + strlen(FILE_PREFIX), seed, SEED_SIZE, &size, err) &&
                size == SEED_SIZE;
    free(text);
    return fine || FAIL(err,
                        "%s is damaged, or from a newer release; restore it from a backup or from "
                        "another controller of this farm",
                        path);
}

bool identity_load(const char *state_dir, identity *farm, error *err) {
    char *identity_path = must_format("%s/identity", state_dir);
    char *token_path = must_format("%s/join-token", state_dir);
    uint8_t seed[SEED_SIZE];
    bool fine = load_seed(identity_path, seed, err);
    if (fine) {
        *farm = identity_of_seed(seed);
        join_token token = {.ticket_size = SEAL_SIZE};
        memcpy(token.farm_key, farm->public_key, WIRE_KEY_SIZE);
        identity_ticket(farm, token.ticket);
        char text[TOKEN_TEXT_SIZE];
        fine = write_secret(token_path, "", token_format(&token, text), err);
    }
    free(token_path);
    free(identity_path);
    return fine;
}
