/* The join token. No fuzzer could find a checksum, so the input is also made into a token's ticket.
 */
#include "proto/token.h"

#include <string.h>

#include "common/memory.h"
#include "tests/fuzz/controller_targets.h"

static void check_round_trip(const join_token *token) {
    char text[TOKEN_TEXT_SIZE];
    join_token again;
    error err;
    REQUIRE(token->ticket_size >= 1 && token->ticket_size <= WIRE_MAX_TICKET);
    REQUIRE(token_parse(token_format(token, text), &again, &err));
    REQUIRE(memcmp(again.farm_key, token->farm_key, WIRE_KEY_SIZE) == 0);
    REQUIRE(again.ticket_size == token->ticket_size &&
            memcmp(again.ticket, token->ticket, token->ticket_size) == 0);
}

void fuzz_token(const char *name, char *input, size_t size) {
    (void)name;
    join_token token = {.ticket_size = MIN(size, WIRE_MAX_TICKET)};
    memcpy(token.ticket, input, token.ticket_size);
    if (size > 0)
        check_round_trip(&token);
    error err = {""};
    bool valid = token_parse(input, &token, &err);
    if (valid)
        check_round_trip(&token);
    else
        REQUIRE(*err.text);
    fuzz_reach(valid ? "valid" : "refused");
}
