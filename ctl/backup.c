#include "controller/ledger/backup.h"

#include "ctl/commands.h"

int ctl_backup(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    const command cmd = {
        .name = "rookeryctl backup",
        .operands = "FILE",
        .help = "Copies the ledger, as it is at one moment, to a new file. Mining goes on.",
    };
    option_list operands = {0};
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, &operands, &status))
        return status;
    if (operands.count != 1 || *operands.items[0] == '\0')
        return options_refuse(&cmd, "one file to write is required");
    error err;
    return backup_write(settings->state_dir, operands.items[0], &err) ? EXIT_DONE
                                                                      : ctl_fail(err.text);
}
