#include <sodium.h>

#include "agent/cli/command.h"
#include "common/log.h"
#include "common/memory.h"

static const subcommand subcommands[] = {
    {"run", "mine for a controller", command_run},
    {"devices", "list the GPUs, their sensors, and what each can run", command_devices},
    {"bench", "measure each GPU's sustained rate", command_bench},
    {"solve", "search a range of nonces, and print what it holds", command_solve},
    {"health", "tell whether a running agent is alive", command_health},
    {"worker", "mine on one GPU; run starts one for each", command_worker},
    {"sensors", "read one GPU's sensors; run starts one for each", command_sensors},
    {"rescan", "list the GPUs again; run starts it while a GPU is missing", command_rescan},
};

int main(int argc, char **argv) {
    if (sodium_init() < 0) {
        log_error("libsodium cannot start: the system offers no random numbers");
        return EXIT_FAILED;
    }
    const command agent = {
        .name = "rookery-agent",
        .operands = "COMMAND",
        .help = "Mines on this machine's GPUs for a Rookery controller.",
        .subcommands = subcommands,
        .subcommand_count = COUNT_OF(subcommands),
    };
    return options_dispatch(&agent, argc, argv, &(settings){0});
}
