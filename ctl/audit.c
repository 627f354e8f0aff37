#include "controller/ledger/audit.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/memory.h"
#include "common/text.h"
#include "controller/reports/period.h"
#include "ctl/commands.h"

static void print_finding(void *context, const char *finding) {
    (void)context;
    error shown;
    puts(text_printable(shown.text, sizeof shown.text, finding));
}

int ctl_audit(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    period_options given = {0};
    const option options[] = {PERIOD_OPTIONS(given)};
    const command cmd = {
        .name = "rookeryctl audit",
        .help =
            "Checks every proof, credit, total and GPU's time in the ledger, or in the UTC days "
            "that a period touches.\nThe status is 1 if any fails. A line names each, and each "
            "gap.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    period when;
    error err;
    if (!period_parse(&given, clock_unix_time(), &when, &err))
        return options_refuse(&cmd, "%s", err.text);
    audit_counts counts;
    if (!audit_ledger(settings->state_dir, when, print_finding, NULL, &counts, &err))
        return ctl_fail(err.text);
    printf("%s: shares %" PRIu64 ", proofs %" PRIu64 ", totals %" PRIu64 ", faults %" PRIu64,
           counts.faults ? "FAILED" : "passed", counts.shares, counts.proofs, counts.totals,
           counts.faults);
    if (counts.gaps > 0)
        printf(", gaps %" PRIu64, counts.gaps);
    putchar('\n');
    return counts.faults ? EXIT_FAILED : EXIT_DONE;
}
