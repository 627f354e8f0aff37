/* Ethash, and Etchash, which is Ethash with epochs of twice the length. */
#pragma once

#include "pow/epoch.h"

/* The algorithms' `variant`, and their places in the list. The toy has the same rules and a dataset
 * of half a megabyte, for tests and for practice on a CPU. */
enum { ETHASH, ETCHASH, ETHASH_TOY, ETHASH_VARIANTS };

enum { ETHASH_PAGE_SIZE = 128 };

extern const algorithm ethash_algorithms[ETHASH_VARIANTS];

/* Ethash's own sizes at epoch `number`, for its kin to start from. `first_pages` is the count at
 * epoch 0, before it is lowered to a prime. Leaves the heights 0. */
epoch ethash_shape(uint32_t number, uint32_t first_pages);

/* The toys' sizes. Their epochs take turns between two datasets. */
epoch ethash_toy_shape(uint32_t number);
