#include "common/memory.h"
#include "controller/http/client.h"
#include "ctl/commands.h"
#include "ctl/status_text.h"

static void print_rigs_as_json(const json_t *farm, FILE *out) {
    status_print_json(json_object_get(farm, "rigs"), out);
}

static int run_list(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    bool json = false;
    const command cmd = {
        .name = "rookeryctl rig list",
        .help = "Lists the running controller's rigs, and the new keys that ask for their names.",
        .options = &(option){"json", .help = "print the status's \"rigs\"", .flag = &json},
        .option_count = 1,
    };
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    return status_show(settings->state_dir, json ? print_rigs_as_json : status_print_roster);
}

static int run_replace(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    const char *key = NULL;
    const command cmd = {
        .name = "rookeryctl rig replace",
        .operands = "NAME",
        .help = "Gives a rig's name, owner and history to the new key that asks for that name, as\n"
                "after a new disk. The old key is revoked.",
        .options = &(option){"key", "KEY", "which one, when several ask", .text = &key},
        .option_count = 1,
    };
    option_list names = {0};
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, &names, &status))
        return status;
    if (names.count != 1)
        return options_refuse(&cmd, "it takes NAME");
    return ctl_post(settings->state_dir, "/api/v1/rig/replace",
                    (const char *[]){"name", names.items[0], "key", key, NULL});
}

static int run_revoke(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    const char *key = NULL;
    const command cmd = {
        .name = "rookeryctl rig revoke",
        .operands = "NAME",
        .help = "Ends a rig's session, and refuses its key for good.",
        .options = &(option){"key", "KEY", "in place of NAME: a key from 'rig revoked' elsewhere",
                             .text = &key},
        .option_count = 1,
    };
    option_list names = {0};
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, &names, &status))
        return status;
    if (names.count != (key ? 0 : 1))
        return options_refuse(&cmd, "it takes NAME, or --key KEY");
    return ctl_post(settings->state_dir, "/api/v1/rig/revoke",
                    (const char *[]){"name", names.items[0], "key", key, NULL});
}

static int run_revoked(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    const command cmd = {
        .name = "rookeryctl rig revoked",
        .help = "Prints each revoked key in full, for 'rig revoke --key' at another controller."};
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, NULL, &status))
        return status;
    error err;
    json_t *reply = client_get(settings->state_dir, "/api/v1/revoked", &err);
    if (!reply)
        return ctl_fail(err.text);
    const json_t *keys = json_object_get(reply, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++)
        puts(json_string_value(json_array_get(keys, i)));
    json_decref(reply);
    return EXIT_DONE;
}

static int run_rename(int argc, char **argv, void *context) {
    const command cmd = {.name = "rookeryctl rig rename",
                         .operands = "NAME NEW_NAME",
                         .help = "Renames a rig, in its history too. Its agent needs no change."};
    return ctl_post_operands(&cmd, argc, argv, context,
                             (ctl_request){"/api/v1/rig/rename", {"name", "new_name"}, 2});
}

static int run_own(int argc, char **argv, void *context) {
    const ctl_settings *settings = context;
    bool farm = false;
    const command cmd = {
        .name = "rookeryctl rig own",
        .operands = "NAME OWNER",
        .help = "Gives a rig to another owner from now on. Its past stays with the earlier one.",
        .options =
            &(option){"farm", .help = "in place of OWNER: make it the farm's own", .flag = &farm},
        .option_count = 1,
    };
    option_list names = {0};
    int status = EXIT_DONE;
    if (!options_parse(&cmd, argc, argv, &names, &status))
        return status;
    /* A script's empty variable must not send a customer's work to the farm. */
    if (names.count != (farm ? 1 : 2) || (!farm && *names.items[1] == '\0'))
        return options_refuse(&cmd, "it takes NAME OWNER, or NAME --farm");
    return ctl_post(
        settings->state_dir, "/api/v1/rig/own",
        (const char *[]){"name", names.items[0], "owner", farm ? "" : names.items[1], NULL});
}

static int run_forget(int argc, char **argv, void *context) {
    const command cmd = {
        .name = "rookeryctl rig forget",
        .operands = "NAME",
        .help = "Takes a rig that is offline out of the status, and frees its name. Its shares\n"
                "stay in the ledger. Unless it is revoked, it may join again."};
    return ctl_post_operands(&cmd, argc, argv, context,
                             (ctl_request){"/api/v1/rig/forget", {"name"}, 1});
}

int ctl_rig(int argc, char **argv, void *context) {
    static const subcommand subcommands[] = {
        {"list", "the rigs, with their owners and keys", run_list},
        {"replace", "let a rig with a new key take its old name", run_replace},
        {"revoke", "shut a rig out", run_revoke},
        {"revoked", "the keys that are shut out", run_revoked},
        {"rename", "give a rig another name", run_rename},
        {"own", "give a rig to another owner", run_own},
        {"forget", "retire a rig", run_forget},
    };
    const command cmd = {.name = "rookeryctl rig",
                         .operands = "COMMAND",
                         .help = "Manages the rigs of this one running controller.",
                         .subcommands = subcommands,
                         .subcommand_count = COUNT_OF(subcommands)};
    return options_dispatch(&cmd, argc, argv, context);
}
