/* A card whose memory another program holds. It keeps off the algorithms that need too much, and
 * tries them again now and then. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

#define SHORTAGE_TIME (600 * SECOND)

/* Starts zeroed. */
typedef struct {
    uint64_t bytes; /* that were last not free */
    instant until;
} shortage;

/* Returns whether a shortage begins. The first refusal does not count, since a worker that has just
 * ended may still hold the memory. */
bool shortage_note(shortage *s, uint64_t lacked_bytes, instant now);

/* For a worker that has got at least that much. */
void shortage_note_success(shortage *s, uint64_t bytes);

/* What is not free; 0 when there is no shortage. */
uint64_t shortage_bytes(const shortage *s, instant now);
