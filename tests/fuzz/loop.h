/* Puts a script in place of a program's event loop, so that all of its own wiring is fuzzed. */
#pragma once

#include <uv.h>

#include "tests/fuzz/fuzz.h"

/* The next uv_run() plays the script, and then signals the program to stop, which it must. For a
 * line +N, N tenths of a second pass and every timer fires once. `play` gets the other lines. */
void loop_expect(char *input, size_t size, void (*play)(char *line));

/* Calls it after the present line, as if from another thread. */
void loop_defer(void (*call)(void *data), void *data);

/* Makes those calls now. */
void loop_settle(void);
