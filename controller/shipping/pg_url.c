#include "controller/shipping/pg_url.h"

#include <libpq-fe.h>
#include <string.h>

static const char *value_of(const PQconninfoOption *options, const char *keyword) {
    for (; options && options->keyword; options++) {
        if (options->val && strcmp(options->keyword, keyword) == 0)
            return options->val;
    }
    return "";
}

/* libpq takes the rest of a password that has a bare @ or / for the host, the port or the database,
 * and would quote it in each failure to connect. */
static bool is_misread(const PQconninfoOption *options) {
    const char *port = value_of(options, "port");
    return port[strspn(port, "0123456789,")] != '\0' || strchr(value_of(options, "host"), '@') ||
           strchr(value_of(options, "dbname"), '@');
}

bool pg_url_check(const char *url, error *err) {
    /* Its own message is not asked for, since that quotes the text. */
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool fine = options && url[strspn(url, " ")] != '\0' && !is_misread(options);
    PQconninfoFree(options);
    return fine || FAIL(err, "must be as postgresql://USER:PASSWORD@HOST:5432/DATABASE, with no "
                             "parameter that libpq lacks; in a password, write @ as %%40, / as "
                             "%%2F and %% as %%25");
}

bool pg_url_has_password(const char *url) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool found = *value_of(options, "password") || *value_of(options, "sslpassword");
    PQconninfoFree(options);
    return found;
}
