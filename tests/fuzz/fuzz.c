#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"

/* An input can pass the largest limit on a message, and still runs in milliseconds. */
enum { MAX_INPUT_SIZE = 300 * 1024, MAX_STEPS = 400, MAX_FILLS = 64, MAX_MILESTONES = 32 };

#define START (1000 * SECOND)
#define START_ON_THE_CALENDAR INT64_C(1774746000000) /* as Europe's clocks go forward */

static struct {
    char *folder;
    bool logs;
    instant now;
    uint64_t draws;
    const char *milestones[MAX_MILESTONES];
    size_t milestone_count;
} world;

void fuzz_fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, what);
    abort();
}

STAND_IN(instant, clock_now)(void) {
    return world.now;
}

STAND_IN(unix_time, clock_unix_time)(void) {
    return START_ON_THE_CALENDAR + (world.now - START) / MILLISECOND;
}

void fuzz_wait(const char *tenths) {
    world.now += (duration)MIN(strtoul(tenths, NULL, 10), 36000) * SECOND / 10;
}

/* Every message is made, so that the sanitizers see its values. */
STAND_IN(void, log_write)(log_level level, const char *format, ...) {
    (void)level;
    error message;
    va_list values;
    va_start(values, format);
    vsnprintf(message.text, sizeof message.text, format, values);
    va_end(values);
    if (world.logs)
        fprintf(stderr, "%s\n", message.text);
}

STAND_IN(bool, log_enabled)(log_level level) {
    (void)level;
    return true;
}

/* An input gets the same random numbers each time, or a failure could not be repeated. */
static void draw_bytes(void *bytes, size_t size) {
    uint8_t seed[randombytes_SEEDBYTES] = {0};
    world.draws++;
    memcpy(seed, &world.draws, sizeof world.draws);
    randombytes_buf_deterministic(bytes, size, seed);
}

static uint32_t draw_number(void) {
    uint32_t number = 0;
    draw_bytes(&number, sizeof number);
    return number;
}

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *place) {
    (void)found, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(world.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void prepare(void) {
    static randombytes_implementation draws = {.random = draw_number, .buf = draw_bytes};
    REQUIRE(randombytes_set_implementation(&draws) == 0 && sodium_init() >= 0);
    const char *parent = getenv("TMPDIR");
    world.folder = must_format("%s/rookery-fuzz-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(world.folder) && atexit(remove_folder) == 0);
    world.logs = getenv("ROOKERY_FUZZ_LOG") != NULL;
    unsetenv("NOTIFY_SOCKET");
}

const fuzz_target *fuzz_start(const char *name) {
    if (!world.folder)
        prepare();
    const fuzz_target *target = fuzz_targets;
    while (target->name && strcmp(target->name, name) != 0)
        target++;
    return target->name ? target : NULL;
}

const char *fuzz_folder(void) {
    return world.folder;
}

char *fuzz_write(const char *name, const void *bytes, size_t size) {
    char *path = must_format("%s/%s", world.folder, name);
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    return path;
}

bool fuzz_has_reached(const char *milestone) {
    for (size_t i = 0; i < world.milestone_count; i++) {
        if (strcmp(world.milestones[i], milestone) == 0)
            return true;
    }
    return false;
}

void fuzz_reach(const char *milestone) {
    if (world.milestone_count < MAX_MILESTONES && !fuzz_has_reached(milestone))
        world.milestones[world.milestone_count++] = milestone;
}

static void repeat(const char *part, size_t size, size_t count, FILE *out) {
    const char *mark = memchr(part, '#', size);
    for (size_t i = 0; i < count; i++) {
        fwrite_unlocked(part, 1, mark ? (size_t)(mark - part) : size, out);
        if (mark) {
            fprintf(out, "%c%c", (int)('a' + i / 26 % 26), (int)('a' + i % 26));
            fwrite_unlocked(mark + 1, 1, size - 1 - (mark - part), out);
        }
    }
}

/* A NUL follows the text. Repeats that do not fit are left out. */
static void expand(const char *at, const char *end, FILE *out) {
    for (size_t room = MAX_INPUT_SIZE; at < end;) {
        const char *opening = memmem(at, end - at, "<<", 2);
        const char *closing = opening ? memmem(opening, end - opening, ">>", 2) : NULL;
        fwrite(at, 1, (closing ? opening : end) - at, out);
        if (!closing)
            return;
        char *part = NULL;
        size_t count = strtoul(opening + 2, &part, 10);
        part += *part == '*';
        size_t size = closing - part;
        count = size > 0 ? MIN(count, room / size) : 0;
        room -= count * size;
        repeat(part, size, count, out);
        at = closing + 2;
    }
}

void fuzz_run(const fuzz_target *target, const uint8_t *bytes, size_t size) {
    char *given = memcpy(must_alloc(size + 1, 1), bytes, size);
    char *input = NULL;
    size_t input_size = 0;
    FILE *out = open_memstream(&input, &input_size);
    REQUIRE(out);
    expand(given, given + size, out);
    REQUIRE(fclose(out) == 0);
    world.now = START;
    world.draws = world.milestone_count = 0;
    target->run(target->name, input, input_size);
    free(input);
    free(given);
}

script script_of(char *input, size_t size) {
    script s = {0};
    s.at = input;
    s.end = input + size;
    return s;
}

char *script_next(script *s, size_t *size) {
    if (s->at >= s->end || s->steps++ == MAX_STEPS)
        return NULL;
    char *line = s->at;
    char *end = memchr(line, '\n', s->end - line);
    end = end ? end : s->end;
    *end = '\0';
    s->at = end + 1;
    if (size)
        *size = end - line;
    return line;
}

char *script_fill(char *text, const char *name, const char *value) {
    char *at = NULL;
    for (int fills = 0; fills < MAX_FILLS && (at = strstr(text, name)); fills++) {
        char *filled = must_format("%.*s%s%s", (int)(at - text), text, value, at + strlen(name));
        free(text);
        text = filled;
    }
    return text;
}
