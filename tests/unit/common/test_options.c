#include "tests/unit/support.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/options.h"

typedef struct {
    bool json;
    const char *token_file;
    uint64_t count;
    double memory;
    option_list controllers, operands;
} settings;

enum { GOES_ON = -1 };

/* `argv` ends with NULL. */
static int parse(settings *s, char **argv) {
    *s = (settings){.count = 7};
    const option options[] = {
        {"json", .help = "", .flag = &s->json},
        {"token-file", "FILE", "", true, .text = &s->token_file},
        {"count", "N", "", .integer = &s->count},
        {"memory", "GIB", "", .decimal = &s->memory},
        {"controller", "URL", "", .list = &s->controllers},
    };
    const command cmd = {.name = "test",
                         .help = "",
                         .options = options,
                         .option_count = COUNT_OF(options),
                         .environment_prefix = "OPTIONS_TEST_"};
    int argc = 0;
    while (argv[argc])
        argc++;
    int status = 0;
    return options_parse(&cmd, argc, argv, &s->operands, &status) ? GOES_ON : status;
}

#define PARSE(s, ...) parse(s, (char *[]){"test", __VA_ARGS__, NULL})

static void each_type_is_stored_and_the_rest_keep_their_defaults(void **state) {
    (void)state;
    settings s;
    assert_int_equal(PARSE(&s, "--token-file=a=b", "word", "--json", "--memory", "7.5",
                           "--controller", "x", "--controller=y"),
                     GOES_ON);
    assert_string_equal(s.token_file, "a=b");
    assert_true(s.json && s.count == 7 && s.memory == 7.5);
    assert_true(s.controllers.count == 2 && s.operands.count == 1);
    assert_string_equal(s.controllers.items[1], "y");
    assert_int_equal(PARSE(&s, "--token-file", "--json", "--", "--count"), GOES_ON);
    assert_string_equal(s.token_file, "--json");
    assert_string_equal(s.operands.items[0], "--count");
}

static void the_command_line_outranks_the_environment(void **state) {
    (void)state;
    settings s;
    setenv("OPTIONS_TEST_TOKEN_FILE", "t", 1);
    setenv("OPTIONS_TEST_COUNT", "many", 1);
    setenv("OPTIONS_TEST_JSON", "Yes", 1);
    assert_int_equal(PARSE(&s, "--count", "3"), GOES_ON);
    assert_true(s.json && s.count == 3);
    assert_string_equal(s.token_file, "t");
    assert_int_equal(PARSE(&s, "--json"), EXIT_USAGE);
    clearenv();
}

static void wrong_usage_is_status_2_and_questions_status_0(void **state) {
    (void)state;
    static char *const wrong[] = {"--count", "--count=-1", "--memory=0",     "--json=maybe",
                                  "--jsno",  "-j",         "--token-file=b", "--cou=1"};
    settings s;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(PARSE(&s, "--token-file=a", wrong[i]), EXIT_USAGE);
    assert_int_equal(PARSE(&s, "--json"), EXIT_USAGE);
    assert_int_equal(PARSE(&s, "--help"), EXIT_DONE);
    assert_int_equal(PARSE(&s, "--version"), EXIT_DONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_is_stored_and_the_rest_keep_their_defaults),
        cmocka_unit_test(the_command_line_outranks_the_environment),
        cmocka_unit_test(wrong_usage_is_status_2_and_questions_status_0),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
