/* The farm's identity: the key pair that its controllers answer with, and the secret that signs
 * join tokens and credentials. Controllers that share the file `identity` honour the same ones. */
#pragma once

#include "proto/message.h"

/* A format byte, then a keyed BLAKE2b-256. Tickets and credentials both have this shape. */
enum { SEAL_SIZE = 33 };

typedef struct {
    uint8_t public_key[WIRE_KEY_SIZE], secret_key[WIRE_KEY_SIZE];
    uint8_t signing_key[32];
} identity;

/* Reads the identity of a claimed state directory, or makes one, and writes `join-token`. */
bool identity_load(const char *state_dir, identity *farm, error *err);

identity identity_of_seed(const uint8_t seed[32]);
void identity_ticket(const identity *farm, uint8_t ticket[SEAL_SIZE]);

void identity_credential(const identity *farm, const uint8_t rig_key[WIRE_KEY_SIZE],
                         const char *name, uint8_t credential[SEAL_SIZE]);

/* Compares in constant time. */
bool seal_matches(const uint8_t expected[SEAL_SIZE], const ProtobufCBinaryData *shown);
