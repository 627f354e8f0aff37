#pragma once

#include "pow/lease.h"

/* One graph of the algorithm's size that holds a 42-cycle, for the self-test. */
lease cuckoo_known_answer(const algorithm *alg);
