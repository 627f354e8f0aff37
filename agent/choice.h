/* Which of its controllers a rig works for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_CONTROLLER SIZE_MAX

typedef struct {
    bool in_session, has_work;
    /* As it last announced them, also after its session ended; 0 until it has. */
    uint32_t partition, partition_count;
} standing;

/* An earlier controller of the list whose partition may overlap this one's, or NO_CONTROLLER.
 * Working for both could search a nonce twice, so the rig never works for the later. */
size_t choice_rival(const standing *list, size_t index);

/* The first that has work. While none has, the rig stays with `current` or else takes the first in
 * session, so that somebody knows what it wants. */
size_t choice_make(const standing *list, size_t count, size_t current);
