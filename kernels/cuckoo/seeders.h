/* Sharing the next graph's seeding out among this graph's launches (overlap.cl). */
#pragma once

#include "kernels/cuckoo/geometry.h"
#include "kernels/cuckoo/launch.h"

/* Gives the launches as many of the first edges as they have room for, to file as the kernel `seed`
 * would. Returns how many that is. */
uint64_t seeders_assign(const geometry *g, kernel_id seed, launch *launches, size_t count);
