/* Autolykos2, Ergo's proof of work. Every height has a table of its own, so an epoch is one block.
 * The verifier computes the 33 elements that a hash reads, and needs no cache.
 *
 * Ergo takes a hash that is strictly below its target b, so a lease's target is b - 1. */
#pragma once

#include "pow/epoch.h"

/* The algorithms' `variant`, and their places in the list. The toy has the same rules and a table
 * of some 4,000 elements, for tests and for practice on a CPU. */
enum { AUTOLYKOS2, AUTOLYKOS2_TOY, AUTOLYKOS2_VARIANTS };

/* An element is a big-endian number of 31 bytes, kept behind a zero byte. */
enum { AUTOLYKOS2_ELEMENT_SIZE = 32 };

extern const algorithm autolykos2_algorithms[AUTOLYKOS2_VARIANTS];

void autolykos2_element(uint32_t height, uint32_t index, uint8_t element[AUTOLYKOS2_ELEMENT_SIZE]);
