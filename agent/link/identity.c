#include "agent/link/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/hex.h"
#include "common/log.h"
#include "common/memory.h"

enum { FORMAT = 1, MAX_FILE_SIZE = 16 * 1024 };

/* A lock of fcntl()'s kind, which a forked child that hangs in a driver does not inherit. */
static bool take_lock(rig_identity *id, const char *state_dir, error *err) {
    char *path = must_format("%s/lock", state_dir);
    id->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (id->lock < 0)
        error_set(err, "cannot open %s: %s; pass a --state-dir that this user may write to", path,
                  strerror(errno));
    free(path);
    if (id->lock < 0)
        return false;
    if (fcntl(id->lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
        (errno != EACCES && errno != EAGAIN)) /* Some file systems have no locks. */
        return true;
    return FAIL(err,
                "another agent is running with the state directory %s; stop it, or give each "
                "its own --state-dir and --name",
                state_dir);
}

static bool store(const rig_identity *id, error *err) {
    char secret_key[2 * WIRE_KEY_SIZE + 1];
    char farm_key[2 * WIRE_KEY_SIZE + 1];
    char credential[2 * WIRE_MAX_CREDENTIAL + 1];
    char *text = must_format(
        "{\"format\": %d, \"secret_key\": \"%s\", \"farm_key\": \"%s\", \"credential\": \"%s\"}\n",
        FORMAT, hex_encode(id->secret_key, WIRE_KEY_SIZE, secret_key),
        hex_encode(id->member.farm_key, WIRE_KEY_SIZE, farm_key),
        hex_encode(id->member.credential, id->member.credential_size, credential));
    bool stored = file_replace(id->path, text, strlen(text), 0600, err);
    free(text);
    return stored;
}

static bool read_bytes(const json_t *root, const char *key, uint8_t *bytes, size_t capacity,
                       size_t *size) {
    const char *text = json_string_value(json_object_get(root, key));
    error ignored; /* It could quote the secret. */
    return text && hex_decode(text, bytes, capacity, size, &ignored);
}

static bool read_key(const json_t *root, const char *key, uint8_t bytes[WIRE_KEY_SIZE]) {
    size_t size = 0;
    return read_bytes(root, key, bytes, WIRE_KEY_SIZE, &size) && size == WIRE_KEY_SIZE;
}

static bool parse(rig_identity *id, const char *text, error *err) {
    json_t *root = json_loads(text, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    bool fine = format == FORMAT && read_key(root, "secret_key", id->secret_key) &&
                read_key(root, "farm_key", id->member.farm_key) &&
                read_bytes(root, "credential", id->member.credential, WIRE_MAX_CREDENTIAL,
                           &id->member.credential_size) &&
                crypto_scalarmult_base(id->public_key, id->secret_key) == 0;
    json_decref(root);
    if (format > FORMAT)
        return FAIL(err, "%s has format %lld, and this release reads format %d; upgrade it",
                    id->path, format, FORMAT);
    return fine ||
           FAIL(err, "%s is damaged; restore it, or remove it to join with a new key", id->path);
}

static bool load(rig_identity *id, error *err) {
    char *text = file_read(id->path, MAX_FILE_SIZE, NULL, err);
    if (!text && errno == ENOENT) {
        crypto_box_keypair(id->public_key, id->secret_key);
        return store(id, err);
    }
    bool fine = text && parse(id, text, err);
    if (fine)
        file_make_private(id->path);
    free(text);
    return fine;
}

bool rig_identity_open(rig_identity *id, const char *state_dir, const char *token_file,
                       error *err) {
    *id = (rig_identity){.token_file = token_file, .lock = -1};
    snprintf(id->path, sizeof id->path, "%s/identity", state_dir);
    if (file_make_directory(state_dir, 0700, err) && take_lock(id, state_dir, err) && load(id, err))
        return true;
    rig_identity_close(id);
    return false;
}

void rig_identity_close(rig_identity *id) {
    if (id->lock >= 0)
        close(id->lock);
    id->lock = -1;
    sodium_memzero(id->secret_key, sizeof id->secret_key);
}

/* On failure, `absent` tells whether the file does not exist. */
static bool read_token(const rig_identity *id, join_token *token, bool *absent, error *err) {
    *absent = false;
    if (!id->token_file)
        return FAIL(err, "this rig has not joined a farm yet, so it needs --token-file: a copy of "
                         "the file join-token in the controller's state directory");
    char *text = file_read(id->token_file, MAX_FILE_SIZE, NULL, err);
    if (!text) {
        *absent = errno == ENOENT;
        return false;
    }
    bool fine = token_parse(text, token, err);
    free(text);
    return fine || FAIL(err, "the token in %s %s", id->token_file, err->text);
}

bool rig_identity_check_token(const rig_identity *id, error *err) {
    if (id->token_file && strncmp(id->token_file, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) == 0)
        return FAIL(err, "--token-file is the token itself; put it in a file, and name that file");
    join_token token;
    bool absent = false;
    if (read_token(id, &token, &absent, err) || absent)
        return true;
    if (id->member.credential_size == 0)
        return false;
    if (id->token_file)
        log_warning("%s; going on with the credential in %s", err->text, id->path);
    return true;
}

bool rig_identity_get_credentials(const rig_identity *id, join_credentials *out, error *err) {
    *out = (join_credentials){.member = id->member};
    bool absent = false;
    if (!read_token(id, &out->token, &absent, err)) {
        if (id->member.credential_size == 0)
            return false;
    } else if (memcmp(out->token.farm_key, id->member.farm_key, WIRE_KEY_SIZE) != 0) {
        out->member.credential_size = 0;
        memcpy(out->member.farm_key, out->token.farm_key, WIRE_KEY_SIZE);
    }
    memcpy(out->keys.farm_key, out->member.farm_key, WIRE_KEY_SIZE);
    memcpy(out->keys.public_key, id->public_key, WIRE_KEY_SIZE);
    memcpy(out->keys.secret_key, id->secret_key, WIRE_KEY_SIZE);
    return true;
}

bool rig_identity_keep(rig_identity *id, const uint8_t farm_key[WIRE_KEY_SIZE],
                       const ProtobufCBinaryData *credential, error *err) {
    membership *member = &id->member;
    if (credential->len == 0 ||
        (credential->len == member->credential_size &&
         memcmp(credential->data, member->credential, credential->len) == 0 &&
         memcmp(farm_key, member->farm_key, WIRE_KEY_SIZE) == 0))
        return true;
    memcpy(member->farm_key, farm_key, WIRE_KEY_SIZE);
    memcpy(member->credential, credential->data, credential->len);
    member->credential_size = credential->len;
    return store(id, err);
}
