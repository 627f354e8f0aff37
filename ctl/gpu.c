#include "common/memory.h"
#include "common/options.h"
#include "ctl/commands.h"

static int run_on_gpus(const command *cmd, const char *route, int argc, char **argv,
                       const ctl_settings *settings) {
    option_list names = {0};
    int status = EXIT_DONE;
    if (!options_parse(cmd, argc, argv, &names, &status))
        return status;
    if (names.count < 1 || names.count > 2)
        return options_refuse(cmd, "it takes %s", cmd->operands);
    return ctl_post(settings->state_dir, route,
                    (const char *[]){"rig", names.items[0], "device", names.items[1], NULL});
}

static int run_release(int argc, char **argv, void *context) {
    const command cmd = {
        .name = "rookeryctl gpu release",
        .operands = "RIG [DEVICE]",
        .help = "Lets a GPU that is quarantined or set aside mine again. Without a device, it\n"
                "does so for each such GPU of the rig."};
    return run_on_gpus(&cmd, "/api/v1/gpu/release", argc, argv, context);
}

static int run_forget(int argc, char **argv, void *context) {
    const command cmd = {
        .name = "rookeryctl gpu forget",
        .operands = "RIG [DEVICE]",
        .help = "Takes a GPU that is gone out of the status; without a device, each of the rig's\n"
                "that is missing. Its shares stay in the ledger."};
    return run_on_gpus(&cmd, "/api/v1/gpu/forget", argc, argv, context);
}

int ctl_gpu(int argc, char **argv, void *context) {
    static const subcommand subcommands[] = {
        {"release", "lift a quarantine, or try a GPU that is set aside", run_release},
        {"forget", "retire a GPU that is missing", run_forget},
    };
    const command cmd = {.name = "rookeryctl gpu",
                         .operands = "COMMAND",
                         .help = "Manages the GPUs of this one running controller.",
                         .subcommands = subcommands,
                         .subcommand_count = COUNT_OF(subcommands)};
    return options_dispatch(&cmd, argc, argv, context);
}
