/* Who the rig is: its key, its farm and its credential, kept in the state directory's file
 * `identity`; and the join token, which is read but never copied there. */
#pragma once

#include <limits.h>

#include "proto/token.h"
#include "proto/zmq/dialer.h"

typedef struct {
    uint8_t farm_key[WIRE_KEY_SIZE];
    uint8_t credential[WIRE_MAX_CREDENTIAL];
    size_t credential_size; /* 0 until the rig has joined a farm */
} membership;

typedef struct {
    char path[PATH_MAX + 16];
    const char *token_file; /* NULL for none */
    int lock;
    uint8_t public_key[WIRE_KEY_SIZE], secret_key[WIRE_KEY_SIZE];
    membership member;
} rig_identity;

/* What to present in one attempt to connect. The ticket or the credential may be missing, not both.
 */
typedef struct {
    dialer_keys keys;
    join_token token;
    membership member;
} join_credentials;

/* Makes the directory and the key when they are missing. Fails while another agent uses them. */
bool rig_identity_open(rig_identity *id, const char *state_dir, const char *token_file, error *err);
void rig_identity_close(rig_identity *id);

/* Fails when the options can never let the rig in. A token file that is yet to appear passes. */
bool rig_identity_check_token(const rig_identity *id, error *err);

/* Reads the token anew, since it may have appeared or changed. Another farm's token moves the rig
 * to that farm. */
bool rig_identity_get_credentials(const rig_identity *id, join_credentials *out, error *err);

/* Keeps a Welcome's credential, in memory even when it cannot be stored. */
bool rig_identity_keep(rig_identity *id, const uint8_t farm_key[WIRE_KEY_SIZE],
                       const ProtobufCBinaryData *credential, error *err);
