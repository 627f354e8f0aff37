#include "common/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"
#include "common/version.h"

enum { NAME_SIZE = 64, HELP_COLUMN = 26 };

typedef struct {
    const command *cmd;
    bool given[MAX_OPTIONS];
    error err;
} parser;

int options_refuse(const command *cmd, const char *format, ...) {
    error message;
    error shown;
    va_list values;
    va_start(values, format);
    vsnprintf(message.text, sizeof message.text, format, values);
    va_end(values);
    fprintf(stderr, "%s: %s\nSee '%s --help'.\n", cmd->name,
            text_printable(shown.text, sizeof shown.text, message.text), cmd->name);
    return EXIT_USAGE;
}

static void print_help(const command *cmd) {
    printf("Usage: %s [OPTIONS]%s%s\n\n%s\n", cmd->name, cmd->operands ? " " : "",
           cmd->operands ? cmd->operands : "", cmd->help);
    if (cmd->subcommand_count > 0)
        printf("\nCommands, each with its own --help:\n");
    for (size_t i = 0; i < cmd->subcommand_count; i++)
        printf("  %-*s %s\n", HELP_COLUMN, cmd->subcommands[i].name, cmd->subcommands[i].help);
    printf("\nOptions:\n");
    for (size_t i = 0; i < cmd->option_count; i++) {
        const option *opt = &cmd->options[i];
        char usage[NAME_SIZE];
        snprintf(usage, sizeof usage, "--%s %s", opt->name, opt->flag ? "" : opt->value_name);
        printf("  %-*s %s%s\n", HELP_COLUMN, usage, opt->help, opt->required ? " (required)" : "");
    }
    printf("  %-*s %s\n", HELP_COLUMN, "--help", "print this help");
    printf("  %-*s %s\n", HELP_COLUMN, "--version", "print the version");
    if (cmd->environment_prefix)
        printf("\nThe environment can set any option: --some-name is %sSOME_NAME.\n",
               cmd->environment_prefix);
}

static bool store_flag(bool *flag, const char *source, const char *value, error *err) {
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return FAIL(err, "%s is \"%s\"; it must be true or false", source, value);
}

static bool append(option_list *list, const char *source, const char *value, error *err) {
    if (list->count == MAX_OPTION_VALUES)
        return FAIL(err, "%s has more than %d values", source, MAX_OPTION_VALUES);
    list->items[list->count++] = value;
    return true;
}

/* `source` is the flag or variable that the user typed. */
static bool store(const option *opt, const char *source, const char *value, error *err) {
    if (opt->flag)
        return store_flag(opt->flag, source, value, err);
    if (opt->list)
        return append(opt->list, source, value, err);
    if (opt->integer && !number_parse_u64(value, opt->integer))
        return FAIL(err, "%s is \"%s\"; it must be a whole number from 0 to 2^64 - 1", source,
                    value);
    if (opt->decimal && !(number_parse_decimal(value, opt->decimal) && *opt->decimal > 0))
        return FAIL(err, "%s is \"%s\"; it must be a number above 0, such as 8 or 7.5", source,
                    value);
    if (opt->text)
        *opt->text = value;
    return true;
}

static bool refuse_unknown(const char *kind, const char *prefix, const char *typed,
                           const char *const *names, size_t count, error *err) {
    const char *nearest = text_nearest(typed, names, count);
    if (nearest)
        return FAIL(err, "unknown %s %s%s; did you mean %s%s?", kind, prefix, typed, prefix,
                    nearest);
    return FAIL(err, "unknown %s %s%s", kind, prefix, typed);
}

/* `argument` is the word that getopt_long() began with. It would also take the start of a name. */
static bool take_option(parser *p, const char *argument, int found) {
    if (argument[1] != '-')
        return FAIL(&p->err, "unknown option %s; options begin with two dashes", argument);
    char source[NAME_SIZE];
    snprintf(source, sizeof source, "%.*s", (int)strcspn(argument, "="), argument);
    const char *names[MAX_OPTIONS];
    for (size_t i = 0; i < p->cmd->option_count; i++) {
        const option *opt = &p->cmd->options[i];
        names[i] = opt->name;
        if (strcmp(opt->name, source + 2) != 0)
            continue;
        if (p->given[i] && !opt->list)
            return FAIL(&p->err, "%s is given twice", source);
        p->given[i] = true;
        return found == ':' ? FAIL(&p->err, "%s needs a value: %s", source, opt->value_name)
                            : store(opt, source, optarg ? optarg : "true", &p->err);
    }
    return refuse_unknown("option", "--", source + 2, names, p->cmd->option_count, &p->err);
}

static bool take_variable(parser *p, size_t index) {
    const option *opt = &p->cmd->options[index];
    char variable[NAME_SIZE];
    snprintf(variable, sizeof variable, "%s%s", p->cmd->environment_prefix, opt->name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    const char *value = getenv(variable);
    if (!value || !*value)
        return true;
    p->given[index] = true;
    if (!opt->list)
        return store(opt, variable, value, &p->err);

    /* The items point into a copy that lasts as long as the process, like argv. */
    char *rest = NULL;
    char *copy = must_copy(value + strspn(value, ", "));
    if (*copy == '\0') {
        free(copy);
        return FAIL(&p->err, "%s holds no value", variable);
    }
    bool stored = true;
    for (char *item = strtok_r(copy, ", ", &rest); item && stored;
         item = strtok_r(NULL, ", ", &rest))
        stored = append(opt->list, variable, item, &p->err);
    return stored;
}

static bool complete(parser *p) {
    for (size_t i = 0; i < p->cmd->option_count; i++) {
        const option *opt = &p->cmd->options[i];
        if (!p->given[i] && p->cmd->environment_prefix && !take_variable(p, i))
            return false;
        if (!p->given[i] && opt->required)
            return FAIL(&p->err, "--%s %s is required", opt->name, opt->value_name);
    }
    return true;
}

static bool answer_question(const command *cmd, const char *argument) {
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        print_help(cmd);
    else if (strcmp(argument, "--version") == 0)
        printf("%.*s %s\n", (int)strcspn(cmd->name, " "), cmd->name, ROOKERY_VERSION);
    else
        return false;
    return true;
}

static bool take_operand(parser *p, option_list *operands, const char *argument) {
    return operands ? append(operands, "the command line", argument, &p->err)
                    : FAIL(&p->err, "unexpected argument \"%s\"", argument);
}

/* Leaves `optind` at the subcommand, if the command has any. */
bool options_parse(const command *cmd, int argc, char **argv, option_list *operands, int *status) {
    enum { OPERAND = 1 };
    parser p = {.cmd = cmd};
    struct option table[MAX_OPTIONS + 1] = {0};
    for (size_t i = 0; i < cmd->option_count; i++)
        table[i] = (struct option){.name = cmd->options[i].name,
                                   .has_arg = cmd->options[i].flag ? optional_argument
                                                                   : required_argument};
    bool fine = true;
    optind = 0;
    for (int at = 1, found;
         fine &&
         (found = getopt_long(argc, argv, cmd->subcommand_count ? "+:" : "-:", table, NULL)) != -1;
         at = optind) {
        if (answer_question(cmd, argv[at])) {
            *status = EXIT_DONE;
            return false;
        }
        fine = found == OPERAND ? take_operand(&p, operands, optarg)
                                : take_option(&p, argv[at], found);
    }
    while (fine && !cmd->subcommand_count && optind < argc) /* after "--" */
        fine = take_operand(&p, operands, argv[optind++]);
    if (fine && complete(&p))
        return true;
    *status = options_refuse(cmd, "%s", p.err.text);
    return false;
}

int options_dispatch(const command *cmd, int argc, char **argv, void *context) {
    int status = EXIT_USAGE;
    if (!options_parse(cmd, argc, argv, NULL, &status))
        return status;
    if (optind == argc)
        return options_refuse(cmd, "a command is required");
    const char *names[MAX_OPTIONS];
    for (size_t i = 0; i < cmd->subcommand_count; i++) {
        names[i] = cmd->subcommands[i].name;
        if (strcmp(names[i], argv[optind]) == 0)
            return cmd->subcommands[i].run(argc - optind, argv + optind, context);
    }
    error err;
    refuse_unknown("command", "", argv[optind], names, cmd->subcommand_count, &err);
    return options_refuse(cmd, "%s", err.text);
}
