/* Proved work, in an algorithm's unit. A large farm passes 2^63 within days, so it has 128 bits. */
#pragma once

#include "common/u256.h"
#include "pow/algorithm.h"

typedef unsigned __int128 credit;

enum { CREDIT_TEXT_SIZE = 40 };

/* What one solution at `target` proves: work_per_solution * 2^256 / (target + 1), to the nearest
 * whole number. A target that no solution can meet gives 2^128 - 1. */
credit credit_for(const algorithm *alg, const u256 *target);

/* Writes decimal digits, and returns `text`. */
char *credit_format(credit value, char text[CREDIT_TEXT_SIZE]);

/* Reads decimal digits and nothing else. */
bool credit_parse(const char *text, credit *value);
