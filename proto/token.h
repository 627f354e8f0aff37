/* The join token as text: "rookery1_", then unpadded URL-safe base64 of the farm's public key, the
 * ticket, and the first four bytes of their BLAKE2b-256. The digit is the format's version. */
#pragma once

#include "proto/message.h"

#define TOKEN_PREFIX "rookery1_"

enum { TOKEN_TEXT_SIZE = 512 };

typedef struct {
    uint8_t farm_key[WIRE_KEY_SIZE];
    uint8_t ticket[WIRE_MAX_TICKET]; /* the secret part, which only a controller can read */
    size_t ticket_size;              /* at least 1 */
} join_token;

/* Writes one word, with no newline, and returns `text`. */
char *token_format(const join_token *token, char text[TOKEN_TEXT_SIZE]);

/* Skips a byte-order mark, and white space anywhere. The message never quotes the text, and
 * continues a sentence that names the token: "is cut short or mistyped ...". */
bool token_parse(const char *text, join_token *token, error *err);
