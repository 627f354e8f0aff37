#include "ctl/commands.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/text.h"
#include "controller/http/client.h"

int ctl_fail(const char *cause) {
    error shown;
    fprintf(stderr, "rookeryctl: %s\n", text_printable(shown.text, sizeof shown.text, cause));
    return EXIT_FAILED;
}

int ctl_post(const char *state_dir, const char *route, const char *const *parameters) {
    error err;
    char *answer = client_post(state_dir, route, parameters, &err);
    if (!answer)
        return ctl_fail(err.text);
    fputs(answer, stdout);
    free(answer);
    return EXIT_DONE;
}
