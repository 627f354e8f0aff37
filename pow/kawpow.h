/* KawPow and its kin: ProgPoW with each coin's numbers, on Ethash's dataset. */
#pragma once

#include "pow/epoch.h"

/* The algorithms' `variant`, and their places in the list. The toy is KawPow with a dataset of half
 * a megabyte, for tests and for practice on a CPU. */
enum { KAWPOW, FIROPOW, EVRPROGPOW, MEOWPOW, KAWPOW_TOY, KAWPOW_VARIANTS };

extern const algorithm kawpow_algorithms[KAWPOW_VARIANTS];

enum { KAWPOW_FIRST_PADDING = 15, KAWPOW_LAST_PADDING = 9, KAWPOW_MAX_STEPS = 33 };

typedef struct {
    uint32_t epoch_length, period_length;
    uint32_t first_pages; /* as for ethash_shape() */
    uint32_t registers, cache_steps, math_steps;
    /* The words that fill up the state of the first Keccak and of the last. */
    uint32_t first_padding[KAWPOW_FIRST_PADDING], last_padding[KAWPOW_LAST_PADDING];
} kawpow_rules;

const kawpow_rules *kawpow_rules_of(const algorithm *alg);

typedef enum { STEP_CACHE, STEP_MATH, STEP_DATASET } kawpow_step_kind;

/* Merges a value into the register `to`: the word of the dataset's head that register `a` picks,
 * an operation on registers `a` and `b`, or word `a` of the lane's part of the round's row. */
typedef struct {
    kawpow_step_kind kind;
    uint32_t a, b, operation;
    uint32_t to, merge, rotation;
} kawpow_step;

/* The program of a period, whose last four steps take the row. Returns the number of steps. */
size_t kawpow_program(const kawpow_rules *rules, uint32_t period,
                      kawpow_step steps[KAWPOW_MAX_STEPS]);
