#include "controller/upstream/login_watch.h"

#include <string.h>

#include "common/text.h"

#define TLS_ALERT "\x15\x03"

void login_watch_note(login_watch *watch, const char *text) {
    if (!*text || strncmp(text, TLS_ALERT, strlen(TLS_ALERT)) == 0)
        return;
    error joined;
    error_set(&joined, "%s%s%.*s", watch->words, *watch->words ? " " : "", (int)strcspn(text, "\r"),
              text);
    text_printable(watch->words, sizeof watch->words, joined.text);
    watch->may_need_tls = false;
}

/* Most TLS servers hang up on plain text without a byte, as some pools do on a bad wallet. */
void login_watch_explain(const login_watch *watch, error *reason) {
    error_set(reason, "%s%s%s%s; check user, password and protocol%s", reason->text,
              *watch->words ? ", and said \"" : "", watch->words, *watch->words ? "\"" : "",
              watch->may_need_tls ? ", or try stratum+tls:// if that port has TLS" : "");
}
