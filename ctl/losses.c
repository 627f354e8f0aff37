#include "common/memory.h"
#include "controller/reports/loss_report.h"
#include "ctl/commands.h"

int ctl_losses(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    loss_options given = {.format = "table"};
    const option options[] = {
        {"by", "GROUP", "farm (the default), rig, gpu or owner", .text = &given.by},
        {"rig", "RIG", "only this rig's GPUs", .text = &given.rig},
        {"owner", "OWNER", "only this owner's GPUs", .text = &given.owner},
        PERIOD_OPTIONS(given.period),
        {"format", "FORMAT", "table (the default), json or csv", .text = &given.format},
    };
    const command cmd = {
        .name = "rookeryctl losses",
        .help = "Divides the GPUs' time into accepted work and each kind of loss. The period is "
                "widened to whole quarter hours.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    loss_request request;
    error err;
    if (!loss_report_parse(&given, &request, &err))
        return options_refuse(&cmd, "%s", err.text);
    if (loss_report_print(settings->state_dir, &request, stdout, &err) != LOSSES_DONE)
        return ctl_fail(err.text);
    return EXIT_DONE;
}
