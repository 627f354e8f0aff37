#include "controller/config/placeholder.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "controller/config/config.h"

/* It starts with a letter, since pools give meanings of their own to %10%, $0 and the like. */
#define NAME "[a-z_][a-z0-9_ .-]{0,31}"
#define KNOWN_NAME "(wal|wallet|worker|worker_?name|rig|rig_?name|hostname|computername|email)"

#define IN_USER                                                                                    \
    "%" NAME "%|[$]?[{]+ *" NAME "[}]+|<" NAME ">|#" NAME "#|[$][(][^)]*[)]|`[^`]*`|"              \
    "[$](env:)?" KNOWN_NAME "[a-z_]*"
#define IN_PASSWORD "%" KNOWN_NAME "%|[{]" KNOWN_NAME "[}]|[$](worker_?name|hostname)"

/* The size of the first match, which `text` moves to; or 0. */
static int first_match(const char *pattern, const char **text) {
    regex_t compiled;
    regmatch_t match = {0};
    if (!strpbrk(*text, "%${<#`")) /* as in nearly all of a farm's thousands of entries */
        return 0;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0)
        abort();
    bool found = regexec(&compiled, *text, 1, &match, 0) == 0;
    regfree(&compiled);
    *text += found ? match.rm_so : 0;
    return found ? match.rm_eo - match.rm_so : 0;
}

bool placeholder_check_user(const char *user, error *err) {
    for (int size = 0; (size = first_match(IN_USER, &user)) > 0; user += size) {
        if (strncasecmp(user, RIG_PLACEHOLDER, (size_t)size) != 0)
            return FAIL(err,
                        "holds %.*s, which nothing fills in; write " RIG_PLACEHOLDER
                        " for the rig's name, and the rest as the pool should get it",
                        size, user);
    }
    return true;
}

bool placeholder_check_password(const char *password, error *err) {
    return first_match(IN_PASSWORD, &password) == 0 ||
           FAIL(err, "holds a placeholder, which nothing fills in; for a worker for each rig, "
                     "put " RIG_PLACEHOLDER " in \"user\". A real password of that look goes in "
                     "\"password_file\"");
}
