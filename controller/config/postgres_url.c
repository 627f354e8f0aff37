#include "controller/config/postgres_url.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "controller/config/address.h"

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

/* `list` is libpq's: names or addresses, and Unix sockets' folders, between commas. */
static bool names_remote_host(const char *list) {
    for (; *list; list += *list == ',') {
        size_t size = strcspn(list, ",");
        host_port at = {0};
        memcpy(at.host, list, MIN(size, sizeof at.host - 1));
        if (size > 0 && *list != '/' && !address_is_loopback(&at))
            return true;
        list += size;
    }
    return false;
}

bool pg_url_needs_verifying(const char *url) {
    static const char *const keywords[] = {"host", "hostaddr"};
    PQconninfoOption *given = PQconninfoParse(url, NULL);
    PQconninfoOption *defaults = PQconndefaults();
    bool remote = *value_of(given, "service"); /* whose host libpq does not tell */
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        remote |= names_remote_host(
            value_of(*value_of(given, keywords[i]) ? given : defaults, keywords[i]));
    bool chosen = *value_of(given, "sslmode") || getenv("PGSSLMODE");
    PQconninfoFree(given);
    PQconninfoFree(defaults);
    return remote && !chosen;
}

bool pg_url_has_password(const char *url) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool found = *value_of(options, "password") || *value_of(options, "sslpassword");
    PQconninfoFree(options);
    return found;
}
