/* Command lines: one table gives the parsing, the environment variables and --help. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum { MAX_OPTIONS = 32, MAX_OPTION_VALUES = 16 };

typedef struct {
    const char *items[MAX_OPTION_VALUES];
    size_t count;
} option_list;

/* One --name. Set exactly one of the pointers: it gives the type, and keeps its value when the
 * option is absent. */
typedef struct {
    const char *name;
    const char *value_name; /* for --help, as FILE; unused for a flag */
    const char *help;
    bool required;
    bool *flag;
    const char **text;
    uint64_t *integer;
    double *decimal;   /* greater than zero */
    option_list *list; /* may be repeated; separated by commas in the environment */
} option;

/* A subcommand. `run` gets its own name as argv[0], and returns the exit status. */
typedef struct {
    const char *name, *help;
    int (*run)(int argc, char **argv, void *context);
} subcommand;

typedef struct {
    const char *name;     /* "rookery-agent bench" */
    const char *operands; /* for --help, as "ALGORITHM"; NULL when it takes none */
    const char *help;
    const option *options;
    size_t option_count;
    const subcommand *subcommands; /* when set, options end at the first operand */
    size_t subcommand_count;
    const char *environment_prefix; /* "ROOKERY_" lets ROOKERY_TOKEN_FILE stand for --token-file */
} command;

/* Fills the options' targets, and `operands` (NULL when the command takes none). Returns true to
 * go on. Otherwise it has printed --help, --version or what is wrong, and set the exit status. */
bool options_parse(const command *cmd, int argc, char **argv, option_list *operands, int *status);

/* Parses the options before the subcommand, then runs it. Returns the exit status. */
int options_dispatch(const command *cmd, int argc, char **argv, void *context);

/* Prints "NAME: message" and where to find help, and returns EXIT_USAGE. */
int options_refuse(const command *cmd, const char *format, ...) PRINTF_LIKE(2, 3);
