/* What the fuzz targets share. Each takes a text, most often a script with one event on a line.
 *
 * The linker hands a target the calls that would reach a socket, a process, the disk or the clock
 * (see STAND_IN). Those calls carry no context of ours, so targets keep their state in a static. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/error.h"

typedef struct {
    const char *name; /* of its file in corpus/ too */
    /* `input` is the target's to change, and a NUL follows it. */
    void (*run)(const char *name, char *input, size_t size);
} fuzz_target;

/* Those of this program. The last has no name. */
extern const fuzz_target fuzz_targets[];

/* Begins the definition of what runs in place of that function, whose type it must have. The build
 * finds these by the macro's name. */
#define STAND_IN(type, name)                                                                       \
    __typeof__(name) __wrap_##name, __real_##name;                                                 \
    type __wrap_##name

/* An invariant. Unlike assert(), it holds in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* Prepares the process, and finds the target; NULL when it has none of that name. */
const fuzz_target *fuzz_start(const char *name);

/* Runs one input, in which <<N*text>> stands for N times the text. A # in that becomes two letters,
 * which differ each time. */
void fuzz_run(const fuzz_target *target, const uint8_t *bytes, size_t size);

/* Notes how far the input has come. The corpus states this for each entry, so that an entry which
 * a change has cut short is noticed. `milestone` must last. */
void fuzz_reach(const char *milestone);
bool fuzz_has_reached(const char *milestone);

/* A private folder, which goes when the process ends. */
const char *fuzz_folder(void);

/* Writes a file into it, and returns the path for the caller to free. */
char *fuzz_write(const char *name, const void *bytes, size_t size);

/* Moves the clocks on by the tenths of a second that the text begins with, an hour at most. */
void fuzz_wait(const char *tenths);

typedef struct {
    char *at, *end;
    unsigned steps;
} script;

script script_of(char *input, size_t size);

/* The next line, with a NUL for its end; NULL after the last, or after 400. `size` may be NULL. */
char *script_next(script *s, size_t *size);

/* Takes over `text`, and returns it with `value` for each of the first 64 times that `name` is in
 * it. */
char *script_fill(char *text, const char *name, const char *value);
