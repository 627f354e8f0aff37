/* Runs every entry of the corpus files named, with no fuzzing engine. An entry begins with a line
 *
 *     === What it is [the milestones that it must reach, and -those that it must not]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/memory.h"
#include "tests/fuzz/fuzz.h"

#define MARK "\n=== "

static bool reached_its_milestones(const char *path, const char *title) {
    const char *opening = strrchr(title, '[');
    char *list = must_copy(opening ? opening + 1 : "");
    char *rest = NULL;
    bool fine = true;
    for (char *word = strtok_r(list, " ]", &rest); word; word = strtok_r(NULL, " ]", &rest)) {
        bool barred = *word == '-';
        if (fuzz_has_reached(word + barred) != barred)
            continue;
        fprintf(stderr, "%s: \"%s\" %s \"%s\"\n", path, title, barred ? "reached" : "did not reach",
                word + barred);
        fine = false;
    }
    free(list);
    return fine;
}

static bool replay(const char *path, const fuzz_target *target, char *text, const char *end) {
    bool fine = true;
    unsigned count = 0;
    for (char *mark = memmem(text, end - text, MARK, strlen(MARK)); mark; count++) {
        char *title = mark + strlen(MARK);
        char *title_end = memchr(title, '\n', end - title);
        REQUIRE(title_end);
        mark = memmem(title_end, end - title_end, MARK, strlen(MARK));
        *title_end = '\0';
        printf("%s: %s\n", target->name, title);
        fflush(stdout);
        fuzz_run(target, (uint8_t *)title_end + 1, (mark ? mark : end - 1) - title_end);
        fine &= reached_its_milestones(path, title);
    }
    REQUIRE(count > 0);
    return fine;
}

int main(int argc, char **argv) {
    bool fine = argc > 1;
    for (int i = 1; i < argc; i++) {
        char *name = must_copy(basename(argv[i]));
        name[strcspn(name, ".")] = '\0';
        const fuzz_target *target = fuzz_start(name);
        error err = {"this program has no target of that name"};
        size_t size = 0;
        char *text = target ? file_read(argv[i], 1024 * 1024, &size, &err) : NULL;
        if (!text)
            fprintf(stderr, "%s: %s\n", argv[i], err.text);
        fine &= text && replay(argv[i], target, text, text + size);
        free(text);
        free(name);
    }
    return fine ? EXIT_DONE : EXIT_FAILED;
}
