#include "proto/token.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#define FAMILY "rookery"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING

enum {
    PREFIX_LENGTH = sizeof TOKEN_PREFIX - 1,
    CHECKSUM_SIZE = 4,
    MAX_BODY = WIRE_KEY_SIZE + WIRE_MAX_TICKET + CHECKSUM_SIZE,
};

static void checksum(const uint8_t *bytes, size_t size, uint8_t sum[CHECKSUM_SIZE]) {
    uint8_t digest[crypto_generichash_BYTES];
    crypto_generichash(digest, sizeof digest, bytes, size, NULL, 0);
    memcpy(sum, digest, CHECKSUM_SIZE);
}

char *token_format(const join_token *token, char text[TOKEN_TEXT_SIZE]) {
    uint8_t body[MAX_BODY];
    size_t summed = WIRE_KEY_SIZE + token->ticket_size;
    memcpy(body, token->farm_key, WIRE_KEY_SIZE);
    memcpy(body + WIRE_KEY_SIZE, token->ticket, token->ticket_size);
    checksum(body, summed, body + summed);
    memcpy(text, TOKEN_PREFIX, sizeof TOKEN_PREFIX);
    sodium_bin2base64(text + PREFIX_LENGTH, TOKEN_TEXT_SIZE - PREFIX_LENGTH, body,
                      summed + CHECKSUM_SIZE, BASE64);
    return text;
}

static bool squeeze(const char *text, char word[TOKEN_TEXT_SIZE], error *err) {
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    size_t length = 0;
    for (; *text; text++) {
        if (isspace((unsigned char)*text))
            continue;
        if (length == TOKEN_TEXT_SIZE - 1)
            return FAIL(err, "is too long to be a join token");
        word[length++] = *text;
    }
    word[length] = '\0';
    return length > 0 || FAIL(err, "is empty");
}

static bool check_prefix(const char *word, error *err) {
    if (strncmp(word, TOKEN_PREFIX, PREFIX_LENGTH) == 0)
        return true;
    if (strncmp(word, FAMILY, strlen(FAMILY)) == 0) {
        const char *version = word + strlen(FAMILY);
        int digits = (int)strspn(version, "0123456789");
        if (digits > 0 && version[digits] == '_')
            return FAIL(err, "has format %.*s, and this release reads format 1; upgrade it", digits,
                        version);
    }
    return FAIL(err,
                "is not a join token, which begins with " TOKEN_PREFIX "; copy the file join-token "
                "from the controller's state directory");
}

static bool read_body(const char *base64, join_token *token) {
    uint8_t body[MAX_BODY];
    size_t size = 0;
    if (sodium_base642bin(body, sizeof body, base64, strlen(base64), NULL, &size, NULL, BASE64) ||
        size <= WIRE_KEY_SIZE + CHECKSUM_SIZE)
        return false;
    uint8_t sum[CHECKSUM_SIZE];
    size_t summed = size - CHECKSUM_SIZE;
    checksum(body, summed, sum);
    if (memcmp(sum, body + summed, CHECKSUM_SIZE) != 0)
        return false;
    *token = (join_token){.ticket_size = summed - WIRE_KEY_SIZE};
    memcpy(token->farm_key, body, WIRE_KEY_SIZE);
    memcpy(token->ticket, body + WIRE_KEY_SIZE, token->ticket_size);
    return true;
}

bool token_parse(const char *text, join_token *token, error *err) {
    char word[TOKEN_TEXT_SIZE] = "";
    if (!squeeze(text, word, err) || !check_prefix(word, err))
        return false;
    return read_body(word + PREFIX_LENGTH, token) ||
           FAIL(err, "is cut short or mistyped (its checksum is wrong); copy it again");
}
