#include "common/memory.h"
#include "ctl/commands.h"

typedef struct {
    const char *rig, *device, *label, *reason;
    bool now, all;
} pause_options;

#define CHOICE_OPTIONS(given)                                                                      \
    {"rig", "NAME", "only this rig", .text = &(given).rig},                                        \
        {"device", "ADDRESS", "only this GPU of that rig", .text = &(given).device}, {             \
        "label", "LABEL", "only the rigs that carry this label", .text = &(given).label            \
    }

static bool is_empty(const char *text) {
    return text && *text == '\0';
}

static int run(const command *cmd, int argc, char **argv, const char *route,
               const pause_options *given, const ctl_settings *settings) {
    int status = EXIT_DONE;
    if (!options_parse(cmd, argc, argv, NULL, &status))
        return status;
    if (is_empty(given->rig) || is_empty(given->device) || is_empty(given->label))
        return options_refuse(cmd, "a name is empty; for the whole farm, leave the option out");
    if (given->device && !given->rig)
        return options_refuse(cmd, "--device needs --rig, since rigs have the same addresses");
    if (given->rig && given->label)
        return options_refuse(cmd, "give --rig or --label, and not both");
    if (given->all && (given->rig || given->label))
        return options_refuse(cmd, "--all takes no --rig or --label");
    return ctl_post(
        settings->state_dir, route,
        (const char *[]){"rig", given->rig, "device", given->device, "label", given->label,
                         "reason", is_empty(given->reason) ? NULL : given->reason, "now",
                         given->now ? "1" : NULL, "all", given->all ? "1" : NULL, NULL});
}

int ctl_pause(int argc, char **argv, void *context) {
    pause_options given = {0};
    const option options[] = {
        CHOICE_OPTIONS(given),
        {"reason", "TEXT", "what the status says of it", .text = &given.reason},
        {"now", .help = "stop all paused GPUs at once, with no ramp", .flag = &given.now},
    };
    const command cmd = {
        .name = "rookeryctl pause",
        .help =
            "Stops the farm's GPUs, or some of them, a few at a time. They stay paused through\n"
            "restarts and failovers, until 'rookeryctl resume'.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    return run(&cmd, argc, argv, "/api/v1/pause", &given, context);
}

int ctl_resume(int argc, char **argv, void *context) {
    pause_options given = {0};
    const option options[] = {
        CHOICE_OPTIONS(given),
        {"all", .help = "end every pause", .flag = &given.all},
    };
    const command cmd = {
        .name = "rookeryctl resume",
        .help = "Ends the pause that was made with the same options. The GPUs that no other pause\n"
                "covers start again, a few at a time.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    return run(&cmd, argc, argv, "/api/v1/resume", &given, context);
}
