#include "controller/ctl/commands.h"

#include <stdio.h>

#include "common/error.h"
#include "common/text.h"

int ctl_fail(const char *cause) {
    error shown;
    fprintf(stderr, "rookeryctl: %s\n", text_printable(shown.text, sizeof shown.text, cause));
    return EXIT_FAILED;
}
