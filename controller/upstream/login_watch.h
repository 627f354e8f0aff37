/* What a connection hears before its first job, to say why a login came to nothing. */
#pragma once

#include "common/clock.h"
#include "common/error.h"

#define LOGIN_TIMEOUT (30 * SECOND)

enum { MAX_QUOTE_SIZE = 200 }; /* of a pool's words */

typedef struct {
    instant deadline;  /* NEVER once the login is answered, and where there is none */
    bool may_need_tls; /* the URL has none, and the server has never said a word in the clear */
    char words[MAX_QUOTE_SIZE];
} login_watch;

/* Keeps a notice, or a line that the dialect could not read. */
void login_watch_note(login_watch *watch, const char *text);

/* Adds the server's words, and what to check. */
void login_watch_explain(const login_watch *watch, error *reason);
