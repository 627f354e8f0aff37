/* Who the rig is: its key, its farm and its credential, kept in the state directory's file
 * `identity`; and the join token, which is read but never copied there. */
#pragma once

#include <limits.h>

#include "proto/dialer.h"
#include "proto/token.h"

typedef struct {
    uint8_t farm_key[WIRE_KEY_SIZE];
    uint8_t credential[WIRE_LONGEST_CREDENTIAL];
    size_t credential_size; /* 0 until the rig has joined a farm */
} membership;

typedef struct {
    char path[PATH_MAX + 16];
    const char *token_file; /* NULL for none */
    int lock;
    uint8_t public_key[WIRE_KEY_SIZE], secret_key[WIRE_KEY_SIZE];
    membership member;
} identity;

/* What to show in one attempt to connect. The ticket or the credential may be missing, not both. */
typedef struct {
    dialer_keys keys;
    join_token token;
    membership member;
} papers;

/* Makes the directory and the key when they are missing. Fails while another agent uses them. */
bool identity_open(identity *id, const char *state_dir, const char *token_file, error *err);
void identity_close(identity *id);

/* Fails when the options can never let the rig in. A token file that is yet to appear passes. */
bool identity_check_token(const identity *id, error *err);

/* Reads the token anew, since it may have appeared or changed. Another farm's token moves the rig
 * to that farm. */
bool identity_get_papers(const identity *id, papers *out, error *err);

/* Keeps a Welcome's credential, in memory even when it cannot be stored. */
bool identity_keep(identity *id, const uint8_t farm_key[WIRE_KEY_SIZE],
                   const ProtobufCBinaryData *credential, error *err);
